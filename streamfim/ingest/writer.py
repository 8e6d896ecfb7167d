"""Committing one partition's batches: the chunk, the rejected events and the next offset, in one step."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamfim.core.errors import InputError
from streamfim.core.events import Batch, Events
from streamfim.core.rows import Rows
from streamfim.core.times import now_ms
from streamfim.formats.chunk import named_chunk
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.formats.state import MAX_KEPT_REJECTIONS, ChunkName, Cursor, Rejection, RejectionStreak
from streamfim.runtime.context import Context
from streamfim.store.partition import Partition
from streamfim.store.stream import FencedError

LONG_RUN = 1_000
FIRST_RUN = 20  # rejected events in a row that stop the worker: at any time, and before any other


def no_events(end: int) -> Batch:
    nothing = np.zeros(0, np.int64)
    return Batch(Events([], Rows.from_lists([]), nothing, nothing, [], [], np.zeros(0, bool)), end)


class Writer:
    """Whenever a method returns False, `cursor` is the stored one, and reading must go on from its position."""

    def __init__(self, partition: Partition, context: Context, is_pipe: bool = False) -> None:
        self.partition = partition
        self._context = context
        self._is_pipe = is_pipe
        self.cursor = partition.cursor()

    def resume(self) -> None:
        """Deal with the rejected events at which an earlier worker left off. Raises InputError to stop."""
        settings = self._context.settings
        while self.cursor.streak.rejected and not settings.skip_rejected:
            cursor = self.cursor
            run = self.cursor.streak
            # With nothing accepted yet, reading again is always right: the flags may have been mended.
            if not (settings.retry_rejected or (not cursor.accepted and not run.passed)):
                break
            undone = replace(
                cursor,
                position=run.start,
                streak=RejectionStreak(run.start),
                lag=cursor.lag + cursor.position - run.start,
                rejected=cursor.rejected - run.rejected,
                skipped=cursor.skipped - run.skipped,
                rejections=[one for one in cursor.rejections if one.offset < run.start],
                settled=cursor.settled if cursor.settled and cursor.settled.position < run.start else None,
            )
            self.amend(undone)
        while self._is_stuck(self.cursor) and settings.skip_rejected:
            self.amend(replace(self.cursor, streak=replace(self.cursor.streak, passed=True)))
        self._stop_if_stuck()

    def is_current(self) -> bool:
        """The comparison that a commit makes, for a partition with nothing to commit."""
        known = self.cursor
        self.cursor = self.partition.cursor()
        return known == self.cursor

    def note_lag(self, lag: int) -> bool:
        return lag == self.cursor.lag or self.amend(replace(self.cursor, lag=lag))

    def amend(self, new: Cursor, put: dict[ChunkName, bytes] | None = None, drop: Sequence[ChunkName] = ()) -> bool:
        if self.partition.commit(self.cursor, new, put or {}, drop):
            self.cursor = new
            return True
        self._context.metrics("commit_conflicts_total").inc()
        self.cursor = self.partition.cursor()
        return False

    def commit(self, batch: Batch, lag: int, **more: Any) -> bool:
        """The batch must start at the cursor's position. Raises InputError after a long run of rejected events."""
        started = time.perf_counter()
        now = now_ms()
        whole = batch.timed(now)
        batch = self._up_to_long_run(whole)
        old = self.cursor
        events = batch.events
        put = None
        new = replace(
            old,
            position=batch.end,
            streak=self._run_after(batch),
            lag=0 if self._is_pipe else lag + whole.end - batch.end,
            accepted=old.accepted + len(events),
            skipped=old.skipped + len(batch.skipped),
            rejected=old.rejected + len(batch.rejected),
            **more,
        )
        noted = [Rejection(offset, reason[:200], now) for offset, reason in batch.rejected[-MAX_KEPT_REJECTIONS:]]
        new.rejections = (old.rejections + noted)[-MAX_KEPT_REJECTIONS:]
        if len(events):
            # The chunk ends with its last event, so that the rejected ones after it can be read again.
            new.covered = int(events.offsets[-1]) + 1 + old.shift
            put = named_chunk(EncodedEvents.of_events(events, old.shift), old.covered, new.covered)
            if old.after_loss:
                new.after_loss = False
                new.missing_before = int(events.times[0])
        if new != old and not self.amend(new, put):
            return False
        self._count(batch, time.perf_counter() - started)
        self._stop_if_stuck()
        return True

    def commit_or_restart(self, batch: Batch, lag: int, **more: Any) -> None:
        if not self.commit(batch, lag, **more):
            raise FencedError

    def _count(self, batch: Batch, seconds: float) -> None:
        outcomes = {"accepted": len(batch.events), "skipped": len(batch.skipped), "rejected": len(batch.rejected)}
        for outcome, count in outcomes.items():
            self._context.metrics("events_total", outcome).inc(count)
        self._context.outcomes.update(outcomes)
        if len(batch.events):
            self._context.metrics("commit_duration_seconds").observe(seconds)

    def _up_to_long_run(self, batch: Batch) -> Batch:
        """Where a long run starts must not depend on how the records fell into batches."""
        run = self.cursor.streak
        if self._context.settings.skip_rejected or run.rejected + len(batch.rejected) < LONG_RUN:
            return batch
        offsets = np.array([note.offset for note in batch.rejected], np.int64)
        runs = np.searchsorted(batch.events.offsets, offsets)
        lengths = np.arange(1, len(runs) + 1) - np.searchsorted(runs, runs) + (runs == 0) * run.rejected
        too_long = (lengths >= LONG_RUN) & ((runs > 0) | (not run.passed))
        return batch.between(0, int(offsets[too_long.argmax()]) + 1) if too_long.any() else batch

    def _run_after(self, batch: Batch) -> RejectionStreak:
        run = RejectionStreak(int(batch.events.offsets[-1]) + 1) if len(batch.events) else replace(self.cursor.streak)
        if not run.rejected:  # skipped records need no second reading, so a run starts at its first rejection
            run.start = next((note.offset for note in batch.rejected if note.offset >= run.start), batch.end)
        run.rejected += sum(note.offset >= run.start for note in batch.rejected)
        run.skipped += sum(note.offset >= run.start for note in batch.skipped)
        run.passed |= bool(run.rejected) and self._context.settings.skip_rejected
        return run

    @staticmethod
    def _is_stuck(cursor: Cursor) -> bool:
        return not cursor.streak.passed and cursor.streak.rejected >= (LONG_RUN if cursor.accepted else FIRST_RUN)

    def _stop_if_stuck(self) -> None:
        if self._is_stuck(cursor := self.cursor):
            again = "send the input again from there" if self._is_pipe else "give --retry-rejected to read them again"
            raise InputError(
                f"{self.partition.origin.label}: all {cursor.streak.rejected:,} events from offset "
                f"{cursor.streak.start} on were "
                f"rejected, the last one as: {cursor.rejections[-1].reason}. Mend the field flags and {again}, "
                "or give --skip-rejected to go on without them"
            )
