"""All that an ingester asks of Kafka, by partition number and without the client's own types."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from streamfim.core.errors import KafkaUnavailableError
from streamfim.core.events import Records
from streamfim.kafka import fetching
from streamfim.kafka.fetching import Position
from streamfim.kafka.holes import end_of_last_hole
from streamfim.kafka.messages import Message, as_records
from streamfim.kafka.rebalance import RebalanceListener
from streamfim.kafka.topic import TIMEOUT_MS, Topic, TopicMetadata

_POLL_MS = 100
_POLL_WHILE_JOINING_MS = 1_000
_PROMPT_MS = 2_000  # short, since the other brokers' partitions wait meanwhile
_OLDEST_MESSAGES = 500
_UNASSIGNED_ERRORS = (errors.IllegalStateError, KeyError, ValueError)  # the client's, for a partition that it has lost


class Polled(NamedTuple):
    """The outcome of one poll. Offsets have holes, so a position can move although no message has come."""

    messages: dict[int, list[Message]]
    positions: dict[int, Position]  # of every assigned partition
    hole_ends: dict[int, int]  # where compaction had removed records: the offset after the last of them


class Truncation(NamedTuple):
    """Kafka's report that it has lost the newest records of a partition."""

    first_lost: int | None  # None if it does not say from which offset on


class UnservedError(KafkaUnavailableError):
    """Kafka cannot serve some partitions at their positions. Each comes with its truncation, if Kafka reported one."""

    def __init__(self, partitions: dict[int, Truncation | None]) -> None:
        super().__init__("Kafka does not hold the offsets that were asked for")
        self.partitions = partitions


class TopicConsumer:
    """One member of a consumer group that reads one topic, with the connection through which it asks about the topic.

    Building it blocks and raises as `Topic.open_consumer` does. Use it from one thread, inside
    `Topic.translating_errors`, and close it after any error but UnservedError.
    """

    def __init__(self, topic: Topic, group_id: str, session_timeout_ms: int) -> None:
        self.topic = topic
        self._group_id = group_id
        self._session_timeout_ms = session_timeout_ms
        with ExitStack() as cleanup:
            self._admin = topic.open_admin()
            cleanup.callback(self._admin.close)
            self._client = topic.open_consumer(group_id, session_timeout_ms)
            cleanup.callback(_close, self._client)
            self._cleanup = cleanup.pop_all()
        self._listener = RebalanceListener(self._client)
        self._taken: list[int] = []
        self._taken_version = -1  # of the assignment that `_taken` is
        self._polled_up_to: dict[int, int] = {}

    def close(self) -> None:
        """Leave the group and close the connections, within a few seconds."""
        self._cleanup.close()

    # The group

    def join_group(self) -> None:
        """Ask for a share of the partitions. The polls carry the join out."""
        self._client.subscribe([self.topic.name], listener=self._listener)

    def has_rebalanced(self) -> bool:
        """Tell whether partitions have been revoked or assigned since `take_assignment`."""
        return self._taken_version != self._listener.version

    def has_new_assignment(self) -> bool:
        """Tell whether a rebalance has ended, and its outcome waits to be taken."""
        return self.has_rebalanced() and self._listener.is_stable

    def is_assigned(self) -> bool:
        """Tell whether the partitions that were last taken are those that the group has given this member."""
        return self._listener.is_stable and not self.has_rebalanced()

    def take_assignment(self) -> list[int]:
        """Return the partitions that the group has given this member. Each stays paused until `read_from`."""
        self._taken_version = self._listener.version
        self._taken = [partition.partition for partition in self._client.assignment()]
        return self._taken

    def show_offsets(self, offsets: Mapping[int, int]) -> None:
        """Commit offsets to the group, for tools that show lag. This neither waits nor tells of a failure."""
        if offsets:
            self._client.commit_async(
                {self._partition(number): OffsetAndMetadata(offset, "", -1) for number, offset in offsets.items()}
            )

    # Reading

    def read_from(self, number: int, position: Position) -> None:
        """Read a partition from a position on, unless the group has rebalanced."""
        if self.has_rebalanced():
            return
        self._polled_up_to[number] = position.offset
        with self._tolerating_rebalance():
            fetching.seek(self._client, self._partition(number), position)
            self._client.resume(self._partition(number))

    def poll(self) -> Polled | None:
        """Wait briefly for messages. Returns None if the group has rebalanced, and may raise UnservedError."""
        timeout_ms = _POLL_MS if self._listener.is_stable else _POLL_WHILE_JOINING_MS
        try:
            with self._tolerating_rebalance():
                polled = self._client.poll(timeout_ms=timeout_ms)
                if self.has_rebalanced():
                    return None
                positions = {number: fetching.position(self._client, self._partition(number)) for number in self._taken}
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
            raise UnservedError(_unserved_partitions(error)) from None
        if self.has_rebalanced():
            return None
        messages = {partition.partition: batch for partition, batch in polled.items()}
        return Polled(messages, positions, self._find_holes(messages, positions))

    def _find_holes(self, messages: dict[int, list[Message]], positions: dict[int, Position]) -> dict[int, int]:
        hole_ends = {}
        for number, position in positions.items():
            read = range(self._polled_up_to[number], position.offset)
            self._polled_up_to[number] = position.offset
            withheld = fetching.take_withheld(self._client, self._partition(number))
            hole_end = end_of_last_hole(read, messages.get(number, []), withheld)
            if hole_end is not None:
                hole_ends[number] = hole_end
        return hole_ends

    def check_for_truncation(self, number: int) -> None:
        """Have the next polls check a position against the leader's log, whether or not the leader has changed."""
        fetching.check_for_truncation(self._client, self._partition(number))

    def has_valid_positions(self) -> bool:
        """Tell whether the partitions are assigned, and none of their logs can have been truncated unnoticed."""
        return self.is_assigned() and fetching.has_ruled_out_truncation(self._client)

    def oldest_records(self, number: int) -> tuple[int, Records]:
        """Return the first offset that Kafka holds of any of the topic's partitions, and some records from there."""
        held = self.offsets_held(number)
        partition = self._partition(number)
        # A consumer that is assigned its partition by hand never joins the group.
        client = self.topic.open_consumer(self._group_id, self._session_timeout_ms)
        try:
            client.assign([partition])
            client.seek(partition, held.start)
            deadline = time.monotonic() + TIMEOUT_MS / 1000
            while client.position(partition, TIMEOUT_MS) < held.stop:
                if polled := client.poll(timeout_ms=_POLL_MS, max_records=_OLDEST_MESSAGES):
                    messages = polled[partition]
                    return held.start, as_records(messages, messages[-1].offset + 1)
                if time.monotonic() > deadline:
                    raise KafkaUnavailableError("Kafka did not serve a partition's oldest records")
            return held.start, as_records([], held.start)
        finally:
            _close(client)

    # Asking about the topic

    def describe(self) -> TopicMetadata | None:
        """Ask for the topic's id and partitions. Returns None if there is no such topic."""
        return self.topic.describe(self._admin)

    def offsets_held(self, number: int) -> range:
        """Ask which offsets Kafka holds of a partition."""
        partition = self._partition(number)
        with _needing_every_leader():
            first = self._client.beginning_offsets([partition], TIMEOUT_MS)[partition]
        return range(first, self.end_offsets([number])[number])

    def end_offsets(self, numbers: Iterable[int], timeout_ms: int = TIMEOUT_MS) -> dict[int, int]:
        """Ask the leaders where partitions end. An open transaction's records lie beyond the offsets that they give."""
        with _needing_every_leader():
            ends = self._client.end_offsets(list(map(self._partition, numbers)), timeout_ms)
        return {partition.partition: end for partition, end in ends.items()}

    def end_offsets_if_prompt(self, numbers: Iterable[int]) -> dict[int, int] | None:
        """Ask as `end_offsets` does, but return None unless every leader answers within two seconds."""
        try:
            return self.end_offsets(numbers, _PROMPT_MS)
        except (errors.KafkaTimeoutError, errors.RetriableError):
            return None

    def high_watermark(self, number: int) -> int | None:
        """Return a partition's end as of the last fetch. It is None before the first, and during a rebalance."""
        with self._tolerating_rebalance():
            high_watermark: int | None = self._client.highwater(self._partition(number))
            if self.is_assigned():
                return high_watermark
        return None

    def _partition(self, number: int) -> TopicPartition:
        return TopicPartition(self.topic.name, number)

    @contextmanager
    def _tolerating_rebalance(self) -> Iterator[None]:
        """Leave the block quietly if it fails because a rebalance took a partition away between two calls.

        Any other error of the client counts as an outage, whatever its class.
        """
        try:
            yield
        except Exception as error:
            if self.has_rebalanced() and isinstance(error, _UNASSIGNED_ERRORS):
                return
            if isinstance(error, errors.KafkaError):
                raise
            raise KafkaUnavailableError(f"the Kafka client failed: {type(error).__name__}: {error}") from None


@contextmanager
def _needing_every_leader() -> Iterator[None]:
    """Make an outage of the KeyError that the client raises when only some of the partitions asked about are led."""
    try:
        yield
    except KeyError as error:
        raise errors.LeaderNotAvailableError(f"{error} has no leader") from None


def _close(client: KafkaConsumer) -> None:
    with suppress(errors.KafkaError):
        client.close(autocommit=False, timeout_ms=2_000)


def _unserved_partitions(error: errors.KafkaError) -> dict[int, Truncation | None]:
    divergences = getattr(error, "divergent_offsets", {})
    if not divergences:
        return {partition.partition: None for partition in error.args[0]}
    return {
        partition.partition: Truncation(divergence.offset if divergence else None)
        for partition, divergence in divergences.items()
    }
