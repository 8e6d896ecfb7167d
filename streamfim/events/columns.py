"""The form that every table takes on its way to events: blocks of rows, which are read a column at a time.

Text files and sheets come row by row (`RowBlock`). Parquet, Arrow and data frames come column by column
(`ColumnBlock`). Both hand out dictionary-encoded columns, so that a value is read once however often it occurs.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, compress, count
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from streamfim.core.events import DroppedRecord
from streamfim.core.rows import Array
from streamfim.events.values import cell_text

BATCH_ROWS = 50_000
_COLUMNS_KEPT = 8  # several steps ask a block for its ids and times, while a one-hot table has thousands of columns


class Column(NamedTuple):
    """A dictionary-encoded column: cell `i` is `values[codes[i]]`."""

    values: list[Any]  # None is a blank, and a tuple a list of items
    codes: Array

    @classmethod
    def of(cls, cells: Sequence[Any]) -> Self:
        """Encode Python values. Lists, sets and arrays become tuples.

        If some cell has no hash, equal cells are not merged.
        """
        code_of: dict[Any, int] = defaultdict(count().__next__)  # a new value gets the next code
        try:
            codes = np.fromiter(map(code_of.__getitem__, cells), np.int64, len(cells))
        except TypeError:
            return cls(list(map(_tuple_if_collection, cells)), np.arange(len(cells)))
        # To a dict, True is 1 and False is 0. As text they stay apart.
        if (0 in code_of or 1 in code_of) and bool in map(type, cells):
            return cls.of([cell_text(cell) if isinstance(cell, bool) else cell for cell in cells])
        values = list(code_of)
        if frozenset in map(type, values):
            values = list(map(_tuple_if_collection, values))
        return cls(values, codes)

    @classmethod
    def of_arrow(cls, array: Any) -> Self:
        """Encode an Arrow array. Where Arrow can do the encoding, only the distinct values become Python objects."""
        import pyarrow as pa

        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if pa.types.is_timestamp(array.type) and array.type.unit == "ns":  # finer than a datetime
            array = array.cast(pa.timestamp("us", array.type.tz), safe=False)
        try:
            encoded = array.dictionary_encode(null_encoding="encode")
        except pa.ArrowNotImplementedError:  # lists, above all
            return cls.of(array.to_pylist())
        values = encoded.dictionary.to_pylist()
        if pa.types.is_float32(array.type):
            values = as_float32(values)
        # `to_numpy` would import pandas, which takes longer than reading most files.
        return cls(values, np.from_dlpack(encoded.indices))

    @classmethod
    def zipped(cls, columns: Sequence["Column"]) -> Self:
        """Combine one or more columns into a column of tuples, with a part from each."""
        values = [(value,) for value in columns[0].values]
        codes = columns[0].codes
        for column in columns[1:]:
            # Each pair of codes is written as one number of two digits in this base.
            base = len(column.values)
            pairs = codes.astype(np.int64) * base + column.codes
            distinct_pairs, codes = np.unique(pairs, return_inverse=True)
            values = [(*values[pair // base], column.values[pair % base]) for pair in distinct_pairs.tolist()]
        return cls(values, codes)

    def without_unused_values(self) -> "Column":
        """Return the same cells, with only the values that some cell has."""
        is_used = np.zeros(len(self.values), bool)
        is_used[self.codes] = True
        new_codes = np.cumsum(is_used, dtype=np.int32) - 1
        return Column(list(compress(self.values, is_used.tolist())), new_codes[self.codes])

    def cells(self, values: Iterable[Any], dtype: type = object) -> Array:
        """Expand `values`, which has an entry for each of this column's values, to an entry for each cell."""
        cells: Array = np.fromiter(values, dtype, len(self.values))[self.codes]
        return cells

    def where(self, test: Callable[[Any], bool]) -> Array:
        """Return a mask of the cells that pass the test."""
        return self.cells(map(test, self.values), bool)

    def where_text(self, test: Callable[[str], bool]) -> Array:
        """Return a mask of the cells whose text passes the test."""
        return self.cells(map(test, map(cell_text, self.values)), bool)


def as_float32(values: list[float | None]) -> list[Any]:
    """Undo the widening of 32-bit floats to Python's, after which 7.1 would be named 7.099999904632568."""
    return [value if value is None else np.float32(value) for value in values]


def _tuple_if_collection(cell: Any) -> Any:
    if isinstance(cell, np.ndarray):
        cell = cell.tolist()
    return tuple(cell) if isinstance(cell, list | set | frozenset) else cell


class CellGroup(NamedTuple):
    """Cells from any number of a block's columns, each with the row that it is in."""

    cells: Column
    row_indexes: Array  # for each cell, its row within the block

    def in_rows(self, is_selected: Array) -> "CellGroup":
        """Return the cells of the rows that a mask selects. The column keeps all its values."""
        if is_selected.all():
            return self
        keep = is_selected[self.row_indexes]
        return CellGroup(Column(self.cells.values, self.cells.codes[keep]), self.row_indexes[keep])


class Block(Protocol):
    """Consecutive rows of a table."""

    start: int  # the number of the first row, counted from 1 at the top of the file or frame
    size: int
    rejected: list[DroppedRecord]  # rows that could not be split into cells, and stand here as blank

    def column(self, index: int) -> Column:
        """Return one column. Its cell is blank where a row is too short."""

    def cells_except(self, indexes: Collection[int]) -> Iterator[CellGroup]:
        """Yield all the cells outside the given columns, in one group or several."""

    def wider_than(self, width: int) -> Array:
        """Return a mask of the rows that have something beyond the first `width` cells."""

    def head(self, row_count: int) -> list[list[str]]:
        """Return the first rows, with each cell as text."""


@dataclass
class RowBlock:
    """A `Block` that holds its rows as lists of any length, as a text file or a sheet has them."""

    start: int
    rows: list[list[Any]]
    rejected: list[DroppedRecord] = field(default_factory=list)
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = len(self.rows)

    def column(self, index: int) -> Column:
        """Gather one column from the rows. Its cell is blank where a row is too short."""
        return Column.of([row[index] if index < len(row) else None for row in self.rows])

    def cells_except(self, indexes: Collection[int]) -> Iterator[CellGroup]:
        """Yield all the cells outside the given columns as one group, row after row."""
        rows = self.rows
        if indexes:
            rows = [[cell for index, cell in enumerate(row) if index not in indexes] for row in rows]
        lengths = np.fromiter(map(len, rows), np.int64)
        cells = Column.of(list(chain.from_iterable(rows)))
        yield CellGroup(cells, np.repeat(np.arange(self.size), lengths))

    def wider_than(self, width: int) -> Array:
        """Return a mask of the rows that have something beyond the first `width` cells."""
        return np.array([len(row) > width and any(map(cell_text, row[width:])) for row in self.rows], bool)

    def head(self, row_count: int) -> list[list[str]]:
        """Return the first rows, with each cell as text."""
        return [list(map(cell_text, row)) for row in self.rows[:row_count]]


@dataclass
class ColumnBlock:
    """A `Block` of rows of one length, whose columns are encoded only when they are asked for."""

    start: int
    size: int
    width: int
    fetch_column: Callable[[int], Column]
    rejected: list[DroppedRecord] = field(default_factory=list)

    @classmethod
    def of_arrow(cls, start: int, table: Any) -> Self:
        """Wrap an Arrow table or record batch, without copying it."""
        fetch_column = lru_cache(_COLUMNS_KEPT)(lambda index: Column.of_arrow(table.column(index)))
        return cls(start, table.num_rows, table.num_columns, fetch_column)

    def column(self, index: int) -> Column:
        """Encode one column. A column beyond the last is all blank."""
        if index < self.width:
            return self.fetch_column(index)
        return Column([None], np.zeros(self.size, np.int64))

    def cells_except(self, indexes: Collection[int]) -> Iterator[CellGroup]:
        """Yield each column outside the given ones as a group."""
        every_row = np.arange(self.size)
        for index in range(self.width):
            if index not in indexes:
                yield CellGroup(self.fetch_column(index), every_row)

    def wider_than(self, width: int) -> Array:
        """Return a mask of the rows that have something beyond the first `width` cells."""
        is_wider = np.zeros(self.size, bool)
        for index in range(width, self.width):
            is_wider |= self.fetch_column(index).where_text(bool)
        return is_wider

    def head(self, row_count: int) -> list[list[str]]:
        """Return the first rows, with each cell as text."""
        columns = []
        for column in map(self.fetch_column, range(self.width)):
            codes = column.codes[:row_count].tolist()
            texts = {code: cell_text(column.values[code]) for code in set(codes)}
            columns.append([texts[code] for code in codes])
        return [list(row) for row in zip(*columns, strict=True)]
