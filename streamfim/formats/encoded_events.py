"""Events with their ids hashed and their segments numbered: what goes into a chunk, and what comes out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple, Self

import numpy as np
import xxhash

from streamfim.core.events import Events
from streamfim.core.rows import Array, Rows, numbered
from streamfim.core.text import NO_CUSTOMER_WORDS

# The bits of an event's kind. A purchase has none, and any other event is a retraction.
PURCHASE = 0
CANCEL = 1
DELETE = 2  # a version without items
UNDATED = 4  # a cancel or delete that named no time; its time is then the latest at which its order may have begun

# An undated retraction can overtake its order by this much. It is under a day, because many ids start again daily.
UNDATED_REACH_MS = 12 * 3_600_000


class EventMetadata(NamedTuple):
    """What is kept of each event besides its items, one column for each fact."""

    times: Array  # int64 Unix milliseconds
    ids: Array  # uint64 [event, 2]: the id's XXH3-128, or zeros for none
    segments: Array  # int32 index into the segment names, where "" is none
    kinds: Array  # uint8
    versions: Array  # int64, as `to_version` gives them
    lines: Array  # uint64: the line's XXH3-64, or zero for none
    customers: Array  # uint64: the customer's XXH3-64, which is keyed before it is stored, or zero for none

    def take(self, which: Array | slice) -> "EventMetadata":
        """The metadata of some of the events."""
        return EventMetadata(*(column[which] for column in self))


@dataclass(frozen=True)
class EncodedEvents:
    """A run of events in numeric columns, with the names that its own numbers stand for."""

    names: Sequence[str]
    segment_names: Sequence[str]
    rows: Rows  # each event's items, as indexes into `names`
    offsets: Array  # int64, never falling
    metadata: EventMetadata

    @classmethod
    def of_events(cls, events: Events, shift: int = 0) -> Self:
        """Encode events that all have a time, and add `shift` to their offsets."""
        size = len(events)
        segment_numbers = defaultdict(count(1).__next__, {"": 0})
        has_segments = any(events.segments)
        kinds = _kinds_of(events)
        metadata = EventMetadata(
            times=np.where(kinds & UNDATED, events.times + UNDATED_REACH_MS, events.times),
            ids=hash_ids(events.ids) if any(events.ids) else np.zeros((size, 2), np.uint64),
            segments=_numbered(events.segments, segment_numbers) if has_segments else np.zeros(size, np.int32),
            kinds=kinds,
            versions=np.zeros(size, np.int64) if events.versions is None else events.versions,
            lines=np.zeros(size, np.uint64) if events.lines is None else _hash_texts(events.lines),
            customers=np.zeros(size, np.uint64) if events.customers is None else hash_customers(events.customers),
        )
        return cls(events.names, list(segment_numbers), events.rows, events.offsets + shift, metadata)

    @classmethod
    def join(cls, parts: Sequence["EncodedEvents"]) -> Self:
        """The events of all the parts, in order, under one numbering of items and segments."""
        item_numbers: dict[str, int] = defaultdict(count().__next__)
        segment_numbers: dict[str, int] = {}
        rows = []
        metadata = []
        for part in parts:
            new_items = _numbered(part.names, item_numbers)
            rows.append(Rows.from_lengths(part.rows.lengths, new_items.take(part.rows.flat())))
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


def _numbered(names: Sequence[str], numbers: dict[str, int]) -> Array:
    """As `numbered`, with no Python loop, for a dict that numbers new names by itself."""
    return np.fromiter(map(numbers.__getitem__, names), np.int32, len(names))


def _kinds_of(events: Events) -> Array:
    kinds = np.full(len(events), PURCHASE, np.uint8)
    kinds[events.rows.lengths == 0] = DELETE
    kinds[events.cancels] = CANCEL
    if events.undated is not None:
        kinds[events.undated & (kinds != PURCHASE)] |= UNDATED
    return kinds


def hash_ids(ids: list[str]) -> Array:
    """The ids as `EventMetadata` holds them."""
    digest = xxhash.xxh3_128_digest
    hashes = np.frombuffer(bytearray().join(map(digest, map(str.encode, ids))), "<u8").reshape(-1, 2)
    if not all(ids):
        hashes[~np.fromiter(map(bool, ids), bool, len(ids))] = 0
    return hashes


def hash_customers(customers: list[str]) -> Array:
    """The customers as `EventMetadata` holds them in memory. A word such as "guest" is none."""
    return _hash_texts(customers, NO_CUSTOMER_WORDS)


def _hash_texts(texts: list[str], blanks: frozenset[str] = frozenset({""})) -> Array:
    hashes = np.fromiter(map(xxhash.xxh3_64_intdigest, map(str.encode, texts)), np.uint64, len(texts))
    if not blanks.isdisjoint(texts):
        hashes[np.fromiter(map(blanks.__contains__, texts), bool, len(texts))] = 0
    return hashes
