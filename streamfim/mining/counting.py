"""Counting given itemsets in the vertical layout."""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import Baskets, ranks_of, row, sorted_rows
from streamfim.mining.intrinsics import fetch_add, popcount, unsigned
from streamfim.mining.jit import helper, kernel, on_threads, threads_for
from streamfim.mining.vertical import (
    Projection,
    Vertical,
    baskets_of,
    build_vertical,
    draw,
    gather,
    intersect,
    new_projection,
    part,
    words_for,
)

_RUN = 8192  # itemsets that a thread takes at a time, at most


class _Room(NamedTuple):
    bits: Array  # two working bitmaps, then those of a projection
    cuts: Array  # the bit at which each stratum ends


def count_itemsets(vertical: Vertical, itemsets: Rows, strata: Array | None = None) -> Array:
    """The count of each itemset; with `strata`, the ends of runs of baskets, one column for each run.

    An itemset lists its ranks falling. Those with the same first rank should be neighbours, since they
    share one projection; it also pays when neighbours differ only in their last rank.
    """
    baskets = len(vertical.basket_starts)
    size = len(vertical.counts)
    ends = np.array([baskets]) if strata is None else strata.astype(np.int64)
    counts = np.zeros((itemsets.size, len(ends)), np.int32)
    is_start = np.diff(itemsets.items[itemsets.starts], prepend=-1) != 0
    is_start[::_RUN] = True
    runs = np.append(np.flatnonzero(is_start), itemsets.size)
    # Two working bitmaps, and one for the item and for each of lower rank.
    projected = (2 + np.arange(1, size + 1)) * ((vertical.counts + 63) >> 6)
    words = max(int(projected[len(vertical.bitmaps) :].max(initial=0)), 2 * vertical.bitmaps.shape[1])
    taken = np.zeros(1, np.int64)

    def work(share: int) -> None:
        room = _Room(np.empty(words, np.uint64), np.empty(len(ends), np.int64))
        _count_runs(vertical, itemsets, runs, taken, ends, new_projection(vertical), room, counts)

    on_threads(work, threads_for(len(vertical.lists) + 4 * itemsets.size) if itemsets.size else 1)
    return counts[:, 0] if strata is None else counts


def count_in(baskets: Baskets, itemsets: Rows, strata: Array | None = None) -> Array:
    """Like `count_itemsets`, for itemsets of item numbers in any order."""
    used = np.unique(itemsets.flat())
    rarest_first = used[np.argsort(baskets.item_counts[used], kind="stable")]
    catalogue_size = len(baskets.item_counts)
    rising = sorted_rows(itemsets, ranks_of(rarest_first, catalogue_size))
    falling = Rows(rising.starts, rising.ends, np.int32(len(used) - 1) - rising.items)
    order = np.argsort(falling.items[falling.starts])
    vertical = build_vertical(baskets.rows, ranks_of(rarest_first[::-1], catalogue_size), len(used))
    counts: Array = count_itemsets(vertical, falling.take(order), strata)[np.argsort(order)]
    return counts


@helper
def _project(vertical: Vertical, itemsets: Rows, run: range, projection: Projection, bits: Array) -> None:
    """Draw, after the two working bitmaps, those of the items that a run of itemsets needs."""
    rank = itemsets.items[itemsets.starts[run.start]]
    words = words_for(vertical.counts[rank])
    end = 2 * words
    for index in run:
        for other in row(itemsets, index):
            if projection.offsets[other] < 0:
                projection.offsets[other] = end
                end += words
    bits[:end] = 0
    draw(gather(vertical, rank, rank + 1, projection), projection, bits)


@helper
def _bitmap(vertical: Vertical, projection: Projection, bits: Array, first: int, rank: int) -> Array:
    if first < len(vertical.bitmaps):
        bitmap: Array = vertical.bitmaps[rank]
        return bitmap
    return part(bits, projection.offsets[rank], words_for(vertical.counts[first]))


@helper
def _cut_strata(vertical: Vertical, rank: int, ends: Array, cuts: Array) -> None:
    starts = baskets_of(vertical, rank)
    place = 0
    for stratum, end in enumerate(ends):
        while place < len(starts) and end and starts[place] <= vertical.basket_starts[end - 1]:
            place += 1
        cuts[stratum] = end if rank < len(vertical.bitmaps) else place


@helper
def _count_strata(bitmap: Array, cuts: Array, counts: Array) -> None:
    word = in_whole_words = before = 0
    for stratum, cut in enumerate(cuts):
        while word < cut >> 6:
            in_whole_words += popcount(bitmap[unsigned(word)])
            word += 1
        total = in_whole_words + (popcount(bitmap[word] << unsigned(64 - (cut & 63))) if cut & 63 else 0)
        counts[stratum] = total - before
        before = total


@helper
def _share_prefix(first: Array, second: Array) -> bool:
    same = len(first) == len(second)
    for place in range(len(first) - 1 if same else 0):
        same &= first[place] == second[place]
    return same


@kernel
def _count_runs(
    vertical: Vertical,
    itemsets: Rows,
    runs: Array,
    taken: Array,
    ends: Array,
    projection: Projection,
    room: _Room,
    counts: Array,
) -> None:
    while True:
        task = fetch_add(taken, 0, 1)
        if task >= len(runs) - 1:
            return
        run = range(runs[task], runs[task + 1])
        first = itemsets.items[itemsets.starts[run.start]]
        if vertical.counts[first] == 0:
            continue
        words = vertical.bitmaps.shape[1]
        if first >= len(vertical.bitmaps):
            words = words_for(vertical.counts[first])
            _project(vertical, itemsets, run, projection, room.bits)
        if len(ends) > 1:
            _cut_strata(vertical, first, ends, room.cuts)
        prefix = room.bits[:words]
        whole = part(room.bits, words, words)
        for index in run:
            ranks = row(itemsets, index)
            if index == run.start or not _share_prefix(ranks, row(itemsets, index - 1)):
                prefix[:] = ~np.uint64(0)
                for rank in ranks[:-1]:
                    bitmap = _bitmap(vertical, projection, room.bits, first, rank)
                    for word in range(words):
                        prefix[word] &= bitmap[word]
            last = _bitmap(vertical, projection, room.bits, first, ranks[-1])
            counts[index, 0] = intersect(prefix, last, whole)
            if len(ends) > 1:
                _count_strata(whole, room.cuts, counts[index])
        for index in run:
            for rank in row(itemsets, index):
                projection.offsets[rank] = -1
