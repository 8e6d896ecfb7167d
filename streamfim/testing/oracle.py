"""The right answers, by brute force, in plain Python and exact fractions. It shares no code with the miner."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from itertools import combinations
from math import ceil, inf
from typing import Any

Event = Mapping[str, Any]
Itemset = frozenset[str]
Rule = tuple[Itemset, Itemset]  # the antecedent and the consequent


def baskets(
    events: Iterable[Event], start: float = -inf, end: float = inf, segment: str | None = None, now: float = inf
) -> list[Itemset]:
    """Return the baskets of the window from `start` up to `end`, of one segment or of all.

    An event is a dict with any of `id`, `time`, `items`, `segment`, `version`, `line` and `cancel`; times and versions
    are numbers. One from a file may also have the `file` and the number of its `content`. Cancels and deletes count
    up to `now`, and those without a time always do.
    """
    by_id: dict[Any, list[Event]] = {}
    for event in events:
        if event.get("items") and not event.get("cancel"):
            counts = start <= event.get("time", 0) < end
        else:
            counts = "time" not in event or start <= event["time"] < now
        if counts:
            by_id.setdefault(event.get("id") or object(), []).append(event)

    found = []
    for same_id in by_id.values():
        orders = {name: _newest_contents(order) for name, order in _by_segment(same_id).items()}
        cancels_everywhere = [event for event in orders.get(None, ()) if event.get("cancel")]
        for name, order in orders.items():
            items = _basket(order + cancels_everywhere)
            if items and segment in (None, name):
                found.append(items)
    return found


def _by_segment(same_id: list[Event]) -> dict[str | None, list[Event]]:
    segments = {event["segment"] for event in same_id if event.get("segment")}
    default = min(segments) if len(segments) == 1 else None
    orders: dict[str | None, list[Event]] = {}
    for event in same_id:
        orders.setdefault(event.get("segment") or default, []).append(event)
    return orders


def _newest_contents(order: list[Event]) -> list[Event]:
    return _highest(order, lambda event: event.get("content", 0), "file")


def _basket(order: list[Event]) -> Itemset:
    cancels = [event for event in order if event.get("cancel")]
    others = [event for event in order if not event.get("cancel")]
    for cancel in cancels:
        if cancel.get("version") is None or all(_version(event) <= cancel["version"] for event in others):
            return frozenset()
    return frozenset(item for event in _highest(others, _version, "line") for item in event.get("items", ()))


def _version(event: Event) -> float:
    version: float | None = event.get("version")
    return -inf if version is None else version


def _highest(events: list[Event], rank: Callable[[Event], float], key: str) -> list[Event]:
    """Keep the events whose rank is the highest among those with the same value of a key."""
    highest: dict[Any, float] = {}
    for event in events:
        highest[event.get(key)] = max(rank(event), highest.get(event.get(key), -inf))
    return [event for event in events if rank(event) == highest[event.get(key)]]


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


def lowest_fitting_count(
    counts: Mapping[Itemset, int], fits: Callable[[dict[Itemset, int]], bool], lowest: int = 2
) -> int:
    """Return the threshold that automatic support chooses, or to which a worker raises the threshold `lowest`.

    `counts` holds every itemset that reaches `lowest`, and `fits` says whether some frequent itemsets are few enough.
    It is the first rung of the ladder that fits, unless that gives no itemset and a lower count fits and gives some.
    """

    def frequent_at(min_count: int) -> dict[Itemset, int]:
        return {itemset: count for itemset, count in counts.items() if count >= min_count}

    ladder = (ceil(2 * Fraction(5, 4) ** step) for step in range(200))
    rung = next(rung for rung in (lowest, *ladder) if rung >= lowest and fits(frequent_at(rung)))
    if frequent_at(rung):
        return rung
    return next((count for count in range(lowest, rung) if frequent_at(count) and fits(frequent_at(count))), rung)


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
