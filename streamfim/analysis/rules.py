"""The rules step: the rules of the frequent itemsets that reach the minimum confidence."""

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.frequent import Frequent
from streamfim.analysis.threshold import too_many_rules
from streamfim.mining.index import build_index
from streamfim.mining.rules import Rules, derive_rules


def confident_rules(frequent: Frequent, config: MiningConfig) -> Rules:
    """Derive the rules, as numbers of the frequent itemsets. Raises BudgetError if there are too many.

    Where the threshold was searched for, the search has derived them already, and they are taken from there.
    """
    if frequent.rules is not None:
        return frequent.rules
    mining = config.mining
    index = build_index(frequent.itemsets.rows)
    rules, cut_off_below = derive_rules(
        frequent.itemsets, index, mining.min_confidence, mining.max_consequent, mining.max_rules
    )
    if cut_off_below > 0:
        raise too_many_rules(frequent, mining)
    return rules
