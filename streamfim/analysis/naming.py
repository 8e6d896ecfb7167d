"""Itemsets in the order of their items' names, so that the same baskets give the same rows however they arrived."""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import Baskets, ranks_of, sorted_rows
from streamfim.window.item_mapper import ItemMapper


class NamedItemsets(NamedTuple):
    """Itemsets whose items are numbered, and listed, in the order of their names."""

    names: Array  # object: the names in use, sorted
    labels: Array | None  # like `names`: what the catalogue calls each
    rows: Rows  # indexes into `names`
    ranks: Array  # each itemset's position when they are sorted by length, and then by names


def name_itemsets(baskets: Baskets, itemsets: Rows, item_mapper: ItemMapper) -> NamedItemsets:
    """Renumber the itemsets' items by name. The itemsets keep their own numbers."""
    used = np.flatnonzero(np.bincount(itemsets.flat()))
    names = np.array([baskets.names[item] for item in used.tolist()], object)
    by_name = np.array(sorted(range(len(used)), key=names.__getitem__), int)
    rows = sorted_rows(itemsets, ranks_of(used[by_name], len(baskets.item_counts)))
    labels = np.array(list(map(item_mapper.label, names[by_name])), object) if item_mapper.labels else None
    return NamedItemsets(names[by_name], labels, rows, _ranks(rows, len(used)))


def _ranks(rows: Rows, items: int) -> Array:
    lengths = rows.lengths
    ranks = np.empty(rows.size, np.int64)
    ranked = 0
    for length in np.flatnonzero(np.bincount(lengths)).tolist():
        numbers = np.flatnonzero(lengths == length)
        last_item_first = np.arange(length)[::-1, None]  # lexsort takes its keys in that order
        keys = rows.items[rows.starts[numbers] + last_item_first]
        order = np.lexsort(keys.astype(np.min_scalar_type(items)))  # small keys are sorted by radix
        ranks[numbers[order]] = np.arange(ranked, ranked + len(numbers))
        ranked += len(numbers)
    return ranks
