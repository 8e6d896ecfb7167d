"""The prune step: dropping rules that the catalogue implies, that say nothing new, or that chance explains."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.counter import ItemsetCounter
from streamfim.analysis.frequent import Frequent
from streamfim.analysis.significance import significant
from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import Baskets
from streamfim.mining.general_rules import improve_on_general_rules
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
    passes = _passes(baskets, count_by_size, frequent, rules, config) if rules.size else {}
    keep = np.ones(rules.size, bool)
    pruned = {}
    for kind, passed in passes.items():
        pruned[kind] = int(np.count_nonzero(keep & ~passed))
        keep &= passed
    return KeptRules(baskets, count_by_size, frequent, rules.take(keep) if pruned else rules, rules.size, pruned)


def _passes(
    baskets: Baskets, count_by_size: CountBySize, frequent: Frequent, rules: Rules, config: MiningConfig
) -> dict[str, Array]:
    """By kind of pruning: whether each rule passes it."""
    mining = config.mining
    itemsets = frequent.itemsets
    passes = {}
    if config.item_mapper.ancestors:
        passes["implied by the catalogue"] = ~_hold_an_ancestor(baskets, itemsets.rows, config)[rules.both]
    if "redundant" in mining.prune:
        passes["redundant"] = improve_on_general_rules(frequent.index, itemsets.counts, rules)
    if "insignificant" in mining.prune:
        passes["insignificant"] = significant(baskets, count_by_size, frequent, rules, mining.max_consequent)
    return passes


def _hold_an_ancestor(baskets: Baskets, itemsets: Rows, config: MiningConfig) -> Array:
    """Whether each itemset holds both an item and one of that item's own categories."""
    items, members = np.unique(itemsets.flat(), return_inverse=True)
    positions = {baskets.names[item]: position for position, item in enumerate(items.tolist())}
    ancestors_of = config.item_mapper.ancestors
    ancestors = Rows.from_lists(
        [[positions[other] for other in ancestors_of.get(name, ()) if other in positions] for name in positions]
    )

    # One number stands for an itemset and an item, whether the itemset holds it or one of its members implies it.
    owners = np.repeat(np.arange(itemsets.size), itemsets.lengths)
    held = owners * len(items) + members
    members_ancestors = ancestors.take(members)
    implying = np.repeat(owners, members_ancestors.lengths)
    implied = implying * len(items) + members_ancestors.flat()
    holds = np.zeros(itemsets.size, bool)
    holds[implying[np.isin(implied, held)]] = True
    return holds
