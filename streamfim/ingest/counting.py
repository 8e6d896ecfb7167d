"""Counting a batch into its cursor: the reasons for skipped records, the purchases that are too old, and the marks.

A purchase is too old if it lies a whole window behind the time that its own partition had reached. So a backfill or a
replay that comes in the order of its times has none, however old it is.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from streamfim.core.events import Batch, DroppedRecord
from streamfim.core.rows import Array
from streamfim.events.rejections import SKIP_REASON_NAMES, TOMBSTONE
from streamfim.formats.encoded_events import PURCHASE, EncodedEvents
from streamfim.formats.pace import PATIENCE_MS, is_backfill, limit_of, misses_since_purchase
from streamfim.formats.state import Cursor
from streamfim.formats.tally import DryStretch, Mark, Pace, Tally

_RUN = 20  # purchases in a row that must have reached a time; an order's lines or a few slips are fewer
_MOST_MARKS = 12

FindWindow = Callable[[], int]  # returns the length of the longest window, in milliseconds


class Arrivals(NamedTuple):
    """As much of some events as the counting needs, in the order of their offsets."""

    offsets: Array
    times: Array
    is_purchase: Array

    @classmethod
    def of(cls, events: EncodedEvents) -> Self:
        """Take the columns of encoded events."""
        return cls(events.offsets, events.metadata.times, events.metadata.kinds == PURCHASE)

    def take(self, which: Array) -> "Arrivals":
        """Return the events that a mask or an array of positions selects."""
        return Arrivals(*(column[which] for column in self))

    def joined(self, other: "Arrivals") -> "Arrivals":
        """Return the events of both."""
        both = Arrivals(*map(np.concatenate, zip(self, other, strict=True)))
        return both.take(np.argsort(both.offsets, kind="stable"))


def counted(cursor: Cursor, batch: Batch, events: Arrivals, now_ms: int, find_window: FindWindow) -> Cursor:
    """Return the cursor with the batch's skipped and rejected records, and these events, counted. It is not moved."""
    if not (len(events.offsets) or batch.skipped or batch.rejected):
        return cursor
    marks = marks_of(cursor, now_ms)
    purchases = events.take(events.is_purchase)
    is_too_old, pace = _judge_times(purchases.times, cursor.pace, now_ms, find_window)
    too_old = purchases.take(is_too_old)
    timely_offsets = purchases.offsets[~is_too_old]
    tally = cursor.tally + _tally_from(0, batch, events, too_old)

    old_times = cursor.old_times
    if len(timely_offsets):
        position = int(timely_offsets[-1]) + 1
        misses_before = cursor.tally.misses - marks[-1].tally.misses
        misses = _offsets_of_misses(batch, too_old)
        pace = _with_gaps(pace, timely_offsets, misses, misses_before)
        cursor = _noting_dry_stretch(cursor, int(np.searchsorted(misses, timely_offsets[0])), now_ms)
        mark = Mark(now_ms, position, tally - _tally_from(position, batch, events, too_old), pace)
        marks = _thinned([*marks, mark])
        too_old = too_old.take(too_old.offsets >= position)
        old_times = None
    if len(too_old.times):
        times = [int(too_old.times.min()), int(too_old.times.max()), *(old_times or ())]
        old_times = (min(times), max(times))
    return replace(cursor.with_tally(tally), pace=pace, marks=marks, old_times=old_times, last_read=now_ms)


def marks_of(cursor: Cursor, now_ms: int) -> list[Mark]:
    """Return the cursor's marks. One that has none yet gets its first at the start of its streak."""
    if cursor.marks:
        return cursor.marks
    streak = cursor.streak
    tally = cursor.tally.trimmed(cursor.accepted, cursor.skipped - streak.skipped, cursor.rejected - streak.rejected)
    return [Mark(now_ms, streak.start, tally, cursor.pace)]


def _tally_from(start: int, batch: Batch, events: Arrivals, too_old: Arrivals) -> Tally:
    """Count the records from an offset on."""
    skipped = _records_from(start, batch.skipped)
    skipped_by: Counter[str] = Counter()
    for reason, count in Counter(map(attrgetter("reason"), skipped)).items():
        skipped_by[SKIP_REASON_NAMES.get(reason, "other")] += count
    return Tally(
        accepted=int(np.count_nonzero(events.offsets >= start)),
        skipped=len(skipped),
        rejected=len(_records_from(start, batch.rejected)),
        too_old=int(np.count_nonzero(too_old.offsets >= start)),
        skipped_by=dict(skipped_by),
    )


def _records_from(start: int, records: list[DroppedRecord]) -> list[DroppedRecord]:
    return records[bisect_left(records, start, key=attrgetter("offset")) :]


def _judge_times(times: Array, pace: Pace, now_ms: int, find_window: FindWindow) -> tuple[Array, Pace]:
    """Return a mask of the purchases that are too old, and the pace with the time that they have reached."""
    if not len(times):
        return np.zeros(0, bool), pace
    run_starts = np.maximum(0, np.arange(-pace.run, len(times), _RUN))
    run_oldest = np.minimum(np.minimum.reduceat(times, run_starts), now_ms)
    if pace.run:
        run_oldest[0] = min(run_oldest[0], pace.run_oldest)
    reached_before_run = np.maximum.accumulate(np.append(pace.reached, run_oldest))
    ages = np.repeat(reached_before_run[:-1], np.diff(run_starts, append=len(times))) - times
    is_too_old = ages > (find_window() if ages.max() > 0 else 0)

    whole_runs, run = divmod(pace.run + len(times), _RUN)
    reached = int(reached_before_run[whole_runs])
    return is_too_old, replace(pace, reached=reached, run=run, run_oldest=int(run_oldest[-1]) if run else 0)


def _offsets_of_misses(batch: Batch, too_old: Arrivals) -> Array:
    offsets = [offset for offset, reason in batch.skipped if reason != TOMBSTONE]
    offsets += [record.offset for record in batch.rejected]
    return np.sort(np.append(np.array(offsets, np.int64), too_old.offsets), kind="stable")


def _with_gaps(pace: Pace, purchases: Array, misses: Array, misses_before: int) -> Pace:
    """Learn the gaps before these purchases. A gap counts only up to the limit, so that a fault hides no later one."""
    gaps = np.diff(np.searchsorted(misses, purchases), prepend=-misses_before)
    gaps = np.clip(gaps, 0, limit_of(pace))
    return replace(
        pace,
        purchases=pace.purchases + len(purchases),
        misses=pace.misses + int(gaps.sum()),
        longest=max(pace.longest, int(gaps.max())),
    )


def _noting_dry_stretch(cursor: Cursor, further_misses: int, now_ms: int) -> Cursor:
    """Remember the gap that a purchase is about to end, if it was too long: the user may want to read it again."""
    misses = misses_since_purchase(cursor) + further_misses
    if not cursor.marks or misses < limit_of(cursor.pace):
        return cursor
    start = cursor.marks[-1].time
    if now_ms - start < PATIENCE_MS or is_backfill(cursor, now_ms - start):
        return cursor
    return replace(cursor, dry_stretch=DryStretch(start, now_ms, misses))


def _thinned(marks: list[Mark]) -> list[Mark]:
    """Drop the mark that saves the least reading, so that they lie the further apart the older they are."""
    if len(marks) <= _MOST_MARKS:
        return marks

    def share_saved(index: int) -> float:
        before = marks[index - 1].position
        return (marks[index + 1].position - before) / (marks[-1].position - before + 1)

    least = min(range(1, len(marks) - 1), key=share_saved)
    return marks[:least] + marks[least + 1 :]
