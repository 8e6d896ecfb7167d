"""Holding a third party's batch to the contract of `Batch`, because the kernels that read it check no index."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.events import Batch, DroppedRecord, Events, Records
from streamfim.core.limits import MAX_EVENT_ITEMS
from streamfim.core.rows import Array, Rows, numbered
from streamfim.core.text import to_name


class MalformedBatchError(Exception):
    """A decoder's result breaks the contract. The message says how, and quotes no record."""


def checked_batch(batch: object, records: Records) -> Batch:
    """Return what a decoder made of the records, with each column in its exact type. Raises MalformedBatchError."""
    if not isinstance(batch, Batch) or not isinstance(batch.events, Events):
        raise MalformedBatchError("it is no Batch of Events")
    if batch.end != records.end:
        raise MalformedBatchError("its end is not that of the records")
    return Batch(
        events=_checked_events(batch.events, records),
        end=records.end,
        rejected=_checked_dropped(batch.rejected, records),
        skipped=_checked_dropped(batch.skipped, records),
    )


def _checked_events(events: Events, records: Records) -> Events:
    offsets = _array("offsets", events.offsets, np.int64)
    if not np.isin(offsets, records.offsets).all() or (np.diff(offsets) < 0).any():
        raise MalformedBatchError("its offsets are not those of the records, in order")
    size = len(offsets)
    rows = _checked_rows(events.rows, size, len(events.names))
    names, rows = _with_distinct_names(events.names, rows)
    return Events(
        names=names,
        rows=rows,
        offsets=offsets,
        times=_array("times", events.times, np.int64, size),
        ids=_texts("ids", events.ids, size),
        segments=_texts("segments", events.segments, size),
        cancels=_array("cancels", events.cancels, bool, size),
        versions=None if events.versions is None else _array("versions", events.versions, np.int64, size),
        lines=None if events.lines is None else _texts("lines", events.lines, size),
        undated=None if events.undated is None else _array("undated", events.undated, bool, size),
        customers=None if events.customers is None else _texts("customers", events.customers, size),
    )


def _checked_rows(rows: Rows, size: int, name_count: int) -> Rows:
    starts = _array("rows.starts", rows.starts, np.int64, size)
    ends = _array("rows.ends", rows.ends, np.int64, size)
    items = _array("rows.items", rows.items, np.int64)
    if ((starts < 0) | (ends < starts) | (ends > len(items))).any():
        raise MalformedBatchError("a row lies outside rows.items")
    lengths = ends - starts
    if (lengths > MAX_EVENT_ITEMS).any():
        raise MalformedBatchError(f"an event has more than {MAX_EVENT_ITEMS:,} items")
    used_items = Rows(starts, ends, items).flat()
    if ((used_items < 0) | (used_items >= name_count)).any():
        raise MalformedBatchError("an item number has no name")
    return Rows.from_lengths(lengths, used_items)


def _with_distinct_names(names: Iterable[object], rows: Rows) -> tuple[list[str], Rows]:
    """Spell the names as every other source does, and give one number to those that are then the same."""
    numbers: dict[str, int] = {}
    try:
        renumbered = rows.mapped(numbered(map(to_name, names), numbers))
    except InputError as error:
        raise MalformedBatchError(error) from None
    if "" in numbers and numbers[""] in renumbered.items:
        raise MalformedBatchError("an item's name is blank")
    return list(numbers), renumbered


def _checked_dropped(dropped: Iterable[DroppedRecord], records: Records) -> list[DroppedRecord]:
    checked = sorted(DroppedRecord(int(offset), str(reason)) for offset, reason in dropped)
    if not np.isin([record.offset for record in checked], records.offsets).all():
        raise MalformedBatchError("it leaves out a record that it was not given")
    return checked


def _array(column: str, values: Any, dtype: type, size: int | None = None) -> Array:
    """Convert a column to a plain array of this type, if no value can be lost by that."""
    array = np.asarray(values)
    if array.ndim != 1 or size not in (None, len(array)):
        raise MalformedBatchError(f"{column} has the wrong length")
    if len(array) and not np.can_cast(array.dtype, dtype):
        raise MalformedBatchError(f"{column} is not of the type {np.dtype(dtype)}")
    return np.require(array, dtype, ["C", "W"])


def _texts(column: str, values: Iterable[str], size: int) -> list[str]:
    try:
        texts = list(values)
        "".join(texts).encode()  # the quickest test of them all
    except (TypeError, UnicodeError):
        raise MalformedBatchError(f"{column} holds something other than text") from None
    if len(texts) != size:
        raise MalformedBatchError(f"{column} has the wrong length")
    return list(map(str, texts))  # msgspec encodes no subclass, such as NumPy's
