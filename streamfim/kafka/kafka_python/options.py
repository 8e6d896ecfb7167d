"""Giving the user's --kafka-option values the types that kafka-python expects."""

import re
from collections.abc import Mapping

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.net.sasl.oauth import AbstractTokenProvider

from streamfim.config.options import refuse_unknown
from streamfim.core.errors import InputError
from streamfim.core.extras import check_extra
from streamfim.kafka.options import OAUTH_OPTIONS, CheckedOptions, check_options, with_underscores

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
_TOKEN_PROVIDER = "sasl_oauth_token_provider"


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, checked: CheckedOptions) -> None:
        assert checked.credentials
        self._credentials = checked.credentials

    def token(self) -> str:
        return self._credentials.token()

    def extensions(self) -> dict[str, str]:
        return self._credentials.extensions


def parse_options(given: Mapping[str, str]) -> tuple[CheckedOptions, ClientOptions]:
    """Return the options as text, and as kafka-python takes them.

    Raises InputError for an option that is unknown, fixed or malformed.
    """
    options = with_underscores(given)
    refuse_unknown(options, _DEFAULTS.keys() - {_TOKEN_PROVIDER} | OAUTH_OPTIONS, "Kafka option")
    checked = check_options(options, FIXED_OPTIONS)
    if options.get("sasl_mechanism") == "AWS_MSK_IAM":
        check_extra("msk", "--kafka-option sasl_mechanism=AWS_MSK_IAM")
    typed = {name: _parse_value(name, text) for name, text in checked.texts.items()}
    if checked.credentials:
        typed[_TOKEN_PROVIDER] = _TokenProvider(checked)
    return checked, typed


def _parse_value(name: str, text: str) -> object:
    """Give an option's text the type of that option's default."""
    if name == "api_version":
        return tuple(int(number) for number in re.findall(r"\d+", text))

    if name == "compression_type" and text.lower() == "none":
        return None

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
