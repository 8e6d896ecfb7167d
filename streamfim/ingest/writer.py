"""Committing one partition's batches to the store, exactly once.

A commit writes a batch's events, as a chunk, together with the cursor that says where reading goes on. It is one
compare-and-set, which succeeds only if the stored cursor is still the one from which the batch was read. So a
worker that crashed has written both or neither, and one that was replaced while it slept writes nothing.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from statistics import median_low

from msgspec.structs import replace

from streamfim.core.errors import InputError
from streamfim.core.events import Batch
from streamfim.core.times import FOREVER, parse_window
from streamfim.events.ids.review import IdReview, describe_fault, has_fault, review_ids, start_of_fault
from streamfim.formats.chunk import named_chunk
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.formats.id_history import IdHistory, RecordCounts
from streamfim.formats.meta import decode_meta
from streamfim.formats.snapshot import META, View
from streamfim.formats.state import MAX_KEPT_REJECTIONS, ChunkName, Cursor, Rejection
from streamfim.formats.tally import Tally
from streamfim.ingest import id_stops, reread, streaks, take_back
from streamfim.ingest.counting import Arrivals, counted
from streamfim.ingest.customers import CustomerRecord
from streamfim.ingest.reread_flags import go_back_as_asked
from streamfim.runtime.context import Context
from streamfim.store.partition import Partition
from streamfim.store.stream import FencedError

_PURCHASES_THAT_DATE_A_LOSS = 9
_MAX_REASON_LENGTH = 200
_NO_HISTORY = IdHistory()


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
        self._customers_by_revision: dict[int, CustomerRecord] = {}

    def commit(self, batch: Batch, lag: int, settled: Cursor | None = None, found_fields: Sequence[str] = ()) -> bool:
        """Store a batch that starts at the cursor's position, and move the cursor past it.

        `lag` is the number of records that the source has after the batch. `settled` is the cursor to go back to
        if the batch turns out to be a half-written row. `found_fields` are the flags that the source is known to
        fit. Raises InputError, after the commit, once too many records in a row have been rejected, or at a fault
        in the ids.
        """
        clock = self._context.clock
        started = clock.monotonic()
        now_ms = clock.now_ms()
        position = self.cursor.position

        # 1. Give every event a time, and leave out the records whose events an earlier reading has stored.
        first_reading = reread.FirstReading(self.partition, self.cursor, batch.end)
        taken = first_reading.what_is_new(batch.with_times(now_ms), self._longest_window)

        # 2. End the batch where a streak of rejected records gets too long, or at a fault in the ids.
        if not self._context.settings.skip_rejected:
            taken = streaks.cut_at_limit(taken, self.cursor)
        taken, encoded, history = self._review_ids(taken)
        old = self.cursor
        if old.position != position:
            return False

        # 3. Work out the cursor after it, and the chunk that covers the offsets between the two cursors.
        arrivals = Arrivals.of(encoded)
        tallied = counted(old, taken, first_reading.with_standing(arrivals, taken.end), now_ms, self._longest_window)
        new = self._moved_past(tallied, taken, arrivals, now_ms, lag + batch.end - taken.end)
        new.settled = settled or old.settled
        history = replace(history, found_fields=tuple(found_fields) or history.found_fields)
        new.ids = None if history == _NO_HISTORY else history
        chunk = self._encode(self._customers().as_stored(encoded), new.covered)
        replaced = first_reading.removal_for(arrivals)
        new.revision += bool(replaced.drop)

        # 4. Write the cursor and the chunk together, unless the stored cursor has changed.
        if new != old and not self.compare_and_set(new, put={**replaced.put, **chunk}, drop=replaced.drop):
            return False

        # 5. Count what was committed, and stop if it ended in a fault.
        if taken.rejected:
            self._context.last_rejection = new.rejections[-1].reason
        self._update_metrics(tallied.tally - old.tally, len(taken.events), clock.monotonic() - started)
        self.stop_at_faulty_ids()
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

    def resume(self, find_oldest: id_stops.FindOldest = id_stops.first_row) -> None:
        """Deal with the fault at which an earlier worker left off, and go back if the flags say to read again.

        Call this before the first commit, since it may move the cursor back, and those of the topic's other
        partitions. Raises InputError if the worker must stop, and the flags say neither to read again nor to go on.
        """
        self._resolve_faulty_ids(find_oldest)
        self.stop_at_faulty_ids()

        # These are loops because another worker may change the cursor first.
        while not self._go_back_as_asked(find_oldest):
            self._context.metrics("commit_conflicts_total").inc()
        while self._context.settings.skip_rejected and streaks.must_stop(self.cursor):
            passed = replace(self.cursor.streak, passed=True)
            self.compare_and_set(replace(self.cursor, streak=passed))
        self._stop_at_long_streak()

    def stop_at_faulty_ids(self) -> None:
        """Raise InputError if the cursor holds a fault in the ids. A pipe is first taken back to before it."""
        history = self._history
        if not has_fault(history):
            return
        way_on = "Add --retry-rejected to read the events again, or give only --skip-rejected to go on without those"
        if self._is_pipe:  # no later worker comes back to this partition, so it must be left right
            start = start_of_fault(history)
            take_back.truncate(self.partition, start)
            way_on = (
                f"Nothing from offset {start} on is stored, so send the input again from there, "
                "with mended flags or with --skip-rejected to go on without those events"
            )
        raise InputError(f"{self.partition.origin.label}: {describe_fault(history, 'offset')}. {way_on}")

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

    @property
    def _history(self) -> IdHistory:
        return self.cursor.ids or _NO_HISTORY

    def _customers(self) -> CustomerRecord:
        """The record as of the cursor's revision, which rises whenever someone is forgotten."""
        revision = self.cursor.revision
        if revision not in self._customers_by_revision:
            self._customers_by_revision = {revision: CustomerRecord(self.partition.stream)}
        return self._customers_by_revision[revision]

    def _review_ids(self, batch: Batch) -> IdReview:
        """Skip what is forgotten, and judge the ids. With --skip-rejected, a runaway id leaves the store at once."""
        batch = self._customers().without_forgotten(batch)
        if self._context.fields.trust_ids:
            return IdReview(batch, EncodedEvents.of_events(batch.events), self._history)
        cursor = self.cursor
        skips = self._context.settings.skip_rejected
        review = review_ids(batch, self._history, RecordCounts(cursor.accepted, cursor.skipped, cursor.rejected), skips)
        runaway = review.history.runaway
        if runaway is None:
            return review
        if skips:
            self._go_on_without(runaway.id)
            return self._review_ids(batch)
        runaway = id_stops.with_true_start(self.partition, runaway)
        return review._replace(history=replace(review.history, runaway=runaway))

    def _go_back_as_asked(self, find_oldest: id_stops.FindOldest) -> bool:
        partition = self.partition
        is_done = go_back_as_asked(partition, self.cursor, self._context, lambda: find_oldest(partition).offset)
        self.cursor = partition.cursor()
        return is_done

    def _go_on_without(self, runaway_id: str) -> None:
        id_stops.go_on_without(self.partition, runaway_id)
        self.cursor = self.partition.cursor()

    def _resolve_faulty_ids(self, find_oldest: id_stops.FindOldest) -> None:
        """Read again, or go on, as the flags say. A short streak of missing ids is read again too."""
        settings = self._context.settings
        runaway = self._history.runaway
        if settings.retry_rejected and (runaway or self._history.missing):
            runaway_id = runaway.id if runaway and not self._context.fields.trust_ids else None
            id_stops.read_again(self.partition, runaway_id, find_oldest)
            self.cursor = self.partition.cursor()
        while settings.skip_rejected and has_fault(history := self._history):
            if history.runaway:
                self._go_on_without(history.runaway.id)
            elif history.missing:
                passed = replace(history, missing=replace(history.missing, passed=True))
                self.compare_and_set(replace(self.cursor, ids=passed))

    def _moved_past(self, old: Cursor, batch: Batch, arrivals: Arrivals, now_ms: int, lag: int) -> Cursor:
        """Return a copy of a cursor that has the batch's records counted, moved past the batch."""
        events = batch.events
        new_rejections = [
            Rejection(record.offset, record.reason[:_MAX_REASON_LENGTH], now_ms)
            for record in batch.rejected[-MAX_KEPT_REJECTIONS:]
        ]
        new = replace(
            old,
            position=batch.end,
            streak=streaks.streak_after(batch, old, self._context.settings.skip_rejected),
            lag=0 if self._is_pipe else lag,
            rejections=(old.rejections + new_rejections)[-MAX_KEPT_REJECTIONS:],
        )
        if len(events):
            # The chunk ends with its last event, so that the rejected records after it can be read again.
            new.covered = int(events.offsets[-1]) + 1 + old.shift
        if old.after_loss and arrivals.is_purchase.any():
            # A cancel may bear the time at which it was sent, and one purchase may be late or wrongly dated.
            first_times = arrivals.times[arrivals.is_purchase][:_PURCHASES_THAT_DATE_A_LOSS]
            new.after_loss = False
            new.missing_before = median_low(first_times.tolist())
        if self.partition.file and not lag and old.backfill_misses is None:
            new.backfill_misses = new.tally.misses
        return reread.finished_if_past_end(new, batch)

    def _encode(self, events: EncodedEvents, end: int) -> Mapping[ChunkName, bytes]:
        """Return the chunk, by its name, from the last stored chunk up to `end`. No events need no chunk."""
        if not len(events):
            return {}
        shifted = dataclasses.replace(events, offsets=events.offsets + self.cursor.shift)
        return named_chunk(shifted, self.cursor.covered, end)

    def _update_metrics(self, tally: Tally, new_events: int, seconds: float) -> None:
        context = self._context
        outcomes = {"accepted": new_events, "skipped": tally.skipped, "rejected": tally.rejected}
        for outcome, count in outcomes.items():
            context.metrics("events_total", outcome).inc(count)
        for reason, count in tally.skipped_by.items():
            context.metrics("events_skipped_total", reason).inc(count)
        context.metrics("events_too_old_total").inc(tally.too_old)
        context.outcomes.update(outcomes, accepted=tally.accepted - new_events)
        if new_events:
            context.metrics("commit_duration_seconds").observe(seconds)

    def _longest_window(self) -> int:
        """Return its length. A worker that does not mine takes it from the snapshot, and FOREVER before the first."""
        if self._context.longest_window is not None:
            return self._context.longest_window
        stream = self.partition.stream
        [stored] = stream.store.get(stream.keys.view("rules", View()), [META])
        return parse_window(decode_meta(stored)["window"]) if stored else FOREVER

    def _stop_at_long_streak(self) -> None:
        if not streaks.must_stop(self.cursor):
            return
        streak = self.cursor.streak
        last_reason = self.cursor.rejections[-1].reason
        retry = "send the input again from there" if self._is_pipe else "give --retry-rejected to read them again"
        renaming = ""
        if self.partition.origin.topic and self.cursor.accepted:
            renaming = ". Other partitions may lag behind, so name a renamed field both ways: 'old ?? new'"
        raise InputError(
            f"{self.partition.origin.label}: all {streak.rejected:,} events from offset {streak.start} on were "
            f"rejected, the last one as: {last_reason}. Mend the field flags and {retry}, "
            f"or give --skip-rejected to go on without them{renaming}"
        )
