"""Telling rules from chance.

A rule is tested against chance and against each more general rule, and its p-value is the largest of its
tests. Each test asks how often the rule's count would be reached if, among the general rule's baskets, the
rest of the antecedent had nothing to do with the consequent. Chance is the general rule whose antecedent is empty.

Large baskets make everything occur together, so each test is made twice: overall, and with the expected count
summed over strata of basket size. That count is a sum of hypergeometric ones, whose tail the binomial with the
same mean bounds (Hoeffding, 1956).

One customer's baskets are no separate evidence. So the tests are made once more on a rule's customers, with the
expected count divided by the baskets that a usual one of them has.
"""

from math import log

import numpy as np

from streamfim.analysis.frequent import Frequent
from streamfim.core.rows import Array
from streamfim.mining.general_rules import Evidence, PValueBounds, StratumCounts, compared_itemsets, largest_p_values
from streamfim.mining.rules import Rules
from streamfim.mining.shards.baskets import ShardedBaskets
from streamfim.mining.shards.customers import CustomerCounts
from streamfim.mining.strata import CountBySize
from streamfim.results.statistics import FALSE_DISCOVERY_RATE, discovered, possible_rules

_ROUNDING_ALLOWANCE = 1e-6  # so that a p-value equal to its step is still worked out


class ChanceTest:
    """`passed` says whether each rule beats chance and each more general rule, overall and within basket sizes."""

    def __init__(
        self, baskets: ShardedBaskets, count_by_size: CountBySize, frequent: Frequent, rules: Rules, max_consequent: int
    ) -> None:
        self._frequent = frequent
        self._rules = rules
        self._lengths = frequent.index.rows.lengths[rules.both]
        self._items = int(np.count_nonzero(baskets.item_counts))
        self._max_consequent = max_consequent
        self._bounds = _bounds(self._lengths, self._items, max_consequent)

        # The overall tests need no counting, and leave few rules for those that do.
        counts = frequent.itemsets.counts
        self._strata = [_as_one_stratum(counts, len(baskets))]
        self._p_values = self._test(rules, Evidence(counts[rules.both], np.ones(rules.size)), self._strata)
        self.passed = discovered(self._p_values, self._lengths, self._items, max_consequent)
        if self.passed.any():
            standing = rules.take(self.passed)
            self._strata.append(_by_size(frequent, standing, count_by_size))
            evidence = Evidence(counts[standing.both], np.ones(standing.size))
            self.passed = self._narrowed(self._test(standing, evidence, self._strata[1:]))

    def despite_repeats(self, counted: CustomerCounts) -> Array:
        """Which rules still pass, given the customers of those that have passed."""
        standing = self._rules.take(self.passed)
        usual = _usual_baskets(self._frequent.itemsets.counts[standing.both], counted)
        return self._narrowed(self._test(standing, Evidence(counted.customers, 1 / usual), self._strata))

    def _test(self, rules: Rules, evidence: Evidence, all_strata: list[StratumCounts]) -> Array:
        index = self._frequent.index
        counts = self._frequent.itemsets.counts
        tests = [largest_p_values(index, counts, rules, evidence, strata, self._bounds) for strata in all_strata]
        largest: Array = np.max(tests, axis=0)
        return largest

    def _narrowed(self, p_values: Array) -> Array:
        """Take up further p-values of the rules that have passed, and say which of all the rules pass then."""
        standing = np.flatnonzero(self.passed)
        self._p_values[standing] = np.maximum(self._p_values[standing], p_values)
        passed = np.zeros_like(self.passed)
        passed[standing] = discovered(
            self._p_values[standing], self._lengths[standing], self._items, self._max_consequent
        )
        return passed


def _usual_baskets(counts: Array, counted: CustomerCounts) -> Array:
    """The mean of the customers' baskets, with the busiest left out.

    The root of the sum of squares is about their share. It is the baskets of √k customers if all k are alike, and of
    one if that one has nearly all. So a wholesaler neither makes a rule of a few others, nor sinks one that many share.
    """
    others = counted.customers - np.sqrt(counted.customers)
    usual: Array = np.maximum(1, (counts - np.sqrt(counted.squares)) / np.where(others > 0, others, 1))
    return usual


def _as_one_stratum(counts: Array, baskets: int) -> StratumCounts:
    table = np.concatenate([[baskets], counts], dtype=np.int32)
    return StratumCounts(table.reshape(-1, 1), np.arange(1, len(table), dtype=np.int32))


def _by_size(frequent: Frequent, rules: Rules, count_by_size: CountBySize) -> StratumCounts:
    needed = compared_itemsets(frequent.index, rules)
    rows = np.zeros(frequent.itemsets.size, np.int32)
    rows[needed] = np.arange(1, 1 + len(needed))
    table = count_by_size(frequent.itemsets.rows.take(needed))
    return StratumCounts(np.ascontiguousarray(table, np.int32), rows)


def _bounds(lengths: Array, items: int, max_consequent: int) -> PValueBounds:
    """The p-values beyond which a rule's fate is sure, whatever those of the other rules are.

    The rule with the k-th lowest p-value is held against k times a step. So one that is below the first step is a
    discovery, and one that is above the last is none.
    """
    rules_by_length = np.bincount(lengths).tolist()
    bounds = PValueBounds(np.zeros(len(rules_by_length)), np.zeros(len(rules_by_length)))
    for length, rules in enumerate(rules_by_length):
        if rules:
            step = FALSE_DISCOVERY_RATE / possible_rules(items, length, max_consequent)
            bounds.log_floors[length] = log(step)
            bounds.log_ceilings[length] = log(step * rules) + _ROUNDING_ALLOWANCE
    return bounds
