"""The positions of the event log, in blocks: which of them are free, and which hold the events of some times.

An event keeps its position for as long as it lives. New events go into blocks that expiry has left partly or wholly
empty, so that one which outlives its neighbours holds on to nothing but its own position.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.core.times import FOREVER
from streamfim.formats.encoded_events import UNDATED
from streamfim.mining.jit import kernel
from streamfim.window.bounds import TimeRange
from streamfim.window.columns import ColumnSet, padded

RETRACTED = 8  # the kind of an event that the store no longer holds
FREE = 16  # the kind of a position without an event
_BLOCK = 1024  # positions
_WORTH_FILLING = 1 / 4  # the free share of a block; with less, too many blocks would mix old times with new


class _Summary(NamedTuple):
    """What each block holds."""

    events: Array
    turns: Array  # rising in the order in which the blocks were last filled
    oldest: Array
    newest: Array  # without undated events, whose times lie far ahead and never make one start or stop


class Blocks:
    """Gives out positions in a set of columns, which it resizes, and holds the time and kind at each."""

    def __init__(self, columns: ColumnSet) -> None:
        self.times = columns.add(np.int64)
        self.kinds = columns.add(np.uint8)
        self.size = 0  # events
        self._columns = columns
        self._summary = _Summary(*(np.zeros(0, np.int64) for _ in _Summary._fields))
        self._turn = 0  # that of the block that was filled last

    def add(self, times: Array, kinds: Array) -> Array:
        """Give at least one event a position. The positions rise for as long as nothing has been removed."""
        blocks = self._blocks_with_room(len(times))
        positions = _positions_in(blocks)
        events: Array = positions[self.kinds[positions] == FREE][: len(times)]
        self.times[events] = times
        self.kinds[events] = kinds
        self.size += len(events)
        self._summary.turns[blocks] = self._turn + 1 + np.arange(len(blocks))
        self._turn += len(blocks)
        self._summarise(blocks)
        return events

    def remove(self, events: Array) -> None:
        """Free these positions, each of which is given once."""
        self.kinds[events] = FREE
        self.size -= len(events)
        self._summarise(np.flatnonzero(np.bincount(events // _BLOCK)))
        in_use = np.flatnonzero(self._summary.events)
        self._resize(int(in_use[-1]) + 1 if len(in_use) else 0)

    def by_arrival(self, at_once: int) -> Iterator[Array]:
        """All positions, about so many at a time. Their events come roughly in the order of their arrival."""
        blocks = np.argsort(self._summary.turns)
        step = -(-at_once // _BLOCK)
        for first in range(0, len(blocks), step):
            yield _positions_in(blocks[first : first + step])

    def within(self, times: TimeRange) -> Array:
        """The events whose time is in the range, by rising position. Undated ones may be missed."""
        return self._search((self._summary.newest >= times.start) & (self._summary.oldest < times.end), times)

    def older_than(self, time: int) -> Array:
        """All the events from before a time."""
        return self._search(self._summary.oldest < time, TimeRange(np.iinfo(np.int64).min, time))

    def _search(self, may_hold: Array, times: TimeRange) -> Array:
        blocks = np.flatnonzero(may_hold)
        events = np.empty(len(blocks) * _BLOCK, np.int64)
        size = _find_times(blocks, _BLOCK, self.times.values, self.kinds.values, times.start, times.end, events)
        return events[:size]

    def _blocks_with_room(self, events: int) -> Array:
        """The fewest blocks that take so many events: that which was filled last, the lowest others, and new ones."""
        room = _BLOCK - self._summary.events
        is_last = self._summary.turns == self._turn
        is_worth_filling = (room >= _WORTH_FILLING * _BLOCK) & ~is_last
        blocks = np.concatenate([np.flatnonzero(is_last), np.flatnonzero(is_worth_filling)])
        lacking = events - int(room[blocks].sum())
        if lacking <= 0:
            return blocks[: np.searchsorted(np.cumsum(room[blocks]), events) + 1]
        new_blocks = len(room) + np.arange(-(-lacking // _BLOCK))
        self._resize(len(room) + len(new_blocks))
        self.kinds[len(room) * _BLOCK :] = FREE
        return np.concatenate([blocks, new_blocks])

    def _resize(self, blocks: int) -> None:
        if blocks != len(self._summary.events):
            self._summary = _Summary(*(padded(column, blocks)[:blocks] for column in self._summary))
            self._columns.resize(blocks * _BLOCK)

    def _summarise(self, blocks: Array) -> None:
        _summarise_blocks(blocks, _BLOCK, self.times.values, self.kinds.values, self._summary)


def _positions_in(blocks: Array) -> Array:
    positions: Array = blocks[:, None] * _BLOCK + np.arange(_BLOCK)
    return positions.ravel()


@kernel
def _summarise_blocks(blocks: Array, block_size: int, times: Array, kinds: Array, summary: _Summary) -> None:
    for block in blocks:
        events = 0
        oldest = FOREVER
        newest = -FOREVER
        block_times = times[block * block_size : (block + 1) * block_size]
        block_kinds = kinds[block * block_size : (block + 1) * block_size]
        for index in range(block_size):
            time = block_times[index]
            kind = block_kinds[index]
            events += kind != FREE
            oldest = min(oldest, FOREVER if kind == FREE else time)
            newest = max(newest, -FOREVER if kind & (FREE | UNDATED) else time)
        summary.events[block] = events
        summary.oldest[block] = oldest
        summary.newest[block] = newest


@kernel
def _find_times(blocks: Array, block_size: int, times: Array, kinds: Array, start: int, end: int, events: Array) -> int:
    size = 0
    for block in blocks:
        for event in range(block * block_size, (block + 1) * block_size):
            if start <= times[event] < end and kinds[event] != FREE:
                events[size] = event
                size += 1
    return size
