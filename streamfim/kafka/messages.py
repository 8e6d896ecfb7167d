"""Turning the client's messages into columns."""

from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from streamfim.core.events import NO_TIME, Records

Message = Any  # kafka-python's ConsumerRecord


class MessageKeys(NamedTuple):
    """The keys of some messages of one partition."""

    by_offset: dict[int, bytes | None]
    tombstones: set[int]  # the offsets of the messages without a value


def as_records(messages: list[Message], end: int) -> Records:
    """Put one partition's messages into columns, with no Python loop over them. Reading goes on at `end`."""
    payloads = list(map(attrgetter("value"), messages))
    offsets = np.fromiter(map(attrgetter("offset"), messages), np.int64, len(messages))
    timestamps = np.fromiter(map(attrgetter("timestamp"), messages), np.int64, len(messages))
    return Records(payloads, offsets, np.where(timestamps < 0, NO_TIME, timestamps), end)


def keys_of(messages: list[Message]) -> MessageKeys:
    """Return the messages' keys."""
    tombstones = {message.offset for message in messages if message.value is None}
    return MessageKeys(dict(map(attrgetter("offset", "key"), messages)), tombstones)


def payload_bytes(messages: list[Message]) -> int:
    """Return the size of the messages' values together."""
    return sum(map(attrgetter("serialized_value_size"), messages))
