"""Kafka addresses, kafka-python's clients with safe settings, and its errors in streamfim's terms."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from streamfim.model.errors import InputError, KafkaUnavailableError, StreamfimError
from streamfim.model.options import refuse_unknown

TIMEOUT_MS = 10_000
_ADDRESS = re.compile(r"kafka://(?P<servers>[\w.:\[\]-]+(?:,[\w.:\[\]-]+)*)/(?P<topic>[A-Za-z0-9._-]{1,249})/?")
_COMMON = {
    "client_id": "streamfim",
    "bootstrap_timeout_ms": 5_000,
    "reconnect_backoff_max_ms": 1_000,
    "metrics_enabled": False,
}
# With any other value, a record could be skipped, counted twice, or counted although it was aborted.
_FIXED = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "key_deserializer": None,
    "value_deserializer": None,
    "consumer_timeout_ms": float("inf"),
}
CONSUMER_TUNING = {
    "max_poll_records": 20_000,
    "metadata_max_age_ms": 5_000,  # how soon an added partition is seen
    "allow_auto_create_topics": False,
    **_FIXED,
}
_CLIENTS = (KafkaConsumer, KafkaProducer, KafkaAdminClient)
_DENIALS = (errors.AuthorizationError, errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)
_IN_FLIGHT = 20_000  # the producer's own buffer has no bound


class Layout(NamedTuple):
    topic_id: str
    partitions: list[int]


@dataclass(frozen=True)
class Topic:
    servers: str
    name: str
    options: Mapping[str, Any] = field(repr=False)

    @classmethod
    def parse(cls, address: str, options: Mapping[str, str]) -> Self:
        """No message quotes the address or an option's value: either may hold a password."""
        parts = _ADDRESS.fullmatch(address)
        if parts is None:
            raise InputError(
                "write a topic as kafka://HOST:PORT[,HOST:PORT]/TOPIC, and give credentials with --kafka-option"
            )
        named = {name.replace(".", "_").replace("-", "_"): value for name, value in options.items()}
        refuse_unknown(named, {name for client in _CLIENTS for name in client.DEFAULT_CONFIG}, "Kafka option")
        if fixed := sorted(named.keys() & _FIXED.keys()):
            raise InputError(f"--kafka-option {fixed[0]} cannot be changed: exact counts depend on it")
        return cls(parts["servers"], parts["topic"], {name: _typed(name, text) for name, text in named.items()})

    def __str__(self) -> str:
        return f"kafka://{self.servers}/{self.name}"

    def client(self, kind: Any, **defaults: Any) -> Any:
        """Blocks until a broker answers. The user's options win over the defaults."""
        options = {**_COMMON, **defaults, **self.options, "bootstrap_servers": self.servers.split(",")}
        with self.translated():
            try:
                return kind(**{name: value for name, value in options.items() if name in kind.DEFAULT_CONFIG})
            except (AssertionError, TypeError, ValueError, FileNotFoundError) as error:
                raise InputError(f"--kafka-option: {self._without_secrets(error)}") from None

    def describe(self, admin: Any) -> Layout | None:
        """None if there is no such topic."""
        with self.translated():
            (topic,) = admin.describe_topics([self.name])
            if topic["error_code"] == errors.UnknownTopicOrPartitionError.errno:
                return None
            if topic["error_code"]:
                raise errors.for_code(topic["error_code"])()
        partitions = sorted(partition["partition_index"] for partition in topic["partitions"])
        return Layout(str(topic.get("topic_id") or self.name), partitions)  # ids came with Kafka 2.8

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except StreamfimError:
            raise
        except _DENIALS as error:
            raise InputError(f"{self} denies access: {self._without_secrets(error)}") from None
        except errors.InvalidSessionTimeoutError:
            raise InputError(
                f"{self} refuses this --takeover; it must be within the broker's group.min.session.timeout.ms, "
                "by default 6s, and group.max.session.timeout.ms"
            ) from None
        except errors.KafkaConfigurationError as error:
            raise InputError(f"--kafka-option: {self._without_secrets(error)}") from None
        except (errors.KafkaError, OSError) as error:
            raise KafkaUnavailableError(f"{self} is unavailable: {self._without_secrets(error)}") from None

    def _without_secrets(self, error: Exception) -> str:
        text = str(error) or type(error).__name__
        for name, value in self.options.items():
            text = text.replace(str(value), "***") if ("password" in name or "proxy" in name) and value else text
        return text


def _typed(name: str, text: str) -> Any:
    if name == "api_version":
        return tuple(int(part) for part in re.findall(r"\d+", text))
    default = next(client.DEFAULT_CONFIG[name] for client in _CLIENTS if name in client.DEFAULT_CONFIG)
    if isinstance(default, bool):
        if text.lower() not in ("true", "false"):
            raise InputError(f"--kafka-option {name} is true or false")
        return text.lower() == "true"
    if (isinstance(default, int | float) or name.endswith("_bytes")) and text != "all":
        if not re.fullmatch(r"-?\d+", text):
            raise InputError(f"--kafka-option {name} is a whole number")
        return int(text)
    return text


class KafkaWriter:
    """Sends records in order. `flush` returns once the broker has them all, or raises."""

    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self._unconfirmed: list[Any] = []
        self._producer = topic.client(
            KafkaProducer,
            linger_ms=20,
            batch_size=256 * 1024,
            compression_type="lz4",
            max_block_ms=TIMEOUT_MS,
            request_timeout_ms=TIMEOUT_MS,
            delivery_timeout_ms=3 * TIMEOUT_MS,
        )

    def send(self, key: bytes | None, value: bytes) -> None:
        with self._topic.translated():
            self._unconfirmed.append(self._producer.send(self._topic.name, value, key))
        if len(self._unconfirmed) >= _IN_FLIGHT:
            self.flush()

    def flush(self) -> None:
        sent, self._unconfirmed = self._unconfirmed, []
        with self._topic.translated():
            self._producer.flush()
            for record in sent:
                if record.failed():
                    raise record.exception

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._producer.close(timeout=2)
