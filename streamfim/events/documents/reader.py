"""Decoding nested records into events, by field paths. The `json` decoder is built on this, and others can be.

Each payload is parsed into a document. From then on the work is by column: each field is read from all the
documents of the batch at once.
"""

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
from streamfim.core.versions import NO_VERSION
from streamfim.events.dates import TimeReader
from streamfim.events.documents.conditions import ANY_VALUE, Conditions, FieldFilter
from streamfim.events.documents.order_lines import OrderLines
from streamfim.events.documents.paths import FieldPath, TypedPath, document_type, list_prefix, parse_path, pluck
from streamfim.events.documents.scalars import (
    read_cancels,
    read_ids,
    read_names,
    read_times,
    read_versions,
    reject_malformed_cancels,
)
from streamfim.events.rejections import NO_ITEM, NOT_WANTED, Rejections
from streamfim.events.values import accepted_values

Load = Callable[[bytes], Any]  # parses one payload into a document, or raises

_Item = str | int | float | None
_CANCEL_PATH: FieldPath = ("cancel",)


def document_decoder(parse: Callable[[bytes], Any]) -> Callable[[Fields], Decode]:
    """Make a decoder's `build` from a function that turns a payload into a dict, or raises to reject it.

    >>> build = document_decoder(lambda payload: {"items": payload.decode().split("+")})
    """

    def loader(struct: type) -> Load:
        return lambda payload: msgspec.convert(parse(payload), struct)

    def build(fields: Fields) -> Decode:
        return DocumentReader(fields, loader, "the record cannot be parsed").decode

    return build


class DocumentReader:
    """Decodes records of one nested format, as the field flags say.

    `loader` is given a msgspec struct type, and returns the function that parses a payload into that type.
    `unparsable` is the reason for which a payload that is not in the format is rejected. Building a reader raises
    InputError for field flags that no document could satisfy.
    """

    def __init__(self, fields: Fields, loader: Callable[[type], Load], unparsable: str) -> None:
        if len(fields.time_field) > 2:
            raise InputError("--time-field: give one field, or a date and then a time of day")
        self._items_path = parse_path("--items-field", fields.items_field or "items")
        self._id_paths = _single_value_paths("--id-field", fields.id_field or ["id"])
        self._time_paths = _single_value_paths("--time-field", fields.time_field or ["time"])
        self._segment_paths = _single_value_paths("--segment-field", [fields.segment_field or "segment"])
        self._version_paths = _single_value_paths("--version-field", [fields.version_field or NONE])
        self._line_paths = _single_value_paths("--line-field", [fields.line_field or NONE])
        self._quantity_path: FieldPath | None = None
        if fields.quantity_field is not None and fields.quantity_field != NONE:
            self._quantity_path = self._line_or_document_path("--quantity-field", fields.quantity_field)

        filters = [
            FieldFilter(self._line_or_document_path("--where", text), accepted)
            for text, accepted in accepted_values(fields.where).items()
        ]
        self._line_filters = [field_filter for field_filter in filters if list_prefix(field_filter.path)]
        document_filters = [field_filter for field_filter in filters if not list_prefix(field_filter.path)]
        cancel_filters = [
            FieldFilter(path, accepted, ANY_VALUE in accepted)
            for text, accepted in accepted_values(fields.cancel_where).items()
            for path in _single_value_paths("--cancel-where", [text])
        ]
        self._conditions = Conditions(document_filters, cancel_filters)

        self._zone = fields.timezone
        self._emits_deletes = fields.emits_deletes
        self._separator = None if fields.item_separator == NONE else fields.item_separator
        self._time_reader = TimeReader(fields.timezone, fields.date_order, in_table=False)
        self._unparsable = unparsable
        self._load = loader(document_type(self._typed_paths()))
        filtered_fields = [TypedPath(path, Any) for path in (*self._conditions.paths, _CANCEL_PATH)]
        self._load_filtered_fields = loader(document_type(filtered_fields))

    @collector_paused()
    def decode(self, records: Records) -> Batch:
        """Turn records into a batch. A malformed record is rejected, and never costs its neighbours."""
        rejections = Rejections(records.offsets)
        documents = self._parse(records.payloads, rejections)
        cancel_flags = pluck(documents, _CANCEL_PATH)
        is_wanted, cancels = self._conditions.judge(documents, read_cancels(cancel_flags))
        rejections.skip(~is_wanted, NOT_WANTED)
        reject_malformed_cancels(cancel_flags, rejections)

        ids = read_ids(_pluck_fields(documents, self._id_paths), rejections)
        if cancels.any():
            rejections.reject(cancels & ~_is_filled(ids), "a cancel has no id")
        versions = None
        if self._version_paths:
            versions = read_versions(pluck(documents, self._version_paths[0]), self._zone, rejections)
        lines = None
        if self._line_paths:
            lines = read_names(pluck(documents, self._line_paths[0]), rejections)

        may_delete = self._may_delete(ids, versions)
        names, rows = self._read_items(documents, cancels, may_delete, rejections)
        rejections.skip((rows.lengths == 0) & ~cancels & ~may_delete, NO_ITEM)

        (segment_values,) = _pluck_fields(documents, self._segment_paths)
        segments = read_names(segment_values, rejections)

        own_times = read_times(_pluck_fields(documents, self._time_paths), self._time_reader, rejections)
        undated = own_times == NO_TIME
        times = np.where(undated, records.times, own_times)

        events = Events(names, rows, records.offsets, times, ids, segments, cancels, versions, lines, undated)
        return rejections.batch(events, records.end)

    def _may_delete(self, ids: list[str], versions: Array | None) -> Array:
        """Return a mask of the documents that are deletes if they hold no purchase."""
        if self._emits_deletes:
            return _is_filled(ids)
        if versions is None:
            return np.zeros(len(ids), bool)
        has_version: Array = versions != NO_VERSION
        return has_version & _is_filled(ids)

    def _line_or_document_path(self, flag: str, text: str) -> FieldPath:
        """Parse a path that leads to one value for each order line, or to one for the whole document."""
        path = parse_path(flag, text)
        if list_prefix(path) and list_prefix(path) != list_prefix(self._items_path):
            raise InputError(f"{flag}: a path with [] must go through the same list as --items-field")
        return path

    def _typed_paths(self) -> list[TypedPath]:
        """Return every path that is read. The parser checks the items' type, and later steps check the rest."""
        items_type = _Item if list_prefix(self._items_path) else list[_Item] | _Item
        other_paths = [
            *self._id_paths,
            *self._time_paths,
            *self._segment_paths,
            *self._version_paths,
            *self._line_paths,
        ]
        other_paths += [field_filter.path for field_filter in self._line_filters]
        other_paths += self._conditions.paths
        if self._quantity_path:
            other_paths.append(self._quantity_path)
        other_paths.append(_CANCEL_PATH)
        return [TypedPath(self._items_path, items_type), *(TypedPath(path, Any) for path in other_paths)]

    def _parse(self, payloads: Sequence[bytes | None], rejections: Rejections) -> list[Any]:
        """Return a document for each payload, or None where its record has been left out."""
        usable = _blank_unusable(payloads, rejections)
        documents: list[Any] = []
        remaining = map(self._load, usable)
        while len(documents) < len(usable):
            try:
                # One call parses them all. If it raises, the list keeps what it had taken,
                # and `remaining` goes on after the payload that failed.
                documents.extend(remaining)
            except Exception as error:  # a third party's parser may raise anything
                position = len(documents)
                self._leave_out_unparsed(position, usable[position], error, rejections)
                documents.append(None)
        return documents

    def _leave_out_unparsed(self, position: int, payload: bytes, error: Exception, rejections: Rejections) -> None:
        # Other kinds of event on the topic may use the same keys for other things, and are not malformed.
        if isinstance(error, msgspec.ValidationError) and self._is_filtered_out(payload):
            rejections.skip(position, NOT_WANTED)
        else:
            rejections.reject(position, self._reason_for(error))

    def _is_filtered_out(self, payload: bytes) -> bool:
        """Tell whether --where rules out a payload, judged by the filtered fields alone."""
        if self._conditions.where:
            with suppress(Exception):
                documents = [self._load_filtered_fields(payload)]
                verdicts = self._conditions.judge(documents, read_cancels(pluck(documents, _CANCEL_PATH)))
                return not verdicts.is_wanted[0]
        return False

    def _reason_for(self, error: Exception) -> str:
        """Say why a payload could not be parsed, without quoting it as the error might."""
        # msgspec tells some failures apart only in its messages.
        if isinstance(error, msgspec.ValidationError):
            names_a_field = " - at " in str(error)
            return "a field has the wrong type" if names_a_field else "not an object"
        if isinstance(error, RecursionError):
            return "nested too deeply"
        if "UTF-8" in str(error).upper():
            return "not UTF-8 text"
        return self._unparsable

    def _read_items(
        self, documents: list[Any], cancels: Array, may_delete: Array, rejections: Rejections
    ) -> tuple[list[str], Rows]:
        lines = OrderLines(documents, self._items_path, cancels, may_delete, self._separator, rejections)
        for field_filter in self._line_filters:
            lines.keep_matching(field_filter)
        if self._quantity_path:
            lines.keep_purchases(self._quantity_path)
        return lines.encoded()


def _single_value_paths(flag: str, texts: Sequence[str]) -> list[FieldPath]:
    """Parse the paths of a flag that takes no `[]`. The word `none` gives no path."""
    paths = [parse_path(flag, text) for text in texts if text != NONE]
    if any(map(list_prefix, paths)):
        raise InputError(f"{flag}: the path must lead to one value; write [0] in place of []")
    return paths


def _is_filled(names: list[str]) -> Array:
    return np.fromiter(map(bool, names), bool, len(names))


def _pluck_fields(documents: list[Any], paths: list[FieldPath]) -> list[list[Any]]:
    """Return the documents' values for each path. With no path, return one field that every document lacks."""
    if not paths:
        return [[None] * len(documents)]
    return [pluck(documents, path) for path in paths]


def _blank_unusable(payloads: Sequence[Any], rejections: Rejections) -> Sequence[bytes]:
    """Leave out tombstones and payloads that are too large, and put empty bytes in their places."""
    if None not in payloads and max(map(len, payloads), default=0) <= MAX_EVENT_BYTES:
        return payloads
    sizes = np.array([-1 if payload is None else len(payload) for payload in payloads])
    rejections.skip(sizes < 0, "a tombstone")
    rejections.reject(sizes > MAX_EVENT_BYTES, f"larger than {MAX_EVENT_BYTES >> 20} MiB")
    return [payload if payload and len(payload) <= MAX_EVENT_BYTES else b"" for payload in payloads]
