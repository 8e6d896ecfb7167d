"""Committing one partition's batches to the store, exactly once.

A commit writes a batch's events, as a chunk, together with the cursor that says where reading goes on. It is one
compare-and-set, which succeeds only if the stored cursor is still the one from which the batch was read. So a
worker that crashed has written both or neither, and one that was replaced while it slept writes nothing.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from streamfim.core.errors import InputError
from streamfim.core.events import Batch, Events
from streamfim.formats.chunk import named_chunk
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.formats.state import MAX_KEPT_REJECTIONS, ChunkName, Cursor, Rejection
from streamfim.ingest import streaks
from streamfim.runtime.context import Context
from streamfim.store.partition import Partition
from streamfim.store.stream import FencedError

_MAX_REASON_LENGTH = 200


class Writer:
    """Commits batches to one partition, and holds the cursor that it last saw stored.

    A method that returns False has found another cursor in the store, and has written nothing. `cursor` is then
    the stored one, and reading must go on from its position. Every method may raise UnavailableError, after which
    a write may or may not have happened, and FencedError if the stream was reset.
    """

    def __init__(self, partition: Partition, context: Context, is_pipe: bool = False) -> None:
        self.partition = partition
        self.cursor = partition.cursor()
        self._context = context
        self._is_pipe = is_pipe

    def commit(self, batch: Batch, lag: int, settled: Cursor | None = None) -> bool:
        """Store a batch that starts at the cursor's position, and move the cursor past it.

        `lag` is the number of records that the source has after the batch. `settled` is the cursor to go back to
        if the batch turns out to be a half-written row. Raises InputError, after the commit, once too many records
        in a row have been rejected.
        """
        clock = self._context.clock
        started = clock.monotonic()
        now_ms = clock.now_ms()
        old = self.cursor

        # 1. Give every event a time, and end the batch where a streak of rejected records gets too long.
        taken = batch.with_times(now_ms)
        if not self._context.settings.skip_rejected:
            taken = streaks.cut_at_limit(taken, old.streak)
        records_cut_off = batch.end - taken.end

        # 2. Work out the cursor after it.
        new = self._cursor_after(taken, now_ms)
        new.lag = 0 if self._is_pipe else lag + records_cut_off
        new.settled = settled or old.settled

        # 3. Encode its events as the chunk that covers the offsets between the two cursors.
        chunk = self._encode(taken.events, new.covered)

        # 4. Write the cursor and the chunk together, unless the stored cursor has changed.
        if new != old and not self.compare_and_set(new, put=chunk):
            return False

        # 5. Count what was committed, and stop if it ended in too long a streak.
        self._update_metrics(taken, clock.monotonic() - started)
        self._stop_at_long_streak()
        return True

    def commit_or_restart(self, batch: Batch, lag: int, settled: Cursor | None = None) -> None:
        """Commit a batch, or else raise FencedError, which starts the ingester again from the stored cursor."""
        if not self.commit(batch, lag, settled):
            raise FencedError

    def compare_and_set(
        self, new: Cursor, put: Mapping[ChunkName, bytes] | None = None, drop: Sequence[ChunkName] = ()
    ) -> bool:
        """Replace the stored cursor, and add and delete chunks in the same step, if it still equals `cursor`."""
        if self.partition.commit(self.cursor, new, put or {}, drop):
            self.cursor = new
            return True
        self._context.metrics("commit_conflicts_total").inc()
        self.cursor = self.partition.cursor()
        return False

    def resume(self) -> None:
        """Deal with the streak of rejected records, if any, at which an earlier worker left off.

        Call this before the first commit, since it may move the cursor back. Raises InputError if the streak is
        too long, and the flags say neither to read it again nor to go past it.
        """
        # These are loops because another worker may change the cursor first.
        while self._should_read_streak_again():
            self.compare_and_set(streaks.before_streak(self.cursor))
        while self._context.settings.skip_rejected and streaks.must_stop(self.cursor):
            passed = replace(self.cursor.streak, passed=True)
            self.compare_and_set(replace(self.cursor, streak=passed))
        self._stop_at_long_streak()

    def is_current(self) -> bool:
        """Read the stored cursor, and tell whether it is the one held: a commit's comparison, without a write."""
        held = self.cursor
        self.cursor = self.partition.cursor()
        return held == self.cursor

    def store_lag(self, lag: int) -> bool:
        """Record in the cursor how many records the source has after it, if that has changed."""
        if lag == self.cursor.lag:
            return True
        return self.compare_and_set(replace(self.cursor, lag=lag))

    def _cursor_after(self, batch: Batch, now_ms: int) -> Cursor:
        """Return a copy of the cursor, moved past the batch and with the batch's records counted."""
        old = self.cursor
        events = batch.events
        new_rejections = [
            Rejection(record.offset, record.reason[:_MAX_REASON_LENGTH], now_ms)
            for record in batch.rejected[-MAX_KEPT_REJECTIONS:]
        ]
        new = replace(
            old,
            position=batch.end,
            streak=streaks.streak_after(batch, old.streak, self._context.settings.skip_rejected),
            accepted=old.accepted + len(events),
            skipped=old.skipped + len(batch.skipped),
            rejected=old.rejected + len(batch.rejected),
            rejections=(old.rejections + new_rejections)[-MAX_KEPT_REJECTIONS:],
        )
        if len(events):
            # The chunk ends with its last event, so that the rejected records after it can be read again.
            new.covered = int(events.offsets[-1]) + 1 + old.shift
            if old.after_loss:
                new.after_loss = False
                new.missing_before = int(events.times[0])
        return new

    def _encode(self, events: Events, end: int) -> Mapping[ChunkName, bytes]:
        """Return the chunk, by its name, from the last stored chunk up to `end`. No events need no chunk."""
        if not len(events):
            return {}
        encoded = EncodedEvents.of_events(events, self.cursor.shift)
        return named_chunk(encoded, self.cursor.covered, end)

    def _update_metrics(self, batch: Batch, seconds: float) -> None:
        context = self._context
        outcomes = {"accepted": len(batch.events), "skipped": len(batch.skipped), "rejected": len(batch.rejected)}
        for outcome, count in outcomes.items():
            context.metrics("events_total", outcome).inc(count)
        context.outcomes.update(outcomes)
        if len(batch.events):
            context.metrics("commit_duration_seconds").observe(seconds)

    def _should_read_streak_again(self) -> bool:
        settings = self._context.settings
        streak = self.cursor.streak
        if not streak.rejected or settings.skip_rejected:
            return False
        if settings.retry_rejected:
            return True
        # With nothing accepted yet, reading again is always right: the flags may have been mended.
        return not self.cursor.accepted and not streak.passed

    def _stop_at_long_streak(self) -> None:
        if not streaks.must_stop(self.cursor):
            return
        streak = self.cursor.streak
        last_reason = self.cursor.rejections[-1].reason
        retry = "send the input again from there" if self._is_pipe else "give --retry-rejected to read them again"
        raise InputError(
            f"{self.partition.origin.label}: all {streak.rejected:,} events from offset {streak.start} on were "
            f"rejected, the last one as: {last_reason}. Mend the field flags and {retry}, "
            "or give --skip-rejected to go on without them"
        )
