"""Kernels that turn events into baskets: finding the events of one order, and uniting their items.

The events with one id form a circular list: `next_with_id[event]` is another of them, and following
it leads through all of them and back. An event without an id is a list of one.
"""

from typing import NamedTuple

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import row
from streamfim.mining.intrinsics import prefetch, unsigned
from streamfim.mining.jit import kernel

_PREFETCH_DISTANCE = 8  # events
_AS_BOUGHT = 0  # the columns of `last_order`
_AS_MINED = 1


class Unions(NamedTuple):
    """By order: where its basket lies in the arena, and how many of its own items were kept and ignored."""

    starts: Array
    ends: Array
    kept: Array
    ignored: Array


@kernel
def link_ids(ids: Array, first: int, last: int, table: Array, next_with_id: Array) -> None:
    """Join each event from `first` up to `last` to the list of events with its id.

    `table` is a hash table with linear probing. It holds one event of each list, plus 1, and 0 where it is free.
    """
    mask = unsigned(len(table) - 1)
    for event in range(first, last):
        next_with_id[event] = event
        if ids[event, 0] | ids[event, 1]:
            prefetch(table, ids[min(event + _PREFETCH_DISTANCE, last - 1), 0] & mask)
            slot = ids[event, 0] & mask
            other = table[slot] - 1
            while other >= 0 and (ids[other, 0] != ids[event, 0] or ids[other, 1] != ids[event, 1]):
                slot = (slot + unsigned(1)) & mask
                other = table[slot] - 1
            if other < 0:
                table[slot] = event + 1
            else:
                next_with_id[event] = next_with_id[other]
                next_with_id[other] = event


@kernel
def list_same_ids(events: Array, next_with_id: Array, visited: Array, members: Array, id_numbers: Array) -> int:
    """List, id by id, every event that shares an id with one of `events`. Returns how many there are.

    `visited` is all false, before and after.
    """
    size = 0
    for id_number, event in enumerate(events):
        member = event
        while not visited[member]:
            visited[member] = True
            members[size] = member
            id_numbers[size] = id_number
            size += 1
            member = next_with_id[member]
    for member in members[:size]:
        visited[member] = False
    return size


@kernel
def copy_rows(rows: Rows, new_items: Array, last_row: Array, arena: Array, end: int, ends: Array) -> None:
    """Append the rows to the arena at `end`, renumbered and without repeats. `last_row` starts as -1."""
    for index in range(len(ends)):
        for item in row(rows, index):
            if last_row[unsigned(item)] != index:
                last_row[unsigned(item)] = index
                arena[unsigned(end)] = new_items[unsigned(item)]
                end += 1
        ends[index] = end


@kernel
def unite(events: Rows, order_bounds: Array, mined_as: Rows, last_order: Array, end: int, unions: Unions) -> int:
    """Make a basket of each order's events, with each item replaced by those that it is `mined_as`.

    An order's events lie between two neighbours in `order_bounds`. Its basket is appended to the events' arena at
    `end`, unless it equals the first event. Returns the arena's new end. `last_order` starts as -1.
    """
    arena = events.items
    for order in range(len(order_bounds) - 1):
        start = end
        first = order_bounds[order]
        kept = 0
        ignored = 0
        differs = False
        for event in range(first, order_bounds[order + 1]):
            for item in row(events, event):
                if last_order[unsigned(item), _AS_BOUGHT] != order:
                    last_order[unsigned(item), _AS_BOUGHT] = order
                    stand_ins = row(mined_as, item)
                    kept += len(stand_ins) > 0
                    ignored += len(stand_ins) == 0
                    differs |= event != first or len(stand_ins) != 1 or stand_ins[0] != item
                    for stand_in in stand_ins:
                        arena[unsigned(end)] = stand_in
                        end += last_order[unsigned(stand_in), _AS_MINED] != order
                        last_order[unsigned(stand_in), _AS_MINED] = order
        unions.kept[order] = kept
        unions.ignored[order] = ignored
        if differs:
            unions.starts[order] = start
            unions.ends[order] = end
        else:
            unions.starts[order] = events.starts[first]
            unions.ends[order] = events.ends[first]
            end = start
    return end
