"""The miner's side of the windows: one clock and one numbering of items for all shards, and their figures summed.

Nothing here grows with the number of baskets.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Generic, NamedTuple

import numpy as np

from streamfim.analysis.shards.members import Members, ShardT, one_local
from streamfim.analysis.shards.placement import placed
from streamfim.analysis.shards.shard import Shard, ShardSettings, SlideReport, ViewKey
from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_WINDOW_BASKETS
from streamfim.core.rows import Array, numbered
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.mining.baskets import ranks_of
from streamfim.mining.shards.baskets import ShardedBaskets, summed
from streamfim.mining.shards.group import LocalGroup, ShardGroup
from streamfim.mining.shards.view import ShardView
from streamfim.window.bounds import WindowClock
from streamfim.window.buckets import events_in
from streamfim.window.census import Census
from streamfim.window.warnings import WindowWarning

_MOST_NAMES_A_USED_ONE = 1.5  # with more, the items get new common numbers


class Turnover(NamedTuple):
    """How many baskets of a period came and went."""

    by_segment: Counter[str | None]  # None for all together
    is_unsure: bool  # whether every view must be taken to have changed

    def of(self, segment: str | None) -> int:
        """The changes of one segment, or with None of all."""
        return max(self.by_segment[segment], self.is_unsure)


class ShardedWindows(Generic[ShardT]):
    """The windows of all shards together. Any method may raise ClusterUnavailableError.

    When `arrange` has then moved buckets, their events must be added again. The next `slide` mends all the rest.
    """

    def __init__(self, settings: ShardSettings, members: Members[ShardT]) -> None:
        self.clock = WindowClock(settings.windows, settings.zone, settings.compare, settings.lookback)
        self.censuses: dict[int, Census] = {}  # by period, as of the last slide
        self.shards: ShardGroup[ShardT] = LocalGroup([])
        self._members = members
        self._placement: dict[str, Array] = {}
        self.names: list[str] = []  # by common number; it only grows, and is replaced when the numbers change
        self._numbers: dict[str, int] = {}
        self._is_unsure = False  # whether a shard may have changed without a report

    @property
    def longest(self) -> Census:
        """The figures of the longest window."""
        return self.censuses[self.clock.sizes[0]]

    @property
    def has_baskets(self) -> bool:
        """Whether the last slide, if there was one, left any basket."""
        return any(census.size for census in self.censuses.values())

    def close(self) -> None:
        """Free the shards."""
        self._members.close()

    def arrange(self) -> bool:
        """Share the buckets among the shards that are there now. Returns whether those are others than before."""
        names, self.shards = self._members.gather()
        if names == list(self._placement):
            return False
        self._is_unsure = True
        self._placement = placed(self._placement, names)
        self.shards.ask_each(_hold, [(held,) for held in self._placement.values()])
        return True

    def add(self, events: EncodedEvents, now: int) -> None:
        """Send each shard its events. They are in the baskets after the next `slide`."""
        self.shards.ask_each(Shard.add, [(events_in(held, events), now) for held in self._placement.values()])

    def slide(self, now: int) -> dict[int, Turnover]:
        """Bring every period up to the clock and the events, and return what has changed since the last slide.

        Raises InputError for a window that is too large to count.
        """
        self._set_clock(now)
        was_unsure = self._is_unsure
        self._is_unsure = True
        reports = self.shards.ask(Shard.slide, self.clock.reaches())
        self._number_items(reports, was_unsure)
        periods = self.clock.periods
        self.censuses = {period: Census.total([report.censuses[period] for report in reports]) for period in periods}
        if self.censuses[self.clock.lookback].size > MAX_WINDOW_BASKETS:
            raise InputError(f"a window holds at most {MAX_WINDOW_BASKETS:,} baskets; shorten it, or split the stream")
        self._is_unsure = False

        is_unsure = was_unsure or any(report.has_restarted for report in reports)
        changes = {period: Turnover(Counter(), is_unsure) for period in periods}
        for report in reports:
            for period in periods:
                changes[period].by_segment.update(report.changes[period])
        return changes

    def baskets(self, period: int, segment: str | None = None) -> ShardedBaskets:
        """The baskets of one segment of a period, or with None all of them. They are valid until the next change."""
        views = self.shards.within(Shard.view, ViewKey(period, segment))
        item_counts = summed(views.ask(ShardView.item_counts))
        census = self.censuses[period]
        return ShardedBaskets(views, self.names, item_counts, census.size_of(segment), census.has_customers())

    def warnings(self) -> list[WindowWarning]:
        """What is suspicious about the events' ids and times."""
        return self.longest.warnings() + self.clock.warnings()

    def _set_clock(self, now: int) -> None:
        self.clock.adopt(self.shards.ask(Shard.newest_orders, now), now)
        if query := self.clock.mend_query():
            answers = self.shards.ask(Shard.mended_dates, query)
            self.clock.events.mend({id_hash: time for dates in answers for id_hash, time in dates.items()})

    def _number_items(self, reports: Sequence[SlideReport], has_new_shards: bool) -> None:
        """Give the shards' new items their common numbers."""
        has_forgotten_items = bool(self.names) and any(not report.numbered for report in reports)
        if not has_new_shards and not has_forgotten_items and not any(report.new_names for report in reports):
            return
        new_numbers = []
        for report in reports:
            self.names += [name for name in report.new_names if name not in self._numbers]
            new_numbers.append(numbered(report.new_names, self._numbers))
        firsts = [report.numbered for report in reports]
        self._send_numbers(firsts, new_numbers)
        if has_forgotten_items:
            self._forget_unused_items()

    def _forget_unused_items(self) -> None:
        old_numbers = self.shards.ask(Shard.common_numbers)
        used = np.fromiter(dict.fromkeys(np.concatenate(old_numbers).tolist()), np.int32)
        if len(self.names) > _MOST_NAMES_A_USED_ONE * len(used):
            new_numbers = ranks_of(used, len(self.names))
            self.names = [self.names[item] for item in used.tolist()]
            self._numbers = {name: number for number, name in enumerate(self.names)}
            self._send_numbers([0] * len(old_numbers), [new_numbers[numbers] for numbers in old_numbers])

    def _send_numbers(self, firsts: list[int], numbers: list[Array]) -> None:
        catalogue_sizes = [len(self.names)] * len(firsts)
        self.shards.ask_each(Shard.number_items, list(zip(firsts, numbers, catalogue_sizes, strict=True)))


def local_windows(settings: ShardSettings) -> ShardedWindows[Shard]:
    """Windows in one shard in this process, ready for `add`."""
    windows = ShardedWindows(settings, one_local(Shard(settings)))
    windows.arrange()
    return windows


def _hold(shard: Shard, held: Array) -> None:
    shard.hold(held)  # which a subclass may extend
