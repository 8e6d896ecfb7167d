"""Finding each item's best partners, whatever the support threshold.

    score = count of the pair / (count of the item + SHRINKAGE) / count of the partner ** DAMPING

All three counts are weighted. A basket weighs 1 / √(its size), scaled to a mean of 1, since a wholesale order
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
_WEIGHT_UNIT = 2**30  # the integer weight of a basket of one item
_LISTED_AT_ONCE = 1 << 23  # postings; this runs beside a refresh, and must add little memory

# The columns of `_Tallies.sums`.
_COUNT = 0
_WEIGHT = 1


class PartnerArrays(NamedTuple):
    """The partners of all items. Each matrix has a row for each of `items`, with the best partner first."""

    items: Array  # item numbers, in the order of their names
    partners: Array  # positions in `items`
    counts: Array  # the baskets that hold both items; 0 pads a row
    scores: Array


class _Scoring(NamedTuple):
    """All that a pair's score and lift need, besides the baskets that hold the pair."""

    basket_count: int
    weights: Array  # by basket size
    ranks: Array  # by item number: the position in the order of names, which settles a tie
    counts: Array  # by item number
    item_factors: Array  # by item number: what a pair's weighted count is multiplied by
    partner_factors: Array  # likewise, where the item is the partner


class _Postings(NamedTuple):
    """The posting lists of a batch of items: for each, the baskets that hold it."""

    baskets: Array
    ends: Array  # by item number: where its list ends in `baskets`; -1 for an item outside the batch


class _Tallies(NamedTuple):
    """What each other item shares with the current one."""

    sums: Array  # [item number, _COUNT or _WEIGHT]; zero between uses
    seen: Array  # the items whose sums are not zero


def find_partners(baskets: Baskets, check_stop: Callable[[], None]) -> PartnerArrays:
    """Find each item's best partners, among the items that it meets often enough and with a lift above 1.

    The work grows with the square of a basket's size, so `check_stop` is called often, and may raise to stop it.
    """
    frequent = baskets.frequent_items(MIN_PARTNER_COUNT).tolist()
    items = np.array(sorted(frequent, key=baskets.names.__getitem__), int)
    scoring = _prepare_scoring(baskets, items)
    catalogue_size = len(baskets.item_counts)
    tallies = _Tallies(sums=np.zeros((catalogue_size, 2), np.int64), seen=np.empty(catalogue_size + 1, np.int32))
    shape = (len(items), PARTNERS_PER_ITEM)
    found = PartnerArrays(items, np.zeros(shape, np.int32), np.zeros(shape, np.int32), np.zeros(shape))
    checks_per_batch = 1 + len(scoring.weights) // 50  # more of them where baskets are large
    for batch in _batches(items, baskets.item_counts):
        postings = _list_postings(baskets, batch)
        for part in np.array_split(batch, checks_per_batch):
            check_stop()
            _score_pairs(baskets.rows, part, postings, scoring, tallies, found)
    return found


def _prepare_scoring(baskets: Baskets, items_by_name: Array) -> _Scoring:
    catalogue_size = len(baskets.item_counts)
    baskets_by_size = np.bincount(baskets.rows.lengths, minlength=1)
    sizes = np.arange(1, len(baskets_by_size))
    weights = np.append(0, _WEIGHT_UNIT / np.sqrt(sizes)).astype(np.int64)
    mean_weight = max(1, int(baskets_by_size @ weights)) / max(1, len(baskets))
    weighted_counts = np.zeros(catalogue_size, np.int64)
    _weigh_items(baskets.rows, weights, weighted_counts)
    return _Scoring(
        basket_count=len(baskets),
        weights=weights,
        ranks=ranks_of(items_by_name, catalogue_size),
        counts=baskets.item_counts,
        item_factors=1 / (weighted_counts + SHRINKAGE * mean_weight),
        partner_factors=(weighted_counts.clip(1) / mean_weight) ** -DAMPING,
    )


def _batches(items: Array, item_counts: Array) -> list[Array]:
    """Split the items into batches whose posting lists hold about _LISTED_AT_ONCE baskets together."""
    batch_numbers = np.cumsum(item_counts[items]) // _LISTED_AT_ONCE
    return np.split(items, np.flatnonzero(np.diff(batch_numbers)) + 1)


def _list_postings(baskets: Baskets, items: Array) -> _Postings:
    counts = baskets.item_counts[items]
    postings = _Postings(baskets=np.empty(counts.sum(), np.int32), ends=np.full(len(baskets.item_counts), -1))
    postings.ends[items] = np.cumsum(counts) - counts  # each list starts empty
    _fill_postings(baskets.rows, postings)
    return postings


@kernel
def _weigh_items(rows: Rows, weights: Array, weighted_counts: Array) -> None:
    for basket in range(len(rows.starts)):
        for item in row(rows, basket):
            weighted_counts[unsigned(item)] += weights[rows.ends[basket] - rows.starts[basket]]


@kernel
def _fill_postings(rows: Rows, postings: _Postings) -> None:
    ends = postings.ends
    for basket in range(len(rows.starts)):
        for item in row(rows, basket):
            if ends[unsigned(item)] >= 0:
                postings.baskets[unsigned(ends[unsigned(item)])] = basket
                ends[unsigned(item)] += 1


@helper
def _insert_partner(found: PartnerArrays, rank: int, partner: int, count: int, score: float) -> None:
    """Insert a partner into an item's sorted row, if it beats the last one there."""
    partners = found.partners[rank]
    counts = found.counts[rank]
    scores = found.scores[rank]
    position = len(scores)
    while position and (scores[position - 1], -partners[position - 1]) < (score, -partner):
        position -= 1
        if position + 1 < len(scores):
            partners[position + 1] = partners[position]
            counts[position + 1] = counts[position]
            scores[position + 1] = scores[position]
    if position < len(scores):
        partners[position] = partner
        counts[position] = count
        scores[position] = score


@kernel
def _score_pairs(
    rows: Rows, items: Array, postings: _Postings, scoring: _Scoring, tallies: _Tallies, found: PartnerArrays
) -> None:
    """For each of the items, tally the other items in its baskets, and keep those that score best."""
    sums = tallies.sums
    for item in items:
        end = postings.ends[item]
        last = end - 1
        seen_count = 0
        for position in range(end - scoring.counts[item], end):
            # A basket's bounds must have arrived before its items can be asked for.
            far_ahead = postings.baskets[min(position + 16, last)]
            near_ahead = postings.baskets[min(position + 8, last)]
            prefetch(rows.starts, far_ahead)
            prefetch(rows.ends, far_ahead)
            prefetch(rows.items, rows.starts[near_ahead])
            basket = row(rows, postings.baskets[position])
            for other in basket:
                tallies.seen[unsigned(seen_count)] = other
                seen_count += sums[unsigned(other), _COUNT] == 0
                sums[unsigned(other), _COUNT] += 1
                sums[unsigned(other), _WEIGHT] += scoring.weights[len(basket)]

        for other in tallies.seen[:seen_count]:
            count = sums[other, _COUNT]
            score = sums[other, _WEIGHT] * scoring.item_factors[item] * scoring.partner_factors[other]
            sums[other, _COUNT] = 0
            sums[other, _WEIGHT] = 0
            has_lift = count * scoring.basket_count > scoring.counts[item] * scoring.counts[other]
            if other != item and count >= MIN_PARTNER_COUNT and has_lift:
                _insert_partner(found, scoring.ranks[item], scoring.ranks[other], count, score)
