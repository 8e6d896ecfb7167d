"""Baskets as algorithms take them, and the small operations on rows that every algorithm needs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.encoding import encode
from streamfim.mining.intrinsics import unsigned
from streamfim.mining.jit import helper, kernel


class Baskets:
    """Baskets with their items numbered, to encode once and mine many times.

    No row holds an item twice. An empty row is no basket: `len` and iteration pass over it.
    """

    names: Sequence[str]  # by item number
    rows: Rows
    item_counts: Array  # by item number: the baskets that hold the item

    def __init__(self, baskets: Iterable[Iterable[Any]]) -> None:
        self.names, rows = encode(baskets)
        self.rows = Rows(rows.starts, rows.ends.copy(), rows.items)
        self.item_counts = np.zeros(len(self.names), np.int64)
        _drop_repeats(self.rows, self.item_counts, np.full(len(self.names), -1, np.int64))
        self._size = int(np.count_nonzero(rows.lengths))

    @classmethod
    def of_rows(
        cls, names: Sequence[str], rows: Rows, item_counts: Array | None = None, size: int | None = None
    ) -> Self:
        """From rows without repeats. A caller that knows the counts or the size saves a pass."""
        self = cls.__new__(cls)
        self.names = names
        self.rows = rows
        self.item_counts = count_items(rows, len(names)) if item_counts is None else item_counts
        self._size = int(np.count_nonzero(rows.lengths)) if size is None else size
        return self

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[list[str]]:
        return ([self.names[item] for item in basket] for basket in self.lists())

    def __repr__(self) -> str:
        return f"<Baskets: {len(self):,} baskets of {np.count_nonzero(self.item_counts):,} items>"

    def copy(self) -> "Baskets":
        """Baskets that stay as they are when their window moves."""
        rows = Rows(self.rows.starts.copy(), self.rows.ends.copy(), self.rows.items)
        return Baskets.of_rows(self.names, rows, self.item_counts, len(self))

    def lists(self) -> list[list[int]]:
        """The baskets as lists of item numbers, for algorithms written in plain Python."""
        return [basket for basket in self.rows.lists() if basket]

    def frequent_items(self, min_count: int) -> Array:
        """The items with `min_count` or more, the most frequent first. An item's place here is its rank."""
        items = np.flatnonzero(self.item_counts >= min_count)
        return items[np.argsort(-self.item_counts[items], kind="stable")].astype(np.int32)


def ranks_of(items: Array, catalogue_size: int) -> Array:
    """By item number: the item's place in `items`, or -1."""
    ranks = np.full(catalogue_size, -1, np.int32)
    ranks[items] = np.arange(len(items))
    return ranks


def count_items(rows: Rows, catalogue_size: int) -> Array:
    return add_counts(rows, np.zeros(catalogue_size, np.int64), 1)


def add_counts(rows: Rows, counts: Array, sign: int) -> Array:
    _count_items(rows, counts, sign)
    return counts


def sorted_rows(rows: Rows, ranks: Array) -> Rows:
    """The rows as their items' ranks, rising, without repeats and without items of negative rank."""
    lengths = np.empty(rows.size, np.int64)
    items = np.empty(int(rows.lengths.sum()) + 1, np.int32)
    _sort_rows(rows, ranks, lengths, items)
    return Rows.from_lengths(lengths, items)


@helper
def row(rows: Rows, index: int) -> Array:
    return rows.items[unsigned(rows.starts[index]) : unsigned(rows.ends[index])]


@helper
def sort(values: Array) -> None:
    """Shell sort: an insertion sort for the usual few values, and not quadratic for many."""
    gap = 1
    while gap < len(values) // 12:
        gap = 3 * gap + 1
    while gap:
        for start in range(gap, len(values)):
            value = values[unsigned(start)]
            place = start
            while place >= gap and values[unsigned(place - gap)] > value:
                values[unsigned(place)] = values[unsigned(place - gap)]
                place -= gap
            values[unsigned(place)] = value
        gap //= 3


@kernel
def _drop_repeats(rows: Rows, counts: Array, last_basket: Array) -> None:
    for basket in range(len(rows.starts)):
        end = rows.starts[basket]
        for item in row(rows, basket):
            if last_basket[unsigned(item)] != basket:
                last_basket[unsigned(item)] = basket
                counts[unsigned(item)] += 1
                rows.items[unsigned(end)] = item
                end += 1
        rows.ends[basket] = end


@kernel
def _count_items(rows: Rows, counts: Array, sign: int) -> None:
    for index in range(len(rows.starts)):
        for item in row(rows, index):
            counts[unsigned(item)] += sign


@kernel
def _sort_rows(rows: Rows, ranks: Array, lengths: Array, out: Array) -> None:
    start = 0
    for index in range(len(rows.starts)):
        end = start
        for item in row(rows, index):
            out[unsigned(end)] = ranks[unsigned(item)]
            end += ranks[unsigned(item)] >= 0
        ranked = out[unsigned(start) : unsigned(end)]
        sort(ranked)
        length = 0
        previous = -1
        for rank in ranked:
            ranked[unsigned(length)] = rank
            length += rank != previous
            previous = rank
        lengths[index] = length
        start += length
