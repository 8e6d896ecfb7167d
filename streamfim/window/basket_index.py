"""The baskets of one window, kept up to date as events arrive and the window moves.

Each event of the log has a slot here, and an order's basket lies in the slot of one of its events.
A move empties and fills only the slots of the ids that it touches, so it costs what has changed.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.formats.encoded_events import UNDATED
from streamfim.mining.baskets import Baskets, add_counts, count_items
from streamfim.window.baskets import (
    FLAG_COMBINATIONS,
    GROWN_LATE,
    HAD_IGNORED_ITEMS,
    JOINED_LATE,
    TOO_LARGE,
    OrderBaskets,
    baskets_of,
)
from streamfim.window.bounds import TimeRange
from streamfim.window.delta import BasketDelta, SegmentedRows, Slide
from streamfim.window.event_log import EVENTS_AT_ONCE, EventLog, grown
from streamfim.window.orders import Reach, group_orders
from streamfim.window.reused_ids import refuse_reuse, reuse_warnings
from streamfim.window.warnings import WindowWarning


class LeftOut(NamedTuple):
    """How many orders the basket settings have touched."""

    with_ignored_items: int
    too_large: int


class _SlotBaskets(Baskets):
    """A window's baskets in their slots. Empty slots are taken out only for an algorithm that reads the rows."""

    def __init__(self, names: list[str], slots: Rows, item_counts: Array, size: int) -> None:
        self.names = names
        self.item_counts = item_counts
        self._slots = slots
        self._size = size

    @cached_property
    def rows(self) -> Rows:  # type: ignore[override]
        is_mostly_full = self._slots.size < 1.3 * len(self)
        return self._slots if is_mostly_full else self._slots.take(self._slots.ends > self._slots.starts)


class BasketIndex:
    """One window over an event log: its baskets, and their counts by item and by segment."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._slide = Slide(0)
        self.clear()

    def clear(self) -> None:
        """Forget the baskets, before the log is compacted. `rebuild` must follow."""
        self._slide.copy_items()
        self.size = 0
        self._reach = Reach(0, 0, 0, 0)
        self._seen = 0  # events of the log
        self._starts = np.zeros(0, np.int64)  # by slot: where its basket lies in the log's arena
        self._ends = np.zeros(0, np.int64)
        self._segments = np.zeros(0, np.int32)
        self._flags = np.zeros(0, np.uint8)
        self._flag_counts = np.zeros(FLAG_COMBINATIONS, np.int64)
        self._item_counts = np.zeros(0, np.int64)
        self._segment_sizes = np.zeros(0, np.int64)
        self._by_segment: SegmentedRows | None = None

    def rebuild(self, reach: Reach, is_renumbered: bool) -> None:
        """Find the same baskets again in a compacted log. That is no change, so the slide does not show it."""
        slide = self.take_slide()
        self.move(reach)
        self._slide = slide
        if is_renumbered:
            slide.drop_deltas()

    def move(self, reach: Reach, retracted: Sequence[Array] = ()) -> None:
        """Catch up with the log, in which some events may have been retracted, and take this reach."""
        log = self._log
        self._make_room()
        touched = np.concatenate([*self._crossed(reach), self._arrived(reach)])
        if retracted:
            touched = np.unique(np.concatenate([touched, *retracted]))
        self._reach = reach
        self._seen = log.size
        self._by_segment = None
        for first in range(0, len(touched), EVENTS_AT_ONCE):
            same_ids = log.with_same_ids(touched[first : first + EVENTS_AT_ONCE])
            removed = self._empty_slots(same_ids.events)
            added = self._fill_slots(baskets_of(log, group_orders(log, same_ids, reach)))
            self._slide.record(BasketDelta(added, removed))

    def take_slide(self) -> Slide:
        """Hand on what the moves since the last call have changed."""
        slide = self._slide
        self._slide = Slide(self.size)
        return slide

    def _make_room(self) -> None:
        log = self._log
        self._starts = grown(self._starts, self._seen, log.size)
        self._ends = grown(self._ends, self._seen, log.size)
        self._segments = grown(self._segments, self._seen, log.size)
        self._flags = grown(self._flags, self._seen, log.size)
        self._item_counts = _padded(self._item_counts, len(log.vocabulary.names))
        self._segment_sizes = _padded(self._segment_sizes, len(log.segment_numbers))

    def _crossed(self, new: Reach) -> list[Array]:
        """The events seen so far whose time one of the bounds passes on its way to the new reach, each once."""
        passed = sorted(TimeRange(min(pair), max(pair)) for pair in zip(self._reach, new, strict=True))
        crossed = []
        covered = passed[0].start
        for start, end in passed:
            if end > max(start, covered):
                crossed.append(self._log.within(TimeRange(max(start, covered), end), self._seen))
                covered = end
        return crossed

    def _arrived(self, reach: Reach) -> Array:
        """The events that are new in the log, and may count."""
        arrived = slice(self._seen, self._log.size)
        times = self._log.times[arrived]
        is_due = (times < reach.retractions_until) | (self._log.kinds[arrived] & UNDATED > 0)
        return self._seen + np.flatnonzero((times >= reach.start) & is_due)

    def _empty_slots(self, slots: Array) -> SegmentedRows:
        removed = self._tally(slots, -1)
        self._ends[slots] = self._starts[slots]
        self._flags[slots] = 0
        return removed

    def _fill_slots(self, baskets: OrderBaskets) -> SegmentedRows:
        slots = baskets.first_events
        self._starts[slots] = baskets.rows.starts
        self._ends[slots] = baskets.rows.ends
        self._flags[slots] = baskets.flags
        if len(self._log.segment_numbers) > 1:  # without segments the column stays unwritten, and takes no memory
            self._segments[slots] = baskets.segments
        return self._tally(slots, 1)

    def _tally(self, slots: Array, sign: int) -> SegmentedRows:
        """Add the slots' baskets to every count, or subtract them. Returns those baskets."""
        log = self._log
        self._flag_counts += sign * np.bincount(self._flags[slots], minlength=FLAG_COMBINATIONS)
        slots = slots[self._ends[slots] > self._starts[slots]]
        rows = Rows(self._starts[slots], self._ends[slots], log.arena)
        segments = self._segments[slots]
        add_counts(rows, self._item_counts, sign)
        self._segment_sizes += sign * np.bincount(segments, minlength=len(self._segment_sizes))
        self.size += sign * len(slots)
        return SegmentedRows(rows, segments, log.segment_numbers)

    def baskets(self, segment: str | None = None) -> Baskets:
        """The baskets of one segment, or with None all of them. They are valid until the next move; `copy` lasts.

        The first segment costs a pass over the window, and each further one only its own size.
        """
        names = self._log.vocabulary.names
        if segment is None:
            return _SlotBaskets(names, self._slots().rows, self._item_counts.copy(), self.size)
        self._by_segment = self._by_segment or self._slots()
        slots = self._by_segment.of(segment)
        rows = slots.take(slots.ends > slots.starts)
        return Baskets.of_rows(names, rows, count_items(rows, len(self._item_counts)), rows.size)

    def _slots(self) -> SegmentedRows:
        log = self._log
        covering = log.covering(TimeRange(self._reach.start, self._reach.end))
        slots = slice(covering.start, min(covering.stop, self._seen))
        rows = Rows(self._starts[slots], self._ends[slots], log.arena)
        return SegmentedRows(rows, self._segments[slots], log.segment_numbers)

    def segment_sizes(self) -> dict[str, int]:
        """The number of baskets of each segment that has some, the largest first."""
        sizes = zip(self._log.segment_numbers, self._segment_sizes.tolist(), strict=False)
        ranked = sorted((-size, name) for name, size in sizes if name and size)
        return {name: -size for size, name in ranked}

    def size_of(self, segment: str) -> int:
        """The number of baskets of one segment."""
        number = self._log.segment_numbers.get(segment, len(self._segment_sizes))
        return int(self._segment_sizes[number]) if number < len(self._segment_sizes) else 0

    def left_out(self) -> LeftOut:
        """What --ignore-item and --max-basket-size have done."""
        return LeftOut(self._count_flag(HAD_IGNORED_ITEMS), self._count_flag(TOO_LARGE))

    def warnings(self) -> list[WindowWarning]:
        """What is suspicious about the events' ids."""
        return reuse_warnings(self._count_flag(JOINED_LATE), self.size)

    def refuse_reused_ids(self) -> None:
        """Raise InputError if most ids seem to stand for another order each day."""
        refuse_reuse(self._count_flag(GROWN_LATE), self.size + self._count_flag(TOO_LARGE))

    def _count_flag(self, flag: int) -> int:
        has_flag = np.arange(FLAG_COMBINATIONS) & flag > 0
        return int(self._flag_counts[has_flag].sum())


def _padded(counts: Array, size: int) -> Array:
    return counts if len(counts) == size else np.pad(counts, (0, size - len(counts)))
