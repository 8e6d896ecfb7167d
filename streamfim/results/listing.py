"""A list of result rows that makes Python objects only for the rows that are read, and their values as text.

A listing holds a function that fetches a range of rows as columns. Iteration, slices, frames and JSON are all made
from those columns, a batch at a time, so a result of millions of rows costs little until it is read.
"""

import html
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from itertools import chain
from math import inf
from typing import Any, Generic, Self, overload

import msgspec

from streamfim.core.errors import InputError
from streamfim.core.text import counted, printable
from streamfim.results.row import RowT, declared_types, fields_in_order, optional_fields, row_class
from streamfim.results.row_types import kind_of

Columns = dict[str, list[Any]]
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
            columns = {field: [record.get(field) for record in wanted] for field in fields}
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
        return chain.from_iterable(map(self._rows_of, self.batches()))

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

    def columns(self) -> Columns:
        """Fetch all rows at once, as a list for each field."""
        return self._fetch(0, self._size)

    def batches(self) -> Iterator[Columns]:
        """Fetch the rows as columns, a bounded number at a time."""
        for start in range(0, self._size, _BATCH_ROWS):
            yield self._fetch(start, min(start + _BATCH_ROWS, self._size))

    def json_rows(self) -> Iterator[RowT]:
        """Give the rows ready to be encoded as JSON, with "Infinity" for an infinite measure."""
        return chain.from_iterable(map(self._json_rows_of, self._json_columns()))

    def json_records(self) -> Iterator[Record]:
        """Give each row as the dict that its JSON would be decoded to."""
        return chain.from_iterable(self.json_batches())

    def json_batches(self) -> Iterator[list[Record]]:
        """Give the dicts of `json_records` in lists of a bounded length."""
        optional = optional_fields(self.row_type).intersection(self.fields)
        for columns in self._json_columns():
            records = [dict(zip(columns, values, strict=False)) for values in zip(*columns.values(), strict=True)]
            for field in optional:
                for record in records:
                    if record[field] is None:
                        del record[field]
            yield records

    def to_pandas(self) -> Any:
        """Make a pandas DataFrame, in which an undefined measure is NaN."""
        import pandas

        types = self.column_types()
        dtypes = {field: object if kind is list else kind for field, kind in types.items() if kind is not str}
        return pandas.DataFrame(self.columns()).astype(dtypes)

    def to_polars(self) -> Any:
        """Make a Polars DataFrame, in which an undefined measure is null."""
        import polars

        schema = {field: polars.List(str) if kind is list else kind for field, kind in self.column_types().items()}
        return polars.DataFrame(self.columns(), schema, strict=False)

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
        fields = fields_in_order(self.row_type, self.fields)
        return map(row_class(self.row_type, fields), *(columns[field] for field in fields))

    def _json_rows_of(self, columns: Columns) -> Iterator[RowT]:
        for field in optional_fields(self.row_type).intersection(columns):
            # msgspec leaves out a field that is UNSET.
            columns[field] = [msgspec.UNSET if value is None else value for value in columns[field]]
        return self._rows_of(columns)

    def _json_columns(self) -> Iterator[Columns]:
        for columns in self.batches():
            yield _with_numbers_replaced(columns, _INFINITY_TO_TEXT)


def _with_numbers_replaced(columns: Columns, replacements: Mapping[Any, Any]) -> Columns:
    """Replace values in the columns of numbers only, since an item can be called "Infinity" too."""
    replaced = dict(columns)
    for field, column in columns.items():
        if kind_of(field) in (int, float) and not replacements.keys().isdisjoint(column):
            replaced[field] = [replacements.get(value, value) for value in column]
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
