"""Each item's best partners, whatever the support threshold.

    score = together / (the item's own + SHRINKAGE) / the partner's own ** DAMPING

All three are weighted counts. A basket weighs 1 / √(its size), scaled to a mean of 1, since a wholesale order
says little about any two of its items. Weights are added as integers, so the order of the baskets changes nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamfim.mining.baskets import Baskets, ranks_of
from streamfim.mining.jit import helper, kernel
from streamfim.mining.machine import prefetch, unsigned
from streamfim.mining.vertical import Vertical, basket_at, baskets_of, build_vertical
from streamfim.model.recommend import MIN_PARTNER_COUNT, PARTNERS_PER_ITEM
from streamfim.model.rows import Array

SHRINKAGE = 10  # three sales in three are less sure than 300 in 300
DAMPING = 0.3  # a best seller goes with everything
_UNIT = 2**30


class Partners(NamedTuple):
    """[place of the item in `items`, place among its partners], best first; a count of 0 pads a row."""

    items: Array
    partners: Array  # places in `items`
    counts: Array
    scores: Array


class _Scoring(NamedTuple):
    baskets: int
    min_count: int
    weights: Array  # by basket size
    as_item: Array  # by rank: what a weighted count is multiplied by
    as_partner: Array


def find_partners(baskets: Baskets, go_on: Callable[[], None]) -> Partners:
    """The work grows with the square of a basket's size, so `go_on` is called often, and may raise to stop it."""
    # Ranked by name, so that a tie goes to the lower rank.
    items = np.array(sorted(np.flatnonzero(baskets.item_counts).tolist(), key=baskets.names.__getitem__), int)
    vertical = build_vertical(baskets.rows, ranks_of(items, len(baskets.item_counts)), len(items), "none")
    weights = np.append(0, _UNIT / np.sqrt(np.arange(1, vertical.longest + 1))).astype(np.int64)
    mean = max(1, int(np.bincount(baskets.rows.lengths, minlength=1) @ weights)) / max(1, len(baskets))
    own = np.zeros(len(items), np.int64)
    _weigh_items(vertical, weights, own)
    scoring = _Scoring(len(baskets), MIN_PARTNER_COUNT, weights, 1 / (own + SHRINKAGE * mean), (own / mean) ** -DAMPING)
    shape = (len(items), PARTNERS_PER_ITEM)
    found = Partners(items, np.zeros(shape, np.int32), np.zeros(shape, np.int32), np.zeros(shape))
    tallies, seen = np.zeros((len(items), 2), np.int64), np.empty(len(items) + 1, np.int32)
    for ranks in np.array_split(np.flatnonzero(vertical.counts >= MIN_PARTNER_COUNT), 1 + vertical.longest // 50):
        go_on()
        _find(vertical, ranks, scoring, tallies, seen, found)
    return found


@kernel
def _weigh_items(vertical: Vertical, weights: Array, own: Array) -> None:
    for start in vertical.basket_starts:
        for rank in basket_at(vertical, start):
            own[rank] += weights[vertical.ranks[start]]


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
def _find(vertical: Vertical, ranks: Array, scoring: _Scoring, tallies: Array, seen: Array, found: Partners) -> None:
    """`tallies` holds, by rank, the baskets shared with the item in hand and their weight."""
    for rank in ranks:
        starts, own_count, size = baskets_of(vertical, rank), vertical.counts[rank], 0
        for place in range(len(starts)):
            prefetch(vertical.ranks, starts[min(place + 12, len(starts) - 1)])
            weight = scoring.weights[vertical.ranks[starts[place]]]
            for other in basket_at(vertical, starts[place]):
                seen[unsigned(size)] = other
                size += tallies[other, 0] == 0
                tallies[other, 0] += 1
                tallies[other, 1] += weight
        for other in seen[:size]:
            count, together = tallies[other, 0], tallies[other, 1]
            tallies[other, 0] = tallies[other, 1] = 0
            has_lift = count * scoring.baskets > own_count * vertical.counts[other]
            if other != rank and count >= scoring.min_count and has_lift:
                _offer(found, rank, other, count, together * scoring.as_item[rank] * scoring.as_partner[other])
