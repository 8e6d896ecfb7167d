"""Windows that slide over one log of events."""

from collections.abc import Callable, Iterable

import numpy as np

from streamfim.analysis.auto_support import segment_limit
from streamfim.analysis.config import MiningConfig
from streamfim.analysis.counter import Finder
from streamfim.analysis.result import Result
from streamfim.core.text import counted, printable
from streamfim.core.times import FOREVER, format_duration, format_instant
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.formats.state import ChunkName
from streamfim.mining.baskets import Baskets
from streamfim.window.basket_index import Moved, Span, split
from streamfim.window.clock import EventClock
from streamfim.window.event_log import Log

_SLACK = 1.12  # the log is looked over each time it has grown by this much
_SMALL_LOG = 5_000


class LiveWindow:
    """A span, with a finder for all its baskets and for each segment that has been asked for."""

    def __init__(self, log: Log, config: MiningConfig) -> None:
        self.span = Span(log)
        self.finders: dict[str | None, Finder] = {}
        self._log = log
        self._config = config
        self._by_segment: Callable[[str], Baskets] | None = None

    def move(self, start: int, end: int, horizon: int) -> None:
        self._by_segment = None
        self.span.move(start, end, horizon, self._hear)

    def _hear(self, added: Moved, removed: Moved) -> None:
        if None in self.finders:
            self.finders[None].update(added.rows, removed.rows)
        if self.finders.keys() - {None}:
            numbers = self._log.segment_numbers
            came = split(added, len(numbers))
            went = split(removed, len(numbers))
            for segment, finder in self.finders.items():
                if segment is not None and segment in numbers:
                    finder.update(came(numbers[segment]), went(numbers[segment]))

    def baskets(self, segment: str | None = None) -> Baskets:
        if segment is None:
            return self.span.baskets()
        self._by_segment = self._by_segment or self.span.by_segment()
        return self._by_segment(segment)

    def finder(self, segment: str | None = None) -> Finder:
        if segment not in self.finders:
            self.finders[segment] = Finder(self._config)
        if segment is not None:
            self.finders[segment].limit_to(segment_limit(self.span.size_of(segment), self.span.size))
        return self.finders[segment]

    def keep_finders(self, segments: Iterable[str]) -> None:
        self.finders = {name: self.finders[name] for name in (None, *segments) if name in self.finders}

    def result(self, segment: str | None = None) -> Result:
        """Read it, or detach it, before the window moves again."""
        baskets = self.baskets(segment)
        return Result(baskets, self._config, self.finder(segment), self._notes(baskets, segment))

    def _notes(self, baskets: Baskets, segment: str | None) -> list[str]:
        if segment is not None:
            return []
        item_mapper = self._config.item_mapper
        left_out = self.span.left_out()
        notes = []
        if item_mapper.settings.ignore_item:
            notes.append(f"--ignore-item took items out of {counted(left_out['ignored'], 'basket')}.")
        if item_mapper.settings.max_basket_size:
            notes.append(f"--max-basket-size left out {counted(left_out['too_large'], 'basket')}.")
        if item_mapper.settings.level:
            present = {baskets.names[item] for item in np.flatnonzero(baskets.item_counts).tolist()}
            if unplaced := len(present - item_mapper.level_items):
                notes.append(f"The catalogue gives no level for {counted(unplaced, 'item')}, mined by SKU.")
        return notes


class Timeline:
    """With `compare`, `before` is the part of the longest window that lies before the shortest."""

    def __init__(self, config: MiningConfig, compare: bool = False) -> None:
        self.config = config
        self.clock = EventClock()
        self._log = Log(config.item_mapper)
        self.sizes = config.windows.sizes
        self.windows = {size: LiveWindow(self._log, config) for size in self.sizes}
        self.before = LiveWindow(self._log, config) if compare and len(self.sizes) > 1 else None
        self._first, self._last = config.windows.limits(config.fields.timezone)
        self._now = -FOREVER  # never goes back, whatever the machine's clock does
        self._size_to_check = _SMALL_LOG

    @property
    def longest(self) -> LiveWindow:
        return self.windows[self.sizes[0]]

    def present(self) -> int | None:
        """The time in the windows' last pane by which they move, or None before the first event."""
        if self._last is not None:
            return self._last - 1
        return self._now if self.config.windows.clock == "wall" else self.clock.time

    def bounds(self, size: int) -> tuple[int, int] | None:
        """A window's start and end, or None while there is no clock."""
        clock = self.present()
        slide = self.config.windows.slide_ms
        if clock is None:
            return None
        end = (clock // slide + 1) * slide
        start = max(self._first, -FOREVER if size == FOREVER else end - size)
        return start, end if self._last is None else self._last

    def earlier(self) -> tuple[int, int] | None:
        """The bounds of `before`."""
        longest = self.bounds(self.sizes[0])
        shortest = self.bounds(self.sizes[-1])
        return (longest[0], shortest[0]) if longest and shortest else None

    def expect(self, chunks: Iterable[ChunkName], now: int) -> None:
        """Set the clock from the chunks' names, so that reading them keeps nothing that has already expired."""
        self._now = max(self._now, now)
        for chunk in chunks:
            if chunk.events and chunk.newest <= now:
                self.clock.reach(chunk.newest)

    def add(self, entries: EncodedEvents, now: int, source: str = "") -> None:
        self._now = max(self._now, now)
        times = entries.metadata.times
        self.clock.observe(times, entries.offsets, source, self._now)
        start, _ = self.bounds(self.sizes[0]) or (self._first, 0)
        entries = entries.where((times >= start) & (times < (FOREVER if self._last is None else self._last)))
        if len(entries):
            self._log.append(entries)
        if self._log.size >= self._size_to_check:
            self.advance(now)

    def advance(self, now: int) -> None:
        """Bring every window up to the clock and the events."""
        self._now = max(self._now, now)
        self.clock.tick(self._now)
        self._move()
        log = self._log
        wasteful = log.arena_end > (2 + 2 * len(self._spans())) * log.event_items + 10 * _SMALL_LOG
        if log.size >= self._size_to_check or wasteful:
            keep = log.times[: log.size] >= (self.bounds(self.sizes[0]) or (self._first, 0))[0]
            if wasteful or np.count_nonzero(keep) < 0.95 * log.size:
                self._compact(keep)
            self._size_to_check = max(_SMALL_LOG, int(log.size * _SLACK))

    def _spans(self) -> list[tuple[LiveWindow, int, int]]:
        bounds = {size: self.bounds(size) or (0, 0) for size in self.sizes}
        spans = [(self.windows[size], start, min(end, self._now + 1)) for size, (start, end) in bounds.items()]
        return [*spans, (self.before, spans[0][1], spans[-1][1])] if self.before else spans

    def _move(self) -> None:
        spans = self._spans()
        for window, start, end in spans:
            window.move(start, end, horizon=spans[0][2])

    def _compact(self, keep: np.ndarray) -> None:
        vocabulary = self._log.vocabulary
        spans = self._spans()
        for window, _, _ in spans:
            window.span.clear()
        self._log.compact(keep)
        for window, start, end in spans:
            window.span.move(start, end, horizon=spans[0][2])  # the same baskets as before, so the finders hear nothing
            window.keep_finders(window.span.segment_sizes())
            for finder in window.finders.values() if vocabulary is not self._log.vocabulary else ():
                finder.forget()

    def expiry(self, retention: int) -> int | None:
        """Stored events older than this are of no more use."""
        trusted = self.clock.trusted_time
        slide = self.config.windows.slide_ms
        if trusted is None or retention == FOREVER:
            return None
        return (trusted if self._last is None else min(trusted, self._last - 1)) // slide * slide - retention

    def warnings(self) -> list[str]:
        warnings = self.longest.span.warnings()
        if waiting := self.clock.future_events:
            warnings.append(
                f"{counted(waiting, 'event')} from the future will count when their time comes. "
                "If they are local times, give --timezone."
            )
        follows_events = self._last is None and self.config.windows.clock == "event"
        if follows_events and (jump := self.clock.last_jump(self.sizes[0])):
            warnings.append(
                printable(
                    f"The event at offset {jump.offset} of {jump.source or 'the input'} moved the clock from "
                    f"{format_instant(jump.previous_time)} to {format_instant(jump.time)}, which emptied the window of "
                    f"{format_duration(self.sizes[0])}. If its time is wrong, --to brings the earlier events back."
                )
            )
        return warnings
