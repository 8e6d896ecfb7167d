"""The sliding windows of one stream: events go in, and each slide says which baskets came and went."""

from datetime import tzinfo

import numpy as np

from streamfim.config.settings import WindowSettings
from streamfim.core.rows import Array
from streamfim.formats.encoded_events import UNDATED, EncodedEvents
from streamfim.window.basket_index import BasketIndex
from streamfim.window.bounds import TimeRange, WindowClock
from streamfim.window.delta import Slide
from streamfim.window.event_log import EVENTS_AT_ONCE, EventLog, distinct_events
from streamfim.window.item_mapper import ItemMapper
from streamfim.window.orders import Reach, mended_dates
from streamfim.window.sources import EventSource
from streamfim.window.warnings import WindowWarning

_UNNAMED = EventSource()
_FEW_EVENTS = 5_000  # so many may always wait for the next slide
_WAITING_SHARE = 1 / 8  # and so may this share of the log, up to a batch


class WindowSet:
    """Windows of several sizes that share one clock and one event log.

    With `compare` and several sizes, `before` is the part of the longest window that lies before the shortest.
    """

    def __init__(self, settings: WindowSettings, zone: tzinfo, item_mapper: ItemMapper, compare: bool = False) -> None:
        self.clock = WindowClock(settings, zone)
        self._log = EventLog(item_mapper)
        self.by_size = {size: BasketIndex(self._log) for size in settings.sizes}  # longest first
        self.longest = self.by_size[settings.sizes[0]]
        self.shortest = self.by_size[settings.sizes[-1]]
        self.before = BasketIndex(self._log) if compare and len(self.by_size) > 1 else None
        # Since the windows last moved.
        self._arrived: list[Array] = []
        self._retracted: list[Array] = []
        self._waiting = 0  # events that have arrived

    def add(self, events: EncodedEvents, now: int, source: EventSource = _UNNAMED) -> None:
        """Take in events, in any order of time. They are in the baskets after the next `slide`."""
        self.clock.observe(events, source.label, now)
        useful = self.clock.useful_times()
        times = events.metadata.times
        is_undated = events.metadata.kinds & UNDATED > 0
        events = events.where((times >= useful.start) & ((times < useful.end) | is_undated))
        if len(events):
            self._arrived.append(self._log.append(events, source))
            self._waiting += len(events)
        most_waiting = min(_FEW_EVENTS + _WAITING_SHARE * self._log.size, EVENTS_AT_ONCE)
        if self._waiting >= most_waiting:  # so that a long replay holds little more than a window
            self._advance(now)

    def retract(self, source: EventSource) -> None:
        """Take back all the events that were added from one `part` of a file. The clock stays."""
        self._retracted.append(self._log.retract(source))

    def slide(self, now: int) -> dict[BasketIndex, Slide]:
        """Bring every window up to the clock and the events, and return what has changed since the last slide."""
        self._advance(now)
        return {window: window.take_slide() for window in self._reaches()}

    def warnings(self) -> list[WindowWarning]:
        """What is suspicious about the events' ids and times."""
        return self.longest.warnings() + self.clock.warnings()

    def _advance(self, now: int) -> None:
        self.clock.tick(now)
        self._mend_dates()
        arrived = [np.concatenate(self._arrived)] if self._arrived else []
        for window, reach in self._reaches().items():
            window.move(reach, arrived, self._retracted)
        self._expire(self._retracted)
        self._arrived = []
        self._retracted = []
        self._waiting = 0

    def _mend_dates(self) -> None:
        """Take the clock back from a wrong date that a newer version, or a corrected file, has mended."""
        log = self._log
        event_clock = self.clock.events
        times = event_clock.times_worth_mending()
        dates = {}
        if times and (log.has_versions or log.sources.has_replacements):
            same_ids = log.with_same_ids(log.within(TimeRange(*times)))
            horizon = self.clock.horizon()
            reach = Reach(self.clock.useful_times().start, horizon, horizon, horizon)
            dates = mended_dates(log, same_ids, reach, event_clock.least_mend)
        event_clock.mend(dates)

    def _reaches(self) -> dict[BasketIndex, Reach]:
        """The times that count in each window. An event in the future does not, even if it is in the last pane."""
        horizon = self.clock.horizon()
        reaches = {}
        for size, window in self.by_size.items():
            start, end = self.clock.bounds(size) or TimeRange(horizon, horizon)
            end = max(start, min(end, horizon))
            reaches[window] = Reach(start, end, versions_until=end, retractions_until=max(end, horizon))
        if self.before:
            longest = reaches[self.longest]
            reaches[self.before] = longest._replace(end=min(reaches[self.shortest].start, longest.end))
        return reaches

    def _expire(self, retracted: list[Array]) -> None:
        """Give up the events that no window can use again. Every window must have moved past them."""
        log = self._log
        log.forget(distinct_events(log.older_than(self.clock.useful_times().start), *retracted))
        log.sweep()
        new_items = log.forget_unused_items()
        if new_items is not None:
            for window in self._reaches():
                window.renumber(new_items)
