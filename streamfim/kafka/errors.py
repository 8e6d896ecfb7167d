"""Turning kafka-python's errors into streamfim's.

A mistake in the settings becomes an InputError, which stops the worker. Anything else becomes a
KafkaUnavailableError, which the worker waits out. No message holds a password.
"""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from kafka import errors

from streamfim.core.errors import InputError, KafkaUnavailableError, StreamfimError
from streamfim.kafka.options import ClientOptions, without_secrets

_DENIALS = (errors.AuthorizationError, errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)


class _BootstrapLog(logging.Filter):
    """Collects the causes of failed connections, which kafka-python only logs before it raises a bare time-out."""

    def __init__(self) -> None:
        super().__init__()
        self.causes: deque[str] = deque(maxlen=50)

    def filter(self, record: logging.LogRecord) -> bool:
        if str(record.msg).startswith("Bootstrap connection"):
            arguments = record.args or ()
            self.causes.extend(str(argument) for argument in arguments if isinstance(argument, Exception))
        # The level was lowered only for this filter to see the record, so apply the usual one.
        return logging.getLogger("kafka").isEnabledFor(record.levelno)


_bootstrap_log = _BootstrapLog()
logging.getLogger("kafka.net.manager").addFilter(_bootstrap_log)
logging.getLogger("kafka.net.manager").setLevel(logging.INFO)


@contextmanager
def translate_errors(address: str, options: ClientOptions) -> Iterator[None]:
    """Raise what a client raises within the block as an InputError or a KafkaUnavailableError."""
    try:
        yield
    except StreamfimError:
        raise
    except _DENIALS as error:
        raise InputError(f"{address} denies access: {_describe(error, options)}") from None
    except errors.InvalidSessionTimeoutError:
        raise InputError(
            f"{address} refuses this --takeover; it must be within the broker's group.min.session.timeout.ms, "
            "by default 6s, and group.max.session.timeout.ms"
        ) from None
    except errors.KafkaConfigurationError as error:
        raise InputError(f"--kafka-option: {_describe(error, options)}") from None
    except (errors.KafkaError, OSError) as error:
        raise KafkaUnavailableError(f"{address} is unavailable: {_describe(error, options)}") from None


@contextmanager
def translate_bootstrap_errors(address: str, options: ClientOptions) -> Iterator[None]:
    """Explain the failures that only a client's constructor has: a bad option, and a time-out without a cause."""
    _bootstrap_log.causes.clear()
    try:
        yield
    except (AssertionError, TypeError, ValueError) as error:
        raise InputError(f"--kafka-option: {_describe(error, options)}") from None
    except errors.KafkaTimeoutError:
        causes = [without_secrets(cause, options) for cause in _bootstrap_log.causes.copy()]
        raise _explain_time_out(address, causes) from None


def refusal_of_record(address: str, error: Exception, key: bytes | None, size: int) -> InputError | None:
    """Explain a producer's error if the record itself is the cause, so that sending it again cannot help."""
    if isinstance(error, errors.MessageSizeTooLargeError | errors.RecordListTooLargeError):
        reason = "it is too large. Split it, or raise the topic's max.message.bytes and --kafka-option max_request_size"
    elif isinstance(error, errors.InvalidRecordError | errors.InvalidTimestampError):
        reason = str(error)
    else:
        return None
    named_key = f"the key {key.decode(errors='replace')!r}" if key else "no key"
    return InputError(f"{address} refuses a record of {size:,} bytes with {named_key}: {reason}")


def _explain_time_out(address: str, causes: list[str]) -> StreamfimError:
    for cause in causes:
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            return InputError(f"the certificate of {address} is not trusted; name its authority with ssl_cafile")
        if "UnsupportedSaslMechanism" in cause or "SaslAuthenticationFailed" in cause:
            return InputError(f"{address} denies access: {cause}")

    # A broker hangs up as soon as it has refused a login, and kafka-python often misses the refusal.
    if any("socket disconnected" in cause for cause in causes):
        reason = "it hangs up, as it also does on a wrong security_protocol, sasl_mechanism or password"
    elif causes:
        reason = causes[0]
    else:
        reason = "no broker answers"
    return KafkaUnavailableError(f"{address} is unavailable: {reason}")


def _describe(error: Exception, options: ClientOptions) -> str:
    return without_secrets(str(error) or type(error).__name__, options)
