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

from streamfim.mining.baskets import ranks_of, row
from streamfim.mining.counting import count_itemsets
from streamfim.mining.index import build_index, look_up
from streamfim.mining.intrinsics import unsigned
from streamfim.mining.jit import kernel, on_threads, threads_for
from streamfim.mining.vertical import Vertical, basket_at, build_vertical, count_intersection, postings_of
from streamfim.plugins import Algorithm, Array, Baskets, Budget, Itemsets, OverBudget, Rows, hookimpl
from streamfim_plugins.apriori import candidates
from streamfim_plugins.eclat import eclat

BORDER_BYTES = 256 * 2**20
_BYTES_PER_PAIR = 4
_BYTES_PER_ITEMSET = 25  # besides its items: its count, its flag, and the index for the next move
# The shares of the threshold at which an itemset becomes inner, and down to which it stays so. The gap
# between the two keeps noise from moving itemsets in and out.
_ENTER_SHARE = 0.8
_STAY_SHARE = 0.65


class _BorderTooLargeError(Exception):
    """The border would not fit in the memory that it is allowed."""


class _Level(NamedTuple):
    """The tracked itemsets of one length from 3 on, laid out as in Apriori."""

    itemsets: Array
    counts: Array
    is_inner: Array


class _Change(NamedTuple):
    """The baskets that came and went in one update."""

    added: Rows
    removed: Rows


class Incremental:
    """A tracker that keeps the negative border between refreshes.

    Where the border would not fit in `border_bytes`, it mines with Eclat, and tries again some refreshes later.
    """

    def __init__(self, border_bytes: int = BORDER_BYTES) -> None:
        self._border_bytes = border_bytes
        self._border: _Border | None = None
        self._changes: list[_Change] = []
        self._failures = 0  # in a row
        self._refreshes_to_wait = 0

    def update(self, added: Rows, removed: Rows) -> None:
        """Keep a change, to be counted at the next refresh."""
        if self._border is not None:
            self._changes.append(_Change(added, removed))

    def mine(self, baskets: Baskets, min_count: int, budget: Budget) -> Itemsets:
        """Bring the counts up to date, and return the frequent itemsets. Raises OverBudget."""
        # The border is put back only on success, so that no failure leaves one that is half updated.
        border = self._border
        changes = self._changes
        self._border = None
        self._changes = []
        self._refreshes_to_wait -= 1
        if self._refreshes_to_wait > 0:
            return eclat(baskets, min_count, budget)

        changed_baskets = sum(change.added.size + change.removed.size for change in changes)
        too_much_changed = changed_baskets > len(baskets)
        if border is None or too_much_changed or not border.suits(baskets, min_count, budget.max_length):
            border = _Border(budget.max_length, self._border_bytes)
            changes = []
        try:
            border.apply(baskets, changes)
            if border.is_crossed(baskets, min_count):
                border.move(baskets, min_count)
        except _BorderTooLargeError:
            self._failures += 1
            self._refreshes_to_wait = 4 ** min(self._failures, 5)
            return eclat(baskets, min_count, budget)
        self._border = border
        self._failures = 0

        itemsets = border.frequent(baskets, min_count)
        if itemsets.size > budget.max_itemsets:
            raise OverBudget
        return itemsets


class _Border:
    """The counts of the inner itemsets and of their border.

    Inner items are known by rank. The other items are the border's first level, and the window counts them.
    """

    def __init__(self, max_length: int, max_bytes: int) -> None:
        self.max_length = max_length
        self.max_bytes = max_bytes
        self.items = np.zeros(0, np.int32)  # by rank
        self.pair_counts = np.zeros(0, np.int32)  # of all pairs of inner items, as `_pairs_at` orders them
        self.inner_pairs = np.zeros(0, np.int64)  # indexes into `pair_counts`, rising
        self.frequent_pairs = np.zeros(0, np.int64)  # likewise; kept by `is_crossed` and `move` for `frequent`
        self.levels: list[_Level] = []

    def suits(self, baskets: Baskets, min_count: int, max_length: int) -> bool:
        """Tell whether this border is worth keeping.

        Items keep their ranks, so once many have become rare it is cheaper to start afresh.
        """
        still_wanted = int(np.count_nonzero(baskets.item_counts[self.items] >= _STAY_SHARE * min_count))
        return max_length == self.max_length and len(self.items) <= 1.3 * still_wanted + 16

    def apply(self, baskets: Baskets, changes: list[_Change]) -> None:
        """Add the baskets that came to every count, and subtract those that went."""
        self._count(baskets, [change.added for change in changes], sign=1)
        self._count(baskets, [change.removed for change in changes], sign=-1)

    def is_crossed(self, baskets: Baskets, min_count: int) -> bool:
        """Tell whether an itemset of the border is frequent, so that untracked ones may be too."""
        self.frequent_pairs = np.flatnonzero(self.pair_counts >= min_count)
        is_frequent_item = baskets.item_counts >= min_count
        if np.count_nonzero(is_frequent_item) > np.count_nonzero(is_frequent_item[self.items]):
            return True
        if len(self.frequent_pairs) > np.count_nonzero(self.pair_counts[self.inner_pairs] >= min_count):
            return True
        return any((level.counts[~level.is_inner] >= min_count).any() for level in self.levels)

    def move(self, baskets: Baskets, min_count: int) -> None:
        """Make the itemsets near the threshold inner, and count their new border. Raises _BorderTooLargeError."""
        enter_count = ceil(_ENTER_SHARE * min_count)
        stay_count = ceil(_STAY_SHARE * min_count)
        old_item_count = len(self.items)
        new_items = baskets.frequent_items(enter_count)
        new_items = new_items[~np.isin(new_items, self.items)]
        bytes_left = self.max_bytes - _BYTES_PER_PAIR * _pairs_among(old_item_count + len(new_items))
        if bytes_left < 0:
            raise _BorderTooLargeError

        entering = [Rows.from_matrix(new_items[:, None]), *self._entering_itemsets(enter_count)]
        rows = _baskets_with_any(baskets, Rows.join(entering)) if old_item_count else baskets.rows
        self.items = np.concatenate([self.items, new_items])
        vertical = self._lay_out(baskets, rows)

        self._move_pairs(vertical, old_item_count, enter_count, stay_count)
        self.frequent_pairs = self.inner_pairs[self.pair_counts[self.inner_pairs] >= min_count]
        self._move_levels(vertical, enter_count, stay_count, bytes_left)

    def frequent(self, baskets: Baskets, min_count: int) -> Itemsets:
        """Return the tracked itemsets that are frequent, which are all of them unless the border is crossed."""
        items = np.flatnonzero(baskets.item_counts >= min_count)
        pairs = self.items[_pairs_at(self.frequent_pairs)]
        parts = [
            Itemsets(Rows.from_matrix(items[:, None]), baskets.item_counts[items]),
            Itemsets(Rows.from_matrix(pairs), self.pair_counts[self.frequent_pairs]),
        ]
        for level in self.levels:
            frequent = np.flatnonzero(level.counts >= min_count)
            itemsets = self.items[level.itemsets[frequent]]
            parts.append(Itemsets(Rows.from_matrix(itemsets), level.counts[frequent]))
        return Itemsets.join(parts)

    def _count(self, baskets: Baskets, parts: list[Rows], sign: int) -> None:
        parts = [rows for rows in parts if rows.size]
        if not parts:
            return
        rows = parts[0] if len(parts) == 1 else Rows.join(parts)
        vertical = self._lay_out(baskets, rows)
        self._count_pairs(vertical, first_rank=0, sign=sign)
        for level in self.levels:
            level.counts[:] += sign * count_itemsets(vertical, Rows.from_matrix(level.itemsets))

    def _entering_itemsets(self, enter_count: int) -> list[Rows]:
        """Return the border's itemsets of two items or more that are to become inner, as item numbers."""
        reaching = np.flatnonzero(self.pair_counts >= enter_count)
        pairs = _pairs_at(np.setdiff1d(reaching, self.inner_pairs, assume_unique=True))
        longer = [level.itemsets[~level.is_inner & (level.counts >= enter_count)] for level in self.levels]
        return [Rows.from_matrix(self.items[ranks]) for ranks in (pairs, *longer)]

    def _move_pairs(self, vertical: Vertical, first_new_rank: int, enter_count: int, stay_count: int) -> None:
        """Count the pairs that hold a new item, and choose the inner pairs anew."""
        if self.max_length > 1:
            new_pairs = _pairs_among(len(self.items)) - len(self.pair_counts)
            self.pair_counts = np.append(self.pair_counts, np.zeros(new_pairs, np.int32))
        self._count_pairs(vertical, first_new_rank, sign=1)
        staying = self.inner_pairs[self.pair_counts[self.inner_pairs] >= stay_count]
        self.inner_pairs = np.union1d(staying, np.flatnonzero(self.pair_counts >= enter_count))

    def _move_levels(self, vertical: Vertical, enter_count: int, stay_count: int, bytes_left: int) -> None:
        """Rebuild each longer level from the inner itemsets of the level before it."""
        old_levels = self.levels
        self.levels = []
        inner = _pairs_at(self.inner_pairs)
        while len(inner) and inner.shape[1] < self.max_length:
            batches = []
            for batch in candidates(inner):
                batches.append(batch.copy())
                bytes_left -= batch.nbytes + _BYTES_PER_ITEMSET * len(batch)
                if bytes_left < 0:
                    raise _BorderTooLargeError
            old_level = old_levels.pop(0) if old_levels else None
            level = _carry_over(np.concatenate(batches), old_level, vertical)
            del old_level  # freed before the next level is made
            level.is_inner[:] = level.counts >= np.where(level.is_inner, stay_count, enter_count)
            self.levels.append(level)
            inner = level.itemsets[level.is_inner]

    def _lay_out(self, baskets: Baskets, rows: Rows) -> Vertical:
        return build_vertical(rows, ranks_of(self.items, len(baskets.item_counts)), len(self.items))

    def _count_pairs(self, vertical: Vertical, first_rank: int, sign: int) -> None:
        """Add or subtract the baskets' pairs whose higher rank is `first_rank` or more."""
        if self.max_length <= 1:
            return
        threads = threads_for(len(vertical.baskets) // 4)

        def work(thread: int) -> None:
            ranks = np.arange(max(first_rank, 1) + thread, len(self.items), threads)
            _add_pairs(vertical, ranks, sign, self.pair_counts)

        on_threads(work, threads)


def _pairs_among(item_count: int) -> int:
    return item_count * (item_count - 1) // 2


def _pairs_at(indexes: Array) -> Array:
    """Return the pairs of ranks at these indexes of the order (1, 0), (2, 0), (2, 1), (3, 0), …"""
    higher = ((1 + np.sqrt(1 + 8 * indexes)) // 2).astype(np.int64)
    lower = indexes - higher * (higher - 1) // 2
    return np.stack([higher, lower], axis=1).astype(np.int32)


def _carry_over(itemsets: Array, old: _Level | None, vertical: Vertical) -> _Level:
    """Make the level of these itemsets: tracked ones keep their counts, and the others are counted."""
    level = _Level(itemsets, np.zeros(len(itemsets), np.int32), np.zeros(len(itemsets), bool))
    is_new = np.ones(len(itemsets), bool)
    if old is not None and len(old.itemsets):
        old_rows = look_up(build_index(Rows.from_matrix(old.itemsets)), Rows.from_matrix(itemsets))
        is_new = (old.itemsets.take(old_rows, axis=0) != itemsets).any(axis=1)
        level = _Level(itemsets, old.counts[old_rows], old.is_inner[old_rows] & ~is_new)
    level.counts[is_new] = count_itemsets(vertical, Rows.from_matrix(itemsets[is_new]))
    return level


class _ByRarestItem(NamedTuple):
    """Itemsets grouped by their rarest item, so that a basket is compared with few of them."""

    itemsets: Rows
    bounds: Array  # the itemsets of item i are those from bounds[i] up to bounds[i + 1]
    has_itemsets: Array  # by item number


def _group_by_rarest_item(itemsets: Rows, item_counts: Array) -> _ByRarestItem:
    items = itemsets.flat()
    count_then_item = item_counts[items] << 32 | items
    rarest = np.minimum.reduceat(count_then_item, itemsets.starts) & 0xFFFFFFFF
    group_sizes = np.bincount(rarest, minlength=len(item_counts))
    bounds = np.concatenate([[0], np.cumsum(group_sizes)])
    return _ByRarestItem(itemsets.take(np.argsort(rarest)), bounds, has_itemsets=group_sizes > 0)


def _baskets_with_any(baskets: Baskets, itemsets: Rows) -> Rows:
    """Return the baskets that hold at least one of the itemsets."""
    groups = _group_by_rarest_item(itemsets, baskets.item_counts)
    rows = baskets.rows
    holds_any = np.empty(rows.size, bool)
    threads = threads_for(rows.size)

    def work(thread: int) -> None:
        part = slice(rows.size * thread // threads, rows.size * (thread + 1) // threads)
        last_basket = np.full(len(baskets.item_counts), -1, np.int32)
        _mark_baskets(rows.take(part), groups, last_basket, holds_any[part])

    on_threads(work, threads)
    return rows.take(np.flatnonzero(holds_any))


@kernel
def _mark_baskets(rows: Rows, groups: _ByRarestItem, last_basket: Array, holds_any: Array) -> None:
    """Note for each basket whether it holds one of the itemsets. `last_basket` is where each item was last seen."""
    for basket in range(len(holds_any)):
        items = row(rows, basket)
        may_hold = False
        found = False
        for item in items:
            may_hold |= groups.has_itemsets[unsigned(item)]
        if may_hold:
            for item in items:
                last_basket[unsigned(item)] = basket
            for item in items:
                for itemset in range(groups.bounds[unsigned(item)], groups.bounds[unsigned(item + 1)]):
                    holds_all = True
                    for member in row(groups.itemsets, itemset):
                        holds_all &= last_basket[unsigned(member)] == basket
                    found |= holds_all
                if found:
                    break
        holds_any[basket] = found


@kernel
def _add_pairs(vertical: Vertical, ranks: Array, sign: int, pair_counts: Array) -> None:
    """Add `sign` for each occurrence of one of `ranks` together with a lower rank."""
    for rank in ranks:
        counts = pair_counts[rank * (rank - 1) // 2 :]
        if rank < len(vertical.bitmaps):
            for other in range(rank):
                counts[other] += sign * count_intersection(vertical.bitmaps[rank], vertical.bitmaps[other])
        else:
            for start in postings_of(vertical, rank):
                for other in basket_at(vertical, start):
                    # Any other rank adds 0 to the first count, which leaves no branch to mispredict.
                    is_lower = other < rank
                    counts[unsigned(other * is_lower)] += sign * is_lower


INCREMENTAL = Algorithm("incremental", "Counts only the baskets that came and went.", Incremental)


@hookimpl
def streamfim_algorithms() -> list[Algorithm]:
    """Offer `incremental`."""
    return [INCREMENTAL]
