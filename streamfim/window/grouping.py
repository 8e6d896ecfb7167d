"""Kernels that turn events into baskets: finding the events of one id, and uniting their items."""

from typing import NamedTuple

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import row
from streamfim.mining.intrinsics import prefetch, unsigned
from streamfim.mining.jit import kernel


class Unions(NamedTuple):
    """By group: where its basket lies in the arena, and how many of its own items were kept and ignored."""

    starts: Array
    ends: Array
    kept: Array
    ignored: Array


@kernel
def link_ids(ids: Array, first: int, last: int, table: Array, rings: Array) -> None:
    """Join each of these events to the ring of events with its id. `table` holds one of each ring, plus 1."""
    mask = unsigned(len(table) - 1)
    for event in range(first, last):
        rings[event] = event
        if ids[event, 0] | ids[event, 1]:
            prefetch(table, ids[min(event + 8, last - 1), 0] & mask)
            slot = ids[event, 0] & mask
            other = table[slot] - 1
            while other >= 0 and (ids[other, 0] != ids[event, 0] or ids[other, 1] != ids[event, 1]):
                slot = (slot + unsigned(1)) & mask
                other = table[slot] - 1
            if other < 0:
                table[slot] = event + 1
            else:
                rings[event] = rings[other]
                rings[other] = event


@kernel
def walk_rings(events: Array, rings: Array, visited: Array, members: Array, ring_numbers: Array) -> int:
    """List, ring by ring, every event that shares a ring with one of `events`. Returns how many."""
    size = 0
    for number, event in enumerate(events):
        member = event
        while not visited[member]:
            visited[member] = True
            members[size] = member
            ring_numbers[size] = number
            size += 1
            member = rings[member]
    for member in members[:size]:
        visited[member] = False
    return size


@kernel
def copy_rows(rows: Rows, new_items: Array, last_row: Array, arena: Array, end: int, ends: Array) -> None:
    """Append the rows to the arena with their items renumbered and without repeats. `last_row` starts as -1."""
    for index in range(len(ends)):
        for item in row(rows, index):
            if last_row[unsigned(item)] != index:
                last_row[unsigned(item)] = index
                arena[unsigned(end)] = new_items[unsigned(item)]
                end += 1
        ends[index] = end


@kernel
def unite(events: Rows, groups: Array, meanings: Rows, last_group: Array, end: int, out: Unions) -> int:
    """Make a basket of each run of events between two `groups`, with each item replaced by its `meanings`.

    A basket is appended to the events' arena at `end`, unless it equals its group's first event.
    `last_group` starts as -1, in two columns: for items as they come, and as they are mined.
    """
    arena = events.items
    for group in range(len(groups) - 1):
        start = end
        kept = 0
        ignored = 0
        first = groups[group]
        changed = False
        for event in range(first, groups[group + 1]):
            for item in row(events, event):
                if last_group[unsigned(item), 0] != group:
                    last_group[unsigned(item), 0] = group
                    its_meanings = row(meanings, item)
                    kept += len(its_meanings) > 0
                    ignored += len(its_meanings) == 0
                    changed |= event != first or len(its_meanings) != 1 or its_meanings[0] != item
                    for meaning in its_meanings:
                        arena[unsigned(end)] = meaning
                        end += last_group[unsigned(meaning), 1] != group
                        last_group[unsigned(meaning), 1] = group
        out.starts[group] = start
        out.ends[group] = end
        out.kept[group] = kept
        out.ignored[group] = ignored
        if not changed:
            out.starts[group] = events.starts[first]
            out.ends[group] = events.ends[first]
            end = start
    return end
