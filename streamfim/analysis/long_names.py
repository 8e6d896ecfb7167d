"""The budget for long names. A snapshot repeats a name in every row that holds it, so few rows can take much room.

Only the bytes of a name beyond ORDINARY_NAME_BYTES count, since the budget of rows allows for the others.
"""

import msgspec
import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.frequent import Frequent
from streamfim.analysis.threshold_search import AUTO_LIMIT, Fit, thresholds_from
from streamfim.core.rows import Array, Itemsets
from streamfim.mining.baskets import Baskets
from streamfim.window.item_mapper import ItemMapper

ORDINARY_NAME_BYTES = 200
_BYTES_PER_BUDGETED_ITEMSET = 32
_QUOTES = 2


def name_budget(config: MiningConfig, auto_limit: int = AUTO_LIMIT) -> int:
    """The bytes that long names may add to one snapshot of a view with this automatic limit."""
    return _BYTES_PER_BUDGETED_ITEMSET * config.mining.max_itemsets * auto_limit // AUTO_LIMIT


def excess_of(names: list[str], item_mapper: ItemMapper) -> Array:
    """For each item: the bytes by which its name and its name in the catalogue are too long."""
    excess = _excess_bytes(names)
    if item_mapper.labels:
        excess += _excess_bytes([item_mapper.label(name) for name in names])
    return excess


def within_name_budget(frequent: Frequent, baskets: Baskets, auto_limit: int, config: MiningConfig) -> Frequent:
    """Raise the threshold of a search's result along the ladder, until the long names in its rows fit their budget.

    `auto_limit` is the view's automatic limit. A small segment's budget is smaller in the same proportion.
    """
    itemsets = frequent.itemsets
    rules = frequent.rules
    by_item = _excess_by_item(itemsets, baskets, config)
    if rules is None or not by_item.any():
        return frequent
    by_itemset = itemsets.rows.sums(by_item[itemsets.rows.flat()])
    # A rule is stored in a page, and again under each item of its antecedent.
    rule_copies = 1 + itemsets.rows.lengths[rules.antecedents]
    copies = 1 + np.bincount(rules.both, rule_copies, itemsets.size)
    excess = by_itemset * copies
    budget = name_budget(config, auto_limit)
    thresholds = thresholds_from(frequent.min_count, len(baskets))
    fitting = next(count for count in thresholds if excess[itemsets.counts >= count].sum() <= budget)
    if fitting == frequent.min_count:
        return frequent
    raised = Fit(itemsets, rules, fitting).at(fitting)
    return raised._replace(raised_from=frequent.raised_from or frequent.min_count)


def _excess_by_item(itemsets: Itemsets, baskets: Baskets, config: MiningConfig) -> Array:
    """By item number: the bytes by which a frequent item's name and its name in the catalogue are too long."""
    items = itemsets.rows.take(itemsets.rows.lengths == 1).flat()
    names = [baskets.names[item] for item in items.tolist()]
    excess = np.zeros(len(baskets.item_counts), np.int64)
    excess[items] = excess_of(names, config.item_mapper)
    return excess


def _excess_bytes(names: list[str]) -> Array:
    sizes = np.fromiter(map(len, map(msgspec.json.encode, names)), np.int64, len(names))
    excess: Array = np.maximum(0, sizes - _QUOTES - ORDINARY_NAME_BYTES)
    return excess
