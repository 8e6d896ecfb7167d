"""The vertical layout: for each item, the baskets that hold it.

Items are known by rank. A dense item, one in at least 1/16 of the baskets, has a bitmap over all
baskets. Any other has a list of its baskets, on which `gather` and `draw` project the other items
as bitmaps only as long as that list. Either way no bitmap is mostly zeros.
"""

from typing import Literal, NamedTuple

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import row
from streamfim.mining.intrinsics import popcount, prefetch, unsigned
from streamfim.mining.jit import helper, kernel, on_threads, threads_for

BitmapsFor = Literal["dense", "all or none", "none"]
_DENSE_SHARE = 16
_LOOK_AHEAD = 12


class Vertical(NamedTuple):
    counts: Array  # by rank
    ranks: Array  # the baskets one after another, each its length and then its items' ranks
    list_starts: Array  # by rank: where its part of `lists` starts
    lists: Array  # for each sparse item, where its baskets start in `ranks`, rising
    bitmaps: Array  # [rank, word] for the dense items, which have the lowest ranks
    basket_starts: Array  # where each basket starts in `ranks`
    longest: int  # the most items in a basket


class Projection(NamedTuple):
    """One thread's room for the baskets of one sparse item."""

    entries: Array  # place of the basket in the item's list << 32 | rank of another item in it
    offsets: Array  # by rank: where the item's bitmap is to be drawn; negative for nowhere
    tallies: Array  # by rank, zero between uses
    seen: Array  # the ranks whose tally is not zero


def build_vertical(rows: Rows, rank_of: Array, size: int, bitmaps_for: BitmapsFor = "dense") -> Vertical:
    """Lay out the items whose `rank_of` is from 0 to `size`."""
    lengths = rows.lengths
    threads = threads_for(int(lengths.sum()) // 2)
    # Shares start at multiples of 64, so that no two threads write to one word of a bitmap.
    bounds = [rows.size * share // threads // 64 * 64 for share in range(threads)] + [rows.size]
    shares = [slice(bounds[share], bounds[share + 1]) for share in range(threads)]
    room = np.cumsum([0] + [int(lengths[share].sum()) + share.stop - share.start for share in shares])
    if room[-1] >= 2**32:
        raise InputError("the baskets hold over four billion items; shorten the window, or split the stream")
    longest = int(lengths.max(initial=0))
    del lengths
    ranks = np.empty(room[-1] + 1, np.uint16 if size < 2**16 else np.uint32)
    starts = np.empty(rows.size, np.uint32)
    tallies = np.zeros((threads, size + 16), np.int64)
    coded = np.where(rank_of < 0, size, rank_of).astype(ranks.dtype)

    def recode(share: int) -> None:
        part = shares[share]
        _recode(rows.take(part), coded, size, ranks, room[share], starts[part], tallies[share])

    on_threads(recode, threads)
    tallies = tallies[:, :size]
    counts = tallies.sum(axis=0)
    dense = int(np.argmin(np.append(counts * _DENSE_SHARE >= max(rows.size, 1), False)))
    if bitmaps_for == "none" or (bitmaps_for == "all or none" and dense < size):
        dense = 0
    tallies[:, :dense] = 0
    list_starts = np.concatenate([[0], np.cumsum(tallies.sum(axis=0))])
    cursors = list_starts[:-1] + np.cumsum(tallies, axis=0) - tallies
    bitmaps = np.zeros((dense, (rows.size + 63) // 64), np.uint64)
    lists = np.empty(list_starts[-1], np.uint32)
    vertical = Vertical(counts, ranks, list_starts, lists, bitmaps, starts, longest)
    on_threads(lambda share: _deliver(vertical, bounds[share], bounds[share + 1], cursors[share]), threads)
    return vertical


def new_projection(vertical: Vertical) -> Projection:
    size = len(vertical.counts)
    most = int(vertical.counts[len(vertical.bitmaps) :].max(initial=0)) * vertical.longest
    entries = np.empty(min(most, len(vertical.ranks)) + 1, np.int64)
    return Projection(entries, np.full(size, -1), np.zeros(size, np.int32), np.empty(size + 1, np.int32))


@helper
def words_for(bits: int) -> int:
    return (bits + 63) >> 6


@helper
def basket_at(vertical: Vertical, start: int) -> Array:
    return vertical.ranks[unsigned(start + 1) : unsigned(start + 1 + vertical.ranks[start])]


@helper
def baskets_of(vertical: Vertical, rank: int) -> Array:
    return vertical.lists[vertical.list_starts[rank] : vertical.list_starts[rank + 1]]


@helper
def gather(vertical: Vertical, rank: int, below: int, projection: Projection) -> Array:
    """The entries for the items with a rank under `below` in the baskets of a sparse item."""
    starts = baskets_of(vertical, rank)
    size = 0
    for place in range(len(starts)):
        prefetch(vertical.ranks, starts[unsigned(min(place + _LOOK_AHEAD, len(starts) - 1))])
        for other in basket_at(vertical, starts[place]):
            projection.entries[unsigned(size)] = place << 32 | other
            size += other < below
    return projection.entries[:size]


@helper
def tally(entries: Array, projection: Projection) -> Array:
    """Count the entries by rank, and return the ranks seen. The caller zeroes their tallies again."""
    size = 0
    for entry in entries:
        rank = unsigned(entry & 0xFFFFFFFF)
        projection.seen[unsigned(size)] = rank
        size += projection.tallies[rank] == 0
        projection.tallies[rank] += 1
    return projection.seen[:size]


@helper
def draw(entries: Array, projection: Projection, bits: Array) -> None:
    """Set the bits of the items that have an offset, in bitmaps that are zero. Uses up the entries."""
    size = 0
    for entry in entries:  # sifting first leaves no branch to mispredict
        offset = projection.offsets[unsigned(entry & 0xFFFFFFFF)]
        entries[unsigned(size)] = offset * 64 + (entry >> 32)
        size += offset >= 0
    for bit in entries[:size]:
        bits[unsigned(bit >> 6)] |= unsigned(1 << (bit & 63))


@helper
def part(bits: Array, offset: int, words: int) -> Array:
    return bits[unsigned(offset) : unsigned(offset + words)]


@helper
def shared_bits(first: Array, second: Array) -> int:
    count = 0
    for word in range(len(first)):
        count += popcount(first[word] & second[word])
    return count


@helper
def intersect(first: Array, second: Array, out: Array) -> int:
    """Write the bits that two bitmaps share, and count them."""
    count = 0
    for word in range(len(first)):
        both = first[word] & second[word]
        out[word] = both
        count += popcount(both)
    return count


@kernel
def _recode(
    rows: Rows, rank_of: Array, no_rank: int, ranks: Array, position: int, starts: Array, tallies: Array
) -> None:
    for basket in range(len(starts)):
        starts[basket] = start = position
        position += 1
        for item in row(rows, basket):
            rank = rank_of[unsigned(item)]
            ranks[unsigned(position)] = rank
            position += rank != no_rank
            tallies[rank] += 1
        ranks[unsigned(start)] = position - start - 1


@kernel
def _deliver(vertical: Vertical, first: int, last: int, cursors: Array) -> None:
    dense = len(vertical.bitmaps)
    for basket in range(first, last):
        start = vertical.basket_starts[basket]
        for rank in basket_at(vertical, start):
            if rank < dense:
                vertical.bitmaps[rank, unsigned(basket >> 6)] |= unsigned(1 << (basket & 63))
            else:
                vertical.lists[unsigned(cursors[rank])] = start
                cursors[rank] += 1
