"""FP-Growth (Han, Pei and Yin, 2000): grow patterns from conditional FP-trees, without candidates.

A tree is a header table and nodes. A node names its item by its row in the header, and the nodes of an
item are chained from that row. Each thread keeps its conditional trees on a stack.
"""

from typing import NamedTuple

import numpy as np

from streamfim.mining.baskets import ranks_of, sort, sorted_rows
from streamfim.mining.fptree import Tree, build_tree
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
from streamfim.plugins import Algorithm, Array, Baskets, Budget, Itemsets, hookimpl
from streamfim_plugins.explain import explain_fpgrowth

_NODE = np.dtype(
    [
        ("parent", np.int32),
        ("row", np.int32),  # of its item in the header
        ("count", np.int32),
        ("link", np.int32),  # the next node of the same item
    ]
)
_FAMILY = np.dtype([("child", np.int32), ("sibling", np.int32)])  # a node's first child and its next sibling
_HEADER = np.dtype([("item", np.int32), ("count", np.int32), ("link", np.int32)])  # `link` is the item's first node
# Where a conditional tree lies on the stack, and how far it has been grown.
_LEVEL = np.dtype(
    [
        ("header_start", np.int64),
        ("header_end", np.int64),
        ("node_end", np.int64),
        ("rows_left", np.int64),  # the header rows that are still to be grown
        ("perfect", np.int64),  # how many perfect extensions its pattern has
    ]
)
_ROOT = 0  # as a link, a child or a sibling, it means that there is none


class _Tree(NamedTuple):
    """An FP-tree with its counts and node links."""

    header: Array
    nodes: Array


class _Stack(NamedTuple):
    """One thread's working memory. Each conditional tree's header and nodes lie after those of its parent."""

    levels: Array  # by depth, which is the length of the pattern
    header: Array
    nodes: Array
    families: Array  # by node, for inserting paths
    tallies: Array  # by header row of the tree being projected; zero between uses
    seen: Array  # the rows whose tally is not zero
    path: Array  # the path that is being inserted
    pattern: Pattern


def fpgrowth(baskets: Baskets, min_count: int, budget: Budget) -> Itemsets:
    """Find the frequent itemsets from an FP-tree of the baskets. Raises OverBudget."""
    items = baskets.frequent_items(min_count)
    paths = sorted_rows(baskets.rows, ranks_of(items, len(baskets.item_counts)))
    shape, end_nodes = build_tree(paths)
    tree = _Tree(header=np.zeros(len(items), _HEADER), nodes=np.zeros(len(shape.items), _NODE))
    tree.header["item"] = items
    tree.header["count"] = baskets.item_counts[items]
    _count_and_link(shape, end_nodes, tree)
    longest = int(paths.lengths.max(initial=0))

    def explore(search: Search, scratch_scale: int) -> int:
        max_nodes = scratch_scale * (len(tree.nodes) + 1024)
        stack = _Stack(
            levels=np.zeros(longest + 2, _LEVEL),
            header=np.empty(scratch_scale * (4 * len(items) + 1024), _HEADER),
            nodes=np.empty(max_nodes, _NODE),
            families=np.empty(max_nodes, _FAMILY),
            tallies=np.zeros(len(items), np.int32),
            seen=np.empty(len(items), np.int32),
            path=np.empty(longest, np.int32),
            pattern=new_pattern(longest),
        )
        return _grow(tree, search, stack)

    return run_search(explore, len(items), min_count, budget, threads_for(len(paths.items)))


@kernel
def _count_and_link(shape: Tree, end_nodes: Array, tree: _Tree) -> None:
    """Fill in the nodes of `tree` from its shape, and from the node at which each basket ends."""
    for end in end_nodes:
        tree.nodes[end]["count"] += 1
    for number in range(len(tree.nodes) - 1, _ROOT, -1):
        node = tree.nodes[number]
        entry = tree.header[shape.items[number]]
        node["parent"] = shape.parents[number]
        node["row"] = shape.items[number]
        node["link"] = entry["link"]
        entry["link"] = number
        tree.nodes[node["parent"]]["count"] += node["count"]


@helper
def _tally_pattern_base(tree: _Tree, row: int, stack: _Stack) -> tuple[Array, int]:
    """Count the items of an item's conditional pattern base: the paths above its nodes.

    Returns their header rows, and the steps taken, which bound the nodes of the conditional tree.
    """
    size = 0
    steps = 0
    number = tree.header[row]["link"]
    while number != _ROOT:
        count = tree.nodes[number]["count"]
        ancestor = tree.nodes[number]["parent"]
        while ancestor != _ROOT:
            other = tree.nodes[ancestor]["row"]
            stack.seen[size] = other
            size += stack.tallies[other] == 0
            stack.tallies[other] += count
            ancestor = tree.nodes[ancestor]["parent"]
            steps += 1
        number = tree.nodes[number]["link"]
    return stack.seen[:size], steps


@helper
def _insert_path(path: Array, count: int, level: Array, top: int, stack: _Stack) -> None:
    """Add a path, given leaf first, to the conditional tree. `top` stands for its root among the families."""
    parent = _ROOT
    for row in path[::-1]:
        family = stack.families[top if parent == _ROOT else parent]
        number = family["child"]
        while number != _ROOT and stack.nodes[number]["row"] != row:
            number = stack.families[number]["sibling"]
        if number == _ROOT:
            number = level["node_end"]
            level["node_end"] += 1
            node = stack.nodes[number]
            entry = stack.header[level["header_start"] + row]
            node["parent"] = parent
            node["row"] = row
            node["count"] = 0
            node["link"] = entry["link"]
            entry["link"] = number
            stack.families[number]["child"] = _ROOT
            stack.families[number]["sibling"] = family["child"]
            family["child"] = number
        stack.nodes[number]["count"] += count
        parent = number


@helper
def _build_conditional_tree(tree: _Tree, row: int, depth: int, search: Search, stack: _Stack) -> int:
    """Take an item into the pattern, and build at `depth` the tree of the baskets that hold the pattern.

    Returns DONE or SCRATCH_FULL.
    """
    level = stack.levels[depth]
    parent = stack.levels[depth - 1]
    top = parent["node_end"]
    level["header_start"] = parent["header_end"]
    level["header_end"] = parent["header_end"]
    level["node_end"] = top + 1
    level["perfect"] = parent["perfect"]
    level["rows_left"] = 0
    stack.pattern.items[depth - 1] = tree.header[row]["item"]
    if depth == search.max_length:
        return DONE

    # 1. Count the items of the pattern base.
    seen, steps = _tally_pattern_base(tree, row, stack)
    if top + steps >= len(stack.nodes) or level["header_end"] + len(seen) > len(stack.header):
        return SCRATCH_FULL

    # 2. Set the perfect extensions aside, and give the other frequent items a header.
    kept = 0
    for other in seen:
        if stack.tallies[other] == tree.header[row]["count"]:
            stack.pattern.perfect[level["perfect"]] = tree.header[other]["item"]
            level["perfect"] += 1
        elif stack.tallies[other] >= search.min_count:
            seen[kept] = other
            kept += 1
            continue
        stack.tallies[other] = 0
    sort(seen[:kept])
    for new_row, other in enumerate(seen[:kept]):
        entry = stack.header[level["header_start"] + new_row]
        entry["item"] = tree.header[other]["item"]
        entry["count"] = stack.tallies[other]
        entry["link"] = _ROOT
        stack.tallies[other] = new_row + 1  # from here on, the item's row in the new header
    level["header_end"] += kept
    level["rows_left"] = kept

    # 3. Insert the paths, unless the header alone gives the longest itemsets that are wanted.
    stack.families[top]["child"] = _ROOT
    number = tree.header[row]["link"]
    while number != _ROOT and kept and depth + 1 < search.max_length:
        length = 0
        ancestor = tree.nodes[number]["parent"]
        while ancestor != _ROOT:
            stack.path[length] = stack.tallies[tree.nodes[ancestor]["row"]] - 1
            length += stack.path[length] >= 0
            ancestor = tree.nodes[ancestor]["parent"]
        _insert_path(stack.path[:length], tree.nodes[number]["count"], level, top, stack)
        number = tree.nodes[number]["link"]
    for other in seen[:kept]:
        stack.tallies[other] = 0
    return DONE


@helper
def _is_single_path(depth: int, stack: _Stack) -> bool:
    """Tell whether the conditional tree at `depth` has nodes, and no branch."""
    first = stack.levels[depth - 1]["node_end"] + 1
    end = stack.levels[depth]["node_end"]
    for number in range(first + 1, end):
        if stack.nodes[number]["parent"] != number - 1:
            return False
    return bool(end > first)


@helper
def _write_single_path(depth: int, search: Search, stack: _Stack) -> int:
    """Write the itemsets of a tree without branches: each item with every choice of those above it."""
    level = stack.levels[depth]
    pattern = stack.pattern
    level["rows_left"] = 0
    for row, entry in enumerate(stack.header[level["header_start"] : level["header_end"]]):
        optional_count = level["perfect"] + row
        pattern.items[depth] = entry["item"]
        pattern.perfect[optional_count] = entry["item"]  # optional for the items below it
        status = write_itemsets(search, pattern.items[: depth + 1], pattern.perfect[:optional_count], entry["count"])
        if status != DONE:
            return status
    return DONE


@kernel
def _grow(full_tree: _Tree, search: Search, stack: _Stack) -> int:
    """Take items from the search's queue, and grow every pattern from each. Returns a status."""
    rank = first_rank(search)
    while rank >= 0:
        tree = full_tree
        row = rank
        depth = variable(1)
        while True:
            status = _build_conditional_tree(tree, row, depth, search, stack)
            if status == DONE:
                perfect = stack.pattern.perfect[: stack.levels[depth]["perfect"]]
                status = write_itemsets(search, stack.pattern.items[:depth], perfect, tree.header[row]["count"])
            if status == DONE and _is_single_path(depth, stack):
                status = _write_single_path(depth, search, stack)
            if status != DONE:
                return status
            # Go back up to a tree that has a row left, and down through that row.
            while depth and stack.levels[depth]["rows_left"] == 0:
                depth -= 1
            if depth == 0:
                break
            level = stack.levels[depth]
            level["rows_left"] -= 1
            tree = _Tree(stack.header[level["header_start"] :], stack.nodes)
            row = level["rows_left"]
            depth += 1
        rank = next_rank(search)
    return DONE


FPGROWTH = Algorithm.batch("fpgrowth", "Pattern growth in conditional FP-trees.", fpgrowth, explain=explain_fpgrowth)


@hookimpl
def streamfim_algorithms() -> list[Algorithm]:
    """Offer `fpgrowth`."""
    return [FPGROWTH]
