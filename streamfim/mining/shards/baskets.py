"""The baskets of one view as the miner sees them: their totals, and a way to ask the shards for all the rest."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Self

import numpy as np

from streamfim.core.budget import Budget
from streamfim.core.rows import Array, Itemsets, Rows
from streamfim.mining.baskets import Baskets, items_by_rank
from streamfim.mining.shards.group import LocalGroup, ShardGroup
from streamfim.mining.shards.view import BasketFacts, ItemNumbers, ShardView
from streamfim.mining.strata import joined_tables


class ShardedBaskets:
    """Baskets in one or more shards. Item numbers are the common ones. It is valid until the window moves."""

    def __init__(
        self,
        shards: ShardGroup[ShardView],
        names: Sequence[str],
        item_counts: Array,
        size: int,
        has_customers: bool = False,
    ) -> None:
        self.has_customers = has_customers  # whether any basket of the whole period has one
        self.shards = shards
        self.names = names  # by item number
        self.item_counts = item_counts
        self._size = size

    @classmethod
    def of(cls, baskets: Baskets, facts: BasketFacts | None = None) -> Self:
        """Take baskets in this process as the only shard."""
        view = ShardView(baskets, ItemNumbers(None, len(baskets.item_counts)), facts=facts)
        return cls(LocalGroup([view]), baskets.names, baskets.item_counts, len(baskets))

    def __len__(self) -> int:
        return self._size

    @property
    def is_whole(self) -> bool:
        """Whether one shard holds all the baskets."""
        return len(self.shards) == 1

    def frequent_items(self, min_count: int) -> Array:
        """Return the items that are in `min_count` baskets or more, by rank: the most frequent first."""
        return items_by_rank(self.item_counts, min_count)

    def mine_whole(self, mine: Callable[[Baskets, int, Budget], Itemsets], min_count: int, budget: Budget) -> Itemsets:
        """Run a batch algorithm in the only shard. Raises OverBudget."""
        [itemsets] = self.shards.ask(ShardView.mine, mine, min_count, budget)
        return itemsets

    def count_by_size(self, itemsets: Rows) -> Array:
        """Answer as a `CountBySize` does, by reading all the baskets."""
        return joined_tables(self.shards.ask(ShardView.size_table, itemsets))

    def copy(self) -> "ShardedBaskets":
        """Return baskets that stay as they are when their window moves."""
        copies = self.shards.keep(ShardView.copy)
        return ShardedBaskets(copies, self.names, self.item_counts, self._size, self.has_customers)


def summed(counts: Iterable[Array]) -> Array:
    """Add up the shards' counts as int64. One shard's may be returned as they are."""
    return reduce(np.add, (part.astype(np.int64, copy=False) for part in counts))
