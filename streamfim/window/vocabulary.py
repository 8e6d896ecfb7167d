"""The numbers by which a miner knows its items."""

from collections.abc import Sequence

import numpy as np

from streamfim.core.rows import Array, Rows, numbered
from streamfim.window.item_mapper import ItemMapper


class Vocabulary:
    """Numbers items in the order in which they are first seen. A number never changes."""

    def __init__(self, item_mapper: ItemMapper) -> None:
        self.names: list[str] = []  # by number
        self.mined_as = Rows.from_lists([])  # by number: the items that stand for it in a basket
        self._numbers: dict[str, int] = {}
        self._item_mapper = item_mapper

    def numbers_of(self, names: Sequence[str]) -> Array:
        """The number of each name. A new name gets the next one."""
        try:
            return np.fromiter(map(self._numbers.__getitem__, names), np.int32, len(names))
        except KeyError:
            numbers = self._add(names)
        self._map_new_items()
        return numbers

    def renumbering(self, old: "Vocabulary") -> Array:
        """By number in an older vocabulary: the item's number in this one, or -1."""
        return np.array([self._numbers.get(name, -1) for name in old.names], np.int32)

    def _add(self, names: Sequence[str]) -> Array:
        self.names += [name for name in dict.fromkeys(names) if name not in self._numbers]
        return numbered(names, self._numbers)

    def _map_new_items(self) -> None:
        if not self._item_mapper.changes_items:
            self.mined_as = Rows.from_matrix(np.arange(len(self.names))[:, None])
            return
        rows: list[list[int]] = []
        item = self.mined_as.size
        while item < len(self.names):  # the list grows when an item is mined as a category that is new too
            mined_as = self._item_mapper.mined_as(self.names[item])
            rows.append(self._add(mined_as).tolist())
            item += 1
        self.mined_as = Rows.join([self.mined_as, Rows.from_lists(rows)])
