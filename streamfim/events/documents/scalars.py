"""The ids, segments and times of a batch of documents: in bulk where all are ordinary, else one by one."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import repeat
from operator import sub
from typing import Any

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.events import NO_TIME
from streamfim.core.limits import MAX_NAME_LENGTH
from streamfim.core.rows import Array
from streamfim.core.times import LATEST_MS, SECONDS_BELOW
from streamfim.events.dates import TimeReader
from streamfim.events.rejections import Rejections
from streamfim.events.values import cell_name, joined_id

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read_names(values: list[Any], rejections: Rejections) -> list[str]:
    kinds = set(map(type, values))
    if kinds == {type(None)}:
        return [""] * len(values)
    if kinds <= {str, int, type(None)}:
        texts = values if kinds == {str} else ["" if value is None else str(value) for value in values]
        if "".join(texts).isascii() and max(map(len, texts), default=0) <= MAX_NAME_LENGTH:
            return list(map(str.strip, texts))
    return rejections.read_each(values, _name, "")


def _name(value: object) -> str:
    if isinstance(value, bool | list | dict):
        raise InputError("an id or segment is neither text nor a number")
    return cell_name(value)


def read_ids(fields: Sequence[list[Any]], rejections: Rejections) -> list[str]:
    parts = [read_names(values, rejections) for values in fields]
    return parts[0] if len(parts) == 1 else rejections.read_each(zip(*parts, strict=True), joined_id, "")


def read_times(fields: Sequence[list[Any]], reader: TimeReader, rejections: Rejections) -> Array:
    """Unix milliseconds, or NO_TIME."""
    if len(fields) == 1:
        present = np.array([value is not None for value in fields[0]], bool) if None in fields[0] else None
        values = fields[0] if present is None else [value for value in fields[0] if value is not None]
        with suppress(ValueError, TypeError, OverflowError):
            times = np.full(len(fields[0]), NO_TIME)
            times[slice(None) if present is None else present] = _ordinary_times(values)
            return times
    parts = zip(*fields, strict=True)
    return np.array(rejections.read_each(parts, lambda values: reader.read(*values), NO_TIME), np.int64)


def _ordinary_times(values: list[Any]) -> Array:
    """Raises unless all are Unix times, or all ISO 8601 with an offset."""
    if values and isinstance(values[0], str) and values[0].isdecimal():  # BigQuery writes its integers as text
        if not "".join(values).isdecimal() or min(map(len, values)) <= len("20260301"):
            raise ValueError("not all are Unix times")
        values = list(map(float, values))
    if set(map(type, values)) <= {int, float}:
        numbers = np.array(values, np.float64)
        numbers = np.where(numbers > LATEST_MS, numbers // 1000, numbers)  # microseconds
        if not ((numbers >= 0) & (numbers <= LATEST_MS)).all():
            raise ValueError("out of range")
        return np.rint(np.where(numbers < SECONDS_BELOW, numbers * 1000, numbers)).astype(np.int64)
    spans = map(sub, map(datetime.fromisoformat, values), repeat(_EPOCH))
    seconds = np.fromiter(map(timedelta.total_seconds, spans), np.float64, len(values))
    return np.rint(seconds * 1e6).astype(np.int64) // 1000
