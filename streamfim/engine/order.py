"""The total order of results: the same baskets give the same rows, however they arrived or were mined."""

from typing import NamedTuple

import numpy as np

from streamfim.engine.shaping import Shaper
from streamfim.mining.baskets import Baskets, ranks_of, sorted_rows
from streamfim.model.rows import Array, Rows


class Spelling(NamedTuple):
    """Itemsets with their items in the order of their names."""

    items: Array  # object: the names, sorted
    labels: Array | None
    rows: Rows  # places in `items`
    places: Array  # each itemset's place by length, and then by names


def spell(baskets: Baskets, itemsets: Rows, shaper: Shaper) -> Spelling:
    used = np.flatnonzero(np.bincount(itemsets.flat()))
    names = np.array([baskets.names[item] for item in used.tolist()], object)
    by_name = np.array(sorted(range(len(used)), key=names.__getitem__), int)
    rows = sorted_rows(itemsets, ranks_of(used[by_name], len(baskets.item_counts)))
    lengths, places, taken = rows.lengths, np.empty(rows.size, np.int64), 0
    for length in np.flatnonzero(np.bincount(lengths)).tolist():
        these = np.flatnonzero(lengths == length)
        columns = rows.items[rows.starts[these] + np.arange(length)[::-1, None]]
        # Sixteen-bit keys are sorted by radix.
        order = np.lexsort(columns.astype(np.min_scalar_type(len(used))))
        places[these[order]] = np.arange(taken, taken + len(these))
        taken += len(these)
    labels = np.array(list(map(shaper.label, names[by_name])), object) if shaper.labels else None
    return Spelling(names[by_name], labels, rows, places)
