"""Decoding the JSON pages of a snapshot into one table."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.results.row import RowT, declared_types
from streamfim.results.row_types import NAME_FIELDS, kind_of
from streamfim.results.table import Table


def decode_table(row_type: type[RowT], fields: Sequence[str], pages: Sequence[bytes]) -> Table[RowT]:
    """Decode pages of rows that have these fields.

    Each page becomes arrays before the next is decoded. All rows at once as Python objects would stall every thread
    while the garbage collector walks them.
    """
    side_fields = [field for field in fields if field in NAME_FIELDS]
    column_fields = [field for field in fields if declared_types(row_type).get(field) is not list]
    has_labels = NAME_FIELDS[side_fields[0]] in fields
    numbers: dict[str, int] = {}  # by item
    labels: dict[str, str] = {}  # by item
    sides: dict[str, list[Rows]] = {field: [] for field in side_fields}
    columns: dict[str, list[Array]] = {field: [] for field in column_fields}

    for page in pages or [b"[]"]:
        records = msgspec.json.decode(page)
        for field in side_fields:
            itemsets = [record[field] for record in records]
            sides[field].append(_numbered(itemsets, numbers))
            if has_labels:
                names = chain.from_iterable(record[NAME_FIELDS[field]] for record in records)
                labels.update(zip(chain.from_iterable(itemsets), names, strict=True))
        for field in column_fields:
            columns[field].append(_column(field, [record[field] for record in records]))

    return Table(
        row_type,
        items=np.array(list(numbers), object),
        sides={field: Rows.join(parts) for field, parts in sides.items()},
        columns={field: np.concatenate(parts) for field, parts in columns.items()},
        labels=np.array([labels[item] for item in numbers], object) if has_labels else None,
    )


def _numbered(itemsets: list[list[str]], numbers: dict[str, int]) -> Rows:
    """Replace items by their numbers. A new item is added to `numbers`."""
    flat = [numbers.setdefault(item, len(numbers)) for item in chain.from_iterable(itemsets)]
    lengths = np.fromiter(map(len, itemsets), int)
    return Rows.from_lengths(lengths, np.array(flat, np.int32))


def _column(field: str, values: list[Any]) -> Array:
    """In a column of floats, NumPy reads None as NaN and "Infinity" as infinity."""
    kind = kind_of(field)
    return np.array(values, object if kind is str else kind)
