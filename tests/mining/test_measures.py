"""The built-in measures and the statistics, against textbook figures and SciPy."""

from decimal import Decimal

import numpy as np
import pytest
from scipy import stats

import streamfim
from streamfim.mining.statistics import binomial_tail
from streamfim.plugins import Counts
from streamfim.plugins.registry import load_registry
from streamfim.results.statistics import discoveries, hypergeometric_tail
from streamfim.testing import check_measure
from tests.support.shorthand import arrows, baskets

MEASURES = load_registry().measures.objects


@pytest.mark.parametrize("name", MEASURES)
def test_every_measure_passes_the_shipped_checks(name):
    check_measure(MEASURES[name])


@pytest.mark.parametrize(
    ("cells", "printed"),
    [
        ((10000, 1000, 1000, 100000), "90557 9.26 0.91 0.91 0.91 0.91 0"),
        ((10000, 1000, 1000, 100), "0 1 0.91 0.91 0.91 0.91 0"),
        ((100, 1000, 1000, 100000), "670 8.44 0.09 0.09 0.09 0.09 0"),
        ((1000, 1000, 1000, 100000), "24740 25.75 0.5 0.5 0.5 0.5 0"),
        ((1000, 100, 10000, 100000), "8173 9.18 0.09 0.91 0.5 0.29 0.89"),
        ((1000, 10, 100000, 100000), "965.5 1.97 0.01 0.99 0.5 0.10 0.99"),
    ],
)
def test_milk_and_coffee_of_han_kamber_and_pei(cells, printed):
    both, first, second, _ = cells
    counts = Counts(*np.array([[both], [both + first], [both + second], [sum(cells)]], float))
    names = ["chi2", "lift", "all_confidence", "max_confidence", "kulczynski", "cosine", "imbalance_ratio"]
    for name, figure in zip(names, map(Decimal, printed.split()), strict=True):
        assert Decimal(MEASURES[name].compute(counts)[0]).quantize(figure) == figure, name


def test_the_other_measures():
    rule = arrows(streamfim.mine(baskets("6×xy, 2×x, 4×y, 8×z"), min_count=1, measures="all").rules)["x→y"]
    expected = {"leverage": 0.1, "conviction": 2, "jaccard": 0.5, "zhang": 5 / 9, "certainty": 0.5}
    expected |= {"odds_ratio": 6, "chi2": 10 / 3, "fisher": 713 / 8398}
    assert {name: getattr(rule, name) for name in expected} == pytest.approx(expected, rel=1e-12)


def test_tails_agree_with_scipy():
    rng = np.random.default_rng(0)
    total = (10 ** rng.uniform(0.5, 6, 500)).astype(int)
    first = rng.integers(1, total)
    second = rng.integers(1, total)
    shared = rng.hypergeometric(first, total - first, second) + rng.integers(0, 30, 500)
    both = np.minimum(shared, np.minimum(first, second))
    expected = stats.hypergeom.sf(both - 1, total, first, second)
    assert hypergeometric_tail(both, first, second, total) == pytest.approx(expected, rel=1e-6)
    mean = first * second / total
    expected = np.where(both > mean, stats.binom.sf(both - 1, first, mean / first), 1)
    tails = np.vectorize(binomial_tail.py_func)(both, first, mean, -np.inf, 0.0)
    assert tails == pytest.approx(expected, rel=1e-6)


def test_discoveries_step_up_and_count_the_hypotheses_that_are_not_listed():
    p_values = np.array([0.0019, 0.5, 0.0015, 0.004])
    assert discoveries(p_values, 10).tolist() == [True, False, True, False]
    assert not discoveries(p_values, 100).any()
