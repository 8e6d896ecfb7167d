from streamfim_example import BITSETS, YULE_Q

import streamfim
from streamfim.testing import check_algorithm, check_measure


def test_the_algorithm():
    check_algorithm(BITSETS)


def test_the_measure():
    check_measure(YULE_Q)


def test_the_decoder(tmp_path):
    orders = tmp_path / "orders.log"
    orders.write_text("id=1&items=green+tea&items=mug\nno form\nid=2&items=mug\n")
    result = streamfim.mine(orders, decoder="form", min_count=1)
    assert [(found.items, found.count) for found in result.itemsets] == [
        (["mug"], 2),
        (["green tea"], 1),
        (["green tea", "mug"], 1),
    ]
    assert result.notes == ["Left out 1 row, the first at row 2: the record cannot be parsed."]
