"""A list of result rows that makes Python objects only for the rows that are read, and their values as text.

A listing holds a function that fetches a range of rows as columns of arrays. Rows, slices, frames and files are all
made from those columns, so a result of millions of rows costs little until it is read.
"""

import html
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from itertools import chain
from math import inf
from typing import TYPE_CHECKING, Any, Generic, Self, overload

import msgspec
import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.garbage import collector_paused
from streamfim.core.text import counted, printable
from streamfim.results.columns import Column, NameLists, object_array, to_array, to_arrow, to_values
from streamfim.results.row import Row, RowT, declared_types, fields_in_order, optional_fields, row_class
from streamfim.results.row_types import kind_of

if TYPE_CHECKING:
    import pyarrow

Columns = dict[str, Column]  # by field
Values = dict[str, list[Any]]  # by field
Record = dict[str, Any]  # a row as JSON holds it

_BATCH_ROWS = 20_000
_PREVIEW_ROWS = 20
_INFINITY_TO_TEXT = {inf: "Infinity", -inf: "-Infinity"}  # JSON has no number for them
_TEXT_TO_INFINITY = {text: number for number, text in _INFINITY_TO_TEXT.items()}


class Listing(Generic[RowT]):
    """Rows of one type, to count, iterate over, slice or turn into a frame.

    The rows have the fields of the JSON output. An undefined measure is None, and an infinite one is `math.inf`.
    """

    def __init__(
        self,
        row_type: type[RowT],
        fields: Sequence[str],
        size: int,
        fetch: Callable[[int, int], Columns],
        total: int | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        """`fetch(start, stop)` gives the columns of those rows."""
        self.row_type = row_type
        self.noun = row_type.noun
        self.fields = tuple(fields)
        self.total = size if total is None else total  # the number of rows before any limit
        self.notes = list(notes)  # what a reader should know, such as the filter that left nothing
        self.meta: Mapping[str, Any] = {}  # of the snapshot that a Client read the rows from
        self._size = size
        self._fetch = fetch

    @classmethod
    def of_records(
        cls,
        row_type: type[RowT],
        fields: Sequence[str],
        records: Sequence[Mapping[str, Any]],
        total: int | None = None,
        notes: Sequence[str] = (),
    ) -> Self:
        """Make a listing of rows as JSON holds them. A field that a record lacks is None."""

        def fetch(start: int, stop: int) -> Columns:
            wanted = records[start:stop]
            columns: Columns = {field: object_array([record.get(field) for record in wanted]) for field in fields}
            return _with_numbers_replaced(columns, _TEXT_TO_INFINITY)

        return cls(row_type, fields, len(records), fetch, total, notes)

    @classmethod
    def of_rows(
        cls, row_type: type[RowT], rows: Sequence[RowT], total: int | None = None, notes: Sequence[str] = ()
    ) -> Self:
        """Make a listing of rows that exist already, with all the fields that their type declares."""
        records = [msgspec.structs.asdict(row) for row in rows]
        return cls.of_records(row_type, row_type.__struct_fields__, records, total, notes)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[RowT]:
        return chain.from_iterable(map(self._rows_of, self.column_batches()))

    @overload
    def __getitem__(self, which: int) -> RowT: ...
    @overload
    def __getitem__(self, which: slice) -> Self: ...
    def __getitem__(self, which: int | slice) -> RowT | Self:
        if not isinstance(which, slice):
            place = range(self._size)[which]
            return next(self._rows_of(self._fetch(place, place + 1)))
        places = range(self._size)[which]
        if places.step != 1:
            raise InputError("a slice of results takes no step")

        def fetch(start: int, stop: int) -> Columns:
            return self._fetch(places.start + start, places.start + stop)

        part = copy(self)
        part.notes = list(self.notes)
        part._size = len(places)
        part._fetch = fetch
        return part

    def column_types(self) -> dict[str, type]:
        """Give the type of each field's values, which they do not show when there are none or all are undefined."""
        declared = declared_types(self.row_type)
        return {field: declared.get(field) or kind_of(field) for field in self.fields}

    def columns(self) -> Values:
        """Fetch all rows at once, as a list for each field."""
        return _values_of(self._fetch(0, self._size))

    def batches(self) -> Iterator[Values]:
        """Fetch the rows as a list for each field, a bounded number at a time."""
        return map(_values_of, self.column_batches())

    def column_batches(self) -> Iterator[Columns]:
        """Fetch the rows as columns, a bounded number at a time."""
        for start in range(0, self._size, _BATCH_ROWS):
            yield self._fetch(start, min(start + _BATCH_ROWS, self._size))

    def json_columns(self) -> Iterator[Columns]:
        """Fetch the columns of `column_batches`, with "Infinity" for an infinite measure."""
        return (_with_numbers_replaced(columns, _INFINITY_TO_TEXT) for columns in self.column_batches())

    def json_rows(self) -> Iterator[RowT]:
        """Give the rows ready to be encoded as JSON."""
        return chain.from_iterable(_rows(self.row_type, values) for values in self._json_values())

    def json_batches(self) -> Iterator[list[Row]]:
        """Give rows like those of `json_rows`, but with the fields in this listing's order, a batch at a time."""
        return (list(_rows(Row, values)) for values in self._json_values())

    def json_records(self) -> Iterator[Record]:
        """Give each row as the dict that its JSON would be decoded to."""
        return chain.from_iterable(map(msgspec.to_builtins, self.json_batches()))

    def arrow_schema(self) -> "pyarrow.Schema":
        """Give the columns' types in Arrow."""
        import pyarrow as pa

        arrow_types = {list: pa.list_(pa.string()), str: pa.string(), int: pa.int64(), float: pa.float64()}
        return pa.schema([(field, arrow_types[kind]) for field, kind in self.column_types().items()])

    def arrow_batches(self) -> Iterator["pyarrow.RecordBatch"]:
        """Give the rows in Arrow, a bounded number at a time. An undefined measure is null."""
        import pyarrow as pa

        schema = self.arrow_schema()
        for columns in self.column_batches():
            yield pa.record_batch([to_arrow(columns[field.name], field.type) for field in schema], schema=schema)

    @collector_paused()
    def to_pandas(self) -> Any:
        """Make a pandas DataFrame, in which an undefined measure is NaN."""
        import pandas

        columns = self._fetch(0, self._size)
        series = {}
        for field, kind in self.column_types().items():
            array = to_array(columns[field])
            if kind is list:
                series[field] = pandas.Series(array, dtype=object, copy=False)
            elif kind is str:
                series[field] = pandas.Series(array.tolist())
            else:
                series[field] = array.astype(kind)  # a copy, since the user may change the frame
        return pandas.DataFrame(series, copy=False)

    def to_polars(self) -> Any:
        """Make a Polars DataFrame, in which an undefined measure is null."""
        import polars
        import pyarrow as pa

        return polars.from_arrow(pa.Table.from_batches(self.arrow_batches(), self.arrow_schema()))

    def __repr__(self) -> str:
        return f"<{counted(len(self), self.noun)}: {', '.join(self.fields)}>"

    def _repr_html_(self) -> str:
        """Show the first rows as a table in a notebook."""
        rows = zip(*self[:_PREVIEW_ROWS].columns().values(), strict=True)
        head = _html_row("th", self.fields)
        body = "".join(_html_row("td", [show(value) for value in row]) for row in rows)
        extent = f"{counted(len(self), self.noun)}."
        if len(self) > _PREVIEW_ROWS:
            extent = f"The first {_PREVIEW_ROWS} of {extent}"
        caption = html.escape(" ".join([extent, *self.notes]))
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table><p>{caption}</p>"

    def _rows_of(self, columns: Columns) -> Iterator[RowT]:
        return _rows(self.row_type, _values_of(columns))

    def _json_values(self) -> Iterator[Values]:
        optional = optional_fields(self.row_type).intersection(self.fields)
        for columns in self.json_columns():
            values = _values_of(columns)
            for field in optional:
                # msgspec leaves out a field that is UNSET.
                values[field] = [msgspec.UNSET if value is None else value for value in values[field]]
            yield values


@collector_paused()
def _values_of(columns: Columns) -> Values:
    return {field: to_values(column) for field, column in columns.items()}


def _rows(row_type: type[RowT], values: Values) -> Iterator[RowT]:
    fields = fields_in_order(row_type, tuple(values))
    return map(row_class(row_type, fields), *(values[field] for field in fields))


def _with_numbers_replaced(columns: Columns, replacements: Mapping[Any, Any]) -> Columns:
    """Replace values in the columns of numbers only, since an item can be called "Infinity" too."""
    replaced = dict(columns)
    for field, column in columns.items():
        if isinstance(column, NameLists) or kind_of(field) not in (int, float):
            continue
        if column.dtype == object or np.isinf(column).any():
            replaced[field] = object_array([replacements.get(value, value) for value in to_values(column)])
    return replaced


def _html_row(tag: str, cells: Sequence[str]) -> str:
    elements = "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells)
    return f"<tr>{elements}</tr>"


def show(value: Any) -> str:
    """Format one value: a list with commas, a float to three digits, and None as a dash.

    In a list, a name that holds a comma or a quote is quoted.
    """
    if value is None:
        return "–"
    if isinstance(value, list):
        return ", ".join(printable(_quoted_if_unclear(name)) for name in value)
    if isinstance(value, float):
        is_shown_whole = 999.5 <= abs(value) < 1e15
        text = f"{value:,.0f}" if is_shown_whole else f"{value:.3g}"
        return text.replace("inf", "∞")
    if type(value) is int:
        return f"{value:,}"
    return printable(str(value))


def labelled(items: Any, names: Any) -> str:
    """Format one item or a list of them, each after its name in the catalogue: `Indian Tonic [T42]`."""
    if isinstance(items, list):
        return show([_after_name(item, name) for item, name in zip(items, names, strict=True)])
    return show(_after_name(items, names))


def _after_name(item: str, name: str | None) -> str:
    return item if name in (None, item) else f"{name} [{item}]"


def _quoted_if_unclear(name: str) -> str:
    if "," in name or '"' in name:
        return msgspec.json.encode(name).decode()
    return name
