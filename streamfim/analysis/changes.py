"""Rules that are new, stronger, weaker or gone, between two periods or segments that share no basket."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.naming import name_itemsets
from streamfim.analysis.pruning import KeptRules
from streamfim.core.rows import Array, Rows
from streamfim.mining.index import look_up
from streamfim.mining.rules import Rules
from streamfim.results.comparison import RuleCounts, compare
from streamfim.results.row_types import Change, rising_in_changes
from streamfim.results.table import Table

_UNKNOWN = -1


class _Candidates(NamedTuple):
    """The rules of either period, over the frequent itemsets of either."""

    itemsets: Rows  # the recent period's under their own numbers, and then the others
    earlier_numbers: Array  # by the number of an itemset in the earlier period: its number here
    rules: Rules
    holds_now: Array
    held_before: Array


def find_changes(recent: KeptRules, before: KeptRules, config: MiningConfig) -> Table[Change]:
    """The rules of either period that differ by the test in `results/comparison.py`, the surest first.

    The constraints apply as they do to each period's rules. Raises PluginError if a measure fails.
    """
    candidates = _candidates(recent, before)
    rules = candidates.rules
    now = _count(recent, np.arange(recent.frequent.itemsets.size), candidates, candidates.holds_now, config)
    then = _count(before, candidates.earlier_numbers, candidates, candidates.held_before, config)
    items = int(np.count_nonzero(recent.baskets.item_counts + before.baskets.item_counts))
    comparison = compare(now, then, candidates.itemsets.lengths[rules.both], items, config.mining.max_consequent)
    changed, columns, notes = comparison
    columns = columns | _other_measures(now, changed, config, "") | _other_measures(then, changed, config, "before_")
    if not now.baskets or not then.baskets:
        notes = [
            f"There are no baskets {'before' if now.baskets else 'in'} the shortest window, so nothing is compared."
        ]

    sides, places = np.unique([rules.antecedents[changed], rules.consequents[changed]], return_inverse=True)
    antecedents, consequents = places.reshape(2, len(changed))
    named = name_itemsets(recent.baskets, candidates.itemsets.take(sides), config)
    rows = {"antecedent": named.rows.take(antecedents), "consequent": named.rows.take(consequents)}
    lower_is_better = [measure.name for measure in config.measures if measure.lower_is_better]
    table = Table(Change, named.names, rows, columns, named.labels, rising_in_changes(lower_is_better), notes)
    ordered = table.take(comparison.order(named.ranks[antecedents], named.ranks[consequents]))
    return ordered.where(replace(config.constraints, min_measure=()), config.catalogue)


def _candidates(recent: KeptRules, before: KeptRules) -> _Candidates:
    recent_itemsets = recent.frequent.itemsets.rows
    earlier_itemsets = before.frequent.itemsets.rows
    earlier_numbers = look_up(recent.frequent.index, earlier_itemsets)
    only_earlier = np.flatnonzero(earlier_numbers < 0)
    earlier_numbers[only_earlier] = recent_itemsets.size + np.arange(len(only_earlier))
    itemsets = Rows.join([recent_itemsets, earlier_itemsets.take(only_earlier)])

    # The recent period's rules, and then the earlier one's. Both sides and the consequent identify a rule.
    listed = Rules(*np.concatenate([np.array(recent.rules), earlier_numbers[np.array(before.rules)]], axis=1))
    if not len(recent.baskets) or not len(before.baskets):
        listed = listed.take(slice(0))
    keys = listed.both * itemsets.size + listed.consequents
    _, first_listings, listings = np.unique(keys, return_index=True, return_counts=True)
    holds_now = first_listings < recent.rules.size
    held_before = ~holds_now | (listings > 1)
    return _Candidates(itemsets, earlier_numbers, listed.take(first_listings), holds_now, held_before)


def _count(
    period: KeptRules, numbers: Array, candidates: _Candidates, is_rule: Array, config: MiningConfig
) -> RuleCounts:
    """`numbers` are those of the period's frequent itemsets among the candidates'. Only the others are counted."""
    counts = np.full(candidates.itemsets.size, _UNKNOWN)
    counts[numbers] = period.frequent.itemsets.counts
    needed = np.array(candidates.rules)
    infrequent = np.unique(needed[counts[needed] == _UNKNOWN])
    if len(infrequent):
        counts[infrequent] = period.count_by_size(candidates.itemsets.take(infrequent))[1:].sum(axis=1)
    both, antecedent, consequent = counts[needed]
    counted = RuleCounts(both, antecedent, consequent, is_rule, len(period.baskets), period.frequent.min_count)
    return counted._replace(is_rule=_meeting_minimums(counted, config))


def _meeting_minimums(counts: RuleCounts, config: MiningConfig) -> Array:
    """Narrow the mask of a period's rules to those that meet every --min-measure of their counts in that period."""
    is_rule = counts.is_rule
    if not config.constraints.min_measure:
        return is_rule
    columns = config.score(counts.both[is_rule], counts.antecedent[is_rule], counts.consequent[is_rule], counts.baskets)
    meets_all = is_rule.copy()
    for measure, least in config.constraints.min_measure:
        if measure in columns:
            meets_all[is_rule] &= columns[measure] >= least
    return meets_all


def _other_measures(counts: RuleCounts, changed: Array, config: MiningConfig, prefix: str) -> dict[str, Array]:
    """The chosen measures that are not among a change's own fields. They are undefined where a side never sold."""
    has_sold = (counts.antecedent[changed] > 0) & (counts.consequent[changed] > 0)
    which = changed[has_sold]
    scores = config.score(counts.both[which], counts.antecedent[which], counts.consequent[which], counts.baskets)
    columns = {}
    for measure in config.measures:
        if measure.name not in Change.__struct_fields__:
            values = np.full(len(changed), np.nan)
            values[has_sold] = scores[measure.name]
            columns[prefix + measure.name] = values
    return columns
