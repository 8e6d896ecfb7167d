"""The score step: naming the itemsets and rules, computing the measures, and putting the rows in their order."""

from typing import NamedTuple

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.measures import rule_columns
from streamfim.analysis.naming import NamedItemsets, name_itemsets
from streamfim.analysis.notes import itemset_notes, rule_notes
from streamfim.analysis.pruning import KeptRules
from streamfim.core.catalogue import Catalogue
from streamfim.core.rows import Array
from streamfim.mining.ordering import sorting_order
from streamfim.results.row_types import Itemset, Rule
from streamfim.results.table import Table

_VALUE_DECIMALS = 6  # so that 3 × 0.1 is 0.3


class Scored(NamedTuple):
    """The rows of a snapshot."""

    itemsets: Table[Itemset]
    rules: Table[Rule]


def score(kept: KeptRules, config: MiningConfig) -> Scored:
    """All the frequent itemsets, and the rules that meet the constraints. Raises PluginError if a measure fails."""
    itemsets = kept.frequent.itemsets
    baskets = len(kept.baskets)
    named = name_itemsets(kept.baskets, itemsets.rows, config)
    notes = itemset_notes(itemsets.size, baskets, kept.frequent.min_count, config.mining)
    rules = rule_table(named, kept, config).where(config.constraints, config.catalogue)
    return Scored(itemset_table(named, itemsets.counts, baskets, notes), rules)


def itemset_table(named: NamedItemsets, counts: Array, baskets: int, notes: list[str]) -> Table[Itemset]:
    """The itemsets by falling count, then by length and names."""
    order = sorting_order(named.ranks - counts * len(counts))
    falling_counts = counts[order]
    columns = {"count": falling_counts, "support": falling_counts / baskets}
    return Table(Itemset, named.names, {"items": named.rows.take(order)}, columns, named.labels, notes=notes)


def rule_table(named: NamedItemsets, kept: KeptRules, config: MiningConfig) -> Table[Rule]:
    """The rules with their measures, by falling confidence, lift and count, and then by names."""
    rules = kept.rules
    counts = kept.frequent.itemsets.counts
    baskets = len(kept.baskets)
    both = counts[rules.both]
    antecedent = counts[rules.antecedents]
    consequent = counts[rules.consequents]

    # Two keys are packed into one number where they fit, because each key costs a pass.
    by_confidence = -(both / antecedent).view(np.int64)  # the bits of positive floats sort as the floats do
    by_lift_and_count = consequent * (baskets + 1) - both  # with equal confidence, the rarer consequent has more lift
    by_names = named.ranks[rules.antecedents] * len(counts) + named.ranks[rules.consequents]
    order = sorting_order(by_confidence, by_lift_and_count, by_names)

    sides = {
        "antecedent": named.rows.take(rules.antecedents[order]),
        "consequent": named.rows.take(rules.consequents[order]),
    }
    columns = rule_columns(config.measures, both[order], antecedent[order], consequent[order], baskets)
    if kept.customers is not None:
        columns["customers"] = kept.customers[order]
    if config.catalogue.prices:
        columns.setdefault("value", _values(named, rules.both[order], both[order], config.catalogue))
    lower_is_better = [measure.name for measure in config.measures if measure.lower_is_better]
    return Table(Rule, named.names, sides, columns, named.labels, lower_is_better, rule_notes(kept, config.mining))


def _values(named: NamedItemsets, itemsets: Array, counts: Array, catalogue: Catalogue) -> Array:
    """Each itemset's count times the price of its items, or NaN if one has none. A category has none."""
    prices = [np.nan if item in catalogue.members else catalogue.prices.get(item, np.nan) for item in named.names]
    rows = named.rows.take(itemsets)
    owners = np.arange(rows.size).repeat(rows.lengths)
    values: Array = (counts * np.bincount(owners, np.array(prices)[rows.flat()], rows.size)).round(_VALUE_DECIMALS)
    return values
