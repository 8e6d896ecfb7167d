"""The event clock: what time it is for a stream, and how far back deletion may safely go.

Both follow the newest orders. An order counts once however many lines it has, and a cancel or delete does not count at
all. Both depend only on which orders there are, and not on the sequence in which they arrived.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from streamfim.core.rows import Array
from streamfim.core.times import DAY_MS, FOREVER
from streamfim.formats.encoded_events import PURCHASE, EncodedEvents
from streamfim.window.buckets import buckets_of

TRUSTED_RANK = 1_000  # deletion follows this newest order, so that wrong dates erase nothing
HANDFUL = 20  # the most orders that can wait beyond a gap
_WELL_FILLED = 50  # the fewest orders in a window that keeps them waiting
_OUTNUMBERED = 5  # and how many it must have for each of them
_NO_KEY = 0
_ORDER = np.dtype([("time", np.int64), ("key", np.uint64), ("offset", np.int64), ("source", object)])


class ClockGap(NamedTuple):
    """A whole window without an order, and the first order after it."""

    source: str
    offset: int
    time: int
    previous_time: int
    orders_after: int
    window: int  # the size of the window that fits into the gap


class NewestOrders(NamedTuple):
    """All that one shard knows of the time. The newest orders of a stream are among those of its shards."""

    orders: Array
    future_events: int


class _Arrivals(NamedTuple):
    """Purchases of one source. Those with the same key, other than _NO_KEY, are one order."""

    times: Array
    keys: Array
    offsets: Array
    source: str

    def take(self, which: Array) -> "_Arrivals":
        return _Arrivals(self.times[which], self.keys[which], self.offsets[which], self.source)


class EventClock:
    """Follows the newest order that is not in the future, and that is not one of a handful beyond a gap.

    A gap is as long as one of the windows. `time` can go back, when the orders before a gap arrive after those beyond
    it or a date is mended, but never behind `trusted_time`.
    """

    def __init__(self, windows: Sequence[int]) -> None:
        self.time: int | None = None
        self.waiting: ClockGap | None = None  # the orders beyond it do not move the clock yet
        self.least_mend = min(DAY_MS, max(windows) // 2)  # a date that is mended by less leaves the clock as it is
        self._windows = windows
        self._mended: Mapping[int, int] = {}
        self._dated = np.zeros(0, _ORDER)  # `_newest` with its dates mended
        self._newest = np.zeros(0, _ORDER)  # up to TRUSTED_RANK orders, by rising time
        self._future: list[_Arrivals] = []
        self._next_due = FOREVER
        self._shards_future_events = 0

    @classmethod
    def of_shards(cls, windows: Sequence[int], shards: Sequence[NewestOrders]) -> Self:
        """The clock that would have observed the events of all these shards. It is for reading and mending only."""
        self = cls(windows)
        self._shards_future_events = sum(shard.future_events for shard in shards)
        orders = np.concatenate([shard.orders for shard in shards])
        self._newest = orders[_newest_orders(orders["time"], orders["key"])]
        self._settle()
        return self

    def newest_orders(self) -> NewestOrders:
        """What `of_shards` needs from this clock."""
        return NewestOrders(self._newest, self.future_events)

    def keep_buckets(self, held: Array) -> None:
        """Forget the orders of the buckets for which `held` is false."""

        def are_held(times: Array, keys: Array, offsets: Array) -> Array:
            is_held: Array = held[buckets_of(_id_hashes(times, keys), offsets)]
            return is_held

        self._future = [due.take(are_held(due.times, due.keys, due.offsets)) for due in self._future]
        self._newest = self._newest[are_held(self._newest["time"], self._newest["key"], self._newest["offset"])]
        self._settle()

    @property
    def future_events(self) -> int:
        """The number of purchases whose time has not come."""
        return self._shards_future_events + sum(len(arrivals.times) for arrivals in self._future)

    @property
    def trusted_time(self) -> int | None:
        """A time that so many orders have reached that it cannot be a slip. None while there are too few."""
        return int(self._newest["time"][0]) if len(self._newest) == TRUSTED_RANK else None

    def observe(self, events: EncodedEvents, source: str, now: int) -> None:
        """Take note of some events. Those after `now` move the clock when `tick` reaches them."""
        metadata = events.metadata
        id_hashes = metadata.ids[:, 0]
        # An id that comes again on another day is another order, or ids that start again daily would stop deletion.
        keys = np.where(id_hashes, id_hashes + (metadata.times // DAY_MS).astype(np.uint64), _NO_KEY)
        arrivals = _Arrivals(metadata.times, keys, events.offsets, source)
        self._note(arrivals.take(metadata.kinds == PURCHASE), now)

    def tick(self, now: int) -> None:
        """Let the events whose time has come move the clock."""
        if now < self._next_due:
            return
        future = self._future
        self._future = []
        self._next_due = FOREVER
        for arrivals in future:
            self._note(arrivals, now)

    def _note(self, arrivals: _Arrivals, now: int) -> None:
        is_ahead = arrivals.times > now
        if is_ahead.any():
            self._future.append(arrivals.take(is_ahead))
            self._next_due = min(self._next_due, int(arrivals.times[is_ahead].min()))
            arrivals = arrivals.take(~is_ahead)
        if len(arrivals.times) and (self.trusted_time is None or arrivals.times.max() > self.trusted_time):
            self._keep_newest(arrivals)
            self._settle()

    def times_worth_mending(self) -> tuple[int, int] | None:
        """The start and end of the times at which a mended date would take the clock back, if there are any."""
        if not len(self._newest):
            return None
        newest = int(self._newest["time"][-1])
        start = -FOREVER if self.trusted_time is None else self.trusted_time + self.least_mend
        return (start, newest + 1) if start <= newest else None

    def mend(self, dates: Mapping[int, int]) -> None:
        """Take the orders with these hashed ids to be no later than these times, in place of the last call's."""
        if dates or self._mended:
            self._mended = dates
            self._settle()

    def _settle(self) -> None:
        self._dated = self._with_mended_dates() if self._mended and len(self._newest) else self._newest
        self.waiting = self._find_waiting()
        if self.waiting:
            self.time = self.waiting.previous_time
        else:
            self.time = int(self._dated["time"][-1]) if len(self._dated) else None

    def _with_mended_dates(self) -> Array:
        orders = self._newest.copy()
        times = orders["time"]
        id_hashes = _id_hashes(times, orders["key"])
        latest = np.array([self._mended.get(id_hash, FOREVER) for id_hash in id_hashes.tolist()])
        orders["time"] = np.clip(latest, times[0], times)
        by_time: Array = orders[np.argsort(orders["time"], kind="stable")]
        return by_time

    def _keep_newest(self, arrivals: _Arrivals) -> None:
        newest = arrivals.take(_newest_orders(arrivals.times, arrivals.keys))
        orders = np.zeros(len(newest.times), _ORDER)
        orders["time"] = newest.times
        orders["key"] = newest.keys
        orders["offset"] = newest.offsets
        orders["source"] = newest.source
        orders = np.concatenate([self._newest, orders])
        self._newest = orders[_newest_orders(orders["time"], orders["key"])]

    def _find_waiting(self) -> ClockGap | None:
        """The first gap that has only a handful of orders beyond it, and a well-filled window before it."""
        times = self._dated["time"]
        for position in self._gaps(min(self._windows)):
            waiting = len(times) - position
            if waiting <= HANDFUL:
                last_before = times[position - 1]
                window = max(size for size in self._windows if size <= times[position] - last_before)
                in_window = position - np.searchsorted(times, last_before - window, side="right")
                if in_window >= max(_WELL_FILLED, _OUTNUMBERED * waiting):
                    return self._gap_before(position, window)
        return None

    def last_jump(self) -> ClockGap | None:
        """The last gap of the longest window that the clock has crossed, while fewer orders follow than went before."""
        positions = self._gaps(max(self._windows))
        if self.waiting or not positions:
            return None
        position = positions[-1]
        few_follow = position > len(self._dated) / 2
        # Only the newest orders are kept, so many more may have gone before. Stragglers are no such orders.
        many_went_before = self.trusted_time is not None and not self._are_stragglers(position)
        return self._gap_before(position, max(self._windows)) if few_follow or many_went_before else None

    def _are_stragglers(self, count: int) -> bool:
        """Tell whether each of the `count` oldest orders came after a newer one of its source."""
        first_offsets: dict[str, int] = {}
        for _, _, offset, source in self._dated[count:].tolist():
            first_offsets[source] = min(offset, first_offsets.get(source, offset))
        return all(offset > first_offsets.get(source, offset) for _, _, offset, source in self._dated[:count].tolist())

    def _gaps(self, window: int) -> list[int]:
        """The position of the first order after each gap that is as long as this window."""
        positions: list[int] = (np.flatnonzero(np.diff(self._dated["time"]) >= window) + 1).tolist()
        return positions

    def _gap_before(self, position: int, window: int) -> ClockGap:
        after = self._dated[position]
        return ClockGap(
            source=after["source"],
            offset=int(after["offset"]),
            time=int(after["time"]),
            previous_time=int(self._dated["time"][position - 1]),
            orders_after=len(self._dated) - position,
            window=window,
        )


def _id_hashes(times: Array, keys: Array) -> Array:
    return np.where(keys, keys - (times // DAY_MS).astype(np.uint64), _NO_KEY)


def _newest_orders(times: Array, keys: Array) -> Array:
    """The position of the last event of each of the TRUSTED_RANK newest orders, by rising time."""
    by_time = np.argsort(times, kind="stable")
    searched = 2 * TRUSTED_RANK
    while True:
        newest_first = by_time[::-1][:searched]
        is_last = keys[newest_first] == _NO_KEY
        if not is_last.all():
            is_last[np.unique(keys[newest_first], return_index=True)[1]] = True
        if searched >= len(times) or np.count_nonzero(is_last) >= TRUSTED_RANK:
            positions: Array = newest_first[is_last][:TRUSTED_RANK]
            return positions[::-1]
        searched *= 16
