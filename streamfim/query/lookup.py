"""Finding one rule in the tables of a snapshot."""

from collections.abc import Mapping

import numpy as np

from streamfim.core.errors import NoSnapshotError
from streamfim.formats.meta import Meta
from streamfim.results.listing import Record, show
from streamfim.results.row_types import Itemset
from streamfim.results.table import Table


def find_row(table: Table, sides: Mapping[str, list[str]]) -> int | None:
    """Find the place of the row whose sides hold exactly these items, or None if there is no such row."""
    is_match = np.ones(len(table), bool)
    for side, items in sides.items():
        is_wanted = np.fromiter(map(set(items).__contains__, table.items), bool)  # by item number
        rows = table.sides[side]
        wanted_in_row = rows.sums(is_wanted[rows.flat()])
        is_match &= (rows.lengths == len(items)) & (wanted_in_row == len(items))
    return int(is_match.argmax()) if is_match.any() else None


def rule_from_itemsets(meta: Meta, itemsets: Table[Itemset], antecedent: list[str], consequent: list[str]) -> Record:
    """Put together a rule's sides and four counts from the counts of its itemsets.

    Raises NoSnapshotError if its items are not frequent together.
    """

    def count_of(items: list[str]) -> int:
        place = find_row(itemsets, {"items": items})
        if place is None:
            raise NoSnapshotError(
                f"{show(items)} is not among the itemsets, which need {meta['min_count']:,} baskets each"
            )
        return int(itemsets.columns["count"][place])

    rule: Record = {
        "antecedent": antecedent,
        "consequent": consequent,
        "count": count_of(antecedent + consequent),
        "antecedent_count": count_of(antecedent),
        "consequent_count": count_of(consequent),
    }
    if itemsets.labels is not None:
        labels = dict(zip(itemsets.items, itemsets.labels, strict=True))
        rule["antecedent_names"] = [labels[item] for item in antecedent]
        rule["consequent_names"] = [labels[item] for item in consequent]
    rule["baskets"] = meta["baskets"]
    return rule
