"""Incremental mining by the negative border (Toivonen, 1996; Thomas et al., 1997).

The tracker keeps exact counts of a family of *inner* itemsets, closed under subsets, and of their
*border*: the other itemsets whose subsets are all inner. Every untracked itemset holds one of the
border, so while the whole border is below the threshold, the tracked itemsets hold the whole answer,
and a refresh counts only the baskets that came and went.

When the border is crossed, its itemsets near the threshold become inner. Each new candidate holds one
of those, so it is counted in just the baskets that do. Inner itemsets reach some way below the
threshold, so that this is seldom needed.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.mining.baskets import Baskets, ranks_of, row
from streamfim.mining.counting import count_itemsets
from streamfim.mining.index import build_index, look_up
from streamfim.mining.intrinsics import unsigned
from streamfim.mining.jit import kernel, on_threads, threads_for
from streamfim.mining.vertical import Vertical, basket_at, baskets_of, build_vertical, shared_bits
from streamfim.plugins import Algorithm, Budget, Itemsets, OverBudget, Rows, hookimpl
from streamfim_plugins.apriori import candidates
from streamfim_plugins.eclat import eclat

BORDER_BYTES = 256 * 2**20
# Shares of the threshold. The gap between the two keeps noise from moving itemsets in and out.
_ENTER = 0.8
_STAY = 0.65


class _BorderTooLargeError(Exception):
    pass


class _Level(NamedTuple):
    """The tracked itemsets of one length from 3 on, laid out as in Apriori."""

    itemsets: Array
    counts: Array
    inner: Array


@hookimpl
def streamfim_algorithms() -> list[Algorithm]:
    return [Algorithm("incremental", "Counts only the baskets that came and went.", Incremental)]


class Incremental:
    """Where the border would not fit in its memory, this mines again with Eclat and tries later."""

    def __init__(self, border_bytes: int = BORDER_BYTES) -> None:
        self._border_bytes = border_bytes
        self._border: _Border | None = None
        self._changes: list[tuple[Rows, int]] = []
        self._failures = self._wait = 0

    def update(self, added: Rows, removed: Rows) -> None:
        if self._border is not None:
            self._changes += [(added, 1), (removed, -1)]

    def mine(self, baskets: Baskets, min_count: int, budget: Budget) -> Itemsets:
        border = self._border
        changes = self._changes
        self._border = None
        self._changes = []
        self._wait -= 1
        if self._wait > 0:
            return eclat(baskets, min_count, budget)
        too_much_changed = sum(rows.size for rows, _ in changes) > len(baskets)
        if border is None or too_much_changed or not border.suits(baskets, min_count, budget.max_length):
            border = _Border(budget.max_length, self._border_bytes)
            changes = []
        try:
            border.apply(baskets, changes)
            if border.is_crossed(baskets, min_count):
                border.move(baskets, min_count)
        except _BorderTooLargeError:
            self._failures += 1
            self._wait = 4 ** min(self._failures, 5)
            return eclat(baskets, min_count, budget)
        self._border = border
        self._failures = 0
        itemsets = border.frequent(baskets, min_count)
        if itemsets.size > budget.max_itemsets:
            raise OverBudget
        return itemsets


class _Border:
    """Inner items are known by rank; the other items are the border's first level, and the window counts them."""

    def __init__(self, max_length: int, room: int) -> None:
        self.max_length = max_length
        self.room = room
        self.items = np.zeros(0, np.int32)  # by rank
        self.pairs = np.zeros(0, np.int32)  # all pairs of inner items, as `_pair_index` orders them
        self.inner_pairs = np.zeros(0, np.int64)  # indexes into `pairs`, rising
        self.levels: list[_Level] = []
        self._frequent_pairs = np.zeros(0, np.int64)

    def suits(self, baskets: Baskets, min_count: int, max_length: int) -> bool:
        """Items keep their ranks, so once many have become rare it is cheaper to start afresh."""
        wanted = int(np.count_nonzero(baskets.item_counts[self.items] >= _STAY * min_count))
        return max_length == self.max_length and len(self.items) <= 1.3 * wanted + 16

    def apply(self, baskets: Baskets, changes: list[tuple[Rows, int]]) -> None:
        for sign in (1, -1):
            parts = [rows for rows, its_sign in changes if its_sign == sign and rows.size]
            if parts:
                vertical = self._lay_out(baskets, parts[0] if len(parts) == 1 else Rows.join(parts))
                self._add_pairs(vertical, 0, sign)
                for level in self.levels:
                    level.counts[:] += sign * count_itemsets(vertical, Rows.from_matrix(level.itemsets))

    def is_crossed(self, baskets: Baskets, min_count: int) -> bool:
        self._frequent_pairs = np.flatnonzero(self.pairs >= min_count)
        frequent = baskets.item_counts >= min_count
        return bool(
            np.count_nonzero(frequent) > np.count_nonzero(frequent[self.items])
            or len(self._frequent_pairs) > np.count_nonzero(self.pairs[self.inner_pairs] >= min_count)
            or any((level.counts[~level.inner] >= min_count).any() for level in self.levels)
        )

    def move(self, baskets: Baskets, min_count: int) -> None:
        enter = ceil(_ENTER * min_count)
        stay = ceil(_STAY * min_count)
        known_items = len(self.items)
        new_items = baskets.frequent_items(enter)
        new_items = new_items[~np.isin(new_items, self.items)]
        room = self.room - 4 * _pair_index(known_items + len(new_items), 0)
        if room < 0:
            raise _BorderTooLargeError
        entering = [Rows.from_matrix(new_items[:, None]), *self._entering(enter)]
        rows = _baskets_with_any(baskets, Rows.join(entering)) if known_items else baskets.rows
        self.items = np.concatenate([self.items, new_items])
        vertical = self._lay_out(baskets, rows)
        if self.max_length > 1:
            self.pairs = np.append(self.pairs, np.zeros(_pair_index(len(self.items), 0) - len(self.pairs), np.int32))
        self._add_pairs(vertical, known_items, 1)
        staying = self.inner_pairs[self.pairs[self.inner_pairs] >= stay]
        self.inner_pairs = np.union1d(staying, np.flatnonzero(self.pairs >= enter))
        self._frequent_pairs = self.inner_pairs[self.pairs[self.inner_pairs] >= min_count]

        old_levels, self.levels, inner = self.levels, [], _pairs_at(self.inner_pairs)
        while len(inner) and inner.shape[1] < self.max_length:
            parts = []
            for some in candidates(inner):
                parts.append(some.copy())
                room -= some.nbytes + 25 * len(some)  # counts, flags and the index for the next move
                if room < 0:
                    raise _BorderTooLargeError
            level = _carry_over(np.concatenate(parts), old_levels.pop(0) if old_levels else None, vertical)
            level.inner[:] = level.counts >= np.where(level.inner, stay, enter)
            self.levels.append(level)
            inner = level.itemsets[level.inner]

    def frequent(self, baskets: Baskets, min_count: int) -> Itemsets:
        items = np.flatnonzero(baskets.item_counts >= min_count)
        parts: list[tuple[Array, Array]] = [
            (items[:, None], baskets.item_counts[items]),
            (self.items[_pairs_at(self._frequent_pairs)], self.pairs[self._frequent_pairs]),
        ]
        for level in self.levels:
            frequent = np.flatnonzero(level.counts >= min_count)
            parts.append((self.items[level.itemsets[frequent]], level.counts[frequent]))
        return Itemsets.join([Itemsets(Rows.from_matrix(matrix), counts) for matrix, counts in parts])

    def _entering(self, enter: int) -> list[Rows]:
        pairs = np.setdiff1d(np.flatnonzero(self.pairs >= enter), self.inner_pairs, assume_unique=True)
        longer = [level.itemsets[~level.inner & (level.counts >= enter)] for level in self.levels]
        return [Rows.from_matrix(self.items[matrix]) for matrix in (_pairs_at(pairs), *longer)]

    def _lay_out(self, baskets: Baskets, rows: Rows) -> Vertical:
        return build_vertical(rows, ranks_of(self.items, len(baskets.item_counts)), len(self.items))

    def _add_pairs(self, vertical: Vertical, first_rank: int, sign: int) -> None:
        if self.max_length > 1:
            threads = threads_for(len(vertical.ranks) // 4)
            shares = [np.arange(max(first_rank, 1) + share, len(self.items), threads) for share in range(threads)]
            on_threads(lambda share: _add_pairs(vertical, shares[share], sign, self.pairs), threads)


def _pair_index(higher: int, lower: int) -> int:
    return higher * (higher - 1) // 2 + lower


def _pairs_at(indexes: Array) -> Array:
    higher = ((1 + np.sqrt(1 + 8 * indexes)) // 2).astype(np.int64)
    return np.stack([higher, indexes - higher * (higher - 1) // 2], axis=1).astype(np.int32)


def _carry_over(itemsets: Array, old: _Level | None, vertical: Vertical) -> _Level:
    """The level of these itemsets: tracked ones keep their counts, and the others are counted."""
    level = _Level(itemsets, np.zeros(len(itemsets), np.int32), np.zeros(len(itemsets), bool))
    is_new = np.ones(len(itemsets), bool)
    if old is not None and len(old.itemsets):
        places = look_up(build_index(Rows.from_matrix(old.itemsets)), Rows.from_matrix(itemsets))
        is_new = (old.itemsets.take(places, axis=0) != itemsets).any(axis=1)
        level = _Level(itemsets, old.counts[places], old.inner[places] & ~is_new)
    level.counts[is_new] = count_itemsets(vertical, Rows.from_matrix(itemsets[is_new]))
    return level


def _baskets_with_any(baskets: Baskets, itemsets: Rows) -> Rows:
    """The baskets that hold at least one of the itemsets, which are filed under their rarest items."""
    rarity = baskets.item_counts[itemsets.flat()] << 32 | itemsets.flat()
    keys = np.minimum.reduceat(rarity, itemsets.starts) & 0xFFFFFFFF
    filed = itemsets.take(np.argsort(keys))
    bounds = np.concatenate([[0], np.cumsum(np.bincount(keys, minlength=len(baskets.item_counts)))])
    is_key = np.diff(bounds) > 0
    rows = baskets.rows
    holds = np.empty(rows.size, bool)
    threads = threads_for(rows.size)

    def work(share: int) -> None:
        part = slice(rows.size * share // threads, rows.size * (share + 1) // threads)
        _mark_holders(rows.take(part), filed, bounds, is_key, np.full(len(is_key), -1, np.int32), holds[part])

    on_threads(work, threads)
    return rows.take(np.flatnonzero(holds))


@kernel
def _mark_holders(rows: Rows, filed: Rows, bounds: Array, is_key: Array, last_basket: Array, holds: Array) -> None:
    for basket in range(len(holds)):
        items = row(rows, basket)
        has_key = False
        found = False
        for item in items:
            has_key |= is_key[unsigned(item)]
        if has_key:
            for item in items:
                last_basket[unsigned(item)] = basket
            for item in items:
                for itemset in range(bounds[unsigned(item)], bounds[unsigned(item + 1)]):
                    whole = True
                    for member in row(filed, itemset):
                        whole &= last_basket[unsigned(member)] == basket
                    found |= whole
                if found:
                    break
        holds[basket] = found


@kernel
def _add_pairs(vertical: Vertical, ranks: Array, sign: int, pairs: Array) -> None:
    for rank in ranks:
        counts = pairs[rank * (rank - 1) // 2 :]
        if rank < len(vertical.bitmaps):
            for other in range(rank):
                counts[other] += sign * shared_bits(vertical.bitmaps[rank], vertical.bitmaps[other])
        else:
            for start in baskets_of(vertical, rank):
                for other in basket_at(vertical, start):
                    counts[unsigned(other * (other < rank))] += sign * (other < rank)  # no branch to mispredict
