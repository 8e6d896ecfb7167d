"""One window's baskets by segment, so that no segment costs a pass over the window.

The slots of a segment's baskets form a doubly linked list. A link is a slot plus 1, or 0 at the end of the list.
"""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.mining.jit import kernel
from streamfim.window.columns import ColumnSet, padded


class _Lists(NamedTuple):
    firsts: Array  # by segment
    following: Array  # by slot
    preceding: Array


class SegmentIndex:
    """Knows the segment of each slot that has a basket. Segment 0, which is none, takes no memory and has no list."""

    def __init__(self, columns: ColumnSet) -> None:
        self.segments = columns.add(np.int32)  # by slot
        self.sizes = np.zeros(1, np.int64)  # by segment; segments beyond its end have no basket
        self._firsts = np.zeros(1, np.int32)
        self._following = columns.add(np.int32)
        self._preceding = columns.add(np.int32)

    def add(self, slots: Array, segments: Array) -> None:
        """Take note of the baskets that have been put into these slots."""
        self.segments[slots] = segments
        if segments.any():
            counts = np.bincount(segments, minlength=len(self.sizes))
            self.sizes = padded(self.sizes, len(counts)) + counts
            self._firsts = padded(self._firsts, len(counts))
            _insert(slots, segments, self._lists())

    def remove(self, slots: Array) -> None:
        """Take note that these slots have lost their baskets."""
        segments = self.segments[slots]
        if segments.any():
            self.sizes -= np.bincount(segments, minlength=len(self.sizes))
            _take_out(slots, segments, self._lists())

    def size_of(self, segment: int) -> int:
        """The number of baskets of a segment."""
        return int(self.sizes[segment]) if 0 < segment < len(self.sizes) else 0

    def slots_of(self, segment: int) -> Array:
        """The slots of a segment's baskets, the earliest filled first."""
        slots = np.empty(self.size_of(segment), np.int64)
        if len(slots):
            _walk(self._firsts[segment], self._following.values, slots)
        return slots

    def _lists(self) -> _Lists:
        return _Lists(self._firsts, self._following.writable(), self._preceding.writable())


@kernel
def _insert(slots: Array, segments: Array, lists: _Lists) -> None:
    for index, slot in enumerate(slots):
        segment = segments[index]
        if segment:
            first = lists.firsts[segment]
            lists.following[slot] = first
            lists.preceding[slot] = 0
            if first:
                lists.preceding[first - 1] = slot + 1
            lists.firsts[segment] = slot + 1


@kernel
def _take_out(slots: Array, segments: Array, lists: _Lists) -> None:
    for index, slot in enumerate(slots):
        segment = segments[index]
        if segment:
            following = lists.following[slot]
            preceding = lists.preceding[slot]
            if following:
                lists.preceding[following - 1] = preceding
            if preceding:
                lists.following[preceding - 1] = following
            else:
                lists.firsts[segment] = following


@kernel
def _walk(link: int, following: Array, slots: Array) -> None:
    for index in range(len(slots) - 1, -1, -1):
        slots[index] = link - 1
        link = following[link - 1]
