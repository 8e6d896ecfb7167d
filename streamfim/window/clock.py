"""The event clock: what time it is for a stream, and how far back deletion may safely go."""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.core.times import FOREVER

TRUSTED_RANK = 1_000  # deletion follows this newest event, so that a few wrong dates erase nothing
_EVENT = np.dtype([("time", np.int64), ("offset", np.int64), ("source", object)])


class ClockJump(NamedTuple):
    """An event that lies a whole window after the one before it."""

    source: str
    offset: int
    time: int
    previous_time: int


class _FutureEvents(NamedTuple):
    times: Array
    offsets: Array
    source: str


class EventClock:
    """Follows the newest event time that is not in the future."""

    def __init__(self) -> None:
        self.time: int | None = None
        self._newest = np.zeros(0, _EVENT)  # up to TRUSTED_RANK events, by rising time
        self._future: list[_FutureEvents] = []
        self._next_due = FOREVER

    @property
    def future_events(self) -> int:
        """The number of events whose time has not come."""
        return sum(len(events.times) for events in self._future)

    @property
    def trusted_time(self) -> int | None:
        """A time that so many events have reached that it cannot be a slip. None while there are too few."""
        return int(self._newest["time"][0]) if len(self._newest) == TRUSTED_RANK else None

    def reach(self, time: int) -> None:
        """Move on to the time of an event that is known not to be in the future."""
        self.time = time if self.time is None else max(self.time, time)

    def observe(self, times: Array, offsets: Array, source: str, now: int) -> None:
        """Take note of some events. Those after `now` move the clock when `tick` reaches them."""
        is_ahead = times > now
        if is_ahead.any():
            self._future.append(_FutureEvents(times[is_ahead], offsets[is_ahead], source))
            self._next_due = min(self._next_due, int(times[is_ahead].min()))
            times = times[~is_ahead]
            offsets = offsets[~is_ahead]
        if len(times) and (self.trusted_time is None or times.max() > self.trusted_time):
            self._keep_newest(times, offsets, source)
            self.reach(int(self._newest["time"][-1]))

    def _keep_newest(self, times: Array, offsets: Array, source: str) -> None:
        newest = np.argsort(times, kind="stable")[-TRUSTED_RANK:]
        arrivals = np.zeros(len(newest), _EVENT)
        arrivals["time"] = times[newest]
        arrivals["offset"] = offsets[newest]
        arrivals["source"] = source
        events = np.concatenate([self._newest, arrivals])
        self._newest = events[np.argsort(events["time"], kind="stable")[-TRUSTED_RANK:]]

    def tick(self, now: int) -> None:
        """Let the events whose time has come move the clock."""
        if now < self._next_due:
            return
        future = self._future
        self._future = []
        self._next_due = FOREVER
        for events in future:
            self.observe(events.times, events.offsets, events.source, now)

    def last_jump(self, window: int) -> ClockJump | None:
        """The event that took the clock a whole window on, while fewer events follow it than went before."""
        gaps = np.flatnonzero(np.diff(self._newest["time"]) >= window)
        if self.trusted_time is None:
            gaps = gaps[gaps + 1 > len(self._newest) / 2]
        if not len(gaps):
            return None
        before = self._newest[gaps[-1]]
        after = self._newest[gaps[-1] + 1]
        return ClockJump(after["source"], int(after["offset"]), int(after["time"]), int(before["time"]))
