"""Where each window starts and ends, from its settings and the clock."""

from collections.abc import Iterable
from datetime import tzinfo
from typing import NamedTuple

from streamfim.config.settings import WindowSettings
from streamfim.core.rows import Array
from streamfim.core.text import counted, printable
from streamfim.core.times import FOREVER, format_duration, format_instant
from streamfim.formats.state import ChunkName
from streamfim.window.clock import ClockJump, EventClock
from streamfim.window.warnings import WindowWarning


class TimeRange(NamedTuple):
    """The times from `start` up to `end`, in Unix milliseconds. A `start` of -FOREVER is no bound."""

    start: int
    end: int


class WindowClock:
    """Gives the bounds of the windows. They end with the pane that holds the present, and never move back."""

    def __init__(self, settings: WindowSettings, zone: tzinfo) -> None:
        self.sizes = settings.sizes  # longest first
        self.now = -FOREVER  # the wall clock, kept from going back
        self._slide = settings.slide_ms
        self._follows_wall = settings.clock == "wall"
        self._from, self._to = settings.limits(zone)
        self._events = EventClock()

    def expect(self, chunks: Iterable[ChunkName], now: int) -> None:
        """Set the clock from the names of chunks, so that reading them keeps nothing that has already expired."""
        self.now = max(self.now, now)
        for chunk in chunks:
            if chunk.events and chunk.newest <= now:
                self._events.reach(chunk.newest)

    def observe(self, times: Array, offsets: Array, source: str, now: int) -> None:
        """Move the clock by the times of some events."""
        self.now = max(self.now, now)
        self._events.observe(times, offsets, source, self.now)

    def tick(self, now: int) -> None:
        """Move the clock by the wall clock."""
        self.now = max(self.now, now)
        self._events.tick(self.now)

    def present(self) -> int | None:
        """The time that the windows' last pane holds, or None before the first event."""
        if self._to is not None:
            return self._to - 1
        return self.now if self._follows_wall else self._events.time

    def bounds(self, size: int) -> TimeRange | None:
        """The bounds of the window of this size, or None before the first event."""
        present = self.present()
        if present is None:
            return None
        pane_end = (present // self._slide + 1) * self._slide
        start = self._from if size == FOREVER else max(self._from, pane_end - size)
        return TimeRange(start, pane_end if self._to is None else self._to)

    def longest_bounds(self) -> TimeRange | None:
        """The bounds of the longest window."""
        return self.bounds(self.sizes[0])

    def earlier_bounds(self) -> TimeRange | None:
        """The part of the longest window that lies before the shortest."""
        longest = self.longest_bounds()
        shortest = self.bounds(self.sizes[-1])
        return TimeRange(longest.start, shortest.start) if longest and shortest else None

    def useful_times(self) -> TimeRange:
        """The times of the events that are in a window now, or may be later."""
        longest = self.longest_bounds()
        return TimeRange(longest.start if longest else self._from, FOREVER if self._to is None else self._to)

    def expiry(self, retention: int) -> int | None:
        """The time before which stored events may be deleted, or None if none may."""
        trusted = self._events.trusted_time
        if trusted is None or retention == FOREVER:
            return None
        if self._to is not None:
            trusted = min(trusted, self._to - 1)
        return trusted // self._slide * self._slide - retention

    def warnings(self) -> list[WindowWarning]:
        """What is suspicious about the events' times."""
        warnings = []
        if self._events.future_events:
            text = (
                f"{counted(self._events.future_events, 'event')} from the future will count when their time comes. "
                "If they are local times, give --timezone."
            )
            warnings.append(WindowWarning("future events", text))
        jump = self._events.last_jump(self.sizes[0])
        if jump and self._to is None and not self._follows_wall:
            warnings.append(self._jump_warning(jump))
        return warnings

    def _jump_warning(self, jump: ClockJump) -> WindowWarning:
        text = (
            f"The event at offset {jump.offset} of {jump.source or 'the input'} moved the clock from "
            f"{format_instant(jump.previous_time)} to {format_instant(jump.time)}, which emptied the window of "
            f"{format_duration(self.sizes[0])}. If its time is wrong, --to brings the earlier events back."
        )
        return WindowWarning(f"jump to {jump.time}", printable(text))
