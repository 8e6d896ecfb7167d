"""From the lists, times and ids that a Python caller gives to encoded events."""

from collections.abc import Iterable
from datetime import tzinfo
from typing import Any

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_AHEAD_MS
from streamfim.core.rows import Array
from streamfim.core.text import one_or_many, to_name
from streamfim.core.times import now_ms, parse_instant
from streamfim.formats.encoded_events import EncodedEvents, EventMetadata, hash_ids, numbered
from streamfim.mining.baskets import Baskets
from streamfim.mining.encoding import encode


def purchases(baskets: Iterable[Iterable[Any]], time: Any, ids: Any, segment: Any, zone: tzinfo) -> EncodedEvents:
    """An event for each basket that is not empty. Raises InputError.

    `time` and `segment` are one value for all the baskets, or one for each. `ids` is None, or one for each.
    """
    events = _events(baskets, time, ids, segment, zone)
    return events.where(events.rows.lengths > 0)


def cancels(ids: Any, time: Any, segment: Any, zone: tzinfo) -> EncodedEvents:
    """An event that cancels each id. Raises InputError."""
    ids = one_or_many(ids)
    events = _events([[]] * len(ids), time, ids, segment, zone)
    if not events.metadata.ids.any(axis=1).all():
        raise InputError("ids: give one for each basket")
    events.metadata.cancels[:] = True
    return events


def _events(baskets: Iterable[Iterable[Any]], time: Any, ids: Any, segment: Any, zone: tzinfo) -> EncodedEvents:
    names, rows = (baskets.names, baskets.rows) if isinstance(baskets, Baskets) else encode(baskets)
    segment_numbers = {"": 0}
    metadata = EventMetadata(
        times=_for_each("time", _times(one_or_many(time), zone), rows.size),
        ids=np.zeros((rows.size, 2), np.uint64) if ids is None else hash_ids(_names(ids)),
        segments=_for_each("segment", numbered(_names(segment), segment_numbers), rows.size),
        cancels=np.zeros(rows.size, bool),
    )
    if len(metadata.ids) != rows.size:
        raise InputError("ids: give one for each basket")
    return EncodedEvents(names, list(segment_numbers), rows, np.arange(1, rows.size + 1), metadata)


def _names(values: Any) -> list[str]:
    return list(map(to_name, one_or_many(values)))


def _times(values: list[Any], zone: tzinfo) -> Array:
    try:
        instants = {value: _instant(value, zone) for value in set(values)}
    except (ValueError, TypeError) as error:
        raise InputError(f"time: {error}") from None
    if max(instants.values(), default=0) > now_ms() + MAX_AHEAD_MS:
        raise InputError("time: it is more than 26 hours ahead")
    return np.array([instants[value] for value in values], np.int64)


def _instant(value: Any, zone: tzinfo) -> int:
    if value != value:  # NaN or NaT
        raise ValueError("one is missing")
    if isinstance(value, np.datetime64):
        return int(value.astype("datetime64[ms]").astype(np.int64))
    return parse_instant(value, zone)


def _for_each(argument: str, values: Array, size: int) -> Array:
    if len(values) not in (1, size):
        raise InputError(f"{argument}: give one value, or one for each basket")
    return values if len(values) == size else np.repeat(values, size)
