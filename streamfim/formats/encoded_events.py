"""Events with their ids hashed and their segments numbered: what goes into a chunk, and what comes out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import xxhash

from streamfim.core.events import Events
from streamfim.core.rows import Array, Rows

_NO_ID = bytes(16)


class EventMetadata(NamedTuple):
    """What is kept of each event besides its items, one column for each fact."""

    times: Array  # int64 Unix milliseconds
    ids: Array  # uint64 [event, 2]: the id's XXH3-128, or zeros for none
    segments: Array  # int32 index into the segment names, where "" is none
    cancels: Array  # bool

    def take(self, which: Array | slice) -> "EventMetadata":
        """The metadata of some of the events."""
        return EventMetadata(*(column[which] for column in self))


@dataclass(frozen=True)
class EncodedEvents:
    """A run of events in numeric columns, with the names that its own numbers stand for."""

    names: Sequence[str]
    segment_names: Sequence[str]
    rows: Rows  # each event's items, as indexes into `names`
    offsets: Array  # int64, rising
    metadata: EventMetadata

    @classmethod
    def of_events(cls, events: Events, shift: int = 0) -> Self:
        """Encode decoded events, and add `shift` to their offsets."""
        size = len(events)
        segment_numbers = {"": 0}
        ids = hash_ids(events.ids) if any(events.ids) else np.zeros((size, 2), np.uint64)
        segments = numbered(events.segments, segment_numbers) if any(events.segments) else np.zeros(size, np.int32)
        metadata = EventMetadata(events.times, ids, segments, events.cancels)
        return cls(events.names, list(segment_numbers), events.rows, events.offsets + shift, metadata)

    @classmethod
    def join(cls, parts: Sequence["EncodedEvents"]) -> Self:
        """The events of all the parts, in order, under one numbering of items and segments."""
        item_numbers: dict[str, int] = {}
        segment_numbers: dict[str, int] = {}
        rows = []
        metadata = []
        for part in parts:
            rows.append(part.rows.mapped(numbered(part.names, item_numbers)))
            new_segments = numbered(part.segment_names, segment_numbers)
            metadata.append(part.metadata._replace(segments=new_segments[part.metadata.segments]))
        offsets = np.concatenate([part.offsets for part in parts])
        columns = map(np.concatenate, zip(*metadata, strict=True))
        return cls(list(item_numbers), list(segment_numbers), Rows.join(rows), offsets, EventMetadata(*columns))

    def __len__(self) -> int:
        return len(self.offsets)

    def where(self, keep: Array) -> Self:
        """The events for which `keep` is true. No item is copied."""
        if keep.all():
            return self
        return replace(self, rows=self.rows.take(keep), offsets=self.offsets[keep], metadata=self.metadata.take(keep))


def hash_ids(ids: list[str]) -> Array:
    """Two 64-bit words for each id, which are zero for an empty one."""
    digest = xxhash.xxh3_128_digest
    hashes = bytearray().join([digest(text.encode()) if text else _NO_ID for text in ids])
    return np.frombuffer(hashes, "<u8").reshape(-1, 2)


def numbered(names: Iterable[str], numbers: dict[str, int]) -> Array:
    """The number of each name. A name that `numbers` lacks is added with the next one."""
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)
