"""The right answers, by brute force, in plain Python and exact fractions. It shares no code with the miner."""

from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import combinations
from math import inf
from typing import Any

Itemset = frozenset[str]
Rule = tuple[Itemset, Itemset]  # the antecedent and the consequent


def baskets(
    events: Iterable[Mapping[str, Any]], start: float = -inf, end: float = inf, segment: str | None = None
) -> list[Itemset]:
    """Return the baskets of the events whose `time`, a number, is from `start` up to `end`.

    Events with the same segment and id make one order, and an event without an id is an order by itself.
    A cancel without a segment holds for its id in every segment.
    """
    in_window = [event for event in events if start <= event.get("time", 0) < end]
    cancelled = {(event.get("segment"), event["id"]) for event in in_window if event.get("cancel")}
    orders: dict[tuple[Any, Any], set[str]] = {}
    for event in in_window:
        order_id = event.get("id") or object()
        items = orders.setdefault((event.get("segment"), order_id), set())
        items.update(event.get("items", ()))

    found = []
    for (order_segment, order_id), items in orders.items():
        is_cancelled = (order_segment, order_id) in cancelled or (None, order_id) in cancelled
        is_wanted = segment is None or segment == order_segment
        if items and is_wanted and not is_cancelled:
            found.append(frozenset(items))
    return found


def itemsets(baskets: Iterable[Iterable[str]], min_count: int = 1, max_length: int | None = None) -> dict[Itemset, int]:
    """Return the frequent itemsets and their counts, by counting every subset of every basket's frequent items."""
    sets = [set(basket) for basket in baskets]
    item_counts = Counter(item for basket in sets for item in basket)
    counts = Counter[tuple[str, ...]]()
    for basket in sets:
        items = sorted(item for item in basket if item_counts[item] >= min_count)
        longest = min(len(items), max_length or len(items))
        for length in range(1, longest + 1):
            counts.update(combinations(items, length))
    return {frozenset(itemset): count for itemset, count in counts.items() if count >= min_count}


def closed(frequent: Mapping[Itemset, int]) -> dict[Itemset, int]:
    """Return the frequent itemsets that have no superset with the same count."""
    return {
        itemset: count
        for itemset, count in frequent.items()
        if not any(itemset < other and count == other_count for other, other_count in frequent.items())
    }


def maximal(frequent: Mapping[Itemset, int]) -> dict[Itemset, int]:
    """Return the frequent itemsets that have no frequent superset."""
    return {itemset: count for itemset, count in frequent.items() if not any(itemset < other for other in frequent)}


def rules(
    frequent: Mapping[Itemset, int], min_confidence: Fraction | int = 0, max_consequent: int | None = None
) -> dict[Rule, tuple[int, int, int]]:
    """Return the rules that reach `min_confidence`, each with its count, antecedent count and consequent count."""
    found = {}
    for both, count in frequent.items():
        longest = min(len(both) - 1, max_consequent or len(both))
        for length in range(1, longest + 1):
            for items in combinations(both, length):
                consequent = frozenset(items)
                antecedent = both - consequent
                if Fraction(count, frequent[antecedent]) >= min_confidence:
                    found[antecedent, consequent] = (count, frequent[antecedent], frequent[consequent])
    return found


def listed_itemsets(listing: Iterable[Any]) -> dict[Itemset, int]:
    """Put streamfim's itemsets in the form that `itemsets` gives. Asserts that none is listed twice."""
    rows = list(listing)
    found = {frozenset(row.items): row.count for row in rows}
    assert len(found) == len(rows), "an itemset is listed twice"
    return found


def listed_rules(listing: Iterable[Any]) -> dict[Rule, tuple[int, int, int]]:
    """Put streamfim's rules in the form that `rules` gives. Asserts that none is listed twice."""
    rows = list(listing)
    found = {
        (frozenset(row.antecedent), frozenset(row.consequent)): (row.count, row.antecedent_count, row.consequent_count)
        for row in rows
    }
    assert len(found) == len(rows), "a rule is listed twice"
    return found
