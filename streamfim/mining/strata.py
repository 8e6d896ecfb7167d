"""Counting itemsets by basket size. A *stratum* holds the baskets of one size up to 20, and then of steps of 5%.

The baskets are read once, in *blocks* of a few hundred from one stratum. Each wanted item gets a bitmap over the block,
and an itemset's bitmaps are intersected only if its rarest item is in the block. Items are known by their rarity: the
rarest of those wanted is 0.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import Baskets, ranks_of, row, sorted_rows
from streamfim.mining.intrinsics import popcount, prefetch, unsigned
from streamfim.mining.jit import helper, kernel, on_threads, threads_for
from streamfim.mining.ordering import distinct_items

# Gives the baskets that hold each of some itemsets, as [itemset, stratum], after a first row that counts all baskets.
# There is a column for each stratum that has a basket, the smallest baskets first.
CountBySize = Callable[[Rows], Array]

_STRATUM_TOPS = np.unique(np.floor(1.05 ** np.arange(450)).astype(np.int64))
_BLOCK_WORDS = 8  # one cache line
_PREFETCH_DISTANCE = 8  # baskets


class SizeTable(NamedTuple):
    """One shard's answer to a `CountBySize`."""

    strata: Array  # by column, rising
    counts: Array


class WantedItemsets(NamedTuple):
    """The itemsets to count, grouped by their rarest item."""

    rarities: Array  # by item number; -1 for an item that no itemset holds
    itemsets: Rows  # of rarities, rising
    group_starts: Array  # by rarity: the first of the itemsets whose rarest item it is


class _Block(NamedTuple):
    """One thread's working memory. The bitmaps and flags are zero between blocks."""

    bitmaps: Array  # _BLOCK_WORDS for each rarity, and then for their intersection
    is_present: Array  # by rarity
    present: Array  # the rarities that are in the block


def size_table(baskets: Baskets, itemsets: Rows) -> SizeTable:
    """Count the itemsets by basket size, by reading all the baskets."""
    strata = strata_of(baskets.rows.lengths)
    sizes = np.bincount(strata, minlength=1)
    by_stratum = strata.argsort(kind="stable")[sizes[0] :]  # stratum 0 holds the empty rows
    in_use = 1 + np.flatnonzero(sizes[1:])
    sizes = sizes[in_use]
    stratum_ends = sizes.cumsum()
    wanted, order = group_by_rarest_item(itemsets, baskets.item_counts)
    items = len(wanted.group_starts) - 1
    threads = threads_for(len(by_stratum))

    def count_share(thread: int) -> tuple[slice, Array]:
        first = len(by_stratum) * thread // threads
        end = len(by_stratum) * (thread + 1) // threads
        first_stratum, last_stratum = stratum_ends.searchsorted([first + 1, end]).tolist()
        covered = slice(first_stratum, last_stratum + 1)
        ends = stratum_ends[covered] - first
        block = _Block(np.zeros((items + 1) * _BLOCK_WORDS, np.uint64), np.zeros(items, bool), np.empty(items + 1, int))
        counts = np.zeros((len(ends), itemsets.size), np.int32)
        _count_strata(baskets.rows, by_stratum[first:end], ends, wanted, block, counts)
        return covered, counts

    table = np.zeros((1 + itemsets.size, len(sizes)), np.int32)
    table[0] = sizes
    for covered, counts in on_threads(count_share, threads):
        table[1 + order, covered] += counts.T
    return SizeTable(in_use, table)


def joined_tables(tables: Sequence[SizeTable]) -> Array:
    """Add up the shards' tables, stratum by stratum, into the answer of a `CountBySize`."""
    if len(tables) == 1:
        return tables[0].counts
    strata = np.unique(np.concatenate([table.strata for table in tables]))
    total = np.zeros((len(tables[0].counts), len(strata)), np.int32)
    for table in tables:
        columns = strata.searchsorted(table.strata)
        # Nearly all of a shard's strata are neighbours in the total too, and slices add several times faster.
        for run in np.split(np.arange(len(columns)), np.flatnonzero(np.diff(columns) > 1) + 1):
            if len(run):
                total[:, columns[run[0]] : columns[run[-1]] + 1] += table.counts[:, run[0] : run[-1] + 1]
    return total


def strata_of(basket_sizes: Array) -> Array:
    """Return the stratum of each of these sizes."""
    stratum_by_size = _STRATUM_TOPS.searchsorted(np.arange(basket_sizes.max(initial=0) + 1), side="right")
    strata: Array = stratum_by_size.astype(np.int16)[basket_sizes]
    return strata


def group_by_rarest_item(itemsets: Rows, item_counts: Array) -> tuple[WantedItemsets, Array]:
    """Prepare itemsets for counting. Also return, for each in its new order, the position that it had."""
    items = distinct_items(itemsets, len(item_counts))
    rarities = ranks_of(items[item_counts[items].argsort()], len(item_counts))
    by_rarity = sorted_rows(itemsets, rarities)
    rarest = by_rarity.items[by_rarity.starts]
    order = rarest.argsort()
    group_starts = rarest[order].searchsorted(np.arange(len(items) + 1))
    return WantedItemsets(rarities, by_rarity.take(order), group_starts), order


@helper
def _fill_block(rows: Rows, baskets: Array, rarities: Array, block: _Block) -> Array:
    """Set a bit for each of these baskets in the bitmaps of its wanted items. Returns the rarities of those items."""
    size = 0
    for bit, basket in enumerate(baskets):
        ahead = baskets[min(bit + _PREFETCH_DISTANCE, len(baskets) - 1)]
        prefetch(rows.items, rows.starts[ahead])
        for item in row(rows, basket):
            rarity = rarities[unsigned(item)]
            if rarity >= 0:
                block.bitmaps[unsigned(rarity * _BLOCK_WORDS + (bit >> 6))] |= unsigned(1 << (bit & 63))
                block.present[unsigned(size)] = rarity
                size += not block.is_present[unsigned(rarity)]
                block.is_present[unsigned(rarity)] = True
    return block.present[:size]


@helper
def _count_in_block(itemset: Array, bitmaps: Array) -> int:
    shared = len(bitmaps) - _BLOCK_WORDS
    for word in range(_BLOCK_WORDS):
        bitmaps[unsigned(shared + word)] = ~np.uint64(0)
    for rarity in itemset:
        for word in range(_BLOCK_WORDS):
            bitmaps[unsigned(shared + word)] &= bitmaps[unsigned(rarity * _BLOCK_WORDS + word)]
    count = 0
    for word in range(_BLOCK_WORDS):
        count += popcount(bitmaps[unsigned(shared + word)])
    return count


@kernel
def _count_strata(
    rows: Rows, baskets: Array, ends: Array, wanted: WantedItemsets, block: _Block, counts: Array
) -> None:
    """Fill `counts[stratum, itemset]`. `baskets` lists rows by stratum, and `ends` says where each stratum ends."""
    first = 0
    stratum = 0
    while first < len(baskets):
        end = min(first + 64 * _BLOCK_WORDS, ends[stratum])
        present = _fill_block(rows, baskets[first:end], wanted.rarities, block)
        for rarest in present:
            for number in range(wanted.group_starts[rarest], wanted.group_starts[rarest + 1]):
                counts[stratum, number] += _count_in_block(row(wanted.itemsets, number), block.bitmaps)
        for rarity in present:
            block.is_present[rarity] = False
            for word in range(_BLOCK_WORDS):
                block.bitmaps[unsigned(rarity * _BLOCK_WORDS + word)] = 0
        stratum += end == ends[stratum]
        first = end
