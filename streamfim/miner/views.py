"""The views that a miner publishes, and what each one's snapshot depends on. A view is a window and a segment."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from streamfim.analysis.counter import Counters, ItemsetCounter
from streamfim.analysis.shards.windows import ShardedWindows
from streamfim.core.times import FOREVER, format_duration
from streamfim.formats.loss import Loss
from streamfim.formats.snapshot import View
from streamfim.miner.completeness import Completeness, completeness_of
from streamfim.mining.shards.baskets import ShardedBaskets
from streamfim.store.partition import Partition, PartitionState
from streamfim.window.bounds import BEFORE, TimeRange
from streamfim.window.census import LeftOut


class WindowTotals(NamedTuple):
    """What only the view of all segments together reports."""

    has_segments: bool
    unlisted_segments: int  # beyond --max-segments
    left_out: LeftOut


class Fingerprint(NamedTuple):
    """All that a snapshot depends on. While it stays the same, the snapshot is not published again."""

    state_ids: tuple[int, ...]  # of the view's baskets, and of those of the periods that it compares
    auto_limit: int
    bounds: TimeRange | None
    completeness: Completeness
    totals: WindowTotals | None
    catalogue: str  # its digest


@dataclass(frozen=True, eq=False)
class LiveView:
    """A view as it stands in one refresh."""

    view: View
    window_name: str
    windows: ShardedWindows[Any]
    period: int
    counter: ItemsetCounter
    bounds: TimeRange | None
    completeness: Completeness
    catalogue: str  # its digest
    lookback: int  # the period in which the pairs of its partners are counted
    lookback_state: int  # changes whenever that period's baskets do
    totals: WindowTotals | None = None  # None for a segment
    compares: tuple["LiveView", ...] = ()  # for the view that holds the changes: the recent period and the one before

    def baskets(self) -> ShardedBaskets:
        """The view's baskets, which are valid until the next slide."""
        return self.windows.baskets(self.period, self.view.segment)

    def fingerprint(self, kind: str) -> Fingerprint:
        """What the view's snapshot of "rules" or "partners" would now be made from."""
        others = [view.counter.state_id for view in self.compares] if kind == "rules" else [self.lookback_state]
        state_ids = (self.counter.state_id, *others)
        auto_limit = self.counter.auto_limit
        return Fingerprint(state_ids, auto_limit, self.bounds, self.completeness, self.totals, self.catalogue)


def current_views(
    windows: ShardedWindows[Any],
    counters: Counters,
    states: Mapping[Partition, PartitionState],
    losses: Collection[Loss],
    max_segments: int,
    catalogue: str,
) -> list[LiveView]:
    """Every view that is to be published. Whole windows come first, longest first, since most readers use those."""
    whole_views = []
    segment_views = []
    sizes = windows.clock.sizes
    for size in sizes:
        census = windows.censuses[size]
        segments = census.segments()
        listed = segments[:max_segments]
        counters.keep_segments(size, listed)
        bounds = windows.clock.bounds(size)
        name = format_duration(size)
        lookback = windows.clock.lookback if size == sizes[0] else size
        counters.keep_segments(lookback, listed)
        whole = LiveView(
            view=View(None if size == sizes[0] else name),
            window_name=name,
            windows=windows,
            period=size,
            counter=counters.of(size, census),
            bounds=bounds,
            completeness=completeness_of(states, losses, bounds.start if bounds else -FOREVER),
            catalogue=catalogue,
            lookback=lookback,
            lookback_state=counters.of(lookback, windows.censuses[lookback]).state_id,
            totals=WindowTotals(bool(segments), len(segments) - len(listed), census.left_out()),
        )
        whole_views.append(whole)
        for segment in listed:
            view = View(whole.view.window, segment)
            counter = counters.of(size, census, segment)
            state = counter if lookback == size else counters.of(lookback, windows.censuses[lookback], segment)
            segment_views.append(replace(whole, view=view, counter=counter, lookback_state=state.state_id, totals=None))
    if BEFORE in windows.censuses:
        longest = whole_views[0]
        counter = counters.of(BEFORE, windows.censuses[BEFORE])
        before = replace(longest, period=BEFORE, counter=counter, bounds=windows.clock.earlier_bounds())
        whole_views[0] = replace(longest, compares=(whole_views[-1], before))
    return whole_views + segment_views
