"""A set of itemsets as a trie in a hash table.

A node is an itemset. Its parent, the *prefix*, lacks its most frequent item. A node's *key* is the prefix's number
above that item's rank, so no two itemsets have the same key, and a candidate has one before it has a node.
"""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.intrinsics import unsigned
from streamfim.mining.jit import helper, kernel

ROOT = 0  # the number of the empty itemset, which also stands for "no node"
RANK_BITS = 32
RANK_MASK = (1 << RANK_BITS) - 1
_SLOTS_PER_NODE = 4  # at least, so that a look-up seldom needs a second probe
_NO_KEY = -1


class KeyTable(NamedTuple):
    """The part of a trie that kernels look keys up in."""

    keys: Array  # by node
    slots: Array  # nodes, by the hash of their key with linear probing; ROOT in a free slot


class Trie:
    """Gives each of its itemsets a number, which stays the same until the itemset is dropped."""

    def __init__(self) -> None:
        self.table = KeyTable(np.full(1, _NO_KEY), np.zeros(_SLOTS_PER_NODE, np.int32))
        self.lengths = np.zeros(1, np.int32)  # by node; 0 for the root and for a number that is free
        self.size = 0

    @property
    def capacity(self) -> int:
        """The length that an array by node must have."""
        return len(self.lengths)

    def add(self, keys: Array) -> Array:
        """Make a node for each of these distinct keys that have none, and return their numbers."""
        self.size += len(keys)
        if self.size >= self.capacity:
            self._grow(self.size + self.size // 4 + 1)
        nodes = np.flatnonzero(self.lengths == 0)[1 : 1 + len(keys)]
        self.table.keys[nodes] = keys
        self.lengths[nodes] = self.lengths[keys >> RANK_BITS] + 1
        _enter(self.table, nodes)
        return nodes

    def add_itemsets(self, itemsets: Rows) -> Array:
        """Return the node of each itemset. Those that are missing are made, with their prefixes."""
        nodes = np.full(itemsets.size, ROOT)
        lengths = itemsets.lengths
        for length in range(1, lengths.max(initial=0) + 1):
            longer = np.flatnonzero(lengths >= length)
            keys = nodes[longer] << RANK_BITS | itemsets.items[itemsets.ends[longer] - length]
            found = self.find(keys)
            is_new = found == ROOT
            if is_new.any():
                new_keys, places = np.unique(keys[is_new], return_inverse=True)
                found[is_new] = self.add(new_keys)[places]
            nodes[longer] = found
        return nodes

    def find(self, keys: Array) -> Array:
        """Return the node of each key, or ROOT where it has none."""
        nodes = np.empty(len(keys), np.int64)
        _find_all(self.table, keys, nodes)
        return nodes

    def drop(self, nodes: Array) -> None:
        """Free these nodes, of which none may be the prefix of one that stays."""
        self.size -= len(nodes)
        self.lengths[nodes] = 0
        self.table.keys[nodes] = _NO_KEY
        self.table.slots[:] = ROOT
        _enter(self.table, np.flatnonzero(self.lengths))

    def itemsets(self, keys: Array) -> Rows:
        """Spell out the itemsets that have these keys."""
        lengths = self.lengths[keys >> RANK_BITS] + 1
        rows = Rows.from_lengths(lengths, np.empty(lengths.sum(), np.int32))
        _spell(self.table, keys, rows.items)
        return rows

    def _grow(self, capacity: int) -> None:
        more = (0, capacity - self.capacity)
        keys = np.pad(self.table.keys, more, constant_values=_NO_KEY)
        self.lengths = np.pad(self.lengths, more)
        self.table = KeyTable(keys, np.zeros(1 << (_SLOTS_PER_NODE * capacity).bit_length(), np.int32))
        _enter(self.table, np.flatnonzero(self.lengths))


@helper
def hash_of(key: int) -> int:
    """Return 31 random bits for a key."""
    mixed = key * 0x2545F4914F6CDD1D
    mixed = (mixed ^ (mixed >> 32)) * 0x5851F42D4C957F2D
    return mixed >> 33 & 0x7FFFFFFF


@helper
def _slot_of(table: KeyTable, key: int) -> int:
    """Return the slot that holds a key's node, or the free one where it belongs."""
    mask = len(table.slots) - 1
    slot = hash_of(key) & mask
    node = table.slots[unsigned(slot)]
    # One branch, taken only after a collision: whether a key has a node cannot be predicted.
    while (node != ROOT) & (table.keys[unsigned(node)] != key):
        slot = (slot + 1) & mask
        node = table.slots[unsigned(slot)]
    return slot


@helper
def node_of(table: KeyTable, key: int) -> int:
    """Return a key's node, or ROOT if it has none."""
    return int(table.slots[unsigned(_slot_of(table, key))])


@kernel
def _enter(table: KeyTable, nodes: Array) -> None:
    for node in nodes:
        key = table.keys[node]
        table.slots[_slot_of(table, key)] = node


@kernel
def _find_all(table: KeyTable, keys: Array, nodes: Array) -> None:
    for place, key in enumerate(keys):
        nodes[place] = node_of(table, key)


@kernel
def _spell(table: KeyTable, keys: Array, ranks: Array) -> None:
    position = 0
    for own_key in keys:
        key = own_key
        while key != _NO_KEY:
            ranks[unsigned(position)] = key & RANK_MASK
            position += 1
            key = table.keys[unsigned(key >> RANK_BITS)]
