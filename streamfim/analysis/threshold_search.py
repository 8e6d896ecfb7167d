"""The search for the lowest threshold at which a result is small enough.

Automatic support searches the whole ladder ⌈2 · 1.25^k⌉. A worker whose own threshold is over budget searches the part
above it. To count a threshold's rules the search must derive them, so it hands them on with the itemsets.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from fractions import Fraction
from math import ceil
from typing import NamedTuple

import numpy as np

from streamfim.analysis.frequent import Frequent
from streamfim.config.settings import MiningSettings
from streamfim.core.budget import OverBudget
from streamfim.core.rows import Itemsets
from streamfim.mining.index import build_index
from streamfim.mining.rules import Rules, derive_rules

AUTO_LIMIT = 100_000
LADDER = sorted({ceil(2 * Fraction(5, 4) ** k) for k in range(120)})


class Limits(NamedTuple):
    """The most itemsets, and the most rules before pruning, that a result may have."""

    itemsets: int
    rules: int

    @classmethod
    def of(cls, mining: MiningSettings, at_most: int | None = None) -> "Limits":
        """The budget of the settings, or less."""
        return cls(*(min(limit, at_most or limit) for limit in (mining.max_itemsets, mining.max_rules)))


def segment_limit(baskets: int, all_baskets: int) -> int:
    """The automatic limit of a segment. Small ones get less, or 500 of them would publish 50 million itemsets."""
    if 10 * baskets >= all_baskets:
        return AUTO_LIMIT
    return 10_000 if 100 * baskets >= all_baskets else 2_000


def thresholds_from(lowest: int, baskets: int) -> list[int]:
    """`lowest` and the ladder above it, up to the first threshold that so many baskets cannot reach."""
    first = bisect_right(LADDER, lowest)
    last = bisect_right(LADDER, max(lowest, baskets))
    return [lowest, *LADDER[first : last + 1]]


class Fit(NamedTuple):
    """How much of a result is within some limits. The itemsets and rules are complete from `least_count` up."""

    itemsets: Itemsets
    rules: Rules
    least_count: int  # 0 if nothing had to be left out

    def at(self, min_count: int) -> Frequent:
        """The result at a threshold of `least_count` or more."""
        keep = self.itemsets.counts >= min_count
        new_numbers = np.cumsum(keep, dtype=np.int32) - 1  # of the itemsets that are kept
        kept_rules = self.rules.take(keep[self.rules.both])
        renumbered = Rules(*(new_numbers[numbers] for numbers in kept_rules))
        return Frequent(self.itemsets.take(keep), min_count, rules=renumbered)


def fit_within(itemsets: Itemsets, limits: Limits, mining: MiningSettings) -> Fit:
    """Derive the rules of some itemsets, and find the lowest count at which both are within the limits."""
    least = 0
    excess = itemsets.size - limits.itemsets
    if excess > 0:
        least = int(np.partition(itemsets.counts, excess - 1)[excess - 1]) + 1
        itemsets = itemsets.take(itemsets.counts >= least)
    index = build_index(itemsets.rows)
    rules, least_for_rules = derive_rules(itemsets, index, mining.min_confidence, mining.max_consequent, limits.rules)
    return Fit(itemsets, rules, max(least, least_for_rules))


def lowest_fitting(
    mine: Callable[[int], Itemsets], thresholds: list[int], guess: int, limits: Limits, mining: MiningSettings
) -> Frequent:
    """The result at the first of the rising thresholds that is within the limits. `mine` may raise OverBudget.

    The search gallops away from the guess until it has a threshold on each side, and then bisects. The guess affects
    only the time taken. Itemsets mined at one threshold settle all the higher ones, so a good guess is the threshold
    just below the answer.
    """
    # Both are positions in `thresholds`. No basket reaches the last one, so that fits without mining.
    too_low = -1
    fitting = len(thresholds) - 1
    found: Fit | None = None
    position = bisect_left(thresholds, guess)
    stride = 1
    while fitting - too_low > 1:
        position = min(max(position, too_low + 1), fitting - 1)
        try:
            found = fit_within(mine(thresholds[position]), limits, mining)
        except OverBudget:
            too_low = position
            position += stride
        else:
            fitting = max(position, bisect_left(thresholds, found.least_count))
            if fitting > position:  # too many, but few enough to show where the answer is
                break
            position -= stride
        stride *= 2
        if found and too_low >= 0:
            position = (too_low + fitting) // 2
    if found is None:
        return Frequent(Itemsets.join([]), thresholds[fitting])
    return found.at(thresholds[fitting])
