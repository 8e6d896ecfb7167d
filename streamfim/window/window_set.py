"""The sliding windows of one shard: events go in, and each slide says which baskets came and went."""

from collections.abc import Mapping
from datetime import tzinfo

import numpy as np

from streamfim.config.settings import WindowSettings
from streamfim.core.rows import Array
from streamfim.formats.encoded_events import UNDATED, EncodedEvents
from streamfim.window.basket_index import BasketIndex
from streamfim.window.bounds import MendQuery, Reach, WindowClock
from streamfim.window.delta import Slide
from streamfim.window.event_log import EVENTS_AT_ONCE, EventLog, distinct_events
from streamfim.window.item_mapper import ItemMapper
from streamfim.window.orders import mended_dates
from streamfim.window.sources import UNNAMED, EventSource

_FEW_EVENTS = 5_000  # so many may always wait for the next slide
_WAITING_SHARE = 1 / 8  # and so may this share of the log, up to a batch


class WindowSet:
    """Windows of several sizes that share one event log.

    Its own clock knows only its own orders. That is never ahead of the whole stream's in what it lets go, so it decides
    which events are forgotten. `slide` takes the bounds from the caller, who may know of other shards.
    """

    def __init__(
        self, settings: WindowSettings, zone: tzinfo, item_mapper: ItemMapper, compare: bool = False, lookback: int = 0
    ) -> None:
        self.clock = WindowClock(settings, zone, compare, lookback)
        self._log = EventLog(item_mapper)
        self.by_period = {period: BasketIndex(self._log) for period in self.clock.periods}
        # Since the windows last moved.
        self._arrived: list[Array] = []
        self._retracted: list[Array] = []
        self._waiting = 0  # events that have arrived

    @property
    def item_names(self) -> list[str]:
        """The names by item number. The list only grows, and is replaced when the items get new numbers."""
        return self._log.vocabulary.names

    def add(self, events: EncodedEvents, now: int, source: EventSource = UNNAMED) -> None:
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
            self._move(self.own_reaches(now))

    def retract(self, source: EventSource) -> None:
        """Take back all the events that were added from one `part` of a file. The clock stays."""
        self._retracted.append(self._log.retract(source))

    def keep_buckets(self, held: Array) -> None:
        """Take back the events of the buckets for which `held` is false."""
        self._retracted.append(self._log.retract_buckets(~held))
        self.clock.events.keep_buckets(held)

    def mended_dates(self, query: MendQuery) -> dict[int, int]:
        """By hashed id: the dates that a newer version, or a corrected file, has taken back."""
        log = self._log
        if not log.has_versions and not log.sources.has_replacements:
            return {}
        return mended_dates(log, log.with_same_ids(log.within(query.times)), query.reach, query.least)

    def own_reaches(self, now: int) -> dict[int, Reach]:
        """The times that count in each period, if there are no other shards."""
        self.clock.tick(now)
        query = self.clock.mend_query()
        self.clock.events.mend(self.mended_dates(query) if query else {})
        return self.clock.reaches()

    def slide(self, reaches: Mapping[int, Reach]) -> dict[int, Slide]:
        """Bring each period up to its reach and the events, and return what has changed since the last slide."""
        self._move(reaches)
        return {period: window.take_slide() for period, window in self.by_period.items()}

    def _move(self, reaches: Mapping[int, Reach]) -> None:
        arrived = [np.concatenate(self._arrived)] if self._arrived else []
        for period, window in self.by_period.items():
            window.move(reaches[period], arrived, self._retracted)
        self._expire(self._retracted)
        self._arrived = []
        self._retracted = []
        self._waiting = 0

    def _expire(self, retracted: list[Array]) -> None:
        """Give up the events that no window can use again. Every window must have moved past them."""
        log = self._log
        log.forget(distinct_events(log.older_than(self.clock.useful_times().start), *retracted))
        log.sweep()
        new_items = log.forget_unused_items()
        if new_items is not None:
            for window in self.by_period.values():
                window.renumber(new_items)
