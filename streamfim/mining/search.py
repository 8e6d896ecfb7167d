"""The frame of a depth-first search on threads: the queue of items, the output, and the budget.

Each thread takes one item at a time and finds the itemsets in which it is the rarest. A kernel that
runs out of room forgets that item and returns; it is called again with more room.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamfim.core.budget import Budget, OverBudget
from streamfim.core.rows import Array, Itemsets, Rows
from streamfim.mining.intrinsics import fetch_add, unsigned
from streamfim.mining.jit import helper, on_threads

DONE, OUTPUT_FULL, SCRATCH_FULL, OVER_BUDGET = range(4)
_FIRST_ROOM = 1 << 19  # itemsets; pages that are never touched cost nothing
_TAKEN = 0
_FOUND = 8  # in `shared`, a cache line apart
_RANK, _SIZE, _SETTLED = range(3)  # in `own`


class Search(NamedTuple):
    """One thread's view of the search."""

    min_count: int
    max_length: int
    max_itemsets: int
    rank_count: int
    shared: Array  # the items taken and the itemsets found, by all threads
    own: Array  # the rank in hand or -1, the itemsets written, and those of them from finished items
    bounds: Array  # itemset i is items[bounds[i]:bounds[i + 1]]
    items: Array
    counts: Array


class Pattern(NamedTuple):
    """The itemset in hand. A perfect extension is in all of its baskets, so it changes no count."""

    items: Array
    perfect: Array


def new_pattern(longest: int) -> Pattern:
    return Pattern(np.empty(longest + 1, np.int32), np.empty(longest + 1, np.int32))


def run_search(
    explore: Callable[[Search, int], int], rank_count: int, min_count: int, budget: Budget, threads: int
) -> Itemsets:
    """Call `explore(search, scratch_scale)` on each thread until it returns DONE. Raises OverBudget."""
    shared = np.zeros(16, np.int64)

    def work(share: int) -> tuple[Array, Array, Array]:
        own = np.zeros(16, np.int64)
        own[_RANK] = -1
        room = min(_FIRST_ROOM, budget.max_itemsets + 1)
        scale = 1
        bounds = np.zeros(1, np.int64)
        items = np.empty(0, np.int32)
        counts = np.empty(0, np.int64)
        while True:
            if len(counts) < room:
                size = own[_SETTLED]
                items = _enlarged(items[: bounds[size]], room * 8)
                bounds = _enlarged(bounds[: size + 1], room + 1)
                counts = _enlarged(counts[:size], room)
            limits = (min_count, min(budget.max_length, rank_count), budget.max_itemsets, rank_count)
            status = explore(Search(*limits, shared, own, bounds, items, counts), scale)
            if status == DONE:
                size = own[_SIZE]
                return np.diff(bounds[: size + 1]), items[: bounds[size]], counts[:size]
            if status == OVER_BUDGET:
                shared[_FOUND] = budget.max_itemsets + 1
                raise OverBudget
            room, scale = (room * 4, scale) if status == OUTPUT_FULL else (room, scale * 4)

    lengths, items, counts = map(np.concatenate, zip(*on_threads(work, threads), strict=True))
    if len(counts) > budget.max_itemsets:
        raise OverBudget
    return Itemsets(Rows.from_lengths(lengths, items), counts)


def _enlarged(array: Array, size: int) -> Array:
    larger = np.empty(size, array.dtype)
    larger[: len(array)] = array
    return larger


@helper
def first_rank(search: Search) -> int:
    """The item to start with: the one that was cut short, if any. Negative when none is left."""
    search.own[_SIZE] = search.own[_SETTLED]
    return int(search.own[_RANK]) if search.own[_RANK] >= 0 else next_rank(search)


@helper
def next_rank(search: Search) -> int:
    """Keep what was found for the item in hand, and take the next. Frequent ones go first: they take longest."""
    fetch_add(search.shared, _FOUND, search.own[_SIZE] - search.own[_SETTLED])
    search.own[_SETTLED] = search.own[_SIZE]
    rank = fetch_add(search.shared, _TAKEN, 1)
    search.own[_RANK] = rank if rank < search.rank_count else -1
    return int(search.own[_RANK])


@helper
def report(search: Search, items: Array, optional: Array, count: int) -> int:
    """Write the itemset with every choice of the optional items that fits the length cap."""
    first = search.own[_SIZE]
    itemsets = 1.0
    entries = float(len(items))
    choices = 1.0  # floats, since 2^40 must be refused, not wrap
    for chosen in range(1, min(len(optional), search.max_length - len(items)) + 1):
        choices = choices * (len(optional) - chosen + 1) / chosen
        itemsets += choices
        entries += choices * (len(items) + chosen)
    if search.shared[_FOUND] + first - search.own[_SETTLED] + itemsets > search.max_itemsets:
        return OVER_BUDGET
    end = search.bounds[first]
    if first + itemsets > len(search.counts) or end + entries > len(search.items):
        return OUTPUT_FULL

    for item in items:
        search.items[unsigned(end)] = item
        end += 1
    search.bounds[first + 1] = end
    search.counts[first] = count
    size = first + 1
    for extra in optional if len(items) < search.max_length else optional[:0]:
        for earlier in range(first, size):
            start = search.bounds[unsigned(earlier)]
            stop = search.bounds[unsigned(earlier + 1)]
            if stop - start < search.max_length:
                while start < stop:
                    search.items[unsigned(end)] = search.items[unsigned(start)]
                    start = start + 1
                    end = end + 1
                search.items[unsigned(end)] = extra
                end += 1
                search.bounds[unsigned(size + 1)] = end
                search.counts[unsigned(size)] = count
                size += 1
    search.own[_SIZE] = size
    return DONE
