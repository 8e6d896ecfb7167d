"""`auto`: mine again, or count only what changed, whichever the clock says is cheaper."""

import numpy as np

from streamfim.mining.baskets import Baskets
from streamfim.mining.jit import working_seconds
from streamfim.plugins import Algorithm, Budget, Itemsets, Rows, Tracker, hookimpl
from streamfim_plugins import apriori, eclat, fpgrowth, incremental

_WORTH_SAVING_S = 0.005
_MOST_CHANGE = 0.15  # of the window, between two refreshes
_ITEMSET_S = 1e-6
_PAIR_S = 1e-9  # about what tracking costs a refresh, its border included
_CREDIT = 4  # in minings from scratch: how far tracking may fall behind before it is given up
_PATIENCE = 10  # after a loss, mine from scratch for this many times as long before trying again


@hookimpl
def streamfim_algorithms() -> list[Algorithm]:
    """Offer `auto`, the default."""
    (batch,) = eclat.streamfim_algorithms()
    (tracking,) = incremental.streamfim_algorithms()
    textbook = (*apriori.streamfim_algorithms(), *fpgrowth.streamfim_algorithms(), batch)
    summary = "Eclat, or incremental counting where that is measured to be cheaper."
    return [Algorithm("auto", summary, lambda: Auto(batch, tracking), batch.direct, explained_by=textbook)]


class Auto:
    def __init__(self, batch: Algorithm, incremental: Algorithm) -> None:
        self._batch = batch.tracker()
        self._new_tracker = incremental.tracker
        self._tracker: Tracker | None = None
        self._changed = 0
        self._seconds_a_basket = 0.0  # from scratch
        self._promising = False
        self._credit = self._loss = self._wait = 0.0

    def update(self, added: Rows, removed: Rows) -> None:
        self._changed += added.size + removed.size
        if self._tracker:
            self._tracker.update(added, removed)

    def mine(self, baskets: Baskets, min_count: int, budget: Budget) -> Itemsets:
        changed = self._changed
        self._changed = 0
        scratch = self._seconds_a_basket * len(baskets)
        is_new = False
        if self._tracker is None and self._promising and 0 < changed < _MOST_CHANGE * len(baskets):
            self._tracker = self._new_tracker()
            self._credit = _CREDIT * scratch
            self._loss = 0.0
            is_new = True
        started = working_seconds()
        itemsets = (self._tracker or self._batch).mine(baskets, min_count, budget)
        spent = working_seconds() - started
        if self._tracker is None:
            self._judge(baskets, min_count, itemsets, spent)
            return itemsets
        self._loss += spent - scratch
        if not is_new:  # building the border is paid once, and says nothing of what a refresh costs
            self._credit = min(self._credit + 0.9 * scratch - spent, 2 * _CREDIT * scratch)
        if self._credit < 0:
            self._tracker, self._promising, self._wait = None, False, _PATIENCE * max(self._loss, scratch)
        return itemsets

    def _judge(self, baskets: Baskets, min_count: int, itemsets: Itemsets, spent: float) -> None:
        self._seconds_a_basket = spent / max(1, len(baskets))
        self._wait -= spent
        items = np.count_nonzero(baskets.item_counts >= min_count)
        tracking = itemsets.size * _ITEMSET_S + items**2 / 2 * _PAIR_S
        self._promising = bool(self._wait <= 0 and spent > max(_WORTH_SAVING_S, tracking))
