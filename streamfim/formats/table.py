"""A table of rules, itemsets or changes as a snapshot stores it: columns in byte planes, compressed.

The frame (see planes.py) has zstd's checksum, and holds after its header:

    each side's lengths u32 | each column of integers u32 | each column of floats f64 | the items of all sides u32
"""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import zstandard

from streamfim.core.errors import DamageError
from streamfim.core.rows import Array, Rows
from streamfim.formats.planes import MALFORMED, FrameReader, byte_planes, write_frame
from streamfim.results.row import RowT
from streamfim.results.row_types import NAME_FIELDS, kind_of
from streamfim.results.table import Table

_INTEGER = "<u4"
_FLOAT = "<f8"
_ROWS_WORTH_BLOCKS = 5_000  # with fewer, a block for each plane costs more time than it saves bytes


class _Header(msgspec.Struct, omit_defaults=True):
    rows: int
    sides: list[str]
    integers: list[str]
    floats: list[str]
    names: list[str]
    labels: list[str] | None = None  # like `names`: the catalogue's
    texts: dict[str, list[str]] = {}  # the columns of words, whole


def compacted(table: Table[RowT]) -> Table[RowT]:
    """Copy a table with its rows adjacent, and with only the items that they use.

    The steps number a table's items in the order of their names, so the copy depends on nothing but the rows.
    """
    flat_sides = [rows.flat() for rows in table.sides.values()]
    is_used = np.bincount(np.concatenate(flat_sides), minlength=len(table.items)) > 0
    numbers = is_used.cumsum(dtype=np.int32) - 1
    sides = {
        side: Rows.from_lengths(rows.lengths, numbers.take(items))
        for (side, rows), items in zip(table.sides.items(), flat_sides, strict=True)
    }
    labels = None if table.labels is None else table.labels[is_used]
    return Table(table.row_type, table.items[is_used], sides, table.columns, labels)


def encode_table(table: Table[Any]) -> bytes:
    """The stored form of a table that `compacted` gave."""
    columns = table.columns
    header = _Header(
        rows=len(table),
        sides=list(table.sides),
        integers=_fields_of_kind(columns, int),
        floats=_fields_of_kind(columns, float),
        names=table.items.tolist(),
        labels=None if table.labels is None else table.labels.tolist(),
        texts={field: columns[field].tolist() for field in _fields_of_kind(columns, str)},
    )
    lengths = [rows.lengths for rows in table.sides.values()]
    groups = [
        byte_planes(lengths + [columns[field] for field in header.integers], _INTEGER),
        byte_planes([columns[field] for field in header.floats], _FLOAT),
        byte_planes(np.concatenate([rows.items for rows in table.sides.values()]), _INTEGER),
    ]
    if header.rows < _ROWS_WORTH_BLOCKS:
        return write_frame(header, [b"".join(groups)], has_checksum=True)  # type: ignore[arg-type]
    return write_frame(header, [plane for planes in groups for plane in planes], has_checksum=True)


def _fields_of_kind(columns: Mapping[str, Array], kind: type) -> list[str]:
    return [field for field in columns if kind_of(field) is kind]


def decode_table(row_type: type[RowT], fields: Sequence[str], size: int, stored: bytes) -> Table[RowT]:
    """Decode a table. Raises DamageError, with the reason, unless it is whole and has these fields and `size` rows."""
    try:
        # Unlike `zstandard.decompress`, this does not allocate whatever size a damaged frame states.
        decompressor = zstandard.ZstdDecompressor().decompressobj()
        frame = FrameReader(decompressor.decompress(stored))
        if not decompressor.eof:
            raise ValueError("its end is missing")
        table = _read_table(row_type, fields, frame)
        if table.fields != list(fields) or {len(values) for values in table.columns.values()} != {size}:
            raise ValueError("it holds other rows than `meta` says")
    except MALFORMED as error:
        raise DamageError(str(error)) from None
    return table


def _read_table(row_type: type[RowT], fields: Sequence[str], frame: FrameReader) -> Table[RowT]:
    header = frame.header(_Header)
    lengths = {side: frame.column(_INTEGER, header.rows) for side in header.sides}
    columns = {field: frame.column(_INTEGER, header.rows).astype(np.int64) for field in header.integers}
    columns |= {field: frame.column(_FLOAT, header.rows) for field in header.floats}
    columns |= {field: np.array(words, object) for field, words in header.texts.items()}
    item_counts = [int(side_lengths.sum()) for side_lengths in lengths.values()]
    items = frame.column(_INTEGER, sum(item_counts))
    frame.check_end()

    has_all_labels = header.labels is None or len(header.labels) == len(header.names)
    if (items >= len(header.names)).any() or not has_all_labels:
        raise ValueError("an item has no name")
    if not lengths or not lengths.keys() <= NAME_FIELDS.keys():
        raise ValueError("its sides are unknown")
    items_by_side = np.split(items, np.cumsum(item_counts)[:-1])
    return Table(
        row_type,
        items=np.array(header.names, object),
        sides=dict(zip(lengths, map(Rows.from_lengths, lengths.values(), items_by_side), strict=True)),
        columns={field: columns[field] for field in fields if field in columns},
        labels=None if header.labels is None else np.array(header.labels, object),
    )
