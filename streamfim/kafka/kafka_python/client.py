"""Connecting kafka-python's clients, and its admin and producer behind streamfim's protocol."""

from collections import deque
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.admin import ConfigResource

from streamfim.kafka.kafka_python.connections import Failures, await_first_broker, open_network
from streamfim.kafka.kafka_python.consumer import PythonConsumer
from streamfim.kafka.kafka_python.errors import producer_error, translate_bootstrap_errors, translate_errors
from streamfim.kafka.kafka_python.options import FIXED_OPTIONS, ClientOptions, parse_options
from streamfim.kafka.protocol import TIMEOUT_MS, Admin, Producer, TopicAddress, TopicMetadata

CONSUMER_TUNING = {
    "max_poll_records": 20_000,
    "metadata_max_age_ms": 5_000,  # how soon an added partition is seen
    "allow_auto_create_topics": False,
    **FIXED_OPTIONS,
}
_PRODUCER_TUNING = {
    "linger_ms": 20,
    "batch_size": 256 * 1024,
    "compression_type": "lz4",
    "max_block_ms": TIMEOUT_MS,
    "request_timeout_ms": TIMEOUT_MS,
    "delivery_timeout_ms": 3 * TIMEOUT_MS,
}
_COMMON_TUNING = {
    "client_id": "streamfim",
    "bootstrap_timeout_ms": 5_000,
    "reconnect_backoff_max_ms": 1_000,
    "metrics_enabled": False,
}
_KEPT_FAILURES = 50  # of connections, to explain a time-out


class PythonClient:
    """The `KafkaLibrary` that is kafka-python. Building it raises InputError for a wrong option."""

    def __init__(self, address: TopicAddress, options: Mapping[str, str]) -> None:
        self._address = address
        self._checked, self.options = parse_options(options)

    def open_admin(self) -> Admin:
        """Connect an admin."""
        return _Admin(self._connect(KafkaAdminClient, {"request_timeout_ms": TIMEOUT_MS}), self._address.topic)

    def open_consumer(self, group_id: str, session_timeout_ms: int) -> PythonConsumer:
        """Connect a consumer."""
        group_options = {
            "group_id": group_id,
            "session_timeout_ms": session_timeout_ms,
            "heartbeat_interval_ms": min(1_000, session_timeout_ms // 4),
            "request_timeout_ms": max(3 * TIMEOUT_MS, 2 * session_timeout_ms),
        }
        return PythonConsumer(self._connect(KafkaConsumer, group_options | CONSUMER_TUNING), self._address.topic)

    def open_producer(self) -> Producer:
        """Connect a producer that batches and compresses its records."""
        return _Producer(self._connect(KafkaProducer, _PRODUCER_TUNING), self._address)

    def translating_errors(self) -> AbstractContextManager[None]:
        """Return a context in which kafka-python's errors are raised as streamfim's."""
        return translate_errors(self._address, self._checked)

    def _connect(self, client_class: Any, tuning: ClientOptions) -> Any:
        """Build a client from the options that its class knows. The user's options win over the tuning."""
        self._checked.fetch_token()
        options = {**_COMMON_TUNING, **tuning, **self.options, "bootstrap_servers": self._address.servers.split(",")}
        known_options = {name: value for name, value in options.items() if name in client_class.DEFAULT_CONFIG}
        failures: Failures = deque(maxlen=_KEPT_FAILURES)
        with self.translating_errors(), ExitStack() as on_failure:

            def open_own_network(**config: Any) -> Any:
                network = open_network(failures, **config)
                # A client that fails to start would leave its thread and sockets behind.
                on_failure.callback(network.close)
                if config["api_version"]:  # a client that need not ask for it would start without logging in
                    await_first_broker(network, config["bootstrap_timeout_ms"])
                return network

            with translate_bootstrap_errors(self._address, self._checked, failures):
                client = client_class(**known_options | {"kafka_client": open_own_network})
            on_failure.pop_all()
        return client


class _Admin:
    def __init__(self, client: KafkaAdminClient, topic: str) -> None:
        self._client = client
        self._topic = topic

    def describe(self) -> TopicMetadata | None:
        (description,) = self._client.describe_topics([self._topic])
        error_code = description["error_code"]
        if error_code == errors.UnknownTopicOrPartitionError.errno:
            return None
        if error_code:
            raise errors.for_code(error_code)()
        topic_id = description.get("topic_id") or self._topic  # ids came with Kafka 2.8
        partitions = sorted(partition["partition_index"] for partition in description["partitions"])
        return TopicMetadata(str(topic_id), partitions)

    def cleanup_policy(self) -> str | None:
        described = self._client.describe_configs([ConfigResource("topic", self._topic)], config_filter="all")
        policy = described["topic"][self._topic].get("cleanup.policy")  # absent without the right to DescribeConfigs
        return None if policy is None else str(policy["value"])

    def close(self) -> None:
        self._client.close()


class _Unconfirmed(NamedTuple):
    """A queued record: the producer's future, and what a message needs to name the record."""

    future: Any
    key: bytes | None
    size: int


class _Producer:
    def __init__(self, client: KafkaProducer, address: TopicAddress) -> None:
        self._client = client
        self._address = address
        self._unconfirmed: list[_Unconfirmed] = []

    def partitions(self) -> list[int]:
        return sorted(self._client.partitions_for(self._address.topic))

    def send(self, key: bytes | None, value: bytes, partition: int | None) -> None:
        try:
            future = self._client.send(self._address.topic, value, key, partition=partition)
        except errors.KafkaError as error:
            raise producer_error(self._address, error, key, len(value)) from None
        self._unconfirmed.append(_Unconfirmed(future, key, len(value)))

    def flush(self) -> None:
        records = self._unconfirmed
        self._unconfirmed = []
        self._client.flush()
        for future, key, size in records:
            if future.failed():
                raise producer_error(self._address, future.exception, key, size)

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._client.close(timeout=2)
