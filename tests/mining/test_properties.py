"""Seeded random baskets, held against brute force."""

import random
from fractions import Fraction
from itertools import groupby
from math import ceil
from operator import itemgetter

import numpy as np
import pandas
import pytest

import streamfim
from streamfim.plugins.registry import load_registry
from streamfim.testing import check_algorithm, oracle
from tests.support.shorthand import ALGORITHMS, counts, within


def random_baskets(seed, most_baskets=60, most_items=9, longest=7):
    rng = random.Random(seed)
    items = [f"i{number}" for number in range(rng.randint(1, most_items))]
    weights = [rng.random() ** 4 for _ in items]
    return [rng.choices(items, weights, k=rng.randint(0, longest)) for _ in range(rng.randint(1, most_baskets))]


@pytest.mark.parametrize("name", load_registry().algorithms.objects)
def test_every_algorithm_passes_the_shipped_checks(name):
    check_algorithm(load_registry().algorithms[name])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_itemsets_and_rules_equal_brute_force(algorithm):
    for seed in range(60):
        rng = random.Random(seed)
        baskets = random_baskets(seed)
        support = Fraction(rng.randint(1, 8), 20)
        confidence = Fraction(rng.randint(0, 6), 6)
        length = rng.choice([None, 2, 3])
        consequent = rng.choice([None, 1, 2])
        settings = {"min_support": support, "min_confidence": confidence, "algorithm": algorithm}
        settings |= {"max_length": length, "max_consequent": consequent}
        frequent = oracle.itemsets(baskets, ceil(support * sum(map(bool, baskets))), length)
        result = streamfim.mine(baskets, **settings)
        assert oracle.listed_itemsets(result.itemsets) == frequent, seed
        assert oracle.listed_rules(result.rules) == oracle.rules(frequent, confidence, consequent), seed
        for kind in (oracle.closed, oracle.maximal):
            found = streamfim.mine(baskets, find=kind.__name__, **settings).itemsets
            assert oracle.listed_itemsets(found) == kind(frequent), seed


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("items", [300, 70_000])
@pytest.mark.slow
def test_inputs_large_enough_for_threads_and_sparse_lists(algorithm, items):
    rng = random.Random(items)
    weights = [1 / (rank + 1) for rank in range(items)]
    drawn = iter(map(str, rng.choices(range(items), weights, k=150_000)))
    baskets = [[next(drawn) for _ in range(rng.randint(1, 5))] for _ in range(30_000)]
    baskets += [[str(item)] for item in range(items)] * 3  # more frequent items than sixteen bits can number
    found = streamfim.mine(baskets, min_count=3, algorithm=algorithm).itemsets
    assert oracle.listed_itemsets(found) == oracle.itemsets(baskets, 3)


def test_closed_and_maximal_of_sparse_baskets():
    rng = random.Random(1)
    baskets = [rng.sample(range(60), 2) + rng.choice([[], [], [70, 71], [70, 72, 73]]) for _ in range(300)]
    frequent = oracle.itemsets([map(str, basket) for basket in baskets], 2)
    for kind in (oracle.closed, oracle.maximal):
        assert oracle.listed_itemsets(streamfim.mine(baskets, min_count=2, find=kind.__name__).itemsets) == kind(
            frequent
        )


def test_the_same_baskets_give_the_same_rows_in_the_stated_order():
    baskets = random_baskets(11, 400)
    results = []
    for seed, algorithm in enumerate(ALGORITHMS):
        rng = random.Random(seed)
        shuffled = [rng.sample(basket, len(basket)) for basket in rng.sample(baskets, len(baskets))]
        result = streamfim.mine(shuffled, min_count=1, min_confidence=0, algorithm=algorithm)
        results.append((list(result.itemsets), list(result.rules)))
    assert all(other == results[0] for other in results)
    itemsets, rules = results[0]
    assert len(rules) > 100
    assert itemsets == sorted(itemsets, key=lambda itemset: (-itemset.count, len(itemset.items), itemset.items))

    def sort_key(rule):
        names = (len(rule.antecedent), rule.antecedent, len(rule.consequent), rule.consequent)
        return -rule.confidence, -rule.lift, -rule.count, names

    assert rules == sorted(rules, key=sort_key)


def test_automatic_support_is_the_lowest_threshold_that_fits():
    for seed in range(40):
        rng = random.Random(seed)
        baskets = random_baskets(seed, 300)
        budget = {"max_itemsets": rng.randint(1, 80), "max_rules": rng.randint(1, 150)}
        every = oracle.itemsets(baskets)
        min_count = oracle.lowest_fitting_count(every, within(**budget))
        result = streamfim.mine(baskets, **budget)
        assert result.min_count == min_count, seed
        assert oracle.listed_itemsets(result.itemsets) == oracle.itemsets(baskets, min_count), seed


def test_automatic_support_stops_at_a_hundred_thousand(data):
    baskets = streamfim.Baskets(line.split() for line in (data / "chess.dat").read_text().splitlines())
    result = streamfim.mine(baskets)
    assert 0 < len(result.rules) <= 100_000
    rung_below = max(rung for k in range(60) if (rung := ceil(2 * Fraction(5, 4) ** k)) < result.min_count)
    assert len(streamfim.mine(baskets, min_count=rung_below).rules) > 100_000


@pytest.mark.parametrize("budget", [{"max_itemsets": 40}, {"max_rules": 40}])
def test_a_refusal_names_a_count_that_fits(budget):
    baskets = random_baskets(11, 400)
    with pytest.raises(streamfim.BudgetError, match="more than 40") as refusal:
        len(streamfim.mine(baskets, min_count=1, **budget).rules)
    count = int(str(refusal.value).split("--min-count ")[1].split()[0])
    fitting = streamfim.mine(baskets, min_count=count, **budget)
    assert len(fitting.rules)
    assert len(fitting.itemsets if "max_itemsets" in budget else fitting.rules) <= 40


def test_names_are_trimmed_and_normalised_and_blanks_dropped():
    baskets = [[" café", "x" * 300, None, ""], ("cafe\u0301\t", "x" * 300, float("nan")), {7.0, 2**70}, iter([7]), []]
    result = streamfim.mine(baskets, min_count=1, max_length=1)
    assert result.baskets == 4
    assert counts(result.itemsets) == {"café": 2, "x" * 300: 2, "7": 2, str(2**70): 1}


@pytest.mark.parametrize(
    "baskets", [["ab", "cd"], [[["nested"]]], [[True]], [["x" * 1001]], [{"items": ["a"]}], 7, None]
)
def test_what_is_not_baskets_is_refused(baskets):
    with pytest.raises(streamfim.InputError):
        streamfim.mine(baskets)


def refilled():
    basket = []
    for items in ("ab", "ab", "c"):
        basket[:] = items
        yield basket


@pytest.mark.parametrize(
    ("lazy", "plain"),
    [
        (lambda: ((item for _, item in lines) for _, lines in groupby(["1a", "1b", "2a"], itemgetter(0))), ["ab", "a"]),
        (refilled, ["ab", "ab", "c"]),
        (lambda: [map(int, line.split()) for line in ("1 2", f"{2**70} 1", "2")], ["12", [str(2**70), "1"], "2"]),
        (lambda: np.array([[5, 6], [5, 7]]), ["56", "57"]),
        (lambda: np.array([[1, 0, 1], [1, 1, 0]]), ["02", "01"]),
        (lambda: pandas.DataFrame({0: [True, False], 1: [True, True]}), ["01", "1"]),
        (lambda: pandas.DataFrame({"order": [1, 1, 2], "sku": list("aba")}).groupby("order").sku.unique(), ["ab", "a"]),
        (lambda: [["a", pandas.NA], ["a", "b"]], ["a", "ab"]),
    ],
)
def test_baskets_as_python_gives_them(lazy, plain):
    assert oracle.listed_itemsets(streamfim.mine(lazy(), min_count=1).itemsets) == oracle.itemsets(plain)


def test_columns_name_a_matrix_of_quantities_and_nothing_else():
    found = streamfim.mine(np.array([[3, 0, 1], [1, 2, 0]]), columns=list("abc"), min_count=1).itemsets
    assert oracle.listed_itemsets(found) == oracle.itemsets(["ac", "ab"])
    with pytest.raises(streamfim.InputError, match="columns"):
        streamfim.mine([[1, 0, 1]], columns=list("abc"))


def test_automatic_support_that_leaves_nothing_says_why():
    assert "give --max-length" in streamfim.mine([range(12)] * 100).rules.notes[0]
