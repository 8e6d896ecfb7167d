"""What time it is for a stream, and how far back deletion may safely go."""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.core.times import FOREVER

TRUSTED_RANK = 1_000  # deletion follows this newest event, so that a few wrong dates erase nothing
_EVENT = np.dtype([("time", np.int64), ("offset", np.int64), ("source", object)])


class Jump(NamedTuple):
    source: str
    offset: int
    time: int
    previous: int


class EventClock:
    """The newest event time that is not in the future."""

    def __init__(self) -> None:
        self.time: int | None = None
        self._newest = np.zeros(0, _EVENT)  # rising
        self._future: list[tuple[Array, Array, str]] = []
        self._next_due = FOREVER

    def reach(self, time: int) -> None:
        """There is an event with this time, and it is not in the future."""
        self.time = time if self.time is None else max(self.time, time)

    def hear(self, times: Array, offsets: Array, source: str, now: int) -> None:
        if (ahead := times > now).any():
            self._future.append((times[ahead], offsets[ahead], source))
            self._next_due = min(self._next_due, int(times[ahead].min()))
            times = times[~ahead]
            offsets = offsets[~ahead]
        if len(times) and (self.trusted is None or times.max() > self.trusted):
            newest = np.argsort(times, kind="stable")[-TRUSTED_RANK:]
            events = np.zeros(len(newest), _EVENT)
            events["time"] = times[newest]
            events["offset"] = offsets[newest]
            events["source"] = source
            events = np.concatenate([self._newest, events])
            self._newest = events[np.argsort(events["time"], kind="stable")[-TRUSTED_RANK:]]
            self.reach(int(self._newest["time"][-1]))

    def tick(self, now: int) -> None:
        if now >= self._next_due:
            future = self._future
            self._future = []
            self._next_due = FOREVER
            for waiting in future:
                self.hear(*waiting, now)

    @property
    def waiting(self) -> int:
        """The events whose time has not come."""
        return sum(len(times) for times, _, _ in self._future)

    @property
    def trusted(self) -> int | None:
        return int(self._newest["time"][0]) if len(self._newest) == TRUSTED_RANK else None

    def jump(self, window: int) -> Jump | None:
        """The event that took the clock a whole window on, while fewer events follow it than went before."""
        gaps = np.flatnonzero(np.diff(self._newest["time"]) >= window)
        gaps = gaps[(gaps + 1 > len(self._newest) / 2) | (self.trusted is not None)]
        if not len(gaps):
            return None
        before = self._newest[gaps[-1]]
        after = self._newest[gaps[-1] + 1]
        return Jump(after["source"], int(after["offset"]), int(after["time"]), int(before["time"]))
