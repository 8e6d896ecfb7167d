"""Receipt numbers that start again each day are refused, and each flag that the refusal names gives its answer."""

import pytest

import streamfim
from streamfim.core.errors import InputError
from tests.service.exports import counts_of, holds, random_baskets
from tests.service.running import to_end, written

pytestmark = pytest.mark.slow
BASKETS = random_baskets(90, seed=1)
RECEIPTS = [
    {"id": number % 30, "time": f"2026-03-0{1 + number // 30}", "items": basket}
    for number, basket in enumerate(BASKETS)
]


def test_mine_refuses_them(tmp_path):
    path = written(tmp_path / "receipts.jsonl", RECEIPTS)
    with pytest.raises(InputError, match=r"30 ids each join .* second --id-field"):
        streamfim.mine(path)
    result = streamfim.mine(path, id_field=["id", "time"], min_count=1, max_length=1)
    assert {row.items[0]: row.count for row in result.itemsets} == counts_of(BASKETS)
    assert streamfim.mine(path, trust_ids=True).baskets == 30


def test_the_miner_stops_even_if_each_day_has_a_file_of_its_own(tmp_path):
    days = [written(tmp_path / f"{day}.jsonl", RECEIPTS[30 * day : 30 * day + 30]) for day in range(3)]
    with pytest.raises(InputError, match="most baskets would mix several orders"):
        to_end(tmp_path / "store.db", *days, max_length=1)
    assert to_end(tmp_path / "store.db", max_length=1, trust_ids=True).meta()["baskets"] == 30
    assert holds(to_end(tmp_path / "other.db", *days, max_length=1, id_field=["id", "time"]), BASKETS)


def test_a_backfill_with_dates_only_that_overlaps_the_live_orders_is_not_refused():
    window = streamfim.Window()
    for time in ("2026-03-01", "2026-03-01T18:00"):
        window.add(BASKETS, time=time, ids=range(90))
    assert window.result().baskets == 90


def test_a_minority_of_late_amendments_only_gets_a_warning():
    window = streamfim.Window()
    window.add(BASKETS, time="2026-03-01", ids=range(90))
    window.add([["late"]] * 45, time="2026-03-02", ids=range(45))
    assert "45 ids each join" in window.result().notes[0]
    window.add([["late"]], time="2026-03-02", ids=[45])
    with pytest.raises(InputError, match="46 ids each join"):
        window.result()
