"""Apriori (Agrawal and Srikant, 1994): level by level, join, prune and count.

A level is a matrix with one itemset a row. A row lists its ranks falling, and rows that differ only
in their last rank are neighbours, with that rank rising.
"""

from collections.abc import Iterator

import numpy as np

from streamfim.mining.baskets import ranks_of, sort
from streamfim.mining.counting import count_itemsets
from streamfim.mining.index import Index, build_index, find, item_key
from streamfim.mining.jit import kernel, on_threads, threads_for
from streamfim.mining.vertical import (
    Projection,
    Vertical,
    build_vertical,
    count_intersection,
    gather_entries,
    new_projection,
    tally_entries,
)
from streamfim.plugins import Algorithm, Array, Baskets, Budget, Itemsets, OverBudget, Rows, hookimpl
from streamfim_plugins.explain import explain_apriori

_CANDIDATES_AT_ONCE = 1 << 20


def apriori(baskets: Baskets, min_count: int, budget: Budget) -> Itemsets:
    """Find the frequent itemsets, shortest first. Raises OverBudget."""
    items = baskets.frequent_items(min_count)
    vertical = build_vertical(baskets.rows, ranks_of(items, len(baskets.item_counts)), len(items))
    level = np.arange(len(items), dtype=np.int32)[:, None]
    counts = vertical.counts
    found = []
    budget_left = budget.max_itemsets
    while len(level):
        found.append(Itemsets(Rows.from_matrix(items[level]), counts))
        budget_left -= len(level)
        if budget_left < 0:
            raise OverBudget
        length = level.shape[1]
        if length == budget.max_length:
            break
        if length == 1:
            level, counts = _frequent_pairs(vertical, min_count, budget_left)
        else:
            level, counts = _next_level(vertical, level, min_count, budget_left)
    return Itemsets.join(found)


def candidates(level: Array) -> Iterator[Array]:
    """Yield, in batches, the itemsets one item longer whose subsets are all in `level`: the paper's apriori-gen."""
    index = build_index(Rows.from_matrix(level))
    next_row = 0
    while next_row < len(level):
        out = np.empty((_CANDIDATES_AT_ONCE + len(level), level.shape[1] + 1), np.int32)
        next_row, size = _join_and_prune(level, index, next_row, out)
        yield out[:size]


def _next_level(vertical: Vertical, level: Array, min_count: int, budget_left: int) -> tuple[Array, Array]:
    """Return the frequent itemsets that are one item longer, and their counts."""
    kept_itemsets = []
    kept_counts = []
    for batch in candidates(level):
        counts = count_itemsets(vertical, Rows.from_matrix(batch))
        is_frequent = counts >= min_count
        kept_itemsets.append(batch[is_frequent])
        kept_counts.append(counts[is_frequent])
        budget_left -= len(kept_itemsets[-1])
        if budget_left < 0:
            raise OverBudget
    return np.concatenate(kept_itemsets), np.concatenate(kept_counts)


def _frequent_pairs(vertical: Vertical, min_count: int, budget_left: int) -> tuple[Array, Array]:
    """Return the second level and its counts. Every pair of frequent items is a candidate, so none is listed."""
    item_count = len(vertical.counts)
    threads = threads_for(len(vertical.baskets))
    max_occurrences = len(vertical.baskets) * vertical.longest
    max_pairs = min(budget_left, item_count * item_count // 2, max_occurrences // min_count)

    def work(thread: int) -> Array:
        out = np.empty((max_pairs + item_count + 1, 3), np.int32)
        ranks = np.arange(thread, item_count, threads)
        size = _count_pairs(vertical, ranks, min_count, new_projection(vertical), out)
        return out[:size]

    pairs = np.concatenate(on_threads(work, threads))
    if len(pairs) > budget_left:
        raise OverBudget
    return np.ascontiguousarray(pairs[:, :2]), pairs[:, 2]


@kernel
def _count_pairs(vertical: Vertical, ranks: Array, min_count: int, projection: Projection, out: Array) -> int:
    """Write the frequent pairs of each of `ranks` with a lower rank, as rows of two ranks and a count.

    Returns the rows written. It stops early only when they are more than the budget allows.
    """
    size = 0
    for rank in ranks:
        if size + len(vertical.counts) > len(out):
            break
        if rank < len(vertical.bitmaps):
            for other in range(rank):
                projection.tallies[other] = count_intersection(vertical.bitmaps[rank], vertical.bitmaps[other])
                projection.seen[other] = other
            seen = projection.seen[:rank]
        else:
            entries = gather_entries(vertical, rank, rank, projection)
            seen = tally_entries(entries, projection)

        kept = 0
        for other in seen:
            if projection.tallies[other] >= min_count:
                seen[kept] = other
                kept += 1
            else:
                projection.tallies[other] = 0
        sort(seen[:kept])
        for other in seen[:kept]:
            out[size, 0] = rank
            out[size, 1] = other
            out[size, 2] = projection.tallies[other]
            projection.tallies[other] = 0
            size += 1
    return size


@kernel
def _join_and_prune(level: Array, index: Index, first: int, out: Array) -> tuple[int, int]:
    """Extend the rows from `first` on while `out` has space. Returns the next row and the candidates written."""
    last = level.shape[1] - 1
    size = 0
    while first < len(level) and size + len(level) <= len(out):
        # Join this row with each earlier one that has the same prefix.
        prefix_key = index.keys[first] - item_key(index, level[first, last])
        start = first
        while start and index.keys[start - 1] - item_key(index, level[start - 1, last]) == prefix_key:
            start -= 1
        for second in range(start, first):
            # Prune the candidate unless it stays in the level whichever item of the prefix is taken out.
            key = index.keys[first] + item_key(index, level[second, last])
            checked = 0
            while checked < last and find(index, key - item_key(index, level[first, checked])) >= 0:
                checked += 1
            if checked == last:
                for position in range(last + 1):
                    out[size, position] = level[first, position]
                out[size, last + 1] = level[second, last]
                size += 1
        first += 1
    return first, size


APRIORI = Algorithm.batch("apriori", "Level by level: join, prune, count.", apriori, explain=explain_apriori)


@hookimpl
def streamfim_algorithms() -> list[Algorithm]:
    """Offer `apriori`."""
    return [APRIORI]
