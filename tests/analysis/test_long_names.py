"""Long names count against the service's budget, and ordinary ones do not."""

import pytest

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.counter import ItemsetCounter
from streamfim.analysis.threshold import apply_threshold
from streamfim.mining.baskets import Baskets

SERVICE = {"max_length": 3, "max_consequent": 1, "max_itemsets": 1_000_000, "algorithm": "eclat"}
ORDINARY = [["tea", "mug"]] * 5


def frequent_with(names, raises_threshold=True, **settings):
    config = MiningConfig(SERVICE | settings, raises_threshold)
    return apply_threshold(Baskets([*ORDINARY, names, names]), ItemsetCounter(config), config)


def names_of(length, filler="x", count=55):
    return [str(number).ljust(length, filler) for number in range(count)]


@pytest.mark.parametrize("settings", [{}, {"min_count": 2}])
@pytest.mark.parametrize("names", [names_of(1_000), names_of(200, "茶"), names_of(200, "\x01")])
def test_long_names_raise_the_threshold_and_leave_a_whole_result(names, settings):
    frequent = frequent_with(names, **settings)
    assert (frequent.min_count, frequent.raised_from) == (3, 2)
    assert frequent.itemsets.counts.tolist() == [5, 5, 5]
    assert frequent.rules.size == 2


@pytest.mark.parametrize(
    ("names", "settings"),
    [
        (names_of(200), {}),
        (names_of(1_000, count=10), {}),
        (names_of(1_000), {"max_itemsets": 30_000_000}),
        (names_of(1_000), {"raises_threshold": False}),
    ],
)
def test_names_within_the_budget_change_nothing(names, settings):
    frequent = frequent_with(names, **settings)
    assert (frequent.min_count, frequent.raised_from) == (2, None)
    assert frequent.itemsets.size == frequent_with(names_of(3, count=len(names))).itemsets.size
