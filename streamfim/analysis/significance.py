"""Telling rules from chance.

A rule is tested against chance and against each more general rule, and its p-value is the largest of its
tests. Each test asks how often the rule's count would be reached if, among the general rule's baskets, the
rest of the antecedent had nothing to do with the consequent. Chance is the general rule whose antecedent is empty.

Large baskets make everything occur together, so each test is made twice: overall, and with the expected count
summed over strata of basket size. That count is a sum of hypergeometric ones, whose tail the binomial with the
same mean bounds (Hoeffding, 1956).
"""

from math import comb

import numpy as np

from streamfim.analysis.general_rules import GeneralRules, general_rules
from streamfim.core.rows import Array, Itemsets
from streamfim.mining.baskets import Baskets
from streamfim.mining.index import Index
from streamfim.mining.rules import Rules
from streamfim.mining.statistics import FALSE_DISCOVERY_RATE, binomial_tail, discoveries
from streamfim.mining.strata import CountBySize

_TESTS_AT_ONCE = 1 << 16
_EMPTY_ITEMSET = -1  # its number; every basket holds it


def significant(
    baskets: Baskets, count_by_size: CountBySize, itemsets: Itemsets, index: Index, rules: Rules, max_consequent: int
) -> Array:
    """Whether each rule beats chance and each more general rule, both overall and within basket sizes."""
    tests = _Tests(baskets, itemsets, rules, max_consequent)
    # The overall tests need no pass over the baskets, and leave few rules for those that do.
    chance = GeneralRules(np.arange(rules.size), np.full(rules.size, _EMPTY_ITEMSET), rules.consequents)
    tests.test_overall(chance)
    tested = [chance]
    for general in general_rules(itemsets, index, rules, tests.is_standing):
        tests.test_overall(general)
        tested.append(general)
    if tests.is_standing.any():
        tests.test_within_sizes(GeneralRules(*np.concatenate(tested, axis=1)), count_by_size)
    return tests.is_standing


class _Tests:
    """The largest p-value so far of each rule, and which rules are still discoveries with it."""

    def __init__(self, baskets: Baskets, itemsets: Itemsets, rules: Rules, max_consequent: int) -> None:
        self.is_standing = np.ones(rules.size, bool)
        self._p_values = np.zeros(rules.size)
        self._itemsets = itemsets
        self._rules = rules
        self._max_consequent = max_consequent
        self._counts = np.append(itemsets.counts, len(baskets))  # so that _EMPTY_ITEMSET has a count
        self._lengths = itemsets.rows.take(rules.both).lengths
        self._items = int(np.count_nonzero(baskets.item_counts))

    def test_overall(self, general: GeneralRules) -> None:
        """Expect each rule to have its general rule's confidence."""
        counts = self._counts
        antecedents = self._rules.antecedents[general.rules]
        self._test(general, expected=counts[antecedents] * counts[general.both] / counts[general.antecedents])
        self._drop_failures()

    def test_within_sizes(self, general: GeneralRules, count_by_size: CountBySize) -> None:
        """Expect each standing rule to have its general rule's confidence within each stratum of basket size."""
        general = _some_of(general, self.is_standing[general.rules])
        antecedents = self._rules.antecedents[general.rules]
        needed, positions = np.unique([antecedents, general.antecedents, general.both], return_inverse=True)
        positions = positions.reshape(3, -1)
        by_size = count_by_size(self._itemsets.rows.take(needed[1:]))  # needed[0] is _EMPTY_ITEMSET
        for start in range(0, len(antecedents), _TESTS_AT_ONCE):
            batch = slice(start, start + _TESTS_AT_ONCE)
            with_antecedent, with_general_antecedent, with_general_rule = by_size[positions[:, batch]]
            general_confidence = with_general_rule / np.maximum(with_general_antecedent, 1)
            self._test(_some_of(general, batch), expected=(with_antecedent * general_confidence).sum(axis=1))
        self._drop_failures()

    def _test(self, general: GeneralRules, expected: Array) -> None:
        rules = self._rules.take(general.rules)
        trials = np.minimum(self._counts[rules.antecedents], self._counts[general.both])
        tails = binomial_tail(self._counts[rules.both], trials, expected, FALSE_DISCOVERY_RATE)
        np.maximum.at(self._p_values, general.rules, tails)

    def _drop_failures(self) -> None:
        standing = np.flatnonzero(self.is_standing)
        self.is_standing[standing] = discovered(
            self._p_values[standing], self._lengths[standing], self._items, self._max_consequent
        )


def _some_of(general: GeneralRules, which: Array | slice) -> GeneralRules:
    return GeneralRules(*(column[which] for column in general))


def discovered(p_values: Array, lengths: Array, items: int, max_consequent: int) -> Array:
    """Which rules pass the false-discovery rate over all the possible rules of their length."""
    passed = np.zeros(len(p_values), bool)
    for length in np.unique(lengths).tolist():
        has_length = lengths == length
        passed[has_length] = discoveries(p_values[has_length], _possible_rules(items, length, max_consequent))
    return passed


def _possible_rules(items: int, length: int, max_consequent: int) -> float:
    splits = sum(comb(length, size) for size in range(1, min(max_consequent, length - 1) + 1))
    return float(min(comb(items, length) * splits, 10**300))
