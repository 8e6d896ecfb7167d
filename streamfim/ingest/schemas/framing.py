"""Confluent's framing, by which a record names its schema.

    frame = 00 + id (4 bytes, big-endian)  |  01 + GUID (16 bytes)

The frame begins the record's value, or else is its header `__value_schema_id`. For Protobuf, message indexes follow it:
a count and as many indexes, all zigzag varints, or a lone 00 for the schema's first message.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any
from uuid import UUID

import numpy as np

from streamfim.core.events import Headers, Records
from streamfim.events.columns import Column

_HEADER = "__value_schema_id"
_FRAME_SIZES = {b"\x00": 5, b"\x01": 17}  # by the first byte
_MOST_INDEXES = 100  # messages inside each other


def is_framed(payload: bytes | None, headers: Headers | None) -> bool:
    """Tell whether a record seems to name a schema."""
    return bool(_frame_of(payload) or _frame_of(_header_value(headers)))


def schema_path(frame: bytes) -> str:
    """Return where a registry has the schema that a frame names."""
    return f"schemas/guids/{UUID(bytes=frame[1:])}" if frame[0] else f"schemas/ids/{int.from_bytes(frame[1:])}"


def by_frame(records: Records) -> Iterator[tuple[bytes, Records]]:
    """Group records by their frame, which then begins each payload. It is b"" for those that have none."""
    all_headers = records.headers()
    if any(all_headers):
        pairs = zip(map(_header_value, all_headers), records.payloads, strict=True)
        payloads = [header + payload if header and payload is not None else payload for header, payload in pairs]
        records = replace(records, payloads=payloads)
    return _by_prefix(records, _frame_of)


def by_message(frame: bytes, records: Records) -> Iterator[tuple[tuple[int, ...] | None, Records]]:
    """Group Protobuf records of one frame by their message indexes, which may be malformed, and take both off."""
    for prefix, group in _by_prefix(records, lambda payload: _read_indexes(payload, len(frame))[0]):
        yield _read_indexes(prefix, 0)[1], without_prefix(group, frame + prefix)


def _by_prefix(records: Records, prefix_of: Callable[[Any], bytes]) -> Iterator[tuple[bytes, Records]]:
    payloads: Any = records.payloads
    first = prefix_of(payloads[0]) if payloads else b""
    # As nearly always. If the least and the greatest begin with it, all do.
    if first and all(payloads) and first == prefix_of(min(payloads)) == prefix_of(max(payloads)):
        yield first, records
        return
    prefixes = Column.of(list(map(prefix_of, payloads)))
    by_prefix = np.argsort(prefixes.codes, kind="stable")
    groups = np.split(by_prefix, np.cumsum(np.bincount(prefixes.codes))[:-1])
    for prefix, positions in zip(prefixes.values, groups, strict=False):
        yield prefix, records.take(positions)


def without_prefix(records: Records, prefix: bytes) -> Records:
    """Take the same bytes off the start of each payload."""
    payloads: Any = records.payloads
    return replace(records, payloads=list(map(bytes.removeprefix, payloads, repeat(prefix))))


def _frame_of(payload: bytes | None) -> bytes:
    size = _FRAME_SIZES.get(payload[:1], 0) if payload else 0
    return payload[:size] if payload and len(payload) >= size else b""


def _header_value(headers: Headers | None) -> bytes | None:
    return dict(headers).get(_HEADER) if headers else None


def _read_indexes(payload: bytes, start: int) -> tuple[bytes, tuple[int, ...] | None]:
    """Return the bytes of the message indexes that begin at `start`, and the indexes."""
    numbers: list[int] = []  # the count comes first
    zigzag = 0
    shift = 0
    for position, byte in enumerate(payload[start : start + 5 * _MOST_INDEXES], start):
        zigzag |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            if zigzag & 1:  # negative
                break
            numbers.append(zigzag >> 1)
            if len(numbers) > numbers[0]:
                return payload[start : position + 1], tuple(numbers[1:]) or (0,)
            zigzag = 0
            shift = 0
    return b"", None
