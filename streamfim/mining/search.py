"""The frame of a depth-first search on threads: the queue of items, the output, and the budget.

Each thread takes one item at a time and finds the itemsets in which it is the rarest. They are
*committed* when it takes the next item. A kernel that runs out of memory returns; it is called again with
more, and starts its current item afresh.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamfim.core.budget import Budget, OverBudget
from streamfim.core.rows import Array, Itemsets, Rows
from streamfim.mining.intrinsics import fetch_add, unsigned
from streamfim.mining.jit import helper, on_threads

# What a search's kernel returns.
DONE = 0
OUTPUT_FULL = 1
SCRATCH_FULL = 2
OVER_BUDGET = 3

_FIRST_CAPACITY = 1 << 19  # itemsets; pages that are never touched cost nothing
_ITEMS_PER_ITEMSET = 8  # allowed for when the output is sized
_GROWTH = 4

# The elements of `Search.shared`, a cache line apart.
_RANKS_TAKEN = 0
_ALL_COMMITTED = 8  # itemsets

# The elements of `Search.progress`.
_RANK = 0  # of the current item, or -1
_WRITTEN = 1  # itemsets
_COMMITTED = 2  # itemsets

_COUNTERS = 16  # the length of both arrays: two cache lines


class Search(NamedTuple):
    """One thread's view of the search: its limits, its progress and its output."""

    min_count: int
    max_length: int
    max_itemsets: int
    rank_count: int
    shared: Array  # the counters of all threads
    progress: Array  # the counters of this thread
    bounds: Array  # itemset i is items[bounds[i]:bounds[i + 1]]
    items: Array
    counts: Array


class Pattern(NamedTuple):
    """The itemset that is being grown, as two stacks."""

    items: Array
    perfect: Array  # its perfect extensions: the items that are in all its baskets, and so change no count


def new_pattern(longest: int) -> Pattern:
    """Allocate a pattern for baskets of at most `longest` items."""
    return Pattern(items=np.empty(longest + 1, np.int32), perfect=np.empty(longest + 1, np.int32))


def run_search(
    explore: Callable[[Search, int], int], rank_count: int, min_count: int, budget: Budget, threads: int
) -> Itemsets:
    """Call `explore(search, scratch_scale)` on each thread until it returns DONE, and join what they found.

    `scratch_scale` starts at 1 and grows whenever `explore` returns SCRATCH_FULL. Raises OverBudget.
    """
    shared = np.zeros(_COUNTERS, np.int64)

    def work(thread: int) -> Search:
        search = _new_search(shared, rank_count, min_count, budget)
        scratch_scale = 1
        while True:
            status = explore(search, scratch_scale)
            if status == DONE:
                return search
            if status == OVER_BUDGET:
                shared[_ALL_COMMITTED] = budget.max_itemsets + 1  # stops the other threads
                raise OverBudget
            if status == OUTPUT_FULL:
                search = _with_capacity(search, _GROWTH * len(search.counts))
            else:
                scratch_scale *= _GROWTH

    searches = on_threads(work, threads)
    if shared[_ALL_COMMITTED] > budget.max_itemsets:
        raise OverBudget
    return _joined(searches)


def _new_search(shared: Array, rank_count: int, min_count: int, budget: Budget) -> Search:
    progress = np.zeros(_COUNTERS, np.int64)
    progress[_RANK] = -1
    search = Search(
        min_count=min_count,
        max_length=min(budget.max_length, rank_count),
        max_itemsets=budget.max_itemsets,
        rank_count=rank_count,
        shared=shared,
        progress=progress,
        bounds=np.zeros(1, np.int64),
        items=np.empty(0, np.int32),
        counts=np.empty(0, np.int64),
    )
    return _with_capacity(search, min(_FIRST_CAPACITY, budget.max_itemsets + 1))


def _with_capacity(search: Search, capacity: int) -> Search:
    """Move the committed itemsets to an output that holds `capacity` itemsets."""
    size = search.progress[_COMMITTED]
    return search._replace(
        bounds=_enlarged(search.bounds[: size + 1], capacity + 1),
        items=_enlarged(search.items[: search.bounds[size]], capacity * _ITEMS_PER_ITEMSET),
        counts=_enlarged(search.counts[:size], capacity),
    )


def _enlarged(array: Array, size: int) -> Array:
    larger = np.empty(size, array.dtype)
    larger[: len(array)] = array
    return larger


def _joined(searches: list[Search]) -> Itemsets:
    """Put the outputs one after another. Each is copied by a thread, as that can take a third as long as the search."""
    sizes = [int(search.progress[_WRITTEN]) for search in searches]
    item_totals = [int(search.bounds[size]) for search, size in zip(searches, sizes, strict=True)]
    bounds = np.empty(sum(sizes) + 1, np.int64)
    bounds[0] = 0
    items = np.empty(sum(item_totals), np.int32)
    counts = np.empty(sum(sizes), np.int64)

    def copy(thread: int) -> None:
        search = searches[thread]
        size = sizes[thread]
        item_total = item_totals[thread]
        first = sum(sizes[:thread])
        first_item = sum(item_totals[:thread])
        counts[first : first + size] = search.counts[:size]
        items[first_item : first_item + item_total] = search.items[:item_total]
        np.add(search.bounds[1 : size + 1], first_item, out=bounds[first + 1 : first + size + 1])

    on_threads(copy, len(searches))
    return Itemsets(Rows(bounds[:-1], bounds[1:], items), counts)


@helper
def first_rank(search: Search) -> int:
    """Return the rank to start with: the one that was cut short, if any. It is negative when none is left."""
    search.progress[_WRITTEN] = search.progress[_COMMITTED]
    if search.progress[_RANK] >= 0:
        return int(search.progress[_RANK])
    return next_rank(search)


@helper
def next_rank(search: Search) -> int:
    """Commit the current item's itemsets, and return the next rank, which is negative when none is left.

    Frequent items go first, since they take longest.
    """
    progress = search.progress
    fetch_add(search.shared, _ALL_COMMITTED, progress[_WRITTEN] - progress[_COMMITTED])
    progress[_COMMITTED] = progress[_WRITTEN]
    rank = fetch_add(search.shared, _RANKS_TAKEN, 1)
    progress[_RANK] = rank if rank < search.rank_count else -1
    return int(progress[_RANK])


@helper
def write_itemsets(search: Search, items: Array, optional: Array, count: int) -> int:
    """Write an itemset with every choice of the optional items that fits the length limit.

    Returns DONE. If they do not all fit, it writes none and returns OVER_BUDGET or OUTPUT_FULL.
    """
    # 1. Work out how much will be written. These are floats, since 2^40 must be refused and not wrap around.
    new_itemsets = 1.0
    new_items = float(len(items))
    choices = 1.0
    for chosen in range(1, min(len(optional), search.max_length - len(items)) + 1):
        choices = choices * (len(optional) - chosen + 1) / chosen
        new_itemsets += choices
        new_items += choices * (len(items) + chosen)

    # 2. Check that it fits.
    first = search.progress[_WRITTEN]
    found_so_far = search.shared[_ALL_COMMITTED] + first - search.progress[_COMMITTED]
    if found_so_far + new_itemsets > search.max_itemsets:
        return OVER_BUDGET
    end = search.bounds[first]
    if first + new_itemsets > len(search.counts) or end + new_items > len(search.items):
        return OUTPUT_FULL

    # 3. Write the itemset itself.
    for item in items:
        search.items[unsigned(end)] = item
        end += 1
    search.bounds[first + 1] = end
    search.counts[first] = count
    size = first + 1

    # 4. For each optional item, copy the itemsets written so far with that item added.
    if len(items) < search.max_length:
        for extra in optional:
            for earlier in range(first, size):
                start = search.bounds[unsigned(earlier)]
                stop = search.bounds[unsigned(earlier + 1)]
                if stop - start < search.max_length:
                    while start < stop:
                        search.items[unsigned(end)] = search.items[unsigned(start)]
                        start += 1
                        end += 1
                    search.items[unsigned(end)] = extra
                    end += 1
                    search.bounds[unsigned(size + 1)] = end
                    search.counts[unsigned(size)] = count
                    size += 1
    search.progress[_WRITTEN] = size
    return DONE
