"""Connecting librdkafka's clients, and its admin and producer behind streamfim's protocol."""

import time
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, closing, suppress
from typing import Any
from uuid import UUID

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ConfigResource

from streamfim.kafka import refusals
from streamfim.kafka.confluent.consumer import ConfluentConsumer
from streamfim.kafka.confluent.errors import Failures, producer_error, translate_errors
from streamfim.kafka.confluent.options import FIXED_CONFIG, Config, parse_options
from streamfim.kafka.protocol import TIMEOUT_MS, Admin, Consumer, Producer, TopicAddress, TopicMetadata

_COMMON_TUNING: Config = {
    "client.id": "streamfim",
    "reconnect.backoff.max.ms": 1_000,
    "topic.metadata.refresh.interval.ms": 5_000,  # how soon an added partition is seen
    "socket.connection.setup.timeout.ms": TIMEOUT_MS,
    "enable.metrics.push": False,
    "log_level": 0,  # it would write to standard error
}
_CONSUMER_TUNING: Config = {
    "check.crcs": True,
    "allow.auto.create.topics": False,
    "socket.timeout.ms": 3 * TIMEOUT_MS,
    "fetch.wait.max.ms": 100,  # a question about offsets waits behind a fetch
    "queued.min.messages": 10_000,  # few enough to be still in the processor's cache when they are read
    "queued.max.messages.kbytes": 8_192,
    "fetch.queue.backoff.ms": 5,  # by default it rests for a second whenever it is ahead of the reader
}
_PRODUCER_TUNING: Config = {
    "enable.idempotence": True,
    "linger.ms": 20,
    "batch.size": 256 * 1024,
    "compression.type": "lz4",
    "partitioner": "murmur2_random",  # that of Kafka's own clients
    "request.timeout.ms": TIMEOUT_MS,
    "delivery.timeout.ms": 3 * TIMEOUT_MS,
}
_TIMEOUT_S = TIMEOUT_MS / 1000
_BOOTSTRAP_TIMEOUT_S = 5
_TURN_S = 0.05


class ConfluentClient:
    """The `KafkaLibrary` that is librdkafka. Building it raises InputError for a wrong login."""

    def __init__(self, address: TopicAddress, options: Mapping[str, str]) -> None:
        self._address = address
        self._checked, self._config = parse_options(options)

    def open_admin(self) -> Admin:
        """Connect an admin."""
        failures = Failures(has_logged_in=False)
        with self.translating_errors():
            admin = _Admin(self._start(AdminClient, {}, failures), self._address, failures)
            admin.await_first_broker()
        return admin

    def open_consumer(self, group_id: str, session_timeout_ms: int) -> Consumer:
        """Connect a consumer."""
        group_config: Config = {
            "group.id": group_id,
            "session.timeout.ms": session_timeout_ms,
            "heartbeat.interval.ms": min(1_000, session_timeout_ms // 4),
            "max.poll.interval.ms": max(300_000, session_timeout_ms),
        }
        failures = Failures(has_logged_in=True)
        client = self._connect(confluent_kafka.Consumer, group_config | _CONSUMER_TUNING | FIXED_CONFIG, failures)
        return ConfluentConsumer(client, self._address.topic, failures)

    def open_producer(self) -> Producer:
        """Connect a producer that batches and compresses its records."""
        failures = Failures(has_logged_in=True)
        return _Producer(self._connect(confluent_kafka.Producer, _PRODUCER_TUNING, failures), self._address, failures)

    def translating_errors(self) -> AbstractContextManager[None]:
        """Return a context in which librdkafka's errors are raised as streamfim's."""
        return translate_errors(self._address, self._checked)

    def _connect(self, client_class: Any, tuning: Config, failures: Failures) -> Any:
        """Only an admin can wait for a broker without asking for every topic, or creating one."""
        with closing(self.open_admin()), self.translating_errors():
            return self._start(client_class, tuning, failures)

    def _start(self, client_class: Any, tuning: Config, failures: Failures) -> Any:
        """The user's options win over the tuning."""
        self._checked.fetch_token()
        own = {"bootstrap.servers": self._address.servers, "error_cb": failures.note}
        return client_class({**_COMMON_TUNING, **tuning, **self._config, **own})


class _Admin:
    def __init__(self, client: AdminClient, address: TopicAddress, failures: Failures) -> None:
        self._client = client
        self._address = address
        self._failures = failures

    def await_first_broker(self) -> None:
        self._result(self._client.describe_cluster(request_timeout=_BOOTSTRAP_TIMEOUT_S))

    def describe(self) -> TopicMetadata | None:
        name = self._address.topic
        try:
            topic = self._result(
                self._client.describe_topics(TopicCollection([name]), request_timeout=_TIMEOUT_S)[name]
            )
        except KafkaException as exception:
            if exception.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return None
            raise
        halves = (topic.topic_id.get_most_significant_bits(), topic.topic_id.get_least_significant_bits())
        topic_id = UUID(bytes=b"".join(half.to_bytes(8, signed=True) for half in halves))
        partitions = sorted(partition.id for partition in topic.partitions)
        return TopicMetadata(str(topic_id) if topic_id.int else name, partitions)  # ids came with Kafka 2.8

    def cleanup_policy(self) -> str | None:
        resource = ConfigResource("topic", self._address.topic)
        try:
            entries = self._result(self._client.describe_configs([resource], request_timeout=_TIMEOUT_S)[resource])
        except KafkaException as exception:
            if exception.args[0].code() < 0:  # the client's own codes; a broker's says that it will not tell
                raise
            return None
        return str(entries["cleanup.policy"].value) if "cleanup.policy" in entries else None

    def close(self) -> None:
        del self._client  # which ends its threads

    def _result(self, future: Future[Any]) -> Any:
        """Wait for an answer. The client hears of refusals, and renews its token, only while it is polled."""
        is_done = False
        while not is_done:
            is_done = bool(wait([future], _TURN_S).done)
            self._client.poll(0)
            self._failures.raise_if_lasting()
        error = future.exception()
        if isinstance(error, KafkaException) and error.args[0].code() == KafkaError._TIMED_OUT:
            raise refusals.unavailable(self._address, self._failures.likeliest_cause())
        self._failures.forget()
        return future.result()


class _Producer:
    def __init__(self, client: confluent_kafka.Producer, address: TopicAddress, failures: Failures) -> None:
        self._client = client
        self._address = address
        self._failures = failures
        self._errors: list[Exception] = []  # of the records that were not delivered

    def partitions(self) -> list[int]:
        name = self._address.topic
        deadline = time.monotonic() + _TIMEOUT_S
        while True:
            topic = self._client.list_topics(name, _TIMEOUT_S).topics[name]
            if topic.error is None:
                return sorted(topic.partitions)
            if time.monotonic() > deadline or topic.error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise KafkaException(topic.error)
            time.sleep(_TURN_S)  # it may be being created

    def send(self, key: bytes | None, value: bytes, partition: int | None) -> None:
        while True:
            try:
                chosen = -1 if partition is None else partition
                self._client.produce(self._address.topic, value, key, chosen, on_delivery=self._note_delivery)
                return
            except BufferError:
                self.flush()
            except KafkaException as exception:
                raise producer_error(self._address, exception.args[0], key, len(value)) from None

    def flush(self) -> None:
        while self._client.flush(_TURN_S):  # each record has its own time-out
            self._failures.raise_if_lasting()
        errors = self._errors
        self._errors = []
        if errors:
            raise errors[0]

    def close(self) -> None:
        with suppress(KafkaException):
            self._client.purge()
            self._client.flush(2)
        del self._client

    def _note_delivery(self, error: KafkaError | None, message: Any) -> None:
        if error is not None and not self._errors:
            self._errors.append(producer_error(self._address, error, message.key(), len(message)))
