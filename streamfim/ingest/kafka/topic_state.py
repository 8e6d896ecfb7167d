"""Keeping the store's view of a topic in step with Kafka's: its identity, its partitions, and what Kafka has lost."""

import logging
from collections.abc import Iterator

from msgspec.structs import replace

from streamfim.core.errors import DamageError, InputError, KafkaUnavailableError
from streamfim.core.events import Batch
from streamfim.formats.state import Cursor, Gap, Origin, RejectionStreak
from streamfim.ingest.writer import Writer
from streamfim.kafka.consumer import TopicConsumer
from streamfim.kafka.protocol import TopicMetadata, Truncation
from streamfim.runtime.context import Context
from streamfim.store.partition import Partition
from streamfim.store.stream import FencedError, Manifest

log = logging.getLogger(__name__)

_KEPT_GAPS = 20
_GAP_ADVICE = "Give --accept-gap to go on without them; `streamfim status` will show the gap"


class TopicState:
    """Compares one topic with what the store knows of it, for the life of one consumer.

    Building it lists the topic's partitions in the store. It raises DamageError if the topic was deleted and
    created again since it was last read, unless the user accepts the gap.
    """

    def __init__(self, consumer: TopicConsumer, manifest: Manifest, context: Context) -> None:
        topic = consumer.topic
        self.topic = topic
        self._consumer = consumer
        self._context = context
        self._generation = manifest.generation
        metadata = self._describe()
        self._partition_numbers = metadata.partitions
        stored = {
            name: origin
            for name, origin in manifest.partitions.items()
            if origin.topic == topic.name and not origin.replaced
        }
        # During a rolling upgrade, the broker that answers may not know the id that another has given.
        known_ids = [metadata.topic_id, *(origin.topic_id for origin in stored.values())]
        self.topic_id = next(filter(self._is_id, known_ids), topic.name)
        own_names = self._match_stored_partitions(stored)
        # Partitions keep the names that they had before the topic had an id, and added ones follow them.
        self._name_prefix = own_names[0].rpartition("-")[0] if own_names else f"kafka-{self.topic_id}"
        self.synchronise()

    def partition(self, number: int) -> Partition:
        """Return the store's partition for the topic's partition with this number."""
        origin = Origin(f"{self.topic.name}[{number}]", self.topic.name, self.topic_id)
        return Partition(self._context.stream, self._generation, f"{self._name_prefix}-{number}", origin)

    def check_topic_id(self) -> None:
        """Raise KafkaUnavailableError if the topic is gone or has been replaced, and learn of added partitions.

        Raises FencedError if the topic has got its first id, so that the reader starts again and stores it.
        """
        metadata = self._describe()
        self._partition_numbers = metadata.partitions
        if metadata.topic_id == self.topic_id or not self._is_id(metadata.topic_id):
            return
        if not self._is_id(self.topic_id):
            raise FencedError
        raise KafkaUnavailableError(f"the topic {self.topic.name} has been replaced")

    def synchronise(self) -> None:
        """List each of the topic's partitions in the store, so that the miner knows of a backlog before it is read.

        Raises as `check_topic_id` does, and FencedError if the stream has been reset.
        """
        self.check_topic_id()
        manifest = self._context.stream.manifest()
        if manifest is None or manifest.generation != self._generation:
            raise FencedError
        for number in self._partition_numbers:
            partition = self.partition(number)
            if partition.name not in manifest.partitions:
                partition.create(self._first_cursor(number))

    def found_fields(self) -> Iterator[str]:
        """Yield the field flags that any worker has found the topic's records to fit."""
        for number in self._partition_numbers:
            history = self.partition(number).cursor().ids
            if history:
                yield from history.found_fields

    def number_of(self, partition: Partition) -> int:
        """Return the number in the topic of one of the store's partitions."""
        return next(number for number in self._partition_numbers if self.partition(number).name == partition.name)

    def end_offsets(self) -> dict[int, int]:
        """Ask Kafka where each partition ends at present. The result is by partition number."""
        return self._consumer.end_offsets(self._partition_numbers)

    def has_reached(self, goals: dict[int, int]) -> bool:
        """Tell whether the workers have together stored each partition up to its goal, and if so record the ends."""
        cursors = {number: self.partition(number).cursor() for number in goals}
        if any(cursors[number].position > goal for number, goal in goals.items()):
            # A position past Kafka's present end means lost records, with which the partition's reader must deal first.
            ends = self.end_offsets()
            if any(cursor.position > ends[number] for number, cursor in cursors.items()):
                return False
        if any(cursors[number].position < goal for number, goal in goals.items()):
            return False
        for number, cursor in cursors.items():
            self._context.record_end(self.partition(number), cursor)
        return True

    def pass_gap(self, writer: Writer, number: int, truncation: Truncation | None) -> None:
        """Move a partition's cursor to where Kafka can serve it, and record the gap in the cursor.

        Does nothing if Kafka can serve it where it is. Raises DamageError unless the user accepts the gap.
        """
        self.check_topic_id()
        position = writer.cursor.position
        held = self._consumer.offsets_held(number)
        reread = writer.cursor.reread
        if reread and position < held.start:  # they have been read once, and their events stay
            end = min(held.start, reread.end)
            label = writer.partition.origin.label
            log.warning("%s: offsets %d to %d cannot be read again: Kafka dropped them.", label, position, end - 1)
            writer.commit(Batch.empty(end), lag=held.stop - end)
            return
        if position < held.start:
            resume_at = held.start
            loss = f"dropped offsets {position} to {held.start - 1} before they were read"
        elif truncation is not None or position > held.stop:
            first_lost = held.stop
            if truncation is not None and truncation.first_lost is not None:
                first_lost = truncation.first_lost
            resume_at = max(held.start, min(first_lost, position))
            loss = f"lost the records from offset {resume_at} on, and will use their offsets again"
        else:
            return

        label = writer.partition.origin.label
        if not self._context.settings.accept_gap:
            raise DamageError(f"{label}: Kafka has {loss}. {_GAP_ADVICE}")
        log.warning("%s: Kafka has %s. Going on, as --accept-gap says.", label, loss)
        writer.compare_and_set(self._cursor_after_gap(writer.cursor, resume_at))

    def _cursor_after_gap(self, cursor: Cursor, resume_at: int) -> Cursor:
        gap = Gap(cursor.position, resume_at, self._context.clock.now_ms())
        reused_offsets = max(0, cursor.position - resume_at)
        return replace(
            cursor,
            position=resume_at,
            leader_epoch=None,
            streak=RejectionStreak(resume_at),
            shift=cursor.shift + reused_offsets,  # so that the chunks' offsets go on rising
            gaps=[*cursor.gaps, gap][-_KEPT_GAPS:],
            after_loss=True,
            marks=[],
            reread=None,
            former_shifts=[],
        )

    def _describe(self) -> TopicMetadata:
        metadata = self._consumer.describe()
        if metadata is not None:
            return metadata
        message = f"there is no topic {self.topic.name} at {self.topic.address.servers}"
        if self._context.settings.until_end:
            raise InputError(message)
        raise KafkaUnavailableError(message)  # a service waits for its topic to be created

    def _is_id(self, topic_id: str) -> bool:
        """Tell a real id from the topic's name, which stands in for it before Kafka 2.8."""
        return topic_id != self.topic.name

    def _match_stored_partitions(self, stored: dict[str, Origin]) -> list[str]:
        """Return the names of the stored partitions that are this topic's, and give its id to those that have none.

        Those with another id are an earlier topic's, and are marked as replaced.
        """
        stream = self._context.stream
        own_names = []
        for name, origin in stored.items():
            if origin.topic_id == self.topic_id:
                own_names.append(name)
            elif not self._is_id(origin.topic_id):
                stream.register(self._generation, name, replace(origin, topic_id=self.topic_id))
                own_names.append(name)
            elif self._context.settings.accept_gap:
                stream.register(self._generation, name, replace(origin, replaced=True))
            else:
                raise DamageError(
                    f"the topic {self.topic.name} was re-created, so any of its old records that were not yet read "
                    f"are lost. {_GAP_ADVICE}"
                )
        return own_names

    def _first_cursor(self, number: int) -> Cursor:
        """Return the cursor at the oldest record that Kafka has of a partition."""
        held = self._consumer.offsets_held(number)
        return Cursor(
            position=held.start,
            covered=held.start,
            streak=RejectionStreak(held.start),
            lag=max(0, held.stop - held.start),
            after_loss=held.start > 0,
        )
