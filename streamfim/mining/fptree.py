"""The FP-tree: baskets as paths from a root, most frequent item first, with common prefixes shared."""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import row
from streamfim.mining.intrinsics import unsigned
from streamfim.mining.jit import kernel


class Tree(NamedTuple):
    """An FP-tree as two columns by node. Node 0 is the root, and a parent comes before its children."""

    parents: Array  # int32
    items: Array  # int32


def build_tree(paths: Rows) -> tuple[Tree, Array]:
    """The tree of rows that are sorted by rank, and the node at which each row ends."""
    most = int(paths.lengths.sum()) + 1
    tree = Tree(np.empty(most, np.int32), np.empty(most, np.int32))
    ends = np.empty(paths.size, np.int32)
    size = _insert_paths(paths, tree, ends, np.zeros(1 << (4 * paths.size).bit_length(), np.int32))
    return Tree(tree.parents[:size], tree.items[:size]), ends


def paths_to(tree: Tree, nodes: Array) -> Rows:
    """The items on the way from the root to each node."""
    depths = np.zeros(len(tree.parents), np.int64)
    _measure_depths(tree, depths)
    lengths = depths[nodes]
    rows = Rows.from_lengths(lengths, np.empty(lengths.sum(), np.int32))
    _read_paths(tree, nodes, rows)
    return rows


@kernel
def _insert_paths(paths: Rows, tree: Tree, ends: Array, branches: Array) -> int:
    # A path's new nodes are consecutive, so a child is either the next node or in the hash table of
    # branches, which gains at most one entry a path.
    mask = len(branches) - 1
    tree.parents[0] = tree.items[0] = 0
    size = 1
    for index in range(len(ends)):
        node = 0
        for item in row(paths, index):
            child = node + 1
            if child < size and (tree.parents[child] != node or tree.items[child] != item):
                slot = (node * 0x9E3779B1 + item) * 0x2545F4914F6CDD1D >> 32 & mask
                child = branches[slot]
                while child and (tree.parents[child] != node or tree.items[child] != item):
                    slot = (slot + 1) & mask
                    child = branches[slot]
                if child == 0:
                    child = branches[slot] = size
            if child == size:
                tree.parents[size] = node
                tree.items[size] = item
                size += 1
            node = child
        ends[index] = node
    return size


@kernel
def _measure_depths(tree: Tree, depths: Array) -> None:
    for node in range(1, len(depths)):
        depths[node] = depths[unsigned(tree.parents[node])] + 1


@kernel
def _read_paths(tree: Tree, nodes: Array, rows: Rows) -> None:
    for index in range(len(nodes)):
        node = nodes[index]
        position = rows.ends[index]
        while node:
            position -= 1
            rows.items[unsigned(position)] = tree.items[unsigned(node)]
            node = tree.parents[unsigned(node)]
