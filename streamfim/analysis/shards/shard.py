"""One shard: the windows of the orders in some buckets, and its answers to the miner."""

from collections import Counter
from collections.abc import Mapping
from datetime import tzinfo
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from streamfim.config.settings import WindowSettings
from streamfim.core.rows import Array
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.mining.shards.view import ItemNumbers, ShardView, ViewMemory
from streamfim.window.bounds import MendQuery, Reach
from streamfim.window.buckets import BUCKETS
from streamfim.window.census import Census
from streamfim.window.clock import NewestOrders
from streamfim.window.delta import Slide
from streamfim.window.item_mapper import ItemMapper
from streamfim.window.sources import UNNAMED, EventSource
from streamfim.window.window_set import WindowSet


class ShardSettings(NamedTuple):
    """All that a shard needs of the settings. It loads no plugin and reads no catalogue."""

    windows: WindowSettings
    zone: tzinfo
    item_mapper: ItemMapper
    compare: bool
    lookback: int = 0  # of the partners, in milliseconds; it is a period of its own if it is beyond the windows


class ViewKey(NamedTuple):
    """A period, and one of its segments or with None all of them."""

    period: int
    segment: str | None


class SlideReport(NamedTuple):
    """What a slide has done in one shard."""

    censuses: dict[int, Census]  # by period, like the changes
    changes: dict[int, Counter[str | None]]
    has_restarted: bool  # whether followers were dropped that may have had no change
    numbered: int  # how many of its items have a common number
    new_names: list[str]  # of the others


class Shard:
    """Holds the orders of some buckets. It starts with none."""

    def __init__(self, settings: ShardSettings) -> None:
        self.windows = WindowSet(*settings)
        self.held = np.zeros(BUCKETS, bool)
        self._memories: dict[ViewKey, ViewMemory] = {}
        self._names = self.windows.item_names
        self._common_numbers = np.zeros(0, np.int32)  # by own number
        self._numbers = ItemNumbers(None, 0)
        self._last_view: tuple[ViewKey, ShardView] | None = None  # a view is asked several questions in a row

    def is_wanted(self) -> bool:
        """Tell whether the miner that made this shard still has a use for it."""
        return True

    def hold(self, held: Array) -> None:
        """Take these buckets in place of the present ones. The events of a new bucket have yet to be added."""
        if (held == self.held).all():
            return
        if (self.held & ~held).any():
            self.windows.keep_buckets(held)
        self.held = held
        self._memories = {}  # a follower relies on the shard's share
        self._last_view = None

    def add(self, events: EncodedEvents, now: int, source: EventSource = UNNAMED) -> None:
        """Take in events of this shard's buckets."""
        self._last_view = None
        self.windows.add(events, now, source)

    def newest_orders(self, now: int) -> NewestOrders:
        """What this shard knows of the time."""
        self.windows.clock.tick(now)
        return self.windows.clock.events.newest_orders()

    def mended_dates(self, query: MendQuery) -> dict[int, int]:
        """By hashed id: the dates of this shard's orders that have been taken back."""
        return self.windows.mended_dates(query)

    def slide(self, reaches: Mapping[int, Reach]) -> SlideReport:
        """Move the windows, and tell the followers which baskets came and went."""
        self._last_view = None
        slides = self.windows.slide(reaches)
        self._follow(slides)
        if self._names is not self.windows.item_names:
            self._names = self.windows.item_names
            self._common_numbers = self._common_numbers[:0]
        numbered = len(self._common_numbers)
        return SlideReport(
            censuses={period: window.census() for period, window in self.windows.by_period.items()},
            changes={period: slide.changes for period, slide in slides.items()},
            has_restarted=any(slide.deltas is None for slide in slides.values()),
            numbered=numbered,
            new_names=self._names[numbered:],
        )

    def _follow(self, slides: Mapping[int, Slide]) -> None:
        for (period, segment), memory in list(self._memories.items()):
            slide = slides[period]
            if slide.changes[segment]:
                for delta in slide.deltas or ():
                    memory.update(delta.added.of(segment), delta.removed.of(segment))
                    memory.note(1, delta.added.of(segment), delta.added.customers_of(segment))
                    memory.note(-1, delta.removed.of(segment), delta.removed.customers_of(segment))
            if slide.deltas is None or (memory.follower is None and memory.journal is None):
                del self._memories[ViewKey(period, segment)]

    def number_items(self, first: int, common_numbers: Array, catalogue_size: int) -> None:
        """Take the common numbers of this shard's items from `first` on."""
        common = np.concatenate([self._common_numbers[:first], common_numbers])
        is_same = len(common) == catalogue_size and (common == np.arange(catalogue_size)).all()
        self._common_numbers = common
        self._numbers = ItemNumbers(None if is_same else common, catalogue_size)
        self._last_view = None

    def common_numbers(self) -> Array:
        """By own number: the common number of each item that has one."""
        return self._common_numbers

    def view(self, key: ViewKey) -> ShardView:
        """This shard's part of a view."""
        if self._last_view is None or self._last_view[0] != key:
            window = self.windows.by_period[key.period]
            baskets = window.baskets(key.segment)
            memory = self._memories.setdefault(key, ViewMemory())
            memory.changes_left = len(baskets)
            share = Fraction(int(np.count_nonzero(self.held)), BUCKETS)
            self._last_view = (key, ShardView(baskets, self._numbers, share, memory, window.facts(key.segment)))
        return self._last_view[1]
