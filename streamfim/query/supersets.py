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
    subset_keys = np.repeat(keys, rows.lengths) - item_keys[rows.flat()]  # of each itemset without each of its items
    superset_counts = np.repeat(table.columns["count"], rows.lengths)

    by_key = np.argsort(keys)
    in_order = np.argsort(subset_keys)  # a search for sorted keys stays in the processor's cache
    subset_keys = subset_keys[in_order]
    subsets = by_key.take(np.searchsorted(keys[by_key], subset_keys), mode="clip")
    is_listed = keys[subsets] == subset_keys  # the empty set is not
    highest = np.zeros(len(table), np.int64)
    np.maximum.at(highest, subsets[is_listed], superset_counts[in_order[is_listed]])
    return highest


def _distinct_keys(itemsets: Rows, item_count: int) -> tuple[Array, Array]:
    """Draw a key for each item, such that no two itemsets have the same sum of them. Give the keys and the sums."""
    for seed in range(_KEY_DRAWS):
        item_keys = np.random.default_rng(seed).integers(2**63, size=item_count)
        keys = itemsets.sums(item_keys[itemsets.flat()])
        if keys.all() and np.diff(np.sort(keys)).all():  # 0 is the key of the empty set
            return item_keys, keys
    raise DamageError(f"a snapshot lists an itemset twice. {REPUBLISH_ADVICE}")
