"""Each item's best partners, whatever the support threshold.

    score = together / (the item's own + SHRINKAGE) / the partner's own ** DAMPING

All three are weighted counts. A basket weighs 1 / √(its size), scaled to a mean of 1, since a wholesale order
says little about any two of its items. Weights are added as integers, so the order of the baskets changes nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import Baskets, ranks_of, row
from streamfim.mining.intrinsics import prefetch, unsigned
from streamfim.mining.jit import helper, kernel

PARTNERS_PER_ITEM = 20
MIN_PARTNER_COUNT = 3
SHRINKAGE = 10  # three sales in three are less sure than 300 in 300
DAMPING = 0.3  # a best seller goes with everything
_UNIT = 2**30
_LISTED_AT_ONCE = 1 << 23  # places of items in baskets; this runs beside a refresh, and must add little memory


class PartnerArrays(NamedTuple):
    """[place of the item in `items`, place among its partners], best first; a count of 0 pads a row."""

    items: Array
    partners: Array  # places in `items`
    counts: Array
    scores: Array


class _Items(NamedTuple):
    """By item number."""

    ranks: Array  # by name, so that a tie goes to the lower rank
    counts: Array
    as_item: Array  # what a weighted count is multiplied by
    as_partner: Array
    tallies: Array  # the baskets shared with the item in hand, and their weight
    seen: Array


def find_partners(baskets: Baskets, check_stop: Callable[[], None]) -> PartnerArrays:
    """The work grows with the square of a basket's size, so `go_on` is called often, and may raise to stop it."""
    rows = baskets.rows
    counts = baskets.item_counts
    named = np.array(sorted(baskets.frequent_items(MIN_PARTNER_COUNT).tolist(), key=baskets.names.__getitem__), int)
    sizes = np.bincount(rows.lengths, minlength=1)
    weights = np.append(0, _UNIT / np.sqrt(np.arange(1, len(sizes)))).astype(np.int64)
    mean = max(1, int(sizes @ weights)) / max(1, len(baskets))
    own = np.zeros(len(counts), np.int64)
    _weigh_items(rows, weights, own)
    factors = 1 / (own + SHRINKAGE * mean), (own.clip(1) / mean) ** -DAMPING
    room = np.zeros((len(counts), 2), np.int64), np.empty(len(counts) + 1, np.int32)
    items = _Items(ranks_of(named, len(counts)), counts, *factors, *room)
    shape = (len(named), PARTNERS_PER_ITEM)
    found = PartnerArrays(named, np.zeros(shape, np.int32), np.zeros(shape, np.int32), np.zeros(shape))
    passes = np.cumsum(counts[named]) // _LISTED_AT_ONCE
    for some in np.split(named, np.flatnonzero(np.diff(passes)) + 1):
        ends = np.full(len(counts), -1)
        holders = np.empty(counts[some].sum(), np.int32)
        ends[some] = np.cumsum(counts[some]) - counts[some]
        _list_holders(rows, ends, holders)
        for few in np.array_split(some, 1 + len(sizes) // 50):
            check_stop()
            _find(rows, few, ends, holders, len(baskets), weights, items, found)
    return found


@kernel
def _weigh_items(rows: Rows, weights: Array, own: Array) -> None:
    for basket in range(len(rows.starts)):
        for item in row(rows, basket):
            own[unsigned(item)] += weights[rows.ends[basket] - rows.starts[basket]]


@kernel
def _list_holders(rows: Rows, ends: Array, holders: Array) -> None:
    """List the baskets of each item whose end is not negative, and move that end past them."""
    for basket in range(len(rows.starts)):
        for item in row(rows, basket):
            if ends[unsigned(item)] >= 0:
                holders[unsigned(ends[unsigned(item)])] = basket
                ends[unsigned(item)] += 1


@helper
def _offer(found: PartnerArrays, rank: int, other: int, count: int, score: float) -> None:
    partners = found.partners[rank]
    counts = found.counts[rank]
    scores = found.scores[rank]
    place = len(scores)
    while place and (scores[place - 1], -partners[place - 1]) < (score, -other):
        place -= 1
        if place + 1 < len(scores):
            partners[place + 1] = partners[place]
            counts[place + 1] = counts[place]
            scores[place + 1] = scores[place]
    if place < len(scores):
        partners[place] = other
        counts[place] = count
        scores[place] = score


@kernel
def _find(
    rows: Rows,
    some: Array,
    ends: Array,
    holders: Array,
    baskets: int,
    weights: Array,
    items: _Items,
    found: PartnerArrays,
) -> None:
    tallies = items.tallies
    for item in some:
        last = ends[item] - 1
        size = 0
        for place in range(ends[item] - items.counts[item], ends[item]):
            prefetch(rows.starts, holders[min(place + 16, last)])
            prefetch(rows.ends, holders[min(place + 16, last)])
            prefetch(rows.items, rows.starts[holders[min(place + 8, last)]])
            basket = row(rows, holders[place])
            for other in basket:
                items.seen[unsigned(size)] = other
                size += tallies[unsigned(other), 0] == 0
                tallies[unsigned(other), 0] += 1
                tallies[unsigned(other), 1] += weights[len(basket)]
        for other in items.seen[:size]:
            count = tallies[other, 0]
            score = tallies[other, 1] * items.as_item[item] * items.as_partner[other]
            tallies[other, 0] = tallies[other, 1] = 0
            has_lift = count * baskets > items.counts[item] * items.counts[other]
            if other != item and count >= MIN_PARTNER_COUNT and has_lift:
                _offer(found, items.ranks[item], items.ranks[other], count, score)
