"""Explaining one rule: its 2×2 table, and what its measures mean in plain words.

A rule is given here as JSON holds it. Only its sides and its four counts are read.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from streamfim.core.errors import InputError
from streamfim.core.text import to_names
from streamfim.results.listing import show
from streamfim.results.row_types import NAME_FIELDS

_ABOUT_EQUAL = 1.25  # the most that one of two figures is of the other


def sides_of(antecedent: Iterable[Any], consequent: Iterable[Any]) -> tuple[list[str], list[str]]:
    """Turn the items that a user gave into a rule's two sides, each as sorted names.

    Raises InputError if a side is empty or the two share an item.
    """
    antecedent_items = sorted(to_names(antecedent))
    consequent_items = sorted(to_names(consequent))
    if not antecedent_items or not consequent_items or set(antecedent_items) & set(consequent_items):
        raise InputError("a rule needs an antecedent and a consequent with no item in common")
    return antecedent_items, consequent_items


def contingency(rule: Mapping[str, Any]) -> list[list[int]]:
    """Count baskets in a 2×2 table. Rows are with and without the antecedent, and columns likewise the consequent."""
    both = rule["count"]
    only_antecedent = rule["antecedent_count"] - both
    only_consequent = rule["consequent_count"] - both
    neither = rule["baskets"] - both - only_antecedent - only_consequent
    return [[both, only_antecedent], [only_consequent, neither]]


def in_words(rule: Mapping[str, Any]) -> list[str]:
    """Say in one sentence what confidence and lift mean, and in another what Kulczynski and the imbalance ratio do."""
    if not rule["count"]:
        return [f"No basket holds {_side(rule, 'antecedent')} together with {_side(rule, 'consequent')}."]
    return [_confidence_and_lift(rule), _kulczynski_and_imbalance(rule)]


def _confidence_and_lift(rule: Mapping[str, Any]) -> str:
    confidence = rule["count"] / rule["antecedent_count"]
    consequent_support = rule["consequent_count"] / rule["baskets"]
    lift = confidence / consequent_support
    return (
        f"{rule['count']:,} of the {rule['antecedent_count']:,} baskets with {_side(rule, 'antecedent')} also hold "
        f"{_side(rule, 'consequent')}: {_percent(confidence)}, against {_percent(consequent_support)} of all baskets, "
        f"which is {show(lift)} times as often."
    )


def _kulczynski_and_imbalance(rule: Mapping[str, Any]) -> str:
    both = rule["count"]
    antecedent = rule["antecedent_count"]
    consequent = rule["consequent_count"]
    kulczynski = (both / antecedent + both / consequent) / 2
    imbalance = abs(antecedent - consequent) / (antecedent + consequent - both)
    popularity = "the two sides are about as popular"
    rare, common = sorted(["antecedent", "consequent"], key=lambda side: rule[f"{side}_count"])
    ratio = rule[f"{common}_count"] / rule[f"{rare}_count"]
    if ratio > _ABOUT_EQUAL:
        popularity = f"{_side(rule, common)} is in {show(ratio)} times as many baskets as {_side(rule, rare)}"
    figures = f"Kulczynski is {kulczynski:.2f} and the imbalance ratio {imbalance:.2f}"
    return f"{figures}: {popularity}{_both_ways(rule, rare, common)}."


def _both_ways(rule: Mapping[str, Any], rare: str, common: str) -> str:
    """How often each side is bought with the other. One phrase stands for both only if it is true of both."""
    share_of_rare = rule["count"] / rule[f"{rare}_count"]
    share_of_common = rule["count"] / rule[f"{common}_count"]
    if share_of_common >= 0.6:
        return ", and each is mostly bought with the other"
    if share_of_rare <= 0.4:
        return ", and each is mostly bought without the other"
    if share_of_common > 0.4 and share_of_rare < 0.6:
        return ", and each is bought with the other about half the time"
    contrast = "but only" if share_of_rare > _ABOUT_EQUAL * share_of_common else "and"
    return (
        f". {_percent(share_of_rare)} of the baskets with {_side(rule, rare)} hold {_side(rule, common)}, "
        f"{contrast} {_percent(share_of_common)} the other way round"
    )


def _side(rule: Mapping[str, Any], side: str) -> str:
    """The items of one side as a phrase, by their catalogue names if there are any."""
    names = rule.get(NAME_FIELDS[side], rule[side])
    return " and ".join(map(show, names))


def _percent(share: float) -> str:
    rounded = f"{100 * share:.3g}%"
    return "over 99.9%" if rounded == "100%" and share < 1 else rounded
