"""Counting the customers behind some itemsets of a view, and keeping that up as its baskets come and go.

A customer's orders lie in all shards, so these send the baskets, and the miner tallies them. After a change it needs
only those of the customers concerned. Itemsets that are new to it take a pass over all, a share of them at a time.
"""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.index import build_index, look_up
from streamfim.mining.repeats import PAIRS, REPEATS, Purchases, RepeatTallies, tally_repeats
from streamfim.mining.shards.baskets import ShardedBaskets
from streamfim.mining.shards.view import Journal, ShardView
from streamfim.mining.strata import group_by_rarest_item

_BASKETS_AT_ONCE = 1 << 21
_NO_ITEMSETS = Rows.from_lists([])


class CustomerCounts(NamedTuple):
    """By itemset. A basket without a customer counts as a customer of its own."""

    customers: Array
    squares: Array  # the sum, over the customers, of the square of their baskets with it


class _Question(NamedTuple):
    """The items that a shard is to send."""

    rarities: Array  # by common number
    is_key: Array  # by rarity: whether it is the rarest of some itemset


class CustomerCounter:
    """Watches the itemsets that it has been asked about in one view. Each must have two items or more."""

    def __init__(self) -> None:
        self._names: Sequence[str] = ()  # by the item numbers that it knows
        self._token = 0  # of the shards' journals
        self._watched = _NO_ITEMSETS
        self._tally = np.zeros((0, 2), np.int64)

    def count(self, baskets: ShardedBaskets, itemsets: Rows, counts: Array) -> CustomerCounts:
        """Count the customers of distinct itemsets, which are in `counts` baskets."""
        watched = self._watched if baskets.names is self._names else _NO_ITEMSETS
        places = look_up(build_index(watched), itemsets)
        kept = np.arange(watched.size) if watched.size <= 2 * itemsets.size else places[places >= 0]
        self._watched = _NO_ITEMSETS  # in case a shard is lost on the way
        watched, tally = self._caught_up(baskets, watched.take(kept), self._tally[kept])

        new = itemsets.take(look_up(build_index(watched), itemsets) < 0)
        self._tally = np.concatenate([tally, _from_scratch(baskets, new)])
        self._watched = Rows.join([watched, new])
        self._names = baskets.names
        asked = self._tally[look_up(build_index(self._watched), itemsets)]
        return CustomerCounts(counts - asked[:, REPEATS], counts + asked[:, PAIRS])

    def _caught_up(self, baskets: ShardedBaskets, watched: Rows, tally: Array) -> tuple[Rows, Array]:
        """The itemsets with their present tally, or none if a shard cannot say what has changed."""
        old_token = self._token
        self._token = secrets.randbits(63)
        question = _question_about(watched, baskets)
        journals = baskets.shards.ask(_take_journal, old_token, self._token, question)
        if not watched.size or any(journal is None for journal in journals):
            return _NO_ITEMSETS, tally[:0]
        changed = [purchases for journal in journals for purchases in journal or () if purchases.rows.size]
        if not changed:
            return watched, tally
        customers = np.concatenate([purchases.customers for purchases in changed])
        current = baskets.shards.ask(_purchases_like, customers, question)
        now, before = _tallied(Purchases.join([*current, *changed]), watched, baskets)
        return watched, tally + now - before


def _from_scratch(baskets: ShardedBaskets, itemsets: Rows) -> Array:
    tally = np.zeros((itemsets.size, 2), np.int64)
    question = _question_about(itemsets, baskets)
    shares = 1 + len(baskets) // _BASKETS_AT_ONCE if itemsets.size else 0
    for share in range(shares):
        purchases = Purchases.join(baskets.shards.ask(_purchases_in_share, share, shares, question))
        tally += _tallied(purchases, itemsets, baskets).now
    return tally


def _question_about(itemsets: Rows, baskets: ShardedBaskets) -> _Question:
    wanted, _ = group_by_rarest_item(itemsets, baskets.item_counts)
    return _Question(wanted.rarities, np.diff(wanted.group_starts, append=itemsets.size) > 0)


def _tallied(purchases: Purchases, itemsets: Rows, baskets: ShardedBaskets) -> RepeatTallies:
    wanted, order = group_by_rarest_item(itemsets, baskets.item_counts)
    places = np.argsort(order)
    return RepeatTallies(*(tally[places] for tally in tally_repeats(purchases, wanted)))


def _take_journal(view: ShardView, old_token: int, new_token: int, question: _Question) -> list[Purchases] | None:
    """In a shard: start a new journal, and give what the old one holds, or None if it is not the one asked for."""
    journal = view.memory.journal
    view.memory.journal = Journal(new_token, room=len(view.baskets))
    if journal is None or journal.token != old_token:
        return None
    return [_select(view, rows, customers, customers > 0, question, sign) for sign, rows, customers in journal.entries]


def _purchases_like(view: ShardView, wanted: Array, question: _Question) -> Purchases:
    """In a shard: the baskets of these customers, and of a few others, whose hashes end in the same bits."""
    customers = _customers(view)
    last_bits = np.uint64((1 << (64 * len(wanted)).bit_length()) - 1)
    is_wanted = np.zeros(int(last_bits) + 1, bool)
    is_wanted[(wanted & last_bits).view(np.int64)] = True
    is_chosen = is_wanted[(customers & last_bits).view(np.int64)] & (customers > 0)
    return _select(view, view.baskets.rows, customers, is_chosen, question)


def _purchases_in_share(view: ShardView, share: int, shares: int, question: _Question) -> Purchases:
    """In a shard: the baskets of one share of the customers."""
    customers = _customers(view)
    is_chosen = customers > 0
    if shares > 1:
        is_chosen &= customers % np.uint64(shares) == share
    return _select(view, view.baskets.rows, customers, is_chosen, question)


def _customers(view: ShardView) -> Array:
    return view.facts.customers() if view.facts else np.zeros(view.baskets.rows.size, np.uint64)


def _select(
    view: ShardView, rows: Rows, customers: Array, is_chosen: Array, question: _Question, sign: int = 0
) -> Purchases:
    rarities = view.numbers.by_own(question.rarities)
    return Purchases.select(rows, customers, np.flatnonzero(is_chosen), rarities, question.is_key, sign)
