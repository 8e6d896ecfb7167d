"""An algorithm, a measure and a decoder for streamfim, in plain Python."""

from collections.abc import Iterator
from itertools import islice
from typing import Any
from urllib.parse import parse_qs

from streamfim import Baskets
from streamfim.events.documents import document_decoder
from streamfim.plugins import Algorithm, Budget, Counts, Decoder, Itemsets, Measure, OverBudget, hookimpl


def mine(baskets: Baskets, min_count: int, budget: Budget) -> Itemsets:
    holders: dict[int, int] = {}  # by item: one bit for each basket that holds it
    for number, basket in enumerate(baskets.lists()):
        for item in basket:
            holders[item] = holders.get(item, 0) | 1 << number

    def extend(prefix: tuple[int, ...], candidates: list[tuple[int, int]]) -> Iterator[tuple[tuple[int, ...], int]]:
        frequent = [(item, bits) for item, bits in candidates if bits.bit_count() >= min_count]
        for place, (item, bits) in enumerate(frequent):
            yield (*prefix, item), bits.bit_count()
            if len(prefix) + 1 < budget.max_length:
                yield from extend((*prefix, item), [(other, bits & its) for other, its in frequent[:place]])

    counts = dict(islice(extend((), list(holders.items())), budget.max_itemsets + 1))
    if len(counts) > budget.max_itemsets:
        raise OverBudget
    return Itemsets.from_counts(counts)


def yule_q(n: Counts) -> Any:
    agreeing = n.both * n.neither
    differing = n.antecedent_only * n.consequent_only
    return (agreeing - differing) / (agreeing + differing)


def parse_form(payload: bytes) -> dict[str, Any]:
    """A key that is given once has a value, and a repeated one a list. Raising rejects the record."""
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
    return [BITSETS]


@hookimpl
def streamfim_measures() -> list[Measure]:
    return [YULE_Q]


@hookimpl
def streamfim_decoders() -> list[Decoder]:
    return [FORM]
