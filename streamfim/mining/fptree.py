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
    """Build the tree of rows that are sorted by rank. Also returns the node at which each row ends."""
    max_nodes = int(paths.lengths.sum()) + 1
    tree = Tree(parents=np.empty(max_nodes, np.int32), items=np.empty(max_nodes, np.int32))
    end_nodes = np.empty(paths.size, np.int32)
    branches = np.zeros(1 << (4 * paths.size).bit_length(), np.int32)
    size = _insert_paths(paths, tree, end_nodes, branches)
    return Tree(tree.parents[:size], tree.items[:size]), end_nodes


def paths_to(tree: Tree, nodes: Array) -> Rows:
    """Return the items on the way from the root to each of the nodes."""
    depths = np.zeros(len(tree.parents), np.int64)
    _measure_depths(tree, depths)
    lengths = depths[nodes]
    rows = Rows.from_lengths(lengths, np.empty(lengths.sum(), np.int32))
    _read_paths(tree, nodes, rows)
    return rows


@kernel
def _insert_paths(paths: Rows, tree: Tree, end_nodes: Array, branches: Array) -> int:
    """Fill the tree and `end_nodes`, and return the number of nodes.

    A path's new nodes are consecutive, so a child is either the next node or in the hash table
    `branches`, which gains at most one entry a path.
    """
    mask = len(branches) - 1
    tree.parents[0] = 0
    tree.items[0] = 0
    size = 1
    for index in range(len(end_nodes)):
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
                    child = size
                    branches[slot] = child
            if child == size:
                tree.parents[size] = node
                tree.items[size] = item
                size += 1
            node = child
        end_nodes[index] = node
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
