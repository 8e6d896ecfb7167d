"""The shipped checks must catch the faults that they are there for."""

import pytest

from streamfim.plugins import Algorithm, Itemsets, Measure
from streamfim.testing import check_algorithm, check_measure
from streamfim_plugins.eclat import eclat


def miscounting(baskets, min_count, budget):
    found = eclat(baskets, min_count, budget)
    return Itemsets(found.rows, found.counts + 1)


def ignoring(**limit):
    return lambda baskets, min_count, budget: eclat(baskets, min_count, budget._replace(**limit))


class Stale:
    """Hears of no change."""

    baskets = None

    def update(self, added, removed):
        pass

    def mine(self, baskets, min_count, budget):
        self.baskets = self.baskets or baskets
        return eclat(self.baskets, min_count, budget._replace(max_itemsets=10**6))


@pytest.mark.parametrize(
    ("mine", "complaint"),
    [
        (lambda baskets, min_count, budget: eclat(baskets, min_count + 1, budget), r"missing \[\(.*wrong \[\]"),
        (lambda *arguments: Itemsets.join([eclat(*arguments)] * 2), r"missing \[\], wrong \[\("),
        (miscounting, r"missing \[\(.*wrong \[\("),
        (ignoring(max_length=99, max_itemsets=10**6), r"missing \[\], wrong \[\(.*a length of [123]"),
        (ignoring(max_itemsets=10**6), "did not raise OverBudget"),
    ],
)
def test_a_faulty_algorithm_fails(mine, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_algorithm(Algorithm.batch("faulty", "", mine), seeds=8)


@pytest.mark.parametrize(
    "algorithm", [Algorithm("faulty", "", Stale), Algorithm.batch("faulty", "", eclat, direct={"maximal": eclat})]
)
def test_a_stale_tracker_and_a_wrong_shortcut_fail(algorithm):
    with pytest.raises(AssertionError, match="faulty, at a count of"):
        check_algorithm(algorithm)


@pytest.mark.parametrize(
    ("compute", "claims", "complaint"),
    [
        (lambda n: n.both, {"range": (0, 1)}, "leaves its range"),
        (lambda n: n.both.sum(), {}, "one value for each rule"),
        (lambda n: n.both / n.both.max(), {}, "depends on the other rules"),
        (lambda n: n.both / n.antecedent, {"neutral": 1}, "is not 1 at independence"),
        (lambda n: n.both / n.baskets, {"null_invariant": True}, "changes with the baskets that hold neither side"),
    ],
)
def test_a_faulty_measure_fails(compute, claims, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_measure(Measure("faulty", compute, **claims))
