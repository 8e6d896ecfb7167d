"""Incremental mining: exact counts for the itemsets near the threshold, and hashed upper bounds for the rest.

`streamfim.mining.tracking` has the method. This plugin decides when a frontier is built and where its floor lies, and
mines with Eclat whenever it has none.
"""

from contextlib import suppress
from math import ceil
from typing import NamedTuple

from streamfim.mining.strata import count_by_size
from streamfim.mining.tracking.frontier import Frontier, TooCostlyError
from streamfim.plugins import Algorithm, Array, Baskets, Budget, Itemsets, OverBudget, Rows, StreamTracker, hookimpl
from streamfim_plugins.eclat import eclat

_FLOOR_SHARE = 0.77  # of the count that is asked for, so that automatic support can fall by a rung without a rebuild
_FIRST_SHARE = 0.8  # of the floor: a frontier starts with the itemsets down to here
_MOST_ITEMSETS = 2_000_000  # that it starts with
# In refreshes.
_WORTHWHILE_LIFE = 16  # a frontier that ends sooner has not paid for itself
_FIRST_WAIT = 4
_LONGEST_WAIT = 1_024


class _Change(NamedTuple):
    """The baskets that came and went in one update."""

    added: Rows
    removed: Rows


class Incremental(StreamTracker):
    """A tracker that keeps a frontier between refreshes, from the first change on.

    Where a frontier costs too much or soon ends, it waits before the next, four times as long after each such failure.
    """

    def __init__(self) -> None:
        self._frontier: Frontier | None = None
        self._changes: list[_Change] = []  # that the frontier has not counted yet
        self._may_build = False  # at most once in a refresh, and never for baskets that are mined only once
        self._age = 0  # of the frontier, in refreshes
        self._next_wait = _FIRST_WAIT
        self._refreshes_to_wait = 0

    def expect_updates(self) -> bool:
        """Build a frontier at the next `mine`, without waiting for a change."""
        self._may_build = True
        return True

    def update(self, added: Rows, removed: Rows) -> None:
        """Keep a change, to be counted at the next refresh."""
        self._may_build = True
        if self._frontier is not None:
            self._changes.append(_Change(added, removed))

    def mine(self, baskets: Baskets, min_count: int, budget: Budget) -> Itemsets:
        """Bring the counts up to date, and return the frequent itemsets. Raises OverBudget."""
        if self._may_build:
            self._may_build = False
            self._refresh(baskets, min_count, budget.max_length)
        if self._frontier is None or not self._frontier.covers(min_count, budget.max_length):
            return eclat(baskets, min_count, budget)
        itemsets = self._frontier.frequent(min_count)
        if itemsets.size > budget.max_itemsets:
            raise OverBudget
        return itemsets

    def count_by_size(self, baskets: Baskets, itemsets: Rows) -> Array:
        """Count itemsets by basket size, without reading the window if the frontier is up to date."""
        if self._frontier is None or self._changes:
            return count_by_size(baskets, itemsets)
        return self._frontier.count_by_size(itemsets, len(baskets.item_counts))

    def _refresh(self, baskets: Baskets, min_count: int, max_length: int) -> None:
        """Catch up with the changes, or else build a new frontier if one is due."""
        # The frontier is put back only on success, so that no failure leaves one that is half updated.
        frontier = self._frontier
        changes = self._changes
        self._frontier = None
        self._changes = []
        floor = ceil(_FLOOR_SHARE * min_count)
        if frontier is not None and frontier.covers(min_count, max_length):
            with suppress(TooCostlyError):
                frontier.raise_floor(floor)
                for change in changes:
                    frontier.apply(change.added, change.removed, len(baskets.item_counts))
                frontier.settle()
                self._frontier = frontier
                self._age += 1
                return
            self._after_failure()
        del frontier  # freed before the next is built
        self._refreshes_to_wait -= 1
        if self._refreshes_to_wait <= 0:
            self._build(baskets, floor, max_length)

    def _build(self, baskets: Baskets, floor: int, max_length: int) -> None:
        self._age = 0
        try:
            known = eclat(baskets, ceil(_FIRST_SHARE * floor), Budget(_MOST_ITEMSETS, max_length))
            self._frontier = Frontier(baskets, known, floor, max_length)
        except (OverBudget, TooCostlyError):
            self._after_failure()

    def _after_failure(self) -> None:
        if self._age >= _WORTHWHILE_LIFE:
            self._next_wait = _FIRST_WAIT
        else:
            self._refreshes_to_wait = self._next_wait
            self._next_wait = min(4 * self._next_wait, _LONGEST_WAIT)


INCREMENTAL = Algorithm("incremental", "Counts only the baskets that came and went.", Incremental)


@hookimpl
def streamfim_algorithms() -> list[Algorithm]:
    """Offer `incremental`."""
    return [INCREMENTAL]
