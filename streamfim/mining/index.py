"""Finding an itemset among many.

An itemset's key is the sum of random numbers for its items, so the order of items does not matter
and the key of a subset is one subtraction away. No two itemsets of an index share a key.
"""

from typing import NamedTuple

import numpy as np

from streamfim.core.errors import PluginError
from streamfim.core.rows import Array, Itemsets, Rows
from streamfim.mining.baskets import row
from streamfim.mining.intrinsics import unsigned
from streamfim.mining.jit import helper, kernel

_ATTEMPTS = 3  # different itemsets collide about once in a million indexes of ten million


class Index(NamedTuple):
    """A hash table from an itemset's key to its number, which is its row in the indexed rows."""

    rows: Rows
    keys: Array  # by itemset number
    slots: Array  # itemset numbers; -1 in a free slot
    seed: int  # chooses the items' random numbers

    def first(self, size: int) -> "Index":
        """Return an index of the first itemsets alone. It shares the table, so only `look_up` misses the others."""
        return self._replace(rows=self.rows.take(slice(size)))


def build_index(rows: Rows) -> Index:
    """Index itemsets. Raises PluginError if one is there twice."""
    slot_count = 1 << (3 * rows.size).bit_length()
    for seed in range(1, _ATTEMPTS + 1):
        index = Index(rows, keys=np.empty(rows.size, np.int64), slots=np.full(slot_count, -1, np.int32), seed=seed)
        if _fill(index):
            return index
    raise PluginError("the algorithm listed an itemset twice")


def look_up(index: Index, rows: Rows) -> Array:
    """Return the number of each row's itemset, or -1 where the index lacks it."""
    numbers = np.empty(rows.size, np.int64)
    _look_up(index, rows, numbers)
    return numbers


def closed_or_maximal(itemsets: Itemsets, kind: str) -> Itemsets:
    """Pick the "closed" or the "maximal" itemsets out of all the frequent ones.

    A closed itemset has no superset with the same count, and a maximal one has no frequent superset.
    """
    superset_counts = np.zeros(itemsets.size, np.int64)
    _highest_superset_counts(itemsets, build_index(itemsets.rows), superset_counts)
    if kind == "closed":
        return itemsets.take(superset_counts < itemsets.counts)
    return itemsets.take(superset_counts == 0)


@helper
def item_key(index: Index, item: int) -> int:
    """Return the random number that an item adds to the key of an itemset."""
    mixed = (item + 1 + (index.seed << 32)) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ (mixed >> 32 & 0xFFFFFFFF)) * 0x5851F42D4C957F2D
    mixed = (mixed ^ (mixed >> 29 & 0x7FFFFFFFF)) * 0x369DEA0F31A53F85
    return mixed ^ (mixed >> 32 & 0xFFFFFFFF)


@helper
def _itemset_key(index: Index, items: Array) -> int:
    key = 0
    for item in items:
        key += item_key(index, item)
    return key


@helper
def _slot(index: Index, key: int) -> int:
    """Return the slot that holds this key, or the free one where it belongs."""
    mask = len(index.slots) - 1
    slot = key & mask
    while index.slots[unsigned(slot)] >= 0 and index.keys[unsigned(index.slots[unsigned(slot)])] != key:
        slot = (slot + 1) & mask
    return slot


@helper
def find(index: Index, key: int) -> int:
    """Return the number of the itemset with this key, or -1.

    Keys can collide, so the answer is certain only for an itemset that is known to be in the index.
    """
    return int(index.slots[unsigned(_slot(index, key))])


@helper
def _are_same_items(first: Array, second: Array) -> bool:
    shared = 0
    for item in first:
        for other in second:
            shared += item == other
    return shared == len(first) == len(second)


@kernel
def _fill(index: Index) -> bool:
    """Enter all the itemsets. Returns False if two have the same key."""
    for number in range(len(index.keys)):
        index.keys[number] = _itemset_key(index, row(index.rows, number))
    for number, key in enumerate(index.keys):
        slot = _slot(index, key)
        if index.slots[slot] >= 0:
            return False
        index.slots[slot] = number
    return True


@kernel
def _look_up(index: Index, rows: Rows, numbers: Array) -> None:
    for position in range(len(numbers)):
        items = row(rows, position)
        number = find(index, _itemset_key(index, items))
        is_there = 0 <= number < len(index.rows.starts) and _are_same_items(items, row(index.rows, number))
        numbers[position] = number if is_there else -1


@kernel
def _highest_superset_counts(itemsets: Itemsets, index: Index, superset_counts: Array) -> None:
    for number, key in enumerate(index.keys):
        for item in row(itemsets.rows, number):
            subset = find(index, key - item_key(index, item))
            if subset >= 0:
                superset_counts[subset] = max(superset_counts[subset], itemsets.counts[number])
