"""A block of up to 65,536 baskets with their posting lists. Only which baskets are alive ever changes.

A block has at most 65,536 lists too, so in a larger catalogue several items share one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import row
from streamfim.mining.intrinsics import prefetch, unsigned
from streamfim.mining.jit import helper, kernel

BLOCK_BASKETS = 1 << 16  # so that a posting takes two bytes
_MOST_LISTS = 1 << 16
_LAST_STAMP = 255


class BasketBlock(NamedTuple):
    """Baskets in the order of their digests, so that one can be found by its items."""

    rows: Rows
    digests: Array
    is_alive: Array
    postings: Array  # list by list: the baskets that hold one of the list's items, rising
    list_starts: Array  # by list, and one more: where it starts in `postings`
    highest_rank: int


class Matches(NamedTuple):
    """Pairs of an itemset and a basket that holds it."""

    itemsets: Array  # their numbers
    baskets: Array  # their places in the block


class _Search(NamedTuple):
    """Itemsets to look for, and the working memory for it."""

    itemsets: Rows
    order: Array  # itemsets with the same second rarest item are neighbours, since they share its marks
    stamps: Array  # by basket: equal to the current stamp if the basket is in the marked list
    matches: Matches


def build_block(rows: Rows) -> BasketBlock:
    """Copy up to BLOCK_BASKETS baskets into a block."""
    digests = np.empty(rows.size, np.uint32)
    highest_rank = _digest(rows, digests)
    order = np.argsort(digests)
    rows = rows.take(order)
    lengths = rows.lengths
    entries = int(lengths.sum())
    lists = min(_MOST_LISTS, 1 << min(highest_rank, entries).bit_length())
    block = BasketBlock(
        rows=Rows.from_lengths(lengths, np.empty(entries, np.int32)),
        digests=digests[order],
        is_alive=np.ones(rows.size, bool),
        postings=np.empty(entries, np.uint16),
        list_starts=np.zeros(lists + 1, np.uint32),
        highest_rank=highest_rank,
    )
    _fill(rows, block)
    return block


def take_out(block: BasketBlock, gone: BasketBlock, wanted: Array) -> Array:
    """For each of the `wanted` baskets of `gone`, end the life of an equal one. Returns those that have none."""
    firsts = np.searchsorted(block.digests, gone.digests[wanted])
    is_found = np.zeros(len(wanted), bool)
    _take_out(block, gone, wanted, firsts, is_found)
    missing: Array = wanted[~is_found]
    return missing


def find_holders(blocks: list[BasketBlock], itemsets: Rows) -> Iterator[tuple[BasketBlock, Matches]]:
    """Yield the living baskets that hold each itemset, some at a time. The arrays are used again for the next ones."""
    second_rarest = itemsets.items[np.maximum(itemsets.starts, itemsets.ends - 2)]
    matches = Matches(np.empty(2 * BLOCK_BASKETS, np.int64), np.empty(2 * BLOCK_BASKETS, np.int64))
    search = _Search(itemsets, np.argsort(second_rarest), np.empty(BLOCK_BASKETS, np.uint8), matches)
    for block in blocks:
        done = 0
        while done < itemsets.size:
            done, size = _find(block, search, done)
            if size:
                yield block, Matches(matches.itemsets[:size], matches.baskets[:size])


@helper
def _list_of(block: BasketBlock, rank: int) -> int:
    return rank & (len(block.list_starts) - 2)


@helper
def _postings_of(block: BasketBlock, rank: int) -> Array:
    number = unsigned(_list_of(block, rank))
    return block.postings[block.list_starts[number] : block.list_starts[number + unsigned(1)]]


@helper
def _holds(basket: Array, itemset: Array) -> bool:
    """Tell whether a basket holds an itemset. Most that are asked about lack its most frequent item, the first."""
    found = 0
    for rank in basket:
        if rank > itemset[unsigned(found)]:
            break
        found += rank == itemset[unsigned(found)]
        if found == len(itemset):
            return True
    return False


@kernel
def _digest(rows: Rows, digests: Array) -> int:
    """Hash each row, and return the highest rank."""
    highest_rank = 0
    for basket in range(len(digests)):
        digest = 0
        for rank in row(rows, basket):
            digest = (digest + rank + 1) * 0x2545F4914F6CDD1D
            highest_rank = max(highest_rank, rank)
        digests[basket] = digest >> 32
    return highest_rank


@kernel
def _fill(rows: Rows, block: BasketBlock) -> None:
    """Copy the rows, and sort their entries into the lists. A basket is twice in a list that two of its items share."""
    starts = block.list_starts
    position = 0
    for basket in range(len(block.digests)):
        for rank in row(rows, basket):
            block.rows.items[unsigned(position)] = rank
            starts[unsigned(_list_of(block, rank))] += 1
            position += 1
    for number in range(1, len(starts)):
        starts[number] += starts[number - 1]
    # Each list is filled from its end, which leaves `starts` at its start.
    for basket in range(len(block.digests) - 1, -1, -1):
        for rank in row(block.rows, basket):
            number = unsigned(_list_of(block, rank))
            starts[number] -= 1
            block.postings[starts[number]] = basket


@kernel
def _take_out(block: BasketBlock, gone: BasketBlock, wanted: Array, firsts: Array, is_found: Array) -> None:
    """`firsts` are the places at which the block's digests reach those of the wanted baskets."""
    size = len(block.digests)
    first_alive = 0  # so that a run of equal baskets is walked only once
    for turn, number in enumerate(wanted):
        basket = row(gone.rows, number)
        digest = gone.digests[number]
        first_alive = max(first_alive, firsts[turn])
        place = first_alive
        while place < size and block.digests[place] == digest and not is_found[turn]:
            other = row(block.rows, place)
            if block.is_alive[place] and len(other) == len(basket) and _holds(other, basket):
                block.is_alive[place] = False
                is_found[turn] = True
            first_alive += place == first_alive and not block.is_alive[place]
            place += 1


@helper
def _mark(block: BasketBlock, rank: int, stamps: Array, last_stamp: int) -> int:
    """Give the baskets of an item's list a stamp that no other basket has, and return it."""
    if last_stamp == _LAST_STAMP:
        stamps[: len(block.digests)] = 0
    stamp = last_stamp % _LAST_STAMP + 1
    for basket in _postings_of(block, rank):
        stamps[basket] = stamp
    return stamp


@helper
def _prefetch_rows(rows: Rows, baskets: Array) -> None:
    for basket in baskets:
        prefetch(rows.items, rows.starts[unsigned(basket)])


@kernel
def _find(block: BasketBlock, search: _Search, first: int) -> tuple[int, int]:
    """Match the itemsets from `first` on, while there is room. Returns where to go on, and the number of matches.

    The list of an itemset's second rarest item is marked, and that of its rarest is looked through for marks.
    """
    matches = search.matches
    shares_lists = _list_of(block, block.highest_rank) != block.highest_rank
    marked_rank = -1
    stamp = _LAST_STAMP
    size = 0
    for turn in range(first, len(search.order)):
        if size >= BLOCK_BASKETS - 1:
            return turn, size
        upcoming = row(search.itemsets, search.order[min(turn + 2, len(search.order) - 1)])
        prefetch(block.postings, block.list_starts[_list_of(block, upcoming[-1])])
        number = search.order[turn]
        itemset = row(search.itemsets, number)
        if itemset[-1] > block.highest_rank:
            continue
        is_single = len(itemset) == 1
        if not is_single and itemset[-2] != marked_rank:
            marked_rank = itemset[-2]
            stamp = _mark(block, marked_rank, search.stamps, stamp)

        end = size
        previous = -1
        for basket in _postings_of(block, itemset[-1]):
            matches.baskets[unsigned(end)] = basket
            end += (is_single | (search.stamps[basket] == stamp)) & (basket != previous)
            previous = basket
        is_certain = len(itemset) <= 2 and not shares_lists
        if not is_certain:
            _prefetch_rows(block.rows, matches.baskets[size:end])
        for basket in matches.baskets[size:end]:
            if block.is_alive[basket] and (is_certain or _holds(row(block.rows, basket), itemset)):
                matches.itemsets[unsigned(size)] = number
                matches.baskets[unsigned(size)] = basket
                size += 1
    return len(search.order), size
