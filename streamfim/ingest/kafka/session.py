"""The loop of one consumer: poll, commit, and every few seconds check that all is well."""

from functools import partial

from msgspec.structs import replace

from streamfim.core.errors import KafkaUnavailableError
from streamfim.core.events import Batch, Decode
from streamfim.core.garbage import collector_paused
from streamfim.events.field_check import FieldCheck
from streamfim.ingest.kafka.assignment import AssignedPartitions
from streamfim.ingest.kafka.removals import Survivors, removal_after
from streamfim.ingest.kafka.topic_state import TopicState
from streamfim.ingest.kafka.watchdog import Watchdog
from streamfim.kafka.consumer import TopicConsumer
from streamfim.kafka.protocol import UnservedError
from streamfim.runtime.context import QUIET_CHECK_S, Context

_LINGER_S = 0.25  # how long records wait for others to share their chunk
_CHECK_WHILE_UNHEALTHY_S = 0.5


class ReadingSession:
    """Moves a consumer's messages into the store, for as long as that consumer lives."""

    def __init__(
        self,
        component: str,
        consumer: TopicConsumer,
        state: TopicState,
        decode: Decode,
        watchdog: Watchdog,
        context: Context,
    ) -> None:
        self._component = component
        self._consumer = consumer
        self._state = state
        self._decode = decode
        self._watchdog = watchdog
        self._opened_at = context.clock.monotonic()
        self._context = context
        self._field_check = FieldCheck(context.fields, f"the topic {consumer.topic.name}")
        self._assigned = AssignedPartitions(consumer, state, decode, context)
        self._buffer = self._assigned.buffer

    def consume(self, goals: dict[int, int] | None) -> None:
        """Join the group, and read until the worker is stopped or the store has reached the offsets in `goals`."""
        self._consumer.join_group()
        try:
            self._loop(goals)
        finally:
            self._assigned.release()

    def _loop(self, goals: dict[int, int] | None) -> None:
        context = self._context
        next_check = 0.0
        while not context.stopping.is_set():
            context.health.pulse(self._component)
            with collector_paused():
                self._fill_buffer()
                self._commit_buffer(goals)
            is_check_due = context.clock.monotonic() >= next_check
            # Until the group is stable, a pause between polls can lose the join.
            # A truncated log may have grown back to the stored position, so that has to be ruled out too.
            if goals is not None and self._consumer.has_valid_positions() and self._state.has_reached(goals):
                return
            if is_check_due:
                self._check()
                # Each check waits for a broker that is out of reach, so frequent ones would starve the others.
                is_settled = context.health.is_healthy(self._component) or self._watchdog.problem
                interval_s = QUIET_CHECK_S if is_settled else _CHECK_WHILE_UNHEALTHY_S
                next_check = context.clock.monotonic() + interval_s

    # Polling

    def _fill_buffer(self) -> None:
        """Poll for `_LINGER_S` or until the buffer is full, and for somewhat longer while there is no position."""
        clock = self._context.clock
        deadline = clock.monotonic() + _LINGER_S
        while clock.monotonic() < deadline or not self._buffer.positions:
            if self._consumer.has_new_assignment():
                self._commit_buffer()
                self._assigned.take()
            try:
                if polled := self._consumer.poll():
                    self._buffer.add(polled)
            except UnservedError as error:
                self._commit_buffer()
                self._assigned.pass_gaps(error.partitions)

            overdue_s = clock.monotonic() - deadline
            if self._buffer.is_full() or overdue_s > QUIET_CHECK_S or self._context.stopping.is_set():
                return
            if self._consumer.is_assigned() and not self._assigned.writers and overdue_s > 0:
                return  # there are more workers than partitions

    # Committing

    def _commit_buffer(self, goals: dict[int, int] | None = None) -> None:
        """Decode and commit the messages of each partition whose position has moved, and empty the buffer.

        They stay in it instead for as long as they leave open whether a field flag is misspelt.
        """
        batches = {
            number: self._decode(self._buffer.records(number))
            for number, position in self._buffer.positions.items()
            if position.offset != self._assigned.writers[number].cursor.position
        }
        if not self._fit_field_flags(list(batches.values()), goals):
            return
        if batches:
            self._state.check_topic_id()  # these messages must not be those of a new topic with the old name
            for number, batch in batches.items():
                if not self._commit_batch(number, batch):
                    self._assigned.seek_to_cursor(number)
            self._mark_healthy_unless_stalled()
        self._buffer.clear()

    def _commit_batch(self, number: int, batch: Batch) -> bool:
        """Store a batch with what Kafka says of it. Returns False if the stored cursor was not the writer's."""
        context = self._context
        writer = self._assigned.writers[number]
        lag = self._assigned.lag.measure(number, writer, batch.end)
        records = partial(self._buffer.records, number)
        survivors = Survivors(batch, records, self._buffer.hole_ends.get(number), partition_end=batch.end + lag)
        noted = replace(
            writer.cursor,
            leader_epoch=self._buffer.positions[number].leader_epoch,
            removal=removal_after(writer.cursor.removal, survivors, context.fields, context.clock.now_ms()),
        )
        # These go first. Ahead of the position they are harmless, but an old epoch looks like a loss.
        if noted != writer.cursor and not writer.compare_and_set(noted):
            return False
        return writer.commit(batch, lag, found_fields=self._field_check.found)

    def _fit_field_flags(self, batches: list[Batch], goals: dict[int, int] | None) -> bool:
        """Tell whether the buffer's batches may be stored. Raises InputError if they show a flag to be misspelt."""
        if self._field_check.is_done or not batches:
            return True
        self._field_check.learn(self._state.found_fields())
        has_polled_all = goals is not None and all(
            position.offset >= goals.get(number, 0) for number, position in self._buffer.positions.items()
        )
        # A full buffer can wait for no more, and a few events among many skipped records prove nothing.
        return self._field_check.admits(batches, is_at_end=has_polled_all) or self._buffer.is_full()

    # Checking

    def _check(self) -> None:
        """Notice a reset, a re-created topic, a stall or a store that has gone back, even while no message comes."""
        self._state.synchronise()
        has_answers = self._watch_progress()
        if self._consumer.has_rebalanced():
            return
        self._assigned.confirm_cursors()
        if has_answers:
            self._mark_healthy_unless_stalled()
        writers = self._assigned.writers
        self._consumer.show_offsets({number: writer.cursor.position for number, writer in writers.items()})

    def _watch_progress(self) -> bool:
        """Ask the leaders where the partitions end, and tell whether all answered.

        A stall is reported. It is raised if new clients may end it, so that the reader starts again.
        """
        has_answers = False
        if not self._consumer.is_assigned():
            self._watchdog.note_joining()
        elif has_answers := self._assigned.lag.ask_leaders(self._assigned.writers):
            self._watchdog.note_lagging(self._assigned.lagging_positions())
        else:
            self._watchdog.note_no_end_offsets()
        if self._watchdog.problem:
            outage = KafkaUnavailableError(f"{self._consumer.topic} is unavailable: {self._watchdog.problem}")
            if self._watchdog.wants_new_clients(self._opened_at):
                raise outage
            self._context.report_outage(self._component, outage)
        return has_answers

    def _mark_healthy_unless_stalled(self) -> None:
        if not self._watchdog.problem:
            self._context.health.mark_healthy(self._component)
