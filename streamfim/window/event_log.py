"""The events in memory, in the order of their arrival.

Items are numbers, and lie in one arena that is only ever appended to, so rows that were handed out
stay valid. Events with the same id form a ring.
"""

from collections.abc import Sequence

import numpy as np

from streamfim.core.rows import Array, Rows, spread
from streamfim.formats.encoded_events import EncodedEvents, numbered
from streamfim.mining.baskets import count_items
from streamfim.window.grouping import copy_rows, link_ids, walk_rings
from streamfim.window.item_mapper import ItemMapper

SLICE = 1 << 19  # events handled at a time, which bounds temporary arrays
_BLOCK = 4096  # events that share an oldest and a newest time
_COLUMNS = ("times", "segments", "cancels", "_ids", "_starts", "_lengths")


def grown(array: Array, used: int, needed: int) -> Array:
    """The array with room for `needed` elements. Room that is never written takes no memory."""
    if needed <= len(array):
        return array
    larger = np.zeros((2 * needed, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


class Vocabulary:
    """Item names by number, and the items that each is mined as."""

    def __init__(self, item_mapper: ItemMapper) -> None:
        self.names: list[str] = []
        self.meanings = Rows.from_lists([])
        self._numbers: dict[str, int] = {}
        self._shaper = item_mapper

    def number(self, names: Sequence[str]) -> Array:
        try:
            return np.fromiter(map(self._numbers.__getitem__, names), np.int32, len(names))
        except KeyError:
            numbers = self._enter(names)
        if self._shaper.changes_items:
            meanings: list[list[int]] = []
            while (item := self.meanings.size + len(meanings)) < len(self.names):  # a meaning may be new too
                meanings.append(self._enter(self._shaper.meanings(self.names[item])).tolist())
            self.meanings = Rows.join([self.meanings, Rows.from_lists(meanings)])
        else:
            self.meanings = Rows.from_matrix(np.arange(len(self.names))[:, None])
        return numbers

    def _enter(self, names: Sequence[str]) -> Array:
        self.names += [name for name in dict.fromkeys(names) if name not in self._numbers]
        return numbered(names, self._numbers)


class Log:
    def __init__(self, item_mapper: ItemMapper) -> None:
        self.item_mapper = item_mapper
        self.vocabulary = Vocabulary(item_mapper)
        self.segment_numbers = {"": 0}
        self.size = self.arena_end = self.event_items = 0
        self.arena = np.zeros(0, np.int32)
        self.times, self._starts = np.zeros((2, 0), np.int64)
        self.segments, self._lengths = np.zeros((2, 0), np.int32)
        self.cancels = np.zeros(0, bool)
        self._ids = np.zeros((0, 2), np.uint64)
        self._forget_order()

    def _forget_order(self) -> None:
        self._oldest, self._newest = np.zeros((2, 0), np.int64)
        self._rings, self._table = np.zeros((2, 0), np.int32)
        self._visited = np.zeros(0, bool)

    def append(self, entries: EncodedEvents) -> None:
        first = self.size
        last = self.size + len(entries)
        metadata = entries.metadata
        for column in _COLUMNS:
            setattr(self, column, grown(getattr(self, column), first, last))
        self.times[first:last] = metadata.times
        self.cancels[first:last] = metadata.cancels
        if any(entries.segment_names):
            self.segments[first:last] = numbered(entries.segment_names, self.segment_numbers)[metadata.segments]
        has_ids = bool(metadata.ids.any())
        if has_ids:
            self._ids[first:last] = metadata.ids
        self._store_rows(first, entries.rows, self.vocabulary.number(entries.names))
        self.size = last
        self._put_in_order(first, has_ids or len(self._table) > 0)

    def reserve(self, items: int) -> None:
        self.arena = grown(self.arena, self.arena_end, self.arena_end + items + 1)

    def _store_rows(self, first: int, rows: Rows, new_items: Array) -> None:
        self.reserve(int(rows.lengths.sum()))
        bounds = np.full(rows.size + 1, self.arena_end)
        copy_rows(rows, new_items, np.full(len(new_items), -1), self.arena, self.arena_end, bounds[1:])
        self._starts[first : first + rows.size] = bounds[:-1]
        self._lengths[first : first + rows.size] = np.diff(bounds)
        self.event_items += int(bounds[-1]) - self.arena_end
        self.arena_end = int(bounds[-1])

    def _put_in_order(self, first: int, has_ids: bool) -> None:
        block = first // _BLOCK
        times = self.times[block * _BLOCK : self.size]
        starts = np.arange(0, len(times), _BLOCK)
        self._oldest = np.concatenate([self._oldest[:block], np.minimum.reduceat(times, starts)])
        self._newest = np.concatenate([self._newest[:block], np.maximum.reduceat(times, starts)])
        if has_ids:
            if len(self._table) < 1.5 * self.size:
                self._table = np.zeros(1 << (2 * self.size).bit_length(), np.int32)
                first = 0
            self._rings, self._visited = grown(self._rings, first, self.size), grown(self._visited, 0, self.size)
            link_ids(self._ids, first, self.size, self._table, self._rings)

    def rows(self, events: Array) -> Rows:
        starts = self._starts[events]
        return Rows(starts, starts + self._lengths[events], self.arena)

    def blocks(self, start: int, end: int) -> Array:
        """The first event of each block that may hold a time from `start` up to `end`."""
        return np.flatnonzero((self._newest >= start) & (self._oldest < end) & (start < end)) * _BLOCK

    def reach(self, start: int, end: int) -> slice:
        """A run of events that holds all those from `start` up to `end`."""
        blocks = self.blocks(start, end)
        return slice(int(blocks[0]), min(int(blocks[-1]) + _BLOCK, self.size)) if len(blocks) else slice(0, 0)

    def between(self, start: int, end: int, first: int, last: int) -> Array:
        """The events from `first` up to `last` whose time is from `start` up to `end`."""
        blocks = self.blocks(start, end)
        starts = blocks.clip(first, last)
        ends = (blocks + _BLOCK).clip(first, last)
        events = spread(starts, ends - starts)
        times = self.times[events]
        inside: Array = events[(times >= start) & (times < end)]
        return inside

    def with_same_ids(self, events: Array) -> tuple[Array, Array]:
        """The events and all that share an id with one, ring by ring, and a number for the ring of each."""
        if not len(self._table):
            return events, np.arange(len(events))
        members, rings = np.empty((2, self.size), np.int64)
        size = walk_rings(events, self._rings, self._visited, members, rings)
        return members[:size], rings[:size]

    def compact(self, keep: Array) -> None:
        """Forget the other events, a column at a time. Items are renumbered only once most names are unused."""
        self._forget_order()
        events = np.flatnonzero(keep)
        has_ids = bool(self._ids[: self.size].any())
        rows = self.rows(events)
        self.size = len(events)
        for column in _COLUMNS:
            old = getattr(self, column)
            new = grown(old[:0], 0, self.size)
            if old[: len(keep)].any():
                old.take(events, axis=0, out=new[: self.size], mode="clip")
            setattr(self, column, new)
        del events, old
        names = self.vocabulary.names
        used = np.flatnonzero(count_items(rows, len(names)))
        new_items = np.arange(len(names), dtype=np.int32)
        if len(names) > 2 * (len(used) + len(self.item_mapper.level_items)) + 1000:
            self.vocabulary = Vocabulary(self.item_mapper)
            new_items[used] = self.vocabulary.number([names[item] for item in used.tolist()])
        self.arena = np.zeros(0, np.int32)
        self.arena_end = 0
        self.event_items = 0
        self.reserve(int(rows.lengths.sum()))
        for first in range(0, self.size, SLICE):
            self._store_rows(first, rows.take(slice(first, first + SLICE)), new_items)
        if len(self.segment_numbers) > 1:
            self._forget_unused_segments()
        self._put_in_order(0, has_ids)

    def _forget_unused_segments(self) -> None:
        names = list(self.segment_numbers)
        segments = self.segments[: self.size]
        used = np.flatnonzero(np.bincount(segments))
        new_numbers = np.zeros(len(names), np.int32)
        self.segment_numbers = {"": 0}
        new_numbers[used] = numbered((names[at] for at in used), self.segment_numbers)
        segments[:] = new_numbers[segments]
