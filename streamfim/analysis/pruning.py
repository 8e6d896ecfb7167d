"""Dropping rules that say nothing new, and rules that chance explains.

A more general rule has the same consequent and a proper, non-empty part of the antecedent.
"""

from collections.abc import Iterator
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Itemsets, Rows
from streamfim.mining.baskets import Baskets
from streamfim.mining.counting import count_in
from streamfim.mining.index import Index, look_up
from streamfim.mining.rules import Rules
from streamfim.mining.statistics import FALSE_DISCOVERY_RATE, binomial_tail, discoveries

# Basket sizes that are compared with each other: each size up to 20, then steps of 5%.
_STRATUM_TOPS = np.unique(np.floor(1.05 ** np.arange(450)).astype(np.int64))
_TESTS_AT_ONCE = 1 << 16
_BASKETS_AT_ONCE = 1 << 21
_EVERY_BASKET = -1  # stands for the empty antecedent


class _Rivals(NamedTuple):
    """Rules, each with a more general antecedent and that together with the consequent, as itemset numbers."""

    rules: Array
    antecedents: Array
    both: Array


def _general_rules(itemsets: Itemsets, index: Index, rules: Rules, alive: Array) -> Iterator[_Rivals]:
    """Every more general rule, the nearest first. Rules that the caller takes out of `alive` are passed over."""
    sizes = itemsets.rows.take(rules.antecedents).lengths
    for size in np.unique(sizes[alive]).tolist():
        these = np.flatnonzero(sizes == size)
        for dropped in (places for number in range(1, size) for places in combinations(range(size), number)):
            these = these[alive[these]]
            if not len(these):
                break
            antecedents = rules.antecedents[these]
            both = rules.both[these]
            starts = itemsets.rows.starts[antecedents]
            less = Rows.from_matrix(itemsets.rows.items[np.add.outer(starts, dropped)])
            yield _Rivals(these, look_up(index, less, antecedents), look_up(index, less, both))


def not_redundant(itemsets: Itemsets, index: Index, rules: Rules) -> Array:
    """Whether each rule is more confident than every more general one."""
    alive = np.ones(rules.size, bool)
    counts = itemsets.counts
    for rival in _general_rules(itemsets, index, rules, alive):
        own = rules.take(rival.rules)
        alive[rival.rules] = counts[own.both] * counts[rival.antecedents] > counts[rival.both] * counts[own.antecedents]
    return alive


def possible_rules(items: int, length: int, max_consequent: int) -> float:
    splits = sum(comb(length, size) for size in range(1, min(max_consequent, length - 1) + 1))
    return float(min(comb(items, length) * splits, 10**300))


def discovered(p_values: Array, lengths: Array, items: int, max_consequent: int) -> Array:
    """Which rules pass the false-discovery rate over all the possible rules of their length."""
    passed = np.zeros(len(p_values), bool)
    for length in np.unique(lengths).tolist():
        these = lengths == length
        passed[these] = discoveries(p_values[these], possible_rules(items, length, max_consequent))
    return passed


def significant(baskets: Baskets, itemsets: Itemsets, index: Index, rules: Rules, max_consequent: int) -> Array:
    """Whether each rule beats chance and each more general rule, both overall and within basket sizes.

    A rule's p-value is the largest of its tests. Each asks how often the rule's count would be reached if,
    among the rival's baskets, the rest of the antecedent had nothing to do with the consequent. That count
    is a sum of hypergeometric ones, whose tail the binomial with the same mean bounds (Hoeffding, 1956).
    """
    counts = np.append(itemsets.counts, len(baskets))
    lengths = itemsets.rows.take(rules.both).lengths
    items = int(np.count_nonzero(baskets.item_counts))
    p_values = np.zeros(rules.size)
    alive = np.ones(rules.size, bool)

    def test(rival: _Rivals, expected: Array) -> None:
        own = rules.take(rival.rules)
        trials = np.minimum(counts[own.antecedents], counts[rival.both])
        tails = binomial_tail(counts[own.both], trials, expected, FALSE_DISCOVERY_RATE)
        np.maximum.at(p_values, rival.rules, tails)

    def test_overall(rival: _Rivals) -> _Rivals:
        test(rival, counts[rules.antecedents[rival.rules]] * counts[rival.both] / counts[rival.antecedents])
        left = np.flatnonzero(alive)
        alive[left] = discovered(p_values[left], lengths[left], items, max_consequent)
        return rival

    # The overall tests need no pass over the baskets, and leave few rules for those that do.
    rivals = [test_overall(_Rivals(np.arange(rules.size), np.full(rules.size, _EVERY_BASKET), rules.consequents))]
    rivals += [test_overall(rival) for rival in _general_rules(itemsets, index, rules, alive)]
    if not alive.any():
        return alive
    tests: Array = np.concatenate(rivals, axis=1)
    tests = tests[:, alive[tests[0]]]
    needed, places = np.unique([rules.antecedents[tests[0]], tests[1], tests[2]], return_inverse=True)
    by_size = _counts_by_size(baskets, itemsets.rows.take(needed[1:]))  # needed[0] is _EVERY_BASKET
    for start in range(0, tests.shape[1], _TESTS_AT_ONCE):
        some = slice(start, start + _TESTS_AT_ONCE)
        own, general, both = by_size[places.reshape(3, -1)[:, some]]
        test(_Rivals(*tests[:, some]), (own * (both / np.maximum(general, 1))).sum(axis=1))
    return discovered(np.where(alive, p_values, 1.0), lengths, items, max_consequent)


def _counts_by_size(baskets: Baskets, itemsets: Rows) -> Array:
    """[itemset, stratum], after a first row that counts all baskets."""
    lengths = baskets.rows.lengths
    stratum_of = np.searchsorted(_STRATUM_TOPS, np.arange(lengths.max() + 1), side="right").astype(np.int16)
    strata = stratum_of[lengths]
    del lengths
    sizes = np.bincount(strata)
    used = np.flatnonzero(sizes[1:]) + 1
    counts = np.zeros((1 + itemsets.size, len(used)), np.int32)
    counts[0] = sizes[used]
    for first in range(0, len(strata), _BASKETS_AT_ONCE):
        some = strata[first : first + _BASKETS_AT_ONCE]
        its_sizes = np.bincount(some, minlength=len(sizes))
        rows = baskets.rows.take(first + np.argsort(some, kind="stable")[its_sizes[0] :])
        ordered = Baskets.of_rows(baskets.names, rows, baskets.item_counts, rows.size)
        counts[1:] += count_in(ordered, itemsets, np.cumsum(its_sizes[used]))
    return counts
