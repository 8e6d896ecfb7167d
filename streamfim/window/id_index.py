"""Finding the events that share an id.

The events with one id form a ring: `event + next_with_id[event]` is another of them, and following that leads through
all of them and back. An event without an id is a ring of one.

A hash table with linear probing leads from an id to its ring. An entry holds 31 bits of the id, its tag, and below
them one event of the ring plus 1; a free entry is 0. The tag alone says where an entry belongs, and those places rise
with it. So probing, deleting and resizing seldom look at an event, and resizing runs through both tables in order.
"""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.mining.intrinsics import prefetch, unsigned
from streamfim.mining.jit import helper, kernel
from streamfim.window.columns import ColumnSet

_TAG_BITS = 31
_EVENT_BITS = 32
_EVENT_MASK = (1 << _EVENT_BITS) - 1
_PREFETCH_DISTANCE = 16  # events
_FULLEST = 3 / 4
_EMPTIEST = 1 / 8


class SameIds(NamedTuple):
    """Events listed id by id."""

    events: Array
    id_numbers: Array  # equal for the events of one id, and rising


class IdIndex:
    """Holds the hashed id of each event of the log. It takes no memory until an event has one."""

    def __init__(self, columns: ColumnSet) -> None:
        self.ids = columns.add((np.uint64, 2))
        self._columns = columns
        self._next_with_id = columns.add(np.int32)  # as a distance, so that zeros are rings of one
        self._marks = columns.add(bool)  # all false, but inside a kernel
        self._table = np.zeros(0, np.int64)
        self._entries = 0

    def add(self, events: Array, ids: Array) -> None:
        """Give new events their ids."""
        if ids.any():
            self._fit_table(self._entries + len(events))
            ids = np.require(ids, np.uint64, ["C", "A", "W"])  # any other layout would be compiled for again
            self._entries += _link(events, ids, self.ids.writable(), self._table, self._next_with_id.writable())

    def remove(self, events: Array) -> None:
        """Forget these events, each of which is given once."""
        if self._entries:
            rings = self._next_with_id.writable()
            self._entries -= _unlink(events, self.ids.values, self._table, rings, self._marks.values)

    def with_same_ids(self, events: Array) -> SameIds:
        """These events, each of which is given once, and all that share an id with one of them."""
        if not self._entries:
            return SameIds(events, np.arange(len(events)))
        members = np.empty(self._columns.size, np.int64)
        id_numbers = np.empty(self._columns.size, np.int64)
        size = _list_rings(events, self._next_with_id.values, self._marks.values, members, id_numbers)
        return SameIds(members[:size], id_numbers[:size])

    def _fit_table(self, entries: int) -> None:
        """Resize the table to be half full, unless it suits so many entries. A steady window leaves it as it is."""
        if not _EMPTIEST * len(self._table) <= entries <= _FULLEST * len(self._table):
            table = np.zeros(2 * entries, np.int64)
            _rehash(self._table, table)
            self._table = table


@helper
def _tag(ids: Array, event: int) -> int:
    return np.int64(ids[event, 0] >> unsigned(64 - _TAG_BITS))  # type: ignore[return-value]


@helper
def _home(table: Array, tag: int) -> int:
    """The place at which the search for a tag starts."""
    return tag * len(table) >> _TAG_BITS


@helper
def _after(table: Array, place: int) -> int:
    return place + 1 if place + 1 < len(table) else 0


@helper
def _find(table: Array, ids: Array, event: int) -> int:
    """The place of the entry for an event's id, or the free place where it belongs."""
    tag = _tag(ids, event)
    place = _home(table, tag)
    while table[place]:
        if table[place] >> _EVENT_BITS == tag:
            other = (table[place] & _EVENT_MASK) - 1
            if ids[other, 0] == ids[event, 0] and ids[other, 1] == ids[event, 1]:
                break
        place = _after(table, place)
    return place


@helper
def _delete(table: Array, hole: int) -> None:
    """Free a place, and move back the entries that were found only by passing it (Knuth's Algorithm R)."""
    place = _after(table, hole)
    while table[place]:
        home = _home(table, table[place] >> _EVENT_BITS)
        stays = hole < home <= place if hole < place else home <= place or hole < home
        if not stays:
            table[hole] = table[place]
            hole = place
        place = _after(table, place)
    table[hole] = 0


@helper
def _prefetch_entry(table: Array, ids: Array, events: Array, index: int) -> None:
    later_event = events[min(index + _PREFETCH_DISTANCE, len(events) - 1)]
    prefetch(table, _home(table, _tag(ids, later_event)))


@kernel
def _link(events: Array, their_ids: Array, ids: Array, table: Array, next_with_id: Array) -> int:
    """Give each new event its id, and join it to that id's ring. Returns the number of new ids."""
    for index, event in enumerate(events):
        ids[event, 0] = their_ids[index, 0]
        ids[event, 1] = their_ids[index, 1]
    new_ids = 0
    for index, event in enumerate(events):
        _prefetch_entry(table, ids, events, index)
        if ids[event, 0] | ids[event, 1]:
            place = _find(table, ids, event)
            if table[place]:
                other = (table[place] & _EVENT_MASK) - 1
                next_with_id[event] = other + next_with_id[other] - event
                next_with_id[other] = event - other
            else:
                table[place] = _tag(ids, event) << _EVENT_BITS | event + 1
                new_ids += 1
    return new_ids


@kernel
def _unlink(events: Array, ids: Array, table: Array, next_with_id: Array, is_leaving: Array) -> int:
    """Take the events' ids away, with one walk round each ring. Returns the number of ids that have no event left."""
    gone_ids = 0
    for event in events:
        is_leaving[event] = ids[event, 0] | ids[event, 1] != 0
    for index, event in enumerate(events):
        _prefetch_entry(table, ids, events, index)
        if is_leaving[event]:
            place = _find(table, ids, event)
            survivor = _close_ring(event, next_with_id, is_leaving)
            if survivor >= 0:
                table[place] = _tag(ids, event) << _EVENT_BITS | survivor + 1
            else:
                _delete(table, place)
                gone_ids += 1
    for event in events:
        ids[event, 0] = 0
        ids[event, 1] = 0
    return gone_ids


@helper
def _close_ring(event: int, next_with_id: Array, is_leaving: Array) -> int:
    """Take all that are leaving out of an event's ring, and unmark them. Returns one that stays, or -1."""
    first = -1
    last = -1
    member = event
    while True:
        following = member + next_with_id[member]
        next_with_id[member] = 0
        if is_leaving[member]:
            is_leaving[member] = False
        elif first < 0:
            first = last = member
        else:
            next_with_id[last] = member - last
            next_with_id[member] = first - member
            last = member
        member = following
        if member == event:
            return first


@kernel
def _rehash(old_table: Array, table: Array) -> None:
    for entry in old_table:
        if entry:
            place = _home(table, entry >> _EVENT_BITS)
            while table[place]:
                place = _after(table, place)
            table[place] = entry


@kernel
def _list_rings(events: Array, next_with_id: Array, is_listed: Array, members: Array, id_numbers: Array) -> int:
    """List, ring by ring, every event that shares an id with one of `events`. Returns how many there are."""
    size = 0
    for id_number, event in enumerate(events):
        member = event
        while not is_listed[member]:
            is_listed[member] = True
            members[size] = member
            id_numbers[size] = id_number
            size += 1
            member += next_with_id[member]
    for member in members[:size]:
        is_listed[member] = False
    return size
