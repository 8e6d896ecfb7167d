"""The rules step: the rules of the frequent itemsets that reach the minimum confidence."""

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.frequent import Frequent
from streamfim.analysis.threshold import too_many_rules
from streamfim.mining.rules import Rules, derive_rules


def confident_rules(frequent: Frequent, config: MiningConfig) -> Rules:
    """Derive the rules, as numbers of the frequent itemsets. Raises BudgetError if there are too many.

    Where the threshold was searched for, the search has derived them already, and they are taken from there.
    """
    if frequent.rules is not None:
        return frequent.rules
    mining = config.mining
    counts = frequent.itemsets.counts
    rules = derive_rules(frequent.index, counts, mining.min_confidence, mining.max_consequent, mining.max_rules)
    if rules.size > mining.max_rules:
        raise too_many_rules(frequent, mining)
    return rules
