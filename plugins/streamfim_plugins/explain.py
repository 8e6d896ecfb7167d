"""The three batch algorithms' work on a few baskets, step by step as the textbooks show it.

These are plain, slow versions that only produce the lines of `mine --explain`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations

from streamfim.plugins import Baskets, Budget, counted, show

_Items = tuple[str, ...]
_Nodes = Counter[_Items]  # an FP-tree: the count of each node, which is known by its path from the root


def explain_apriori(baskets: Baskets, min_count: int, budget: Budget) -> list[str]:
    """Show each level's candidates, and which of them are pruned, too rare or frequent."""
    sets = [set(basket) for basket in baskets]
    candidates: list[_Items] = sorted({(item,) for basket in sets for item in basket})
    previous_level: set[_Items] = {()}
    lines = []
    length = 1
    while candidates and length <= budget.max_length:
        frequent = []
        steps = []
        counted_candidates = 0
        for candidate in candidates:
            missing = [subset for subset in combinations(candidate, length - 1) if subset not in previous_level]
            if missing:
                steps.append(f"  {_braced(candidate)}  pruned: {_braced(missing[0])} is not frequent")
                continue
            counted_candidates += 1
            count = sum(basket.issuperset(candidate) for basket in sets)
            if count >= min_count:
                frequent.append(candidate)
                steps.append(f"  {_braced(candidate)}: {count}  frequent")
            else:
                steps.append(f"  {_braced(candidate)}: {count}  too rare")
        joined = counted(len(candidates), "candidate")
        lines.append(f"Level {length}: {joined}, {counted_candidates} after pruning, {len(frequent)} frequent")
        lines += steps
        candidates = [(*first, second[-1]) for first, second in combinations(frequent, 2) if first[:-1] == second[:-1]]
        previous_level = set(frequent)
        length += 1
    return lines


def explain_fpgrowth(baskets: Baskets, min_count: int, budget: Budget) -> list[str]:
    """Show the header table, the FP-tree, and each item's conditional pattern base."""
    counts = Counter(item for basket in baskets for item in basket)
    frequent = [item for item in counts if counts[item] >= min_count]
    order = sorted(frequent, key=lambda item: (-counts[item], item))
    paths = [tuple(item for item in order if item in basket) for basket in baskets]
    nodes = Counter(path[:depth] for path in paths for depth in range(1, len(path) + 1))
    return [
        "Header table",
        *_header_table(nodes, order, counts),
        "FP-tree",
        "  root",
        *_branches(nodes, parent=(), indent="  "),
        "Conditional pattern bases, rarest item first",
        *_pattern_bases(nodes, order, min_count),
    ]


def _header_table(nodes: _Nodes, order: list[str], counts: Counter[str]) -> Iterator[str]:
    for item in order:
        links = " → ".join(f"{item}: {count}" for node, count in nodes.items() if node[-1] == item)
        yield f"  {item}: {counts[item]}  nodes {links}"


def _branches(nodes: _Nodes, parent: _Items, indent: str) -> Iterator[str]:
    children = [node for node in nodes if node[:-1] == parent]
    for child in children:
        is_last = child == children[-1]
        corner = "└─" if is_last else "├─"
        yield f"{indent}{corner} {child[-1]}: {nodes[child]}"
        yield from _branches(nodes, child, indent + ("   " if is_last else "│  "))


def _pattern_bases(nodes: _Nodes, order: list[str], min_count: int) -> Iterator[str]:
    for item in reversed(order):
        base = {node[:-1]: count for node, count in nodes.items() if len(node) > 1 and node[-1] == item}
        listed = "  ".join(f"{_braced(path)}: {count}" for path, count in base.items())
        yield f"  {item}  {listed or 'none'}"
        counts_in_base = {other: sum(count for path, count in base.items() if other in path) for other in order}
        kept = [f"{other}: {count}" for other, count in counts_in_base.items() if count >= min_count]
        if kept:
            yield f"    its conditional tree keeps {', '.join(kept)}"


def explain_eclat(baskets: Baskets, min_count: int, budget: Budget) -> list[str]:
    """Show the id list of each itemset that the depth-first search visits."""
    id_lists: dict[str, set[int]] = {}
    for number, basket in enumerate(baskets, 1):
        for item in basket:
            id_lists.setdefault(item, set()).add(number)

    def descend(prefix: _Items, columns: list[tuple[str, set[int]]]) -> Iterator[str]:
        for position, (item, ids) in enumerate(columns):
            itemset = (*prefix, item)
            indent = "  " * len(itemset)
            listed = " ".join(map(str, sorted(ids))) or "none"
            line = f"{indent}{_braced(itemset)}: {len(ids)}  baskets {listed}"
            if len(ids) < min_count:
                yield f"{line}  too rare"
                continue
            yield line
            if len(itemset) < budget.max_length:
                later = columns[position + 1 :]
                extensions = [(other, ids & other_ids) for other, other_ids in later if len(other_ids) >= min_count]
                yield from descend(itemset, extensions)

    return ["Id lists, each the intersection of two from the level above", *descend((), sorted(id_lists.items()))]


def _braced(items: Iterable[str]) -> str:
    return "{" + show(list(items)) + "}"
