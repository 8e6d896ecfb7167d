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
from streamfim.mining.baskets import Baskets
from streamfim.mining.counting import count_in
from streamfim.mining.statistics import hypergeometric_tail
from streamfim.results.row_types import Change, rising_in_changes
from streamfim.results.table import Table

_Sides = tuple[frozenset[int], frozenset[int]]


class _Candidates(NamedTuple):
    """The rules of either period."""

    antecedents: Rows
    consequents: Rows
    both: Rows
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
    now = _count(recent.baskets, candidates)
    then = _count(before.baskets, candidates)
    holds_now = _meeting_minimums(candidates.holds_now, now, len(recent.baskets), config)
    held_before = _meeting_minimums(candidates.held_before, then, len(before.baskets), config)
    is_rare = (now.antecedent < recent.frequent.min_count) | (then.antecedent < before.frequent.min_count)
    rose, p_values = _test(now, then, by_support=is_rare)

    items = int(np.count_nonzero(recent.baskets.item_counts + before.baskets.item_counts))
    is_change = discovered(p_values, candidates.both.lengths, items, config.mining.max_consequent)
    is_change &= np.where(rose, holds_now, held_before)  # it is a rule where it is stronger

    if_risen = np.where(held_before, "stronger", "new")
    if_fallen = np.where(holds_now, "weaker", "gone")
    kinds = np.where(rose, if_risen, if_fallen).astype(object)
    columns = {"change": kinds, **_figures(now, ""), **_figures(then, "before_"), "p_value": p_values}
    columns |= _other_measures(now, is_change, len(recent.baskets), config, "")
    columns |= _other_measures(then, is_change, len(before.baskets), config, "before_")
    lower_is_better = [measure.name for measure in config.measures if measure.lower_is_better]

    size = candidates.both.size
    sides = Rows.join([candidates.antecedents, candidates.consequents])
    named = name_itemsets(recent.baskets, sides, config.item_mapper)
    rows = {"antecedent": named.rows.take(slice(size)), "consequent": named.rows.take(slice(size, None))}
    rule_count = int(np.count_nonzero(holds_now | held_before))
    notes = [] if is_change.any() else [_why_none(len(recent.baskets), len(before.baskets), rule_count)]
    table = Table(Change, named.names, rows, columns, named.labels, rising_in_changes(lower_is_better), notes)
    order = np.lexsort([named.ranks[size:], named.ranks[:size], -(now.both + then.both), p_values])
    item_constraints = replace(config.constraints, min_measure=())
    return table.take(order[is_change[order]]).where(item_constraints)


def _candidates(recent: KeptRules, before: KeptRules) -> _Candidates:
    recent_rules = _sides_of(recent)
    earlier_rules = _sides_of(before)
    can_compare = len(recent.baskets) and len(before.baskets)
    rules = list(recent_rules | earlier_rules) if can_compare else []
    return _Candidates(
        antecedents=Rows.from_lists([list(antecedent) for antecedent, _ in rules]),
        consequents=Rows.from_lists([list(consequent) for _, consequent in rules]),
        both=Rows.from_lists([list(antecedent | consequent) for antecedent, consequent in rules]),
        holds_now=np.array([rule in recent_rules for rule in rules], bool),
        held_before=np.array([rule in earlier_rules for rule in rules], bool),
    )


def _sides_of(kept: KeptRules) -> set[_Sides]:
    itemsets = kept.frequent.itemsets.rows
    antecedents = map(frozenset, itemsets.take(kept.rules.antecedents).lists())
    consequents = map(frozenset, itemsets.take(kept.rules.consequents).lists())
    return set(zip(antecedents, consequents, strict=True))


def _count(baskets: Baskets, candidates: _Candidates) -> _PeriodCounts:
    size = candidates.both.size
    itemsets = Rows.join([candidates.both, candidates.antecedents, candidates.consequents])
    counts = count_in(baskets, itemsets) if size else np.zeros(0)
    both, antecedent, consequent = counts.astype(np.int64).reshape(3, size)
    return _PeriodCounts(both, antecedent, consequent, np.full(size, len(baskets)))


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
