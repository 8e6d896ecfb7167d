"""The partitions that the group has given this worker: a writer for each, and the consumer's place in it."""

import logging

from streamfim.config.fields import NONE
from streamfim.core.events import Decode
from streamfim.ingest.id_stops import OldestRecords
from streamfim.ingest.kafka.buffer import PollBuffer
from streamfim.ingest.kafka.lag import LagMeter
from streamfim.ingest.kafka.topic_state import TopicState
from streamfim.ingest.writer import Writer
from streamfim.kafka.consumer import TopicConsumer
from streamfim.kafka.protocol import Position, Truncation
from streamfim.runtime.context import Context
from streamfim.store.partition import Partition

log = logging.getLogger(__name__)

_OLDEST_EVENTS_JUDGED = 20


class AssignedPartitions:
    """Holds a writer for each partition, by number, and sets the consumer to read from the writers' cursors."""

    def __init__(self, consumer: TopicConsumer, state: TopicState, decode: Decode, context: Context) -> None:
        self.writers: dict[int, Writer] = {}
        self.buffer = PollBuffer()  # what has been polled beyond the cursors
        self.lag = LagMeter(consumer, context)
        self._consumer = consumer
        self._state = state
        self._decode = decode
        self._context = context

    def take(self) -> None:
        """Give up the old partitions, and start each of the group's new ones at its stored cursor."""
        self.release()
        numbers = self._consumer.take_assignment()
        self._state.synchronise()
        for number in numbers:
            writer = Writer(self._state.partition(number), self._context)
            self.writers[number] = writer
            self.lag.measure(number, writer, writer.cursor.position)
            writer.resume(self._find_oldest)
        for number, writer in self.writers.items():
            writer.is_current()  # resuming one partition may have moved the cursors of the others
            self.seek_to_cursor(number)
        labels = sorted(writer.partition.origin.label for writer in self.writers.values())
        self._context.readings.note_partitions(self._state.topic.name, labels)
        log.info("Reading %s.", ", ".join(labels) or "no partition for now")

    def release(self) -> None:
        """Forget the writers and the buffered messages, and stop reporting those partitions' lag."""
        self.lag.forget(self.writers.values())
        self._context.readings.note_partitions(self._state.topic.name, [])
        self.writers = {}
        self.buffer.clear()

    def seek_to_cursor(self, number: int) -> None:
        """Drop a partition's buffered messages, and read it from its writer's cursor on."""
        self.buffer.drop(number)
        cursor = self.writers[number].cursor
        self._consumer.read_from(number, Position(cursor.position, cursor.leader_epoch))

    def confirm_cursors(self) -> None:
        """Bring each stored lag up to date, and follow any stored cursor that is not its writer's."""
        for number, writer in self.writers.items():
            if not (writer.is_current() and writer.store_lag(self.lag.measure(number, writer, writer.cursor.position))):
                self.seek_to_cursor(number)

    def pass_gaps(self, unserved: dict[int, Truncation | None]) -> None:
        """Deal with the partitions whose positions Kafka has said that it cannot serve."""
        for number, truncation in unserved.items():
            writer = self.writers.get(number)
            if writer and writer.is_current():
                self._state.pass_gap(writer, number, truncation)
        # The poll that raised may have taken other partitions' messages with it.
        for number in self.writers:
            self.seek_to_cursor(number)
            if number in unserved:  # an offset that the leader holds is out of range if it never had the epoch
                self._consumer.check_for_truncation(number)

    def lagging_positions(self) -> dict[str, int]:
        """Return how far each partition has been polled, by label, if its leader last said that it has more."""
        lagging = {}
        for number, writer in self.writers.items():
            polled = self.buffer.positions.get(number)
            position = polled.offset if polled else writer.cursor.position
            if position < self.lag.end_offsets[number]:
                lagging[writer.partition.origin.label] = position
        return lagging

    def _find_oldest(self, partition: Partition) -> OldestRecords:
        offset, records = self._consumer.oldest_records(self._state.number_of(partition))
        ids = self._decode(records).events.ids
        needs_no_ids = NONE in self._context.fields.id_field
        return OldestRecords(offset, fit_flags=needs_no_ids or any(ids[:_OLDEST_EVENTS_JUDGED]))
