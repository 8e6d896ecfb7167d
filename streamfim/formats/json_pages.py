"""Reading a snapshot of format version 1, which holds its rows as pages of JSON."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from streamfim.core.errors import DamageError
from streamfim.core.rows import Array, Rows, numbered
from streamfim.results.row import RowT, declared_types
from streamfim.results.row_types import NAME_FIELDS, kind_of
from streamfim.results.table import Table


def page_field(kind: str, number: int) -> str:
    """Name the field that holds a page of "rules", "itemsets" or "changes"."""
    return f"{kind}:{number}"


def decode_pages(row_type: type[RowT], fields: Sequence[str], size: int, pages: Sequence[bytes]) -> Table[RowT]:
    """Decode pages into a table. Raises DamageError, with the reason, unless they hold `size` rows of these fields."""
    try:
        table = _table_of(row_type, fields, pages)
    except (msgspec.MsgspecError, KeyError, TypeError, ValueError):
        raise DamageError("a page is malformed") from None
    if len(table) != size:
        raise DamageError("a page is missing")
    return table


def _table_of(row_type: type[RowT], fields: Sequence[str], pages: Sequence[bytes]) -> Table[RowT]:
    """Each page becomes arrays before the next is decoded.

    All rows at once as Python objects would stall every thread while the garbage collector walks them.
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
            lengths = np.fromiter(map(len, itemsets), int)
            sides[field].append(Rows.from_lengths(lengths, numbered(chain.from_iterable(itemsets), numbers)))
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


def _column(field: str, values: list[Any]) -> Array:
    """In a column of floats, NumPy reads None as NaN and "Infinity" as infinity."""
    kind = kind_of(field)
    return np.array(values, object if kind is str else kind)
