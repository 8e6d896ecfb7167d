"""Holding each rule against its more general rules, as both kinds of pruning do.

A more general rule has the same consequent and a proper part of the antecedent. It is known by the items that it
*drops*: a bit for each position in the antecedent. Dropping them all leaves the rule that stands for chance.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.mining.baskets import row
from streamfim.mining.index import Index, find, item_key
from streamfim.mining.intrinsics import popcount, unsigned
from streamfim.mining.jit import helper, kernel
from streamfim.mining.rules import Rules
from streamfim.mining.statistics import binomial_tail

_EMPTY_ITEMSET = -1  # its number; every basket holds it


class StratumCounts(NamedTuple):
    """The counts of itemsets in each of some strata of the baskets."""

    table: Array  # int32, [row, stratum]; row 0 counts all the baskets
    rows: Array  # by itemset number: its row


class PValueBounds(NamedTuple):
    """By the length of a rule: the logarithms of the p-values between which the exact value matters."""

    log_floors: Array
    log_ceilings: Array


class Evidence(NamedTuple):
    """By rule: the count that is tested, and the factor by which the trials and the expected count are scaled."""

    successes: Array
    scales: Array


def improve_on_general_rules(index: Index, counts: Array, rules: Rules) -> Array:
    """Return whether each rule is more confident than every more general rule that has an antecedent."""
    improves = np.ones(rules.size, bool)
    _clear_redundant(index, counts, rules, improves)
    return improves


def compared_itemsets(index: Index, rules: Rules) -> Array:
    """Return the numbers of the itemsets whose counts by stratum `largest_p_values` reads for these rules."""
    is_compared = np.zeros(index.rows.size, bool)
    _mark_compared(index, rules, is_compared)
    return is_compared.nonzero()[0]


def largest_p_values(
    index: Index, counts: Array, rules: Rules, evidence: Evidence, strata: StratumCounts, bounds: PValueBounds
) -> Array:
    """Test each rule against every more general one, chance included, and return the largest of its p-values.

    A test expects the rule to have the general rule's confidence within each stratum. A p-value below its floor may
    be returned as any other below it, and likewise above its ceiling.
    """
    p_values = np.zeros(rules.size)
    _test_rules(index, counts, rules, evidence, strata, bounds, p_values)
    return p_values


@helper
def _whole_antecedent(index: Index, rules: Rules, rule: int) -> int:
    return (1 << len(row(index.rows, rules.antecedents[rule]))) - 1


@helper
def _next_dropped(dropped: int, whole: int) -> int:
    """Return the items to drop next, or 0 at the end.

    The whole antecedent comes first, since that needs no look-up, and then the nearest general rules.
    """
    lowest_bit = dropped & -dropped
    carried = dropped + lowest_bit
    as_many = carried | (carried ^ dropped) >> 2 >> popcount(unsigned(lowest_bit - 1))  # Gosper's next combination
    one_more = (2 << popcount(unsigned(dropped))) - 1
    following = as_many if as_many <= whole else one_more
    if dropped == whole:
        following = 1
    return 0 if following == whole else following


@helper
def _general_rule(index: Index, rules: Rules, rule: int, dropped: int) -> tuple[int, int]:
    """Return the numbers of a general rule's antecedent, and of both its sides together."""
    if dropped == _whole_antecedent(index, rules, rule):
        return _EMPTY_ITEMSET, rules.consequents[rule]
    key = 0
    for position, item in enumerate(row(index.rows, rules.antecedents[rule])):
        if dropped >> position & 1:
            key += item_key(index, item)
    return find(index, index.keys[rules.antecedents[rule]] - key), find(index, index.keys[rules.both[rule]] - key)


@helper
def _expected_count(strata: StratumCounts, antecedent: int, general_antecedent: int, general_both: int) -> float:
    """Return how many of an antecedent's baskets would hold the consequent at the general rule's confidence."""
    with_antecedent = strata.table[strata.rows[antecedent]]
    with_general_rule = strata.table[strata.rows[general_both]]
    general_row = 0 if general_antecedent == _EMPTY_ITEMSET else strata.rows[general_antecedent]
    with_general_antecedent = strata.table[general_row]
    expected = 0.0
    for stratum in range(len(with_antecedent)):
        general_confidence = with_general_rule[stratum] / max(with_general_antecedent[stratum], 1)
        expected += with_antecedent[stratum] * general_confidence
    return expected


@kernel
def _clear_redundant(index: Index, counts: Array, rules: Rules, improves: Array) -> None:
    for rule in range(len(improves)):
        whole = _whole_antecedent(index, rules, rule)
        dropped = _next_dropped(whole, whole)
        while dropped and improves[rule]:
            general_antecedent, general_both = _general_rule(index, rules, rule, dropped)
            # The two confidences, cross-multiplied so that they stay exact.
            own_confidence = counts[rules.both[rule]] * counts[general_antecedent]
            general_confidence = counts[general_both] * counts[rules.antecedents[rule]]
            improves[rule] = own_confidence > general_confidence
            dropped = _next_dropped(dropped, whole)


@kernel
def _mark_compared(index: Index, rules: Rules, is_compared: Array) -> None:
    for rule, antecedent in enumerate(rules.antecedents):
        is_compared[antecedent] = True
        whole = _whole_antecedent(index, rules, rule)
        dropped = whole
        while dropped:
            general_antecedent, general_both = _general_rule(index, rules, rule, dropped)
            is_compared[general_both] = True
            if general_antecedent != _EMPTY_ITEMSET:
                is_compared[general_antecedent] = True
            dropped = _next_dropped(dropped, whole)


@kernel
def _test_rules(
    index: Index,
    counts: Array,
    rules: Rules,
    evidence: Evidence,
    strata: StratumCounts,
    bounds: PValueBounds,
    p_values: Array,
) -> None:
    for rule, both in enumerate(rules.both):
        antecedent = rules.antecedents[rule]
        length = len(row(index.rows, both))
        log_floor = bounds.log_floors[length]
        log_ceiling = bounds.log_ceilings[length]
        whole = _whole_antecedent(index, rules, rule)
        dropped = whole
        while dropped and p_values[rule] < 1:
            general_antecedent, general_both = _general_rule(index, rules, rule, dropped)
            trials = ceil(evidence.scales[rule] * min(counts[antecedent], counts[general_both]))
            expected = evidence.scales[rule] * _expected_count(strata, antecedent, general_antecedent, general_both)
            p_value = binomial_tail(evidence.successes[rule], trials, expected, log_floor, log_ceiling)
            p_values[rule] = max(p_values[rule], p_value)
            dropped = _next_dropped(dropped, whole)
