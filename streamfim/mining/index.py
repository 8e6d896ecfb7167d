"""Finding an itemset among many.

An itemset's key is the sum of random numbers for its items, so the order of items does not matter
and the key of a subset is one subtraction away. No two itemsets of an index share a key.
"""

from itertools import count
from typing import NamedTuple

import numpy as np

from streamfim.core.errors import PluginError
from streamfim.core.rows import Array, Itemsets, Rows
from streamfim.mining.baskets import row
from streamfim.mining.intrinsics import unsigned
from streamfim.mining.jit import helper, kernel

_ATTEMPTS = 3  # different itemsets collide about once in a million indexes of ten million


class Index(NamedTuple):
    keys: Array  # by itemset
    slots: Array  # a hash table of itemset numbers; -1 where free
    seed: int


def build_index(rows: Rows) -> Index:
    for seed in count(1):
        slots = np.full(1 << (3 * rows.size).bit_length(), -1, np.int32)
        index = Index(np.empty(rows.size, np.int64), slots, seed)
        if _fill(rows, index):
            break
        if seed == _ATTEMPTS:
            raise PluginError("the algorithm listed an itemset twice")
    return index


def look_up(index: Index, rows: Rows, taken_from: Array | None = None) -> Array:
    """The itemset with each row's key, or -1; with `taken_from`, what is left of those itemsets without the rows.

    The answer is certain only for an itemset that is known to be in the index.
    """
    found = np.zeros(rows.size, np.int64) if taken_from is None else index.keys[taken_from]
    _look_up(index, rows, 1 if taken_from is None else -1, found)
    return found


def closed_or_maximal(itemsets: Itemsets, kind: str) -> Itemsets:
    """Those of the frequent itemsets that no other of them extends: with the same count, or at all."""
    best_superset = np.zeros(itemsets.size, np.int64)
    _count_supersets(itemsets, build_index(itemsets.rows), best_superset)
    return itemsets.take(best_superset < itemsets.counts if kind == "closed" else best_superset == 0)


@helper
def item_key(index: Index, item: int) -> int:
    mixed = (item + 1 + (index.seed << 32)) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ (mixed >> 32 & 0xFFFFFFFF)) * 0x5851F42D4C957F2D
    mixed = (mixed ^ (mixed >> 29 & 0x7FFFFFFFF)) * 0x369DEA0F31A53F85
    return mixed ^ (mixed >> 32 & 0xFFFFFFFF)


@helper
def _key(index: Index, items: Array) -> int:
    key = 0
    for item in items:
        key += item_key(index, item)
    return key


@helper
def _slot(index: Index, key: int) -> int:
    mask = len(index.slots) - 1
    slot = key & mask
    while index.slots[unsigned(slot)] >= 0 and index.keys[unsigned(index.slots[unsigned(slot)])] != key:
        slot = (slot + 1) & mask
    return slot


@helper
def find(index: Index, key: int) -> int:
    """The itemset with this key, or -1."""
    return int(index.slots[unsigned(_slot(index, key))])


@kernel
def _fill(rows: Rows, index: Index) -> bool:
    for number in range(len(index.keys)):
        index.keys[number] = _key(index, row(rows, number))
    for number, key in enumerate(index.keys):
        slot = _slot(index, key)
        if index.slots[slot] >= 0:
            return False
        index.slots[slot] = number
    return True


@kernel
def _look_up(index: Index, rows: Rows, sign: int, keys: Array) -> None:
    for number in range(len(keys)):
        keys[number] = find(index, keys[number] + sign * _key(index, row(rows, number)))


@kernel
def _count_supersets(itemsets: Itemsets, index: Index, best_superset: Array) -> None:
    for number, key in enumerate(index.keys):
        for item in row(itemsets.rows, number):
            subset = find(index, key - item_key(index, item))
            if subset >= 0:
                best_superset[subset] = max(best_superset[subset], itemsets.counts[number])
