"""A snapshot's item counts, kept in arrays, so that a refresh can write only those that changed."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array


class Scores(NamedTuple):
    """The members of a set of scores, and the score of each."""

    members: list[str]
    values: list[int]


class ItemCounts(Mapping[str, int]):
    """For each item that some basket holds, by its name, the number of those baskets."""

    def __init__(self, names: Sequence[str], counts: Array) -> None:
        """Both arguments are by item number. `counts` is copied; `names` is shared, and may grow later."""
        items = np.flatnonzero(counts > 0)  # several times faster on booleans than on the counts
        self._names = names
        self._numbered_items = len(counts)
        self._items = items.astype(np.int32)
        self._counts = counts[items].astype(np.uint32)

    def __getitem__(self, name: str) -> int:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return map(self._names.__getitem__, self._items.tolist())

    def __len__(self) -> int:
        return len(self._items)

    def scores(self) -> Scores:
        """Give all the counts, as a store takes them."""
        return self._named(self._items, self._counts)

    def since(self, earlier: "ItemCounts", most: int) -> Scores | None:
        """Find the counts that differ from earlier ones, with 0 for an item that has left.

        Returns None if more than `most` differ, or if the two number their items differently.
        """
        if earlier._names is not self._names:
            return None
        items = self._items.astype(np.intp)
        earlier_items = earlier._items.astype(np.intp)
        # Only the entries of those items are written and read, so a large catalogue costs nothing.
        before = np.empty(max(self._numbered_items, earlier._numbered_items), np.uint32)
        before[items] = 0
        before[earlier_items] = earlier._counts
        changed = np.flatnonzero(before.take(items) != self._counts)
        before[items] = 0
        gone = earlier_items[before.take(earlier_items) > 0]
        if len(changed) + len(gone) > most:
            return None
        counts = np.concatenate([self._counts[changed], np.zeros(len(gone), np.uint32)])
        return self._named(np.concatenate([items[changed], gone]), counts)

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return dict(zip(*self.scores(), strict=True))

    def _named(self, items: Array, counts: Array) -> Scores:
        names = self._names
        return Scores([names[item] for item in items.tolist()], counts.tolist())


NO_COUNTS = ItemCounts([], np.zeros(0))
