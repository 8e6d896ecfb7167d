"""Counting itemsets by basket size. A *stratum* holds the baskets of one size up to 20, and then of steps of 5%."""

from collections.abc import Callable

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import Baskets
from streamfim.mining.counting import count_in

# Gives the baskets that hold each of some itemsets, as [itemset, stratum], after a first row that counts all baskets.
# There is a column for each stratum that has a basket, the smallest baskets first.
CountBySize = Callable[[Rows], Array]

_STRATUM_TOPS = np.unique(np.floor(1.05 ** np.arange(450)).astype(np.int64))
_BASKETS_AT_ONCE = 1 << 21


def count_by_size(baskets: Baskets, itemsets: Rows) -> Array:
    """Answer as a `CountBySize` does, by reading all the baskets."""
    strata = strata_of(baskets.rows.lengths)
    stratum_sizes = np.bincount(strata)
    used = np.flatnonzero(stratum_sizes[1:]) + 1  # stratum 0 holds the empty rows
    counts = np.zeros((1 + itemsets.size, len(used)), np.int32)
    counts[0] = stratum_sizes[used]
    for first in range(0, len(strata), _BASKETS_AT_ONCE):
        batch = strata[first : first + _BASKETS_AT_ONCE]
        sizes = np.bincount(batch, minlength=len(stratum_sizes))
        rows = baskets.rows.take(first + np.argsort(batch, kind="stable")[sizes[0] :])
        by_stratum = Baskets.of_rows(baskets.names, rows, baskets.item_counts, rows.size)
        counts[1:] += count_in(by_stratum, itemsets, np.cumsum(sizes[used]))
    return counts


def strata_of(basket_sizes: Array) -> Array:
    """Return the stratum of each of these sizes."""
    stratum_by_size = np.searchsorted(_STRATUM_TOPS, np.arange(basket_sizes.max(initial=0) + 1), side="right")
    strata: Array = stratum_by_size.astype(np.int16)[basket_sizes]
    return strata
