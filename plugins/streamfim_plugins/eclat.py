"""Eclat (Zaki, 2000): a depth-first search that intersects the baskets of items, here as bitmaps.

The search keeps a stack of classes. A class holds one column for each item that is frequent together
with the current pattern: its count and its bitmap. Taking a column into the pattern and intersecting
it with the later ones gives the next class. To find closed or maximal itemsets directly, the earlier,
*passed* columns come along too: they cannot join the pattern, but show whether it can still be extended.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from streamfim.mining.baskets import ranks_of
from streamfim.mining.intrinsics import variable
from streamfim.mining.jit import helper, kernel, threads_for
from streamfim.mining.search import (
    DONE,
    SCRATCH_FULL,
    Pattern,
    Search,
    first_rank,
    new_pattern,
    next_rank,
    run_search,
    write_itemsets,
)
from streamfim.mining.vertical import (
    Projection,
    Vertical,
    bitmap_at,
    build_vertical,
    fill_bitmaps,
    gather_entries,
    intersect,
    new_projection,
    tally_entries,
    words_for,
)
from streamfim.plugins import Algorithm, Array, Baskets, Budget, Itemsets, hookimpl
from streamfim_plugins.explain import explain_eclat

# Which itemsets the search is to find.
FREQUENT = 0
CLOSED = 1
MAXIMAL = 2

_COLUMN = np.dtype(
    [
        ("item", np.int32),
        ("count", np.int32),
        ("offset", np.int64),  # of its bitmap in `bits`
    ]
)
_CLASS = np.dtype(
    [
        ("start", np.int64),  # its first column
        ("next", np.int64),  # its first open column; those before it are passed
        ("end", np.int64),  # one past its last column
        ("bits_end", np.int64),  # one past its last word in `bits`
        ("perfect", np.int64),  # how many perfect extensions its pattern has
        ("count", np.int64),  # of its pattern
    ]
)
_SUBSUMED = -1  # a status: a passed item is in all the pattern's baskets, so nothing in the class is closed


class _Stack(NamedTuple):
    """One thread's working memory. Each class's columns and bitmaps lie after those of its parent."""

    classes: Array  # by depth, which is the length of the pattern
    columns: Array
    bits: Array
    pattern: Pattern


def eclat(baskets: Baskets, min_count: int, budget: Budget, target: int = FREQUENT) -> Itemsets:
    """Find the FREQUENT, CLOSED or MAXIMAL itemsets. Raises OverBudget."""
    items = baskets.frequent_items(min_count)
    ranks = ranks_of(items, len(baskets.item_counts))
    # A closed or maximal search intersects an item with rarer ones too, so those need bitmaps if it has one.
    vertical = build_vertical(baskets.rows, ranks, len(items), "dense" if target == FREQUENT else "all or none")

    def explore(search: Search, scratch_scale: int) -> int:
        stack = _Stack(
            classes=np.empty(vertical.longest + 2, _CLASS),
            columns=np.empty(scratch_scale * (4 * len(items) + 1024), _COLUMN),
            bits=np.empty(scratch_scale * (len(vertical.baskets) // 16 + 2**16), np.uint64),
            pattern=new_pattern(vertical.longest),
        )
        return _explore(vertical, items, target, search, new_projection(vertical), stack)

    return run_search(explore, len(items), min_count, budget, threads_for(len(vertical.baskets)))


@helper
def _add_column(stack: _Stack, depth: int, item: int, count: int, words: int, is_passed: bool) -> int:
    """Add a frequent item, whose bitmap is at the top of the stack, to the class at `depth`.

    An item that is in all the pattern's baskets becomes a perfect extension instead. Returns DONE or _SUBSUMED.
    """
    current = stack.classes[depth]
    columns = stack.columns
    if count == current["count"]:
        if is_passed:
            return _SUBSUMED
        stack.pattern.perfect[current["perfect"]] = item
        current["perfect"] += 1
        return DONE
    # Rare items first keeps the classes small.
    position = current["end"]
    while position > current["next"] and (is_passed or columns[position - 1]["count"] > count):
        columns[position] = columns[position - 1]
        position -= 1
    columns[position]["item"] = item
    columns[position]["count"] = count
    columns[position]["offset"] = current["bits_end"]
    current["next"] += is_passed
    current["end"] += 1
    current["bits_end"] += words
    return DONE


@helper
def _open_class(stack: _Stack, depth: int, item: int, count: int) -> None:
    """Take an item into the pattern, and start its class at `depth` with no columns."""
    current = stack.classes[depth]
    parent = stack.classes[depth - 1]
    top = parent["end"]
    current["start"] = top
    current["next"] = top
    current["end"] = top
    current["bits_end"] = parent["bits_end"]
    current["perfect"] = parent["perfect"]
    current["count"] = count
    stack.pattern.items[depth - 1] = item


@helper
def _has_space(stack: _Stack, depth: int, columns: int, words: int) -> bool:
    """Tell whether the class at `depth` can take so many more columns, and one working bitmap."""
    current = stack.classes[depth]
    spare_words = len(stack.bits) - current["bits_end"]
    return bool(current["end"] + columns <= len(stack.columns) and (columns + 1) * words <= spare_words)


@helper
def _first_class_of_dense(
    vertical: Vertical, items: Array, rank: int, rank_limit: int, min_count: int, stack: _Stack
) -> int:
    """Fill the class of a dense item with the ranks under `rank_limit`, and return a status."""
    words = vertical.bitmaps.shape[1]
    if not _has_space(stack, 1, rank_limit, words):
        return SCRATCH_FULL
    for other in range(rank_limit - 1, -1, -1):
        out = bitmap_at(stack.bits, stack.classes[1]["bits_end"], words)
        count = intersect(vertical.bitmaps[rank], vertical.bitmaps[other], out)
        if other != rank and count >= min_count:
            status = _add_column(stack, 1, items[other], count, words, other > rank)
            if status != DONE:
                return status
    return DONE


@helper
def _first_class_of_sparse(
    vertical: Vertical, items: Array, rank: int, rank_limit: int, min_count: int, stack: _Stack, projection: Projection
) -> int:
    """Fill the class of a sparse item by projecting the ranks under `rank_limit`, and return a status."""
    entries = gather_entries(vertical, rank, rank_limit, projection)
    words = words_for(vertical.counts[rank])
    seen = tally_entries(entries, projection)
    status = DONE
    for other in seen:
        count = projection.tallies[other]
        projection.tallies[other] = 0
        if other != rank and count >= min_count and status == DONE:
            if not _has_space(stack, 1, 1, words):
                status = SCRATCH_FULL
                continue
            if count < vertical.counts[rank]:
                projection.offsets[other] = stack.classes[1]["bits_end"]
            status = _add_column(stack, 1, items[other], count, words, other > rank)
    if status == DONE and stack.classes[1]["end"] > 1:
        stack.bits[: stack.classes[1]["bits_end"]] = 0
        fill_bitmaps(entries, projection, stack.bits)
    for other in seen:
        projection.offsets[other] = -1
    return status


@helper
def _next_class(stack: _Stack, depth: int, target: int, words: int, search: Search) -> int:
    """Take the parent class's next column into the pattern, fill the class at `depth`, and return a status."""
    parent = stack.classes[depth - 1]
    taken = parent["next"]
    parent["next"] += 1
    _open_class(stack, depth, stack.columns[taken]["item"], stack.columns[taken]["count"])
    if depth == search.max_length and target == FREQUENT:
        return DONE
    if not _has_space(stack, depth, parent["end"] - parent["start"], words):
        return SCRATCH_FULL
    bitmap = bitmap_at(stack.bits, stack.columns[taken]["offset"], words)
    first_other = taken + 1 if target == FREQUENT else parent["start"]
    for other in range(first_other, parent["end"]):
        if other != taken:
            column = stack.columns[other]
            out = bitmap_at(stack.bits, stack.classes[depth]["bits_end"], words)
            count = intersect(bitmap, bitmap_at(stack.bits, column["offset"], words), out)
            if count >= search.min_count:
                status = _add_column(stack, depth, column["item"], count, words, other < taken)
                if status != DONE:
                    return status
    return DONE


@helper
def _take_whole_tail(stack: _Stack, depth: int, words: int, min_count: int) -> bool:
    """Tell whether the pattern with all the open columns is a maximal itemset; if so it becomes the pattern.

    Once that itemset is frequent, nothing else in the class can be maximal, so no column is left open.
    """
    current = stack.classes[depth]
    columns = stack.columns
    if current["next"] == current["end"]:
        return bool(current["start"] == current["end"])
    tail = bitmap_at(stack.bits, columns[current["next"]]["offset"], words)
    out = bitmap_at(stack.bits, current["bits_end"], words)
    count = columns[current["next"]]["count"]
    for other in range(current["next"] + 1, current["end"]):
        count = intersect(tail, bitmap_at(stack.bits, columns[other]["offset"], words), out)
        if count < min_count:
            return False
        tail = out
    for column in columns[current["next"] : current["end"]]:
        stack.pattern.perfect[current["perfect"]] = column["item"]
        current["perfect"] += 1
    passed_end = current["next"]
    current["next"] = current["end"]
    current["count"] = count
    for column in columns[current["start"] : passed_end]:
        passed = bitmap_at(stack.bits, column["offset"], words)
        if intersect(tail, passed, passed) >= min_count:
            return False
    return True


@helper
def _write_class(stack: _Stack, depth: int, target: int, words: int, search: Search) -> int:
    """Write the itemsets that the pattern at `depth` and its perfect extensions make, and return a status."""
    if target == MAXIMAL and not _take_whole_tail(stack, depth, words, search.min_count):
        return DONE
    current = stack.classes[depth]
    length = depth
    optional = stack.pattern.perfect[: current["perfect"]]
    if target != FREQUENT:
        for item in optional:
            stack.pattern.items[length] = item
            length += 1
        optional = optional[:0]
    return write_itemsets(search, stack.pattern.items[:length], optional, current["count"])


@kernel
def _explore(
    vertical: Vertical, items: Array, target: int, search: Search, projection: Projection, stack: _Stack
) -> int:
    """Take items from the search's queue, and search depth first from each. Returns a status."""
    root = stack.classes[0]
    root["end"] = 0
    root["bits_end"] = 0
    root["perfect"] = 0
    rank = first_rank(search)
    while rank >= 0:
        depth = variable(1)
        _open_class(stack, depth, items[rank], vertical.counts[rank])
        # The other items of the first class are those with a rank under this limit.
        if target != FREQUENT:
            rank_limit = len(items)  # the rarer items come along as passed columns
        elif search.max_length > 1:
            rank_limit = rank
        else:
            rank_limit = 0
        if rank < len(vertical.bitmaps):
            words = vertical.bitmaps.shape[1]
            status = _first_class_of_dense(vertical, items, rank, rank_limit, search.min_count, stack)
        else:
            words = words_for(vertical.counts[rank])
            status = _first_class_of_sparse(vertical, items, rank, rank_limit, search.min_count, stack, projection)
        while True:
            if status == DONE:
                status = _write_class(stack, depth, target, words, search)
            if status == _SUBSUMED:
                depth -= 1
            elif status != DONE:
                return status
            # Go back up to a class that has an open column, and down through that column.
            while depth and stack.classes[depth]["next"] == stack.classes[depth]["end"]:
                depth -= 1
            if depth == 0:
                break
            depth += 1
            status = _next_class(stack, depth, target, words, search)
        rank = next_rank(search)
    return DONE


ECLAT = Algorithm.batch(
    "eclat",
    "Depth first, by intersecting bitmaps.",
    eclat,
    direct={"closed": partial(eclat, target=CLOSED), "maximal": partial(eclat, target=MAXIMAL)},
    explain=explain_eclat,
)


@hookimpl
def streamfim_algorithms() -> list[Algorithm]:
    """Offer `eclat`."""
    return [ECLAT]
