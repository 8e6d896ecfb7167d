"""Turning a batch of documents into events, as the field flags and the preset say. Every nested format ends here.

The work is by column: each field is read from all the documents of the batch at once.
"""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from streamfim.config.fields import Fields
from streamfim.core.events import NO_TIME, Batch, Events
from streamfim.core.garbage import collector_paused
from streamfim.core.rows import Array, Rows
from streamfim.core.versions import NO_VERSION
from streamfim.events.dates import TimeReader
from streamfim.events.documents.absent_paths import lacks_path
from streamfim.events.documents.column_types import column_time, row_columns
from streamfim.events.documents.field_paths import CANCEL_PATH, FieldPaths
from streamfim.events.documents.nodes import Nodes, ObjectNodes, follow
from streamfim.events.documents.order_lines import OrderLines
from streamfim.events.documents.paths import FieldPath, document_type
from streamfim.events.documents.presets import preset_in_force
from streamfim.events.documents.rewriting import Record, rewritten_documents
from streamfim.events.documents.scalars import (
    read_flags,
    read_ids,
    read_names,
    read_times,
    read_versions,
    reject_malformed_cancels,
)
from streamfim.events.rejections import NO_ITEM, NOT_WANTED, TOMBSTONE, Rejections, items_missing


class Source(NamedTuple):
    """A batch of records in any format. Both functions note the records that they cannot parse."""

    offsets: Array
    times: Array  # for the events that name none
    end: int
    documents: Callable[[Rejections], Nodes]
    # Gives the records at some positions to a function, each as a dict, and returns its results.
    whole: Callable[[Array, Callable[[Record | None], Any], Rejections], list[Any]]


class DocumentReader:
    """Reads the batches of one source. Building it raises InputError for flags that no document could satisfy."""

    def __init__(self, fields: Fields) -> None:
        self._preset = preset_in_force(fields)
        self._fields = self._preset.fields
        self.paths = FieldPaths(self._preset)
        self._struct = document_type(self.paths.all())
        self._time_reader = TimeReader(fields.timezone, fields.date_order, in_table=False)
        self._rewrite = self._preset.rewriter(self._fields) if self._preset.rewriter else None

    @collector_paused()
    def read(self, source: Source) -> Batch:
        """Turn records into a batch. A malformed record is rejected, and never costs its neighbours."""
        may_need_rewriting = self._preset.may_need_rewriting
        if self._rewrite and not may_need_rewriting:
            return self._read_rewritten(source, np.arange(len(source.offsets)))
        rejections = Rejections(source.offsets)
        documents = source.documents(rejections)
        if not may_need_rewriting or not (in_doubt := may_need_rewriting(documents)).any():
            return self._read_documents(documents, source.offsets, source.times, source.end, rejections)
        rejections = Rejections(source.offsets, is_kept=~in_doubt)
        ordinary = self._read_documents(documents, source.offsets, source.times, source.end, rejections)
        return Batch.merged([ordinary, self._read_rewritten(source, np.flatnonzero(in_doubt))])

    def _read_rewritten(self, source: Source, positions: Array) -> Batch:
        """Read some records by way of the preset's rewriter, which may make several documents of one."""
        assert self._rewrite
        rejections = Rejections(source.offsets[positions])
        rewritten = source.whole(positions, partial(rewritten_documents, self._rewrite, self._struct), rejections)
        rejections.skip(np.array([not documents for documents in rewritten], bool), TOMBSTONE)
        lists = [documents or [None] for documents in rewritten]
        owners = np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), np.int64))
        rejections.rearrange(owners)
        documents = ObjectNodes(list(chain.from_iterable(lists)))
        origins = positions[owners]
        return self._read_documents(documents, source.offsets[origins], source.times[origins], source.end, rejections)

    def _read_documents(
        self, documents: Nodes, offsets: Array, times: Array, end: int, rejections: Rejections
    ) -> Batch:
        paths = self.paths

        # 1. Which documents are read, and which of them take something back.
        cancel_values = follow(documents, CANCEL_PATH).values()
        plain_cancels = read_flags(cancel_values)
        deletes = read_flags(follow(documents, paths.delete).values()) if paths.delete else np.zeros(len(offsets), bool)
        is_wanted, cancels = paths.conditions.judge(documents, plain_cancels, deletes)
        rejections.skip(~is_wanted, NOT_WANTED)
        reject_malformed_cancels(cancel_values, rejections)

        # 2. The order, line and version that each speaks of.
        ids = self._read_ids(documents.without_defaults(), plain_cancels, rejections)
        if cancels.any():
            rejections.reject(cancels & ~_is_filled(ids), "a cancel has no id")
        segments = read_names(follow(documents, paths.segment).values(), rejections)
        lines = read_names(follow(documents, paths.line).values(), rejections) if paths.line else None
        versions = self._read_versions(documents, cancels, deletes, rejections)

        # 3. Its order lines. If they lack the items path, the flags do not fit, and that must delete nothing.
        needs_no_lines = cancels | deletes
        may_delete = self._may_delete(ids, versions)
        order_lines = OrderLines(documents, paths, needs_no_lines, may_delete, self._preset, rejections)
        in_doubt = order_lines.without_items() & rejections.is_kept & ~needs_no_lines
        if in_doubt.any():
            in_doubt &= ~order_lines.may_lack_items()
            rejections.reject(in_doubt & lacks_path(documents, paths.items), items_missing(self._fields.items_field))

        # 4. Its items, its time and its customer.
        names, rows = self._read_items(order_lines, cancels, rejections)
        own_times = self._read_times(documents.without_defaults(), rejections)
        undated = own_times == NO_TIME
        times = np.where(undated, times, own_times)

        customers = self._read_customers(documents.without_defaults())
        events = Events(names, rows, offsets, times, ids, segments, cancels, versions, lines, undated, customers)
        return rejections.batch(events, end)

    def _read_ids(self, documents: Nodes, plain_cancels: Array, rejections: Rejections) -> list[str]:
        ids = read_ids([nodes.values() for nodes in _follow_each(documents, self.paths.ids)], rejections)
        if not self.paths.plain_id or not plain_cancels.any():
            return ids
        values = follow(documents, self.paths.plain_id).values()
        is_needed = plain_cancels & ~_is_filled(ids)
        needed_values = [value if needed else None for value, needed in zip(values, is_needed.tolist(), strict=True)]
        plain_ids = read_ids([needed_values], rejections)
        return [own or plain for own, plain in zip(ids, plain_ids, strict=True)]

    def _read_versions(self, documents: Nodes, cancels: Array, deletes: Array, rejections: Rejections) -> Array | None:
        path = self.paths.version
        if not path:
            return None
        versions = read_versions(follow(documents, path), self._fields.timezone, rejections)
        if row_columns(path):  # a deleted row still has the version that it was written with, and must replace that
            versions[deletes & (versions != NO_VERSION)] += 1
        if self._preset.cancels_are_final:
            versions[cancels] = NO_VERSION
        return versions

    def _read_customers(self, documents: Nodes) -> list[str] | None:
        """A value that names nobody, such as an object, is no customer. It must not cost the purchase."""
        values = follow(documents, self.paths.customer).values()
        if values.count(None) == len(values):
            return None
        return read_names(values, Rejections(np.arange(len(values))))

    def _may_delete(self, ids: list[str], versions: Array | None) -> Array:
        """Return a mask of the documents that are deletes if they hold no purchase."""
        if self._fields.emits_deletes:
            return _is_filled(ids)
        if versions is None:
            return np.zeros(len(ids), bool)
        has_version: Array = versions != NO_VERSION
        return has_version & _is_filled(ids)

    def _read_items(self, lines: OrderLines, cancels: Array, rejections: Rejections) -> tuple[list[str], Rows]:
        paths = self.paths
        for field_filter in paths.line_filters:
            lines.keep_matching(field_filter)
        if paths.quantity:
            lines.keep_purchases(paths.quantity)
        names, rows = lines.encoded()
        rejections.skip((rows.lengths == 0) & ~cancels & ~lines.may_delete, NO_ITEM)
        return names, rows

    def _read_times(self, documents: Nodes, rejections: Rejections) -> Array:
        parts = _follow_each(documents, self.paths.times)
        if self.paths.times and row_columns(self.paths.times[0]):
            parts[0] = ObjectNodes(list(map(column_time, parts[0].values())))
        return read_times(parts, self._time_reader, rejections)


def _follow_each(documents: Nodes, paths: list[FieldPath]) -> list[Nodes]:
    """Follow each path. With no path, return one field that every document lacks."""
    return [follow(documents, path) for path in paths] or [follow(documents, None)]


def _is_filled(names: list[str]) -> Array:
    return np.fromiter(map(bool, names), bool, len(names))
