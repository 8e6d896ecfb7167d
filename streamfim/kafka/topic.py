"""Kafka addresses, kafka-python's clients with safe settings, and its errors in streamfim's terms."""

import logging
import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from streamfim.config.options import refuse_unknown
from streamfim.core.errors import InputError, KafkaUnavailableError, StreamfimError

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
_LOGIN = {"sasl_plain_username", "sasl_plain_password"}


class _Causes(logging.Filter):
    """kafka-python raises a bare time-out when it cannot connect, and only logs why."""

    heard: ClassVar[deque[str]] = deque(maxlen=50)

    def filter(self, record: logging.LogRecord) -> bool:
        if str(record.msg).startswith("Bootstrap connection"):
            self.heard.extend(str(part) for part in record.args or () if isinstance(part, Exception))
        return logging.getLogger("kafka").isEnabledFor(record.levelno)


logging.getLogger("kafka.net.manager").addFilter(_Causes())
logging.getLogger("kafka.net.manager").setLevel(logging.INFO)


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
        for name in named.keys() & {"ssl_cafile", "ssl_certfile", "ssl_keyfile", "ssl_crlfile"}:
            if not Path(named[name]).is_file():
                raise InputError(f"--kafka-option {name}: there is no file {named[name]}")
        if named.get("sasl_mechanism", "").startswith(("PLAIN", "SCRAM")) and not named.keys() >= _LOGIN:
            raise InputError("--kafka-option: this sasl_mechanism needs sasl_plain_username and sasl_plain_password")
        return cls(parts["servers"], parts["topic"], {name: _typed(name, text) for name, text in named.items()})

    def __str__(self) -> str:
        return f"kafka://{self.servers}/{self.name}"

    def client(self, kind: Any, **defaults: Any) -> Any:
        """Blocks until a broker answers. The user's options win over the defaults."""
        options = {**_COMMON, **defaults, **self.options, "bootstrap_servers": self.servers.split(",")}
        with self.translated(), ExitStack() as on_failure:

            def connection(**config: Any) -> Any:
                made = kind.DEFAULT_CONFIG["kafka_client"](**config)
                on_failure.callback(made.close)  # a client that fails to start leaves its thread and sockets behind
                # kafka-python takes this option and then ignores it.
                made.cluster.config["allow_auto_create_topics"] = config.get("allow_auto_create_topics", False)
                return made

            known = {name: value for name, value in options.items() if name in kind.DEFAULT_CONFIG}
            _Causes.heard.clear()
            try:
                client = kind(**known | {"kafka_client": connection})
            except (AssertionError, TypeError, ValueError) as error:
                raise InputError(f"--kafka-option: {self._without_secrets(error)}") from None
            except errors.KafkaTimeoutError:
                raise self._unreachable(list(map(self._without_secrets, _Causes.heard.copy()))) from None
            on_failure.pop_all()
        return client

    def _unreachable(self, causes: list[str]) -> StreamfimError:
        for cause in causes:
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                return InputError(f"the certificate of {self} is not trusted; name its authority with ssl_cafile")
            if "UnsupportedSaslMechanism" in cause or "SaslAuthenticationFailed" in cause:
                return InputError(f"{self} denies access: {cause}")
        # A broker hangs up as soon as it has refused a login, and kafka-python often misses the refusal.
        if any("socket disconnected" in cause for cause in causes):
            causes = ["it hangs up, as it also does on a wrong security_protocol, sasl_mechanism or password"]
        return KafkaUnavailableError(f"{self} is unavailable: {causes[0] if causes else 'no broker answers'}")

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

    def _without_secrets(self, error: Exception | str) -> str:
        text = error if isinstance(error, str) else str(error) or type(error).__name__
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
        sent = self._unconfirmed
        self._unconfirmed = []
        with self._topic.translated():
            self._producer.flush()
            for record in sent:
                if record.failed():
                    raise record.exception

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._producer.close(timeout=2)
