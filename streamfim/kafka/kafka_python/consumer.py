"""kafka-python's consumer behind streamfim's protocol."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import Any, cast

import numpy as np
from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from streamfim.core.errors import KafkaUnavailableError
from streamfim.core.events import NO_TIME, Records
from streamfim.kafka.kafka_python import fetching
from streamfim.kafka.protocol import TIMEOUT_MS, Fetched, Position, Rebalances, Truncation, UnservedError

_UNASSIGNED_ERRORS = (errors.IllegalStateError, KeyError, ValueError)  # the client's, for a partition that it has lost


class RebalanceListener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Notes a consumer's rebalances, and pauses each partition that it is given.

    The callbacks run on kafka-python's own thread, where nothing may block or fail, so they cannot ask the store
    where to start. The thread that polls sees the rebalance, and then seeks and resumes the partitions itself.
    """

    def __init__(self, client: KafkaConsumer, rebalances: Rebalances) -> None:
        self._client = client
        self._rebalances = rebalances

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        """Note that a rebalance has begun."""
        self._rebalances.note_begun()
        # kafka-python 3.0 forgets a rebalance for added partitions if the poll that began it times out. The consumer
        # then sends no heartbeat and never joins again. This flag stays set until a join has been finished.
        self._client._coordinator.request_rejoin()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        """Hold the partitions back, and note that the rebalance has ended."""
        self._rebalances.note_begun()  # a first join has no revoke
        for partition in assigned:
            self._client.pause(partition)
            self._client.seek(partition, 0)  # any position will do, but the client raises if there is none
        self._rebalances.note_ended()


class PythonConsumer:
    """The `Consumer` that is kafka-python's. After any error but UnservedError, a poll may never return."""

    def __init__(self, client: KafkaConsumer, topic: str) -> None:
        fetching.repair_fetcher(client)
        self._client = client
        self._topic = topic
        self._rebalances = Rebalances()
        self._seen_version = 0  # of the assignment that the caller knows

    def join_group(self, rebalances: Rebalances) -> None:
        """Ask for a share of the partitions."""
        self._rebalances = rebalances
        self._client.subscribe([self._topic], listener=RebalanceListener(self._client, rebalances))

    def take_without_group(self, number: int) -> None:
        """Take one partition."""
        self._client.assign([self._partition(number)])

    def assignment(self) -> list[int]:
        """Return the assigned partitions."""
        self._seen_version = self._rebalances.version
        return [partition.partition for partition in self._client.assignment()]

    def read_from(self, number: int, position: Position) -> None:
        """Seek and resume a partition."""
        with self._tolerating_rebalance():
            fetching.seek(self._client, self._partition(number), position)
            self._client.resume(self._partition(number))

    def poll(self, timeout_ms: int, numbers: Sequence[int]) -> dict[int, Fetched]:
        """Wait for records."""
        fetched = {}
        try:
            with self._tolerating_rebalance():
                polled = self._client.poll(timeout_ms=timeout_ms)
                if self._has_rebalanced():
                    return {}
                for partition in map(self._partition, numbers):
                    position = fetching.position(self._client, partition)
                    records = self._as_records(polled[partition], position.offset) if partition in polled else None
                    withheld = fetching.take_withheld(self._client, partition)
                    fetched[partition.partition] = Fetched(records, position, withheld)
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
            raise UnservedError(_unserved_partitions(error)) from None
        return fetched

    def check_for_truncation(self, number: int) -> None:
        """Have the next polls check a position."""
        fetching.check_for_truncation(self._client, self._partition(number))

    def has_ruled_out_truncation(self) -> bool:
        """Tell whether all positions have been checked."""
        return fetching.has_ruled_out_truncation(self._client)

    def first_offset(self, number: int) -> int:
        """Ask for a partition's first offset."""
        partition = self._partition(number)
        with _needing_every_leader():
            return int(self._client.beginning_offsets([partition], TIMEOUT_MS)[partition])

    def end_offsets(self, numbers: Iterable[int], timeout_ms: int) -> dict[int, int] | None:
        """Ask where partitions end."""
        try:
            with _needing_every_leader():
                ends = self._client.end_offsets(list(map(self._partition, numbers)), timeout_ms)
        except (errors.KafkaTimeoutError, errors.RetriableError):
            return None
        return {partition.partition: end for partition, end in ends.items()}

    def high_watermark(self, number: int) -> int | None:
        """Return a partition's end as of the last fetch."""
        with self._tolerating_rebalance():
            return cast(int | None, self._client.highwater(self._partition(number)))
        return None

    def show_offsets(self, offsets: Mapping[int, int]) -> None:
        """Commit offsets to the group."""
        self._client.commit_async(
            {self._partition(number): OffsetAndMetadata(offset, "", -1) for number, offset in offsets.items()}
        )

    def close(self) -> None:
        """Leave the group and close the connections."""
        with suppress(errors.KafkaError):
            self._client.close(autocommit=False, timeout_ms=2_000)

    def _partition(self, number: int) -> TopicPartition:
        return TopicPartition(self._topic, number)

    def _has_rebalanced(self) -> bool:
        return self._seen_version != self._rebalances.version

    def _as_records(self, messages: list[Any], end: int) -> Records:
        """Put one partition's messages into columns, with no Python loop over them."""
        timestamps = np.fromiter(map(attrgetter("timestamp"), messages), np.int64, len(messages))
        return Records(
            payloads=list(map(attrgetter("value"), messages)),
            offsets=np.fromiter(map(attrgetter("offset"), messages), np.int64, len(messages)),
            times=np.where(timestamps < 0, NO_TIME, timestamps),
            end=end,
            topic=self._topic,
            read_keys=lambda: map(attrgetter("key"), messages),
            read_headers=lambda: map(attrgetter("headers"), messages),
        )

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


@contextmanager
def _needing_every_leader() -> Iterator[None]:
    """Make an outage of the KeyError that the client raises when only some of the partitions asked about are led."""
    try:
        yield
    except KeyError as error:
        raise errors.LeaderNotAvailableError(f"{error} has no leader") from None


def _unserved_partitions(error: errors.KafkaError) -> dict[int, Truncation | None]:
    divergences = getattr(error, "divergent_offsets", {})
    if not divergences:
        return {partition.partition: None for partition in error.args[0]}
    return {
        partition.partition: Truncation(divergence.offset if divergence else None)
        for partition, divergence in divergences.items()
    }
