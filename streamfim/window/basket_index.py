"""The baskets of one window, kept up to date as events arrive and the window moves.

Each event of the log has a slot here, and an order's basket lies in the slot of one of its events. A basket that
equals that event shares its row. A move empties and fills only the slots of the ids that it touches, so it costs what
has changed.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.formats.encoded_events import UNDATED
from streamfim.mining.baskets import Baskets, add_counts, count_items
from streamfim.mining.jit import kernel
from streamfim.mining.shards.view import BasketFacts
from streamfim.window.arena import RowPlaces, as_one_row, packed
from streamfim.window.baskets import FLAG_COMBINATIONS, HAS_BASKET, UNITED, OrderBaskets, baskets_of
from streamfim.window.bounds import Reach, TimeRange
from streamfim.window.census import Census
from streamfim.window.columns import LogColumn, padded
from streamfim.window.delta import BasketDelta, SegmentedRows, Slide
from streamfim.window.event_log import EVENTS_AT_ONCE, EventLog, distinct_events, renumbered
from streamfim.window.orders import group_orders
from streamfim.window.segment_index import SegmentIndex

_COUNTS_A_BASKET = 12  # a segment's item counts are kept up to date if it has a basket for every so many items


class _LazyBaskets(Baskets):
    """A view's baskets, whose rows are looked up only for an algorithm that reads them."""

    def __init__(self, names: list[str], find_rows: Callable[[], Rows], item_counts: Array, size: int) -> None:
        self.names = names
        self.item_counts = item_counts
        self._find_rows = find_rows
        self._size = size

    @cached_property
    def rows(self) -> Rows:  # type: ignore[override]
        return self._find_rows()

    def copy(self) -> Baskets:
        return Baskets.of_rows(self.names, self.rows, self.item_counts, len(self))


class BasketIndex:
    """One window over an event log: its baskets, and their counts by item and by segment."""

    def __init__(self, log: EventLog) -> None:
        self.size = 0
        self._log = log
        self._reach = Reach(0, 0, 0, 0)
        self._slide = Slide(0)
        self._changes = 0  # rises whenever the baskets or their items' numbers change
        self._flags = log.columns.add(np.uint8)  # by slot
        self._customers = log.columns.add(np.uint64)
        self._days = log.columns.add(np.int32)
        self._united = log.add_row_column()
        self._by_segment = SegmentIndex(log.columns)
        self._flag_counts = np.zeros(FLAG_COMBINATIONS, np.int64)
        self._item_counts = np.zeros(0, np.int64)
        self._segment_item_counts: dict[str, Array] = {}  # of the large segments that have been asked for

    def move(self, reach: Reach, arrived: Sequence[Array] = (), retracted: Sequence[Array] = ()) -> None:
        """Take this reach, and catch up with the events that the log has gained and retracted since the last move."""
        log = self._log
        self._item_counts = padded(self._item_counts, len(log.vocabulary.names))
        may_count = [self._may_count(events, reach) for events in arrived]
        touched = distinct_events(*self._crossed(reach), *may_count, *retracted)
        self._reach = reach
        for first in range(0, len(touched), EVENTS_AT_ONCE):
            same_ids = log.with_same_ids(touched[first : first + EVENTS_AT_ONCE])
            removed = self._empty_slots(same_ids.events)
            added = self._fill_slots(baskets_of(log, group_orders(log, same_ids, reach)))
            self._record(BasketDelta(added, removed))

    def renumber(self, new_items: Array) -> None:
        """Follow the log, which has given its items these new numbers."""
        self._item_counts = renumbered(self._item_counts, new_items, len(self._log.vocabulary.names))
        self._segment_item_counts = {}
        self._slide.drop_deltas()
        self._changes += 1

    def take_slide(self) -> Slide:
        """Hand on what the moves since the last call have changed."""
        slide = self._slide
        self._slide = Slide(self.size)
        return slide

    def _crossed(self, new: Reach) -> list[Array]:
        """The events whose time one of the bounds passes on its way to the new reach."""
        passed = sorted(TimeRange(min(pair), max(pair)) for pair in zip(self._reach, new, strict=True))
        crossed = []
        covered = passed[0].start
        for start, end in passed:
            if end > max(start, covered):
                crossed.append(self._log.within(TimeRange(max(start, covered), end)))
                covered = end
        return crossed

    def _may_count(self, events: Array, reach: Reach) -> Array:
        times = self._log.times[events]
        is_due = (times < reach.retractions_until) | (self._log.kinds[events] & UNDATED > 0)
        may_count: Array = events[(times >= reach.start) & is_due]
        return may_count

    def _empty_slots(self, slots: Array) -> SegmentedRows:
        slots = slots[self._flags[slots] > 0]
        flags = self._flags[slots]
        with_baskets = slots[flags & HAS_BASKET > 0]
        removed = self._copy_baskets(with_baskets)
        self._flag_counts -= np.bincount(flags, minlength=FLAG_COMBINATIONS)
        self._by_segment.remove(with_baskets)
        self._united.drop(slots[flags & UNITED > 0])
        self._flags[slots] = 0
        return removed

    def _fill_slots(self, baskets: OrderBaskets) -> SegmentedRows:
        slots, segments, flags, united, customers, days = baskets
        has_basket = flags & HAS_BASKET > 0
        self._flags[slots] = flags
        self._customers[slots] = customers
        self._days[slots] = days
        self._united.put(slots[flags & UNITED > 0], united)
        self._by_segment.add(slots[has_basket], segments[has_basket])
        self._flag_counts += np.bincount(flags, minlength=FLAG_COMBINATIONS)
        return self._copy_baskets(slots[has_basket])

    def _copy_baskets(self, slots: Array) -> SegmentedRows:
        segments = self._by_segment.segments[slots]
        spans = {}
        if segments.any():
            names = self._log.segment_numbering.keys
            small_keys = segments.astype(np.min_scalar_type(len(names)))  # these are sorted by radix
            slots = slots[np.argsort(small_keys, kind="stable")]
            counts = np.bincount(segments)
            ends = np.cumsum(counts).tolist()
            present = (np.flatnonzero(counts[1:]) + 1).tolist()
            spans = {names[number]: slice(ends[number - 1], ends[number]) for number in present}
        return SegmentedRows(packed(self._rows_in([slots], len(slots))), spans, self._customers[slots])

    def _record(self, delta: BasketDelta) -> None:
        """Bring the counts up to a step, and add it to the slide."""
        kept_counts = self._segment_item_counts
        for baskets, sign in ((delta.added, 1), (delta.removed, -1)):
            self.size += sign * baskets.rows.size
            self._changes += baskets.rows.size
            add_counts(as_one_row(baskets.rows), self._item_counts, sign)
            for segment in kept_counts.keys() & baskets.spans.keys():
                if self._is_large(segment, slack=2):
                    kept_counts[segment] = add_counts(baskets.of(segment), self._kept_counts(segment), sign)
                else:
                    del kept_counts[segment]
        self._slide.record(delta)

    def baskets(self, segment: str | None = None) -> Baskets:
        """The baskets of one segment, or with None all of them. Neither costs a pass over the window.

        Their rows are looked up when they are first read, which must be before the window next changes. Rows that have
        been read stay valid, and so does a `copy`.
        """
        names = self._log.vocabulary.names
        find_rows = partial(self._lend_rows, segment, self._changes)
        if segment is None:
            return _LazyBaskets(names, find_rows, self._item_counts.copy(), self.size)
        if segment in self._segment_item_counts:
            return _LazyBaskets(names, find_rows, self._kept_counts(segment).astype(np.int64), self.size_of(segment))
        rows = find_rows()
        item_counts = count_items(rows, len(self._item_counts))
        if self._is_large(segment):
            self._segment_item_counts[segment] = item_counts.astype(np.int32)
        return Baskets.of_rows(names, rows, item_counts, rows.size)

    def _is_large(self, segment: str, slack: int = 1) -> bool:
        """Whether a count for each item of the catalogue takes little memory, beside the segment's baskets."""
        return slack * _COUNTS_A_BASKET * self.size_of(segment) > len(self._item_counts)

    def _kept_counts(self, segment: str) -> Array:
        return padded(self._segment_item_counts[segment], len(self._item_counts))

    def facts(self, segment: str | None = None) -> BasketFacts:
        """What else is known of the rows that `baskets` gives. It must be read before the window next changes."""
        return BasketFacts(
            customers=partial(self._column_of, self._customers, segment, self._changes),
            days=partial(self._column_of, self._days, segment, self._changes),
        )

    def _column_of(self, column: LogColumn, segment: str | None, changes: int) -> Array:
        values = np.empty(self.size if segment is None else self.size_of(segment), column.values.dtype)
        size = 0
        for slots in self._slots(segment, changes):
            size = _copy_of_baskets(slots, self._flags.values, column.values, values, size)
        return values

    def _lend_rows(self, segment: str | None, changes: int) -> Rows:
        rows = self._rows_in(self._slots(segment, changes), self.size if segment is None else self.size_of(segment))
        return Rows(rows.starts, rows.ends, self._log.arena.lend())

    def _slots(self, segment: str | None, changes: int) -> Iterable[Array]:
        """Batches of slots among which are those of the segment's baskets, as they were after so many changes."""
        if changes != self._changes:
            raise RuntimeError("the window has moved since these baskets were taken")
        return self._log.by_arrival() if segment is None else [self._by_segment.slots_of(self._number(segment))]

    def _rows_in(self, batches: Iterable[Array], baskets: int) -> Rows:
        """The baskets in some batches of slots, which hold so many, where they lie in the arena."""
        starts = np.empty(baskets, np.int64)
        ends = np.empty(baskets, np.int64)
        size = 0
        for slots in batches:
            size = _find_baskets(
                slots, self._flags.values, self._log.rows.places(), self._united.places(), starts, ends, size
            )
        return Rows(starts, ends, self._log.arena.items)

    def census(self) -> Census:
        """The window's figures, as they are now."""
        sizes = zip(self._log.segment_numbering.keys, self._by_segment.sizes.tolist(), strict=False)
        return Census(self.size, {name: size for name, size in sizes if name and size}, self._flag_counts.copy())

    def size_of(self, segment: str) -> int:
        """The number of baskets of one segment."""
        return self._by_segment.size_of(self._number(segment))

    def _number(self, segment: str) -> int:
        return self._log.segment_numbering.numbers.get(segment, 0)


@kernel
def _copy_of_baskets(slots: Array, flags: Array, column: Array, values: Array, size: int) -> int:
    """Append the value of each slot that has a basket, after the first `size`. Returns the new size."""
    for slot in slots:
        if flags[slot] & HAS_BASKET:
            values[size] = column[slot]
            size += 1
    return size


@kernel
def _find_baskets(
    slots: Array, flags: Array, events: RowPlaces, united: RowPlaces, starts: Array, ends: Array, size: int
) -> int:
    """Append the bounds of each slot's basket, if it has one, after the first `size`. Returns the new size."""
    for slot in slots:
        if flags[slot] & HAS_BASKET:
            is_united = flags[slot] & UNITED
            starts[size] = united.starts[slot] if is_united else events.starts[slot]
            ends[size] = starts[size] + (united.lengths[slot] if is_united else events.lengths[slot])
            size += 1
    return size
