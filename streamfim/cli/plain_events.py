"""Turning columns of events back into the plain JSON events that a worker reads with no field flags."""

from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter

import msgspec
import numpy as np

from streamfim.core.events import Events
from streamfim.core.times import format_instant


class PlainEvent(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One event as `streamfim send` writes it. A field that has its default is left out of the JSON."""

    id: str | None = None
    time: str
    items: list[str] = []
    segment: str | None = None
    cancel: bool = False


def to_plain_events(events: Events) -> Iterator[PlainEvent]:
    """Convert events, in their order.

    Neighbouring lines of one order that have the same time become one event, which gives the same baskets.
    """
    keys = zip(events.ids, events.segments, events.times.tolist(), events.cancels.tolist(), strict=True)
    item_lists = events.rows.lists(np.array(events.names, object))
    lines = zip(keys, item_lists, strict=True)
    for (order_id, segment, time_ms, is_cancel), neighbours in groupby(lines, key=itemgetter(0)):
        baskets = [items for _, items in neighbours]
        if order_id:  # without an id, each line is a basket of its own
            baskets = [list(chain.from_iterable(baskets))]
        for items in baskets:
            yield PlainEvent(
                id=order_id or None,
                time=format_instant(time_ms),
                items=list(dict.fromkeys(items)),
                segment=segment or None,
                cancel=is_cancel,
            )
