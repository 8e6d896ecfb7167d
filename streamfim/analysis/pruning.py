"""The prune step: dropping rules that the catalogue implies, that say nothing new, or that chance explains."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.counter import ItemsetCounter
from streamfim.analysis.frequent import Frequent
from streamfim.analysis.general_rules import general_rules
from streamfim.analysis.significance import significant
from streamfim.core.rows import Array, Itemsets
from streamfim.mining.baskets import Baskets
from streamfim.mining.index import Index, build_index
from streamfim.mining.rules import Rules
from streamfim.mining.strata import CountBySize


@dataclass(frozen=True)
class KeptRules:
    """The rules that pruning has left, with the itemsets and baskets that they come from."""

    baskets: Baskets
    count_by_size: CountBySize  # of any itemsets in those baskets
    frequent: Frequent
    rules: Rules
    unpruned: int  # how many there were
    pruned: dict[str, int]  # by kind of pruning; a rule counts under the first kind that drops it


def prune_rules(
    baskets: Baskets, counter: ItemsetCounter, frequent: Frequent, rules: Rules, config: MiningConfig
) -> KeptRules:
    """Apply each kind of pruning that the settings ask for. Each judges all the rules, whatever the others drop."""
    count_by_size = partial(counter.count_by_size, baskets)
    passes = _passes(baskets, count_by_size, frequent.itemsets, rules, config) if rules.size else {}
    keep = np.ones(rules.size, bool)
    pruned = {}
    for kind, passed in passes.items():
        pruned[kind] = int(np.count_nonzero(keep & ~passed))
        keep &= passed
    return KeptRules(baskets, count_by_size, frequent, rules.take(keep) if pruned else rules, rules.size, pruned)


def _passes(
    baskets: Baskets, count_by_size: CountBySize, itemsets: Itemsets, rules: Rules, config: MiningConfig
) -> dict[str, Array]:
    """By kind of pruning: whether each rule passes it."""
    mining = config.mining
    passes = {}
    if config.item_mapper.ancestors:
        passes["implied by the catalogue"] = ~_hold_an_ancestor(baskets, itemsets, config)[rules.both]
    if "redundant" in mining.prune or "insignificant" in mining.prune:
        index = build_index(itemsets.rows)
        if "redundant" in mining.prune:
            passes["redundant"] = _not_redundant(itemsets, index, rules)
        if "insignificant" in mining.prune:
            passes["insignificant"] = significant(baskets, count_by_size, itemsets, index, rules, mining.max_consequent)
    return passes


def _hold_an_ancestor(baskets: Baskets, itemsets: Itemsets, config: MiningConfig) -> Array:
    """Whether each itemset holds both an item and one of that item's own categories."""
    ancestors = config.item_mapper.ancestors
    holds = []
    for items in itemsets.rows.lists():
        names = [baskets.names[item] for item in items]
        holds.append(any(ancestors.get(name, set()).intersection(names) for name in names))
    return np.array(holds)


def _not_redundant(itemsets: Itemsets, index: Index, rules: Rules) -> Array:
    """Whether each rule is more confident than every more general one."""
    counts = itemsets.counts
    is_standing = np.ones(rules.size, bool)
    for general in general_rules(itemsets, index, rules, is_standing):
        judged = rules.take(general.rules)
        # The two confidences, cross-multiplied so that they stay exact.
        own_confidence = counts[judged.both] * counts[general.antecedents]
        general_confidence = counts[general.both] * counts[judged.antecedents]
        is_standing[general.rules] = own_confidence > general_confidence
    return is_standing
