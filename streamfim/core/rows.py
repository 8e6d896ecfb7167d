"""Ragged arrays: the one layout of baskets, itemsets and the sides of rules."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def spread(starts: Array, lengths: Array) -> Array:
    """Concatenate the ranges from each start up to `start + length`, with no Python loop.

    Starts [5, 0] and lengths [2, 3] give [5, 6, 0, 1, 2].
    """
    ends = np.cumsum(lengths)
    positions: Array = np.repeat(starts - (ends - lengths), lengths)
    positions += np.arange(len(positions))
    return positions


def numbered(names: Iterable[str], numbers: dict[str, int]) -> Array:
    """The number of each name. A name that `numbers` lacks is added with the next one."""
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)


class Rows(NamedTuple):
    """A list of lists of item numbers, held in three arrays.

    Row `i` is `items[starts[i]:ends[i]]`. Rows need not be adjacent in `items`, so choosing rows copies no item.
    """

    starts: Array  # int64
    ends: Array  # int64
    items: Array  # int32

    @classmethod
    def from_lengths(cls, lengths: Array, items: Array) -> Self:
        """Cut `items` into consecutive rows of these lengths. The result may share memory with `items`."""
        bounds = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=bounds[1:])
        return cls(bounds[:-1], bounds[1:], np.require(items, np.int32, ["C", "W"]))

    @classmethod
    def from_lists(cls, lists: Sequence[Sequence[int]]) -> Self:
        """Make one row of each Python list of item numbers."""
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        items = np.fromiter(chain.from_iterable(lists), np.int32)
        return cls.from_lengths(lengths, items)

    @classmethod
    def from_matrix(cls, matrix: Array) -> Self:
        """Make one row of each row of a two-dimensional array."""
        return cls.from_lengths(np.full(len(matrix), matrix.shape[1]), matrix.ravel())

    @classmethod
    def join(cls, parts: Iterable["Rows"]) -> Self:
        """Concatenate the rows of all the parts, in order."""
        parts = [cls.from_lists([]), *parts]  # NumPy cannot concatenate no arrays
        lengths = np.concatenate([part.lengths for part in parts])
        items = np.concatenate([part.flat() for part in parts])
        return cls.from_lengths(lengths, items)

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.starts)

    @property
    def lengths(self) -> Array:
        """The number of items in each row."""
        lengths: Array = self.ends - self.starts
        return lengths

    def take(self, which: Array | slice) -> "Rows":
        """Choose rows by their indexes, a mask or a slice. The result shares `items` with this one."""
        return Rows(self.starts[which], self.ends[which], self.items)

    def flat(self) -> Array:
        """The items of all rows, one row after the other. It is a view of `items` if the rows are adjacent."""
        if self.size and np.array_equal(self.starts[1:], self.ends[:-1]):
            return self.items[self.starts[0] : self.ends[-1]]
        return self.items[spread(self.starts, self.lengths)]

    def mapped(self, new_items: Array) -> "Rows":
        """Replace each item by `new_items[item]`, and drop it where that is negative."""
        items = new_items[self.flat()]
        kept = items >= 0
        if kept.all():
            return Rows.from_lengths(self.lengths, items)
        return Rows.from_lengths(self.sums(kept), items[kept])

    def sums(self, values: Array) -> Array:
        """Sum `values` over each row. There is one value for each entry of `flat()`."""
        running_total = np.concatenate([[0], np.cumsum(values)])
        ends = np.cumsum(self.lengths)
        sums: Array = running_total[ends] - running_total[ends - self.lengths]
        return sums

    def lists(self, labels: Array | None = None) -> list[list[Any]]:
        """Convert the rows to Python lists of their items, or of `labels[item]`."""
        items = self.flat() if labels is None else labels[self.flat()]
        values = items.tolist()
        ends = np.cumsum(self.lengths).tolist()
        return [values[start:end] for start, end in zip([0, *ends], ends, strict=False)]


class Itemsets(NamedTuple):
    """Itemsets and their counts. Neither the itemsets nor the items within one are in any order."""

    rows: Rows
    counts: Array  # int64

    @classmethod
    def from_counts(cls, counts: dict[Any, int]) -> Self:
        """Convert `{tuple or frozenset of items: count}`, as an algorithm written in plain Python has them."""
        rows = Rows.from_lists(list(counts))
        return cls(rows, np.fromiter(counts.values(), np.int64, len(counts)))

    @classmethod
    def join(cls, parts: Sequence["Itemsets"]) -> Self:
        """Concatenate the itemsets of all the parts, in order."""
        counts = np.concatenate([np.zeros(0, np.int64), *(part.counts for part in parts)])
        return cls(Rows.join(part.rows for part in parts), counts)

    @property
    def size(self) -> int:
        """The number of itemsets."""
        return len(self.counts)

    def take(self, which: Array | slice) -> "Itemsets":
        """Choose itemsets by their indexes, a mask or a slice."""
        return Itemsets(self.rows.take(which), self.counts[which])
