"""Reading a stretch of a partition again, with mended flags.

The cursor goes back to a mark, with the counts that it had there, and every stored event stays. The second reading
then adds only the events of the records that have none. So it does no harm to go back too far, or twice, or with flags
that fit only some of the records, and a record that the source has dropped meanwhile keeps its event. The one event
that is replaced is a purchase that was too old, once its record gives another time.

Going back is one compare-and-set, and from there on the cursor holds all that any worker needs to finish the job.
"""

from contextlib import suppress
from dataclasses import replace as replace_fields

import numpy as np
from msgspec.structs import replace

from streamfim.chunks import ChunkGoneError, read_chunks
from streamfim.core.events import Batch, DroppedRecord, Events
from streamfim.core.rows import Array
from streamfim.core.times import FOREVER
from streamfim.formats.state import Cursor, RejectionStreak
from streamfim.formats.tally import FormerShift, Mark, Pace, Reread, Tally
from streamfim.ingest import take_back
from streamfim.ingest.counting import Arrivals, FindWindow
from streamfim.store.partition import Partition, PartitionState

_QUIET_EVENTS = 100  # accepted for each rejected record, where the rejections are only slips
_NO_EVENTS = Arrivals(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, bool))


def mark_at(time_ms: int, cursor: Cursor, marks: list[Mark], oldest_offset: int) -> Mark:
    """Return the last mark that was read by a time, or a later one if the source has nothing before that."""
    passed = [mark for mark in marks if mark.time <= time_ms or mark.position <= oldest_offset]
    if passed:
        return passed[-1]
    if take_back.earliest(cursor) <= oldest_offset:  # version 1 set no marks
        return Mark(time_ms, oldest_offset, Tally(), Pace())
    return marks[0]


def mark_before_rejections(cursor: Cursor, marks: list[Mark]) -> Mark | None:
    """Return the mark before the latest rejections, if any. Purchases of other producers may lie between them."""
    start = None
    later = cursor.tally
    for mark in reversed(marks):
        between = later - mark.tally
        if between.rejected:
            start = mark
        if between.accepted >= _QUIET_EVENTS * (between.rejected + 1):
            break
        later = mark.tally
    return start


def gone_back(partition: Partition, state: PartitionState, cursor: Cursor, marks: list[Mark], start: Mark) -> Cursor:
    """Return the cursor taken back to a mark. What is read from there on is stored after the last chunk.

    Raises ChunkGoneError.
    """
    shift = max(cursor.shift, cursor.covered - start.position)
    former_shifts = [former for former in cursor.former_shifts if former.end > state.retention.floor]
    if shift != cursor.shift:
        former_shifts.append(FormerShift(cursor.covered, cursor.shift))

    stretch = cursor.dry_stretch
    history = cursor.ids
    if history and history.missing and history.missing.start >= start.position:
        history = replace(history, missing=None)
    return replace(
        cursor.with_tally(start.tally),
        position=start.position,
        streak=RejectionStreak(start.position),
        shift=shift,
        former_shifts=former_shifts,
        lag=cursor.lag + cursor.position - start.position,
        rejections=[rejection for rejection in cursor.rejections if rejection.offset < start.position],
        ids=history,
        pace=start.pace,
        marks=[*(mark for mark in marks if mark.position < start.position), start],
        old_times=None,
        dry_stretch=stretch if stretch and stretch.start < start.time else None,
        backfill_misses=cursor.backfill_misses and min(cursor.backfill_misses, start.tally.misses),
        reread=_facts_of_first_reading(partition, state, cursor, last_purchase=marks[-1].position),
    )


def _facts_of_first_reading(partition: Partition, state: PartitionState, cursor: Cursor, last_purchase: int) -> Reread:
    if unfinished := cursor.reread:
        return unfinished
    chunks = [name for name in state.chunks if name.events]
    reached = cursor.pace.reached
    if reached == -FOREVER:  # as after version 1, which kept no pace
        reached = max((name.newest for name in chunks), default=reached)
    facts = Reread(cursor.position, cursor.tally.records, last_purchase, reached)
    if not partition.file or state.retention.deleted_before is None:
        return facts
    expired_end = last_purchase
    for _, events in read_chunks(partition, chunks[:1]):
        expired_end = min(expired_end, int(take_back.source_offsets(cursor, events.offsets).min()))
    return replace(facts, expired_end=expired_end, expired_time=state.retention.deleted_before - 1)


def finished_if_past_end(cursor: Cursor, batch: Batch) -> Cursor:
    """End the second reading if this batch has completed it. The records that it did not find count as `gone`."""
    reread = cursor.reread
    if reread is None or cursor.position < reread.end:
        return cursor
    beyond = batch.between(reread.end, batch.end)
    found = cursor.tally.records - len(beyond.events) - len(beyond.skipped) - len(beyond.rejected)
    gone = max(0, reread.records - found)
    return replace(cursor.with_tally(cursor.tally + Tally(skipped=gone, skipped_by={"gone": gone})), reread=None)


class FirstReading:
    """The stored events of the records from a cursor's position up to `end`. There are none but during a reread."""

    def __init__(self, partition: Partition, cursor: Cursor, end: int) -> None:
        self._partition = partition
        self._cursor = cursor
        self._end = end
        self._events = self._read() if cursor.reread else _NO_EVENTS

    def what_is_new(self, batch: Batch, find_window: FindWindow) -> Batch:
        """Return the batch without the records whose stored events stand."""
        stored = self._events
        reread = self._cursor.reread
        if reread is None:
            return batch
        events = _with_expired_dates(batch.events, reread)
        too_old = stored.take(stored.is_purchase & (stored.times < reread.reached - find_window()))
        old_times = dict(zip(too_old.offsets.tolist(), too_old.times.tolist(), strict=True))
        new_times = zip(events.offsets.tolist(), events.times.tolist(), strict=True)
        redated = [offset for offset, time in new_times if old_times.get(offset, time) != time]
        standing = stored.offsets[~np.isin(stored.offsets, redated)]
        return replace_fields(
            batch,
            events=events.where(~np.isin(events.offsets, standing)),
            rejected=_without(standing, batch.rejected),
            skipped=_without(standing, batch.skipped),
        )

    def with_standing(self, new: Arrivals, end: int) -> Arrivals:
        """Return the new events together with the stored ones before `end` that they do not replace."""
        stored = self._events
        if not len(stored.offsets):
            return new
        return new.joined(stored.take((stored.offsets < end) & ~np.isin(stored.offsets, new.offsets)))

    def removal_for(self, new: Arrivals) -> take_back.Removal:
        """Return the change to the chunks that removes the stored events which the new ones replace."""
        stored_offsets = self._events.offsets
        if not len(stored_offsets) or not np.isin(stored_offsets, new.offsets).any():
            return take_back.Removal([], {})
        return take_back.removal_of_records(self._partition, self._cursor, new.offsets)

    def _read(self) -> Arrivals:
        cursor = self._cursor
        while True:
            with suppress(ChunkGoneError):
                found = _NO_EVENTS
                chunks = take_back.chunks_between(cursor, self._partition.state().chunks, cursor.position, self._end)
                for _, events in read_chunks(self._partition, chunks):
                    offsets = take_back.source_offsets(cursor, events.offsets)
                    is_inside = (offsets >= cursor.position) & (offsets < self._end)
                    found = found.joined(Arrivals.of(events)._replace(offsets=offsets).take(is_inside))
                return found


def _with_expired_dates(events: Events, reread: Reread) -> Events:
    """A file's row that names no time gets that of its reading, which must not bring an expired one back."""
    if events.undated is None:
        return events
    had_expired = events.undated & (events.offsets < reread.expired_end)
    return replace_fields(events, times=np.where(had_expired, reread.expired_time, events.times))


def _without(offsets: Array, records: list[DroppedRecord]) -> list[DroppedRecord]:
    left_out = set(offsets.tolist())
    return [record for record in records if record.offset not in left_out]
