"""One rule in plain words."""

from collections.abc import Iterable, Mapping
from typing import Any

from streamfim.core.errors import InputError
from streamfim.core.text import to_names
from streamfim.results.listing import show


def sides_of(antecedent: Iterable[Any], consequent: Iterable[Any]) -> tuple[list[str], list[str]]:
    first, second = (sorted(to_names(items)) for items in (antecedent, consequent))
    if not first or not second or set(first) & set(second):
        raise InputError("a rule needs an antecedent and a consequent with no item in common")
    return first, second


def contingency(rule: Mapping[str, Any]) -> list[list[int]]:
    """Rows: with and without the antecedent. Columns: with and without the consequent."""
    both = rule["count"]
    antecedent = rule["antecedent_count"]
    consequent = rule["consequent_count"]
    return [[both, antecedent - both], [consequent - both, rule["baskets"] - antecedent - consequent + both]]


def in_words(rule: Mapping[str, Any]) -> list[str]:
    """What confidence and lift say, and what Kulczynski and the imbalance ratio say together."""
    first, second = (
        " and ".join(map(show, rule.get(f"{side}_names", rule[side]))) for side in ("antecedent", "consequent")
    )
    both = rule["count"]
    antecedent = rule["antecedent_count"]
    consequent = rule["consequent_count"]
    if not both:
        return [f"No basket holds {first} together with {second}."]
    forward = both / antecedent
    backward = both / consequent
    usual = consequent / rule["baskets"]
    kulczynski = (forward + backward) / 2
    imbalance = abs(antecedent - consequent) / (antecedent + consequent - both)
    if imbalance >= 0.5:
        rare, common = (first, second) if antecedent < consequent else (second, first)
        reading = (
            f"the link is one-sided. {_percent(max(forward, backward))} of the baskets with {rare} hold "
            f"{common}, but only {_percent(min(forward, backward))} the other way round"
        )
    elif kulczynski >= 0.6:
        reading = "the two sides are about as popular, and each is mostly bought with the other"
    elif kulczynski > 0.4:
        reading = "the two sides are about as popular, and each is bought with the other about half the time"
    else:
        reading = "the two sides are about as popular, and each is mostly bought without the other"
    return [
        f"{both:,} of the {antecedent:,} baskets with {first} also hold {second}: {_percent(forward)}, against "
        f"{_percent(usual)} of all baskets, which is {show(forward / usual)} times as often.",
        f"Kulczynski is {kulczynski:.2f} and the imbalance ratio {imbalance:.2f}: {reading}.",
    ]


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
