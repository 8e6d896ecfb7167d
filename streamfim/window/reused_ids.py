"""Noticing ids that stand for another order each day, as a till's receipt numbers do."""

from typing import NamedTuple

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.rows import Array
from streamfim.core.text import counted
from streamfim.core.times import FOREVER
from streamfim.core.versions import NO_VERSION
from streamfim.window.event_log import EventLog
from streamfim.window.orders import Orders
from streamfim.window.warnings import WindowWarning

_REUSE_MS = 12 * 3_600_000  # an order's lines come closer together than this
_FEWEST_TO_WARN = 10
_SHARE_TO_WARN = 0.2
_FEWEST_TO_REFUSE = 20
_SHARE_TO_REFUSE = 0.5  # no shop amends more of its orders than this on a later day
_ADVICE = (
    "If ids start again each day, add the date with a second --id-field; "
    "if they identify no basket, give --id-field none"
)


class LateOrders(NamedTuple):
    """Orders by their positions, of which some may be listed twice."""

    joined: Array  # by a purchase over 12 hours after they began
    grown: Array  # by a new item in such a purchase; the same items again may be a retry or a backfill


def find_late_orders(log: EventLog, orders: Orders) -> LateOrders:
    """Find the orders whose id may have been used again. A later version is an edit, and no sign of that."""
    events = orders.events
    sizes = np.diff(orders.starts, append=len(events))
    owners = np.repeat(np.arange(len(sizes)), sizes)
    times = log.times[events]
    is_plain = log.versions[events] == NO_VERSION
    began = np.minimum.reduceat(np.where(is_plain, times, FOREVER), orders.starts)
    is_late = is_plain & (times - began[owners] > _REUSE_MS)
    joined = owners[is_late]
    if not len(joined):
        return LateOrders(joined, joined)
    name_count = len(log.vocabulary.names)

    def order_item_pairs(which: Array) -> Array:
        rows = log.rows[events[which]]
        pairs: Array = np.repeat(owners[which], rows.lengths) * name_count + rows.flat()
        return pairs

    is_early = ~is_late & np.isin(owners, joined)
    gained = np.setdiff1d(order_item_pairs(is_late), order_item_pairs(is_early))
    return LateOrders(joined, gained // name_count)


def reuse_warnings(reused: int, baskets: int) -> list[WindowWarning]:
    """Warn if many of a window's orders have been joined late."""
    if reused < max(_FEWEST_TO_WARN, _SHARE_TO_WARN * baskets):
        return []
    return [WindowWarning("reused ids", f"{_describe(reused)}. {_ADVICE}.")]


def refuse_reuse(reused: int, baskets: int) -> None:
    """Raise InputError if most of a window's orders have grown late, so that its rules would be those of mixtures."""
    if reused >= _FEWEST_TO_REFUSE and reused > _SHARE_TO_REFUSE * baskets:
        raise InputError(
            f"{_describe(reused)}, so most baskets would mix several orders. {_ADVICE}. A stream that has stored "
            "them needs a `reset` as well. If orders really do gain items days later, give --trust-ids"
        )


def _describe(reused: int) -> str:
    return f"{counted(reused, 'id')} each join events that are over 12 hours apart"
