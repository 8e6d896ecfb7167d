"""The three algorithms' work on a few baskets, step by step as the textbooks show it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations

from streamfim.core.text import counted
from streamfim.mining.baskets import Baskets
from streamfim.plugins import Budget
from streamfim.results.listing import show

Itemset = tuple[str, ...]


def _braced(items: Iterable[str]) -> str:
    return "{" + show(list(items)) + "}"


def explain_apriori(baskets: Baskets, min_count: int, budget: Budget) -> list[str]:
    sets = [set(basket) for basket in baskets]
    joined: list[Itemset] = sorted({(item,) for basket in sets for item in basket})
    frequent: list[Itemset] = [()]
    lines = []
    while joined and (length := len(joined[0])) <= budget.max_length:
        known = set(frequent)
        frequent = []
        steps = []
        pruned = 0
        for candidate in joined:
            missing = [subset for subset in combinations(candidate, length - 1) if subset not in known]
            count = sum(basket.issuperset(candidate) for basket in sets)
            if missing:
                pruned += 1
                steps.append(f"  {_braced(candidate)}  pruned: {_braced(missing[0])} is not frequent")
            else:
                frequent += [candidate] * (count >= min_count)
                steps.append(f"  {_braced(candidate)}: {count}  {'frequent' if count >= min_count else 'too rare'}")
        summary = f"{counted(len(joined), 'candidate')}, {len(joined) - pruned} after pruning, {len(frequent)} frequent"
        lines += [f"Level {length}: {summary}", *steps]
        joined = [(*first, second[-1]) for first, second in combinations(frequent, 2) if first[:-1] == second[:-1]]
    return lines


def explain_fpgrowth(baskets: Baskets, min_count: int, budget: Budget) -> list[str]:
    counts = Counter(item for basket in baskets for item in basket)
    order = sorted((item for item in counts if counts[item] >= min_count), key=lambda item: (-counts[item], item))
    paths = [tuple(item for item in order if item in basket) for basket in baskets]
    nodes = Counter(path[:depth] for path in paths for depth in range(1, len(path) + 1))

    def branches(parent: Itemset, indent: str) -> Iterator[str]:
        children = [node for node in nodes if node[:-1] == parent]
        for child in children:
            is_last = child == children[-1]
            yield f"{indent}{'└─' if is_last else '├─'} {child[-1]}: {nodes[child]}"
            yield from branches(child, indent + ("   " if is_last else "│  "))

    lines = ["Header table"]
    for item in order:
        links = " → ".join(f"{item}: {count}" for node, count in nodes.items() if node[-1] == item)
        lines.append(f"  {item}: {counts[item]}  nodes {links}")
    lines += ["FP-tree", "  root", *branches((), "  "), "Conditional pattern bases, rarest item first"]
    for item in reversed(order):
        base = {node[:-1]: count for node, count in nodes.items() if node[1:][-1:] == (item,)}
        lines.append(f"  {item}  {'  '.join(f'{_braced(path)}: {count}' for path, count in base.items()) or 'none'}")
        beside = {other: sum(count for path, count in base.items() if other in path) for other in order}
        if kept := [f"{other}: {count}" for other, count in beside.items() if count >= min_count]:
            lines.append(f"    its conditional tree keeps {', '.join(kept)}")
    return lines


def explain_eclat(baskets: Baskets, min_count: int, budget: Budget) -> list[str]:
    ids: dict[str, set[int]] = {}
    for number, basket in enumerate(baskets, 1):
        for item in basket:
            ids.setdefault(item, set()).add(number)

    def descend(prefix: Itemset, columns: list[tuple[str, set[int]]]) -> Iterator[str]:
        for place, (item, numbers) in enumerate(columns):
            itemset = (*prefix, item)
            is_frequent = len(numbers) >= min_count
            listed = " ".join(map(str, sorted(numbers))) or "none"
            verdict = "" if is_frequent else "  too rare"
            yield f"{'  ' * len(itemset)}{_braced(itemset)}: {len(numbers)}  baskets {listed}{verdict}"
            if is_frequent and len(itemset) < budget.max_length:
                later = [(other, numbers & its) for other, its in columns[place + 1 :] if len(its) >= min_count]
                yield from descend(itemset, later)

    return ["Id lists, each the intersection of two from the level above", *descend((), sorted(ids.items()))]
