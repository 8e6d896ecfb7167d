"""Rejection streaks: the records that were rejected since a partition's last accepted event.

A few rejected records are a producer's slips. A long streak means that the field flags do not fit the source, so
the worker stops before it reads past everything. The cursor holds the current streak, so the stop outlasts a
restart, and the streak can be read again with mended flags. Skipped records neither lengthen nor end a streak.
"""

import numpy as np
from msgspec.structs import replace

from streamfim.core.events import Batch
from streamfim.formats.state import Cursor, RejectionStreak

_LIMIT = 1_000  # rejected records in a row that stop the worker
_LIMIT_AT_START = 20  # the same, in a partition that has accepted no event yet


def must_stop(cursor: Cursor) -> bool:
    """Tell whether the cursor's streak has reached its limit, and the user has not chosen to go past it."""
    limit = _LIMIT if cursor.accepted else _LIMIT_AT_START
    return cursor.streak.rejected >= limit and not cursor.streak.passed


def cut_at_limit(batch: Batch, cursor: Cursor) -> Batch:
    """Return the batch up to the first record at which a streak reaches the limit, or whole if there is none.

    `cursor` is the one just before the batch. Without this cut, an accepted event later in the batch would end
    the streak unnoticed, and whether the worker stops would depend on how the records fell into batches.
    """
    stored = cursor.streak
    judged = _judged_part(batch, cursor)
    if stored.rejected + len(judged.rejected) < _LIMIT:
        return batch

    # Each array has one entry for each rejected record. Two such records are in the same streak
    # if the same number of the batch's events come before them.
    offsets = np.array([record.offset for record in judged.rejected], np.int64)
    events_before = np.searchsorted(judged.events.offsets, offsets)
    first_of_streak = np.searchsorted(events_before, events_before)
    length_so_far = np.arange(len(offsets)) - first_of_streak + 1

    continues_stored = events_before == 0
    length_so_far[continues_stored] += stored.rejected
    reaches_limit = length_so_far >= _LIMIT
    if stored.passed:
        reaches_limit &= ~continues_stored

    if not reaches_limit.any():
        return batch
    last_offset = int(offsets[reaches_limit][0])
    return batch.between(0, last_offset + 1)


def streak_after(batch: Batch, cursor: Cursor, skip_rejected: bool) -> RejectionStreak:
    """Return the streak at the end of a batch, given the cursor just before it."""
    batch = _judged_part(batch, cursor)
    if len(batch.events):
        last_accepted = int(batch.events.offsets[-1])
        streak = RejectionStreak(last_accepted + 1)
    else:
        streak = replace(cursor.streak)

    rejected_offsets = [record.offset for record in batch.rejected if record.offset >= streak.start]
    if not streak.rejected:
        streak.start = rejected_offsets[0] if rejected_offsets else batch.end
    streak.rejected += len(rejected_offsets)
    streak.skipped += sum(record.offset >= streak.start for record in batch.skipped)
    if streak.rejected and skip_rejected:
        streak.passed = True
    return streak


def _judged_part(batch: Batch, cursor: Cursor) -> Batch:
    """Leave out what a reread finds before the last purchase: mended flags need not fit the records of that time."""
    return batch.between(cursor.reread.last_purchase, batch.end) if cursor.reread else batch
