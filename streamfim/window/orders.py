"""From the events of some ids to their baskets. This is the one definition of a basket:

take the events whose time is in the window, and group them into orders by id and segment;
drop the orders that are cancelled; an order's basket is the union of its items; drop empty baskets
"""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.window.bounds import TimeRange
from streamfim.window.event_log import EventLog, SameIds
from streamfim.window.grouping import Unions, unite

# Flags that an order can have.
HAD_IGNORED_ITEMS = 1
TOO_LARGE = 2
ID_REUSED = 4
FLAG_COMBINATIONS = 8

_REUSE_MS = 12 * 3_600_000  # an order's lines come closer together than this
_SEGMENT_BITS = 32  # an order's key is its id's number, and then its segment's


class Orders(NamedTuple):
    """The events that count, order by order."""

    events: Array
    starts: Array  # where each order's events start


class OrderBaskets(NamedTuple):
    """The basket of each order. One that is left out has an empty row."""

    first_events: Array
    rows: Rows
    flags: Array


def group_orders(log: EventLog, candidates: SameIds, bounds: TimeRange, cancels_until: int) -> Orders:
    """The orders that are not cancelled, with their events inside the bounds."""
    times = log.times[candidates.events]
    ends = np.where(log.cancels[candidates.events], max(cancels_until, bounds.end), bounds.end)
    is_inside = (times >= bounds.start) & (times < ends)
    events = candidates.events[is_inside]
    keys = candidates.id_numbers[is_inside] << _SEGMENT_BITS | log.segments[events]
    cancelled = keys[log.cancels[events]]
    if len(cancelled):
        keys_without_segment = keys >> _SEGMENT_BITS << _SEGMENT_BITS
        stands = ~np.isin(keys, cancelled) & ~np.isin(keys_without_segment, cancelled)
        events = events[stands]
        keys = keys[stands]
    by_order = np.argsort(keys, kind="stable")
    return Orders(events[by_order], np.flatnonzero(np.diff(keys[by_order], prepend=-1)))


def baskets_of(log: EventLog, orders: Orders) -> OrderBaskets:
    """Each order's basket, as it is mined. A basket that differs from its first event is added to the log's arena."""
    rows = log.rows(orders.events)
    sizes = rows.lengths
    flags = np.zeros(len(orders.starts), np.uint8)
    if len(orders.starts) < len(orders.events) or log.item_mapper.changes_items:
        unions = _unite(log, rows, orders)
        rows = Rows(unions.starts, unions.ends, log.arena)
        sizes = unions.kept
        flags[unions.ignored > 0] |= HAD_IGNORED_ITEMS
        flags[_durations(log, orders) > _REUSE_MS] |= ID_REUSED
    max_size = log.item_mapper.settings.max_basket_size
    if max_size:
        is_too_large = sizes > max_size
        flags[is_too_large] |= TOO_LARGE
        rows.ends[is_too_large] = rows.starts[is_too_large]
    return OrderBaskets(orders.events[orders.starts], rows, flags)


def _unite(log: EventLog, rows: Rows, orders: Orders) -> Unions:
    mined_as = log.vocabulary.mined_as
    log.reserve(int(rows.lengths.sum() * mined_as.lengths.max(initial=0)))
    unions = Unions(*(np.empty(len(orders.starts), np.int64) for _ in Unions._fields))
    order_bounds = np.append(orders.starts, len(orders.events))
    last_order = np.full((mined_as.size, 2), -1)
    log.arena_end = unite(rows._replace(items=log.arena), order_bounds, mined_as, last_order, log.arena_end, unions)
    return unions


def _durations(log: EventLog, orders: Orders) -> Array:
    times = log.times[orders.events]
    durations: Array = np.maximum.reduceat(times, orders.starts) - np.minimum.reduceat(times, orders.starts)
    return durations
