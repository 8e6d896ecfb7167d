"""Counting given itemsets, by intersecting the bitmaps of their items.

Itemsets with the same rarest item form a *group*, which one thread counts. If that item is sparse, the
other items are first projected onto its baskets.
"""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import row
from streamfim.mining.intrinsics import fetch_add
from streamfim.mining.jit import helper, kernel, on_threads, threads_for
from streamfim.mining.vertical import (
    Projection,
    Vertical,
    bitmap_at,
    count_intersection,
    fill_bitmaps,
    gather_entries,
    new_projection,
    words_for,
)

_LARGEST_GROUP = 8192  # in itemsets, so that the threads finish at about the same time


class _Groups(NamedTuple):
    """The queue of work that the threads share."""

    bounds: Array  # group i is the itemsets from bounds[i] up to bounds[i + 1]
    taken: Array  # one element: how many groups the threads have taken


def count_itemsets(vertical: Vertical, itemsets: Rows) -> Array:
    """Count the baskets that hold each itemset.

    An itemset must list its ranks falling. Those with the same first rank should be neighbours, since they
    share one projection; it also pays when neighbours differ only in their last rank.
    """
    counts = np.zeros(itemsets.size, np.int32)
    groups = _group_by_first_rank(itemsets)
    words = _scratch_words(vertical)

    def work(thread: int) -> None:
        bits = np.empty(words, np.uint64)  # the bitmap of an itemset's prefix, and then the projected ones
        _count_groups(vertical, itemsets, groups, new_projection(vertical), bits, counts)

    threads = threads_for(len(vertical.postings) + 4 * itemsets.size) if itemsets.size else 1
    on_threads(work, threads)
    return counts


def _group_by_first_rank(itemsets: Rows) -> _Groups:
    first_ranks = itemsets.items[itemsets.starts]
    starts_group = np.diff(first_ranks, prepend=-1) != 0
    starts_group[::_LARGEST_GROUP] = True
    bounds = np.append(np.flatnonzero(starts_group), itemsets.size)
    return _Groups(bounds, taken=np.zeros(1, np.int64))


def _scratch_words(vertical: Vertical) -> int:
    """Return the most words of bitmaps that one group can need."""
    # A sparse item needs the bitmap of the prefix, its own, and one for each item of lower rank.
    bitmaps_by_rank = 2 + np.arange(len(vertical.counts))
    words_by_rank = bitmaps_by_rank * ((vertical.counts + 63) >> 6)
    for_sparse = int(words_by_rank[len(vertical.bitmaps) :].max(initial=0))
    for_dense: int = vertical.bitmaps.shape[1]
    return max(for_sparse, for_dense)


@helper
def _project(vertical: Vertical, itemsets: Rows, group: range, projection: Projection, bits: Array) -> None:
    """Project the items of a group onto the baskets of its rarest item, after the bitmap of the prefix."""
    rarest = itemsets.items[itemsets.starts[group.start]]
    words = words_for(vertical.counts[rarest])
    end = words
    for index in group:
        for rank in row(itemsets, index):
            if projection.offsets[rank] < 0:
                projection.offsets[rank] = end
                end += words
    bits[:end] = 0
    entries = gather_entries(vertical, rarest, rarest + 1, projection)
    fill_bitmaps(entries, projection, bits)


@helper
def _bitmap_of(vertical: Vertical, projection: Projection, bits: Array, rarest: int, rank: int) -> Array:
    """Return an item's bitmap: over all baskets if the group's rarest item is dense, and else as projected."""
    if rarest < len(vertical.bitmaps):
        bitmap: Array = vertical.bitmaps[rank]
        return bitmap
    return bitmap_at(bits, projection.offsets[rank], words_for(vertical.counts[rarest]))


@helper
def _share_prefix(first: Array, second: Array) -> bool:
    """Tell whether two itemsets differ at most in their last item."""
    if len(first) != len(second):
        return False
    same = True
    for position in range(len(first) - 1):
        same &= first[position] == second[position]
    return same


@kernel
def _count_groups(
    vertical: Vertical, itemsets: Rows, groups: _Groups, projection: Projection, bits: Array, counts: Array
) -> None:
    """Take groups from the queue and count their itemsets, until none is left."""
    while True:
        number = fetch_add(groups.taken, 0, 1)
        if number >= len(groups.bounds) - 1:
            return
        group = range(groups.bounds[number], groups.bounds[number + 1])
        rarest = itemsets.items[itemsets.starts[group.start]]
        if vertical.counts[rarest] == 0:
            continue

        words = vertical.bitmaps.shape[1]
        if rarest >= len(vertical.bitmaps):
            words = words_for(vertical.counts[rarest])
            _project(vertical, itemsets, group, projection, bits)

        prefix = bits[:words]
        for index in group:
            ranks = row(itemsets, index)
            if index == group.start or not _share_prefix(ranks, row(itemsets, index - 1)):
                prefix[:] = ~np.uint64(0)
                for rank in ranks[:-1]:
                    bitmap = _bitmap_of(vertical, projection, bits, rarest, rank)
                    for word in range(words):
                        prefix[word] &= bitmap[word]
            last = _bitmap_of(vertical, projection, bits, rarest, ranks[-1])
            counts[index] = count_intersection(prefix, last)

        for index in group:
            for rank in row(itemsets, index):
                projection.offsets[rank] = -1
