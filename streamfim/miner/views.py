"""The views that a miner publishes, and what each one's snapshot depends on. A view is a window and a segment."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from streamfim.analysis.counter import Counters, ItemsetCounter
from streamfim.core.times import FOREVER, format_duration
from streamfim.formats.loss import Loss
from streamfim.formats.snapshot import View
from streamfim.miner.completeness import Completeness, completeness_of
from streamfim.mining.baskets import Baskets
from streamfim.store.partition import Partition, PartitionState
from streamfim.window.basket_index import BasketIndex, LeftOut
from streamfim.window.bounds import TimeRange
from streamfim.window.window_set import WindowSet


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


@dataclass(frozen=True, eq=False)
class LiveView:
    """A view as it stands in one refresh."""

    view: View
    window_name: str
    window: BasketIndex
    counter: ItemsetCounter
    bounds: TimeRange | None
    completeness: Completeness
    totals: WindowTotals | None = None  # None for a segment
    compares: tuple["LiveView", ...] = ()  # for the view that holds the changes: the recent period and the one before

    def baskets(self) -> Baskets:
        """The view's baskets, which are valid until the next slide."""
        return self.window.baskets(self.view.segment)

    def fingerprint(self) -> Fingerprint:
        """What the view's snapshot would now be made from."""
        state_ids = tuple(view.counter.state_id for view in (self, *self.compares))
        return Fingerprint(state_ids, self.counter.auto_limit, self.bounds, self.completeness, self.totals)


def current_views(
    windows: WindowSet,
    counters: Counters,
    states: Mapping[Partition, PartitionState],
    losses: Collection[Loss],
    max_segments: int,
) -> list[LiveView]:
    """Every view that is to be published. Whole windows come first, longest first, since most readers use those."""
    whole_views = []
    segment_views = []
    for size, window in windows.by_size.items():
        segments = list(window.segment_sizes())
        listed = segments[:max_segments]
        counters.keep_segments(window, listed)
        bounds = windows.clock.bounds(size)
        name = format_duration(size)
        whole = LiveView(
            view=View(None if window is windows.longest else name),
            window_name=name,
            window=window,
            counter=counters.of(window),
            bounds=bounds,
            completeness=completeness_of(states, losses, bounds.start if bounds else -FOREVER),
            totals=WindowTotals(bool(segments), len(segments) - len(listed), window.left_out()),
        )
        whole_views.append(whole)
        for segment in listed:
            view = View(whole.view.window, segment)
            segment_views.append(replace(whole, view=view, counter=counters.of(window, segment), totals=None))
    if windows.before:
        longest = whole_views[0]
        bounds = windows.clock.earlier_bounds()
        before = replace(longest, window=windows.before, counter=counters.of(windows.before), bounds=bounds)
        whole_views[0] = replace(longest, compares=(whole_views[-1], before))
    return whole_views + segment_views
