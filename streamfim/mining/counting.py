"""Counting given itemsets, by intersecting the bitmaps of their items.

Itemsets with the same rarest item form a *group*, which one thread counts. If that item is sparse, the
other items are first projected onto its baskets. A *stratum* is a run of neighbouring baskets that is
counted apart from the others, such as the baskets of one size.
"""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import Baskets, ranks_of, row, sorted_rows
from streamfim.mining.intrinsics import fetch_add, popcount, unsigned
from streamfim.mining.jit import helper, kernel, on_threads, threads_for
from streamfim.mining.vertical import (
    Projection,
    Vertical,
    bitmap_at,
    build_vertical,
    fill_bitmaps,
    gather_entries,
    intersect,
    new_projection,
    postings_of,
    words_for,
)

_LARGEST_GROUP = 8192  # in itemsets, so that the threads finish at about the same time


class _Groups(NamedTuple):
    """The queue of work that the threads share."""

    bounds: Array  # group i is the itemsets from bounds[i] up to bounds[i + 1]
    taken: Array  # one element: how many groups the threads have taken


class _Scratch(NamedTuple):
    """One thread's working memory."""

    bits: Array  # the bitmap of an itemset's prefix, that of the whole itemset, and then the projected ones
    stratum_ends: Array  # the bit at which each stratum ends in those bitmaps


def count_itemsets(vertical: Vertical, itemsets: Rows, strata: Array | None = None) -> Array:
    """Count the baskets that hold each itemset.

    `strata` lists the basket at which each stratum ends. With it, the result has a column for each stratum.

    An itemset must list its ranks falling. Those with the same first rank should be neighbours, since they
    share one projection; it also pays when neighbours differ only in their last rank.
    """
    basket_count = len(vertical.basket_starts)
    stratum_ends = np.array([basket_count]) if strata is None else strata.astype(np.int64)
    counts = np.zeros((itemsets.size, len(stratum_ends)), np.int32)
    groups = _group_by_first_rank(itemsets)
    words = _scratch_words(vertical)

    def work(thread: int) -> None:
        scratch = _Scratch(np.empty(words, np.uint64), np.empty(len(stratum_ends), np.int64))
        _count_groups(vertical, itemsets, groups, stratum_ends, new_projection(vertical), scratch, counts)

    threads = threads_for(len(vertical.postings) + 4 * itemsets.size) if itemsets.size else 1
    on_threads(work, threads)
    return counts[:, 0] if strata is None else counts


def count_in(baskets: Baskets, itemsets: Rows, strata: Array | None = None) -> Array:
    """Count as `count_itemsets` does, for itemsets of item numbers in any order."""
    catalogue_size = len(baskets.item_counts)
    items = np.unique(itemsets.flat())
    rarest_first = items[np.argsort(baskets.item_counts[items], kind="stable")]
    vertical = build_vertical(baskets.rows, ranks_of(rarest_first[::-1], catalogue_size), len(items))

    # Rows can only be sorted rising, so sort them by rarity and then turn that into ranks.
    by_rarity = sorted_rows(itemsets, ranks_of(rarest_first, catalogue_size))
    falling = Rows(by_rarity.starts, by_rarity.ends, np.int32(len(items) - 1) - by_rarity.items)
    order = np.argsort(falling.items[falling.starts])
    counts = count_itemsets(vertical, falling.take(order), strata)
    return counts[np.argsort(order)]


def _group_by_first_rank(itemsets: Rows) -> _Groups:
    first_ranks = itemsets.items[itemsets.starts]
    starts_group = np.diff(first_ranks, prepend=-1) != 0
    starts_group[::_LARGEST_GROUP] = True
    bounds = np.append(np.flatnonzero(starts_group), itemsets.size)
    return _Groups(bounds, taken=np.zeros(1, np.int64))


def _scratch_words(vertical: Vertical) -> int:
    """Return the most words of bitmaps that one group can need."""
    # A sparse item needs the two working bitmaps, its own, and one for each item of lower rank.
    bitmaps_by_rank = 3 + np.arange(len(vertical.counts))
    words_by_rank = bitmaps_by_rank * ((vertical.counts + 63) >> 6)
    for_sparse = int(words_by_rank[len(vertical.bitmaps) :].max(initial=0))
    for_dense: int = 2 * vertical.bitmaps.shape[1]
    return max(for_sparse, for_dense)


@helper
def _project(vertical: Vertical, itemsets: Rows, group: range, projection: Projection, bits: Array) -> None:
    """Project the items of a group onto the baskets of its rarest item, after the two working bitmaps."""
    rarest = itemsets.items[itemsets.starts[group.start]]
    words = words_for(vertical.counts[rarest])
    end = 2 * words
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
def _locate_strata(vertical: Vertical, rarest: int, basket_ends: Array, bit_ends: Array) -> None:
    """Turn the basket at which each stratum ends into the bit at which it ends in a group's bitmaps."""
    postings = postings_of(vertical, rarest)
    position = 0
    for stratum, end in enumerate(basket_ends):
        while position < len(postings) and end and postings[position] <= vertical.basket_starts[end - 1]:
            position += 1
        bit_ends[stratum] = end if rarest < len(vertical.bitmaps) else position


@helper
def _count_strata(bitmap: Array, bit_ends: Array, counts: Array) -> None:
    word = 0
    in_whole_words = 0
    in_earlier_strata = 0
    for stratum, end in enumerate(bit_ends):
        while word < end >> 6:
            in_whole_words += popcount(bitmap[unsigned(word)])
            word += 1
        spare_bits = end & 63
        in_last_word = popcount(bitmap[word] << unsigned(64 - spare_bits)) if spare_bits else 0
        total = in_whole_words + in_last_word
        counts[stratum] = total - in_earlier_strata
        in_earlier_strata = total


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
    vertical: Vertical,
    itemsets: Rows,
    groups: _Groups,
    stratum_ends: Array,
    projection: Projection,
    scratch: _Scratch,
    counts: Array,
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
            _project(vertical, itemsets, group, projection, scratch.bits)
        if len(stratum_ends) > 1:
            _locate_strata(vertical, rarest, stratum_ends, scratch.stratum_ends)

        prefix = scratch.bits[:words]
        whole = bitmap_at(scratch.bits, words, words)
        for index in group:
            ranks = row(itemsets, index)
            if index == group.start or not _share_prefix(ranks, row(itemsets, index - 1)):
                prefix[:] = ~np.uint64(0)
                for rank in ranks[:-1]:
                    bitmap = _bitmap_of(vertical, projection, scratch.bits, rarest, rank)
                    for word in range(words):
                        prefix[word] &= bitmap[word]
            last = _bitmap_of(vertical, projection, scratch.bits, rarest, ranks[-1])
            counts[index, 0] = intersect(prefix, last, whole)
            if len(stratum_ends) > 1:
                _count_strata(whole, scratch.stratum_ends, counts[index])

        for index in group:
            for rank in row(itemsets, index):
                projection.offsets[rank] = -1
