"""An algorithm, a measure and a decoder for streamfim, in plain Python."""

from collections.abc import Iterator
from itertools import islice
from typing import Any
from urllib.parse import parse_qs

from streamfim.plugins import (
    Algorithm,
    Array,
    Baskets,
    Budget,
    Counts,
    Decoder,
    Itemsets,
    Measure,
    OverBudget,
    document_decoder,
    hookimpl,
)

Pattern = tuple[int, ...]  # item numbers
Bitsets = dict[int, int]  # by item number: an integer with one bit for each basket that holds the item


def mine(baskets: Baskets, min_count: int, budget: Budget) -> Itemsets:
    """Find the frequent itemsets depth first, by intersecting sets of baskets. Raises OverBudget."""
    bitsets: Bitsets = {}
    for number, basket in enumerate(baskets.lists()):
        for item in basket:
            bitsets[item] = bitsets.get(item, 0) | 1 << number

    def extend(prefix: Pattern, candidates: Bitsets) -> Iterator[tuple[Pattern, int]]:
        frequent = [(item, bits) for item, bits in candidates.items() if bits.bit_count() >= min_count]
        for position, (item, bits) in enumerate(frequent):
            itemset = (*prefix, item)
            yield itemset, bits.bit_count()
            if len(itemset) < budget.max_length:
                intersections = {other: bits & other_bits for other, other_bits in frequent[:position]}
                yield from extend(itemset, intersections)

    # One itemset more than the budget is enough to know that it is exceeded.
    counts = dict(islice(extend((), bitsets), budget.max_itemsets + 1))
    if len(counts) > budget.max_itemsets:
        raise OverBudget
    return Itemsets.from_counts(counts)


def yule_q(n: Counts) -> Array:
    """Compute Yule's Q for all rules at once. Each count in `n` is an array with one element a rule."""
    agreeing = n.both * n.neither
    differing = n.antecedent_only * n.consequent_only
    return (agreeing - differing) / (agreeing + differing)


def parse_form(payload: bytes) -> dict[str, Any]:
    """Turn a URL-encoded record into a dict, or raise to reject it.

    A key that is given once has a value, and a repeated one a list.
    """
    form = parse_qs(payload.decode(), strict_parsing=True, errors="strict")
    return {key: values if len(values) > 1 else values[0] for key, values in form.items()}


BITSETS = Algorithm.batch("bitsets", "Eclat with Python's integers as sets of baskets.", mine)
YULE_Q = Measure(
    "yule_q",
    yule_q,
    summary="The odds ratio on a scale from −1 to 1.",
    formula="(odds ratio − 1) / (odds ratio + 1)",
    range=(-1, 1),
    neutral=0,
)
FORM = Decoder("form", "URL-encoded records, such as id=1&items=tea&items=mug.", document_decoder(parse_form))


@hookimpl
def streamfim_algorithms() -> list[Algorithm]:
    """Offer `--algorithm bitsets`."""
    return [BITSETS]


@hookimpl
def streamfim_measures() -> list[Measure]:
    """Offer `--measures yule_q`."""
    return [YULE_Q]


@hookimpl
def streamfim_decoders() -> list[Decoder]:
    """Offer `--decoder form`."""
    return [FORM]
