"""What the user is told when Kafka refuses, in the same words for every client.

A mistake in the settings is an InputError, which stops the worker. Anything else is a KafkaUnavailableError, which the
worker waits out.
"""

from streamfim.core.errors import InputError, KafkaUnavailableError
from streamfim.kafka.protocol import TopicAddress

HANGS_UP = "it hangs up, as it does while it restarts, and on a wrong security_protocol"
NO_ANSWER = "no broker answers"
TOO_LARGE = "it is too large. Split it, or raise the topic's max.message.bytes and --kafka-option max_request_size"

_LOGIN_ADVICE = "Check the --kafka-option values sasl_mechanism, sasl_plain_username and sasl_plain_password"
_ADVICE_BY_MECHANISM: dict[object, str] = {
    "OAUTHBEARER": "Check that the brokers trust this provider's tokens, and sasl_oauthbearer_scope and _extensions",
    "AWS_MSK_IAM": "Check the AWS credentials, their region and their IAM policy",
}


def login_refused(address: TopicAddress, reason: str, mechanism: object) -> InputError:
    """The brokers do not accept the login."""
    return access_denied(address, f"{reason}. {_ADVICE_BY_MECHANISM.get(mechanism, _LOGIN_ADVICE)}")


def access_denied(address: TopicAddress, reason: str) -> InputError:
    """The user may not do what was asked."""
    return InputError(f"{address} denies access: {reason}")


def certificate_not_trusted(address: TopicAddress) -> InputError:
    """The brokers' certificate cannot be verified."""
    return InputError(f"the certificate of {address} is not trusted; name its authority with ssl_cafile")


def takeover_refused(address: TopicAddress) -> InputError:
    """The group's session is longer or shorter than the brokers allow."""
    return InputError(
        f"{address} refuses this --takeover; it must be within the broker's group.min.session.timeout.ms, "
        "by default 6s, and group.max.session.timeout.ms"
    )


def record_refused(address: TopicAddress, reason: str, key: bytes | None, size: int) -> InputError:
    """The record itself is the cause, so that sending it again cannot help."""
    named_key = f"the key {key.decode(errors='replace')!r}" if key else "no key"
    return InputError(f"{address} refuses a record of {size:,} bytes with {named_key}: {reason}")


def unavailable(address: TopicAddress, reason: str) -> KafkaUnavailableError:
    """An outage."""
    return KafkaUnavailableError(f"{address} is unavailable: {reason}")
