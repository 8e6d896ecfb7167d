"""The figures of a window that need no look at its baskets. Those of several shards add up."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.window.baskets import (
    FLAG_COMBINATIONS,
    GROWN_LATE,
    HAD_IGNORED_ITEMS,
    HAS_CUSTOMER,
    JOINED_LATE,
    TOO_LARGE,
)
from streamfim.window.reused_ids import refuse_reuse, reuse_warnings
from streamfim.window.warnings import WindowWarning


class LeftOut(NamedTuple):
    """How many orders the basket settings have touched."""

    with_ignored_items: int
    too_large: int


class Census(NamedTuple):
    """How many baskets a window has, and how many orders have each combination of flags."""

    size: int
    segment_sizes: dict[str, int]  # of the segments that have a basket
    flag_counts: Array

    @classmethod
    def total(cls, parts: Sequence["Census"]) -> "Census":
        """The census of all the parts together."""
        segment_sizes: Counter[str] = Counter()
        for part in parts:
            segment_sizes.update(part.segment_sizes)
        flag_counts = np.sum([part.flag_counts for part in parts], axis=0)
        return cls(sum(part.size for part in parts), dict(segment_sizes), flag_counts)

    def segments(self) -> list[str]:
        """The segments that have a basket, the largest first."""
        return sorted(self.segment_sizes, key=lambda name: (-self.segment_sizes[name], name))

    def size_of(self, segment: str | None) -> int:
        """The number of baskets of one segment, or with None of all."""
        return self.size if segment is None else self.segment_sizes.get(segment, 0)

    def has_customers(self) -> bool:
        """Whether any basket's customer is known."""
        return self._count_flag(HAS_CUSTOMER) > 0

    def left_out(self) -> LeftOut:
        """What --ignore-item and --max-basket-size have done."""
        return LeftOut(self._count_flag(HAD_IGNORED_ITEMS), self._count_flag(TOO_LARGE))

    def warnings(self) -> list[WindowWarning]:
        """What is suspicious about the events' ids."""
        return reuse_warnings(self._count_flag(JOINED_LATE), self.size)

    def refuse_reused_ids(self) -> None:
        """Raise InputError if most ids seem to stand for another order each day."""
        refuse_reuse(self._count_flag(GROWN_LATE), self.size + self._count_flag(TOO_LARGE))

    def _count_flag(self, flag: int) -> int:
        has_flag = np.arange(FLAG_COMBINATIONS) & flag > 0
        return int(self.flag_counts[has_flag].sum())
