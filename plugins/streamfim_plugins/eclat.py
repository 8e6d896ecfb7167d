"""Eclat (Zaki, 2000): a depth-first search that intersects the baskets of items, here as bitmaps.

The search keeps a stack of classes. A class holds one column for each item that is frequent together
with the pattern in hand: its count and its bitmap. Taking a column into the pattern and intersecting
it with the later ones gives the next class. To find closed or maximal itemsets directly, the earlier
columns come along too: they cannot join the pattern, but they show whether it can still be extended.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.mining.baskets import Baskets, ranks_of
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
    report,
    run_search,
)
from streamfim.mining.vertical import (
    Projection,
    Vertical,
    build_vertical,
    draw,
    gather,
    intersect,
    new_projection,
    part,
    tally,
    words_for,
)
from streamfim.plugins import Algorithm, Budget, Itemsets, hookimpl
from streamfim_plugins.explain import explain_eclat

FREQUENT, CLOSED, MAXIMAL = range(3)
_COLUMN = np.dtype([("item", np.int32), ("count", np.int32), ("offset", np.int64)])
# A class's columns are start..end. Those before `next` are passed; `bits_end` and `perfect` are stack heights.
_CLASS = np.dtype([(name, np.int64) for name in ("start", "next", "end", "bits_end", "perfect", "count")])
_COVERED = -1  # a passed item is in all the pattern's baskets, so nothing from here on is closed


class _Stack(NamedTuple):
    classes: Array
    columns: Array
    bits: Array
    pattern: Pattern


@hookimpl
def streamfim_algorithms() -> list[Algorithm]:
    direct = {"closed": partial(eclat, target=CLOSED), "maximal": partial(eclat, target=MAXIMAL)}
    return [Algorithm.batch("eclat", "Depth first, by intersecting bitmaps.", eclat, direct, explain_eclat)]


def eclat(baskets: Baskets, min_count: int, budget: Budget, target: int = FREQUENT) -> Itemsets:
    items = baskets.frequent_items(min_count)
    ranks = ranks_of(items, len(baskets.item_counts))
    vertical = build_vertical(baskets.rows, ranks, len(items), "dense" if target == FREQUENT else "all or none")

    def explore(search: Search, scale: int) -> int:
        stack = _Stack(
            np.empty(vertical.longest + 2, _CLASS),
            np.empty(scale * (4 * len(items) + 1024), _COLUMN),
            np.empty(scale * (len(vertical.ranks) // 16 + 2**16), np.uint64),
            new_pattern(vertical.longest),
        )
        return _explore(vertical, items, target, search, new_projection(vertical), stack)

    return run_search(explore, len(items), min_count, budget, threads_for(len(vertical.ranks)))


@helper
def _add_column(stack: _Stack, depth: int, item: int, count: int, words: int, passed: bool) -> int:
    """File a frequent item, whose bitmap is at the top of the stack, under the class at `depth`."""
    here = stack.classes[depth]
    columns = stack.columns
    if count == here["count"]:
        if passed:
            return _COVERED
        stack.pattern.perfect[here["perfect"]] = item
        here["perfect"] += 1
        return DONE
    # Rare items first keeps the classes small.
    place = here["end"]
    while place > here["next"] and (passed or columns[place - 1]["count"] > count):
        columns[place] = columns[place - 1]
        place -= 1
    columns[place]["item"] = item
    columns[place]["count"] = count
    columns[place]["offset"] = here["bits_end"]
    here["next"] += passed
    here["end"] += 1
    here["bits_end"] += words
    return DONE


@helper
def _open_class(stack: _Stack, depth: int, item: int, count: int) -> None:
    here = stack.classes[depth]
    parent = stack.classes[depth - 1]
    here["start"] = here["next"] = here["end"] = parent["end"]
    here["bits_end"] = parent["bits_end"]
    here["perfect"] = parent["perfect"]
    here["count"] = count
    stack.pattern.items[depth - 1] = item


@helper
def _has_room(stack: _Stack, depth: int, columns: int, words: int) -> bool:
    here = stack.classes[depth]
    spare_bits = len(stack.bits) - here["bits_end"]
    return bool(here["end"] + columns <= len(stack.columns) and (columns + 1) * words <= spare_bits)


@helper
def _first_class_of_dense(
    vertical: Vertical, items: Array, rank: int, below: int, min_count: int, stack: _Stack
) -> int:
    words = vertical.bitmaps.shape[1]
    if not _has_room(stack, 1, below, words):
        return SCRATCH_FULL
    for other in range(below - 1, -1, -1):
        out = part(stack.bits, stack.classes[1]["bits_end"], words)
        count = intersect(vertical.bitmaps[rank], vertical.bitmaps[other], out)
        if other != rank and count >= min_count and _add_column(stack, 1, items[other], count, words, other > rank):
            return _COVERED
    return DONE


@helper
def _first_class_of_sparse(
    vertical: Vertical, items: Array, rank: int, below: int, min_count: int, stack: _Stack, projection: Projection
) -> int:
    entries = gather(vertical, rank, below, projection)
    words = words_for(vertical.counts[rank])
    seen = tally(entries, projection)
    status = DONE
    for other in seen:
        count = projection.tallies[other]
        projection.tallies[other] = 0
        if other != rank and count >= min_count and status == DONE:
            if not _has_room(stack, 1, 1, words):
                status = SCRATCH_FULL
                continue
            if count < vertical.counts[rank]:
                projection.offsets[other] = stack.classes[1]["bits_end"]
            status = _add_column(stack, 1, items[other], count, words, other > rank)
    if status == DONE and stack.classes[1]["end"] > 1:
        stack.bits[: stack.classes[1]["bits_end"]] = 0
        draw(entries, projection, stack.bits)
    for other in seen:
        projection.offsets[other] = -1
    return status


@helper
def _next_class(stack: _Stack, depth: int, target: int, words: int, search: Search) -> int:
    """Take the next column of the class above into the pattern, and fill the class at `depth`."""
    parent = stack.classes[depth - 1]
    taken = parent["next"]
    parent["next"] += 1
    _open_class(stack, depth, stack.columns[taken]["item"], stack.columns[taken]["count"])
    if depth == search.max_length and target == FREQUENT:
        return DONE
    if not _has_room(stack, depth, parent["end"] - parent["start"], words):
        return SCRATCH_FULL
    bitmap = part(stack.bits, stack.columns[taken]["offset"], words)
    for other in range(taken + 1 if target == FREQUENT else parent["start"], parent["end"]):
        if other != taken:
            column = stack.columns[other]
            out = part(stack.bits, stack.classes[depth]["bits_end"], words)
            count = intersect(bitmap, part(stack.bits, column["offset"], words), out)
            if count >= search.min_count and _add_column(stack, depth, column["item"], count, words, other < taken):
                return _COVERED
    return DONE


@helper
def _take_whole_tail(stack: _Stack, depth: int, words: int, min_count: int) -> bool:
    """Whether the pattern with all the open columns is a maximal itemset; if so it becomes the pattern.

    Once that itemset is frequent, nothing else in the class can be maximal, and the class is closed.
    """
    here = stack.classes[depth]
    columns = stack.columns
    if here["next"] == here["end"]:
        return bool(here["start"] == here["end"])
    tail = part(stack.bits, columns[here["next"]]["offset"], words)
    out = part(stack.bits, here["bits_end"], words)
    count = columns[here["next"]]["count"]
    for other in range(here["next"] + 1, here["end"]):
        count = intersect(tail, part(stack.bits, columns[other]["offset"], words), out)
        if count < min_count:
            return False
        tail = out
    for column in columns[here["next"] : here["end"]]:
        stack.pattern.perfect[here["perfect"]] = column["item"]
        here["perfect"] += 1
    passed_end = here["next"]
    here["next"] = here["end"]
    here["count"] = count
    for column in columns[here["start"] : passed_end]:
        passed = part(stack.bits, column["offset"], words)
        if intersect(tail, passed, passed) >= min_count:
            return False
    return True


@helper
def _report_class(stack: _Stack, depth: int, target: int, words: int, search: Search) -> int:
    if target == MAXIMAL and not _take_whole_tail(stack, depth, words, search.min_count):
        return DONE
    here = stack.classes[depth]
    length = depth
    optional = stack.pattern.perfect[: here["perfect"]]
    if target != FREQUENT:
        for item in optional:
            stack.pattern.items[length] = item
            length += 1
        optional = optional[:0]
    return report(search, stack.pattern.items[:length], optional, here["count"])


@kernel
def _explore(
    vertical: Vertical, items: Array, target: int, search: Search, projection: Projection, stack: _Stack
) -> int:
    root = stack.classes[0]
    root["end"] = root["bits_end"] = root["perfect"] = 0
    rank = first_rank(search)
    while rank >= 0:
        depth = variable(1)
        _open_class(stack, depth, items[rank], vertical.counts[rank])
        below = len(items) if target != FREQUENT else rank if search.max_length > 1 else 0
        if rank < len(vertical.bitmaps):
            words = vertical.bitmaps.shape[1]
            status = _first_class_of_dense(vertical, items, rank, below, search.min_count, stack)
        else:
            words = words_for(vertical.counts[rank])
            status = _first_class_of_sparse(vertical, items, rank, below, search.min_count, stack, projection)
        while True:
            if status == DONE:
                status = _report_class(stack, depth, target, words, search)
            if status == _COVERED:
                depth -= 1
            elif status != DONE:
                return status
            while depth and stack.classes[depth]["next"] == stack.classes[depth]["end"]:
                depth -= 1
            if depth == 0:
                break
            depth += 1
            status = _next_class(stack, depth, target, words, search)
        rank = next_rank(search)
    return DONE
