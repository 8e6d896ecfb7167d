"""Reading the ids, segments, times, versions and cancel flags of a batch of documents.

Each reader takes a field's values, one for each document. It first tries to read them all at once, which works if
all are of an ordinary kind. Otherwise it reads them one by one, and rejects the records whose value is malformed.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import chain, repeat
from operator import sub
from types import NoneType
from typing import Any

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.events import NO_TIME
from streamfim.core.limits import MAX_NAME_LENGTH
from streamfim.core.rows import Array
from streamfim.core.text import NO_VALUE_WORDS
from streamfim.core.times import LATEST_MS, SECONDS_BELOW
from streamfim.core.versions import NO_VERSION, time_versions, to_version, whole_versions
from streamfim.events.dates import TimeReader
from streamfim.events.documents.nodes import Nodes
from streamfim.events.rejections import Rejections
from streamfim.events.values import cell_name, joined_id

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WORTH_ARROW = 2_000  # times; it reads them ten times as fast, but is slow to import
_DIGITS_OF_A_DATE = len("20260301")


def read_names(values: list[Any], rejections: Rejections) -> list[str]:
    """Return each id or segment as text, or "" where there is none."""
    types = set(map(type, values))
    if types == {NoneType}:
        return [""] * len(values)
    if types <= {str, int, NoneType}:
        texts = values
        if types != {str}:
            texts = (
                list(map(str, values))
                if NoneType not in types
                else ["" if each is None else str(each) for each in values]
            )
        needs_no_normalising = "".join(texts).isascii()
        if needs_no_normalising and max(map(len, texts), default=0) <= MAX_NAME_LENGTH:
            return list(map(str.strip, texts))
    return rejections.read_each(values, _read_name, "")


def _read_name(value: object) -> str:
    if isinstance(value, bool | list | dict):
        raise InputError("an id or segment is neither text nor a number")
    return cell_name(value)


def read_ids(fields: Sequence[list[Any]], rejections: Rejections) -> list[str]:
    """Return each document's id, joined from the values of one or more fields, or "" where there is none."""
    parts = [_without_no_value_words(read_names(values, rejections)) for values in fields]
    if len(parts) == 1:
        return parts[0]
    return rejections.read_each(zip(*parts, strict=True), joined_id, "")


def _without_no_value_words(names: list[str]) -> list[str]:
    if NO_VALUE_WORDS.isdisjoint(names):
        return names
    return ["" if name in NO_VALUE_WORDS else name for name in names]


def read_versions(nodes: Nodes, zone: tzinfo, rejections: Rejections) -> Array:
    """Return each document's version as `to_version` encodes it. A time without an offset is in `zone`."""
    with suppress(ValueError, TypeError, OverflowError):
        return _ordinary_versions(nodes)
    column = nodes.column
    return column.cells(rejections.read_distinct(column, lambda value: to_version(value, zone), NO_VERSION), np.int64)


def _ordinary_versions(nodes: Nodes) -> Array:
    """Read versions in bulk. Raises unless all are whole numbers, or all are times with an offset."""
    if (microseconds := nodes.microseconds()) is not None:
        return time_versions(microseconds)
    values = nodes.values()
    if set(map(type, values)) == {int}:
        return whole_versions(np.array(values, np.int64))
    return time_versions(_iso_microseconds(values))


def read_flags(values: list[Any]) -> Array:
    """Return a mask of the documents whose value is true."""
    if not any(values):
        return np.zeros(len(values), bool)
    return np.array([value is True for value in values])


def reject_malformed_cancels(values: list[Any], rejections: Rejections) -> None:
    """Reject the documents whose `cancel` field holds something other than a boolean."""
    if any(values):
        is_malformed = np.array([bool(value) and value is not True for value in values])
        rejections.reject(is_malformed, "cancel is not true or false")


def read_times(fields: Sequence[Nodes], reader: TimeReader, rejections: Rejections) -> Array:
    """Return each document's time in Unix milliseconds, or NO_TIME, from one field or from a date and a time of day."""
    if len(fields) == 1:
        if (microseconds := fields[0].microseconds()) is not None:
            return np.where(microseconds == NO_TIME, NO_TIME, microseconds // 1000)
        with suppress(ValueError, TypeError, OverflowError):
            return _ordinary_or_missing_times(fields[0])
    parts_by_document = zip(*(nodes.values() for nodes in fields), strict=True)
    times = rejections.read_each(parts_by_document, lambda parts: reader.read(*parts), NO_TIME)
    return np.array(times, np.int64)


def _ordinary_or_missing_times(nodes: Nodes) -> Array:
    values = nodes.values()
    is_present = ~nodes.is_null()
    if is_present.all():
        return _ordinary_times(values)
    times = np.full(len(values), NO_TIME)
    times[is_present] = _ordinary_times([value for value in values if value is not None])
    return times


def _ordinary_times(values: list[Any]) -> Array:
    """Read times in bulk. Raises unless all are Unix times, or all are ISO 8601 with an offset."""
    if values and isinstance(values[0], str) and values[0].isdecimal():  # BigQuery writes its integers as text
        if not "".join(values).isdecimal() or min(map(len, values)) <= _DIGITS_OF_A_DATE:
            raise ValueError("not all are Unix times")
        values = list(map(float, values))
    if set(map(type, values)) <= {int, float}:
        return _unix_times(values)
    return _iso_microseconds(values) // 1000


def _unix_times(values: list[float]) -> Array:
    """Read seconds, milliseconds or microseconds, told apart by their size."""
    numbers = np.array(values, np.float64)
    numbers = np.where(numbers > LATEST_MS, numbers // 1000, numbers)  # from microseconds
    if not ((numbers >= 0) & (numbers <= LATEST_MS)).all():
        raise ValueError("out of range")
    milliseconds = np.where(numbers < SECONDS_BELOW, numbers * 1000, numbers)
    return np.rint(milliseconds).astype(np.int64)


def _iso_microseconds(texts: list[str]) -> Array:
    """Read ISO 8601. The subtraction raises TypeError for a time without an offset."""
    if len(texts) >= _WORTH_ARROW:
        with suppress(ValueError):  # Python knows more spellings
            return _iso_microseconds_by_arrow(texts)
    since_epoch = map(sub, map(datetime.fromisoformat, texts), repeat(_EPOCH))
    seconds = np.fromiter(map(timedelta.total_seconds, since_epoch), np.float64, len(texts))
    return np.rint(seconds * 1e6).astype(np.int64)


def _iso_microseconds_by_arrow(texts: list[str]) -> Array:
    """`pa.array` would import pandas, which takes longer than reading most files."""
    import pyarrow as pa

    ends = np.cumsum(np.fromiter(chain([0], map(len, texts)), np.int64, len(texts) + 1))
    strings = pa.LargeStringArray.from_buffers(
        len(texts), pa.py_buffer(ends), pa.py_buffer("".join(texts).encode("ascii"))
    )
    return np.from_dlpack(strings.cast(pa.timestamp("us", "UTC")).view(pa.int64()))
