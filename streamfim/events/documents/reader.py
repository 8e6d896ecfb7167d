"""Decoding nested records into events, by field paths. The `json` decoder is built on this, and others can be.

Each payload is parsed into a document. From then on the work is by column: each field is read from all the
documents of the batch at once.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
import numpy as np

from streamfim.config.fields import Fields
from streamfim.core.events import NO_TIME, Batch, Decode, Events, Records
from streamfim.core.garbage import collector_paused
from streamfim.core.rows import Array, Rows
from streamfim.core.versions import NO_VERSION
from streamfim.events.dates import TimeReader
from streamfim.events.documents.absent_paths import AbsentPathFinder
from streamfim.events.documents.column_types import column_time, row_columns
from streamfim.events.documents.field_paths import CANCEL_PATH, FieldPaths
from streamfim.events.documents.order_lines import OrderLines
from streamfim.events.documents.parser import DocumentParser, Load, Loader, may_be_outage
from streamfim.events.documents.paths import FieldPath, TypedPath, document_type, pluck
from streamfim.events.documents.presets import preset_in_force
from streamfim.events.documents.scalars import (
    read_flags,
    read_ids,
    read_names,
    read_times,
    read_versions,
    reject_malformed_cancels,
)
from streamfim.events.rejections import NO_ITEM, NOT_WANTED, Rejections, items_missing


def document_decoder(parse: Callable[[bytes], Any]) -> Callable[[Fields], Decode]:
    """Make a decoder's `build` from a function that turns a payload into a dict, or raises to reject it.

    The function raises DecoderUnavailableError if it cannot work for the moment.

    >>> build = document_decoder(lambda payload: {"items": payload.decode().split("+")})
    """

    def loader(struct: type) -> Load:
        return lambda payload: msgspec.convert(parse(payload), struct)

    def build(fields: Fields) -> Decode:
        return DocumentReader(fields, loader, "the record cannot be parsed").decode

    return build


class DocumentReader:
    """Decodes records of one nested format, as the field flags and the preset say.

    `loader` is given a type, as a rule a msgspec struct, and returns the function that parses a payload into that type.
    `unparsable` is the reason for which a payload that is not in the format is rejected. Building a reader raises
    InputError for field flags that no document could satisfy. With `is_json`, the limit on nesting applies.
    """

    def __init__(self, fields: Fields, loader: Loader, unparsable: str, is_json: bool = False) -> None:
        self._preset = preset_in_force(fields)
        self._fields = self._preset.fields
        self._paths = FieldPaths(self._fields, self._preset.delete_field)
        self._time_reader = TimeReader(fields.timezone, fields.date_order, in_table=False)

        rewrite = self._preset.rewriter(self._fields) if self._preset.rewriter else None
        parser_for = partial(
            DocumentParser,
            loader,
            rewrite=rewrite,
            is_filtered_out=self._is_filtered_out,
            unparsable=unparsable,
            is_json=is_json,
        )
        self._parser = parser_for(document_type(self._paths.typed()))
        self._absent_items = AbsentPathFinder(self._paths.items, parser_for)
        filtered_fields = [TypedPath(path, Any) for path in (*self._paths.conditions.paths, CANCEL_PATH)]
        self._load_filtered_fields = loader(document_type(filtered_fields))

    @collector_paused()
    def decode(self, records: Records) -> Batch:
        """Turn records into a batch. A malformed record is rejected, and never costs its neighbours."""
        paths = self._paths
        documents, owners, rejections = self._parser.parse(records.payloads, records.offsets)

        # 1. Which documents are read, and which of them take something back.
        cancel_values = pluck(documents, CANCEL_PATH)
        plain_cancels = read_flags(cancel_values)
        deletes = read_flags(_pluck_optional(documents, paths.delete))
        is_wanted, cancels = paths.conditions.judge(documents, plain_cancels, deletes)
        rejections.skip(~is_wanted, NOT_WANTED)
        reject_malformed_cancels(cancel_values, rejections)

        # 2. The order, line and version that each speaks of.
        ids = self._read_ids(documents, plain_cancels, rejections)
        if cancels.any():
            rejections.reject(cancels & ~_is_filled(ids), "a cancel has no id")
        segments = read_names(_pluck_optional(documents, paths.segment), rejections)
        lines = read_names(pluck(documents, paths.line), rejections) if paths.line else None
        versions = self._read_versions(documents, cancels, deletes, rejections)

        # 3. Its order lines. If they lack the items path, the flags do not fit, and that must delete nothing.
        needs_no_lines = cancels | deletes
        may_delete = self._may_delete(ids, versions)
        order_lines = OrderLines(documents, paths.items, needs_no_lines, may_delete, self._preset, rejections)
        in_doubt = order_lines.without_items() & rejections.is_kept & ~needs_no_lines
        if in_doubt.any():
            lacks_path = self._absent_items.find(records.payloads, owners, in_doubt & ~order_lines.may_lack_items())
            rejections.reject(lacks_path, items_missing(self._fields.items_field))

        # 4. Its items and its time.
        names, rows = self._read_items(order_lines, cancels, rejections)
        own_times = self._read_times(documents, rejections)
        undated = own_times == NO_TIME
        times = np.where(undated, records.times[owners], own_times)

        events = Events(names, rows, records.offsets[owners], times, ids, segments, cancels, versions, lines, undated)
        return rejections.batch(events, records.end)

    def _is_filtered_out(self, payload: bytes) -> bool:
        """Tell whether --where rules out a payload, judged by the filtered fields alone."""
        conditions = self._paths.conditions
        if not conditions.where or self._preset.rewriter:  # a rewriter moves the fields
            return False
        try:
            documents = [self._load_filtered_fields(payload)]
            plain_cancels = read_flags(pluck(documents, CANCEL_PATH))
            return not conditions.judge(documents, plain_cancels, np.zeros(1, bool)).is_wanted[0]
        except Exception as error:
            if may_be_outage(error):
                raise
            return False

    def _read_ids(self, documents: list[Any], plain_cancels: Array, rejections: Rejections) -> list[str]:
        ids = read_ids(_pluck_fields(documents, self._paths.ids), rejections)
        if not self._paths.plain_id or not plain_cancels.any():
            return ids
        values = pluck(documents, self._paths.plain_id)
        is_needed = plain_cancels & ~_is_filled(ids)
        needed_values = [value if needed else None for value, needed in zip(values, is_needed.tolist(), strict=True)]
        plain_ids = read_ids([needed_values], rejections)
        return [own or plain for own, plain in zip(ids, plain_ids, strict=True)]

    def _read_versions(
        self, documents: list[Any], cancels: Array, deletes: Array, rejections: Rejections
    ) -> Array | None:
        path = self._paths.version
        if not path:
            return None
        versions = read_versions(pluck(documents, path), self._fields.timezone, rejections)
        if row_columns(path):  # a deleted row still has the version that it was written with, and must replace that
            versions[deletes & (versions != NO_VERSION)] += 1
        if self._preset.cancels_are_final:
            versions[cancels] = NO_VERSION
        return versions

    def _may_delete(self, ids: list[str], versions: Array | None) -> Array:
        """Return a mask of the documents that are deletes if they hold no purchase."""
        if self._fields.emits_deletes:
            return _is_filled(ids)
        if versions is None:
            return np.zeros(len(ids), bool)
        has_version: Array = versions != NO_VERSION
        return has_version & _is_filled(ids)

    def _read_items(self, lines: OrderLines, cancels: Array, rejections: Rejections) -> tuple[list[str], Rows]:
        paths = self._paths
        for field_filter in paths.line_filters:
            lines.keep_matching(field_filter)
        if paths.quantity:
            lines.keep_purchases(paths.quantity)
        names, rows = lines.encoded()
        rejections.skip((rows.lengths == 0) & ~cancels & ~lines.may_delete, NO_ITEM)
        return names, rows

    def _read_times(self, documents: list[Any], rejections: Rejections) -> Array:
        parts = _pluck_fields(documents, self._paths.times)
        if self._paths.times and row_columns(self._paths.times[0]):
            parts[0] = list(map(column_time, parts[0]))
        return read_times(parts, self._time_reader, rejections)


def _is_filled(names: list[str]) -> Array:
    return np.fromiter(map(bool, names), bool, len(names))


def _pluck_optional(documents: list[Any], path: FieldPath | None) -> list[Any]:
    return pluck(documents, path) if path else [None] * len(documents)


def _pluck_fields(documents: list[Any], paths: list[FieldPath]) -> list[list[Any]]:
    """Return the documents' values for each path. With no path, return one field that every document lacks."""
    return [pluck(documents, path) for path in paths] or [[None] * len(documents)]
