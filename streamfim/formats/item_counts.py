"""A snapshot's item counts, kept in arrays, so that a refresh can write only those that changed."""

from collections.abc import ItemsView, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from streamfim.core.rows import Array


class ItemCounts(Mapping[str, int]):
    def __init__(self, names: Sequence[str], counts: Array) -> None:
        """Both are by item number. `names` may grow later."""
        self._names = names
        self._catalogue_size = len(counts)
        self._items = np.flatnonzero(counts).astype(np.int32)
        self._counts = counts[self._items].astype(np.uint32)

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return self._named(self._items, self._counts)

    def _named(self, items: Array, counts: Array) -> dict[str, int]:
        return dict(zip(map(self._names.__getitem__, items.tolist()), counts.tolist(), strict=True))

    def __getitem__(self, name: str) -> int:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return map(self._names.__getitem__, self._items.tolist())

    def __len__(self) -> int:
        return len(self._items)

    def items(self) -> ItemsView[str, int]:
        return self._named(self._items, self._counts).items()  # not kept: the miner holds many of these

    def since(self, earlier: "ItemCounts", most: int) -> dict[str, int] | None:
        """The counts that differ, with 0 for an item that has left. None for more than `most`, or other numbering."""
        if earlier._names is not self._names:
            return None
        now, before = np.zeros((2, max(self._catalogue_size, earlier._catalogue_size)), np.uint32)
        now[self._items] = self._counts
        before[earlier._items] = earlier._counts
        changed = np.flatnonzero(now != before)
        return self._named(changed, now[changed]) if len(changed) <= most else None
