"""Taking stored events back: all from some offset on, to read them again, or those of one id, to go on without them.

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
from streamfim.formats.chunk import named_chunk
from streamfim.formats.encoded_events import EncodedEvents, hash_ids
from streamfim.formats.id_history import MAX_SKIPPED_IDS, IdHistory, RecordCounts
from streamfim.formats.state import ChunkName, Cursor, RejectionStreak
from streamfim.store.partition import Partition, PartitionState


class _Removal(NamedTuple):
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
            shift = state.cursor.shift
            earliest = _earliest(state.cursor) + shift
            chunks = [name for name in state.chunks if name.events and name.end > earliest]
            for _, events in read_chunks(partition, chunks):
                offsets = events.offsets[_has_id(events, order_id) & (events.offsets >= earliest)]
                if len(offsets):
                    return int(offsets[0]) - shift
            return None


def rewind(partition: Partition, offset: int, runaway_id: str | None = None, expects_ids: bool = False) -> int:
    """Take back every record from a source's offset on, as if it had never been read, and forget the ids' faults.

    Any earlier events of `runaway_id` go too, although they cannot be read again. Returns how many those are.
    With `expects_ids`, a partition of order lines is still known for one, so that no line without an id slips in.
    """
    while True:
        with suppress(ChunkGoneError):
            state = partition.state()
            cursor = state.cursor
            start = min(max(offset, _earliest(cursor)), cursor.position)
            removal, lost = _removal_from(partition, state, start + cursor.shift, runaway_id)
            counts = _counts_before(state, start, removal.events(cursor.covered) - lost)
            counts = replace(counts, accepted=max(0, counts.accepted - lost), skipped=counts.skipped + lost)
            if _commit(partition, cursor, _cursor_at(cursor, start, counts, expects_ids), removal):
                return lost


def truncate(partition: Partition, offset: int) -> None:
    """Take back every record from an offset on, of a source that will never be read again."""
    while True:
        with suppress(ChunkGoneError):
            state = partition.state()
            cursor = state.cursor
            removal, _ = _removal_from(partition, state, offset + cursor.shift, None)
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


def _commit(partition: Partition, old: Cursor, new: Cursor, removal: _Removal) -> bool:
    if removal.drop:
        new = replace(new, revision=old.revision + 1)
    return partition.commit(old, new, removal.put, removal.drop)


def _earliest(cursor: Cursor) -> int:
    """The offset from which on the source's records are stored under the cursor's present shift."""
    after_last_gap = cursor.gaps[-1].resumed if cursor.gaps else 0
    return max(after_last_gap, cursor.ids.earliest if cursor.ids else 0)


def _has_id(events: EncodedEvents, order_id: str) -> Array:
    has_id: Array = (events.metadata.ids == hash_ids([order_id])).all(axis=1)
    return has_id


def _removal(partition: Partition, chunks: list[ChunkName], goes: Callable[[EncodedEvents], Array]) -> _Removal:
    """Rewrite each of the chunks that holds an event which goes. Raises ChunkGoneError."""
    removal = _Removal([], {})
    for name, events in read_chunks(partition, [name for name in chunks if name.events]):
        kept = events.where(~goes(events))
        if len(kept) < len(events):
            removal.drop.append(name)
            removal.put.update(named_chunk(kept, name.start, name.end) if len(kept) else _hole(name))
    return removal


def _removal_from(partition: Partition, state: PartitionState, cut: int, order_id: str | None) -> tuple[_Removal, int]:
    """Remove the events from a chunk offset on, and the earlier ones of an id. The number of those is returned too."""
    earlier_events = []

    def goes(events: EncodedEvents) -> Array:
        is_later: Array = events.offsets >= cut
        if order_id is None:
            return is_later
        is_earlier_of_id = _has_id(events, order_id) & ~is_later
        earlier_events.append(np.count_nonzero(is_earlier_of_id))
        return is_later | is_earlier_of_id

    to_search = [name for name in state.chunks if name.start < cut and (order_id or name.end > cut)]
    removal = _removal(partition, to_search, goes)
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
        cursor,
        position=start,
        streak=RejectionStreak(start),
        shift=max(cursor.shift, cursor.covered - start),
        lag=cursor.lag + cursor.position - start,
        accepted=counts.accepted,
        skipped=counts.skipped,
        rejected=counts.rejected,
        rejections=[rejection for rejection in cursor.rejections if rejection.offset < start],
        ids=IdHistory(line_score=line_score, earliest=start),
        resume=None,  # it holds what the old flags made of the file
        settled=None,
    )


def _cursor_skipping(cursor: Cursor, order_id: str, removal: _Removal) -> Cursor:
    history = cursor.ids or IdHistory()
    others = [skipped for skipped in history.skipped_ids if skipped != order_id]
    other_runaway = history.runaway if history.runaway and history.runaway.id != order_id else None
    removed = removal.events(before=cursor.covered)
    return replace(
        cursor,
        accepted=cursor.accepted - removed,
        skipped=cursor.skipped + removed,
        ids=replace(history, runaway=other_runaway, skipped_ids=(*others, order_id)[-MAX_SKIPPED_IDS:]),
        settled=cursor.settled and _cursor_skipping(cursor.settled, order_id, removal),
    )
