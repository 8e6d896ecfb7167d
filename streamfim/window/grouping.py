"""Kernels that turn events into baskets: dropping an event's repeated items, and uniting the events of an order."""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import row
from streamfim.mining.intrinsics import unsigned
from streamfim.mining.jit import kernel

_AS_BOUGHT = 0  # the columns of `last_order`
_AS_MINED = 1


class Unions(NamedTuple):
    """By order: its basket, how many of its own items were kept and ignored, and whether it is not its first event."""

    baskets: Rows
    kept: Array
    ignored: Array
    differs: Array


def distinct_rows(rows: Rows, new_items: Array) -> Rows:
    """The rows without repeats, and with each item replaced by `new_items[item]`."""
    bounds = np.zeros(rows.size + 1, np.int64)
    distinct = Rows(bounds[:-1], bounds[1:], np.empty(int(rows.lengths.sum()), np.int32))
    _copy_distinct(rows, new_items, np.full(len(new_items), -1, np.int32), distinct)
    return distinct


def unite(events: Rows, order_starts: Array, mined_as: Rows) -> Unions:
    """Make a basket of each order's events, with each item replaced by those that it is `mined_as`."""
    orders = len(order_starts)
    bounds = np.zeros(orders + 1, np.int64)
    most_items = int(events.lengths.sum() * mined_as.lengths.max(initial=0))
    baskets = Rows(bounds[:-1], bounds[1:], np.empty(most_items + 1, np.int32))
    unions = Unions(baskets, np.empty(orders, np.int64), np.empty(orders, np.int64), np.empty(orders, bool))
    _unite(events, np.append(order_starts, events.size), mined_as, np.full((mined_as.size, 2), -1), unions)
    return unions


@kernel
def _copy_distinct(rows: Rows, new_items: Array, last_row: Array, distinct: Rows) -> None:
    end = 0
    for index in range(len(rows.starts)):
        for item in row(rows, index):
            if last_row[unsigned(item)] != index:
                last_row[unsigned(item)] = index
                distinct.items[unsigned(end)] = new_items[unsigned(item)]
                end += 1
        distinct.ends[index] = end


@kernel
def _unite(events: Rows, order_bounds: Array, mined_as: Rows, last_order: Array, unions: Unions) -> None:
    """An order's events lie between two neighbours in `order_bounds`. `last_order` starts as -1."""
    items = unions.baskets.items
    end = 0
    for order in range(len(order_bounds) - 1):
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
                        items[unsigned(end)] = stand_in
                        end += last_order[unsigned(stand_in), _AS_MINED] != order
                        last_order[unsigned(stand_in), _AS_MINED] = order
        unions.baskets.ends[order] = end
        unions.kept[order] = kept
        unions.ignored[order] = ignored
        unions.differs[order] = differs
