"""The right answers, by brute force, in plain Python and exact fractions. It shares no code with the miner."""

from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import combinations
from math import inf
from typing import Any

Itemset = frozenset[str]
Rule = tuple[Itemset, Itemset]


def baskets(
    events: Iterable[Mapping[str, Any]], start: float = -inf, end: float = inf, segment: str | None = None
) -> list[Itemset]:
    """The baskets of events whose `time`, a number, is from `start` up to `end`."""
    inside = [event for event in events if start <= event.get("time", 0) < end]
    cancelled = {(event.get("segment"), event["id"]) for event in inside if event.get("cancel")}
    groups: dict[tuple[Any, Any], set[str]] = {}
    for event in inside:
        groups.setdefault((event.get("segment"), event.get("id") or object()), set()).update(event.get("items", ()))
    return [
        frozenset(items)
        for (its_segment, its_id), items in groups.items()
        if items and not {(its_segment, its_id), (None, its_id)} & cancelled and segment in (None, its_segment)
    ]


def itemsets(baskets: Iterable[Iterable[str]], min_count: int = 1, max_length: int | None = None) -> dict[Itemset, int]:
    """Counts every subset of every basket's frequent items."""
    sets = [set(basket) for basket in baskets]
    singles = Counter(item for basket in sets for item in basket)
    counts = Counter[tuple[str, ...]]()
    for basket in sets:
        items = sorted(item for item in basket if singles[item] >= min_count)
        for length in range(1, min(len(items), max_length or len(items)) + 1):
            counts.update(combinations(items, length))
    return {frozenset(itemset): count for itemset, count in counts.items() if count >= min_count}


def closed(frequent: Mapping[Itemset, int]) -> dict[Itemset, int]:
    return {own: n for own, n in frequent.items() if not any(own < other and n == m for other, m in frequent.items())}


def maximal(frequent: Mapping[Itemset, int]) -> dict[Itemset, int]:
    return {own: count for own, count in frequent.items() if not any(own < other for other in frequent)}


def rules(
    frequent: Mapping[Itemset, int], min_confidence: Fraction | int = 0, max_consequent: int | None = None
) -> dict[Rule, tuple[int, int, int]]:
    """Each rule's count, antecedent count and consequent count."""
    return {
        (both - consequent, consequent): (count, frequent[both - consequent], frequent[consequent])
        for both, count in frequent.items()
        for length in range(1, min(len(both) - 1, max_consequent or len(both)) + 1)
        for consequent in map(frozenset, combinations(both, length))
        if Fraction(count, frequent[both - consequent]) >= min_confidence
    }


def listed_itemsets(listing: Iterable[Any]) -> dict[Itemset, int]:
    """streamfim's itemsets in the form that `itemsets` gives."""
    rows = list(listing)
    found = {frozenset(row.items): row.count for row in rows}
    assert len(found) == len(rows), "an itemset is listed twice"
    return found


def listed_rules(listing: Iterable[Any]) -> dict[Rule, tuple[int, int, int]]:
    """streamfim's rules in the form that `rules` gives."""
    rows = list(listing)
    found = {
        (frozenset(row.antecedent), frozenset(row.consequent)): (row.count, row.antecedent_count, row.consequent_count)
        for row in rows
    }
    assert len(found) == len(rows), "a rule is listed twice"
    return found
