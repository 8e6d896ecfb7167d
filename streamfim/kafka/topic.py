"""A Kafka topic as the user names it, and a writer for it."""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Self

from streamfim.config.settings import CLIENT_OPTION
from streamfim.core.errors import InputError
from streamfim.core.extras import check_extra
from streamfim.kafka.clusters import options_for
from streamfim.kafka.protocol import KafkaLibrary, TopicAddress

_MAX_UNCONFIRMED = 20_000  # records; kafka-python's own buffer has no bound
_ADDRESS = re.compile(r"kafka://(?P<servers>[\w.:\[\]-]+(?:,[\w.:\[\]-]+)*)/(?P<topic>[A-Za-z0-9._-]{1,249})/?")


@dataclass(frozen=True)
class Topic:
    """A topic's address, and the client that reaches it. It holds no connection itself."""

    address: TopicAddress
    client: KafkaLibrary = field(repr=False)

    @classmethod
    def parse(cls, address: str, options: Mapping[str, str]) -> Self:
        """Read `kafka://HOST:PORT/TOPIC` and the options of `KafkaSettings.options`, or raise InputError.

        Options that name another cluster are left out. No message quotes the address, since it may hold a password.
        """
        match = _ADDRESS.fullmatch(address)
        if match is None:
            raise InputError(
                "write a topic as kafka://HOST:PORT[,HOST:PORT]/TOPIC, and give credentials with --kafka-option"
            )
        parsed = TopicAddress(match["servers"], match["topic"])
        return cls(parsed, _client_for(parsed, options_for(address, options)))

    @property
    def name(self) -> str:
        """The topic's name."""
        return self.address.topic

    def __str__(self) -> str:
        return str(self.address)

    def may_be_compacted(self) -> bool:
        """Ask whether Kafka may keep only the last record of each key."""
        with self.client.translating_errors(), closing(self.client.open_admin()) as admin:
            return allows_compaction(admin.cleanup_policy())


def _client_for(address: TopicAddress, options: dict[str, str]) -> KafkaLibrary:
    """Only the chosen library is imported."""
    if options.pop(CLIENT_OPTION, None) == "confluent":
        check_extra("confluent", "--kafka-client confluent")
        from streamfim.kafka.confluent.client import ConfluentClient

        return ConfluentClient(address, options)
    from streamfim.kafka.kafka_python.client import PythonClient

    return PythonClient(address, options)


def allows_compaction(cleanup_policy: str | None) -> bool:
    """Tell whether a topic may be compacted. It may if the brokers do not say."""
    return cleanup_policy is None or "compact" in cleanup_policy


class KafkaWriter:
    """Sends records to a topic, in order.

    Every method but `close` raises as `KafkaLibrary.open_producer` does. A record that Kafka refuses is an InputError.
    """

    def __init__(self, topic: Topic) -> None:
        self._client = topic.client
        self._unconfirmed = 0
        self._producer = topic.client.open_producer()

    def partitions(self) -> list[int]:
        """Return the topic's partition numbers. A broker that creates topics on demand creates it at this call."""
        with self._client.translating_errors():
            return self._producer.partitions()

    def send(self, key: bytes | None, value: bytes, partition: int | None = None) -> None:
        """Queue one record, by default for its key's partition. Once many are unconfirmed, this waits for them."""
        with self._client.translating_errors():
            self._producer.send(key, value, partition)
        self._unconfirmed += 1
        if self._unconfirmed >= _MAX_UNCONFIRMED:
            self.flush()

    def flush(self) -> None:
        """Block until the broker has every queued record, or raise the error of the first that failed."""
        self._unconfirmed = 0
        with self._client.translating_errors():
            self._producer.flush()

    def close(self) -> None:
        """Close the producer within two seconds. Records that were not flushed may be lost."""
        self._producer.close()


def partition_of(key: bytes, partitions: list[int]) -> int:
    """Return the partition, among a topic's sorted ones, in which Kafka's clients put a record with this key."""
    from kafka.partitioner.default import murmur2

    key_hash: int = murmur2(key) & 0x7FFFFFFF
    return partitions[key_hash % len(partitions)]
