"""The count step: keeping an algorithm plugin up to date with each view's baskets, and checking what it returns."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.threshold_search import AUTO_LIMIT, segment_limit
from streamfim.core.errors import PluginError
from streamfim.mining.baskets import Baskets
from streamfim.mining.strata import count_by_size
from streamfim.plugins import Array, Budget, Itemsets, OverBudget, Rows, StreamTracker, Tracker
from streamfim.window.basket_index import BasketIndex
from streamfim.window.delta import Slide

_state_ids = itertools.count()


class ItemsetCounter:
    """Counts the itemsets of one window and segment, with the configured algorithm."""

    def __init__(self, config: MiningConfig) -> None:
        self.state_id = next(_state_ids)  # changes whenever the baskets do, and no other counter has it
        self.auto_limit = AUTO_LIMIT  # the most itemsets and rules that automatic support may give
        self.last_threshold: int | None = None  # where the search for the next one starts
        self._config = config
        self._is_trusted = config.registry.algorithms.is_built_in(config.algorithm.name)
        self._tracker: Tracker | None = None
        self._is_rehearsed = False  # only the first tracker is: where each slide ends one, none is worth building
        self._changes_left = 0  # with more changes than baskets, a new tracker is cheaper

    def follow(self, slide: Slide, segment: str | None) -> None:
        """Tell the algorithm which baskets of the segment came and went."""
        if slide.deltas is None:
            self._tracker = None
        if slide.has_changed(segment):
            self.state_id = next(_state_ids)
            for delta in slide.deltas or ():
                self._update(delta.added.of(segment), delta.removed.of(segment))

    def _update(self, added: Rows, removed: Rows) -> None:
        changes = added.size + removed.size
        self._changes_left -= changes
        if self._changes_left < 0:
            self._tracker = None
        if self._tracker and changes:
            with suppress(PluginError), self._naming_failures():  # the next tracker starts from the baskets
                self._tracker.update(added, removed)

    def frequent(self, baskets: Baskets, min_count: int, budget: Budget) -> Itemsets:
        """Every itemset that is in `min_count` baskets or more. Raises OverBudget and PluginError."""
        self._changes_left = len(baskets)
        if not len(baskets):
            return Itemsets.join([])
        return self.mine_with(self._track, baskets, min_count, budget)

    def _track(self, baskets: Baskets, min_count: int, budget: Budget) -> Itemsets:
        self._tracker = self._tracker or self._config.algorithm.tracker()
        return self._tracker.mine(baskets, min_count, budget)

    def count_by_size(self, baskets: Baskets, itemsets: Rows) -> Array:
        """Answer as a `CountBySize` does, for the baskets that the counter follows."""
        if not isinstance(self._tracker, StreamTracker):
            return count_by_size(baskets, itemsets)
        with self._naming_failures():
            counts = self._tracker.count_by_size(baskets, itemsets)
            if counts.ndim != 2 or len(counts) != 1 + itemsets.size:
                raise ValueError("its counts by size need a row for all baskets, and one for each itemset")
        return counts

    def wants_rehearsal(self) -> bool:
        """Tell the tracker, once, that refreshes will follow. Returns whether it wants to be asked the same again."""
        tracker = self._tracker
        if self._is_rehearsed or not isinstance(tracker, StreamTracker):
            return False
        self._is_rehearsed = True
        with self._naming_failures():
            return tracker.expect_updates()

    def mine_with(
        self, mine: Callable[[Baskets, int, Budget], Itemsets], baskets: Baskets, min_count: int, budget: Budget
    ) -> Itemsets:
        """Call one of the algorithm's functions, and hold it to its contract. Raises OverBudget and PluginError."""
        with self._naming_failures():
            itemsets = mine(baskets, min_count, budget)
            if not self._is_trusted:
                itemsets = _checked(itemsets, baskets, min_count, budget.max_length)
        if itemsets.size > budget.max_itemsets:
            raise OverBudget
        return itemsets

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except OverBudget:
            raise
        except Exception as error:
            self._tracker = None
            name = self._config.algorithm.name
            raise PluginError(f"the algorithm {name} failed: {type(error).__name__}: {error}") from error


def _checked(itemsets: object, baskets: Baskets, min_count: int, max_length: int) -> Itemsets:
    """A third party's itemsets, made safe for kernels, which follow item numbers without looking."""
    if not isinstance(itemsets, Itemsets):
        raise TypeError(f"it returned {type(itemsets).__name__}, not Itemsets")
    rows = Rows.join([itemsets.rows])
    counts = np.asarray(itemsets.counts).astype(np.int64)
    is_unknown = (rows.items < 0) | (rows.items >= len(baskets.item_counts))
    if rows.size != len(counts) or is_unknown.any():
        raise ValueError("it returned an item that is not in the baskets")
    is_rare = baskets.item_counts[rows.items] < min_count
    if (rows.lengths < 1).any() or (counts > len(baskets)).any() or is_rare.any():
        raise ValueError("it returned an itemset that cannot be frequent")
    return Itemsets(rows, counts).take((counts >= min_count) & (rows.lengths <= max_length))


class Counters:
    """One counter for each window and segment that has been asked for."""

    def __init__(self, config: MiningConfig) -> None:
        self._config = config
        self._counters: dict[BasketIndex, dict[str | None, ItemsetCounter]] = {}

    def count(self, slides: Mapping[BasketIndex, Slide]) -> None:
        """Pass each window's slide on to its counters, and drop those of segments that have left the window.

        An incremental algorithm counts the baskets that came and went now. Any other counts when it is asked.
        """
        for window, counters in self._counters.items():
            for segment in list(counters):
                if segment is None or window.size_of(segment):
                    counters[segment].follow(slides[window], segment)
                else:
                    del counters[segment]

    def of(self, window: BasketIndex, segment: str | None = None) -> ItemsetCounter:
        """The counter of one segment, or with None that of the whole window."""
        counters = self._counters.setdefault(window, {})
        if segment not in counters:
            counters[segment] = ItemsetCounter(self._config)
        if segment is not None:
            counters[segment].auto_limit = segment_limit(window.size_of(segment), window.size)
        return counters[segment]

    def keep_segments(self, window: BasketIndex, segments: Collection[str]) -> None:
        """Drop the counters of the window's other segments."""
        counters = self._counters.get(window, {})
        for segment in counters.keys() - {None, *segments}:
            del counters[segment]
