"""Rules that are new, stronger, weaker or gone, between two periods that share no basket."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.naming import name_itemsets
from streamfim.analysis.pruning import KeptRules
from streamfim.analysis.significance import discovered
from streamfim.core.rows import Array, Rows
from streamfim.core.text import counted
from streamfim.mining.index import look_up
from streamfim.mining.rules import Rules
from streamfim.mining.statistics import hypergeometric_tail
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


class _PeriodCounts(NamedTuple):
    """The four counts of each candidate in one period."""

    both: Array
    antecedent: Array
    consequent: Array
    baskets: Array


def find_changes(recent: KeptRules, before: KeptRules, config: MiningConfig) -> Table[Change]:
    """The rules of either period whose confidence differs by Fisher's exact test, the surest first.

    Where the antecedent is too rare in one period to have a confidence there, its support is tested instead.
    The constraints apply as they do to each period's rules. Raises PluginError if a measure fails.
    """
    candidates = _candidates(recent, before)
    rules = candidates.rules
    now = _count(recent, np.arange(recent.frequent.itemsets.size), candidates)
    then = _count(before, candidates.earlier_numbers, candidates)
    holds_now = _meeting_minimums(candidates.holds_now, now, len(recent.baskets), config)
    held_before = _meeting_minimums(candidates.held_before, then, len(before.baskets), config)
    is_rare = (now.antecedent < recent.frequent.min_count) | (then.antecedent < before.frequent.min_count)
    rose, p_values = _test(now, then, by_support=is_rare)

    items = int(np.count_nonzero(recent.baskets.item_counts + before.baskets.item_counts))
    is_change = discovered(p_values, candidates.itemsets.lengths[rules.both], items, config.mining.max_consequent)
    is_change &= np.where(rose, holds_now, held_before)  # it is a rule where it is stronger

    if_risen = np.where(held_before, "stronger", "new")
    if_fallen = np.where(holds_now, "weaker", "gone")
    kinds = np.where(rose, if_risen, if_fallen).astype(object)
    columns = {"change": kinds, **_figures(now, ""), **_figures(then, "before_"), "p_value": p_values}
    columns |= _other_measures(now, is_change, len(recent.baskets), config, "")
    columns |= _other_measures(then, is_change, len(before.baskets), config, "before_")
    lower_is_better = [measure.name for measure in config.measures if measure.lower_is_better]

    changed = np.flatnonzero(is_change)
    sides, places = np.unique([rules.antecedents[changed], rules.consequents[changed]], return_inverse=True)
    antecedents, consequents = places.reshape(2, len(changed))
    named = name_itemsets(recent.baskets, candidates.itemsets.take(sides), config)
    rows = {"antecedent": named.rows.take(antecedents), "consequent": named.rows.take(consequents)}
    columns = {name: column[changed] for name, column in columns.items()}
    rule_count = int(np.count_nonzero(holds_now | held_before))
    notes = [] if len(changed) else [_why_none(len(recent.baskets), len(before.baskets), rule_count)]
    table = Table(Change, named.names, rows, columns, named.labels, rising_in_changes(lower_is_better), notes)
    by_count = -(now.both + then.both)[changed]
    order = np.lexsort([named.ranks[consequents], named.ranks[antecedents], by_count, p_values[changed]])
    item_constraints = replace(config.constraints, min_measure=())
    return table.take(order).where(item_constraints)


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


def _count(period: KeptRules, numbers: Array, candidates: _Candidates) -> _PeriodCounts:
    """`numbers` are those of the period's frequent itemsets among the candidates'. Only the others are counted."""
    counts = np.full(candidates.itemsets.size, _UNKNOWN)
    counts[numbers] = period.frequent.itemsets.counts
    needed = np.array(candidates.rules)
    infrequent = np.unique(needed[counts[needed] == _UNKNOWN])
    if len(infrequent):
        counts[infrequent] = period.count_by_size(candidates.itemsets.take(infrequent))[1:].sum(axis=1)
    both, antecedent, consequent = counts[needed]
    return _PeriodCounts(both, antecedent, consequent, np.full(len(both), len(period.baskets)))


def _meeting_minimums(is_rule: Array, counts: _PeriodCounts, baskets: int, config: MiningConfig) -> Array:
    """Narrow the mask of a period's rules to those that meet every --min-measure in that period."""
    if not config.constraints.min_measure:
        return is_rule
    columns = config.score(counts.both[is_rule], counts.antecedent[is_rule], counts.consequent[is_rule], baskets)
    meets_all = is_rule.copy()
    for measure, least in config.constraints.min_measure:
        meets_all[is_rule] &= columns[measure] >= least
    return meets_all


def _test(now: _PeriodCounts, then: _PeriodCounts, by_support: Array) -> tuple[Array, Array]:
    """Whether each rule's figure rose, and the two-sided p-value of the difference."""
    trials_now = np.where(by_support, now.baskets, now.antecedent)
    trials_then = np.where(by_support, then.baskets, then.antecedent)
    rose = now.both * trials_then > then.both * trials_now
    higher_count = np.where(rose, now.both, then.both)
    higher_trials = np.where(rose, trials_now, trials_then)
    tail = hypergeometric_tail(higher_count, higher_trials, now.both + then.both, trials_now + trials_then)
    return rose, np.minimum(1, 2 * tail)


def _figures(counts: _PeriodCounts, prefix: str) -> dict[str, Array]:
    with np.errstate(all="ignore"):
        return {
            f"{prefix}count": counts.both,
            f"{prefix}support": counts.both / counts.baskets,
            f"{prefix}confidence": counts.both / counts.antecedent,
            f"{prefix}lift": counts.both * (counts.baskets / (counts.antecedent * counts.consequent)),
        }


def _other_measures(
    counts: _PeriodCounts, is_change: Array, baskets: int, config: MiningConfig, prefix: str
) -> dict[str, Array]:
    """The chosen measures that are not among a change's own fields. They are undefined where a side never sold."""
    which = is_change & (counts.antecedent > 0) & (counts.consequent > 0)
    scores = config.score(counts.both[which], counts.antecedent[which], counts.consequent[which], baskets)
    columns = {}
    for measure in config.measures:
        if measure.name not in Change.__struct_fields__:
            values = np.full(len(which), np.nan)
            values[which] = scores[measure.name]
            columns[prefix + measure.name] = values
    return columns


def _why_none(recent: int, before: int, rules: int) -> str:
    if not recent or not before:
        return f"There are no baskets {'before' if recent else 'in'} the shortest window, so nothing is compared."
    return f"Of {counted(rules, 'rule')} in either period, none has changed by more than chance explains."
