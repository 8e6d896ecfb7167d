"""The prune step: dropping rules that the catalogue implies, that say nothing new, or that chance explains.

With customers, it also drops those that are only the habit of a few.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.counter import ItemsetCounter
from streamfim.analysis.frequent import Frequent
from streamfim.analysis.significance import ChanceTest
from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import ranks_of
from streamfim.mining.general_rules import improve_on_general_rules
from streamfim.mining.ordering import distinct_items
from streamfim.mining.rules import Rules
from streamfim.mining.shards.baskets import ShardedBaskets
from streamfim.mining.shards.customers import CustomerCounts
from streamfim.mining.strata import CountBySize


@dataclass(frozen=True)
class KeptRules:
    """The rules that pruning has left, with the itemsets and baskets that they come from."""

    baskets: ShardedBaskets
    count_by_size: CountBySize  # of any itemsets in those baskets
    frequent: Frequent
    rules: Rules
    unpruned: int  # how many there were
    pruned: dict[str, int]  # by kind of pruning; a rule counts under the first kind that drops it
    customers: Array | None  # by rule, if they are known and counted


def prune_rules(
    baskets: ShardedBaskets, counter: ItemsetCounter, frequent: Frequent, rules: Rules, config: MiningConfig
) -> KeptRules:
    """Apply each kind of pruning that the settings ask for. Each judges all the rules, whatever the others drop."""
    mining = config.mining
    count_by_size = partial(counter.count_by_size, baskets)
    customers = np.zeros(rules.size, np.int64) if config.min_customers and baskets.has_customers else None
    if not rules.size:
        return KeptRules(baskets, count_by_size, frequent, rules, 0, {}, customers)

    passes = _cheap_passes(baskets, frequent, rules, config)
    test = None
    if "insignificant" in mining.prune:
        test = ChanceTest(baskets, count_by_size, frequent, rules, mining.max_consequent)
        passes["insignificant"] = test.passed
    if customers is not None:
        standing = test.passed if test else np.all([np.ones(rules.size, bool), *passes.values()], axis=0)
        counted = _count_customers(baskets, counter, frequent, rules.both[standing])
        customers[standing] = counted.customers
        passes["of too few customers"] = customers >= config.min_customers
        if test:
            passes["owed to repeat purchases"] = test.despite_repeats(counted)

    keep = np.ones(rules.size, bool)
    pruned = {}
    for kind, passed in passes.items():
        pruned[kind] = int(np.count_nonzero(keep & ~passed))
        keep &= passed
    kept = rules.take(keep) if pruned else rules
    customers = None if customers is None else customers[keep]
    return KeptRules(baskets, count_by_size, frequent, kept, rules.size, pruned, customers)


def _cheap_passes(baskets: ShardedBaskets, frequent: Frequent, rules: Rules, config: MiningConfig) -> dict[str, Array]:
    """By each kind of pruning that reads no basket: whether each rule passes it."""
    itemsets = frequent.itemsets
    passes = {}
    if config.item_mapper.ancestors:
        passes["implied by the catalogue"] = ~_hold_an_ancestor(baskets, itemsets.rows, config)[rules.both]
    if "redundant" in config.mining.prune:
        passes["redundant"] = improve_on_general_rules(frequent.index, itemsets.counts, rules)
    return passes


def _count_customers(
    baskets: ShardedBaskets, counter: ItemsetCounter, frequent: Frequent, numbers: Array
) -> CustomerCounts:
    """The customers of the frequent itemsets with these numbers, which may repeat."""
    distinct, places = np.unique(numbers, return_inverse=True)
    itemsets = frequent.itemsets.take(distinct)
    counted = counter.customers.count(baskets, itemsets.rows, itemsets.counts)
    return CustomerCounts(*(column[places] for column in counted))


def _hold_an_ancestor(baskets: ShardedBaskets, itemsets: Rows, config: MiningConfig) -> Array:
    """Whether each itemset holds both an item and one of that item's own categories."""
    catalogue_size = len(baskets.item_counts)
    items = distinct_items(itemsets, catalogue_size)
    numbers = {baskets.names[item]: item for item in items.tolist()}
    ancestors_of = config.item_mapper.ancestors
    ancestors = Rows.from_lists(  # like `items`
        [[numbers[other] for other in ancestors_of.get(name, ()) if other in numbers] for name in numbers]
    )

    # Each ancestor of each member of an itemset is compared with that itemset's first item, its second, and so on.
    members_ancestors = ancestors.take(ranks_of(items, catalogue_size)[itemsets.flat()])
    implied = members_ancestors.flat()
    owners = np.arange(itemsets.size).repeat(itemsets.lengths).repeat(members_ancestors.lengths)
    firsts = itemsets.starts[owners]
    lasts = itemsets.ends[owners] - 1
    holds = np.zeros(itemsets.size, bool)
    for position in range(itemsets.lengths.max()):
        is_held = itemsets.items[np.minimum(firsts + position, lasts)] == implied
        holds[owners[is_held]] = True
    return holds
