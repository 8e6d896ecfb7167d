"""Events reduced to the few numbers by which their ids are judged, the same whichever batch they fall into."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xxhash

from streamfim.core.rows import Array, Rows
from streamfim.core.versions import NO_VERSION
from streamfim.formats.encoded_events import PURCHASE, EncodedEvents
from streamfim.mining.jit import kernel

# What an event looks like.
RETRACTION = 0
LINE = 1  # it names a line, or has one item and no version
WHOLE_ORDER = 2

TABLE_SLOTS = 16  # in each table that is kept by key; a key's slot is its remainder


class EventFingerprints(NamedTuple):
    """One entry for each event in every column."""

    shapes: Array  # uint8
    has_id: Array  # bool
    keys: Array  # int32: a hash of the id and the segment
    contents: Array  # int32: a hash of the items, in any order
    times: Array  # int64 Unix milliseconds
    undated: Array  # bool: the time says only when the event was sent or read
    versions: Array  # int64


def fingerprints_of(events: EncodedEvents, undated: Array | None) -> EventFingerprints:
    """Reduce some events. `undated` marks those that named no time themselves, and may be None if all did."""
    metadata = events.metadata
    rows = events.rows
    is_line = (metadata.lines != 0) | ((rows.lengths == 1) & (metadata.versions == NO_VERSION))
    shapes = np.where(is_line, np.uint8(LINE), np.uint8(WHOLE_ORDER))
    shapes[metadata.kinds != PURCHASE] = RETRACTION
    id_hashes = metadata.ids[:, 0]
    contents = np.empty(len(events), np.int32)
    _sum_item_hashes(rows, _hashes(events.names), contents)
    return EventFingerprints(
        shapes=shapes,
        has_id=id_hashes != 0,
        keys=(id_hashes.astype(np.int64) ^ _hashes(events.segment_names)[metadata.segments]).astype(np.int32),
        contents=contents,
        times=np.array(metadata.times, np.int64),
        undated=np.zeros(len(events), bool) if undated is None else np.array(undated, bool),
        versions=np.array(metadata.versions, np.int64),
    )


def table_of(stored: bytes, slot: np.dtype) -> Array:
    """Return a copy of a stored table that a kernel may change. If it has not the right size, it starts empty."""
    if len(stored) != TABLE_SLOTS * slot.itemsize:
        return np.zeros(TABLE_SLOTS, slot)
    return np.frombuffer(stored, slot).copy()


@kernel
def _sum_item_hashes(rows: Rows, item_hashes: Array, sums: Array) -> None:
    for row in range(len(sums)):
        total = 0
        for position in range(rows.starts[row], rows.ends[row]):
            total += item_hashes[rows.items[position]]
        sums[row] = total


def _hashes(names: Sequence[str]) -> Array:
    return np.fromiter(map(xxhash.xxh32_intdigest, map(str.encode, names)), np.int64, len(names))
