"""Judging a source's ids batch by batch. The worker and `streamfim mine` both come here, so they refuse alike."""

from dataclasses import replace as replace_fields
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamfim.core.errors import InputError
from streamfim.core.events import Batch, DroppedRecord, RowTally
from streamfim.core.rows import Array
from streamfim.core.text import printable
from streamfim.events.ids.fingerprints import RETRACTION, EventFingerprints, fingerprints_of
from streamfim.events.ids.missing import find_orphan_lines
from streamfim.events.ids.runaway import score_ids
from streamfim.events.rejections import ID_MISSING, NO_ORDERS_ID
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.formats.id_history import IdHistory, MissingIds, RecordCounts, RunawayId

_MISSING_LIMIT = 200  # order lines without ids, in one streak
_QUIET_PURCHASES = 1_000  # in a row, which end such a streak
_NO_COUNTS = RecordCounts()


class IdReview(NamedTuple):
    """What is left of a batch once its ids have been judged, and the history after it."""

    batch: Batch
    encoded: EncodedEvents  # the batch's events
    history: IdHistory


def review_ids(batch: Batch, history: IdHistory, counts: RecordCounts = _NO_COUNTS, passes: bool = False) -> IdReview:
    """Reject the order lines without ids, skip the events of skipped ids, and end the batch at a fault, if any.

    The events must all have times. `history` and `counts` are those just before the batch. With `passes`, a streak
    of lines without ids is no fault however long it gets.
    """
    batch = _without_skipped_ids(batch, history)
    events = batch.events
    encoded = EncodedEvents.of_events(events)
    has_ever_had_ids = bool(history.busiest) or any(events.ids)
    if not len(events) or not has_ever_had_ids:
        return IdReview(batch, encoded, history)

    fingerprints = fingerprints_of(encoded, events.undated)
    scoring = score_ids(fingerprints, history.busiest)
    search = find_orphan_lines(fingerprints, history.recent, history.line_score)
    streak = _follow_streak(batch, fingerprints, search.is_orphan, history.missing, counts, passes)

    faults = [int(events.offsets[index]) for index in (scoring.runaway, streak.fault) if index is not None]
    if faults and min(faults) + 1 < batch.end:
        return review_ids(batch.between(0, min(faults) + 1), history, counts, passes)

    runaway = None
    if scoring.runaway is not None:
        runaway_id = events.ids[scoring.runaway]
        runaway = RunawayId(runaway_id, start=int(events.offsets[events.ids.index(runaway_id)]))
    history = replace(
        history,
        busiest=scoring.table,
        recent=search.table,
        line_score=search.score,
        runaway=runaway,
        missing=streak.missing,
    )
    return IdReview(_rejecting(batch, search.is_orphan), encoded.where(~search.is_orphan), history)


def has_fault(history: IdHistory) -> bool:
    """Tell whether an id has run away, or too many have gone missing and the user has not chosen to go on."""
    missing = history.missing
    return bool(history.runaway or (missing and missing.lines >= _MISSING_LIMIT and not missing.passed))


def start_of_fault(history: IdHistory) -> int:
    """Return the offset of the first record that a runaway id or a streak of missing ids has touched."""
    return min(fault.start for fault in (history.runaway, history.missing) if fault)


def describe_fault(history: IdHistory, place: str) -> str:
    """Say what the fault is, and how to mend the flags. `place` is the source's word for an offset."""
    if history.runaway:
        return _describe_runaway(history.runaway, place)
    assert history.missing
    return (
        f"the order lines have lost their ids: {history.missing.lines:,} from {place} {history.missing.start} on "
        "have none, and each would be a basket. Name the field that holds their id with --id-field "
        "(or give --trust-ids if they are orders of one item)"
    )


def _describe_runaway(runaway: RunawayId, place: str) -> str:
    return (
        f"the id '{printable(runaway.id)}' gathers the events of many orders into one basket, from {place} "
        f"{runaway.start} on. Name the right field with --id-field, or give --id-field none if each event is a whole "
        "order (or --trust-ids if they really are one order)"
    )


class IdGuard:
    """Judges the ids of input that is mined as it is read, with no store. With `trusts_ids`, all of it passes."""

    def __init__(self, trusts_ids: bool) -> None:
        self._trusts_ids = trusts_ids
        self._history = IdHistory()
        self._tally = RowTally()  # of only those rows that the guard itself rejects

    def admit(self, batch: Batch) -> EncodedEvents:
        """Return the events to mine of the next batch, which must all have times. Raises InputError at a fault."""
        if self._trusts_ids:
            return EncodedEvents.of_events(batch.events)
        review = review_ids(Batch(batch.events, batch.end), self._history)
        if has_fault(review.history):
            raise InputError(describe_fault(review.history, "row"))
        self._history = review.history
        self._tally.add(review.batch)
        return review.encoded

    def notes(self) -> list[str]:
        """Return a sentence on the order lines that were left out for want of an id, if any were."""
        return self._tally.notes()


class _Streak(NamedTuple):
    missing: MissingIds | None  # at the end of the batch, or at the fault
    fault: int | None  # the index of the event at which it reaches the limit


def _follow_streak(
    batch: Batch,
    events: EventFingerprints,
    is_orphan: Array,
    missing: MissingIds | None,
    counts: RecordCounts,
    passes: bool,
) -> _Streak:
    """Carry the streak of lines without ids through a batch, in which it may end, begin, or reach its limit."""
    orphans = np.flatnonzero(is_orphan)
    if missing is None and not len(orphans):
        return _Streak(None, None)

    # The purchases with ids before each orphan, and at last those after the last one.
    purchases_so_far = np.cumsum((events.shapes != RETRACTION) & ~is_orphan)
    quiet_stretches = np.diff(purchases_so_far[orphans], prepend=0, append=purchases_so_far[-1]).tolist()
    for orphan, quiet in zip(orphans.tolist(), quiet_stretches, strict=False):
        missing = _after_quiet(missing, quiet)
        if missing is None:
            start = int(batch.events.offsets[orphan])
            counts_before = _counts_after(counts, batch.between(0, start), int(is_orphan[:orphan].sum()))
            missing = MissingIds(start, counts_before, lines=0, quiet=0)
        missing = replace(missing, lines=missing.lines + 1, quiet=0, passed=missing.passed or passes)
        if missing.lines >= _MISSING_LIMIT and not missing.passed:
            return _Streak(missing, orphan)
    return _Streak(_after_quiet(missing, quiet_stretches[-1]), None)


def _after_quiet(missing: MissingIds | None, purchases: int) -> MissingIds | None:
    if missing is None or missing.quiet + purchases >= _QUIET_PURCHASES:
        return None
    return replace(missing, quiet=missing.quiet + purchases)


def _counts_after(counts: RecordCounts, batch: Batch, orphans: int) -> RecordCounts:
    return RecordCounts(
        accepted=counts.accepted + len(batch.events) - orphans,
        skipped=counts.skipped + len(batch.skipped),
        rejected=counts.rejected + len(batch.rejected) + orphans,
    )


def _rejecting(batch: Batch, is_orphan: Array) -> Batch:
    if not is_orphan.any():
        return batch
    rejected = [DroppedRecord(offset, ID_MISSING) for offset in batch.events.offsets[is_orphan].tolist()]
    return replace_fields(batch, events=batch.events.where(~is_orphan), rejected=sorted(batch.rejected + rejected))


def _without_skipped_ids(batch: Batch, history: IdHistory) -> Batch:
    if not history.skipped_ids:
        return batch
    events = batch.events
    is_skipped = np.fromiter(map(set(history.skipped_ids).__contains__, events.ids), bool, len(events))
    skipped = [DroppedRecord(offset, NO_ORDERS_ID) for offset in events.offsets[is_skipped].tolist()]
    return replace_fields(batch, events=events.where(~is_skipped), skipped=sorted(batch.skipped + skipped))
