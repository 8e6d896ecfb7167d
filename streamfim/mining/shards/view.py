"""One shard's part of a view: its baskets, how its items are numbered, and what an algorithm keeps beside them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from streamfim.core.budget import Budget
from streamfim.core.rows import Array, Itemsets, Rows
from streamfim.mining.baskets import Baskets
from streamfim.mining.strata import SizeTable, size_table


class ItemNumbers(NamedTuple):
    """A shard numbers the items that it has seen by itself. Questions and answers use the numbers common to all."""

    common: Array | None  # by the shard's own number; None if the two are the same
    catalogue_size: int  # of the common numbers

    def extended(self, more: int) -> "ItemNumbers":
        """The numbers of so many more items, which come last in both numberings."""
        size = self.catalogue_size + more
        common = None if self.common is None else np.append(self.common, np.arange(self.catalogue_size, size))
        return ItemNumbers(common, size)

    def by_own(self, by_common: Array) -> Array:
        """Rearrange an array that has an element for each common number."""
        return by_common if self.common is None else by_common[self.common]

    def by_common(self, by_own: Array, absent: int = 0) -> Array:
        """Rearrange an array that has an element for each own number."""
        if self.common is None:
            return by_own
        values = np.full((self.catalogue_size, *by_own.shape[1:]), absent, by_own.dtype)
        values[self.common] = by_own
        return values


class BasketFacts(NamedTuple):
    """What is known of each of a view's rows besides its items. Few steps need it, so it is found when asked for."""

    customers: Callable[[], Array]  # hashed, or zero for none
    days: Callable[[], Array]  # counted from 1970


class Journal:
    """The baskets that have come and gone since one reader, who knows its `token`, last looked."""

    def __init__(self, token: int, room: int) -> None:
        self.token = token
        self.room = room  # with more baskets than this, starting again is cheaper
        self.entries: list[tuple[int, Rows, Array]] = []  # 1 for added or -1 for removed, the rows, their customers


class Follower(Protocol):
    """An algorithm's state in one shard."""

    def update(self, added: Rows, removed: Rows) -> None:
        """Take note of a change to the shard's baskets, whose items have its own numbers."""


class ViewMemory:
    """Holds the follower of one view between refreshes, for as long as following is cheaper than starting again."""

    def __init__(self) -> None:
        self.follower: Follower | None = None
        self.changes_left = 0  # the baskets that the view had when it was last asked
        self.journal: Journal | None = None

    def note(self, sign: int, rows: Rows, customers: Array) -> None:
        """Write a change into the journal, if one is kept. A full one is dropped."""
        if self.journal is not None and rows.size:
            self.journal.entries.append((sign, rows, customers))
            self.journal.room -= rows.size
            if self.journal.room < 0:
                self.journal = None

    def update(self, added: Rows, removed: Rows) -> None:
        """Pass a change on to the follower. One that fails is dropped, since the next starts from the baskets."""
        changes = added.size + removed.size
        self.changes_left -= changes
        follower = self.follower
        self.follower = None
        if follower is not None and self.changes_left >= 0:
            with suppress(Exception):
                if changes:
                    follower.update(added, removed)
                self.follower = follower


@dataclass(frozen=True)
class ShardView:
    """What a function finds in a shard. It is valid until the window moves."""

    baskets: Baskets  # with the shard's own item numbers
    numbers: ItemNumbers
    share: Fraction = Fraction(1)  # of all orders, on average; the shares of all shards add up to 1
    memory: ViewMemory = field(default_factory=ViewMemory)
    facts: BasketFacts | None = None  # None for baskets that are no orders

    def least_of(self, count: int) -> int:
        """An itemset that is in `count` of all baskets is, in some shard, in at least as many as this gives there."""
        return 1 + int((count - 1) * self.share)

    def item_counts(self) -> Array:
        """By common number: the baskets that hold the item."""
        return self.numbers.by_common(self.baskets.item_counts)

    def longest_basket(self) -> int:
        """The most items in a basket."""
        return int(self.baskets.rows.lengths.max(initial=0))

    def size_table(self, itemsets: Rows) -> SizeTable:
        """Count some itemsets by basket size, by reading all the baskets."""
        baskets = self.baskets
        if self.numbers.common is None:
            return size_table(baskets, itemsets)
        unseen = len(baskets.item_counts)  # one more item, in no basket, stands for all that the shard does not know
        own_numbers = self.numbers.by_common(np.arange(unseen, dtype=np.int32), absent=unseen)
        padded = Baskets.of_rows(baskets.names, baskets.rows, np.append(baskets.item_counts, 0), len(baskets))
        return size_table(padded, itemsets.mapped(own_numbers))

    def mine(self, mine: Callable[[Baskets, int, Budget], Itemsets], min_count: int, budget: Budget) -> Itemsets:
        """Run a batch algorithm on these baskets alone."""
        itemsets = mine(self.baskets, min_count, budget)
        if self.numbers.common is None:
            return itemsets
        return itemsets._replace(rows=itemsets.rows.mapped(self.numbers.common))

    def forget_follower(self) -> None:
        """Free what an algorithm has kept here."""
        self.memory.follower = None

    def copy(self) -> "ShardView":
        """A view that stays as it is when the window moves."""
        facts = self.facts and BasketFacts(*(partial(np.asarray, find()) for find in self.facts))
        return ShardView(self.baskets.copy(), self.numbers, self.share, facts=facts)
