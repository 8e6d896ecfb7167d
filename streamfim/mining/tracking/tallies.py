"""Counting the candidates in baskets: exactly if they have a node, and else in hashed counters.

Some nodes are *inner*. A *candidate* is a single item, or the union of two inner nodes with the same prefix. Every
occurrence of a candidate is in one place, its node's count or its counter, so a counter is an upper bound for each of
the untracked candidates that share it. One whose counter is at the floor when it arrives is a *doubt*. The counters
are those of DHP (Park, Chen and Yu, 1995), with departures subtracted.

Keys are first written to a buffer and then applied, so that their counters can be prefetched.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import row
from streamfim.mining.intrinsics import prefetch, unsigned
from streamfim.mining.jit import helper, kernel
from streamfim.mining.tracking.postings import Holders
from streamfim.mining.tracking.trie import RANK_BITS, RANK_MASK, ROOT, KeyTable, hash_of, node_of

# The states of a node.
OUTER = 0
INNER = 1
CHANGING = 2  # on its way from one to the other

_KEYS_AT_ONCE = 1 << 14  # the buffers stay in the processor's cache
_PREFETCH_DISTANCE = 32  # keys


class Tallies(NamedTuple):
    """All the counts of one window."""

    table: KeyTable
    states: Array  # by node
    counts: Array  # by node; the root's is the number of occurrences in the counters
    counters: Array  # their number is a power of two


class Tallied(NamedTuple):
    """What one buffer of keys has shown."""

    keys: int  # how many there were
    doubts: Array  # keys, some of them repeated; the array is used again for the next buffer


class _Occurrences(NamedTuple):
    """Candidates in baskets. Those of one basket that have the same prefix are neighbours, and form a *class*."""

    keys: Array
    classes: Array  # equal within a class
    nodes: Array  # once the keys have been applied


def tally_baskets(tallies: Tallies, baskets: Rows, sign: int, floor: int, max_length: int) -> Iterator[Tallied]:
    """Add `sign` for each candidate in each basket, a buffer at a time."""
    lengths = baskets.lengths
    capacity = _KEYS_AT_ONCE + int(lengths.max(initial=0))
    buffers: dict[int, _Occurrences] = {}  # by the length of the candidates
    doubts = np.empty(max(capacity, int(lengths.sum())), np.int64)

    def descend(occurrences: _Occurrences, size: int, length: int) -> Iterator[Tallied]:
        inner, doubt_count = _apply(tallies, occurrences, size, sign, floor, doubts)
        yield Tallied(size, doubts[:doubt_count])
        done = 0
        while done < inner and length < max_length:
            if length + 1 not in buffers:
                buffers[length + 1] = _new_occurrences(np.empty(capacity, np.int64), np.empty(capacity, np.int32))
            done, joined = _join_siblings(occurrences, done, inner, buffers[length + 1])
            yield from descend(buffers[length + 1], joined, length + 1)

    item_keys = baskets.flat().astype(np.int64)  # their prefix is the root
    by_basket = np.repeat(np.arange(baskets.size, dtype=np.int32), lengths)
    return descend(_new_occurrences(item_keys, by_basket), len(item_keys), 1)


def tally_joins(tallies: Tallies, changing: Array, holders: Holders, sign: int, floor: int) -> Array:
    """Add `sign` for each occurrence of the candidates that some CHANGING nodes make, and return the doubts.

    `holders` are all the baskets of those nodes. The candidates must not be inner.
    """
    keys = np.empty(len(holders.baskets.items), np.int64)
    size = _join_changing(tallies, holders.baskets, changing[holders.itemsets], keys)
    doubts = np.empty(size, np.int64)
    _, doubt_count = _apply(tallies, _new_occurrences(keys, np.zeros(len(keys), np.int32)), size, sign, floor, doubts)
    return doubts[:doubt_count]


def counters_of(tallies: Tallies, keys: Array) -> Array:
    """Return the place of each key's counter."""
    places = np.empty(len(keys), np.int64)
    _locate_counters(tallies.counters, keys, places)
    return places


def _new_occurrences(keys: Array, classes: Array) -> _Occurrences:
    return _Occurrences(keys, classes, np.empty(len(keys), np.int32))


@helper
def _counter_of(counters: Array, key: int) -> int:
    return hash_of(key) & (len(counters) - 1)


@kernel
def _locate_counters(counters: Array, keys: Array, places: Array) -> None:
    for place, key in enumerate(keys):
        places[place] = _counter_of(counters, key)


@helper
def _look_up(table: KeyTable, occurrences: _Occurrences, size: int) -> None:
    keys = occurrences.keys
    for place in range(size):
        upcoming = keys[unsigned(min(place + _PREFETCH_DISTANCE, size - 1))]
        prefetch(table.slots, hash_of(upcoming) & (len(table.slots) - 1))
        occurrences.nodes[place] = node_of(table, keys[place])


@helper
def _move(occurrences: _Occurrences, place: int, to: int) -> None:
    occurrences.keys[unsigned(to)] = occurrences.keys[place]
    occurrences.classes[unsigned(to)] = occurrences.classes[place]
    occurrences.nodes[unsigned(to)] = occurrences.nodes[place]


@helper
def _count_untracked(counters: Array, keys: Array, sign: int, floor: int) -> int:
    """Add `sign` to the keys' counters. Moves the doubts to the front, and returns how many there are."""
    doubts = 0
    for place, key in enumerate(keys):
        upcoming = keys[unsigned(min(place + _PREFETCH_DISTANCE, len(keys) - 1))]
        prefetch(counters, _counter_of(counters, upcoming))
        counter = unsigned(_counter_of(counters, key))
        counters[counter] += sign
        if counters[counter] >= floor:
            keys[doubts] = key
            doubts += 1
    return doubts


@kernel
def _apply(
    tallies: Tallies, occurrences: _Occurrences, size: int, sign: int, floor: int, doubts: Array
) -> tuple[int, int]:
    """Count the first `size` occurrences, and move the inner ones to the front. Returns how many, and how many doubts.

    Each pass reads one large array, so that the processor can wait for many of its elements at once.
    """
    _look_up(tallies.table, occurrences, size)

    tracked = 0
    for place in range(size):
        is_tracked = occurrences.nodes[place] != ROOT
        doubts[unsigned(place - tracked)] = occurrences.keys[place]
        _move(occurrences, place, tracked)
        tracked += is_tracked
    tallies.counts[ROOT] += sign * (size - tracked)
    doubt_count = _count_untracked(tallies.counters, doubts[: size - tracked], sign, floor)

    for node in occurrences.nodes[:tracked]:
        tallies.counts[unsigned(node)] += sign
    inner = 0
    for place in range(tracked):
        is_inner = tallies.states[unsigned(occurrences.nodes[place])] == INNER
        _move(occurrences, place, inner)
        inner += is_inner
    return inner, doubt_count


@kernel
def _join_siblings(inner: _Occurrences, first: int, size: int, out: _Occurrences) -> tuple[int, int]:
    """Join each inner occurrence from `first` on with the earlier ones of its class, until the buffer is full.

    Returns where to go on, and the number of keys written.
    """
    class_start = first
    while class_start and inner.classes[class_start - 1] == inner.classes[first]:
        class_start -= 1
    written = 0
    for place in range(first, size):
        if written >= _KEYS_AT_ONCE:
            return place, written
        if inner.classes[unsigned(place)] != inner.classes[unsigned(class_start)]:
            class_start = place
        prefix = np.int64(inner.nodes[unsigned(place)]) << RANK_BITS
        sibling = class_start
        while sibling < place:
            out.keys[unsigned(written)] = prefix | inner.keys[unsigned(sibling)] & RANK_MASK
            out.classes[unsigned(written)] = place
            written += 1
            sibling += 1
    return size, written


@kernel
def _join_changing(tallies: Tallies, baskets: Rows, nodes: Array, keys: Array) -> int:
    """Join each node with its inner siblings in its basket, and return the number of keys written."""
    table = tallies.table
    written = 0
    for place, node in enumerate(nodes):
        own_rank = table.keys[node] & RANK_MASK
        prefix = table.keys[node] >> RANK_BITS
        rank_limit = table.keys[prefix] & RANK_MASK  # the root's is above all ranks
        for rank in row(baskets, place):
            if rank >= rank_limit:
                break
            sibling = node_of(table, prefix << RANK_BITS | rank)
            # Where both are changing, the one of the higher rank writes their union.
            if rank < own_rank and tallies.states[sibling] != OUTER:
                keys[written] = node << RANK_BITS | rank
                written += 1
            elif rank > own_rank and tallies.states[sibling] == INNER:
                keys[written] = sibling << RANK_BITS | own_rank
                written += 1
    return written
