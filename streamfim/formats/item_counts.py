"""A snapshot's item counts, kept in arrays, so that a refresh can write only those that changed."""

from collections.abc import ItemsView, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from streamfim.core.rows import Array


class ItemCounts(Mapping[str, int]):
    """For each item that some basket holds, by its name, the number of those baskets."""

    def __init__(self, names: Sequence[str], counts: Array) -> None:
        """Both arguments are by item number. `counts` is copied; `names` is shared, and may grow later."""
        self._names = names
        self._numbered_items = len(counts)
        self._items = np.flatnonzero(counts).astype(np.int32)
        self._counts = counts[self._items].astype(np.uint32)

    def __getitem__(self, name: str) -> int:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return map(self._names.__getitem__, self._items.tolist())

    def __len__(self) -> int:
        return len(self._items)

    def items(self) -> ItemsView[str, int]:
        """Give each name with its count. The dict behind them is not kept, because the miner holds many counts."""
        return self._named(self._items, self._counts).items()

    def since(self, earlier: "ItemCounts", most: int) -> dict[str, int] | None:
        """Find the counts that differ from earlier ones, with 0 for an item that has left.

        Returns None if more than `most` differ, or if the two number their items differently.
        """
        if earlier._names is not self._names:
            return None
        size = max(self._numbered_items, earlier._numbered_items)
        counts = self._by_number(size)
        changed = np.flatnonzero(counts != earlier._by_number(size))
        return self._named(changed, counts[changed]) if len(changed) <= most else None

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return self._named(self._items, self._counts)

    def _by_number(self, size: int) -> Array:
        counts = np.zeros(size, np.uint32)
        counts[self._items] = self._counts
        return counts

    def _named(self, items: Array, counts: Array) -> dict[str, int]:
        names = map(self._names.__getitem__, items.tolist())
        return dict(zip(names, counts.tolist(), strict=True))
