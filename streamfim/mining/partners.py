"""Finding each item's best partners, whatever the support threshold.

    score = count of the pair / (count of the item + SHRINKAGE) / count of the partner ** DAMPING

All three counts are weighted as `pair_sums.py` says, with the weights of new baskets scaled to a mean of 1. Items
are known by their rank in the order of their names, which settles a tie. The categories come after them.

A score is the sum of the shards' scores, so several shards need not send all their pairs (Cao and Wang, 2004). Each
proposes its own best, and their sums set the score to beat. A pair that beats it has its share of it in some shard.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np

from streamfim.core.limits import MAX_PARTNER_BASKET_ITEMS
from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import ranks_of
from streamfim.mining.intrinsics import unsigned
from streamfim.mining.jit import helper, kernel
from streamfim.mining.ordering import distinct
from streamfim.mining.pair_sums import (
    COUNT,
    MEETINGS,
    WEIGHT,
    ItemTotals,
    PairSums,
    WeighedBaskets,
    basket_weights,
    item_totals,
    list_postings,
    sum_pairs,
    sums_of,
)
from streamfim.mining.shards.baskets import ShardedBaskets, summed
from streamfim.mining.shards.group import ShardGroup
from streamfim.mining.shards.view import ShardView

PARTNERS_PER_ITEM = 20
MIN_PARTNER_COUNT = 3
SHRINKAGE = 10  # three sales in three are less sure than 300 in 300
DAMPING = 0.3  # a best seller goes with everything
_ROUNDING_ALLOWANCE = 1e-9
_NO_DAY = -(2**30)

# In one shard. This runs beside a refresh, so it must add little memory, and stop soon when it is told to.
_LISTED_AT_ONCE = 1 << 23  # postings
_PAIRS_AT_ONCE = 1 << 20
_MEETINGS_A_PAIR = 32  # so many cost as much time as a pair costs memory


class BestPartners(NamedTuple):
    """The partners of some items. Each matrix has a row for each item, with the best partner first."""

    partners: Array  # ranks
    counts: Array  # the baskets that hold both items; 0 pads a row
    scores: Array


class ItemTraits(NamedTuple):
    """What decides which items may be whose partners. The arrays are by item number."""

    is_offered: Array  # whether it may be a partner
    kinds: Array  # of one kind an item has one partner at most, and none of its own; -1 for no kind
    categories: Array  # [item, column]: a number from 0, or -1; a category has no member of its own as a partner

    @classmethod
    def plain(cls, catalogue_size: int) -> Self:
        """The traits of items that can all be any item's partners."""
        return cls(np.ones(catalogue_size, bool), np.full(catalogue_size, -1), np.zeros((catalogue_size, 0), np.int32))


class PartnerArrays(NamedTuple):
    """The partners of all items, among the baskets of up to MAX_PARTNER_BASKET_ITEMS items."""

    baskets: int
    weight: float  # of all those baskets, in the units of a score
    items: Array  # by rank: the item's number, or the size of the catalogue plus the category's
    item_counts: Array  # by rank
    best: BestPartners


class _Scoring(NamedTuple):
    """All that the choice of a pair needs, besides its sums. The arrays are by rank."""

    basket_count: int
    counts: Array
    item_factors: Array  # what a pair's weight is multiplied by
    partner_factors: Array  # likewise, where the item is the partner
    kinds: Array
    categories: Array  # [rank, column]: the category's rank


def find_partners(baskets: ShardedBaskets, traits: ItemTraits, check_stop: Callable[[], None]) -> PartnerArrays:
    """Find each item's best partners, among the items that it meets often enough and with a lift above 1.

    The work grows with the square of a basket's size, so `check_stop` is called often, and may raise to stop it.
    """
    catalogue_size = len(baskets.item_counts)
    shards = baskets.shards.keep(_ShardPairs, traits.categories, max(baskets.shards.ask(_newest_day)))
    totals = shards.ask(_ShardPairs.totals)
    sums = summed(total.sums for total in totals)
    frequent = np.flatnonzero(sums[:, COUNT] >= MIN_PARTNER_COUNT)
    by_name = sorted(frequent[frequent < catalogue_size].tolist(), key=baskets.names.__getitem__)
    items = np.concatenate([np.array(by_name, int), frequent[frequent >= catalogue_size]])
    basket_count = sum(total.baskets for total in totals)
    mean_weight = max(1, sum(total.weight_when_new for total in totals)) / max(1, basket_count)
    scoring = _scoring_of(basket_count, mean_weight, sums, items, traits)
    shards.ask(_ShardPairs.take_ranks, items, traits.is_offered, scoring)

    meetings = sums[items, MEETINGS]
    costs = np.minimum(meetings, len(items)) + meetings // (_MEETINGS_A_PAIR * len(shards))
    found = [_no_partners(0)]
    for batch in _split(np.arange(len(items)), scoring.counts, _LISTED_AT_ONCE * len(shards)):
        shards.ask(_ShardPairs.list_postings, batch)
        for ranks in _split(batch, costs, _PAIRS_AT_ONCE):
            check_stop()
            found.append(_best_partners(shards, ranks, scoring))
    best = BestPartners(*map(np.concatenate, zip(*found, strict=True)))
    weight = sum(total.weight for total in totals) / mean_weight
    return PartnerArrays(basket_count, weight, items, scoring.counts, best)


def _scoring_of(basket_count: int, mean_weight: float, sums: Array, items: Array, traits: ItemTraits) -> _Scoring:
    catalogue_size, columns = traits.categories.shape
    real_items = items[items < catalogue_size]
    category_ranks = np.append(ranks_of(items, len(sums))[catalogue_size:], -1)
    kinds = np.full(len(items), -1)
    kinds[: len(real_items)] = traits.kinds[real_items]
    categories = np.full((len(items), columns), -1)
    categories[: len(real_items)] = category_ranks[traits.categories[real_items]]
    return _Scoring(
        basket_count=basket_count,
        counts=sums[items, COUNT],
        item_factors=1 / (sums[items, WEIGHT] + SHRINKAGE * mean_weight),
        partner_factors=(sums[items, WEIGHT] / mean_weight) ** -DAMPING,
        kinds=kinds,
        categories=categories,
    )


def _newest_day(view: ShardView) -> int:
    return int(view.facts.days().max(initial=_NO_DAY)) if view.facts else _NO_DAY


def _split(ranks: Array, costs: Array, most: int) -> Iterator[Array]:
    """Split the ranks into runs that cost about so much each."""
    run_numbers = np.cumsum(costs[ranks]) // most
    return filter(len, np.split(ranks, np.flatnonzero(np.diff(run_numbers)) + 1))


def _best_partners(shards: ShardGroup["_ShardPairs"], ranks: Array, scoring: _Scoring) -> BestPartners:
    proposals = shards.ask(_ShardPairs.propose, ranks)
    if len(proposals) == 1:
        return proposals[0]

    def best_among(listed: list[Rows]) -> BestPartners:
        wanted = _united(listed, len(scoring.counts))
        return _best_of(PairSums(wanted, summed(shards.ask(_ShardPairs.sums_of, wanted))), ranks, scoring)

    proposed = [Rows.from_lengths((best.counts > 0).sum(axis=1), best.partners[best.counts > 0]) for best in proposals]
    to_beat = best_among(proposed).scores[:, -1]  # 0 where a row is not full
    return best_among(shards.ask(_ShardPairs.contenders, ranks, to_beat))


def _united(listed: list[Rows], rank_count: int) -> Rows:
    """Row by row: the ranks that any of the shards has listed."""
    size = listed[0].size
    keys = [np.repeat(np.arange(size), rows.lengths) * rank_count + rows.flat() for rows in listed]
    rows, ranks = np.divmod(distinct(keys), rank_count)
    return Rows.from_lengths(np.bincount(rows, minlength=size), ranks)


class _ShardPairs:
    """One shard's side of `find_partners`, whose methods are called in their order here."""

    def __init__(self, view: ShardView, categories: Array, today: int) -> None:
        rows = view.baskets.rows
        ages = today - view.facts.days() if view.facts else np.zeros(rows.size, int)
        is_small = rows.lengths <= MAX_PARTNER_BASKET_ITEMS
        if not is_small.all():
            rows = rows.take(is_small)
            ages = ages[is_small]
        own_size = len(view.baskets.item_counts)
        category_count = int(categories.max(initial=-1)) + 1
        own_categories = view.numbers.by_own(categories)
        own_categories = np.where(own_categories < 0, -1, own_categories + own_size).astype(np.int32)
        self._baskets = WeighedBaskets(rows, basket_weights(rows.lengths, ages), own_categories)
        self._numbers = view.numbers.extended(category_count)
        self._share = view.share
        self._totals = item_totals(self._baskets, own_size + category_count)

    def totals(self) -> ItemTotals:
        return self._totals._replace(sums=self._numbers.by_common(self._totals.sums))

    def take_ranks(self, items: Array, is_offered: Array, scoring: _Scoring) -> None:
        self._scoring = scoring
        ranks = ranks_of(items, self._numbers.catalogue_size)
        ranks[np.flatnonzero(~is_offered)] = -1
        self._ranks = self._numbers.by_own(ranks)
        self._own_items = self._numbers.by_common(np.arange(len(self._ranks)), absent=-1)[items]  # by rank

    def list_postings(self, ranks: Array) -> None:
        items = self._own_items[ranks]
        self._postings = list_postings(self._baskets, items[items >= 0], self._totals)

    def propose(self, ranks: Array) -> BestPartners:
        """Sum the pairs of these ranks, and choose as if the other shards were like this one."""
        least = MIN_PARTNER_COUNT if self._share == 1 else 1
        items = self._own_items[ranks]
        self._pairs = sum_pairs(self._baskets, items, self._postings, self._totals, self._ranks, least)
        return _best_of(self._pairs, ranks, self._scoring, scale=round(1 / self._share))

    def sums_of(self, wanted: Rows) -> Array:
        return sums_of(self._pairs, wanted, len(self._scoring.counts))

    def contenders(self, ranks: Array, to_beat: Array) -> Rows:
        """For each rank, the partners that have this shard's share of a score."""
        least_scores = to_beat * float(self._share) * (1 - _ROUNDING_ALLOWANCE)
        lengths = np.empty(len(ranks), np.int64)
        partners = np.empty(len(self._pairs.sums), np.int32)
        _list_contenders(self._pairs, ranks, self._scoring, least_scores, lengths, partners)
        return Rows.from_lengths(lengths, partners[: lengths.sum()])


def _no_partners(items: int) -> BestPartners:
    shape = (items, PARTNERS_PER_ITEM)
    return BestPartners(np.zeros(shape, np.int32), np.zeros(shape, np.int32), np.zeros(shape))


def _best_of(pairs: PairSums, ranks: Array, scoring: _Scoring, scale: int = 1) -> BestPartners:
    """Choose the best of the pairs that pass, with their counts multiplied by `scale`."""
    best = _no_partners(len(ranks))
    _choose(pairs, ranks, scoring, scale, best)
    return best


@helper
def _score(pairs: PairSums, entry: int, rank: int, scoring: _Scoring) -> float:
    partner_factor = scoring.partner_factors[unsigned(pairs.others.items[unsigned(entry)])]
    return float(pairs.sums[unsigned(entry), WEIGHT] * scoring.item_factors[rank] * partner_factor)


@helper
def _is_alike(scoring: _Scoring, rank: int, other: int) -> bool:
    """Tell whether another item is of an item's own kind, or a member of a category."""
    is_alike = scoring.kinds[rank] >= 0 and scoring.kinds[rank] == scoring.kinds[other]
    for column in range(scoring.categories.shape[1]):
        is_alike |= scoring.categories[other, column] == rank
    return bool(is_alike)


@helper
def _insert_partner(best: BestPartners, place: int, partner: int, count: int, score: float, kinds: Array) -> None:
    """Insert a partner into an item's sorted row, in place of one of its kind or else the last, if it beats that."""
    partners = best.partners[place]
    counts = best.counts[place]
    scores = best.scores[place]
    position = len(scores) - 1
    if kinds[partner] >= 0:
        for taken in range(len(scores)):
            if counts[taken] and kinds[partners[taken]] == kinds[partner]:
                position = taken
    if (scores[position], -partners[position]) >= (score, -partner):
        return
    while position and (scores[position - 1], -partners[position - 1]) < (score, -partner):
        partners[position] = partners[position - 1]
        counts[position] = counts[position - 1]
        scores[position] = scores[position - 1]
        position -= 1
    partners[position] = partner
    counts[position] = count
    scores[position] = score


@kernel
def _choose(pairs: PairSums, ranks: Array, scoring: _Scoring, scale: int, best: BestPartners) -> None:
    for place, rank in enumerate(ranks):
        for entry in range(pairs.others.starts[place], pairs.others.ends[place]):
            score = _score(pairs, entry, rank, scoring)
            if score >= best.scores[place, PARTNERS_PER_ITEM - 1]:
                other = pairs.others.items[entry]
                count = pairs.sums[entry, COUNT]
                has_lift = scale * count * scoring.basket_count > scoring.counts[rank] * scoring.counts[other]
                if scale * count >= MIN_PARTNER_COUNT and has_lift and not _is_alike(scoring, rank, other):
                    _insert_partner(best, place, other, count, score, scoring.kinds)


@kernel
def _list_contenders(
    pairs: PairSums, ranks: Array, scoring: _Scoring, least_scores: Array, lengths: Array, partners: Array
) -> None:
    size = 0
    for place, rank in enumerate(ranks):
        first = size
        for entry in range(pairs.others.starts[place], pairs.others.ends[place]):
            partners[unsigned(size)] = pairs.others.items[unsigned(entry)]
            size += _score(pairs, entry, rank, scoring) >= least_scores[place]
        lengths[place] = size - first
