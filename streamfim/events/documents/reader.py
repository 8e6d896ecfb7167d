"""Events from nested records, by field paths. The `json` decoder is built on this, and so can others be."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from streamfim.config.fields import NONE, Fields
from streamfim.core.errors import InputError
from streamfim.core.events import NO_TIME, Batch, Decode, Events, Records
from streamfim.core.garbage import collector_paused
from streamfim.core.limits import MAX_EVENT_BYTES
from streamfim.core.rows import Array, Rows
from streamfim.events.dates import TimeReader
from streamfim.events.documents.order_lines import OrderLines, is_among
from streamfim.events.documents.paths import FieldPath, list_of, parse_path, pluck, struct_for
from streamfim.events.documents.scalars import read_ids, read_names, read_times
from streamfim.events.rejections import NO_ITEM, NOT_WANTED, Rejections
from streamfim.events.tables.columns import Column
from streamfim.events.values import accepted_values

Load = Callable[[bytes], Any]

_Item = str | int | float | None
_CANCEL: FieldPath = ("cancel",)


def document_decoder(parse: Callable[[bytes], Any]) -> Callable[[Fields], Decode]:
    """A decoder's `build`, from a function that turns a payload into a dict, or raises to reject it.

    >>> build = document_decoder(lambda payload: {"items": payload.decode().split("+")})
    """

    def loader(kind: type) -> Load:
        return lambda payload: msgspec.convert(parse(payload), kind)

    return lambda fields: DocumentReader(fields, loader, "the record cannot be parsed").decode


class DocumentReader:
    """`loader` gives the function that parses a payload into the struct passed to it."""

    def __init__(self, fields: Fields, loader: Callable[[type], Load], unparsable: str) -> None:
        if len(fields.time_field) > 2:
            raise InputError("--time-field: give one field, or a date and then a time of day")
        self._items = parse_path("--items-field", fields.items_field or "items")
        self._ids = _single_paths("--id-field", fields.id_field or ["id"])
        self._times = _single_paths("--time-field", fields.time_field or ["time"])
        self._segments = _single_paths("--segment-field", [fields.segment_field or "segment"])
        self._quantity = None
        if fields.quantity_field not in (None, NONE):
            self._quantity = self._line_path("--quantity-field", str(fields.quantity_field))
        self._where = [
            (self._line_path("--where", name), values) for name, values in accepted_values(fields.where).items()
        ]
        self._separator = None if fields.item_separator == NONE else fields.item_separator
        self._time_reader = TimeReader(fields.timezone, fields.date_order, in_table=False)
        self._unparsable = unparsable

        filters = [path for path, _ in self._where]
        others = [*self._ids, *self._times, *self._segments, *filters, *filter(None, [self._quantity]), _CANCEL]
        items = (self._items, _Item if list_of(self._items) else list[_Item] | _Item)
        self._load = loader(struct_for([items, *((path, Any) for path in others)]))
        self._load_filters = loader(struct_for((path, Any) for path in filters if not list_of(path)))

    def _line_path(self, flag: str, text: str) -> FieldPath:
        path = parse_path(flag, text)
        if list_of(path) and list_of(path) != list_of(self._items):
            raise InputError(f"{flag}: a path with [] must go through the same list as --items-field")
        return path

    @collector_paused()
    def decode(self, records: Records) -> Batch:
        rejections = Rejections(records.offsets)
        documents = self._parse(records.payloads, rejections)
        rejections.skip(~self._wanted(documents), NOT_WANTED)
        cancels = _cancels(pluck(documents, _CANCEL), rejections)
        names, rows = self._baskets(documents, cancels, rejections)
        rejections.skip((rows.lengths == 0) & ~cancels, NO_ITEM)

        def values(paths: list[FieldPath]) -> list[list[Any]]:
            return [pluck(documents, path) for path in paths] or [[None] * len(documents)]

        ids = read_ids(values(self._ids), rejections)
        if cancels.any():
            rejections.reject(cancels & (np.array(ids, object) == ""), "a cancel has no id")
        segments = read_names(values(self._segments)[0], rejections)
        times = read_times(values(self._times), self._time_reader, rejections)
        times = np.where(times == NO_TIME, records.times, times)
        return rejections.batch(Events(names, rows, records.offsets, times, ids, segments, cancels), records.end)

    def _parse(self, payloads: Sequence[bytes | None], rejections: Rejections) -> list[Any]:
        """A document for each payload, or None where it has been given a verdict."""
        usable: Sequence[Any] = payloads
        if None in payloads or max(map(len, usable), default=0) > MAX_EVENT_BYTES:
            sizes = np.array([-1 if payload is None else len(payload) for payload in payloads])
            rejections.skip(sizes < 0, "a tombstone")
            rejections.reject(sizes > MAX_EVENT_BYTES, f"larger than {MAX_EVENT_BYTES >> 20} MiB")
            usable = [payload if payload and len(payload) <= MAX_EVENT_BYTES else b"" for payload in payloads]
        documents: list[Any] = []
        loading = map(self._load, usable)
        while len(documents) < len(usable):
            try:
                documents.extend(loading)  # keeps what it had taken before a failure
            except Exception as error:  # a third party's parser may raise anything
                self._judge_failure(len(documents), usable[len(documents)], error, rejections)
                documents.append(None)
        return documents

    def _judge_failure(self, position: int, payload: bytes, error: Exception, rejections: Rejections) -> None:
        if not isinstance(error, msgspec.ValidationError):
            # msgspec has no error class of its own for bad UTF-8.
            reason = "not UTF-8 text" if "UTF-8" in str(error).upper() else self._unparsable
            rejections.reject(position, "nested too deeply" if isinstance(error, RecursionError) else reason)
            return
        # Other kinds of event on the topic may use the same keys for other things.
        with suppress(Exception):
            if self._where and not self._wanted([self._load_filters(payload)])[0]:
                rejections.skip(position, NOT_WANTED)
        rejections.reject(position, "a field has the wrong type" if " - at " in str(error) else "not an object")

    def _wanted(self, documents: list[Any]) -> Array:
        wanted = np.ones(len(documents), bool)
        for path, accepted in self._where:
            if not list_of(path):
                column = Column.of(pluck(documents, path))
                wanted &= column.cells(map(is_among(accepted), column.values), bool)
        return wanted

    def _baskets(self, documents: list[Any], cancels: Array, rejections: Rejections) -> tuple[list[str], Rows]:
        lines = OrderLines(documents, self._items, cancels, self._separator, rejections)
        for path, accepted in self._where:
            if list_of(path):
                lines.keep_matching(path, accepted)
        if self._quantity:
            lines.keep_purchases(self._quantity)
        return lines.encoded()


def _single_paths(flag: str, texts: Sequence[str]) -> list[FieldPath]:
    paths = [parse_path(flag, text) for text in texts if text != NONE]
    if any(map(list_of, paths)):
        raise InputError(f"{flag}: the path must lead to one value; write [0] in place of []")
    return paths


def _cancels(values: list[Any], rejections: Rejections) -> Array:
    if not any(values):
        return np.zeros(len(values), bool)
    rejections.reject(np.array([bool(value) and value is not True for value in values]), "cancel is not true or false")
    return np.array([value is True for value in values])
