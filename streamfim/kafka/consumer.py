"""All that an ingester asks of Kafka, whichever client serves it."""

import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from math import inf
from typing import NamedTuple

from streamfim.core.errors import KafkaUnavailableError
from streamfim.core.events import Records
from streamfim.kafka.holes import end_of_last_hole
from streamfim.kafka.protocol import TIMEOUT_MS, Fetched, Position, Rebalances, TopicMetadata
from streamfim.kafka.refusals import unavailable
from streamfim.kafka.topic import Topic, allows_compaction

_POLL_MS = 100
_POLL_WHILE_JOINING_MS = 1_000
_PROMPT_MS = 2_000  # short, since the other brokers' partitions wait meanwhile
_POLICY_LIFE_S = 60


class Polled(NamedTuple):
    """The outcome of one poll. Offsets have holes, so a position can move although no record has come."""

    records: dict[int, Records]
    positions: dict[int, Position]  # of every assigned partition
    hole_ends: dict[int, int]  # where compaction had removed records: the offset after the last of them


class TopicConsumer:
    """One member of a consumer group that reads one topic, with the connection through which it asks about the topic.

    Building it blocks and raises as `KafkaLibrary.open_consumer` does. Use it from one thread, inside
    `KafkaLibrary.translating_errors`, and close it after any error but UnservedError.
    """

    def __init__(self, topic: Topic, group_id: str, session_timeout_ms: int) -> None:
        self.topic = topic
        self._group_id = group_id
        self._session_timeout_ms = session_timeout_ms
        with ExitStack() as cleanup:
            self._admin = cleanup.enter_context(closing(topic.client.open_admin()))
            self._client = cleanup.enter_context(closing(topic.client.open_consumer(group_id, session_timeout_ms)))
            self._cleanup = cleanup.pop_all()
        self._rebalances = Rebalances()
        self._taken: list[int] = []
        self._taken_version = -1  # of the assignment that `_taken` is
        self._polled_up_to: dict[int, int] = {}
        self._may_be_compacted = True
        self._policy_asked_at = -inf

    def close(self) -> None:
        """Leave the group and close the connections, within a few seconds."""
        self._cleanup.close()

    # The group

    def join_group(self) -> None:
        """Ask for a share of the partitions. The polls carry the join out."""
        self._client.join_group(self._rebalances)

    def has_rebalanced(self) -> bool:
        """Tell whether partitions have been revoked or assigned since `take_assignment`."""
        return self._taken_version != self._rebalances.version

    def has_new_assignment(self) -> bool:
        """Tell whether a rebalance has ended, and its outcome waits to be taken."""
        return self.has_rebalanced() and self._rebalances.is_stable

    def is_assigned(self) -> bool:
        """Tell whether the partitions that were last taken are those that the group has given this member."""
        return self._rebalances.is_stable and not self.has_rebalanced()

    def take_assignment(self) -> list[int]:
        """Return the partitions that the group has given this member. None is read until `read_from`."""
        self._taken_version = self._rebalances.version
        self._taken = self._client.assignment()
        return self._taken

    def show_offsets(self, offsets: Mapping[int, int]) -> None:
        """Commit offsets to the group, for tools that show lag. This neither waits nor tells of a failure."""
        if offsets:
            self._client.show_offsets(offsets)

    # Reading

    def read_from(self, number: int, position: Position) -> None:
        """Read a partition from a position on, unless the group has rebalanced."""
        if not self.has_rebalanced():
            self._polled_up_to[number] = position.offset
            self._client.read_from(number, position)

    def poll(self) -> Polled | None:
        """Wait briefly for records. Returns None if the group has rebalanced, and may raise UnservedError."""
        timeout_ms = _POLL_MS if self._rebalances.is_stable else _POLL_WHILE_JOINING_MS
        fetched = self._client.poll(timeout_ms, [] if self.has_rebalanced() else self._taken)
        if self.has_rebalanced():
            return None
        polled = Polled({}, {}, {})
        for number, part in fetched.items():
            polled.positions[number] = part.position
            if part.records:
                polled.records[number] = part.records
            if (hole_end := self._find_hole(number, part)) is not None:
                polled.hole_ends[number] = hole_end
        return polled

    def _find_hole(self, number: int, fetched: Fetched) -> int | None:
        read = range(self._polled_up_to[number], fetched.position.offset)
        self._polled_up_to[number] = read.stop
        hole_end = end_of_last_hole(read, fetched.records.offsets if fetched.records else (), fetched.withheld or ())
        if hole_end is None or fetched.withheld is not None:
            return hole_end
        # The hole may be a transaction's. It surely is if the topic is not compacted.
        if time.monotonic() - self._policy_asked_at > _POLICY_LIFE_S:
            self._may_be_compacted = allows_compaction(self._admin.cleanup_policy())
            self._policy_asked_at = time.monotonic()
        return hole_end if self._may_be_compacted else None

    def check_for_truncation(self, number: int) -> None:
        """Have the next polls check a position against the leader's log, whether or not the leader has changed."""
        self._client.check_for_truncation(number)

    def has_valid_positions(self) -> bool:
        """Tell whether the partitions are assigned, and none of their logs can have been truncated unnoticed."""
        return self.is_assigned() and self._client.has_ruled_out_truncation()

    def oldest_records(self, number: int) -> tuple[int, Records]:
        """Return the first offset that Kafka holds of any of the topic's partitions, and some records from there."""
        held = self.offsets_held(number)
        with closing(self.topic.client.open_consumer(self._group_id, self._session_timeout_ms)) as client:
            client.take_without_group(number)
            position = Position(held.start, None)
            client.read_from(number, position)
            deadline = time.monotonic() + TIMEOUT_MS / 1000
            while position.offset < held.stop:
                records, position, _ = client.poll(_POLL_MS, [number])[number]
                if records:
                    return held.start, records
                if time.monotonic() > deadline:
                    raise KafkaUnavailableError("Kafka did not serve a partition's oldest records")
        return held.start, Records.join([], held.start)

    # Asking about the topic

    def describe(self) -> TopicMetadata | None:
        """Ask for the topic's id and partitions. Returns None if there is no such topic."""
        return self._admin.describe()

    def offsets_held(self, number: int) -> range:
        """Ask which offsets Kafka holds of a partition."""
        return range(self._client.first_offset(number), self.end_offsets([number])[number])

    def end_offsets(self, numbers: Iterable[int]) -> dict[int, int]:
        """Ask the leaders where partitions end. An open transaction's records lie beyond the offsets that they give."""
        ends = self._client.end_offsets(numbers, TIMEOUT_MS)
        if ends is None:
            raise unavailable(self.topic.address, "a broker does not say where its partitions end")
        return ends

    def end_offsets_if_prompt(self, numbers: Iterable[int]) -> dict[int, int] | None:
        """Ask as `end_offsets` does, but return None unless every leader answers within two seconds."""
        return self._client.end_offsets(numbers, _PROMPT_MS)

    def high_watermark(self, number: int) -> int | None:
        """Return a partition's end as of the last fetch. It is None before the first, and during a rebalance."""
        high_watermark = self._client.high_watermark(number) if self.is_assigned() else None
        return high_watermark if self.is_assigned() else None
