"""From the lists, times and ids that a Python caller gives to encoded events."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.events import Events
from streamfim.core.limits import MAX_AHEAD_MS
from streamfim.core.rows import Array
from streamfim.core.text import NO_VALUE_WORDS, one_or_many, to_name
from streamfim.core.times import parse_instant
from streamfim.core.versions import NO_VERSION, to_version
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.mining.baskets import Baskets
from streamfim.mining.encoding import encode


@dataclass(frozen=True)
class EventArguments:
    """What a caller says of some events besides their items. Each is None, one value for all, or one for each."""

    zone: tzinfo
    now: int  # the time of events that are given none
    time: Any = None
    ids: Any = None  # never one for all
    segment: Any = None
    version: Any = None
    line: Any = None
    customer: Any = None


def purchases(baskets: Iterable[Iterable[Any]], arguments: EventArguments) -> EncodedEvents:
    """An event for each basket, except one that is empty and has no version. Raises InputError."""
    events = _events(baskets, arguments)
    keep = events.rows.lengths > 0
    if events.versions is not None:
        keep |= events.versions != NO_VERSION
    return EncodedEvents.of_events(events).where(keep)


def cancels(arguments: EventArguments) -> EncodedEvents:
    """An event that cancels each id of a list. Raises InputError."""
    events = _events([[]] * len(arguments.ids), arguments)
    if not all(events.ids):
        raise InputError("ids: give one for each basket")
    events.cancels[:] = True
    return EncodedEvents.of_events(events)


def _events(baskets: Iterable[Iterable[Any]], arguments: EventArguments) -> Events:
    names, rows = (baskets.names, baskets.rows) if isinstance(baskets, Baskets) else encode(baskets)
    size = rows.size
    ids = [""] * size if arguments.ids is None else _ids(arguments.ids)
    if len(ids) != size:
        raise InputError("ids: give one for each basket")
    return Events(
        names=list(names),
        rows=rows,
        offsets=np.arange(1, size + 1),
        times=_times(arguments, size),
        ids=ids,
        segments=_names("segment", arguments.segment, size),
        cancels=np.zeros(size, bool),
        versions=None if arguments.version is None else _versions(arguments, size),
        lines=None if arguments.line is None else _names("line", arguments.line, size),
        undated=np.full(size, arguments.time is None),
        customers=None if arguments.customer is None else _names("customer", arguments.customer, size),
    )


def _ids(values: Any) -> list[str]:
    return ["" if name in NO_VALUE_WORDS else name for name in map(to_name, one_or_many(values))]


def _names(argument: str, values: Any, size: int) -> list[str]:
    names = list(map(to_name, _one_or_each(argument, values, size)))
    return names if len(names) == size else names * size


def _versions(arguments: EventArguments, size: int) -> Array:
    values = _one_or_each("version", arguments.version, size)
    versions = np.array([to_version(value, arguments.zone) for value in values], np.int64)
    return np.broadcast_to(versions, size)


def _times(arguments: EventArguments, size: int) -> Array:
    if arguments.time is None:
        return np.full(size, arguments.now)
    values = _one_or_each("time", arguments.time, size)
    try:
        instants = {value: _instant(value, arguments.zone) for value in set(values)}
    except (ValueError, TypeError) as error:
        raise InputError(f"time: {error}") from None
    if max(instants.values(), default=0) > arguments.now + MAX_AHEAD_MS:
        raise InputError("time: it is more than 26 hours ahead")
    return np.broadcast_to(np.array([instants[value] for value in values], np.int64), size)


def _instant(value: Any, zone: tzinfo) -> int:
    if value != value:  # NaN or NaT
        raise ValueError("one is missing")
    if isinstance(value, np.datetime64):
        return int(value.astype("datetime64[ms]").astype(np.int64))
    return parse_instant(value, zone)


def _one_or_each(argument: str, given: Any, size: int) -> list[Any]:
    values = one_or_many(given)
    if len(values) not in (1, size):
        raise InputError(f"{argument}: give one value, or one for each basket")
    return values
