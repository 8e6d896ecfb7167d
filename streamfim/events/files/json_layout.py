"""Works out how a file of JSON is read, from a sample of its records, by the same profile as a table's."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.events.nested.leaves import Leaf, record_leaves
from streamfim.events.tables.basket_cells import separator_in_items
from streamfim.events.tables.headers import recognise_columns
from streamfim.events.tables.heuristics import looks_like_one_hot_lists, most
from streamfim.events.tables.inference import SAMPLE_ROWS
from streamfim.events.tables.profile import ColumnProfile, Profile
from streamfim.events.tables.roles import Flag
from streamfim.events.values import cell_text

_UNREADABLE = (msgspec.DecodeError, RecursionError, UnicodeError)
_REPEATED = ("id_field", "time_field")
_DIGITS_OF_A_UNIX_TIME = 10


class JsonLayout(NamedTuple):
    """How some records are read."""

    fields: Fields
    flags: list[Flag]  # those that were inferred
    advice: str = ""  # flags that fit the records, if those that were given lead to no items
    holds_lines: bool = False  # each record names a single item


def sample_of(payloads: Iterable[bytes | None]) -> list[Any]:
    """Decode the first records. Those that are not JSON are passed over."""
    records = []
    for payload in islice(payloads, SAMPLE_ROWS):
        with suppress(*_UNREADABLE):
            records.append(msgspec.json.decode(payload or b""))
    return records


def wrapped_list(document: dict[str, msgspec.Raw]) -> msgspec.Raw | None:
    """The orders of an object such as `{"orders": […]}`, or None if the object is itself an order."""
    if "order" in recognise_columns(list(document)):
        return None
    lists = [value for value in document.values() if bytes(memoryview(value)[:1]) == b"["]
    holding_orders = [
        value
        for value in lists
        if _are_orders(sample_of(map(bytes, msgspec.json.decode(value, type=list[msgspec.Raw]))))
    ]
    return holding_orders[0] if len(holding_orders) == 1 else None


def _are_orders(elements: Sequence[Any]) -> bool:
    def is_order_or_line(element: Any) -> bool:
        if not isinstance(element, dict):
            return isinstance(element, list)
        names = recognise_columns(
            [key for key, value in element.items() if key != "id" and not isinstance(value, list)]
        )
        return "order" in names or ("item" not in names and any(isinstance(value, list) for value in element.values()))

    return most(map(is_order_or_line, elements))


def json_layout(records: Sequence[Any], fields: Fields) -> JsonLayout:
    """Find the keys that stand in for `items`, `id`, `time` and `customer`, where flat records lack those.

    Raises InputError, with the flags that read them, if the items are nested and no flag leads to them.
    """
    from streamfim.events.nested.choice import advice, has_path, likeliest_items  # slow to import

    if not fields.layout and looks_like_one_hot_lists(records):
        raise InputError("its lists seem one-hot, and nothing names the items; save it as CSV with a header")
    purchases = [record for record in records if isinstance(record, dict) and not record.get("cancel")]
    leaves = record_leaves(purchases)
    if fields.preset or not leaves:
        return JsonLayout(fields, [])
    keys = _FlatKeys(purchases, leaves)
    item = keys.column(fields.items_field or "items")
    likeliest = likeliest_items(leaves)
    if item is None and not fields.items_field and likeliest:
        if likeliest.is_nested:
            raise InputError(f"its items are nested, at {likeliest.path!r}; {advice(leaves, fields)}")
        item = keys.profile.item(keys.profile.order_id()) or keys.column(likeliest.keys[0])
    if item is None:
        is_lost = likeliest and not has_path(leaves, fields.items_field or "items")
        return JsonLayout(fields, [], advice(leaves, replace(fields, items_field=None)) if is_lost else "")

    inferred = {
        name: values for name, values in keys.settings(item, fields).items() if values and not getattr(fields, name)
    }
    flags = [Flag("--" + name.replace("_", "-"), value) for name, values in inferred.items() for value in values]
    settings: dict[str, Any] = {name: values if name in _REPEATED else values[0] for name, values in inferred.items()}
    fields = replace(fields, **settings)
    return JsonLayout(fields, flags, holds_lines=keys.holds_one_value(item) and not fields.item_separator)


class _FlatKeys:
    """The records as a table of their keys that hold values, or lists of values."""

    def __init__(self, records: Sequence[dict[str, Any]], leaves: Sequence[Leaf]) -> None:
        lists_last = sorted((leaf for leaf in leaves if not leaf.is_nested), key=lambda leaf: leaf.is_in_list)
        self._leaves = {leaf.keys[0]: leaf for leaf in lists_last}
        header = list(self._leaves)
        self.profile = Profile(header, [[_text(record.get(key)) for key in header] for record in records])

    def column(self, key: str) -> ColumnProfile | None:
        return self.profile[self.profile.header.index(key)] if key in self._leaves else None

    def holds_one_value(self, column: ColumnProfile) -> bool:
        return not self._leaves[self.profile.header[column.index]].is_in_list

    def settings(self, item: ColumnProfile, fields: Fields) -> dict[str, tuple[str, ...]]:
        """By setting: the values that it needs, besides the keys that are read by default."""
        profile = self.profile
        is_line = self.holds_one_value(item)
        ids = self.column("id")
        order = profile.order_id()
        if ids is None or (is_line and order and order.groups_rows and not ids.repeats):
            ids = order
        times = [] if self.column("time") else [profile[index] for index in profile.times()]
        has_instants = times and (
            times[0].holds_dates
            or most(len(cell) >= _DIGITS_OF_A_UNIX_TIME and cell.isdecimal() for cell in times[0].filled)
        )
        may_be_joined = is_line and item.holds_baskets and not fields.item_separator and not (ids and ids.repeats)
        separator = separator_in_items(item.name, item.filled) if may_be_joined else None
        return {
            "id_field": self._paths([ids], unless="id"),
            "items_field": self._paths([item], unless="items"),
            "quantity_field": self._paths(profile.named("quantity")[:1] if is_line else []),
            "time_field": self._paths(times if has_instants else []),
            "customer_field": self._paths([self.column("customer") or profile.customer()], unless="customer"),
            "item_separator": (separator,) if separator else (),
        }

    def _paths(self, columns: Sequence[ColumnProfile | None], unless: str = "") -> tuple[str, ...]:
        keys = [self.profile.header[column.index] for column in columns if column]
        return tuple(self._leaves[key].path.removesuffix("[]") for key in keys if key != unless)


def _text(value: Any) -> str:
    return cell_text(tuple(value) if isinstance(value, list) else value)
