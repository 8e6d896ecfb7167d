"""What a slide did to a window: the baskets that it added and removed."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows


class SegmentedRows:
    """Baskets, each with its segment."""

    def __init__(self, rows: Rows, segments: Array, segment_numbers: Mapping[str, int]) -> None:
        self.rows = rows
        self.segments = segments  # by row, as numbers
        self._numbers = segment_numbers

    def of(self, segment: str | None) -> Rows:
        """The rows of one segment, or with None all of them. The first call for a segment sorts them."""
        if segment is None:
            return self.rows
        order, bounds = self._sorted
        number = self._numbers.get(segment)
        if number is None or number + 1 >= len(bounds):
            return self.rows.take(slice(0))
        return self.rows.take(order[bounds[number] : bounds[number + 1]])

    def segment_names(self) -> set[str]:
        """The segments that have a row."""
        if len(self._numbers) == 1:
            return set()
        names = list(self._numbers)
        return {names[number] for number in np.flatnonzero(np.bincount(self.segments)).tolist() if number}

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        """The rows in the order of their segments, and where each segment starts in that order."""
        small_keys = self.segments.astype(np.min_scalar_type(len(self._numbers)))  # these are sorted by radix
        bounds = np.concatenate([[0], np.cumsum(np.bincount(self.segments))])
        return np.argsort(small_keys, kind="stable"), bounds


class BasketDelta(NamedTuple):
    """Baskets that came and went in one step. An amended basket is in both."""

    added: SegmentedRows
    removed: SegmentedRows


class Slide:
    """All that has happened to one window since its last slide was handed on.

    `deltas` holds the steps in order. It is None if they cannot be followed: there are more changes than the
    window had baskets, or the items have new numbers. Whoever counts must then start again from the baskets.
    """

    def __init__(self, baskets_before: int) -> None:
        self.deltas: list[BasketDelta] | None = []
        self._changed: set[str | None] = set()
        self._room = baskets_before

    def record(self, delta: BasketDelta) -> None:
        """Add a step."""
        size = delta.added.rows.size + delta.removed.rows.size
        if not size:
            return
        self._changed |= {None, *delta.added.segment_names(), *delta.removed.segment_names()}
        self._room -= size
        if self._room < 0:
            self.drop_deltas()
        if self.deltas is not None:
            self.deltas.append(delta)

    def copy_items(self) -> None:
        """Give the steps their own copy of their items, so that they do not keep a whole arena alive."""
        for delta in self.deltas or ():
            for baskets in delta:
                baskets.rows = Rows.join([baskets.rows])

    def drop_deltas(self) -> None:
        """Give up the steps, and keep only which segments have changed."""
        self.deltas = None

    def has_changed(self, segment: str | None) -> bool:
        """Whether a basket of this segment, or with None any basket, came or went."""
        return segment in self._changed
