"""The baskets of one window, kept up to date as events arrive and the window moves.

Each event of the log has a slot here, and an order's basket lies in the slot of one of its events.
A move empties and fills only the slots of the ids that it touches, so it costs what has changed.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.core.text import counted
from streamfim.mining.baskets import Baskets, add_counts, count_items
from streamfim.window import orders
from streamfim.window.bounds import TimeRange
from streamfim.window.delta import BasketDelta, SegmentedRows, Slide
from streamfim.window.event_log import EVENTS_AT_ONCE, EventLog, grown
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
        self.size = 0
        self._bounds = TimeRange(0, 0)
        self._cancels_until = 0
        self._seen = 0  # events of the log
        self._starts = np.zeros(0, np.int64)  # by slot: where its basket lies in the log's arena
        self._ends = np.zeros(0, np.int64)
        self._flags = np.zeros(0, np.uint8)
        self._flag_counts = np.zeros(orders.FLAG_COMBINATIONS, np.int64)
        self._item_counts = np.zeros(0, np.int64)
        self._segment_sizes = np.zeros(0, np.int64)
        self._by_segment: SegmentedRows | None = None

    def rebuild(self, bounds: TimeRange, cancels_until: int, is_renumbered: bool) -> None:
        """Find the same baskets again in a compacted log. That is no change, so the slide does not show it."""
        slide = self.take_slide()
        self.move(bounds, cancels_until)
        self._slide = slide
        if is_renumbered:
            slide.drop_deltas()

    def move(self, bounds: TimeRange, cancels_until: int) -> None:
        """Catch up with the log and take these bounds.

        Cancels count up to `cancels_until`, which is after the end for a period that is only a part of a window.
        """
        log = self._log
        bounds = TimeRange(bounds.start, max(bounds))
        self._make_room()
        touched = self._touched_events(bounds, cancels_until)
        self._bounds = bounds
        self._cancels_until = cancels_until
        self._seen = log.size
        self._by_segment = None
        for first in range(0, len(touched), EVENTS_AT_ONCE):
            candidates = log.with_same_ids(touched[first : first + EVENTS_AT_ONCE])
            removed = self._empty_slots(candidates.events)
            standing = orders.group_orders(log, candidates, bounds, cancels_until)
            added = self._fill_slots(orders.baskets_of(log, standing))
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
        self._flags = grown(self._flags, self._seen, log.size)
        self._item_counts = _padded(self._item_counts, len(log.vocabulary.names))
        self._segment_sizes = _padded(self._segment_sizes, len(log.segment_numbers))

    def _touched_events(self, new: TimeRange, cancels_until: int) -> Array:
        """The events that start or stop counting with a move to the new bounds."""
        log = self._log
        old = self._bounds
        known = range(self._seen)
        arrived = range(self._seen, log.size)
        crossed = [*_outside(old, new), *_outside(new, old)]
        touched = [log.within(times, known) for times in crossed]
        if cancels_until > new.end:
            newly_due = log.within(TimeRange(max(new.end, self._cancels_until), cancels_until), known)
            later = np.concatenate([newly_due, log.within(TimeRange(new.end, cancels_until), arrived)])
            touched.append(later[log.cancels[later]])
        return np.concatenate([*touched, log.within(new, arrived)])

    def _empty_slots(self, slots: Array) -> SegmentedRows:
        removed = self._tally(slots, -1)
        self._ends[slots] = self._starts[slots]
        self._flags[slots] = 0
        return removed

    def _fill_slots(self, baskets: orders.OrderBaskets) -> SegmentedRows:
        slots = baskets.first_events
        self._starts[slots] = baskets.rows.starts
        self._ends[slots] = baskets.rows.ends
        self._flags[slots] = baskets.flags
        return self._tally(slots, 1)

    def _tally(self, slots: Array, sign: int) -> SegmentedRows:
        """Add the slots' baskets to every count, or subtract them. Returns those baskets."""
        log = self._log
        self._flag_counts += sign * np.bincount(self._flags[slots], minlength=orders.FLAG_COMBINATIONS)
        slots = slots[self._ends[slots] > self._starts[slots]]
        rows = Rows(self._starts[slots], self._ends[slots], log.arena)
        segments = log.segments[slots]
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
        covering = log.covering(self._bounds)
        slots = slice(covering.start, min(covering.stop, self._seen))
        rows = Rows(self._starts[slots], self._ends[slots], log.arena)
        return SegmentedRows(rows, log.segments[slots], log.segment_numbers)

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
        return LeftOut(self._count_flag(orders.HAD_IGNORED_ITEMS), self._count_flag(orders.TOO_LARGE))

    def warnings(self) -> list[WindowWarning]:
        """What is suspicious about the events' ids."""
        reused = self._count_flag(orders.ID_REUSED)
        if reused < max(10, self.size / 5):
            return []
        text = (
            f"{counted(reused, 'id')} each join events that are over 12 hours apart. If ids start again each "
            "day, add the date with a second --id-field; if they identify no basket, give --id-field none."
        )
        return [WindowWarning("reused ids", text)]

    def _count_flag(self, flag: int) -> int:
        has_flag = np.arange(orders.FLAG_COMBINATIONS) & flag > 0
        return int(self._flag_counts[has_flag].sum())


def _outside(times: TimeRange, other: TimeRange) -> list[TimeRange]:
    """The parts of `times` that lie before and after `other`."""
    before = TimeRange(times.start, min(other.start, times.end))
    after = TimeRange(max(other.end, times.start), times.end)
    return [part for part in (before, after) if part.start < part.end]


def _padded(counts: Array, size: int) -> Array:
    return counts if len(counts) == size else np.pad(counts, (0, size - len(counts)))
