"""What streamfim needs of a Kafka client, for one topic, by partition number and without the client's own types.

Call every method but `close` inside `KafkaLibrary.translating_errors`.
One suite of tests holds each client to this contract.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from streamfim.core.errors import KafkaUnavailableError
from streamfim.core.events import Records

TIMEOUT_MS = 10_000


class TopicAddress(NamedTuple):
    """Where a topic is."""

    servers: str
    topic: str

    def __str__(self) -> str:
        return f"kafka://{self.servers}/{self.topic}"


class TopicMetadata(NamedTuple):
    """What the brokers say about a topic."""

    topic_id: str  # a UUID that changes when the topic is created again; its name if the broker knows no ids
    partitions: list[int]


class Position(NamedTuple):
    """The next offset to read, and the leader epoch of the record before it if that is known.

    Each leader of a partition has a higher epoch than the last. Given the epoch of the last record that was read, a
    broker can tell that it has lost that record, even when others have taken its offset (KIP-320).
    """

    offset: int
    leader_epoch: int | None


class Fetched(NamedTuple):
    """What one poll has brought of one partition. Offsets have holes, so the position can move without a record."""

    records: Records | None
    position: Position
    # The offsets that it has passed of transaction markers and aborted records, or None if the client cannot tell.
    withheld: Sequence[range] | None


class Truncation(NamedTuple):
    """Kafka's report that it has lost the newest records of a partition."""

    first_lost: int | None  # None if it does not say from which offset on


class UnservedError(KafkaUnavailableError):
    """Kafka cannot serve some partitions at their positions. Each comes with its truncation, if Kafka reported one."""

    def __init__(self, partitions: dict[int, Truncation | None]) -> None:
        super().__init__("Kafka does not hold the offsets that were asked for")
        self.partitions = partitions


class Rebalances:
    """Counts how often the consumer group moves partitions. A client notes that, perhaps on a thread of its own."""

    def __init__(self) -> None:
        self.version = 0  # of the assignment; it rises whenever partitions are revoked or assigned
        self.is_stable = False  # no rebalance is under way

    def note_begun(self) -> None:
        """Note that the partitions have been revoked."""
        self.is_stable = False
        self.version += 1

    def note_ended(self) -> None:
        """Note that partitions have been assigned."""
        self.version += 1
        self.is_stable = True


class Admin(Protocol):
    """Asks about the topic, and never creates it."""

    def describe(self) -> TopicMetadata | None:
        """Return the topic's id and its sorted partitions, or None if there is no such topic."""

    def cleanup_policy(self) -> str | None:
        """Return the topic's `cleanup.policy`, or None if the brokers do not say."""

    def close(self) -> None:
        """Close the connections."""


class Consumer(Protocol):
    """Reads only committed records, and neither resets nor commits an offset by itself. Use it from one thread."""

    def join_group(self, rebalances: Rebalances) -> None:
        """Ask for a share of the partitions. The polls carry the join out, and no partition is read yet."""

    def take_without_group(self, number: int) -> None:
        """Take one partition, in place of joining the group."""

    def assignment(self) -> list[int]:
        """Return the partitions that this consumer has been given."""

    def read_from(self, number: int, position: Position) -> None:
        """Read an assigned partition from a position on. If the log has changed before it, a poll raises."""

    def poll(self, timeout_ms: int, numbers: Sequence[int]) -> dict[int, Fetched]:
        """Wait for records, and report on each of these partitions, which are all being read.

        Raises UnservedError, after which every partition needs `read_from` again. If the group has rebalanced
        meanwhile, the result means nothing.
        """

    def check_for_truncation(self, number: int) -> None:
        """Have the next polls check a position against the leader's log, whether or not the leader has changed."""

    def has_ruled_out_truncation(self) -> bool:
        """Tell whether no check of a position is due or under way, and no loss waits for a poll to raise it."""

    def first_offset(self, number: int) -> int:
        """Ask the leader for the first offset that it holds."""

    def end_offsets(self, numbers: Iterable[int], timeout_ms: int) -> dict[int, int] | None:
        """Ask the leaders where the partitions' committed records end. Returns None unless all answer in time."""

    def high_watermark(self, number: int) -> int | None:
        """Return a partition's end as of the last fetch, or None before the first."""

    def show_offsets(self, offsets: Mapping[int, int]) -> None:
        """Commit offsets to the group. This neither waits nor tells of a failure."""

    def close(self) -> None:
        """Leave the group and close the connections, within a few seconds."""


class Producer(Protocol):
    """Sends records in order. A record that Kafka refuses raises what `refusals.record_refused` returns."""

    def partitions(self) -> list[int]:
        """Return the topic's sorted partitions. A broker that creates topics on demand creates it at this call."""

    def send(self, key: bytes | None, value: bytes, partition: int | None) -> None:
        """Queue one record, by default for the partition that `partition_of` gives its key."""

    def flush(self) -> None:
        """Block until the broker has every queued record, or raise the error of the first that failed."""

    def close(self) -> None:
        """Close the connections within two seconds. Records that were not flushed may be lost."""


class KafkaLibrary(Protocol):
    """One library, with a topic's address and the user's options. It holds no connection itself.

    Each `open_` method blocks until a broker answers. It raises InputError for a wrong option or login, and
    KafkaUnavailableError for an outage.
    """

    def open_admin(self) -> Admin:
        """Connect an `Admin`."""

    def open_consumer(self, group_id: str, session_timeout_ms: int) -> Consumer:
        """Connect a `Consumer`."""

    def open_producer(self) -> Producer:
        """Connect a `Producer`."""

    def translating_errors(self) -> AbstractContextManager[None]:
        """Return a context in which the library's errors are raised as InputError or KafkaUnavailableError."""
