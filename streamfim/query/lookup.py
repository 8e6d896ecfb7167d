"""Finding one rule in the tables of a snapshot."""

from collections.abc import Mapping

import numpy as np

from streamfim.core.errors import NoSnapshotError
from streamfim.formats.meta import Meta
from streamfim.results.listing import NAME_FIELDS, Record, show
from streamfim.results.table import Table


def row_of(table: Table, sides: Mapping[str, list[str]]) -> int | None:
    """The row whose sides hold exactly these items."""
    found = np.ones(len(table), bool)
    for side, items in sides.items():
        wanted = np.fromiter(map(set(items).__contains__, table.items), bool)
        rows = table.sides[side]
        found &= (rows.lengths == len(items)) & (rows.sums(wanted[rows.flat()]) == len(items))
    return int(found.argmax()) if found.any() else None


def counted_rule(meta: Meta, itemsets: Table, first: list[str], second: list[str]) -> Record:
    """The four counts of a rule, from those of its itemsets."""
    rule: Record = {"antecedent": first, "consequent": second}
    for field, items in {"count": first + second, "antecedent_count": first, "consequent_count": second}.items():
        if (row := row_of(itemsets, {"items": items})) is None:
            raise NoSnapshotError(
                f"{show(items)} is not among the itemsets, which need {meta['min_count']:,} baskets each"
            )
        rule[field] = int(itemsets.columns["count"][row])
    if labels := labels_of(itemsets):
        rule |= {NAME_FIELDS[side]: [labels[item] for item in rule[side]] for side in ("antecedent", "consequent")}
    return rule | {"baskets": meta["baskets"]}


def labels_of(table: Table) -> dict[str, str]:
    """The catalogue's name of each item in the table. Empty without a catalogue."""
    return {} if table.labels is None else dict(zip(table.items, table.labels, strict=True))
