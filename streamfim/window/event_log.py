"""The events in memory, in columns and in the order of their arrival.

An event is known by its position. Its items are numbers, and lie in one arena that is only ever appended
to, so rows that were handed out stay valid. Two indexes find events without a scan: the oldest and newest
time of each block of events, and a list through the events with the same id.
"""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows, numbered, spread
from streamfim.core.times import FOREVER
from streamfim.formats.encoded_events import UNDATED, EncodedEvents
from streamfim.mining.baskets import count_items
from streamfim.window.bounds import TimeRange
from streamfim.window.grouping import copy_rows, link_ids, list_same_ids
from streamfim.window.item_mapper import ItemMapper
from streamfim.window.sources import EventSource, SourceTable
from streamfim.window.vocabulary import Vocabulary

EVENTS_AT_ONCE = 1 << 17  # bounds temporary arrays
RETRACTED = 8  # the kind of an event that the store no longer holds
_BLOCK = 4096  # events that share an oldest and a newest time
_COLUMNS = ("times", "segments", "kinds", "versions", "lines", "sources", "_ids", "_starts", "_lengths")
_SPARE_NAMES = 1_000  # unused items that are not worth renumbering for


class SameIds(NamedTuple):
    """Events listed id by id."""

    events: Array
    id_numbers: Array  # equal for the events of one id, and rising


def grown(array: Array, used: int, needed: int) -> Array:
    """The array with room for `needed` elements. Room that is never written takes no memory."""
    if needed <= len(array):
        return array
    larger = np.zeros((2 * needed, *array.shape[1:]), array.dtype)
    if array[:used].any():
        larger[:used] = array[:used]
    return larger


class EventLog:
    """Holds the events that all the windows of one miner share. Only the first `size` of each column are in use."""

    def __init__(self, item_mapper: ItemMapper) -> None:
        self.item_mapper = item_mapper
        self.vocabulary = Vocabulary(item_mapper)
        self.segment_numbers = {"": 0}
        self.source_table = SourceTable()
        self.has_versions = False  # whether any event has ever had one
        self.size = 0
        self.times = np.zeros(0, np.int64)
        self.segments = np.zeros(0, np.int32)
        self.kinds = np.zeros(0, np.uint8)
        self.versions = np.zeros(0, np.int64)
        self.lines = np.zeros(0, np.uint64)
        self.sources = np.zeros(0, np.int32)
        self._ids = np.zeros((0, 2), np.uint64)
        self._starts = np.zeros(0, np.int64)
        self._lengths = np.zeros(0, np.int32)
        self._clear_arena()
        self._clear_indexes()

    def _clear_arena(self) -> None:
        self.arena = np.zeros(0, np.int32)
        self.arena_end = 0
        self.event_items = 0  # the part of the arena that events take; the rest holds united baskets

    def _clear_indexes(self) -> None:
        self._oldest = np.zeros(0, np.int64)  # by block
        self._newest = np.zeros(0, np.int64)
        self._id_table = np.zeros(0, np.int32)  # empty until an event has an id
        self._next_with_id = np.zeros(0, np.int32)
        self._visited = np.zeros(0, bool)

    def append(self, events: EncodedEvents, source: EventSource) -> None:
        """Add at least one event. A column that would get only zeros is left unwritten, and so takes no memory."""
        metadata = events.metadata
        first = self.size
        added = slice(first, first + len(events))
        columns: dict[str, Array] = {
            "times": metadata.times,
            "segments": numbered(events.segment_names, self.segment_numbers)[metadata.segments],
            "kinds": metadata.kinds,
            "versions": metadata.versions,
            "lines": metadata.lines,
            "sources": np.array(self.source_table.number_of(source)),
            "_ids": metadata.ids,
        }
        for name in _COLUMNS:
            setattr(self, name, grown(getattr(self, name), first, added.stop))
        for name, values in columns.items():
            if values.any():
                getattr(self, name)[added] = values
        self.has_versions |= bool(metadata.versions.any())
        self._store_rows(first, events.rows, self.vocabulary.numbers_of(events.names))
        self.size = added.stop
        self._index_times(first)
        if len(self._id_table) or metadata.ids.any():
            self._index_ids(first)

    def retract(self, source: EventSource) -> Array:
        """Make the events of a file's source count for nothing, and return them."""
        events = np.flatnonzero(self.sources[: self.size] == self.source_table.number_of(source))
        self.kinds[events] = RETRACTED
        return events

    def reserve(self, items: int) -> None:
        """Make room for so many more items in the arena."""
        self.arena = grown(self.arena, self.arena_end, self.arena_end + items + 1)

    def _store_rows(self, first: int, rows: Rows, new_items: Array) -> None:
        self.reserve(int(rows.lengths.sum()))
        bounds = np.full(rows.size + 1, self.arena_end)
        copy_rows(rows, new_items, np.full(len(new_items), -1), self.arena, self.arena_end, bounds[1:])
        self._starts[first : first + rows.size] = bounds[:-1]
        self._lengths[first : first + rows.size] = np.diff(bounds)
        self.event_items += int(bounds[-1]) - self.arena_end
        self.arena_end = int(bounds[-1])

    def _index_times(self, first: int) -> None:
        """Leave out undated events, whose times lie far from their neighbours' and never make one start or stop."""
        block = first // _BLOCK
        events = slice(block * _BLOCK, self.size)
        is_undated = self.kinds[events] & UNDATED > 0
        starts = np.arange(0, len(is_undated), _BLOCK)
        oldest = np.minimum.reduceat(np.where(is_undated, FOREVER, self.times[events]), starts)
        newest = np.maximum.reduceat(np.where(is_undated, -FOREVER, self.times[events]), starts)
        self._oldest = np.concatenate([self._oldest[:block], oldest])
        self._newest = np.concatenate([self._newest[:block], newest])

    def _index_ids(self, first: int) -> None:
        if len(self._id_table) < 1.5 * self.size:
            self._id_table = np.zeros(1 << (2 * self.size).bit_length(), np.int32)
            first = 0
        self._next_with_id = grown(self._next_with_id, first, self.size)
        self._visited = grown(self._visited, 0, self.size)
        link_ids(self._ids, first, self.size, self._id_table, self._next_with_id)

    def rows(self, events: Array) -> Rows:
        """The items of these events."""
        starts = self._starts[events]
        return Rows(starts, starts + self._lengths[events], self.arena)

    def id_hashes(self, events: Array) -> Array:
        """The first word of each of these events' hashed id, which is 0 for none."""
        hashes: Array = self._ids[events, 0]
        return hashes

    def covering(self, times: TimeRange) -> slice:
        """A run of events that holds all those of the time range, and perhaps others."""
        blocks = self._blocks(times)
        if not len(blocks):
            return slice(0, 0)
        return slice(int(blocks[0]), min(int(blocks[-1]) + _BLOCK, self.size))

    def within(self, times: TimeRange, before: int) -> Array:
        """The events before a position whose time is in the range. Undated ones may be missed."""
        blocks = self._blocks(times)
        starts = np.minimum(blocks, before)
        ends = np.minimum(blocks + _BLOCK, before)
        events = spread(starts, ends - starts)
        event_times = self.times[events]
        inside: Array = events[(event_times >= times.start) & (event_times < times.end)]
        return inside

    def _blocks(self, times: TimeRange) -> Array:
        """The first event of each block that may hold a time of the range."""
        overlaps = (self._newest >= times.start) & (self._oldest < times.end) & (times.start < times.end)
        return np.flatnonzero(overlaps) * _BLOCK

    def with_same_ids(self, events: Array) -> SameIds:
        """These events, and all that share an id with one of them."""
        if not len(self._id_table):
            return SameIds(events, np.arange(len(events)))
        members = np.empty(self.size, np.int64)
        id_numbers = np.empty(self.size, np.int64)
        size = list_same_ids(events, self._next_with_id, self._visited, members, id_numbers)
        return SameIds(members[:size], id_numbers[:size])

    def compact(self, keep: Array) -> None:
        """Forget the events for which `keep` is false, which changes the positions of the others.

        Items keep their numbers, unless most are unused: then `vocabulary` is replaced.
        """
        self._clear_indexes()
        has_ids = bool(self._ids[: self.size].any())
        rows = self._keep_columns(np.flatnonzero(keep))
        new_items = self._forget_unused_items(rows)
        self._clear_arena()
        self.reserve(int(rows.lengths.sum()))
        for first in range(0, self.size, EVENTS_AT_ONCE):
            self._store_rows(first, rows.take(slice(first, first + EVENTS_AT_ONCE)), new_items)
        if len(self.segment_numbers) > 1:
            self._forget_unused_segments()
        if len(self.source_table) > 1:
            sources = self.sources[: self.size]
            sources[:] = self.source_table.keep(np.flatnonzero(np.bincount(sources)))[sources]
        self._index_times(0)
        if has_ids:
            self._index_ids(0)

    def _keep_columns(self, events: Array) -> Rows:
        """Copy one column at a time, which bounds the peak of memory. Returns the events' rows in the old arena."""
        rows = self.rows(events)
        for column in _COLUMNS:
            old = getattr(self, column)
            new = grown(old[:0], 0, len(events))
            if old[: self.size].any():
                old.take(events, axis=0, out=new[: len(events)], mode="clip")
            setattr(self, column, new)
        self.size = len(events)
        return rows

    def _forget_unused_items(self, rows: Rows) -> Array:
        """Returns each item's new number."""
        names = self.vocabulary.names
        used = np.flatnonzero(count_items(rows, len(names)))
        new_items = np.arange(len(names), dtype=np.int32)
        if len(names) > 2 * (len(used) + len(self.item_mapper.level_items)) + _SPARE_NAMES:
            self.vocabulary = Vocabulary(self.item_mapper)
            new_items[used] = self.vocabulary.numbers_of([names[item] for item in used.tolist()])
        return new_items

    def _forget_unused_segments(self) -> None:
        names = list(self.segment_numbers)
        segments = self.segments[: self.size]
        used = np.flatnonzero(np.bincount(segments))
        self.segment_numbers = {"": 0}
        new_numbers = np.zeros(len(names), np.int32)
        new_numbers[used] = numbered((names[number] for number in used), self.segment_numbers)
        segments[:] = new_numbers[segments]
