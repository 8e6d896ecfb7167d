"""From orders to their baskets, as the basket settings shape them."""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.core.times import DAY_MS
from streamfim.window.event_log import EventLog
from streamfim.window.grouping import unite
from streamfim.window.orders import Orders
from streamfim.window.reused_ids import find_late_orders

# Flags that an order can have.
HAS_BASKET = 1  # it is neither empty nor left out
UNITED = 2  # it has a basket, which is not just its first event's row
HAD_IGNORED_ITEMS = 4
TOO_LARGE = 8
JOINED_LATE = 16
GROWN_LATE = 32
HAS_CUSTOMER = 64
FLAG_COMBINATIONS = 128


class OrderBaskets(NamedTuple):
    """What is known of each order, and the baskets of those that have the flag UNITED."""

    first_events: Array
    segments: Array
    flags: Array
    united: Rows
    customers: Array  # hashed; of an order's events that name different ones, any one counts
    days: Array  # of each order's earliest purchase, counted from 1970 in UTC


def baskets_of(log: EventLog, orders: Orders) -> OrderBaskets:
    """Each order's basket, as it is mined."""
    rows = log.rows[orders.events]
    sizes = rows.lengths
    flags = np.zeros(len(orders.starts), np.uint8)
    joins_events = len(orders.starts) < len(orders.events)
    if joins_events:
        late = find_late_orders(log, orders)
        flags[late.joined] |= JOINED_LATE
        flags[late.grown] |= GROWN_LATE
    is_united = np.zeros(len(flags), bool)
    if joins_events or log.item_mapper.changes_items:
        rows, sizes, ignored, is_united = unite(rows, orders.starts, log.vocabulary.mined_as)
        flags[ignored > 0] |= HAD_IGNORED_ITEMS
    has_basket = sizes > 0
    max_size = log.item_mapper.settings.max_basket_size
    if max_size:
        flags[sizes > max_size] |= TOO_LARGE
        has_basket &= sizes <= max_size
    is_united &= has_basket
    flags |= has_basket * np.uint8(HAS_BASKET) | is_united * np.uint8(UNITED)
    united = rows.take(is_united) if is_united.any() else Rows.from_lists([])  # no view may keep the arena from growing
    customers = np.maximum.reduceat(log.customers[orders.events], orders.starts)
    flags[has_basket & (customers > 0)] |= HAS_CUSTOMER
    days = np.minimum.reduceat(log.times[orders.events], orders.starts) // DAY_MS
    return OrderBaskets(orders.events[orders.starts], orders.segments, flags, united, customers, days)
