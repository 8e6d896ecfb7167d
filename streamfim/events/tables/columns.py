"""Blocks of table rows, from whichever file or frame, seen as columns of distinct values."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from streamfim.core.events import DroppedRecord
from streamfim.core.rows import Array
from streamfim.events.values import cell_text

BATCH_ROWS = 50_000


class Column(NamedTuple):
    """Cell `i` is `values[codes[i]]`. Real columns repeat themselves, so each value is read only once."""

    values: list[Any]  # None is a blank, and a tuple a list of items
    codes: Array

    @classmethod
    def of(cls, cells: Sequence[Any]) -> Self:
        numbers: dict[Any, int] = defaultdict(count().__next__)
        try:
            codes = np.fromiter(map(numbers.__getitem__, cells), np.int64, len(cells))
        except TypeError:
            return cls(list(map(_tupled, cells)), np.arange(len(cells)))
        if (0 in numbers or 1 in numbers) and bool in map(type, cells):  # to a dict, True is 1
            return cls.of([cell_text(cell) if isinstance(cell, bool) else cell for cell in cells])
        return cls(list(map(_tupled, numbers)) if frozenset in map(type, numbers) else list(numbers), codes)

    @classmethod
    def of_arrow(cls, array: Any) -> Self:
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
        # `to_numpy` would import pandas, which takes longer than reading most files.
        return cls(encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices))

    @classmethod
    def zipped(cls, columns: Sequence["Column"]) -> Self:
        """The column whose values are tuples of the values of the others."""
        values = [(value,) for value in columns[0].values]
        codes = columns[0].codes
        for column in columns[1:]:
            size = len(column.values)
            pairs, codes = np.unique(codes.astype(np.int64) * size + column.codes, return_inverse=True)
            values = [(*values[pair // size], column.values[pair % size]) for pair in pairs.tolist()]
        return cls(values, codes)

    def cells(self, values: Iterable[Any], dtype: type = object) -> Array:
        """The cells, with each distinct value replaced by its counterpart in `values`."""
        cells: Array = np.fromiter(values, dtype, len(self.values))[self.codes]
        return cells


def _tupled(cell: Any) -> Any:
    if isinstance(cell, np.ndarray):
        cell = cell.tolist()
    return tuple(cell) if isinstance(cell, list | set | frozenset) else cell


class Block(Protocol):
    """Consecutive rows, numbered from `start`."""

    start: int
    size: int
    rejected: list[DroppedRecord]  # rows that could not be split into cells, and stand here as blank

    def column(self, index: int) -> Column:
        """Blank where a row is too short."""

    def cells_except(self, indexes: Collection[int]) -> Iterator[tuple[Array, Column]]:
        """All cells outside some columns, in parts: the row of each cell, and the cells."""

    def wider_than(self, width: int) -> Array:
        """A mask of the rows that have something beyond the first `width` cells."""

    def head(self, rows: int) -> list[list[str]]:
        """The first rows, as text."""


@dataclass
class RowBlock:
    """Rows of any length, as a text file or a sheet has them."""

    start: int
    rows: list[list[Any]]
    rejected: list[DroppedRecord] = field(default_factory=list)
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = len(self.rows)

    def column(self, index: int) -> Column:
        return Column.of([row[index] if index < len(row) else None for row in self.rows])

    def cells_except(self, indexes: Collection[int]) -> Iterator[tuple[Array, Column]]:
        rows = self.rows
        if indexes:
            rows = [[cell for index, cell in enumerate(row) if index not in indexes] for row in rows]
        owners = np.repeat(np.arange(self.size), np.fromiter(map(len, rows), np.int64))
        yield owners, Column.of(list(chain.from_iterable(rows)))

    def wider_than(self, width: int) -> Array:
        return np.array([len(row) > width and any(map(cell_text, row[width:])) for row in self.rows], bool)

    def head(self, rows: int) -> list[list[str]]:
        return [list(map(cell_text, row)) for row in self.rows[:rows]]


@dataclass
class ColumnBlock:
    """Rows of one length, whose columns are fetched only when they are needed."""

    start: int
    size: int
    width: int
    fetch: Callable[[int], Column]
    rejected: list[DroppedRecord] = field(default_factory=list)

    @classmethod
    def of_arrow(cls, start: int, table: Any) -> Self:
        return cls(start, table.num_rows, table.num_columns, lambda index: Column.of_arrow(table.column(index)))

    def column(self, index: int) -> Column:
        return self.fetch(index) if index < self.width else Column([None], np.zeros(self.size, np.int64))

    def cells_except(self, indexes: Collection[int]) -> Iterator[tuple[Array, Column]]:
        owners = np.arange(self.size)
        return ((owners, self.fetch(index)) for index in range(self.width) if index not in indexes)

    def wider_than(self, width: int) -> Array:
        wider = np.zeros(self.size, bool)
        for _, column in self.cells_except(range(width)):
            wider |= column.cells(map(bool, map(cell_text, column.values)), bool)
        return wider

    def head(self, rows: int) -> list[list[str]]:
        columns = []
        for column in map(self.fetch, range(self.width)):
            codes = column.codes[:rows].tolist()
            texts = {code: cell_text(column.values[code]) for code in set(codes)}
            columns.append([texts[code] for code in codes])
        return list(map(list, zip(*columns, strict=True)))
