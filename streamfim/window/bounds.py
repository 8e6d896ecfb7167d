"""Where each window starts and ends, from its settings and the clock."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import NamedTuple

from streamfim.config.settings import WindowSettings
from streamfim.core.text import counted, printable
from streamfim.core.times import FOREVER, format_duration, format_instant
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.window.clock import ClockGap, EventClock, NewestOrders
from streamfim.window.warnings import WindowWarning

BEFORE = 0  # the period of the longest window that lies before the shortest


class TimeRange(NamedTuple):
    """The times from `start` up to `end`, in Unix milliseconds. A `start` of -FOREVER is no bound."""

    start: int
    end: int


class Reach(NamedTuple):
    """Which times count for a window. Each is at least the one before it."""

    start: int
    end: int  # purchases up to here give items
    versions_until: int  # up to here they still replace older ones; later than `end` for a part of a window
    retractions_until: int  # cancels and deletes do not move the clock, so they count beyond the window's end


class MendQuery(NamedTuple):
    """Which orders could take the clock back, if a newer version or a corrected file has mended their date."""

    times: TimeRange  # in which they have an event
    reach: Reach
    least: int  # the milliseconds by which a date must have moved


class WindowClock:
    """Gives the bounds of the windows, which end with the pane that holds the present.

    A *period* is a window, known by its size, or BEFORE. That is there only with `compare` and several sizes.
    A `lookback` beyond the longest window is one more period, for the partners.
    """

    def __init__(self, settings: WindowSettings, zone: tzinfo, compare: bool = False, lookback: int = 0) -> None:
        self.sizes = settings.sizes  # longest first
        self.lookback = max(lookback, self.sizes[0])
        self._lengths = sorted({self.lookback, *self.sizes}, reverse=True)
        self.periods = [*self._lengths, BEFORE] if compare and len(self.sizes) > 1 else self._lengths
        self._now = -FOREVER  # the wall clock, kept from going back
        self._slide = settings.slide_ms
        self._from, self._to = settings.limits(zone)
        self._follows_events = settings.clock == "event" and self._to is None
        self.events = EventClock(self.sizes)

    def observe(self, events: EncodedEvents, source: str, now: int) -> None:
        """Move the clock by the times of some events."""
        self._now = max(self._now, now)
        self.events.observe(events, source, self._now)

    def tick(self, now: int) -> None:
        """Move the clock by the wall clock."""
        self._now = max(self._now, now)
        self.events.tick(self._now)

    def adopt(self, shards: Sequence[NewestOrders], now: int) -> None:
        """Show the time that all these shards' orders together give, whatever was observed before."""
        self._now = max(self._now, now)
        self.events = EventClock.of_shards(self.sizes, shards)

    def mend_query(self) -> MendQuery | None:
        """What `events.mend` needs to know, if any date matters."""
        times = self.events.times_worth_mending()
        horizon = self.horizon()
        reach = Reach(self.useful_times().start, horizon, horizon, horizon)
        return times and MendQuery(TimeRange(*times), reach, self.events.least_mend)

    def reaches(self) -> dict[int, Reach]:
        """The times that count in each period. An event in the future does not, even if it is in the last pane."""
        horizon = self.horizon()
        reaches = {}
        for size in self._lengths:
            start, end = self.bounds(size) or TimeRange(horizon, horizon)
            end = max(start, min(end, horizon))
            reaches[size] = Reach(start, end, versions_until=end, retractions_until=max(end, horizon))
        if BEFORE in self.periods:
            longest = reaches[self.sizes[0]]
            reaches[BEFORE] = longest._replace(end=min(reaches[self.sizes[-1]].start, longest.end))
        return reaches

    def present(self) -> int | None:
        """The time that the windows' last pane holds, or None before the first purchase."""
        if self._follows_events:
            return self.events.time
        return self._now if self._to is None else self._to - 1

    def horizon(self) -> int:
        """The first time at which nothing counts yet: just after now, or --to."""
        return self._now + 1 if self._to is None else min(self._now + 1, self._to)

    def bounds(self, size: int) -> TimeRange | None:
        """The bounds of the window of this size, or None before the first purchase."""
        present = self.present()
        return None if present is None else self.bounds_at(present, size)

    def bounds_at(self, present: int, size: int) -> TimeRange:
        """The bounds that the window of this size has when the clock shows `present`."""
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
        """The times of the events that are in a window now, or may be later. The start never goes back."""
        earliest_present = self.events.trusted_time if self._follows_events else self.present()
        start = self._from if earliest_present is None else self.bounds_at(earliest_present, self.lookback).start
        return TimeRange(start, FOREVER if self._to is None else self._to)

    def expiry(self, retention: int) -> int | None:
        """The time before which stored events may be deleted, or None if none may."""
        trusted = self.events.trusted_time
        if trusted is None or retention == FOREVER:
            return None
        if self._to is not None:
            trusted = min(trusted, self._to - 1)
        return trusted // self._slide * self._slide - retention

    def warnings(self) -> list[WindowWarning]:
        """What is suspicious about the events' times."""
        warnings = []
        if self.events.future_events:
            text = (
                f"{counted(self.events.future_events, 'event')} from the future will count when their time comes. "
                "If they are local times, give --timezone."
            )
            warnings.append(WindowWarning("future events", text))
        if self._follows_events:
            waiting = self.events.waiting
            jump = self.events.last_jump()
            if waiting:
                warnings.append(self._waiting_warning(waiting))
            if jump:
                warnings.append(self._jump_warning(jump))
        return warnings

    def _waiting_warning(self, gap: ClockGap) -> WindowWarning:
        verb = "waits" if gap.orders_after == 1 else "wait"
        text = (
            f"{counted(gap.orders_after, 'order')} {verb} outside the window until more orders follow. The first, at "
            f"offset {gap.offset} of {gap.source or 'the input'}, is dated {format_instant(gap.time)}, a whole window "
            f"of {format_duration(gap.window)} after the others end at {format_instant(gap.previous_time)}."
        )
        return WindowWarning(f"waiting at {gap.time}", printable(text))

    def _jump_warning(self, gap: ClockGap) -> WindowWarning:
        text = (
            f"The event at offset {gap.offset} of {gap.source or 'the input'} moved the clock from "
            f"{format_instant(gap.previous_time)} to {format_instant(gap.time)}, which emptied the window of "
            f"{format_duration(gap.window)}. If its time is wrong, --to brings the earlier events back."
        )
        return WindowWarning(f"jump to {gap.time}", printable(text))
