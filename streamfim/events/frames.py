"""Turns data frames and matrices into events.

A pandas, Polars or Arrow frame is read as a table in any layout, or by field paths if it is nested. A NumPy or SciPy
matrix is always one-hot. Frames are recognised by the names of their types, so a library that the caller does not use
is never imported.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.core.events import NO_TIME, Batch, Events
from streamfim.core.rows import Rows
from streamfim.core.text import to_name
from streamfim.events.columns import BATCH_ROWS, Block, Column, ColumnBlock, as_float32
from streamfim.events.last_check import LineColumns, checked_lines
from streamfim.events.nested.leaves import schema_leaves
from streamfim.events.rejections import NO_ITEM, Rejections
from streamfim.events.tables.headers import matching_columns, recognise_columns
from streamfim.events.tables.inference import infer_roles, sample_rows
from streamfim.events.tables.reader import TableReader
from streamfim.events.tables.roles import columns_named_by_flags
from streamfim.events.values import cell_text

_FRAME_TYPES = {
    "pandas": {"DataFrame", "Series"},
    "polars": {"DataFrame", "LazyFrame", "Series"},
    "pyarrow": {"Table", "RecordBatch"},
    "scipy": {"sparray", "spmatrix"},
}
_PANDAS_BOOLEAN_DTYPES = ("bool", "boolean", "Sparse[bool, False]")
_PANDAS_FLOAT32_DTYPES = ("float32", "Float32", "float[pyarrow]")


class FrameTable(NamedTuple):
    """A frame's column names, and its rows in blocks."""

    header: list[str]
    blocks: list[Block]


def is_frame(data: object) -> bool:
    """Tell whether `frame_batches` can read the data. A NumPy array counts only if it is a matrix of zeros and ones."""
    return _library_of(data) is not None


def frame_batches(data: Any, fields: Fields, columns: Sequence[str] | None = None) -> Iterator[Batch]:
    """Read the rows of a frame or a matrix as batches of events, with offsets counted from 1.

    `columns` names a matrix's items, which are otherwise 0, 1, 2, … Raises InputError where the layout is not clear.
    """
    library = _library_of(data)
    if library in ("numpy", "scipy"):
        if fields.version_field or fields.line_field or fields.cancel_where or fields.preset:
            raise InputError("a matrix holds only items, so it takes no version, line, cancel or preset; give a frame")
        return _matrix_batches(data, columns)
    if columns is not None:
        raise InputError("columns names the items of a matrix; a frame has names of its own")

    if library == "polars" and hasattr(data, "collect"):  # a LazyFrame
        data = data.collect()
    if len(data.shape) == 1:  # a Series
        data = data.to_frame("items")
        fields = replace(fields, items_field="items")
    if (batches := _document_batches(data, library == "pandas", fields)) is not None:
        return batches
    if library == "pandas" and all(str(dtype) in _PANDAS_BOOLEAN_DTYPES for dtype in data.dtypes):
        fields = replace(fields, layout=fields.layout or "onehot")

    table = _pandas_table(data, fields) if library == "pandas" else _arrow_table(data)
    if not table.blocks:
        return iter([])
    sample = sample_rows(table.blocks[0], len(table.header))
    roles = infer_roles(table.header, sample, fields)
    reader = TableReader(roles, fields)
    batches = map(reader.read, reader.resolve_date_order(iter(table.blocks)))
    lines = LineColumns.of(roles)
    return checked_lines(batches, lines, fields) if lines else batches


def frame_table(frame: Any) -> FrameTable:
    """Cut a flat frame into blocks. Raises InputError for anything else."""
    library = _library_of(frame)
    if library not in ("pandas", "polars", "pyarrow"):
        raise InputError(f"a {type(frame).__name__} is neither a path nor a data frame")
    if library == "pandas":
        return _pandas_table(frame, Fields())
    return _arrow_table(frame.collect() if hasattr(frame, "collect") else frame)


def _document_batches(frame: Any, is_pandas: bool, fields: Fields) -> Iterator[Batch] | None:
    """Read a nested frame by field paths, as the same rows would be in Parquet. Returns None for a table."""
    if is_pandas and not fields.preset and "[" not in (fields.items_field or ""):
        return None  # its types do not show whether it is nested
    import pyarrow as pa

    try:
        table = pa.Table.from_pandas(frame) if is_pandas else frame.to_arrow() if hasattr(frame, "to_arrow") else frame
    except pa.ArrowException as error:
        raise InputError(f"a column of the frame mixes types, so it cannot be read by field paths ({error})") from None
    leaves = schema_leaves(table.schema)
    if any(leaf.is_nested for leaf in leaves):
        from streamfim.events.documents.decoders import ArrowReader  # slow to import
        from streamfim.events.nested.choice import holds_records

        if holds_records(leaves, fields):
            reader = ArrowReader(fields)
            blocks = ((start + 1, table.slice(start, BATCH_ROWS)) for start in range(0, table.num_rows, BATCH_ROWS))
            return (reader.read_rows(first_offset, rows) for first_offset, rows in blocks)
    if fields.preset:
        raise InputError(
            f"preset={fields.preset!r} reads that source's nested records, and this frame is a flat table; "
            "name its columns with id_field and items_field"
        )
    return None


def _library_of(data: object) -> str | None:
    """Return the name of the library whose frame or matrix this is, or None if it is neither."""
    if isinstance(data, np.ndarray):
        is_numeric_matrix = data.ndim == 2 and data.dtype.kind in "biuf"
        is_one_hot = is_numeric_matrix and ((data == 0) | (data == 1)).all()
        return "numpy" if is_one_hot else None
    for base in type(data).__mro__:
        library = base.__module__.partition(".")[0]
        if base.__name__ in _FRAME_TYPES.get(library, ()):
            return library
    return None


def _arrow_table(data: Any) -> FrameTable:
    """Cut an Arrow table or a Polars frame into blocks."""
    table = data.to_arrow() if hasattr(data, "to_arrow") else data
    header = list(map(cell_text, table.schema.names))
    blocks: list[Block] = []
    for start in range(0, table.num_rows, BATCH_ROWS):
        blocks.append(ColumnBlock.of_arrow(start + 1, table.slice(start, BATCH_ROWS)))
    return FrameTable(header, blocks)


def _pandas_table(frame: Any, fields: Fields) -> FrameTable:
    """Cut a pandas frame into blocks."""
    if _index_holds_data(frame, fields):
        frame = frame.reset_index()
    header = list(map(_pandas_column_name, frame.columns))
    blocks: list[Block] = []
    for start in range(0, len(frame), BATCH_ROWS):
        part = frame.iloc[start : start + BATCH_ROWS]
        blocks.append(ColumnBlock(start + 1, len(part), len(header), partial(_pandas_column, part)))
    return FrameTable(header, blocks)


def _index_holds_data(frame: Any, fields: Fields) -> bool:
    """Tell by its name whether a frame's index should be read as a column, as after `groupby("order_id")`."""
    index_names = [cell_text(name) for name in frame.index.names]
    is_named_by_flag = any(matching_columns(name, index_names) for name in columns_named_by_flags(fields))
    if not is_named_by_flag and not recognise_columns(index_names):
        return False
    return set(index_names).isdisjoint(map(cell_text, frame.columns))


def _pandas_column_name(label: object) -> str:
    """Name a column by the last part of its label that is not blank.

    `unstack` leaves labels such as ("Quantity", "milk"), and ("order", "") for the former index.
    """
    parts = label if isinstance(label, tuple) else (label,)
    names = [name for name in map(cell_text, parts) if name]
    return names[-1] if names else ""


def _pandas_column(frame: Any, index: int) -> Column:
    series = frame.iloc[:, index]
    if series.dtype == bool:
        return Column([False, True], series.to_numpy().view(np.uint8))
    try:
        codes, values = series.factorize()
    except (TypeError, NotImplementedError):  # lists have no hash
        blanks = series.isna().tolist()
        cells = (cell.tolist() if hasattr(cell, "tolist") else cell for cell in series.tolist())
        return Column.of([None if is_blank else cell for cell, is_blank in zip(cells, blanks, strict=True)])
    is_float32 = str(values.dtype) in _PANDAS_FLOAT32_DTYPES
    cell_values = as_float32(values.tolist()) if is_float32 else values.tolist()
    distinct = Column.of([*cell_values, None])  # a missing value has the code -1, which picks the None
    return Column(distinct.values, distinct.codes[codes])


def _matrix_batches(matrix: Any, columns: Sequence[str] | None) -> Iterator[Batch]:
    if matrix.ndim != 2:
        raise InputError("a matrix needs a row for each basket and a column for each item")
    height, width = matrix.shape
    names = list(map(to_name, range(width) if columns is None else columns))
    if len(names) != width or len(set(names) - {""}) != width:
        raise InputError(f"columns must give the matrix's {width:,} columns a different name each")
    if hasattr(matrix, "tocsr"):  # not every sparse format can be sliced by rows
        matrix = matrix.tocsr()
    for start in range(0, height, BATCH_ROWS):
        end = min(start + BATCH_ROWS, height)
        yield _matrix_batch(matrix[start:end], names, first_offset=start + 1)


def _matrix_batch(matrix: Any, names: list[str], first_offset: int) -> Batch:
    size = matrix.shape[0]
    item_rows, items = (matrix > 0).nonzero()
    baskets = Rows.from_lengths(np.bincount(item_rows, minlength=size), items)
    offsets = np.arange(first_offset, first_offset + size)
    rejections = Rejections(offsets)
    rejections.skip(baskets.lengths == 0, NO_ITEM)
    events = Events(
        names,
        baskets,
        offsets,
        times=np.full(size, NO_TIME),
        ids=[""] * size,
        segments=[""] * size,
        cancels=np.zeros(size, bool),
    )
    return rejections.batch(events, first_offset + size)
