"""The `item:NAME` fields of a snapshot of rules, on their way to the store.

Half of a rule's JSON is its keys, and a rule stands under each item of its antecedent. So each rule's values are
encoded once, a column at a time, and the store puts the keys in between.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.results.row_types import Rule
from streamfim.results.shelf import item_field
from streamfim.results.table import Table

END = b"\0"  # follows each packed value; JSON never holds this byte
_ROW_END = msgspec.Raw(b"\n")
_encode = msgspec.json.encode


class PackedArrays(NamedTuple):
    """JSON arrays of objects that all have the same keys, without the text that every object repeats."""

    prefixes: Sequence[bytes] = ()  # the text before each of an object's values, as in `{"a":` and `,"b":`
    arrays: Mapping[str, list[bytes]] = {}  # by name, none empty; an object is its values, each followed by END

    def json(self, name: str) -> bytes:
        """Unpack one of the arrays."""
        objects = self.arrays[name]
        first_prefix, *other_prefixes = self.prefixes
        parts = [b""] * (2 * len(self.prefixes) * len(objects) + 1)
        parts[:-1:2] = [b"}," + first_prefix, *other_prefixes] * len(objects)
        parts[1::2] = b"".join(objects).split(END)[:-1]
        parts[0] = b"[" + first_prefix
        parts[-1] = b"}]"
        return b"".join(parts)


def rules_by_item(rules: Table[Rule]) -> PackedArrays:
    """Give each item's field, with the rules that have it in their antecedent, in the table's order.

    The time grows with the table's `items`, so it should be one that `compacted` gave.
    """
    if not len(rules):
        return PackedArrays()
    antecedents = rules.sides["antecedent"]
    items = antecedents.flat()
    by_item = np.argsort(items.astype(np.min_scalar_type(len(rules.items))), kind="stable")  # small keys sort by radix
    listed = np.repeat(_packed(rules), antecedents.lengths)[by_item].tolist()
    ends = np.bincount(items, minlength=len(rules.items)).cumsum().tolist()
    bounds = zip(rules.items.tolist(), [0, *ends], ends, strict=False)
    arrays = {item_field(item): listed[start:end] for item, start, end in bounds if start < end}
    return PackedArrays(_prefixes(rules), arrays)


def _prefixes(rules: Table[Rule]) -> list[bytes]:
    """The brackets of a list belong to the prefixes. So does the value of `baskets`, which all rules share."""
    prefixes = []
    text = b"{"
    for field in rules.fields:
        text += _encode(field) + b":"
        if field == "baskets":
            text += b"%d," % rules.columns[field][0]
        elif field in rules.columns:
            prefixes.append(text)
            text = b","
        else:
            prefixes.append(text + b"[")
            text = b"],"
    return prefixes


def _packed(rules: Table[Rule]) -> Array:
    """Each rule as one bytes object."""
    sides = []
    for names in [rules.items] if rules.labels is None else [rules.items, rules.labels]:
        quoted = np.fromiter(map(_encode, names.tolist()), object, len(names))
        sides += [_joined_names(rows, quoted) for rows in rules.sides.values()]
    numbers = _joined_numbers([values for field, values in rules.columns.items() if field != "baskets"])
    return np.fromiter(map(END.join, zip(*sides, numbers, strict=True)), object, len(rules))


def _joined_names(rows: Rows, quoted: Array) -> list[bytes]:
    """Each row's names, with commas between them. No row is empty."""
    lengths = rows.lengths
    joined = quoted[rows.items[rows.starts]]
    for place in range(1, lengths.max()):
        longer = np.flatnonzero(lengths > place)
        joined[longer] += (b"," + quoted)[rows.items[rows.starts[longer] + place]]
    names: list[bytes] = joined.tolist()
    return names


def _joined_numbers(columns: list[Array]) -> list[bytes]:
    """Each row's numbers, each followed by END. NaN becomes null."""
    width = len(columns) + 1
    cells: list[object] = [_ROW_END] * (width * len(columns[0]))
    for place, column in enumerate(columns):
        cells[place::width] = column.tolist()
    for infinite in np.flatnonzero(np.isinf(columns)).tolist():
        place, row = divmod(infinite, len(columns[0]))
        cells[row * width + place] = "Infinity" if columns[place][row] > 0 else "-Infinity"
    lines = _encode(cells)[1:-2]  # without the brackets and the last row's end
    return lines.replace(b",", END).split(b"\n" + END)
