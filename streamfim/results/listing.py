"""A table of results that makes Python objects only for the rows that are read."""

import html
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from math import inf
from types import SimpleNamespace
from typing import Any, Self, overload

import msgspec

from streamfim.core.errors import InputError
from streamfim.core.text import counted, printable

Columns = dict[str, list[Any]]
Record = dict[str, Any]
TEXT_FIELDS = frozenset(
    {
        "item",
        "name",
        "segment",
        "change",
        "reason",
        "partition",
        "time",
        "method",
        "kind",
        "plugin",
        "summary",
        "origin",
    }
)
# The fields that hold the catalogue's names for those that hold items.
NAME_FIELDS = {"item": "name", "items": "names"} | {
    field: f"{field}_names" for field in ("antecedent", "consequent", "because")
}
LIST_FIELDS = frozenset({*NAME_FIELDS, *NAME_FIELDS.values()} - TEXT_FIELDS)
OPTIONAL_FIELDS = ("because", "because_names", "name")  # left out of JSON where they are None
_BATCH = 20_000
_PREVIEW = 20
_SPELT = {inf: "Infinity", -inf: "-Infinity"}
_READ = {text: number for number, text in _SPELT.items()}


class Listing:
    """Rows with the fields of the JSON output. An undefined measure is None, and an infinite one `math.inf`."""

    def __init__(
        self,
        noun: str,
        fields: Sequence[str],
        size: int,
        fetch: Callable[[int, int], Columns],
        total: int | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.noun = noun
        self.fields = tuple(fields)
        self.total = size if total is None else total  # before any limit
        self.notes = list(notes)  # what a reader should know, such as the filter that left nothing
        self.meta: Mapping[str, Any] = {}  # of the snapshot that a Client read the rows from
        self._size = size
        self._fetch = fetch

    @classmethod
    def of_records(
        cls,
        noun: str,
        fields: Sequence[str],
        records: Sequence[Mapping[str, Any]],
        total: int | None = None,
        notes: Sequence[str] = (),
    ) -> Self:
        """From rows as JSON holds them."""

        def fetch(start: int, stop: int) -> Columns:
            columns = {field: [record.get(field) for record in records[start:stop]] for field in fields}
            return {field: _respelt(field, column, _READ) for field, column in columns.items()}

        return cls(noun, fields, len(records), fetch, total, notes)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        for columns in self.batches():
            yield from (SimpleNamespace(**record) for record in _records(columns))

    @overload
    def __getitem__(self, which: int) -> Any: ...
    @overload
    def __getitem__(self, which: slice) -> "Listing": ...
    def __getitem__(self, which: int | slice) -> Any:
        if not isinstance(which, slice):
            number = range(self._size)[which]
            return next(iter(self[number : number + 1]))
        rows = range(self._size)[which]
        if rows.step != 1:
            raise InputError("a slice of results takes no step")

        def fetch(start: int, stop: int) -> Columns:
            return self._fetch(rows.start + start, rows.start + stop)

        part = Listing(self.noun, self.fields, len(rows), fetch, self.total, self.notes)
        part.meta = self.meta
        return part

    def batches(self) -> Iterator[Columns]:
        for start in range(0, self._size, _BATCH):
            yield self._fetch(start, min(start + _BATCH, self._size))

    def columns(self) -> Columns:
        return self._fetch(0, self._size)

    def json_records(self) -> Iterator[Record]:
        return chain.from_iterable(self.json_batches())

    def json_columns(self) -> Iterator[Columns]:
        for columns in self.batches():
            yield {field: _respelt(field, column, _SPELT) for field, column in columns.items()}

    def json_batches(self) -> Iterator[list[Record]]:
        for columns in self.json_columns():
            records = _records(columns)
            for field in set(OPTIONAL_FIELDS).intersection(columns):
                for record in records:
                    if record[field] is None:
                        del record[field]
            yield records

    def to_pandas(self) -> Any:
        import pandas

        kinds = {field: object if kind_of(field) is list else kind_of(field) for field in self.fields}
        kinds = {field: kind for field, kind in kinds.items() if kind is not str}
        return pandas.DataFrame(self.columns()).astype(kinds)

    def to_polars(self) -> Any:
        import polars

        kinds = {field: polars.List(str) if kind_of(field) is list else kind_of(field) for field in self.fields}
        return polars.DataFrame(self.columns(), kinds, strict=False)

    def __repr__(self) -> str:
        return f"<{counted(len(self), self.noun)}: {', '.join(self.fields)}>"

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        rows = zip(*self[:_PREVIEW].columns().values(), strict=True)
        body = "".join(line("td", [show(value) for value in row]) for row in rows)
        shown = f"The first {_PREVIEW} of " if len(self) > _PREVIEW else ""
        caption = html.escape(" ".join([f"{shown}{counted(len(self), self.noun)}.", *self.notes]))
        return f"<table><thead>{line('th', self.fields)}</thead><tbody>{body}</tbody></table><p>{caption}</p>"


def kind_of(field: str) -> type:
    """A column's type, which its values do not show when there are none or all are undefined."""
    if field in LIST_FIELDS or field in TEXT_FIELDS:
        return list if field in LIST_FIELDS else str
    return int if field.endswith("count") or field in ("baskets", "rules", "offset", "carts") else float


def labelled(items: Any, names: Any) -> str:
    """One item or a list of them as people read it, each after its name in the catalogue."""
    if isinstance(items, list):
        return show([item if item == name else f"{name} [{item}]" for item, name in zip(items, names, strict=True)])
    return show(items if names in (None, items) else f"{names} [{items}]")


def show(value: Any) -> str:
    """A cell as people read it. In a list, a name that holds a comma or a quote is quoted."""
    if isinstance(value, list):
        return ", ".join(printable(_quoted(name) if "," in name or '"' in name else name) for name in value)
    if isinstance(value, float):
        return (f"{value:,.0f}" if 999.5 <= abs(value) < 1e15 else f"{value:.3g}").replace("inf", "∞")
    return "–" if value is None else f"{value:,}" if type(value) is int else printable(str(value))


def number_in(record: Mapping[str, Any], field: str) -> float | None:
    """A measure of a JSON record as a number."""
    value = record[field]
    return _READ[value] if isinstance(value, str) else value


def _quoted(name: str) -> str:
    return msgspec.json.encode(name).decode()


def _records(columns: Columns) -> list[Record]:
    return [dict(zip(columns, row, strict=False)) for row in zip(*columns.values(), strict=True)]


def _respelt(field: str, column: list[Any], spellings: Mapping[Any, Any]) -> list[Any]:
    if field in TEXT_FIELDS or field in LIST_FIELDS or spellings.keys().isdisjoint(column):
        return column
    return [spellings.get(value, value) for value in column]
