"""The baskets of a span of time. This is the one query that defines them:

take the events whose time is in [start, end); group them by (segment, id); drop the groups that are
cancelled; a group's basket is the union of its items; drop empty baskets.

A basket is kept in the slot of one of its events, so a move costs only the ids that it touches.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.core.text import counted
from streamfim.mining.baskets import Baskets, add_counts
from streamfim.window.event_log import SLICE, Log, grown
from streamfim.window.grouping import Unions, unite

_HAD_IGNORED = 1
_TOO_LARGE = 2
_ID_REUSED = 4  # marks on a slot
_REUSE_MS = 12 * 3_600_000  # an order's lines come closer together than this
_SEGMENT_BITS = 0xFFFFFFFF


class Moved(NamedTuple):
    """Baskets that came or went."""

    rows: Rows
    segments: Array


class _SlotBaskets(Baskets):
    """Valid until the span moves. The slots are sifted only for an algorithm that reads them."""

    def __init__(self, names: list[str], slots: Rows, item_counts: Array, size: int) -> None:
        self.names = names
        self._slots = slots
        self.item_counts = item_counts
        self._size = size

    @cached_property
    def rows(self) -> Rows:  # type: ignore[override]
        mostly_full = self._slots.size < 1.3 * len(self)
        return self._slots if mostly_full else self._slots.take(self._slots.ends > self._slots.starts)


class Span:
    def __init__(self, log: Log) -> None:
        self._log = log
        self.clear()

    def clear(self) -> None:
        self.start = self.end = self._horizon = self.size = self._seen = 0
        self._starts, self._ends, self._item_counts, self._segment_sizes = np.zeros((4, 0), np.int64)
        self._marks = np.zeros(0, np.uint8)
        self._mark_counts = np.zeros(8, np.int64)

    def move(self, start: int, end: int, horizon: int, hear: Callable[[Moved, Moved], None] | None = None) -> None:
        """Catch up with the log and take these bounds. `hear` gets the baskets added and removed.

        Cancels count up to `horizon`, which is later than `end` for a span that is only a part of a window.
        """
        log = self._log
        seen = self._seen
        end = max(start, end)
        self._starts, self._ends, self._marks = (
            grown(column, seen, log.size) for column in (self._starts, self._ends, self._marks)
        )
        self._item_counts = _padded(self._item_counts, len(log.vocabulary.names))
        self._segment_sizes = _padded(self._segment_sizes, len(log.segment_numbers))
        left = [(self.start, min(start, self.end)), (max(end, self.start), self.end)]
        entered = [(start, min(self.start, end)), (max(self.end, start), end)]
        touched = [log.between(*times, 0, seen) for times in left + entered if times[0] < times[1]]
        if horizon > end:
            newly_due = log.between(max(end, self._horizon), horizon, 0, seen)
            later = np.concatenate([newly_due, log.between(end, horizon, seen, log.size)])
            touched.append(later[log.cancels[later]])
        events = np.concatenate([*touched, log.between(start, end, seen, log.size)])
        self.start = start
        self.end = end
        self._horizon = horizon
        self._seen = log.size
        for first in range(0, len(events), SLICE):
            members, rings = log.with_same_ids(events[first : first + SLICE])
            removed = self._empty(members)
            added = self._fill(*self._grouped(members, rings))
            if hear and (added.rows.size or removed.rows.size):
                hear(added, removed)

    def _empty(self, slots: Array) -> Moved:
        removed = self._count(slots, -1)
        self._ends[slots] = self._starts[slots]
        self._marks[slots] = 0
        return removed

    def _count(self, slots: Array, sign: int) -> Moved:
        self._mark_counts += sign * np.bincount(self._marks[slots], minlength=8)
        slots = slots[self._ends[slots] > self._starts[slots]]
        moved = Moved(Rows(self._starts[slots], self._ends[slots], self._log.arena), self._log.segments[slots])
        add_counts(moved.rows, self._item_counts, sign)
        self._segment_sizes += sign * np.bincount(moved.segments, minlength=len(self._segment_sizes))
        self.size += sign * len(slots)
        return moved

    def _grouped(self, members: Array, rings: Array) -> tuple[Array, Array]:
        """The events that count, group by group, and where each group starts among them."""
        log = self._log
        times = log.times[members]
        inside = (times >= self.start) & ((times < self.end) | log.cancels[members] & (times < self._horizon))
        members = members[inside]
        keys = rings[inside] << 32 | log.segments[members]
        if len(cancelled := keys[log.cancels[members]]):
            standing = ~(np.isin(keys, cancelled) | np.isin(keys & ~_SEGMENT_BITS, cancelled))
            members = members[standing]
            keys = keys[standing]
        order = np.argsort(keys, kind="stable")
        return members[order], np.flatnonzero(np.diff(keys[order], prepend=-1))

    def _fill(self, members: Array, groups: Array) -> Moved:
        log = self._log
        slots = members[groups]
        rows = log.rows(members)
        marks = np.zeros(len(slots), np.uint8)
        sizes = rows.lengths
        if len(slots) < len(members) or log.item_mapper.changes_items:
            unions = Unions(*np.empty((4, len(slots)), np.int64))
            meanings = log.vocabulary.meanings
            log.reserve(int(rows.lengths.sum() * meanings.lengths.max(initial=0)))
            rows = rows._replace(items=log.arena)
            bounds = np.append(groups, len(members))
            log.arena_end = unite(rows, bounds, meanings, np.full((meanings.size, 2), -1), log.arena_end, unions)
            rows = Rows(unions.starts, unions.ends, log.arena)
            times = log.times[members]
            sizes = unions.kept
            marks[unions.ignored > 0] |= _HAD_IGNORED
            marks[np.maximum.reduceat(times, groups) - np.minimum.reduceat(times, groups) > _REUSE_MS] |= _ID_REUSED
        if limit := log.item_mapper.settings.max_basket_size:
            too_large = sizes > limit
            marks[too_large] |= _TOO_LARGE
            rows.ends[too_large] = rows.starts[too_large]
        self._starts[slots] = rows.starts
        self._ends[slots] = rows.ends
        self._marks[slots] = marks
        return self._count(slots, 1)

    def _slots(self) -> tuple[Rows, slice]:
        reach = self._log.reach(self.start, self.end)
        reach = slice(reach.start, min(reach.stop, self._seen))
        return Rows(self._starts[reach], self._ends[reach], self._log.arena), reach

    def baskets(self) -> Baskets:
        """Valid until the next move; `copy` makes them last."""
        return _SlotBaskets(self._log.vocabulary.names, self._slots()[0], self._item_counts.copy(), self.size)

    def segment_sizes(self) -> dict[str, int]:
        """The segments that have baskets, the largest first."""
        sizes = zip(self._log.segment_numbers, self._segment_sizes.tolist(), strict=False)
        return dict(sorted(((name, size) for name, size in sizes if name and size), key=lambda p: (-p[1], p[0])))

    def size_of(self, segment: str) -> int:
        number = self._log.segment_numbers.get(segment, len(self._segment_sizes))
        return int(self._segment_sizes[number : number + 1].sum())

    def by_segment(self) -> Callable[[str], Baskets]:
        """One pass over the span, after which each segment's baskets cost only their own size."""
        slots, reach = self._slots()
        names = self._log.vocabulary.names
        numbers = self._log.segment_numbers
        rows_of = split(Moved(slots, self._log.segments[reach]), len(numbers))
        size = len(self._item_counts)

        def baskets(segment: str) -> Baskets:
            rows = rows_of(numbers.get(segment, len(numbers)))
            rows = rows.take(rows.ends > rows.starts)
            return Baskets.of_rows(names, rows, add_counts(rows, np.zeros(size, np.int64), 1), rows.size)

        return baskets

    def left_out(self) -> dict[str, int]:
        return {"ignored": self._marked(_HAD_IGNORED), "too_large": self._marked(_TOO_LARGE)}

    def warnings(self) -> list[str]:
        reused = self._marked(_ID_REUSED)
        if reused < max(10, self.size / 5):
            return []
        return [
            f"{counted(reused, 'id')} each join events that are over 12 hours apart. If ids start again each "
            "day, add the date with a second --id-field; if they identify no basket, give --id-field none."
        ]

    def _marked(self, mark: int) -> int:
        return int(self._mark_counts[np.arange(8) & mark > 0].sum())


def split(moved: Moved, segment_count: int) -> Callable[[int], Rows]:
    """A function that gives the rows of a segment number."""
    order = np.argsort(moved.segments.astype(np.min_scalar_type(segment_count)), kind="stable")
    bounds = np.concatenate([[0], np.cumsum(np.bincount(moved.segments, minlength=segment_count + 1))])
    return lambda number: moved.rows.take(order[bounds[number] : bounds[number + 1]])


def _padded(counts: Array, size: int) -> Array:
    return counts if len(counts) == size else np.pad(counts, (0, size - len(counts)))
