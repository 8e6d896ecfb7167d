"""Turning columns of events back into the plain JSON events that `send` writes."""

from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple

import msgspec
import numpy as np

from streamfim.core.events import NO_TIME, Events
from streamfim.core.times import format_instant
from streamfim.core.versions import NO_VERSION, version_number


class PlainEvent(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One event as `streamfim send` writes it. A field that has its default is left out of the JSON."""

    id: str | None = None
    line: str | None = None
    version: int | str | None = None
    time: str | None = None
    items: list[str] | None = None  # empty in a delete
    segment: str | None = None
    customer: str | None = None
    cancel: bool = False


class _Heading(NamedTuple):
    """All of an event but its items."""

    id: str
    line: str
    version: int
    time_ms: int
    segment: str
    customer: str
    is_cancel: bool


def to_plain_events(events: Events) -> Iterator[PlainEvent]:
    """Convert events that all have a time, in their order.

    Neighbouring events of one order that differ only in their items become one event, which gives the same baskets.
    """
    item_lists = events.rows.lists(np.array(events.names, object))
    for heading, neighbours in groupby(zip(_headings(events), item_lists, strict=True), key=itemgetter(0)):
        baskets = [items for _, items in neighbours]
        if heading.id:  # without an id, each line is a basket of its own
            baskets = [list(chain.from_iterable(baskets))]
        for items in baskets:
            yield PlainEvent(
                id=heading.id or None,
                line=heading.line or None,
                version=None if heading.version == NO_VERSION else version_number(heading.version),
                time=None if heading.time_ms == NO_TIME else format_instant(heading.time_ms),
                items=None if heading.is_cancel else list(dict.fromkeys(items)),
                segment=heading.segment or None,
                customer=heading.customer or None,
                cancel=heading.is_cancel,
            )


def flags_to_read(events: Events) -> list[str]:
    """Return the flags without which a reader of these events would pass over their versions and lines."""
    flags = []
    if events.versions is not None and (events.versions != NO_VERSION).any():
        flags.append("--version-field version")
    if any(events.lines or ()):
        flags.append("--line-field line")
    return flags


def _headings(events: Events) -> Iterator[_Heading]:
    lines = events.lines or [""] * len(events)
    versions = np.full(len(events), NO_VERSION) if events.versions is None else events.versions
    times = events.times
    if events.undated is not None:  # with a time, a cancel or delete could leave the window before its order
        takes_back = events.cancels | (events.rows.lengths == 0)
        times = np.where(events.undated & takes_back, NO_TIME, times)
    customers = events.customers or [""] * len(events)
    cancels = events.cancels.tolist()
    return map(_Heading, events.ids, lines, versions.tolist(), times.tolist(), events.segments, customers, cancels)
