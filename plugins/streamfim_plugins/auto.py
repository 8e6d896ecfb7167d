"""`auto`, the default algorithm: Eclat or incremental counting, whichever is measured to be cheaper.

It starts with Eclat, and times it. When little of the window changes between refreshes and Eclat is slow
enough to be worth replacing, it starts a *trial* of incremental counting. A trial has a credit of seconds,
which grows with each refresh that beats Eclat and shrinks with each that does not. When the credit is
gone, `auto` returns to Eclat, and waits before the next trial for longer the more the last one lost.
"""

from dataclasses import dataclass

import numpy as np

from streamfim.mining.jit import working_seconds
from streamfim.plugins import Algorithm, Baskets, Budget, Itemsets, Rows, Tracker, hookimpl
from streamfim_plugins.apriori import APRIORI
from streamfim_plugins.eclat import ECLAT
from streamfim_plugins.fpgrowth import FPGROWTH
from streamfim_plugins.incremental import INCREMENTAL

# When to start a trial.
_MAX_CHANGED_SHARE = 0.15  # of the window, between two refreshes
_MIN_BATCH_SECONDS = 0.005  # less is not worth saving
_SECONDS_PER_ITEMSET = 1e-6  # about what an incremental refresh costs, the border included
_SECONDS_PER_PAIR = 1e-9

# When to end it. Credit is counted in batch runs.
_FIRST_CREDIT = 4
_MAX_CREDIT = 8
_CREDIT_PER_REFRESH = 0.9  # so a trial lasts only while it saves a tenth
_BACKOFF = 10  # after a trial has failed, batch runs go on for this many times the seconds that it lost


@dataclass
class _Trial:
    """An incremental tracker, and how it has done against the batch algorithm."""

    tracker: Tracker
    credit_seconds: float
    lost_seconds: float = 0.0


class Auto:
    """A tracker that switches between a batch algorithm and an incremental one. Both give the same itemsets."""

    def __init__(self, batch: Algorithm, incremental: Algorithm) -> None:
        self._batch = batch.tracker()
        self._incremental = incremental
        self._trial: _Trial | None = None
        self._changed_baskets = 0  # since the last refresh
        self._batch_seconds_per_basket = 0.0
        self._backoff_seconds = 0.0
        self._is_worth_a_trial = False

    def update(self, added: Rows, removed: Rows) -> None:
        """Count the baskets that changed, and pass them on during a trial."""
        self._changed_baskets += added.size + removed.size
        if self._trial is not None:
            self._trial.tracker.update(added, removed)

    def mine(self, baskets: Baskets, min_count: int, budget: Budget) -> Itemsets:
        """Find the frequent itemsets in the way that seems cheaper, and time it. Raises OverBudget."""
        little_changed = 0 < self._changed_baskets < _MAX_CHANGED_SHARE * len(baskets)
        self._changed_baskets = 0
        batch_seconds = self._batch_seconds_per_basket * len(baskets)
        starts_trial = self._trial is None and self._is_worth_a_trial and little_changed
        if starts_trial:
            self._trial = _Trial(self._incremental.tracker(), credit_seconds=_FIRST_CREDIT * batch_seconds)

        tracker = self._batch if self._trial is None else self._trial.tracker
        started = working_seconds()
        itemsets = tracker.mine(baskets, min_count, budget)
        seconds = working_seconds() - started

        if self._trial is None:
            self._record_batch_run(seconds, len(baskets), _incremental_seconds(baskets, min_count, itemsets))
        else:
            self._record_trial_run(self._trial, seconds, batch_seconds, is_first=starts_trial)
        return itemsets

    def _record_batch_run(self, seconds: float, basket_count: int, incremental_seconds: float) -> None:
        """Learn what a batch run costs, and decide whether a trial could beat it."""
        self._batch_seconds_per_basket = seconds / max(1, basket_count)
        self._backoff_seconds -= seconds
        could_save = seconds > max(_MIN_BATCH_SECONDS, incremental_seconds)
        self._is_worth_a_trial = could_save and self._backoff_seconds <= 0

    def _record_trial_run(self, trial: _Trial, seconds: float, batch_seconds: float, is_first: bool) -> None:
        """Charge a refresh to the trial, and end the trial when its credit is gone."""
        trial.lost_seconds += seconds - batch_seconds
        if not is_first:  # building the border is paid once, and says nothing of what a refresh costs
            credit_seconds = trial.credit_seconds + _CREDIT_PER_REFRESH * batch_seconds - seconds
            trial.credit_seconds = min(credit_seconds, _MAX_CREDIT * batch_seconds)
        if trial.credit_seconds < 0:
            self._trial = None
            self._is_worth_a_trial = False
            self._backoff_seconds = _BACKOFF * max(trial.lost_seconds, batch_seconds)


def _incremental_seconds(baskets: Baskets, min_count: int, itemsets: Itemsets) -> float:
    """Estimate what an incremental refresh would cost: it visits each itemset, and each pair of frequent items."""
    frequent_items = int(np.count_nonzero(baskets.item_counts >= min_count))
    pairs = frequent_items**2 / 2
    return itemsets.size * _SECONDS_PER_ITEMSET + pairs * _SECONDS_PER_PAIR


AUTO = Algorithm(
    "auto",
    "Eclat, or incremental counting where that is measured to be cheaper.",
    tracker=lambda: Auto(ECLAT, INCREMENTAL),
    direct=ECLAT.direct,
    explained_by=(APRIORI, FPGROWTH, ECLAT),
)


@hookimpl
def streamfim_algorithms() -> list[Algorithm]:
    """Offer `auto`."""
    return [AUTO]
