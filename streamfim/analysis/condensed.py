"""Closed and maximal itemsets, found without listing the frequent ones wherever that can be done."""

from collections.abc import Callable

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.counter import ItemsetCounter
from streamfim.analysis.frequent import Frequent
from streamfim.analysis.threshold import too_many_itemsets
from streamfim.config.settings import MiningSettings
from streamfim.core.budget import Budget, OverBudget
from streamfim.core.errors import BudgetError
from streamfim.core.rows import Itemsets
from streamfim.mining.baskets import Baskets
from streamfim.mining.index import closed_or_maximal


def condensed_itemsets(
    kind: str, baskets: Baskets, counter: ItemsetCounter, config: MiningConfig, frequent: Callable[[], Frequent]
) -> Itemsets:
    """The "closed" or "maximal" itemsets. `frequent` is called only if they are needed. Raises BudgetError."""
    mining = config.mining
    asked = mining.threshold(len(baskets))
    is_capped = mining.max_length < baskets.rows.lengths.max(initial=0)
    if asked is None or is_capped:  # both are defined by the frequent itemsets
        return closed_or_maximal(frequent().itemsets, kind)
    direct = config.algorithm.direct.get(kind)
    if direct is None:
        try:
            return closed_or_maximal(frequent().itemsets, kind)
        except BudgetError:
            default_algorithm = config.registry.algorithms[MiningSettings().algorithm]
            direct = default_algorithm.direct[kind]
    try:
        return counter.mine_with(direct, baskets, asked, Budget(mining.max_itemsets))
    except OverBudget:
        raise too_many_itemsets(baskets, counter, mining, asked) from None
