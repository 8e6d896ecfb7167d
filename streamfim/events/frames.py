"""Events from data frames and matrices. No frame library is imported: the caller has brought its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.core.events import NO_TIME, Batch, Events
from streamfim.core.rows import Rows
from streamfim.core.text import to_name
from streamfim.events.rejections import NO_ITEM, Rejections
from streamfim.events.tables.columns import BATCH_ROWS, Block, Column, ColumnBlock
from streamfim.events.tables.headers import matching_columns, recognise
from streamfim.events.tables.layouts import TableReader
from streamfim.events.tables.plan import named_fields
from streamfim.events.tables.planning import make_plan, sample_of
from streamfim.events.values import cell_text

_FRAME_TYPES = {
    "pandas": {"DataFrame", "Series"},
    "polars": {"DataFrame", "LazyFrame", "Series"},
    "pyarrow": {"Table", "RecordBatch"},
    "scipy": {"sparray", "spmatrix"},
}


def _library_of(data: object) -> str | None:
    if isinstance(data, np.ndarray):
        is_one_hot = data.ndim == 2 and data.dtype.kind in "biuf" and ((data == 0) | (data == 1)).all()
        return "numpy" if is_one_hot else None
    for kind in type(data).__mro__:
        library = kind.__module__.partition(".")[0]
        if kind.__name__ in _FRAME_TYPES.get(library, ()):
            return library
    return None


def is_frame(data: object) -> bool:
    return _library_of(data) is not None


def frame_batches(data: Any, fields: Fields, columns: Sequence[str] | None = None) -> Iterator[Batch]:
    """The rows as events, numbered from 1. `columns` names a matrix's items, which are otherwise 0, 1, 2, …

    Raises InputError where the layout is not clear.
    """
    library = _library_of(data)
    if library in ("numpy", "scipy"):
        return _matrix_batches(data, columns)
    if columns is not None:
        raise InputError("columns names the items of a matrix; a frame has names of its own")
    if library == "polars":
        data = data.collect() if hasattr(data, "collect") else data
    if len(data.shape) == 1:
        data = data.to_frame("items")
        fields = replace(fields, items_field="items")
    if library == "pandas" and all(str(kind) in ("bool", "boolean", "Sparse[bool, False]") for kind in data.dtypes):
        fields = replace(fields, layout=fields.layout or "onehot")
    header, blocks = _pandas_blocks(data, fields) if library == "pandas" else _arrow_blocks(data)
    if not blocks:
        return iter([])
    reader = TableReader(make_plan(header, sample_of(blocks[0], len(header)), fields), fields)
    return map(reader.batch, reader.settled(iter(blocks)))


def _arrow_blocks(data: Any) -> tuple[list[str], list[Block]]:
    table = data.to_arrow() if hasattr(data, "to_arrow") else data
    starts = range(0, table.num_rows, BATCH_ROWS)
    header = list(map(cell_text, table.schema.names))
    return header, [ColumnBlock.of_arrow(start + 1, table.slice(start, BATCH_ROWS)) for start in starts]


def _pandas_blocks(frame: Any, fields: Fields) -> tuple[list[str], list[Block]]:
    # An index is data only where its name says so, as after `groupby("order_id")`.
    levels = [cell_text(name) for name in frame.index.names]
    wanted = recognise(levels) or any(matching_columns(name, levels) for name in named_fields(fields))
    if wanted and set(levels).isdisjoint(map(cell_text, frame.columns)):
        frame = frame.reset_index()
    blocks: list[Block] = []
    for start in range(0, len(frame), BATCH_ROWS):
        part = frame.iloc[start : start + BATCH_ROWS]
        blocks.append(ColumnBlock(start + 1, len(part), part.shape[1], partial(_pandas_column, part)))
    return list(map(_pandas_label, frame.columns)), blocks


def _pandas_label(label: object) -> str:
    """`unstack` leaves labels such as ("Quantity", "milk"), and ("order", "") for the former index."""
    parts = map(cell_text, label if isinstance(label, tuple) else [label])
    return next((part for part in reversed(list(parts)) if part), "")


def _pandas_column(frame: Any, index: int) -> Column:
    series = frame.iloc[:, index]
    if series.dtype == bool:
        return Column([False, True], series.to_numpy().view(np.uint8))
    try:
        codes, values = series.factorize()
    except (TypeError, NotImplementedError):  # lists have no hash
        blanks = series.isna().tolist()
        cells = (cell.tolist() if hasattr(cell, "tolist") else cell for cell in series.tolist())
        return Column.of([None if blank else cell for cell, blank in zip(cells, blanks, strict=True)])
    distinct = Column.of([*values.tolist(), None])  # a missing value has the code -1
    return Column(distinct.values, distinct.codes[codes])


def _matrix_batches(matrix: Any, columns: Sequence[str] | None) -> Iterator[Batch]:
    if matrix.ndim != 2:
        raise InputError("a matrix needs a row for each basket and a column for each item")
    height, width = matrix.shape
    names = list(map(to_name, range(width) if columns is None else columns))
    if len(names) != width or len(set(names) - {""}) != width:
        raise InputError(f"columns must give the matrix's {width:,} columns a different name each")
    matrix = matrix.tocsr() if hasattr(matrix, "tocsr") else matrix
    for start in range(0, height, BATCH_ROWS):
        size = min(BATCH_ROWS, height - start)
        owners, items = (matrix[start : start + size] > 0).nonzero()
        rows = Rows.from_lengths(np.bincount(owners, minlength=size), items)
        offsets = np.arange(start + 1, start + size + 1)
        rejections = Rejections(offsets)
        rejections.skip(rows.lengths == 0, NO_ITEM)
        events = Events(names, rows, offsets, np.full(size, NO_TIME), [""] * size, [""] * size, np.zeros(size, bool))
        yield rejections.batch(events, start + size + 1)
