"""A topic held against what the store knows of it: its partitions, its identity, and what Kafka has lost."""

import logging
from typing import Any

from kafka import TopicPartition
from msgspec.structs import replace

from streamfim.core.errors import DamageError, InputError, KafkaUnavailableError
from streamfim.core.times import now_ms
from streamfim.formats.state import Cursor, Gap, Origin, RejectionStreak
from streamfim.ingest.writer import Writer
from streamfim.kafka.topic import TIMEOUT_MS, Layout, Topic
from streamfim.runtime.context import Context
from streamfim.store.partition import Partition
from streamfim.store.stream import FencedError, Manifest

log = logging.getLogger(__name__)
_KEPT_GAPS = 20
_WAYS_ON = "Give --accept-gap to go on without them; `streamfim status` will show the gap"


class TopicState:
    def __init__(self, topic: Topic, admin: Any, consumer: Any, manifest: Manifest, context: Context) -> None:
        self._topic = topic
        self._admin = admin
        self._consumer = consumer
        self._context = context
        self._generation = manifest.generation
        self.topic_id, self._numbers = self._describe()
        for name, origin in manifest.partitions.items():
            if origin.topic == topic.name and origin.topic_id != self.topic_id and not origin.replaced:
                if not context.settings.accept_gap:
                    raise DamageError(
                        f"the topic {topic.name} was re-created, so any of its old records that were not yet read "
                        f"are lost. {_WAYS_ON}"
                    )
                context.stream.register(self._generation, name, replace(origin, replaced=True))
        self.check()

    def _describe(self) -> Layout:
        layout = self._topic.describe(self._admin)
        if layout is None:
            error = InputError if self._context.settings.until_end else KafkaUnavailableError
            raise error(f"there is no topic {self._topic.name} at {self._topic.servers}")
        return layout

    def check_topic(self) -> None:
        topic_id, self._numbers = self._describe()
        if topic_id != self.topic_id:
            raise KafkaUnavailableError(f"the topic {self._topic.name} has been replaced")

    def check(self) -> None:
        """Also lists every partition in the store, so that the miner knows of a backlog before it is read."""
        self.check_topic()
        manifest = self._context.stream.manifest()
        if manifest is None or manifest.generation != self._generation:
            raise FencedError
        for number in self._numbers:
            if (partition := self.partition(number)).name not in manifest.partitions:
                first, end = self._range(TopicPartition(self._topic.name, number))
                partition.create(
                    Cursor(first, first, RejectionStreak(first), lag=max(0, end - first), after_loss=first > 0)
                )

    def partition(self, number: int) -> Partition:
        origin = Origin(f"{self._topic.name}[{number}]", self._topic.name, self.topic_id)
        return Partition(self._context.stream, self._generation, f"kafka-{self.topic_id}-{number}", origin)

    def _range(self, at: TopicPartition) -> tuple[int, int]:
        first = self._consumer.beginning_offsets([at], TIMEOUT_MS)[at]
        return first, self._consumer.end_offsets([at], TIMEOUT_MS)[at]

    def ends(self) -> dict[int, int]:
        partitions = [TopicPartition(self._topic.name, number) for number in self._numbers]
        return {at.partition: end for at, end in self._consumer.end_offsets(partitions, TIMEOUT_MS).items()}

    def has_reached(self, ends: dict[int, int]) -> bool:
        """By any worker. A stored offset past the end may be Kafka's loss, which only its reader can tell."""
        cursors = {number: self.partition(number).cursor() for number in ends}
        if any(cursors[number].position > end for number, end in ends.items()):
            present = self.ends()
            if any(cursor.position > present[number] for number, cursor in cursors.items()):
                return False
        if any(cursors[number].position < end for number, end in ends.items()):
            return False
        for number, cursor in cursors.items():
            self._context.reach(self.partition(number), cursor)
        return True

    def pass_gap(self, writer: Writer, at: TopicPartition, truncated: bool, divergence: Any) -> None:
        """Kafka cannot serve the stored offset. Raises DamageError unless the user accepts the gap."""
        self.check_topic()
        cursor = writer.cursor
        label = writer.partition.origin.label
        (first, end) = self._range(at)
        if cursor.position < first:
            resumed = first
            loss = f"dropped offsets {cursor.position} to {first - 1} before they were read"
        elif truncated or cursor.position > end:
            resumed = max(first, min(divergence.offset if divergence else end, cursor.position))
            loss = f"lost the records from offset {resumed} on, and will use their offsets again"
        else:
            return
        if not self._context.settings.accept_gap:
            raise DamageError(f"{label}: Kafka has {loss}. {_WAYS_ON}")
        log.warning("%s: Kafka has %s. Going on, as --accept-gap says.", label, loss)
        gaps = [*cursor.gaps, Gap(cursor.position, resumed, now_ms())][-_KEPT_GAPS:]
        shift = cursor.shift + max(0, cursor.position - resumed)
        writer.amend(
            replace(cursor, position=resumed, streak=RejectionStreak(resumed), shift=shift, gaps=gaps, after_loss=True)
        )
