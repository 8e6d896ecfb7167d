"""Each item's best partners, whatever the support threshold."""

from typing import NamedTuple

import numpy as np

from streamfim.mining.baskets import Baskets, ranks_of
from streamfim.mining.jit import helper, kernel
from streamfim.mining.machine import prefetch, unsigned
from streamfim.mining.vertical import Vertical, basket_at, baskets_of, build_vertical
from streamfim.model.recommend import MIN_PARTNER_COUNT, PARTNERS_PER_ITEM
from streamfim.model.rows import Array

# score = count / (item's count + SHRINKAGE) / partner's count ** DAMPING
SHRINKAGE = 10  # three sales in three are less sure than 300 in 300
DAMPING = 0.3  # a best seller goes with everything


class Partners(NamedTuple):
    """[place of the item in `items`, place among its partners], best first; a count of 0 pads a row."""

    items: Array
    partners: Array  # places in `items`
    counts: Array
    scores: Array


def find_partners(baskets: Baskets) -> Partners:
    # Ranked by name, so that a tie goes to the lower rank.
    items = np.array(sorted(baskets.frequent_items(MIN_PARTNER_COUNT).tolist(), key=baskets.names.__getitem__), int)
    vertical = build_vertical(baskets.rows, ranks_of(items, len(baskets.item_counts)), len(items), "none")
    shape = (len(items), PARTNERS_PER_ITEM)
    found = Partners(items, np.zeros(shape, np.int32), np.zeros(shape, np.int32), np.zeros(shape))
    tallies, seen = np.zeros((2, len(items) + 1), np.int32)
    _find(vertical, len(baskets), MIN_PARTNER_COUNT, vertical.counts**-DAMPING, tallies, seen, found)
    return found


@helper
def _offer(found: Partners, rank: int, other: int, count: int, score: float) -> None:
    partners, counts, scores = found.partners[rank], found.counts[rank], found.scores[rank]
    place = len(scores)
    while place and (scores[place - 1], -partners[place - 1]) < (score, -other):
        place -= 1
        if place + 1 < len(scores):
            partners[place + 1], counts[place + 1], scores[place + 1] = (partners[place], counts[place], scores[place])
    if place < len(scores):
        partners[place], counts[place], scores[place] = other, count, score


@kernel
def _find(
    vertical: Vertical, baskets: int, min_count: int, weights: Array, tallies: Array, seen: Array, found: Partners
) -> None:
    for rank, own_count in enumerate(vertical.counts):
        starts, size = baskets_of(vertical, rank), 0
        for place in range(len(starts)):
            prefetch(vertical.ranks, starts[min(place + 12, len(starts) - 1)])
            for other in basket_at(vertical, starts[place]):
                seen[unsigned(size)] = other
                size += tallies[other] == 0
                tallies[other] += 1
        for other in seen[:size]:
            count, tallies[other] = tallies[other], 0
            if other != rank and count >= min_count and count * baskets > own_count * vertical.counts[other]:
                _offer(found, rank, other, count, count * weights[other] / (own_count + SHRINKAGE))
