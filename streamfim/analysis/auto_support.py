"""The ladder of thresholds ⌈2 · 1.25^k⌉, and the search for the lowest one at which a result fits."""

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamfim.config.settings import MiningSettings
from streamfim.core.budget import OverBudget
from streamfim.core.rows import Itemsets
from streamfim.mining.index import build_index
from streamfim.mining.rules import derive_rules

AUTO_LIMIT = 100_000
RUNGS = sorted({-(-2 * 5**k // 4**k) for k in range(120)})


class Limits(NamedTuple):
    itemsets: int
    rules: int

    def within(self, most: int) -> "Limits":
        return Limits(min(self.itemsets, most), min(self.rules, most))


def segment_limit(baskets: int, all_baskets: int) -> int:
    """Small segments get a smaller automatic limit, or 500 of them would publish 50 million itemsets."""
    return AUTO_LIMIT if 10 * baskets >= all_baskets else 10_000 if 100 * baskets >= all_baskets else 2_000


def least_count(itemsets: Itemsets, limits: Limits, mining: MiningSettings) -> int:
    """The lowest threshold at which these itemsets and their rules are within the limits; 0 for any."""
    least = 0
    if (extra := itemsets.size - limits.itemsets) > 0:
        least = int(np.partition(itemsets.counts, extra - 1)[extra - 1]) + 1
        itemsets = itemsets.take(itemsets.counts >= least)
    index = build_index(itemsets.rows)
    return max(least, derive_rules(itemsets, index, mining.min_confidence, mining.max_consequent, limits.rules)[1])


def lowest_fitting(
    mine: Callable[[int], Itemsets], thresholds: list[int], guess: int, limits: Limits, mining: MiningSettings
) -> tuple[Itemsets, int]:
    """The first of the rising thresholds that fits, and its itemsets. The guess affects only the time taken.

    Itemsets mined at one threshold settle all the higher ones, so a good guess is the one just below the answer.
    """
    too_low = -1
    fits = len(thresholds) - 1
    found = Itemsets.join([])  # no basket reaches the last one
    place = bisect_left(thresholds, guess)
    step = 1
    is_bounded = False
    while fits - too_low > 1:
        place = min(max(place, too_low + 1), fits - 1)
        try:
            found = mine(thresholds[place])
        except OverBudget:
            too_low = place
            place = place + step
        else:
            fits = max(place, bisect_left(thresholds, least_count(found, limits, mining)))
            is_bounded = True
            too_low = fits - 1 if fits > place else too_low
            place = place - step
        step *= 2
        if is_bounded and too_low >= 0:
            place = (too_low + fits) // 2
    return found.take(found.counts >= thresholds[fits]), thresholds[fits]
