"""The frontier between the itemsets that are counted exactly and those that are only bounded.

After `settle`, every itemset whose count reaches the *floor* has a node, and is inner unless it is of the greatest
length. So all the frequent itemsets of any threshold from the floor up can be read off.

An untracked candidate can reach the floor only through an arrival that holds it, which makes it a doubt. A doubt is
counted from the posting lists, and gets a node. A node that reaches the floor becomes inner, and the baskets that hold
it give the occurrences of its new candidates. Nodes far below the floor take the same steps backwards.
"""

from collections.abc import Iterator
from math import ceil

import numpy as np

from streamfim.core.rows import Array, Itemsets, Rows
from streamfim.mining.baskets import Baskets, ranks_of, sorted_rows
from streamfim.mining.jit import on_threads, threads_for
from streamfim.mining.tracking.block import BLOCK_BASKETS, BasketBlock, build_block
from streamfim.mining.tracking.by_size import SizeCounts
from streamfim.mining.tracking.postings import PostingIndex
from streamfim.mining.tracking.tallies import CHANGING, INNER, OUTER, Tallies, counters_of, tally_baskets, tally_joins
from streamfim.mining.tracking.trie import RANK_BITS, ROOT, Trie

# Shares of the floor.
_STAY_SHARE = 0.6  # a node stays down to here, so that noise does not move it in and out
_COUNTER_SHARE = 0.12  # the mean of the counters, at most, when they are made
_CROWDED_SHARE = 0.3  # with a higher mean, doubts are too many

_MOST_KEYS_PER_BASKET = 3_000  # on average; above it, mining a window again costs less than counting a hundredth of it
_FREE_KEYS = 1 << 20  # allowed in any window
_FREE_HOLDER_ITEMS = 1 << 22  # that one step may copy, besides one for each basket of the window
_MOST_COUNTERS = 1 << 26
_SPARE_NODES = 50_000  # a frontier ends when it has this many more than twice the nodes that it started with
_SAMPLE_BASKETS = 2_000
_SETTLED_SHARE = 0.03  # the newest part of the window, which a new frontier counts as arrivals
_CHANGE_BETWEEN_RETREATS = 0.04  # as a share of the window
_BUFFERS_OF_DOUBTS = 50  # that are kept before their repeats are dropped
_DEMOTIONS_AT_ONCE = 1_000
_NEVER_DOUBT = 2**62  # as a floor


class TooCostlyError(Exception):
    """Tracking would cost more than mining again. The frontier that raises it cannot be used any more."""


class Frontier:
    """Follows one window. Any of its methods may raise TooCostlyError."""

    def __init__(self, baskets: Baskets, known: Itemsets, floor: int, max_length: int) -> None:
        """`known` must be all the baskets' itemsets of up to `max_length` items, from some count up to the floor."""
        self._floor = floor
        self._max_length = max_length
        self._size = len(baskets)
        self._items = baskets.frequent_items(0)  # by rank; items that are numbered later have their number as rank
        self._ranks = ranks_of(self._items, len(self._items))
        self._trie = Trie()
        self._postings = PostingIndex()
        self._size_counts = SizeCounts()
        self._doubts: list[Array] = []
        self._changes_since_retreat = 0
        self._most_nodes = 2 * known.size + _SPARE_NODES
        self._keys_left = 0

        self._renew_allowance()
        self._spend(int(known.counts.sum()))
        nodes = self._trie.add_itemsets(sorted_rows(known.rows, self._ranks))
        self._tallies = self._tallies_with(np.zeros(1, np.int32))
        self._tallies.states[nodes[known.rows.lengths < max_length]] = INNER
        self._tallies = self._tallies._replace(counters=np.zeros(self._counters_for(baskets), np.int32))
        # Counters that chance has filled raise doubts at the first arrivals. Settling them is part of the start.
        newest = baskets.rows.size - int(_SETTLED_SHARE * baskets.rows.size)
        self._load(baskets.rows.take(slice(newest)))
        for block in self._blocks_of(baskets.rows.take(slice(newest, None))):
            self._postings.add(block)
            self._count(block, 1, floor)
        self._size = len(baskets)
        self.settle()

    def covers(self, min_count: int, max_length: int) -> bool:
        """Tell whether `frequent` can answer for this threshold and length."""
        return min_count >= self._floor and max_length == self._max_length

    def raise_floor(self, floor: int) -> None:
        """Track less from now on, if this floor is higher. Only a new frontier can have a lower one."""
        self._floor = max(self._floor, floor)

    def apply(self, added: Rows, removed: Rows, catalogue_size: int) -> None:
        """Count one change to the window. `settle` must follow before anything is read."""
        self._rank_new_items(catalogue_size)
        # Departures go first, or an arrival could be doubted for a basket that has left.
        for block in self._blocks_of(removed):
            self._postings.remove(block)
            self._count(block, -1, _NEVER_DOUBT)
        for block in self._blocks_of(added):
            self._postings.add(block)
            self._count(block, 1, self._floor)

    def settle(self) -> None:
        """Move the frontier to where the changes have taken the counts."""
        self._postings.tidy()
        doubts = _distinct(self._doubts)
        self._doubts = []
        length = 1
        while length <= min(self._max_length, self._trie.lengths.max() + 1):
            has_length = self._trie.lengths[doubts >> RANK_BITS] == length - 1
            self._track(doubts[has_length])
            doubts = doubts[~has_length]
            if length < self._max_length:
                doubts = _distinct([doubts, self._promote(length)])
            length += 1
        if self._changes_since_retreat > _CHANGE_BETWEEN_RETREATS * self._size:
            self._retreat()
        if self._tallies.counts[ROOT] > _CROWDED_SHARE * self._floor * len(self._tallies.counters):
            raise TooCostlyError
        self._renew_allowance()

    def frequent(self, min_count: int) -> Itemsets:
        """Return the itemsets that are in `min_count` baskets or more, which must not be below the floor."""
        nodes = 1 + np.flatnonzero(self._tallies.counts[1:] >= min_count)
        ranked = self._itemsets_of(nodes)
        return Itemsets(ranked._replace(items=self._items[ranked.items]), self._tallies.counts[nodes])

    def count_by_size(self, itemsets: Rows, catalogue_size: int) -> Array:
        """Answer as a `CountBySize` does."""
        self._rank_new_items(catalogue_size)
        return self._size_counts.count(sorted_rows(itemsets, self._ranks), self._postings.blocks)

    # Counting

    def _counters_for(self, baskets: Baskets) -> int:
        """Work out from a sample how many counters the window needs."""
        rows = baskets.rows
        sample = rows.take(slice(None, None, 1 + rows.size // _SAMPLE_BASKETS))
        trial = self._tallies._replace(counts=np.zeros_like(self._tallies.counts))
        for tallied in tally_baskets(trial, sorted_rows(sample, self._ranks), 1, _NEVER_DOUBT, self._max_length):
            self._spend(tallied.keys * rows.size // sample.size)
        self._renew_allowance()
        untracked = int(trial.counts[ROOT]) * rows.size / sample.size
        counters = 1 << ceil(untracked / (_COUNTER_SHARE * self._floor) + 1024).bit_length()
        if counters > _MOST_COUNTERS:
            raise TooCostlyError
        return counters

    def _load(self, rows: Rows) -> None:
        """Count the whole window. Each thread takes a part of it, into counts of its own."""
        threads = threads_for(rows.size // 2)

        def load_part(thread: int) -> tuple[list[BasketBlock], Tallies]:
            own = self._tallies
            if thread:
                own = own._replace(counts=np.zeros_like(own.counts), counters=np.zeros_like(own.counters))
            part = rows.take(slice(rows.size * thread // threads, rows.size * (thread + 1) // threads))
            blocks = list(self._blocks_of(part))
            for block in blocks:
                for tallied in tally_baskets(own, block.rows, 1, _NEVER_DOUBT, self._max_length):
                    self._spend(tallied.keys)
            return blocks, own

        for blocks, own in on_threads(load_part, threads):
            if own is not self._tallies:
                self._tallies.counts[:] += own.counts
                self._tallies.counters[:] += own.counters
            for block in blocks:
                self._postings.add(block)
                self._size_counts.follow(block, 1)
        self._renew_allowance()

    def _count(self, block: BasketBlock, sign: int, floor: int) -> None:
        self._size += sign * block.rows.size
        self._changes_since_retreat += block.rows.size
        self._size_counts.follow(block, sign)
        for tallied in tally_baskets(self._tallies, block.rows, sign, floor, self._max_length):
            self._spend(tallied.keys)
            if len(tallied.doubts):
                self._keep_doubts(tallied.doubts)

    def _keep_doubts(self, keys: Array) -> None:
        self._doubts.append(keys.copy())
        if len(self._doubts) == _BUFFERS_OF_DOUBTS:
            self._doubts = [_distinct(self._doubts)]
            if len(self._doubts[0]) > self._most_nodes:
                raise TooCostlyError

    def _blocks_of(self, rows: Rows) -> Iterator[BasketBlock]:
        for first in range(0, rows.size, BLOCK_BASKETS):
            part = rows.take(slice(first, first + BLOCK_BASKETS))
            part = part.take(part.ends > part.starts)
            if part.size:
                yield build_block(sorted_rows(part, self._ranks))

    def _rank_new_items(self, catalogue_size: int) -> None:
        if catalogue_size > len(self._items):
            new_items = np.arange(len(self._items), catalogue_size, dtype=np.int32)
            self._items = np.append(self._items, new_items)
            self._ranks = np.append(self._ranks, new_items)

    def _renew_allowance(self) -> None:
        self._keys_left = _MOST_KEYS_PER_BASKET * self._size + _FREE_KEYS

    def _spend(self, keys: int) -> None:
        self._keys_left -= keys
        if self._keys_left < 0:
            raise TooCostlyError

    # Moving

    def _track(self, doubts: Array) -> None:
        """Count the doubts whose counters are still at the floor, and move their counts into nodes of their own."""
        places = counters_of(self._tallies, doubts)
        is_open = self._tallies.counters[places] >= self._floor
        keys = doubts[is_open]
        if not len(keys):
            return
        if self._trie.size + len(keys) > self._most_nodes:
            raise TooCostlyError
        counts = self._postings.count(self._trie.itemsets(keys))
        nodes = self._trie.add(keys)
        self._tallies = self._tallies_with(self._tallies.counters, self._tallies)
        self._tallies.counts[nodes] = counts
        self._shift_to_counters(places[is_open], -counts)

    def _promote(self, length: int) -> Array:
        """Make inner the nodes of one length that have reached the floor. Returns the doubts among their candidates."""
        tallies = self._tallies
        is_due = (tallies.counts >= self._floor) & (tallies.states == OUTER) & (self._trie.lengths == length)
        return self._change_state(np.flatnonzero(is_due), INNER)

    def _retreat(self) -> None:
        """Make the inner nodes that are far below the floor outer, and drop the outer ones that are."""
        tallies = self._tallies
        lengths = self._trie.lengths
        stay_count = ceil(_STAY_SHARE * self._floor)
        low = np.flatnonzero((tallies.counts < stay_count) & (lengths > 0))
        inner = low[tallies.states[low] == INNER]
        # In this order a node comes after all the candidates that it makes, so any first part can be demoted alone.
        demoted = inner[np.lexsort([-lengths[inner], tallies.counts[inner]])[:_DEMOTIONS_AT_ONCE]]
        for length in np.unique(lengths[demoted])[::-1]:
            self._change_state(demoted[lengths[demoted] == length], OUTER)
        if len(demoted) == len(inner):
            self._changes_since_retreat = 0

        # The nodes for a demoted node's candidates have a count of 0 now, and must go before its number is used again.
        outer = np.flatnonzero((tallies.counts < stay_count) & (lengths > 0) & (tallies.states == OUTER))
        counts = tallies.counts[outer]
        places = counters_of(tallies, tallies.table.keys[outer])
        is_dropped = (counts == 0) | (counts + tallies.counters[places] < stay_count)
        self._shift_to_counters(places[is_dropped], counts[is_dropped])
        tallies.counts[outer[is_dropped]] = 0
        self._trie.drop(outer[is_dropped])

    def _change_state(self, nodes: Array, state: int) -> Array:
        """Turn nodes of one length INNER or OUTER, and add or subtract their candidates. Returns the doubts."""
        if not len(nodes):
            return nodes
        tallies = self._tallies
        holders = self._postings.holders(self._itemsets_of(nodes), most_items=self._size + _FREE_HOLDER_ITEMS)
        if holders is None:  # as when a few large baskets are alike, and each holds thousands of the nodes
            raise TooCostlyError
        tallies.states[nodes] = CHANGING
        doubts = tally_joins(tallies, nodes, holders, 1 if state == INNER else -1, self._floor)
        tallies.states[nodes] = state
        return doubts

    def _shift_to_counters(self, places: Array, counts: Array) -> None:
        np.add.at(self._tallies.counters, places, counts.astype(np.int32))
        self._tallies.counts[ROOT] += counts.sum()

    def _tallies_with(self, counters: Array, earlier: Tallies | None = None) -> Tallies:
        """Make tallies that have room for all the trie's nodes."""
        states = np.zeros(0, np.uint8) if earlier is None else earlier.states
        counts = np.zeros(0, np.int64) if earlier is None else earlier.counts
        more = (0, self._trie.capacity - len(counts))
        if more[1]:
            states = np.pad(states, more)
            counts = np.pad(counts, more)
        return Tallies(self._trie.table, states, counts, counters)

    def _itemsets_of(self, nodes: Array) -> Rows:
        return self._trie.itemsets(self._trie.table.keys[nodes])


def _distinct(parts: list[Array]) -> Array:
    return np.unique(np.concatenate([np.zeros(0, np.int64), *parts]))
