"""Taking stored events back: all from some offset on, to read them again, or some of them, to go on without those.

Each is one compare-and-set on a partition's cursor, tried until it holds, so the miner may compact meanwhile. No
chunk's range changes, and what is read again is stored after the last chunk under a larger shift. So a chunk's
name never comes to stand for other events, and it does not matter how far the miner has expired the partition.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamfim.chunks import ChunkGoneError, read_chunks
from streamfim.core.rows import Array
from streamfim.core.times import FOREVER
from streamfim.formats.chunk import named_chunk
from streamfim.formats.encoded_events import EncodedEvents, hash_ids
from streamfim.formats.id_history import MAX_SKIPPED_IDS, IdHistory, RecordCounts
from streamfim.formats.state import ChunkName, Cursor, RejectionStreak
from streamfim.formats.tally import FormerShift, Pace, Tally
from streamfim.store.partition import Partition, PartitionState


class Removal(NamedTuple):
    """The chunks to drop, and those that take their places."""

    drop: list[ChunkName]
    put: dict[ChunkName, bytes]

    def events(self, before: int) -> int:
        """The number of events that go from the chunks that start before this offset."""
        dropped = sum(name.events for name in self.drop if name.start < before)
        return dropped - sum(name.events for name in self.put if name.start < before)


def first_offset_of(partition: Partition, order_id: str) -> int | None:
    """Return the source's offset of the first stored event with this id, of those that could be read again."""
    while True:
        with suppress(ChunkGoneError):
            state = partition.state()
            start = earliest(state.cursor)
            first_offsets: list[int] = []
            for _, events in read_chunks(partition, chunks_between(state.cursor, state.chunks, start, FOREVER)):
                offsets = source_offsets(state.cursor, events.offsets[_has_id(events, order_id)])
                first_offsets += np.sort(offsets[offsets >= start])[:1].tolist()
            return min(first_offsets, default=None)


def rewind(partition: Partition, offset: int, runaway_id: str | None = None, expects_ids: bool = False) -> int:
    """Take back every record from a source's offset on, as if it had never been read, and forget the ids' faults.

    Any earlier events of `runaway_id` go too, although they cannot be read again. Returns how many those are.
    With `expects_ids`, a partition of order lines is still known for one, so that no line without an id slips in.
    """
    while True:
        with suppress(ChunkGoneError):
            state = partition.state()
            cursor = state.cursor
            start = min(max(offset, earliest(cursor)), cursor.position)
            removal, lost = _removal_from(partition, state, start, runaway_id)
            counts = _counts_before(state, start, removal.events(cursor.covered) - lost)
            rewound = _cursor_at(cursor, start, counts, expects_ids)
            if _commit(partition, cursor, rewound.with_tally(_skipped_for_id(rewound.tally, lost)), removal):
                return lost


def truncate(partition: Partition, offset: int) -> None:
    """Take back every record from an offset on, of a source that will never be read again."""
    while True:
        with suppress(ChunkGoneError):
            state = partition.state()
            cursor = state.cursor
            removal, _ = _removal_from(partition, state, offset, None)
            counts = _counts_before(state, offset, removal.events(cursor.covered))
            ended = replace(_cursor_at(cursor, offset, counts, expects_ids=False), lag=0)
            if _commit(partition, cursor, ended, removal):
                return


def skip_id(partition: Partition, order_id: str) -> None:
    """Remove the stored events of an id and count them as skipped, as its later events will be."""
    while True:
        with suppress(ChunkGoneError):
            state = partition.state()
            removal = _removal(partition, state.chunks, lambda events: _has_id(events, order_id))
            if _commit(partition, state.cursor, _cursor_skipping(state.cursor, order_id, removal), removal):
                return


def erase(partition: Partition, goes: Callable[[EncodedEvents], Array]) -> int:
    """Remove some stored events, and return their number. The cursor's revision rises even if there are none.

    A busy writer changes the cursor often, so the chunks that have been looked through are not read again.
    """
    removals: dict[ChunkName, Removal] = {}
    while True:
        with suppress(ChunkGoneError):
            state = partition.state()
            for name in state.chunks:
                if name not in removals or name.start >= (state.cursor.settled or state.cursor).covered:
                    removals[name] = _removal(partition, [name], goes)
            parts = [removals[name] for name in state.chunks]
            drop = [name for part in parts for name in part.drop]
            put = {name: chunk for part in parts for name, chunk in part.put.items()}
            if partition.commit(state.cursor, replace(state.cursor, revision=state.cursor.revision + 1), put, drop):
                return Removal(drop, put).events(before=FOREVER)


def removal_of_records(partition: Partition, cursor: Cursor, offsets: Array) -> Removal:
    """Return the change to the chunks that removes the events of the source's records at these rising offsets."""
    while True:
        with suppress(ChunkGoneError):
            chunks = chunks_between(cursor, partition.state().chunks, int(offsets[0]), int(offsets[-1]) + 1)
            return _removal(partition, chunks, lambda events: np.isin(source_offsets(cursor, events.offsets), offsets))


def source_offsets(cursor: Cursor, chunk_offsets: Array) -> Array:
    """Return the source's offsets of stored events. Those below `earliest` may be wrong, but are below it."""
    offsets: Array = chunk_offsets - cursor.shift
    for former in reversed(cursor.former_shifts):
        offsets = np.where(chunk_offsets < former.end, chunk_offsets - former.shift, offsets)
    return offsets


def chunks_between(cursor: Cursor, chunks: list[ChunkName], start: int, end: int) -> list[ChunkName]:
    """Return the chunks that may hold events of the source's offsets from `start` up to `end`."""
    spans = []
    floor = 0
    for former in (*cursor.former_shifts, FormerShift(cursor.covered, cursor.shift)):
        spans.append((max(floor, start + former.shift), min(former.end, end + former.shift)))
        floor = former.end
    filled = [name for name in chunks if name.events]
    return [name for name in filled if any(max(low, name.start) < min(high, name.end) for low, high in spans)]


def _commit(partition: Partition, old: Cursor, new: Cursor, removal: Removal) -> bool:
    if removal.drop:
        new = replace(new, revision=old.revision + 1)
    return partition.commit(old, new, removal.put, removal.drop)


def earliest(cursor: Cursor) -> int:
    """Return the offset from which on the cursor knows under which shifts the source's records are stored."""
    after_last_gap = cursor.gaps[-1].resumed if cursor.gaps else 0
    return max(after_last_gap, cursor.ids.earliest if cursor.ids else 0)


def _has_id(events: EncodedEvents, order_id: str) -> Array:
    has_id: Array = (events.metadata.ids == hash_ids([order_id])).all(axis=1)
    return has_id


def _removal(partition: Partition, chunks: list[ChunkName], goes: Callable[[EncodedEvents], Array]) -> Removal:
    """Rewrite each of the chunks that holds an event which goes. Raises ChunkGoneError."""
    removal = Removal([], {})
    for name, events in read_chunks(partition, [name for name in chunks if name.events]):
        kept = events.where(~goes(events))
        if len(kept) < len(events):
            removal.drop.append(name)
            removal.put.update(named_chunk(kept, name.start, name.end) if len(kept) else _hole(name))
    return removal


def _removal_from(partition: Partition, state: PartitionState, start: int, order_id: str | None) -> tuple[Removal, int]:
    """Remove the events from a source's offset on, and the earlier ones of an id, whose number is returned too."""
    cursor = state.cursor
    earlier_events = []

    def goes(events: EncodedEvents) -> Array:
        is_later: Array = source_offsets(cursor, events.offsets) >= start
        if order_id is None:
            return is_later
        is_earlier_of_id = _has_id(events, order_id) & ~is_later
        earlier_events.append(np.count_nonzero(is_earlier_of_id))
        return is_later | is_earlier_of_id

    cut = max([start + cursor.shift, *(former.end for former in cursor.former_shifts)])  # later chunks go unread
    touched = state.chunks if order_id else chunks_between(cursor, state.chunks, start, FOREVER)
    removal = _removal(partition, [name for name in touched if name.start < cut], goes)
    for name in state.chunks:
        if name.start >= cut and name.events:
            removal.drop.append(name)
            removal.put.update(_hole(name))
    return removal, int(sum(earlier_events))


def _hole(name: ChunkName) -> dict[ChunkName, bytes]:
    return {ChunkName(name.start, name.end, 0, 0, 0): b""}


def _counts_before(state: PartitionState, start: int, stored_events: int) -> RecordCounts:
    """Work out the cursor's counts as they were at an offset, from which on the store holds `stored_events`."""
    cursor = state.cursor
    missing = cursor.ids.missing if cursor.ids else None
    if missing and missing.start == start:
        return missing.counts_before
    records = cursor.position - start
    if start == 0 or records >= cursor.accepted + cursor.skipped + cursor.rejected:
        return RecordCounts()

    # A record that left neither an event nor a rejection was skipped, or else its event has expired.
    rejected = max(
        sum(rejection.offset >= start for rejection in cursor.rejections),
        cursor.streak.rejected if cursor.streak.start >= start else 0,
        missing.lines if missing and missing.start >= start else 0,
    )
    unexplained = max(0, records - stored_events - rejected)
    skipped = min(cursor.skipped, unexplained)
    expired = 0 if state.retention.deleted_before is None else unexplained - skipped
    accepted = min(cursor.accepted, stored_events + expired)
    return RecordCounts(cursor.accepted - accepted, cursor.skipped - skipped, cursor.rejected - rejected)


def _cursor_at(cursor: Cursor, start: int, counts: RecordCounts, expects_ids: bool) -> Cursor:
    """Return the cursor taken back to an offset."""
    line_score = cursor.ids.line_score if cursor.ids and expects_ids else 0
    return replace(
        cursor.with_tally(cursor.tally.trimmed(counts.accepted, counts.skipped, counts.rejected)),
        position=start,
        streak=RejectionStreak(start),
        shift=max(cursor.shift, cursor.covered - start),
        lag=cursor.lag + cursor.position - start,
        rejections=[rejection for rejection in cursor.rejections if rejection.offset < start],
        ids=IdHistory(line_score=line_score, earliest=start),
        resume=None,  # it holds what the old flags made of the file
        settled=None,
        pace=Pace(),
        marks=[],
        backfill_misses=None,
        dry_stretch=None,
        reread=None,
        former_shifts=[],
    )


def _skipped_for_id(tally: Tally, events: int) -> Tally:
    """Count accepted events as skipped for their id."""
    others = tally.trimmed(max(0, tally.accepted - events), tally.skipped, tally.rejected)
    return others + Tally(skipped=events, skipped_by={"id": events})


def _cursor_skipping(cursor: Cursor, order_id: str, removal: Removal) -> Cursor:
    history = cursor.ids or IdHistory()
    others = [skipped for skipped in history.skipped_ids if skipped != order_id]
    other_runaway = history.runaway if history.runaway and history.runaway.id != order_id else None
    removed = removal.events(before=cursor.covered)
    return replace(
        cursor.with_tally(_skipped_for_id(cursor.tally, removed)),
        marks=[] if removed else cursor.marks,  # their counts hold those events
        ids=replace(history, runaway=other_runaway, skipped_ids=(*others, order_id)[-MAX_SKIPPED_IDS:]),
        settled=cursor.settled and _cursor_skipping(cursor.settled, order_id, removal),
    )
