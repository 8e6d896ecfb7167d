"""What each item shares with every other, in one shard: how many baskets, and their weight.

A basket weighs 1 / √(its size), since a wholesale order says little about any two of its items. After 30 days its
weight begins to halve every 30 days. Weights are integers, so neither the order of the baskets nor their shard changes
a sum. A category is an item too, numbered after the others, and is in each basket that holds one of its members.
"""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.core.times import DAY_MS
from streamfim.mining.baskets import row
from streamfim.mining.intrinsics import prefetch, unsigned
from streamfim.mining.jit import helper, kernel

HALF_LIFE_DAYS = 30
_MOST_HALVINGS = 5
LONGEST_LOOKBACK_MS = (1 + _MOST_HALVINGS) * HALF_LIFE_DAYS * DAY_MS
_WEIGHT_UNIT = 2**30  # the integer weight of a new basket of one item

# The columns of `ItemTotals.sums` and `PairSums.sums`.
COUNT = 0
WEIGHT = 1
MEETINGS = 2  # of an item: the sizes of its baskets together, which bounds the number of its pairs


class WeighedBaskets(NamedTuple):
    """One shard's baskets, with their weights and the categories of their items."""

    rows: Rows
    weights: Array
    categories: Array  # [item, column]: the category's number, or -1


class ItemTotals(NamedTuple):
    """The figures of some baskets that a pair's score and lift need."""

    baskets: int
    weight: int
    weight_when_new: int
    sums: Array  # [item, COUNT, WEIGHT or MEETINGS]


class PairSums(NamedTuple):
    """The pairs of some items."""

    others: Rows  # a row for each item: the ranks of the items that it meets
    sums: Array  # [entry of `others`, COUNT or WEIGHT]


class Postings(NamedTuple):
    """The posting lists of a batch of items: for each, the baskets that hold it."""

    baskets: Array
    starts: Array  # by item number: where its list starts in `baskets`
    ends: Array  # -1 for an item outside the batch


def basket_weights(sizes: Array, ages: Array | None = None) -> Array:
    """The weights of baskets of these sizes, and of these ages in days."""
    weights = np.append(0, _WEIGHT_UNIT / np.sqrt(np.arange(1, sizes.max(initial=0) + 1)))[sizes]
    if ages is not None and ages.max(initial=0) >= HALF_LIFE_DAYS:
        days = np.arange(_MOST_HALVINGS * HALF_LIFE_DAYS + 1)
        weights *= (0.5 ** (days / HALF_LIFE_DAYS)).take(ages - (HALF_LIFE_DAYS - 1), mode="clip")
    whole: Array = weights.astype(np.int32)
    return whole


def item_totals(baskets: WeighedBaskets, catalogue_size: int) -> ItemTotals:
    """Count and weigh the baskets, and those of each item."""
    by_size = np.bincount(baskets.rows.lengths, minlength=1)
    sums = np.zeros((catalogue_size, 3), np.int64)
    _weigh_items(baskets, np.full(catalogue_size, -1), sums)
    weight_when_new = int(by_size @ basket_weights(np.arange(len(by_size))))
    return ItemTotals(int(by_size[1:].sum()), int(baskets.weights.sum(dtype=np.int64)), weight_when_new, sums)


def list_postings(baskets: WeighedBaskets, items: Array, totals: ItemTotals) -> Postings:
    """List the baskets of each of these items, in one pass."""
    counts = totals.sums[items, COUNT]
    starts = np.full(len(totals.sums), -1)
    starts[items] = np.cumsum(counts) - counts
    postings = Postings(np.empty(counts.sum(), np.int32), starts, starts.copy())
    _fill_postings(baskets, np.full(len(starts), -1), postings)
    return postings


def sum_pairs(
    baskets: WeighedBaskets, items: Array, postings: Postings, totals: ItemTotals, ranks: Array, least: int
) -> PairSums:
    """Sum each item's pairs that are in `least` baskets or more. An item of -1 has none.

    `ranks` is by item number, and -1 keeps an item from being the other one of a pair.
    """
    catalogue_size = len(totals.sums)
    most_pairs = 1 + np.minimum(totals.sums[items[items >= 0], MEETINGS], catalogue_size).sum()
    others = Rows(np.empty(len(items), np.int64), np.empty(len(items), np.int64), np.empty(most_pairs, np.int32))
    found = PairSums(others, np.empty((most_pairs, 2), np.int64))
    tallies = np.zeros((catalogue_size, 2), np.int64)
    seen = np.empty(catalogue_size + 1, np.int32)
    _sum_pairs(baskets.rows, items, postings, baskets.weights, ranks, least, tallies, seen, found)
    return found


def sums_of(pairs: PairSums, wanted: Rows, rank_count: int) -> Array:
    """The sums of the pairs that a row of ranks names for each item. Those that `pairs` lacks are zero."""
    sums = np.zeros((len(wanted.items), 2), np.int64)
    _look_up(pairs, wanted, np.full(rank_count, -1), sums)
    return sums


@helper
def _add_basket(sums: Array, item: int, weight: int, size: int) -> None:
    sums[unsigned(item), COUNT] += 1
    sums[unsigned(item), WEIGHT] += weight
    sums[unsigned(item), MEETINGS] += size


@kernel
def _weigh_items(baskets: WeighedBaskets, last_basket: Array, sums: Array) -> None:
    for basket, weight in enumerate(baskets.weights):
        items = row(baskets.rows, basket)
        for item in items:
            _add_basket(sums, item, weight, len(items))
        for column in range(baskets.categories.shape[1]):
            for item in items:
                category = baskets.categories[unsigned(item), column]
                if category >= 0 and last_basket[category] != basket:
                    last_basket[category] = basket
                    _add_basket(sums, category, weight, len(items))


@helper
def _post(postings: Postings, item: int, basket: int) -> None:
    end = postings.ends[unsigned(item)]
    if end >= 0:
        postings.baskets[unsigned(end)] = basket
        postings.ends[unsigned(item)] = end + 1


@kernel
def _fill_postings(baskets: WeighedBaskets, last_basket: Array, postings: Postings) -> None:
    for basket in range(len(baskets.weights)):
        items = row(baskets.rows, basket)
        for item in items:
            _post(postings, item, basket)
        for column in range(baskets.categories.shape[1]):
            for item in items:
                category = baskets.categories[unsigned(item), column]
                if category >= 0 and last_basket[category] != basket:
                    last_basket[category] = basket
                    _post(postings, category, basket)


@kernel
def _sum_pairs(
    rows: Rows,
    items: Array,
    postings: Postings,
    weights: Array,
    ranks: Array,
    least: int,
    tallies: Array,
    seen: Array,
    found: PairSums,
) -> None:
    """For each of the items, tally the other items in its baskets. The tallies are zero between items."""
    size = 0
    for place, item in enumerate(items):
        start = postings.starts[item] if item >= 0 else 0
        end = postings.ends[item] if item >= 0 else 0
        seen_count = 0
        for position in range(start, end):
            # A basket's bounds must have arrived before its items can be asked for.
            far_ahead = postings.baskets[min(position + 16, end - 1)]
            near_ahead = postings.baskets[min(position + 8, end - 1)]
            prefetch(rows.starts, far_ahead)
            prefetch(rows.ends, far_ahead)
            prefetch(weights, far_ahead)
            prefetch(rows.items, rows.starts[near_ahead])
            basket = postings.baskets[position]
            weight = weights[basket]
            for other in row(rows, basket):
                seen[unsigned(seen_count)] = other
                seen_count += tallies[unsigned(other), COUNT] == 0
                tallies[unsigned(other), COUNT] += 1
                tallies[unsigned(other), WEIGHT] += weight

        found.others.starts[place] = size
        for other in seen[:seen_count]:
            rank = ranks[unsigned(other)]
            count = tallies[unsigned(other), COUNT]
            found.others.items[unsigned(size)] = rank
            found.sums[unsigned(size), COUNT] = count
            found.sums[unsigned(size), WEIGHT] = tallies[unsigned(other), WEIGHT]
            size += (count >= least) & (rank >= 0) & (other != item)
            tallies[unsigned(other), COUNT] = 0
            tallies[unsigned(other), WEIGHT] = 0
        found.others.ends[place] = size


@kernel
def _look_up(pairs: PairSums, wanted: Rows, places: Array, sums: Array) -> None:
    """`places` is by rank, and tells where in `wanted` that rank was last asked for."""
    for item in range(len(wanted.starts)):
        for place in range(wanted.starts[item], wanted.ends[item]):
            places[wanted.items[place]] = place
        for entry in range(pairs.others.starts[item], pairs.others.ends[item]):
            place = places[unsigned(pairs.others.items[entry])]
            if place >= wanted.starts[item]:
                sums[place, COUNT] = pairs.sums[entry, COUNT]
                sums[place, WEIGHT] = pairs.sums[entry, WEIGHT]
