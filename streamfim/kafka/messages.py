"""Turning the client's messages into columns, with no Python loop over them."""

from operator import attrgetter
from typing import Any

import numpy as np

from streamfim.core.events import NO_TIME, Records

Message = Any  # kafka-python's ConsumerRecord


def as_records(messages: list[Message], end: int) -> Records:
    """Put one partition's messages into columns. `end` is the offset at which reading goes on after them."""
    payloads = list(map(attrgetter("value"), messages))
    offsets = np.fromiter(map(attrgetter("offset"), messages), np.int64, len(messages))
    timestamps = np.fromiter(map(attrgetter("timestamp"), messages), np.int64, len(messages))
    return Records(payloads, offsets, np.where(timestamps < 0, NO_TIME, timestamps), end)


def payload_bytes(messages: list[Message]) -> int:
    """Return the size of the messages' values together."""
    return sum(map(attrgetter("serialized_value_size"), messages))
