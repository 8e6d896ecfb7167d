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
from streamfim.results.recommendations import MIN_PARTNER_COUNT, PARTNERS_PER_ITEM

SHRINKAGE = 10  # three sales in three are less sure than 300 in 300
DAMPING = 0.3  # a best seller goes with everything
_UNIT = 2**30
_LISTED_AT_ONCE = 1 << 23  # places of items in baskets; this runs beside a refresh, and must add little memory


class Partners(NamedTuple):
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


def find_partners(baskets: Baskets, go_on: Callable[[], None]) -> Partners:
    """The work grows with the square of a basket's size, so `go_on` is called often, and may raise to stop it."""
    rows, counts = baskets.rows, baskets.item_counts
    named = np.array(sorted(baskets.frequent_items(MIN_PARTNER_COUNT).tolist(), key=baskets.names.__getitem__), int)
    sizes = np.bincount(rows.lengths, minlength=1)
    weights = np.append(0, _UNIT / np.sqrt(np.arange(1, len(sizes)))).astype(np.int64)
    mean, own = max(1, int(sizes @ weights)) / max(1, len(baskets)), np.zeros(len(counts), np.int64)
    _weigh_items(rows, weights, own)
    factors = 1 / (own + SHRINKAGE * mean), (own.clip(1) / mean) ** -DAMPING
    room = np.zeros((len(counts), 2), np.int64), np.empty(len(counts) + 1, np.int32)
    items, shape = _Items(ranks_of(named, len(counts)), counts, *factors, *room), (len(named), PARTNERS_PER_ITEM)
    found = Partners(named, np.zeros(shape, np.int32), np.zeros(shape, np.int32), np.zeros(shape))
    passes = np.cumsum(counts[named]) // _LISTED_AT_ONCE
    for some in np.split(named, np.flatnonzero(np.diff(passes)) + 1):
        ends, holders = np.full(len(counts), -1), np.empty(counts[some].sum(), np.int32)
        ends[some] = np.cumsum(counts[some]) - counts[some]
        _list_holders(rows, ends, holders)
        for few in np.array_split(some, 1 + len(sizes) // 50):
            go_on()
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
def _offer(found: Partners, rank: int, other: int, count: int, score: float) -> None:
    partners, counts, scores = found.partners[rank], found.counts[rank], found.scores[rank]
    place = len(scores)
    while place and (scores[place - 1], -partners[place - 1]) < (score, -other):
        place -= 1
        if place + 1 < len(scores):
            partners[place + 1], counts[place + 1], scores[place + 1] = partners[place], counts[place], scores[place]
    if place < len(scores):
        partners[place], counts[place], scores[place] = other, count, score


@kernel
def _find(
    rows: Rows, some: Array, ends: Array, holders: Array, baskets: int, weights: Array, items: _Items, found: Partners
) -> None:
    tallies = items.tallies
    for item in some:
        last, size = ends[item] - 1, 0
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
            count, score = tallies[other, 0], tallies[other, 1] * items.as_item[item] * items.as_partner[other]
            tallies[other, 0] = tallies[other, 1] = 0
            has_lift = count * baskets > items.counts[item] * items.counts[other]
            if other != item and count >= MIN_PARTNER_COUNT and has_lift:
                _offer(found, items.ranks[item], items.ranks[other], count, score)
