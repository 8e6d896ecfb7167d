"""The count step: keeping an algorithm plugin up to date with each view's baskets, and checking what it returns."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.shards.windows import Turnover
from streamfim.analysis.threshold_search import AUTO_LIMIT, segment_limit
from streamfim.core.errors import ClusterUnavailableError, PluginError
from streamfim.mining.shards.baskets import ShardedBaskets
from streamfim.mining.shards.customers import CustomerCounter
from streamfim.plugins import Array, Budget, Itemsets, OverBudget, Rows, ShardedTracker
from streamfim.plugins.kinds import Mine
from streamfim.plugins.trackers import new_tracker
from streamfim.window.census import Census

_state_ids = itertools.count()


class ItemsetCounter:
    """Counts the itemsets of one window and segment, with the configured algorithm."""

    def __init__(self, config: MiningConfig) -> None:
        self.state_id = next(_state_ids)  # changes whenever the baskets do, and no other counter has it
        self.auto_limit = AUTO_LIMIT  # the most itemsets and rules that automatic support may give
        self.last_threshold: int | None = None  # where the search for the next one starts
        self.customers = CustomerCounter()
        self._config = config
        self._is_trusted = config.registry.algorithms.is_built_in(config.algorithm.name)
        self._tracker: ShardedTracker | None = None
        self._names: Sequence[str] = ()  # by the item numbers that the tracker knows
        self._is_rehearsed = False  # only the first tracker is: where each slide ends one, none is worth building
        self._changes_left = 0  # with more changes than baskets, a new tracker is cheaper

    def follow(self, changed_baskets: int) -> None:
        """Tell the algorithm that so many baskets came and went."""
        self.state_id = next(_state_ids)
        self._changes_left -= changed_baskets
        if self._changes_left < 0:
            self._tracker = None
        if self._tracker is not None:
            with suppress(PluginError), self._naming_failures():  # the next tracker starts from the baskets
                self._tracker.note_changes(changed_baskets)

    def frequent(self, baskets: ShardedBaskets, min_count: int, budget: Budget) -> Itemsets:
        """Every itemset that is in `min_count` baskets or more. Raises OverBudget and PluginError."""
        self._changes_left = len(baskets)
        if not len(baskets):
            return Itemsets.join([])
        return self._checking(lambda: self._track(baskets, min_count, budget), baskets, min_count, budget)

    def _track(self, baskets: ShardedBaskets, min_count: int, budget: Budget) -> Itemsets:
        if self._tracker is None or baskets.names is not self._names:
            self._tracker = new_tracker(self._config.algorithm, baskets)
            self._names = baskets.names
        return self._tracker.mine(baskets, min_count, budget)

    def count_by_size(self, baskets: ShardedBaskets, itemsets: Rows) -> Array:
        """Answer as a `CountBySize` does, for the baskets that the counter follows."""
        itemsets = Rows.join([itemsets])  # they may share the items of all frequent ones, which no shard needs
        if self._tracker is None or baskets.names is not self._names:
            return baskets.count_by_size(itemsets)
        with self._naming_failures():
            counts = self._tracker.count_by_size(baskets, itemsets)
            if counts.ndim != 2 or len(counts) != 1 + itemsets.size:
                raise ValueError("its counts by size need a row for all baskets, and one for each itemset")
        return counts

    def wants_rehearsal(self) -> bool:
        """Tell the tracker, once, that refreshes will follow. Returns whether it wants to be asked the same again."""
        if self._is_rehearsed or self._tracker is None:
            return False
        self._is_rehearsed = True
        with self._naming_failures():
            return self._tracker.expect_updates()

    def mine_directly(self, mine: Mine, baskets: ShardedBaskets, min_count: int, budget: Budget) -> Itemsets:
        """Call one of the algorithm's `direct` functions in the only shard. Raises OverBudget and PluginError."""
        return self._checking(lambda: baskets.mine_whole(mine, min_count, budget), baskets, min_count, budget)

    def _checking(
        self, mine: Callable[[], Itemsets], baskets: ShardedBaskets, min_count: int, budget: Budget
    ) -> Itemsets:
        """Hold a call of the algorithm to its contract."""
        with self._naming_failures():
            itemsets = mine()
            if not self._is_trusted:
                itemsets = _checked(itemsets, baskets, min_count, budget.max_length)
        if itemsets.size > budget.max_itemsets:
            raise OverBudget
        return itemsets

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except (OverBudget, ClusterUnavailableError):
            raise
        except Exception as error:
            self._tracker = None
            name = self._config.algorithm.name
            raise PluginError(f"the algorithm {name} failed: {type(error).__name__}: {error}") from error


def _checked(itemsets: object, baskets: ShardedBaskets, min_count: int, max_length: int) -> Itemsets:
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
    """One counter for each period and segment that has been asked for."""

    def __init__(self, config: MiningConfig) -> None:
        self._config = config
        self._counters: dict[int, dict[str | None, ItemsetCounter]] = {}

    def count(self, changes: Mapping[int, Turnover], censuses: Mapping[int, Census]) -> None:
        """Tell each counter what a slide has changed, and drop those of segments that have left the window."""
        for period, counters in self._counters.items():
            for segment in list(counters):
                if segment is not None and not censuses[period].size_of(segment):
                    del counters[segment]
                elif changed_baskets := changes[period].of(segment):
                    counters[segment].follow(changed_baskets)

    def of(self, period: int, census: Census, segment: str | None = None) -> ItemsetCounter:
        """The counter of one segment of a period, or with None that of the whole period."""
        counters = self._counters.setdefault(period, {})
        if segment not in counters:
            counters[segment] = ItemsetCounter(self._config)
        if segment is not None:
            counters[segment].auto_limit = segment_limit(census.size_of(segment), census.size)
        return counters[segment]

    def keep_segments(self, period: int, segments: Collection[str]) -> None:
        """Drop the counters of the period's other segments."""
        counters = self._counters.get(period, {})
        for segment in counters.keys() - {None, *segments}:
            del counters[segment]
