"""Comparing two published segments, from their rules, their frequent itemsets and the counts of their items.

An itemset below a segment's threshold has no count there. It is then taken to have the highest that it could have, so
a difference may be missed but is never made up.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamfim.core.budget import ANY_LENGTH
from streamfim.core.rows import Array, Rows
from streamfim.formats.meta import Meta
from streamfim.results.comparison import RuleCounts, compare
from streamfim.results.row_types import Change, Itemset, Rule, rising_in_changes
from streamfim.results.table import Table

Items = tuple[str, ...]  # sorted


class PublishedSegment(NamedTuple):
    """One snapshot of a segment."""

    meta: Meta
    rules: Table[Rule]
    itemsets: Table[Itemset]
    item_counts: Mapping[str, int]


def segment_changes(segment: PublishedSegment, against: PublishedSegment) -> Table[Change]:
    """The rules of either segment that differ between the two, the surest first."""
    own_rules = [set(_rules_of(one.rules)) for one in (segment, against)]
    rules = sorted(own_rules[0] | own_rules[1])
    now, is_exact_now = _count(segment, rules, own_rules[0])
    then, is_exact_then = _count(against, rules, own_rules[1])
    lengths = np.array([len(antecedent) + len(consequent) for antecedent, consequent in rules], np.int64)
    items = len(segment.item_counts.keys() | against.item_counts.keys())
    max_consequent = segment.meta["settings"]["max_consequent"]
    comparison = compare(now, then, lengths, items, ANY_LENGTH if max_consequent == "any" else max_consequent)

    changed = [rules[place] for place in comparison.changed.tolist()]
    names = sorted({item for rule in changed for side in rule for item in side})
    numbers = {name: number for number, name in enumerate(names)}
    sides = {
        side: Rows.from_lists([[numbers[item] for item in rule[place]] for rule in changed])
        for place, side in enumerate(("antecedent", "consequent"))
    }
    is_exact = (is_exact_now & is_exact_then)[comparison.changed]
    columns = comparison.columns | {"precision": np.where(is_exact, "exact", "at most").astype(object)}
    labels = _labels(names, segment.rules, against.rules)
    table = Table(Change, np.array(names, object), sides, columns, labels, rising_in_changes([]), comparison.notes)
    return table.take(comparison.order(*(_ranks([rule[place] for rule in changed]) for place in (0, 1))))


def _listed(table: Table[Rule] | Table[Itemset], side: str) -> list[Items]:
    return list(map(tuple, table.sides[side].lists(table.items)))


def _rules_of(rules: Table[Rule]) -> list[tuple[Items, Items]]:
    return list(zip(_listed(rules, "antecedent"), _listed(rules, "consequent"), strict=True))


def _count(
    segment: PublishedSegment, rules: list[tuple[Items, Items]], own: set[tuple[Items, Items]]
) -> tuple[RuleCounts, Array]:
    """The rules' counts in a segment, and whether all of each rule's are known."""
    min_count = segment.meta["min_count"]
    frequent = dict(zip(_listed(segment.itemsets, "items"), segment.itemsets.columns["count"].tolist(), strict=True))

    def count_of(items: Items) -> tuple[int, bool]:
        if items in frequent:
            return frequent[items], True
        rarest = min(segment.item_counts.get(item, 0) for item in items)
        highest = rarest if len(items) == 1 else min(rarest, min_count - 1)
        return highest, len(items) == 1 or not highest

    found = [[count_of(tuple(sorted(one + other))), count_of(one), count_of(other)] for one, other in rules]
    (both, antecedent, consequent), is_known = np.array(found, np.int64).reshape(-1, 3, 2).T
    is_rule = np.array([rule in own for rule in rules], bool)
    counts = RuleCounts(both, antecedent, consequent, is_rule, segment.meta["baskets"], min_count)
    return counts, is_known.min(axis=0) > 0


def _ranks(sides: list[Items]) -> Array:
    """By length and then by names, as the miner ranks itemsets."""
    ranks = {items: rank for rank, items in enumerate(sorted(set(sides), key=lambda items: (len(items), items)))}
    return np.array([ranks[items] for items in sides], np.int64)


def _labels(names: list[str], *tables: Table[Rule]) -> Array | None:
    labelled = [table for table in tables if table.labels is not None]
    labels = {item: label for table in labelled for item, label in zip(table.items, table.labels, strict=True)}  # type: ignore[arg-type]
    return np.array([labels.get(name, name) for name in names], object) if labelled else None
