"""Reading a topic in a consumer group. Kafka spreads the partitions; the store says where each is read from."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter
from typing import Any

import numpy as np
from kafka import ConsumerRebalanceListener, KafkaAdminClient, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from streamfim.core.errors import KafkaUnavailableError
from streamfim.core.events import NO_TIME, Decode, Records
from streamfim.core.garbage import collector_paused
from streamfim.ingest.topic_state import TopicState
from streamfim.ingest.writer import Writer
from streamfim.kafka.topic import CONSUMER_TUNING, TIMEOUT_MS, Topic
from streamfim.runtime.context import QUIET_CHECK_S, Context

log = logging.getLogger(__name__)
_LINGER_S = 0.25  # how long records wait for others to share their chunk
_POLL_MS = 100
_MOST_RECORDS = 40_000
_MOST_BYTES = 32 * 2**20  # waiting to be committed
_UNASSIGNED = (errors.IllegalStateError, KeyError, ValueError)
_VALUE, _OFFSET, _TIME, _SIZE = map(attrgetter, ("value", "offset", "timestamp", "serialized_value_size"))


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on kafka-python's own thread, where nothing may block or fail. So it only holds the partitions back."""

    def __init__(self, consumer: Any) -> None:
        self.epoch = 0
        self.is_stable = False
        self._consumer = consumer

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        self.is_stable = False
        self.epoch += 1

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        self.epoch += 1
        for partition in assigned:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)
        self.is_stable = True


class KafkaIngester:
    def __init__(self, topic: Topic, decode: Decode, context: Context) -> None:
        self.component = f"reader of {topic.name}"
        self._topic = topic
        self._decode = decode
        self._context = context
        self._ends: dict[str, dict[int, int]] = {}  # by topic id: where --until-end stops

    def run(self) -> None:
        """Any failure discards the consumer: after some, kafka-python's next poll never returns."""
        context = self._context
        topic = self._topic
        manifest = context.stream.open()
        takeover = context.settings.takeover
        with ExitStack() as stack, topic.translated():
            admin = topic.client(KafkaAdminClient, request_timeout_ms=TIMEOUT_MS)
            stack.callback(admin.close)
            consumer = topic.client(
                KafkaConsumer,
                group_id=f"streamfim.{context.stream.name}.{topic.name}.{manifest.generation}",
                session_timeout_ms=takeover,
                heartbeat_interval_ms=min(1_000, takeover // 4),
                request_timeout_ms=max(3 * TIMEOUT_MS, 2 * takeover),
                **CONSUMER_TUNING,
            )
            stack.callback(_close, consumer)
            state = TopicState(topic, admin, consumer, manifest, context)
            ends = self._ends.setdefault(state.topic_id, state.ends()) if context.settings.until_end else None
            session = _Session(self.component, state, consumer, self._decode, context)
            stack.callback(session.let_go)
            consumer.subscribe([topic.name], listener=session.listener)
            session.consume(ends)


def _close(consumer: Any) -> None:
    with suppress(errors.KafkaError):
        consumer.close(autocommit=False, timeout_ms=2_000)


class _Session:
    """The life of one consumer."""

    def __init__(self, component: str, state: TopicState, consumer: Any, decode: Decode, context: Context) -> None:
        self.listener = _Listener(consumer)
        self._component = component
        self._state = state
        self._consumer = consumer
        self._decode = decode
        self._context = context
        self._epoch = -1
        self._writers: dict[TopicPartition, Writer] = {}
        self._waiting: dict[TopicPartition, list[Any]] = {}
        self._positions: dict[TopicPartition, int] = {}  # just past the waiting records
        self._bytes = 0

    def consume(self, ends: dict[int, int] | None) -> None:
        next_check = 0.0
        while not self._context.stopping.is_set():
            self._context.health.pulse(self._component)
            with collector_paused():
                self._gather()
                self._commit()
            is_due = time.monotonic() >= next_check
            # Until the group is stable, a pause between polls can lose the join.
            if self._is_assigned() and ends is not None and self._state.has_reached(ends):
                return
            if is_due:
                self._check()
                next_check = time.monotonic() + (
                    QUIET_CHECK_S if self._context.health.is_healthy(self._component) else 0.5
                )

    def _is_assigned(self) -> bool:
        """Whether `_writers` are those of the partitions that the group has given this worker."""
        return self.listener.is_stable and self._epoch == self.listener.epoch

    @contextmanager
    def _using_assignment(self) -> Iterator[None]:
        """A rebalance can take a partition away between any two calls, and the client then raises all sorts."""
        try:
            yield
        except Exception as error:
            if self._epoch != self.listener.epoch and isinstance(error, _UNASSIGNED):
                return
            if isinstance(error, errors.KafkaError):
                raise
            raise KafkaUnavailableError(f"the Kafka client failed: {type(error).__name__}: {error}") from None

    def _gather(self) -> None:
        deadline = time.monotonic() + _LINGER_S
        while time.monotonic() < deadline or not self._positions:
            if self._epoch != self.listener.epoch and self.listener.is_stable:
                self._take_assignment()
            try:
                self._poll()
            except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
                self._commit()
                self._go_past(error)
            is_full = sum(map(len, self._waiting.values())) >= _MOST_RECORDS or self._bytes >= _MOST_BYTES
            if is_full or time.monotonic() > deadline + QUIET_CHECK_S or self._context.stopping.is_set():
                return
            if self._is_assigned() and not self._writers and time.monotonic() > deadline:
                return  # more workers than partitions

    def _poll(self) -> None:
        with self._using_assignment():
            polled = self._consumer.poll(timeout_ms=_POLL_MS if self.listener.is_stable else 1_000)
            # Offsets have gaps, and the position moves over them even when no record comes.
            is_ours = self._epoch == self.listener.epoch
            positions = {at: self._consumer.position(at, TIMEOUT_MS) for at in self._writers if is_ours}
        if self._epoch != self.listener.epoch:
            return  # dropped: whoever has these partitions now seeks to the stored offset
        if None in positions.values():
            raise KafkaUnavailableError("Kafka did not say where a partition stands")
        self._positions = positions
        for at, records in polled.items():
            self._waiting.setdefault(at, []).extend(records)
            self._bytes += sum(map(_SIZE, records))

    def _take_assignment(self) -> None:
        self._commit()
        self.let_go()
        self._epoch = self.listener.epoch
        self._state.check()
        for at in self._consumer.assignment():
            self._writers[at] = writer = Writer(self._state.partition(at.partition), self._context)
            self._lag(at, writer.cursor.position)
            writer.resume()
            self._seek(at)
        log.info("Reading %s.", ", ".join(sorted(map(self._label, self._writers))) or "no partition for now")

    def _label(self, at: TopicPartition) -> str:
        return self._writers[at].partition.origin.label

    def _seek(self, at: TopicPartition) -> None:
        self._waiting.pop(at, None)
        self._positions.pop(at, None)
        if self._epoch == self.listener.epoch:
            with self._using_assignment():
                self._consumer.seek(at, self._writers[at].cursor.position)
                self._consumer.resume(at)

    def let_go(self) -> None:
        for at in self._writers:
            self._context.metrics.drop("consumer_lag", self._label(at))
        self._writers = {}
        self._waiting = {}
        self._positions = {}

    def _commit(self) -> None:
        moved = {at: end for at, end in self._positions.items() if end != self._writers[at].cursor.position}
        waiting = self._waiting
        self._waiting = {}
        self._positions = {}
        self._bytes = 0
        if moved:
            self._state.check_topic()  # these records must not be those of a new topic with the old name
        for at, end in moved.items():
            records = waiting.pop(at, [])
            times = np.fromiter(map(_TIME, records), np.int64, len(records))
            offsets = np.fromiter(map(_OFFSET, records), np.int64, len(records))
            batch = self._decode(Records(list(map(_VALUE, records)), offsets, np.where(times < 0, NO_TIME, times), end))
            if not self._writers[at].commit(batch, self._lag(at, end)):
                self._seek(at)
        if moved:
            self._context.health.mark_healthy(self._component)

    def _highwater(self, at: TopicPartition) -> int | None:
        """None until the broker has answered a fetch."""
        with self._using_assignment():
            highwater: int | None = self._consumer.highwater(at)
            return highwater if self._is_assigned() else None
        return None

    def _lag(self, at: TopicPartition, position: int) -> int:
        highwater = self._highwater(at)
        lag = max(0, highwater - position) if highwater is not None else self._writers[at].cursor.lag
        self._context.metrics("consumer_lag", self._label(at)).set(lag)
        return int(lag)

    def _check(self) -> None:
        """Notice a reset, a re-created topic, or a store that has gone back; and mirror the offsets to Kafka."""
        self._state.check()
        if self._epoch != self.listener.epoch:
            return
        for at, writer in self._writers.items():
            position = writer.cursor.position
            if not (writer.is_current() and writer.note_lag(self._lag(at, position))):
                self._seek(at)
        if self._is_assigned() and None not in map(self._highwater, self._writers):
            self._context.health.mark_healthy(self._component)
        if self._writers:
            offsets = {at: OffsetAndMetadata(writer.cursor.position, "", -1) for at, writer in self._writers.items()}
            self._consumer.commit_async(offsets)

    def _go_past(self, error: Any) -> None:
        truncated = getattr(error, "divergent_offsets", {})
        for at in truncated or error.args[0]:
            if at in self._writers and self._writers[at].is_current():
                self._state.pass_gap(self._writers[at], at, at in truncated, truncated.get(at))
        for at in self._writers:  # the poll that raised may have taken other partitions' records with it
            self._seek(at)
