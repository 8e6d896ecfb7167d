"""Reading a Kafka topic into the store, as one member of a consumer group.

The group only spreads the partitions over the workers. Where a partition is read from is always the cursor in the
store, and the offsets committed to Kafka are a copy for tools that show lag. So after a rebalance, a refused
commit or any failure, the remedy is the same: drop what was polled, and seek to the stored position.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter
from typing import Any

import numpy as np
from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from msgspec.structs import replace

from streamfim.config.fields import NONE
from streamfim.core.errors import KafkaUnavailableError
from streamfim.core.events import NO_TIME, Batch, Decode, Records
from streamfim.core.garbage import collector_paused
from streamfim.events.field_check import FieldCheck
from streamfim.ingest.id_stops import OldestRecords
from streamfim.ingest.topic_state import TopicState, Truncation
from streamfim.ingest.watchdog import Watchdog
from streamfim.ingest.writer import Writer
from streamfim.kafka import fetching
from streamfim.kafka.rebalance import RebalanceListener
from streamfim.kafka.topic import Topic
from streamfim.runtime.context import QUIET_CHECK_S, Context
from streamfim.store.partition import Partition

log = logging.getLogger(__name__)

_LINGER_S = 0.25  # how long records wait for others to share their chunk
_MAX_BUFFERED_RECORDS = 40_000
_MAX_BUFFERED_BYTES = 32 * 2**20
_OLDEST_EVENTS_JUDGED = 20
_POLL_MS = 100
_POLL_WHILE_JOINING_MS = 1_000
_CHECK_WHILE_UNHEALTHY_S = 0.5
_END_OFFSETS_MS = 2_000  # short, since the other brokers' partitions wait meanwhile
_UNASSIGNED_ERRORS = (errors.IllegalStateError, KeyError, ValueError)  # the client's, for a partition that it has lost

_Message = Any  # kafka-python's ConsumerRecord


class KafkaIngester:
    """The component that reads one topic."""

    def __init__(self, topic: Topic, decode: Decode, context: Context) -> None:
        self.component = f"reader of {topic.name}"
        self._topic = topic
        self._decode = decode
        self._context = context
        # The offsets at which --until-end stops, by topic id. They stay as first seen, through any restart of `run`.
        self._goals: dict[str, dict[int, int]] = {}
        self._watchdog = Watchdog(context.clock, context.settings.takeover)

    def run(self) -> None:
        """Join the group and read until the worker is stopped, or with --until-end up to the topic's present end.

        Each call opens new clients, because after some failures kafka-python's next poll never returns.
        """
        context = self._context
        topic = self._topic
        manifest = context.stream.open()
        group_id = f"streamfim.{context.stream.name}.{topic.name}.{manifest.generation}"
        with ExitStack() as cleanup, topic.translating_errors():
            admin = topic.open_admin()
            cleanup.callback(admin.close)
            consumer = topic.open_consumer(group_id, session_timeout_ms=context.settings.takeover)
            cleanup.callback(_close, consumer)

            state = TopicState(topic, admin, consumer, manifest, context)
            goals = None
            if context.settings.until_end:
                goals = self._goals.setdefault(state.topic_id, state.end_offsets())

            field_check = FieldCheck(context.fields, f"the topic {topic.name}")
            session = _Session(self.component, state, consumer, self._decode, field_check, self._watchdog, context)
            cleanup.callback(session.release_partitions)
            consumer.subscribe([topic.name], listener=session.listener)
            session.consume(goals)


def _close(consumer: KafkaConsumer) -> None:
    with suppress(errors.KafkaError):
        consumer.close(autocommit=False, timeout_ms=2_000)


class _Session:
    """The life of one consumer: a writer for each partition that it is given, and the messages not yet committed."""

    def __init__(
        self,
        component: str,
        state: TopicState,
        consumer: KafkaConsumer,
        decode: Decode,
        field_check: FieldCheck,
        watchdog: Watchdog,
        context: Context,
    ) -> None:
        self.listener = RebalanceListener(consumer)
        self._component = component
        self._state = state
        self._consumer = consumer
        self._decode = decode
        self._field_check = field_check
        self._watchdog = watchdog
        self._context = context
        self._writers: dict[TopicPartition, Writer] = {}
        self._writers_version = -1  # the version of the assignment that `_writers` were made for
        self._buffered: dict[TopicPartition, list[_Message]] = {}
        self._buffered_bytes = 0
        self._positions: dict[TopicPartition, fetching.Position] = {}  # the consumer's, just past the buffered messages
        self._end_offsets: dict[TopicPartition, int] = {}  # as the leaders gave them at the last check

    def consume(self, goals: dict[int, int] | None) -> None:
        """Poll and commit until the worker is stopped, or the store has reached the offsets in `goals`."""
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
            if goals is not None and self._has_valid_positions() and self._state.has_reached(goals):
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
        while clock.monotonic() < deadline or not self._positions:
            if self._has_rebalanced() and self.listener.is_stable:
                self._take_assignment()
            try:
                self._poll()
            except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
                self._commit_buffer()
                self._pass_gaps(error)

            overdue_s = clock.monotonic() - deadline
            if self._is_buffer_full() or overdue_s > QUIET_CHECK_S or self._context.stopping.is_set():
                return
            if self._is_assigned() and not self._writers and overdue_s > 0:
                return  # there are more workers than partitions

    def _poll(self) -> None:
        """Poll once into the buffer. If the group rebalances meanwhile, what was polled is dropped."""
        timeout_ms = _POLL_MS if self.listener.is_stable else _POLL_WHILE_JOINING_MS
        with self._tolerating_rebalance():
            polled = self._consumer.poll(timeout_ms=timeout_ms)
            if self._has_rebalanced():
                return
            # Offsets have gaps, and the position moves over them even when no message comes.
            positions = {partition: fetching.position(self._consumer, partition) for partition in self._writers}
        if self._has_rebalanced():
            return

        self._positions = positions
        for partition, messages in polled.items():
            self._buffered.setdefault(partition, []).extend(messages)
            self._buffered_bytes += sum(map(attrgetter("serialized_value_size"), messages))

    def _is_buffer_full(self) -> bool:
        buffered_records = sum(map(len, self._buffered.values()))
        return buffered_records >= _MAX_BUFFERED_RECORDS or self._buffered_bytes >= _MAX_BUFFERED_BYTES

    def _pass_gaps(self, error: errors.KafkaError) -> None:
        """Deal with the partitions whose positions Kafka has said that it cannot serve."""
        unserved = _unserved_partitions(error)
        for partition, truncation in unserved.items():
            writer = self._writers.get(partition)
            if writer and writer.is_current():
                self._state.pass_gap(writer, partition.partition, truncation)
        # The poll that raised may have taken other partitions' messages with it.
        for partition in self._writers:
            self._seek_to_cursor(partition)
            if partition in unserved:  # an offset that the leader holds is out of range if it never had the epoch
                fetching.check_for_truncation(self._consumer, partition)

    # Committing

    def _commit_buffer(self, goals: dict[int, int] | None = None) -> None:
        """Decode and commit the messages of each partition whose position has moved, and empty the buffer.

        They stay in it instead for as long as they leave open whether a field flag is misspelt.
        """
        batch_ends = {
            partition: position
            for partition, position in self._positions.items()
            if position.offset != self._writers[partition].cursor.position
        }
        batches = {
            partition: self._decode(_as_records(self._buffered.get(partition, []), end.offset))
            for partition, end in batch_ends.items()
        }
        if not self._fit_field_flags(list(batches.values()), goals):
            return
        self._buffered = {}
        self._buffered_bytes = 0
        self._positions = {}
        if not batches:
            return

        self._state.check_topic_id()  # these messages must not be those of a new topic with the old name
        for partition, batch in batches.items():
            if not self._commit_batch(partition, batch, batch_ends[partition].leader_epoch):
                self._seek_to_cursor(partition)
        self._mark_healthy_unless_stalled()

    def _commit_batch(self, partition: TopicPartition, batch: Batch, leader_epoch: int | None) -> bool:
        """Store a batch and its last leader epoch. Returns False if the stored cursor was not the writer's."""
        writer = self._writers[partition]
        # The epoch goes first: one that is newer than the position is harmless, but an older one looks like a loss.
        is_new_epoch = leader_epoch != writer.cursor.leader_epoch
        if is_new_epoch and not writer.compare_and_set(replace(writer.cursor, leader_epoch=leader_epoch)):
            return False
        lag = self._measure_lag(partition, batch.end)
        return writer.commit(batch, lag, found_fields=self._field_check.found)

    def _fit_field_flags(self, batches: list[Batch], goals: dict[int, int] | None) -> bool:
        """Tell whether the buffer's batches may be stored. Raises InputError if they show a flag to be misspelt."""
        if self._field_check.is_done or not batches:
            return True
        self._field_check.learn(self._state.found_fields())
        has_polled_all = goals is not None and all(
            position.offset >= goals.get(partition.partition, 0) for partition, position in self._positions.items()
        )
        # A full buffer can wait for no more, and a few events among many skipped records prove nothing.
        return self._field_check.admits(batches, is_at_end=has_polled_all) or self._is_buffer_full()

    def _seek_to_cursor(self, partition: TopicPartition) -> None:
        """Drop a partition's buffered messages, and read it from its writer's cursor on."""
        self._buffered.pop(partition, None)
        self._positions.pop(partition, None)
        if self._has_rebalanced():
            return
        cursor = self._writers[partition].cursor
        with self._tolerating_rebalance():
            fetching.seek(self._consumer, partition, fetching.Position(cursor.position, cursor.leader_epoch))
            self._consumer.resume(partition)

    # Following the group's assignment

    def _has_rebalanced(self) -> bool:
        """Tell whether partitions have been revoked or assigned since `_writers` were made."""
        return self._writers_version != self.listener.version

    def _is_assigned(self) -> bool:
        """Tell whether `_writers` are those of the partitions that the group has given this worker."""
        return self.listener.is_stable and not self._has_rebalanced()

    def _has_valid_positions(self) -> bool:
        return self._is_assigned() and fetching.has_ruled_out_truncation(self._consumer)

    def _take_assignment(self) -> None:
        """Finish with the old partitions, and start each of the new ones at its stored cursor."""
        self._commit_buffer()
        self.release_partitions()
        self._writers_version = self.listener.version
        self._state.synchronise()
        for partition in self._consumer.assignment():
            writer = Writer(self._state.partition(partition.partition), self._context)
            self._writers[partition] = writer
            self._measure_lag(partition, writer.cursor.position)
            writer.resume(self._find_oldest)
        for partition, writer in self._writers.items():
            writer.is_current()  # resuming one partition may have moved the cursors of the others
            self._seek_to_cursor(partition)
        labels = sorted(map(self._label, self._writers))
        log.info("Reading %s.", ", ".join(labels) or "no partition for now")

    def _find_oldest(self, partition: Partition) -> OldestRecords:
        offset, messages = self._state.oldest_messages(partition)
        end = messages[-1].offset + 1 if messages else offset
        ids = self._decode(_as_records(messages, end)).events.ids
        needs_no_ids = NONE in self._context.fields.id_field
        return OldestRecords(offset, fit_flags=needs_no_ids or any(ids[:_OLDEST_EVENTS_JUDGED]))

    def release_partitions(self) -> None:
        """Forget the writers and the buffered messages, and stop reporting those partitions' lag."""
        for partition in self._writers:
            self._context.metrics.drop("consumer_lag", self._label(partition))
        self._writers = {}
        self._end_offsets = {}
        self._buffered = {}
        self._buffered_bytes = 0
        self._positions = {}

    @contextmanager
    def _tolerating_rebalance(self) -> Iterator[None]:
        """Leave the block quietly if it fails because a rebalance took a partition away between two calls.

        Any other error of the client counts as an outage, whatever its class.
        """
        try:
            yield
        except Exception as error:
            if self._has_rebalanced() and isinstance(error, _UNASSIGNED_ERRORS):
                return
            if isinstance(error, errors.KafkaError):
                raise
            raise KafkaUnavailableError(f"the Kafka client failed: {type(error).__name__}: {error}") from None

    # Checking and reporting

    def _check(self) -> None:
        """Notice a reset, a re-created topic, a stall or a store that has gone back, even while no message comes."""
        self._state.synchronise()
        has_answers = self._watch_progress()
        if self._has_rebalanced():
            return
        for partition, writer in self._writers.items():
            if not self._confirm_cursor(partition, writer):
                self._seek_to_cursor(partition)
        if has_answers:
            self._mark_healthy_unless_stalled()
        self._copy_offsets_to_kafka()

    def _watch_progress(self) -> bool:
        """Ask the leaders where the partitions end, and tell whether all answered. A stall is reported, not raised."""
        has_answers = False
        if not self._is_assigned():
            self._watchdog.note_joining()
        elif has_answers := self._refresh_end_offsets():
            self._watchdog.note_lagging(self._lagging_positions())
        else:
            self._watchdog.note_no_end_offsets()
        if self._watchdog.problem:
            outage = KafkaUnavailableError(f"{self._state.topic} is unavailable: {self._watchdog.problem}")
            self._context.report_outage(self._component, outage)
        return has_answers

    def _refresh_end_offsets(self) -> bool:
        """Tell whether every leader answered. An open transaction's records lie beyond the offsets that they give."""
        try:
            self._end_offsets = self._consumer.end_offsets(list(self._writers), _END_OFFSETS_MS)
        except (errors.KafkaTimeoutError, errors.RetriableError):
            return False
        return True

    def _lagging_positions(self) -> dict[str, int]:
        """Return how far each partition has been polled, by label, if Kafka has more of it."""
        lagging = {}
        for partition, writer in self._writers.items():
            polled = self._positions.get(partition)
            position = polled.offset if polled else writer.cursor.position
            if position < self._end_offsets[partition]:
                lagging[self._label(partition)] = position
        return lagging

    def _mark_healthy_unless_stalled(self) -> None:
        if not self._watchdog.problem:
            self._context.health.mark_healthy(self._component)

    def _confirm_cursor(self, partition: TopicPartition, writer: Writer) -> bool:
        """Tell whether the stored cursor is still the writer's, and if so bring its lag up to date."""
        if not writer.is_current():
            return False
        return writer.store_lag(self._measure_lag(partition, writer.cursor.position))

    def _copy_offsets_to_kafka(self) -> None:
        offsets = {
            partition: OffsetAndMetadata(writer.cursor.position, metadata="", leader_epoch=-1)
            for partition, writer in self._writers.items()
        }
        if offsets:
            self._consumer.commit_async(offsets)

    def _measure_lag(self, partition: TopicPartition, position: int) -> int:
        """Return the number of records after `position`, and set the gauge. If it is unknown, the stored lag stands."""
        # The high watermark is the newer of the two while fetches succeed, and stands still once they fail.
        ends = [end for end in (self._end_offsets.get(partition), self._high_watermark(partition)) if end is not None]
        stored_lag = self._writers[partition].cursor.lag
        lag = max(0, max(ends) - position) if ends else stored_lag
        self._context.metrics("consumer_lag", self._label(partition)).set(lag)
        return lag

    def _high_watermark(self, partition: TopicPartition) -> int | None:
        """Return the partition's end as of the last fetch. It is None before the first, and during a rebalance."""
        with self._tolerating_rebalance():
            high_watermark: int | None = self._consumer.highwater(partition)
            if self._is_assigned():
                return high_watermark
        return None

    def _label(self, partition: TopicPartition) -> str:
        return self._writers[partition].partition.origin.label


def _as_records(messages: list[_Message], end: int) -> Records:
    """Put one partition's messages into columns, with no Python loop over them."""
    payloads = list(map(attrgetter("value"), messages))
    offsets = np.fromiter(map(attrgetter("offset"), messages), np.int64, len(messages))
    timestamps = np.fromiter(map(attrgetter("timestamp"), messages), np.int64, len(messages))
    return Records(payloads, offsets, np.where(timestamps < 0, NO_TIME, timestamps), end)


def _unserved_partitions(error: errors.KafkaError) -> dict[TopicPartition, Truncation | None]:
    """Return the partitions that a failed poll names, each with its truncation if Kafka reported one."""
    divergences = getattr(error, "divergent_offsets", {})
    if not divergences:
        return dict.fromkeys(error.args[0])
    return {
        partition: Truncation(divergence.offset if divergence else None)
        for partition, divergence in divergences.items()
    }
