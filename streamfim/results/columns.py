"""The values of one field for a range of rows, and their conversion to Python objects and to Arrow.

A column is a NumPy array of numbers, in which NaN is undefined; an array of objects, in which None is; or `NameLists`.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from streamfim.core.garbage import collector_paused
from streamfim.core.rows import Array, Rows

if TYPE_CHECKING:
    import pyarrow

_LISTS_AT_ONCE = 20_000  # so that they stay in the processor's cache


class NameLists(NamedTuple):
    """A column that holds a list of names in each row."""

    rows: Rows  # indexes into `names`
    names: Array  # of objects

    def compacted(self) -> "NameLists":
        """Make the rows adjacent. If the names outnumber them, leave out the unused, so that none is worked on."""
        items = self.rows.flat()
        if len(self.names) <= self.rows.size:
            return NameLists(Rows.from_lengths(self.rows.lengths, items), self.names)
        is_used = np.zeros(len(self.names), bool)
        is_used[items] = True
        new_numbers = np.cumsum(is_used, dtype=np.int32) - 1
        return NameLists(Rows.from_lengths(self.rows.lengths, new_numbers[items]), self.names[is_used])


Column = NameLists | Array


def object_array(values: list[Any]) -> Array:
    """Make a column of any values. Unlike `np.array`, it takes a list among them for one value."""
    return np.fromiter(values, object, len(values))


def to_array(column: Column) -> Array:
    """Give a column as one array. Each row of names becomes a list of its own."""
    if not isinstance(column, NameLists):
        return column
    lists = np.empty(column.rows.size, object)
    with collector_paused():
        for start in range(0, len(lists), _LISTS_AT_ONCE):
            part = slice(start, start + _LISTS_AT_ONCE)
            _fill_lists(column.rows.take(part), column.names, lists[part])
    return lists


def to_values(column: Column) -> list[Any]:
    """Give a column as Python objects, with None for an undefined one."""
    array = to_array(column)
    if array.dtype.kind == "f" and (is_undefined := np.isnan(array)).any():
        array = np.where(is_undefined, None, array)  # type: ignore[call-overload]
    values: list[Any] = array.tolist()
    return values


def to_arrow(column: Column, arrow_type: "pyarrow.DataType") -> "pyarrow.Array":
    """Give a column as an Arrow array, with null for an undefined value. No Python object is made for a row.

    Arrays are made from their buffers, because `pyarrow.array` imports pandas, which takes longer than most files do.
    """
    import pyarrow as pa

    if isinstance(column, NameLists):
        rows, names = column.compacted()
        items = _arrow_text(names).take(to_arrow(rows.items, pa.int32()))
        return pa.Array.from_buffers(arrow_type, rows.size, [None, _offsets(rows.lengths)], children=[items])
    if column.dtype == object:
        return pa.array(column, arrow_type)
    numbers = np.ascontiguousarray(column, np.float64 if arrow_type == pa.float64() else str(arrow_type))
    is_defined = numbers == numbers
    validity = None if is_defined.all() else pa.py_buffer(np.packbits(is_defined, bitorder="little"))
    return pa.Array.from_buffers(arrow_type, len(numbers), [validity, pa.py_buffer(numbers)])


def _arrow_text(names: Array) -> "pyarrow.Array":
    import pyarrow as pa

    encoded = list(map(str.encode, names))
    offsets = _offsets(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    return pa.Array.from_buffers(pa.string(), len(encoded), [None, offsets, pa.py_buffer(b"".join(encoded))])


def _offsets(lengths: Array) -> "pyarrow.Buffer":
    import pyarrow as pa

    return pa.py_buffer(np.append(0, np.cumsum(lengths)).astype(np.int32))


def _fill_lists(rows: Rows, names: Array, lists: Array) -> None:
    """The rows of one length are a matrix, which NumPy turns into lists with no Python call for each."""
    lengths = rows.lengths
    for length in np.flatnonzero(np.bincount(lengths)).tolist():
        places = np.flatnonzero(lengths == length)
        items = rows.items[rows.starts[places, None] + np.arange(length)]
        matrix = names[items.astype(np.intp)]  # twice as fast as `take`
        lists[places] = object_array(matrix.tolist())
