"""From orders to their baskets, as the basket settings shape them."""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.window.event_log import EventLog
from streamfim.window.grouping import Unions, unite
from streamfim.window.orders import Orders
from streamfim.window.reused_ids import find_late_orders

# Flags that an order can have.
HAD_IGNORED_ITEMS = 1
TOO_LARGE = 2
JOINED_LATE = 4
GROWN_LATE = 8
FLAG_COMBINATIONS = 16


class OrderBaskets(NamedTuple):
    """The basket of each order. One that is left out has an empty row."""

    first_events: Array
    rows: Rows
    segments: Array
    flags: Array


def baskets_of(log: EventLog, orders: Orders) -> OrderBaskets:
    """Each order's basket, as it is mined. A basket that differs from its first event is added to the log's arena."""
    rows = log.rows(orders.events)
    sizes = rows.lengths
    flags = np.zeros(len(orders.starts), np.uint8)
    joins_events = len(orders.starts) < len(orders.events)
    if joins_events:
        late = find_late_orders(log, orders)
        flags[late.joined] |= JOINED_LATE
        flags[late.grown] |= GROWN_LATE
    if joins_events or log.item_mapper.changes_items:
        unions = _unite(log, rows, orders)
        rows = Rows(unions.starts, unions.ends, log.arena)
        sizes = unions.kept
        flags[unions.ignored > 0] |= HAD_IGNORED_ITEMS
    max_size = log.item_mapper.settings.max_basket_size
    if max_size:
        is_too_large = sizes > max_size
        flags[is_too_large] |= TOO_LARGE
        rows.ends[is_too_large] = rows.starts[is_too_large]
    return OrderBaskets(orders.events[orders.starts], rows, orders.segments, flags)


def _unite(log: EventLog, rows: Rows, orders: Orders) -> Unions:
    mined_as = log.vocabulary.mined_as
    log.reserve(int(rows.lengths.sum() * mined_as.lengths.max(initial=0)))
    unions = Unions(*(np.empty(len(orders.starts), np.int64) for _ in Unions._fields))
    order_bounds = np.append(orders.starts, len(orders.events))
    last_order = np.full((mined_as.size, 2), -1)
    log.arena_end = unite(rows._replace(items=log.arena), order_bounds, mined_as, last_order, log.arena_end, unions)
    return unions
