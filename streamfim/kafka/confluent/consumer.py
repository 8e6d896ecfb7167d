"""librdkafka's consumer behind streamfim's protocol."""

import re
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import Any

import confluent_kafka
import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from streamfim.core.events import NO_TIME, Records
from streamfim.kafka.confluent.errors import Failures
from streamfim.kafka.protocol import TIMEOUT_MS, Fetched, Position, Rebalances, Truncation, UnservedError

_MAX_POLL_RECORDS = 2_000
_MAX_POLL_BYTES = 2 * 2**20  # about; it is judged by the sizes in the poll before
_FIRST_POLL_RECORDS = 100
_CLOSE_S = 3
_TOO_NEW_TO_COMPACT_S = 5  # the cleaner leaves the newest segment alone, and by default rests for 15 seconds
_END_OF_TRUNCATED_LOG = re.compile(r"broker end offset is (-?\d+)")
_PASSING_ERRORS = (KafkaError._TRANSPORT, KafkaError._TIMED_OUT, KafkaError.NOT_COORDINATOR)


@dataclass
class _Reading:
    """What is known of a partition that is being read."""

    position: Position
    is_checked: bool = False  # a record or the partition's end has come, which follows the check of the position
    parked_at: int | None = None  # an offset that Kafka holds, where a fetch before the seek cannot fail
    at_end_at: float = -inf  # when its end last came, on the monotonic clock


class ConfluentConsumer:
    """The `Consumer` that is librdkafka's. Its callbacks run inside `poll`."""

    def __init__(self, client: confluent_kafka.Consumer, topic: str, failures: Failures) -> None:
        self._client = client
        self._topic = topic
        self._failures = failures
        self._assigned: list[int] = []
        self._readings: dict[int, _Reading] = {}
        self._must_start = False  # a position has been set since the last poll
        self._unserved: dict[int, Truncation | None] = {}
        self._poll_records = _FIRST_POLL_RECORDS

    def join_group(self, rebalances: Rebalances) -> None:
        """Ask for a share of the partitions."""

        def on_revoke(client: Any, partitions: list[TopicPartition]) -> None:
            self._take([])
            rebalances.note_begun()

        def on_assign(client: Any, partitions: list[TopicPartition]) -> None:
            self._take([partition.partition for partition in partitions])
            client.assign([])  # or it would read them at once, from the group's offsets
            rebalances.note_ended()

        self._client.subscribe([self._topic], on_assign=on_assign, on_revoke=on_revoke)

    def take_without_group(self, number: int) -> None:
        """Take one partition."""
        self._take([number])

    def assignment(self) -> list[int]:
        """Return the assigned partitions."""
        return self._assigned

    def read_from(self, number: int, position: Position) -> None:
        """Have the next poll read a partition from a position on."""
        self._readings[number] = _Reading(position)
        self._unserved.pop(number, None)
        self._must_start = True

    def poll(self, timeout_ms: int, numbers: Sequence[int]) -> dict[int, Fetched]:
        """Wait for records. If Kafka cannot serve a partition, the records before that are delivered first."""
        if self._unserved:
            raise UnservedError(dict(self._unserved))
        if self._must_start:
            self._start_reading()
        if self._readings:
            messages = self._client.consume(self._poll_records, timeout_ms / 1000)
        else:  # a short wait, so that a new assignment is soon taken
            messages = [message] if (message := self._client.poll(min(timeout_ms / 1000, 0.05))) is not None else []
        self._failures.raise_if_lasting()

        now = time.monotonic()
        was_at_end = {number for number, each in self._readings.items() if now - each.at_end_at < _TOO_NEW_TO_COMPACT_S}
        starts = {number: reading.position.offset for number, reading in self._readings.items()}
        messages, ends = self._without_events(messages)
        by_partition: dict[Any, list[Message]] = {}
        for number, run in groupby(messages, Message.partition):
            by_partition.setdefault(number, []).extend(run)

        fetched = {}
        for number in self._readings.keys() & numbers:
            records = self._advance(number, by_partition.get(number, []), ends.get(number))
            position = self._readings[number].position
            # librdkafka does not say what it withholds. But a hole among records that are this new is no compaction's.
            withheld = [range(starts[number], position.offset)] if number in was_at_end else None
            fetched[number] = Fetched(records, position, withheld)
        if messages:
            sample = messages[:: len(messages) // 50 + 1]
            mean_bytes = sum(map(len, sample)) // len(sample) + 1
            self._poll_records = max(1, min(_MAX_POLL_RECORDS, _MAX_POLL_BYTES // mean_bytes))
        return fetched

    def check_for_truncation(self, number: int) -> None:
        """Do nothing, since every `read_from` is checked."""

    def has_ruled_out_truncation(self) -> bool:
        """Tell whether all positions have been checked."""
        return not self._unserved and all(reading.is_checked for reading in self._readings.values())

    def first_offset(self, number: int) -> int:
        """Ask for a partition's first offset."""
        return self._offsets_at(confluent_kafka.OFFSET_BEGINNING, [number], TIMEOUT_MS)[number]

    def end_offsets(self, numbers: Iterable[int], timeout_ms: int) -> dict[int, int] | None:
        """Ask where partitions end."""
        try:
            return self._offsets_at(confluent_kafka.OFFSET_END, numbers, timeout_ms)
        except KafkaException as exception:
            if exception.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise
            return None

    def high_watermark(self, number: int) -> int | None:
        """Return a partition's end as of the last fetch."""
        if number not in self._readings or not self._readings[number].is_checked:
            return None
        _, high = self._client.get_watermark_offsets(TopicPartition(self._topic, number), cached=True)
        return high if high >= 0 else None

    def show_offsets(self, offsets: Mapping[int, int]) -> None:
        """Commit offsets to the group."""
        partitions = [TopicPartition(self._topic, number, offset) for number, offset in offsets.items()]
        self._client.commit(offsets=partitions, asynchronous=True)

    def close(self) -> None:
        """Leave the group and close the connections. librdkafka would wait long for a broker that is out of reach."""

        def close_quietly() -> None:
            with suppress(Exception):  # a token that cannot be renewed raises here too
                self._client.close()

        closer = threading.Thread(target=close_quietly, name="kafka-close", daemon=True)
        closer.start()
        closer.join(_CLOSE_S)

    def _take(self, numbers: list[int]) -> None:
        self._assigned = numbers
        self._readings = {}
        self._unserved = {}
        self._must_start = False

    def _start_reading(self) -> None:
        """Read every partition from its position, and drop what was fetched ahead. Only a seek checks the epoch."""
        partitions = []
        starts = []
        for number, reading in self._readings.items():
            offset, epoch = reading.position
            partitions.append(TopicPartition(self._topic, number, offset, leader_epoch=-1 if epoch is None else epoch))
            starts.append(
                TopicPartition(self._topic, number, offset if reading.parked_at is None else reading.parked_at)
            )
        self._client.assign(starts)
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while partitions:
            try:
                self._client.seek(partitions[-1])
                partitions.pop()
            except KafkaException as exception:
                is_starting = exception.args[0].code() == KafkaError._STATE  # it first stops the old fetches
                if not is_starting or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        self._must_start = False

    def _without_events(self, messages: list[Message]) -> tuple[list[Message], dict[int, int]]:
        """Take out what is no record, and act on it. Return the rest, and the ends of partitions that were reached."""
        errors = list(map(Message.error, messages))
        if KafkaError not in set(map(type, errors)):  # comparing one with None would raise
            return messages, {}
        ends = {}
        for event, error in zip(messages, errors, strict=True):
            if error is None:
                continue
            number: Any = event.partition()
            if error.code() == KafkaError._PARTITION_EOF:
                ends[number] = event.offset() or 0
            elif error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION):
                if number in self._readings:
                    self._note_unserved(number, _truncation(error))
            elif error.code() not in _PASSING_ERRORS:
                raise KafkaException(error)
        return [message for message, error in zip(messages, errors, strict=True) if error is None], ends

    def _note_unserved(self, number: int, truncation: Truncation | None) -> None:
        """Have the next poll raise, or start again if a fetch has failed before the seek could check the epoch.

        Only that check tells where a truncated log diverges, and so which of its records are new.
        """
        reading = self._readings[number]
        offset, epoch = reading.position
        may_lack_check = truncation is None and epoch is not None and reading.parked_at is None
        if may_lack_check and offset >= (first_offset := self.first_offset(number)):
            reading.parked_at = first_offset
            reading.is_checked = False
            self._must_start = True
        else:
            self._unserved[number] = truncation

    def _advance(self, number: int, messages: list[Message], end: int | None) -> Records | None:
        """Move a partition's position past its messages and up to its end, and return the messages in columns."""
        reading = self._readings[number]
        if messages:
            last: Any = messages[-1]
            reading.position = Position(last.offset() + 1, _epoch(last.leader_epoch()))
        if end is not None:
            reading.at_end_at = time.monotonic()
            if end > reading.position.offset:
                (passed,) = self._client.position([TopicPartition(self._topic, number)])
                reading.position = Position(end, _epoch(passed.leader_epoch) if passed.offset == end else None)
        reading.is_checked |= bool(messages) or end is not None
        return self._as_records(messages, reading.position.offset) if messages else None

    def _as_records(self, messages: list[Any], end: int) -> Records:
        first = messages[0].offset()
        if messages[-1].offset() - first + 1 == len(messages):
            offsets = np.arange(first, first + len(messages))
        else:
            offsets = np.fromiter(map(Message.offset, messages), np.int64, len(messages))
        timestamps = np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64, len(messages))
        return Records(
            payloads=list(map(Message.value, messages)),
            offsets=offsets,
            times=np.where(timestamps < 0, NO_TIME, timestamps),
            end=end,
            topic=self._topic,
            read_keys=lambda: map(Message.key, messages),
            read_headers=lambda: map(Message.headers, messages),
        )

    def _offsets_at(self, place: int, numbers: Iterable[int], timeout_ms: int) -> dict[int, int]:
        """Ask each leader once. In that request, the two ends of a log stand where a time would."""
        asked = [TopicPartition(self._topic, number, place) for number in numbers]
        answers = self._client.offsets_for_times(asked, timeout_ms / 1000) if asked else []
        for answer in answers:
            if answer.error is not None or answer.offset < 0:
                raise KafkaException(answer.error or KafkaError(KafkaError.LEADER_NOT_AVAILABLE))
        return {answer.partition: answer.offset for answer in answers}


def _epoch(leader_epoch: int | None) -> int | None:
    return None if leader_epoch is None or leader_epoch < 0 else leader_epoch


def _truncation(error: KafkaError) -> Truncation | None:
    """Return None for an offset that is only out of range. librdkafka tells the two apart in its text alone."""
    match = _END_OF_TRUNCATED_LOG.search(error.str())
    if not match:
        return None
    end = int(match[1])
    return Truncation(end if end >= 0 else None)
