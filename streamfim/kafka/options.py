"""Checking the user's --kafka-option values, and giving them the names and types that kafka-python expects."""

import re
from collections.abc import Mapping
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from streamfim.config.options import refuse_unknown
from streamfim.core.errors import InputError

ClientOptions = Mapping[str, object]

# With any other value, a record could be skipped, counted twice, or counted although it was aborted.
FIXED_OPTIONS: ClientOptions = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "key_deserializer": None,
    "value_deserializer": None,
    "consumer_timeout_ms": float("inf"),
}
# Every option that a client knows. Where their defaults differ, the consumer's gives the option's type.
_DEFAULTS = KafkaAdminClient.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG
_FILE_OPTIONS = {"ssl_cafile", "ssl_certfile", "ssl_keyfile", "ssl_crlfile"}
_LOGIN_OPTIONS = {"sasl_plain_username", "sasl_plain_password"}


def parse_options(given: Mapping[str, str]) -> ClientOptions:
    """Return the options as kafka-python takes them. A name may be written with dots or dashes.

    Raises InputError for an option that is unknown, fixed or malformed. No message quotes a password.
    """
    options = {name.replace(".", "_").replace("-", "_"): text for name, text in given.items()}
    refuse_unknown(options, set(_DEFAULTS), "Kafka option")

    fixed = options.keys() & FIXED_OPTIONS.keys()
    if fixed:
        raise InputError(f"--kafka-option {min(fixed)} cannot be changed: exact counts depend on it")

    for name in options.keys() & _FILE_OPTIONS:
        if not Path(options[name]).is_file():
            raise InputError(f"--kafka-option {name}: there is no file {options[name]}")

    needs_login = options.get("sasl_mechanism", "").startswith(("PLAIN", "SCRAM"))
    if needs_login and not _LOGIN_OPTIONS.issubset(options):
        raise InputError("--kafka-option: this sasl_mechanism needs sasl_plain_username and sasl_plain_password")

    return {name: _parse_value(name, text) for name, text in options.items()}


def without_secrets(message: str, options: ClientOptions) -> str:
    """Return the message with `***` in place of each password or proxy address among the options."""
    for name, value in options.items():
        if value and ("password" in name or "proxy" in name):
            message = message.replace(str(value), "***")
    return message


def _parse_value(name: str, text: str) -> object:
    """Give an option's text the type of that option's default."""
    if name == "api_version":
        return tuple(int(number) for number in re.findall(r"\d+", text))

    default = _DEFAULTS[name]
    if isinstance(default, bool):
        if text.lower() not in ("true", "false"):
            raise InputError(f"--kafka-option {name} is true or false")
        return text.lower() == "true"

    is_number = isinstance(default, int | float) or name.endswith("_bytes")
    if is_number and text != "all":  # as in acks=all
        if not re.fullmatch(r"-?\d+", text):
            raise InputError(f"--kafka-option {name} is a whole number")
        return int(text)
    return text
