"""What is worked out once for each item's name, and not again at each refresh: its order, its label and its size."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from streamfim.core.rows import Array
from streamfim.mining.baskets import ranks_of
from streamfim.window.item_mapper import ItemMapper

ORDINARY_NAME_BYTES = 200
_QUOTES = 2


class SortedNames(NamedTuple):
    """Some items of a vocabulary, in the order of their names. An item's place in that order is its rank."""

    vocabulary: Sequence[str]  # by item number
    ranks: Array  # by item number; -1 for an item that is not here
    items: Array  # by rank, like all that follow
    names: Array
    labels: Array  # what the catalogue calls each
    excess_bytes: Array  # by which the name and the label, as JSON, exceed ORDINARY_NAME_BYTES
    has_long_names: bool


class ItemNames:
    """The names of the items that have been in some result, which all the views of a miner share.

    It relies on a vocabulary only ever growing, and starts again when it is given another. Threads may share it.
    """

    def __init__(self, item_mapper: ItemMapper) -> None:
        self._item_mapper = item_mapper
        self._known = _no_names(())

    def covering(self, vocabulary: Sequence[str], items: Array) -> SortedNames:
        """Sorted names that include those of these distinct items."""
        known = self._known
        if known.vocabulary is not vocabulary:
            known = _no_names(vocabulary)
        if len(known.ranks) < len(vocabulary):
            known = known._replace(ranks=ranks_of(known.items, len(vocabulary)))
        new_items = items[known.ranks[items] < 0]
        if len(new_items):
            known = self._extended(known, new_items.tolist())
        self._known = known
        return known

    def _extended(self, known: SortedNames, new_items: list[int]) -> SortedNames:
        vocabulary = known.vocabulary
        new_items.sort(key=vocabulary.__getitem__)
        names = [vocabulary[item] for item in new_items]
        labels = list(map(self._item_mapper.label, names)) if self._item_mapper.labels else names
        excess_bytes = excess_of(names, self._item_mapper.labels)

        new_names = np.array(names, object)
        places = np.searchsorted(known.names, new_names)
        items = np.insert(known.items, places, new_items)
        all_names = np.insert(known.names, places, new_names)
        return SortedNames(
            vocabulary=vocabulary,
            ranks=ranks_of(items, len(vocabulary)),
            items=items,
            names=all_names,
            labels=all_names if labels is names else np.insert(known.labels, places, np.array(labels, object)),
            excess_bytes=np.insert(known.excess_bytes, places, excess_bytes),
            has_long_names=known.has_long_names or bool(excess_bytes.any()),
        )


def excess_of(names: list[str], labels: Mapping[str, str]) -> Array:
    """For each item: the bytes by which its name and its name in the catalogue are too long."""
    excess = _excess_bytes(names)
    if labels:
        excess += _excess_bytes([labels.get(name, name) for name in names])
    return excess


def _no_names(vocabulary: Sequence[str]) -> SortedNames:
    no_items = np.zeros(0, np.int32)
    no_texts = np.zeros(0, object)
    return SortedNames(vocabulary, no_items, no_items, no_texts, no_texts, np.zeros(0, np.int64), has_long_names=False)


def _excess_bytes(names: list[str]) -> Array:
    sizes = np.fromiter(map(len, map(msgspec.json.encode, names)), np.int64, len(names))
    excess: Array = np.maximum(0, sizes - _QUOTES - ORDINARY_NAME_BYTES)
    return excess
