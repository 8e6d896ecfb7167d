"""Running an algorithm: at the right threshold, within the budget, and without trusting it."""

import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from streamfim.analysis.auto_support import AUTO_LIMIT, RUNGS, Limits, least_count, lowest_fitting
from streamfim.analysis.config import MiningConfig
from streamfim.config.settings import MiningSettings
from streamfim.core.errors import BudgetError, PluginError
from streamfim.mining.baskets import Baskets
from streamfim.mining.index import closed_or_maximal
from streamfim.plugins import Budget, Itemsets, OverBudget, Rows, Tracker

_HEADROOM = 4  # the rung below the automatic threshold is mined too, to show that it does not fit
_LONGEST_ADVISED = 6
_versions = itertools.count()


class Found(NamedTuple):
    itemsets: Itemsets
    min_count: int
    raised_from: int | None = None  # the threshold that was asked for, if it was over budget


class Finder:
    """Follows one window and segment."""

    def __init__(self, config: MiningConfig) -> None:
        self._config = config
        self._mining = config.mining
        self._limits = Limits(config.mining.max_itemsets, config.mining.max_rules)
        self._tracker: Tracker | None = None
        self._last_count: int | None = None
        self._room = 0  # for changes; with more of them than baskets, a new tracker is cheaper
        self._auto_limit = AUTO_LIMIT
        self.version = next(_versions)  # changes whenever the result may

    def limit_to(self, auto_limit: int) -> None:
        if auto_limit != self._auto_limit:
            self._auto_limit = auto_limit
            self.version = next(_versions)

    def forget(self) -> None:
        self._tracker = None

    def update(self, added: Rows, removed: Rows) -> None:
        if not added.size and not removed.size:
            return
        self.version = next(_versions)
        self._room -= added.size + removed.size
        if self._room < 0:
            self.forget()
        if self._tracker:
            with suppress(PluginError), self._guarded():  # a new tracker starts from the baskets
                self._tracker.update(added, removed)

    def frequent(self, baskets: Baskets) -> Found:
        asked = self._mining.threshold(len(baskets))
        if asked is None:
            limits = self._limits.within(self._auto_limit)
            room = min(limits.itemsets * _HEADROOM, self._limits.itemsets)
            found = Found(*self._climb(baskets, RUNGS[0], limits, room))
        elif self._config.climbs:
            itemsets, min_count = self._climb(baskets, asked, self._limits, self._limits.itemsets)
            found = Found(itemsets, min_count, asked if min_count > asked else None)
        else:
            try:
                found = Found(self._mine(baskets, asked, self._limits.itemsets), asked)
            except OverBudget:
                raise self._refuse_itemsets(baskets, asked) from None
        self._last_count = found.min_count
        return found

    def condensed(self, baskets: Baskets, kind: str, frequent: Callable[[], Found]) -> Found:
        """The closed or maximal itemsets, without listing the frequent ones wherever that can be done."""
        asked = self._mining.threshold(len(baskets))
        direct = self._config.algorithm.direct.get(kind)
        can_go_direct = asked is not None and self._mining.max_length >= baskets.rows.lengths.max(initial=0)
        if not (direct and can_go_direct):
            try:
                found = frequent()
                return found._replace(itemsets=closed_or_maximal(found.itemsets, kind))
            except BudgetError:
                if not can_go_direct:
                    raise
        assert asked is not None
        direct = direct or self._config.registry.algorithms[MiningSettings.algorithm].direct[kind]
        budget = Budget(self._limits[0])
        try:
            with self._guarded():
                return Found(self._checked(direct(baskets, asked, budget), baskets, asked, budget), asked)
        except OverBudget:
            raise self._refuse_itemsets(baskets, asked) from None

    def _refuse_itemsets(self, baskets: Baskets, asked: int) -> BudgetError:
        limits = self._limits.within(AUTO_LIMIT)
        _, fitting = self._climb(baskets, asked, limits, limits.itemsets)
        return self._refusal("itemsets", asked, fitting, lambda most: self._mine(baskets, asked, limits[0], most))

    def refuse_rules(self, found: Found) -> BudgetError:
        itemsets = found.itemsets
        fitting = least_count(itemsets, self._limits.within(AUTO_LIMIT), self._mining)
        return self._refusal(
            "rules", found.min_count, fitting, lambda most: itemsets.take(itemsets.rows.lengths <= most)
        )

    def _refusal(self, what: str, asked: int, fitting: int, up_to: Callable[[int], Itemsets]) -> BudgetError:
        """Names only settings that were tried, and that give a result small enough to read."""
        advice = [f"--min-count {fitting}"]
        with suppress(OverBudget):
            for length in range(2, min(self._mining.max_length, _LONGEST_ADVISED + 1)):
                if least_count(up_to(length), self._limits.within(AUTO_LIMIT), self._mining):
                    break
                advice[1:] = [f"--max-length {length}"]
        return BudgetError(
            f"at a count of {asked:,} there are more than {getattr(self._limits, what):,} {what}. "
            f"{' or '.join(advice)} would fit; --max-{what} raises the budget"
        )

    def _climb(self, baskets: Baskets, lowest: int, limits: Limits, room: int) -> tuple[Itemsets, int]:
        above = RUNGS[bisect_right(RUNGS, lowest) : bisect_right(RUNGS, max(lowest, len(baskets))) + 1]
        thresholds = [lowest, *above]
        if self._last_count is not None:
            guess = thresholds[max(0, bisect_left(thresholds[:-1], self._last_count) - 1)]
        else:
            guess = int(baskets.item_counts.sum()) * 2 // room if lowest == RUNGS[0] else lowest
        return lowest_fitting(lambda count: self._mine(baskets, count, room), thresholds, guess, limits, self._mining)

    def _mine(self, baskets: Baskets, min_count: int, room: int, max_length: int | None = None) -> Itemsets:
        budget = Budget(room, max_length or self._mining.max_length)
        self._room = len(baskets)
        if not len(baskets):
            return Itemsets.join([])
        with self._guarded():
            self._tracker = self._tracker or self._config.algorithm.tracker()
            return self._checked(self._tracker.mine(baskets, min_count, budget), baskets, min_count, budget)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OverBudget:
            raise
        except Exception as error:
            self.forget()
            name = self._config.algorithm.name
            raise PluginError(f"the algorithm {name} failed: {type(error).__name__}: {error}") from error

    def _checked(self, itemsets: Itemsets, baskets: Baskets, min_count: int, budget: Budget) -> Itemsets:
        """Kernels follow these numbers without looking, so a stranger's are checked."""
        if not self._config.trusts_algorithm:
            if not isinstance(itemsets, Itemsets):
                raise TypeError(f"it returned {type(itemsets).__name__}, not Itemsets")
            itemsets = Itemsets.join([itemsets])
            lengths = itemsets.rows.lengths
            items = itemsets.rows.items
            counts = itemsets.counts.astype(np.int64)
            if len(lengths) != len(counts) or ((items < 0) | (items >= len(baskets.item_counts))).any():
                raise ValueError("it returned an item that is not in the baskets")
            if (lengths < 1).any() or (counts > len(baskets)).any() or (baskets.item_counts[items] < min_count).any():
                raise ValueError("it returned an itemset that cannot be frequent")
            itemsets = Itemsets(itemsets.rows, counts).take((counts >= min_count) & (lengths <= budget.max_length))
        if itemsets.size > budget.max_itemsets:
            raise OverBudget
        return itemsets
