"""FP-Growth (Han, Pei and Yin, 2000): grow patterns from conditional FP-trees, without candidates.

A tree is a header table and nodes. A node names its item by its row in the header, and the nodes of an
item are chained from that row. Each thread keeps its conditional trees on a stack.
"""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.mining.baskets import Baskets, ranks_of, sort, sorted_rows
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
    report,
    run_search,
)
from streamfim.plugins import Algorithm, Budget, Itemsets, hookimpl
from streamfim_plugins.explain import explain_fpgrowth

_NODE = np.dtype([(name, np.int32) for name in ("parent", "row", "count", "link")])
_FAMILY = np.dtype([("child", np.int32), ("sibling", np.int32)])
_HEADER = np.dtype([(name, np.int32) for name in ("item", "count", "link")])
# Where a conditional tree lies on the stack, how many of its header rows are still to be grown, and
# how many perfect extensions its pattern has.
_LEVEL = np.dtype([(name, np.int64) for name in ("header_start", "header_end", "node_end", "left", "perfect")])
_ROOT = 0


class _Tree(NamedTuple):
    header: Array
    nodes: Array


class _Stack(NamedTuple):
    levels: Array
    header: Array
    nodes: Array
    families: Array  # by node, for inserting paths
    tallies: Array  # by header row of the tree being projected; zero between uses
    seen: Array
    path: Array
    pattern: Pattern


@hookimpl
def streamfim_algorithms() -> list[Algorithm]:
    summary = "Pattern growth in conditional FP-trees."
    return [Algorithm.batch("fpgrowth", summary, fpgrowth, explain=explain_fpgrowth)]


def fpgrowth(baskets: Baskets, min_count: int, budget: Budget) -> Itemsets:
    items = baskets.frequent_items(min_count)
    paths = sorted_rows(baskets.rows, ranks_of(items, len(baskets.item_counts)))
    shape, ends = build_tree(paths)
    tree = _Tree(np.zeros(len(items), _HEADER), np.zeros(len(shape.items), _NODE))
    tree.header["item"] = items
    tree.header["count"] = baskets.item_counts[items]
    _count_and_link(shape, ends, tree)
    longest = int(paths.lengths.max(initial=0))

    def explore(search: Search, scale: int) -> int:
        nodes = scale * (len(tree.nodes) + 1024)
        stack = _Stack(
            np.zeros(longest + 2, _LEVEL),
            np.empty(scale * (4 * len(items) + 1024), _HEADER),
            np.empty(nodes, _NODE),
            np.empty(nodes, _FAMILY),
            np.zeros(len(items), np.int32),
            np.empty(len(items), np.int32),
            np.empty(longest, np.int32),
            new_pattern(longest),
        )
        return _grow(tree, search, stack)

    return run_search(explore, len(items), min_count, budget, threads_for(len(paths.items)))


@kernel
def _count_and_link(shape: Tree, ends: Array, tree: _Tree) -> None:
    for end in ends:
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
    """Count the items on the paths above an item's nodes. Returns their header rows, and the steps taken."""
    size = steps = 0
    number = tree.header[row]["link"]
    while number != _ROOT:
        count = tree.nodes[number]["count"]
        above = tree.nodes[number]["parent"]
        while above != _ROOT:
            other = tree.nodes[above]["row"]
            stack.seen[size] = other
            size += stack.tallies[other] == 0
            stack.tallies[other] += count
            above = tree.nodes[above]["parent"]
            steps = steps + 1
        number = tree.nodes[number]["link"]
    return stack.seen[:size], steps


@helper
def _insert(path: Array, count: int, level: Array, top: int, stack: _Stack) -> None:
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
def _conditional_tree(tree: _Tree, row: int, depth: int, search: Search, stack: _Stack) -> int:
    """Take an item into the pattern, and build at `depth` the tree of the baskets that hold the pattern."""
    level = stack.levels[depth]
    parent = stack.levels[depth - 1]
    top = parent["node_end"]
    level["header_start"] = level["header_end"] = parent["header_end"]
    level["node_end"] = top + 1
    level["perfect"] = parent["perfect"]
    level["left"] = 0
    stack.pattern.items[depth - 1] = tree.header[row]["item"]
    if depth == search.max_length:
        return DONE
    seen, steps = _tally_pattern_base(tree, row, stack)
    if top + steps >= len(stack.nodes) or level["header_end"] + len(seen) > len(stack.header):
        return SCRATCH_FULL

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
    level["left"] = kept

    stack.families[top]["child"] = _ROOT
    number = tree.header[row]["link"]
    while number != _ROOT and kept and depth + 1 < search.max_length:
        length = 0
        above = tree.nodes[number]["parent"]
        while above != _ROOT:
            stack.path[length] = stack.tallies[tree.nodes[above]["row"]] - 1
            length += stack.path[length] >= 0
            above = tree.nodes[above]["parent"]
        _insert(stack.path[:length], tree.nodes[number]["count"], level, top, stack)
        number = tree.nodes[number]["link"]
    for other in seen[:kept]:
        stack.tallies[other] = 0
    return DONE


@helper
def _is_single_path(depth: int, stack: _Stack) -> bool:
    first = stack.levels[depth - 1]["node_end"] + 1
    end = stack.levels[depth]["node_end"]
    for number in range(first + 1, end):
        if stack.nodes[number]["parent"] != number - 1:
            return False
    return bool(end > first)


@helper
def _report_single_path(depth: int, search: Search, stack: _Stack) -> int:
    """On a single path, an item makes an itemset with every choice of those above it."""
    level = stack.levels[depth]
    pattern = stack.pattern
    level["left"] = 0
    for above, entry in enumerate(stack.header[level["header_start"] : level["header_end"]]):
        optional = level["perfect"] + above
        pattern.items[depth] = pattern.perfect[optional] = entry["item"]
        status = report(search, pattern.items[: depth + 1], pattern.perfect[:optional], entry["count"])
        if status != DONE:
            return status
    return DONE


@kernel
def _grow(whole: _Tree, search: Search, stack: _Stack) -> int:
    rank = first_rank(search)
    while rank >= 0:
        tree = whole
        row = rank
        depth = variable(1)
        while True:
            status = _conditional_tree(tree, row, depth, search, stack)
            if status == DONE:
                perfect = stack.pattern.perfect[: stack.levels[depth]["perfect"]]
                status = report(search, stack.pattern.items[:depth], perfect, tree.header[row]["count"])
            if status == DONE and _is_single_path(depth, stack):
                status = _report_single_path(depth, search, stack)
            if status != DONE:
                return status
            while depth and stack.levels[depth]["left"] == 0:
                depth -= 1
            if depth == 0:
                break
            level = stack.levels[depth]
            level["left"] -= 1
            tree = _Tree(stack.header[level["header_start"] :], stack.nodes)
            row = level["left"]
            depth += 1
        rank = next_rank(search)
    return DONE
