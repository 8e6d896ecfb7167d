"""Telling which of a snapshot's itemsets are closed or maximal, with NumPy alone, since readers have no kernels."""

import numpy as np

from streamfim.core.errors import DamageError
from streamfim.core.rows import Array, Rows
from streamfim.formats.meta import REPUBLISH_ADVICE
from streamfim.results.row_types import Itemset
from streamfim.results.table import Table

_KEY_DRAWS = 4  # for a million itemsets, fewer than one draw in ten million fails


def highest_superset_counts(table: Table[Itemset]) -> Array:
    """For each itemset, the highest count of a frequent itemset with one more item, or 0 if there is none."""
    rows = table.sides["items"]
    item_keys, keys = _distinct_keys(rows, len(table.items))
    by_key = np.argsort(keys)
    # Each subset of a frequent itemset is frequent too, so every search finds its key, but that for the empty set.
    lengths = rows.lengths
    has_subset = np.repeat(lengths > 1, lengths)
    subset_keys = (np.repeat(keys, lengths) - item_keys[rows.flat()])[has_subset]
    superset_counts = np.repeat(table.columns["count"], lengths)[has_subset]
    in_order = np.argsort(subset_keys)  # a search for sorted keys stays in the processor's cache
    subsets = by_key.take(np.searchsorted(keys[by_key], subset_keys[in_order]), mode="clip")
    highest = np.zeros(len(table), np.int64)
    np.maximum.at(highest, subsets, superset_counts[in_order])
    return highest


def _distinct_keys(itemsets: Rows, item_count: int) -> tuple[Array, Array]:
    """Draw a key for each item, such that no two itemsets have the same sum of them. Give the keys and the sums."""
    for seed in range(_KEY_DRAWS):
        item_keys = np.random.default_rng(seed).integers(2**63, size=item_count)
        keys = itemsets.sums(item_keys[itemsets.flat()])
        if np.diff(np.sort(keys)).all():
            return item_keys, keys
    raise DamageError(f"a snapshot lists an itemset twice. {REPUBLISH_ADVICE}")
