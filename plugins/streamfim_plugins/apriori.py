"""Apriori (Agrawal and Srikant, 1994): level by level, join, prune and count.

A level is a matrix with one itemset a row. A row lists its ranks falling, and rows that differ only
in their last rank are neighbours, with that rank rising.
"""

from collections.abc import Iterator

import numpy as np

from streamfim.core.rows import Array
from streamfim.mining.baskets import Baskets, ranks_of, sort
from streamfim.mining.counting import count_itemsets
from streamfim.mining.index import Index, build_index, find, item_key
from streamfim.mining.jit import kernel, on_threads, threads_for
from streamfim.mining.vertical import Projection, Vertical, build_vertical, gather, new_projection, shared_bits, tally
from streamfim.plugins import Algorithm, Budget, Itemsets, OverBudget, Rows, hookimpl
from streamfim_plugins.explain import explain_apriori

_CANDIDATES_AT_ONCE = 1 << 20


@hookimpl
def streamfim_algorithms() -> list[Algorithm]:
    return [Algorithm.batch("apriori", "Level by level: join, prune, count.", apriori, explain=explain_apriori)]


def apriori(baskets: Baskets, min_count: int, budget: Budget) -> Itemsets:
    items = baskets.frequent_items(min_count)
    vertical = build_vertical(baskets.rows, ranks_of(items, len(baskets.item_counts)), len(items))
    level = np.arange(len(items), dtype=np.int32)[:, None]
    counts = vertical.counts
    found = []
    room = budget.max_itemsets
    while len(level):
        found.append(Itemsets(Rows.from_matrix(items[level]), counts))
        room -= len(level)
        if room < 0:
            raise OverBudget
        if level.shape[1] == budget.max_length:
            break
        if level.shape[1] == 1:
            level, counts = _frequent_pairs(vertical, min_count, room)
        else:
            level, counts = _next_level(vertical, level, min_count, room)
    return Itemsets.join(found)


def candidates(level: Array) -> Iterator[Array]:
    """Apriori-gen, a bounded number at a time: the itemsets one longer whose subsets are all in `level`."""
    index = build_index(Rows.from_matrix(level))
    first = 0
    while first < len(level):
        out = np.empty((_CANDIDATES_AT_ONCE + len(level), level.shape[1] + 1), np.int32)
        first, size = _join_and_prune(level, index, first, out)
        yield out[:size]


def _next_level(vertical: Vertical, level: Array, min_count: int, room: int) -> tuple[Array, Array]:
    levels = []
    all_counts = []
    for some in candidates(level):
        counts = count_itemsets(vertical, Rows.from_matrix(some))
        levels.append(some[counts >= min_count])
        all_counts.append(counts[counts >= min_count])
        room -= len(levels[-1])
        if room < 0:
            raise OverBudget
    return np.concatenate(levels), np.concatenate(all_counts)


def _frequent_pairs(vertical: Vertical, min_count: int, room: int) -> tuple[Array, Array]:
    """Every pair of frequent items is a candidate, so these are counted without being listed."""
    size = len(vertical.counts)
    threads = threads_for(len(vertical.ranks))
    most = min(room, size * size // 2, len(vertical.ranks) * vertical.longest // min_count)

    def work(share: int) -> Array:
        out = np.empty((most + size + 1, 3), np.int32)
        ranks = np.arange(share, size, threads)
        return out[: _count_pairs(vertical, ranks, min_count, new_projection(vertical), out)]

    pairs = np.concatenate(on_threads(work, threads))
    if len(pairs) > room:
        raise OverBudget
    return np.ascontiguousarray(pairs[:, :2]), pairs[:, 2]


@kernel
def _count_pairs(vertical: Vertical, ranks: Array, min_count: int, projection: Projection, out: Array) -> int:
    size = 0
    for rank in ranks:
        if size + len(vertical.counts) > len(out):
            break
        if rank < len(vertical.bitmaps):
            for other in range(rank):
                projection.tallies[other] = shared_bits(vertical.bitmaps[rank], vertical.bitmaps[other])
                projection.seen[other] = other
            seen = projection.seen[:rank]
        else:
            seen = tally(gather(vertical, rank, rank, projection), projection)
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
    """Extend the rows from `first` on while there is room. Returns the next row and the candidates written."""
    last = level.shape[1] - 1
    size = 0
    while first < len(level) and size + len(level) <= len(out):
        prefix = index.keys[first] - item_key(index, level[first, last])
        start = first
        while start and index.keys[start - 1] - item_key(index, level[start - 1, last]) == prefix:
            start -= 1
        for second in range(start, first):
            key = index.keys[first] + item_key(index, level[second, last])
            place = 0
            while place < last and find(index, key - item_key(index, level[first, place])) >= 0:
                place += 1
            if place == last:
                for place in range(last + 1):
                    out[size, place] = level[first, place]
                out[size, last + 1] = level[second, last]
                size += 1
        first += 1
    return first, size
