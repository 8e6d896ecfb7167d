"""Turning kafka-python's errors into streamfim's. No message holds a password."""

from collections.abc import Iterator
from contextlib import contextmanager

from kafka import errors

from streamfim.core.errors import InputError, StreamfimError
from streamfim.kafka import refusals
from streamfim.kafka.kafka_python.connections import LOGIN_REFUSALS, Failures
from streamfim.kafka.options import CheckedOptions
from streamfim.kafka.protocol import TopicAddress


@contextmanager
def translate_errors(address: TopicAddress, options: CheckedOptions) -> Iterator[None]:
    """Raise what a client raises within the block as an InputError or a KafkaUnavailableError."""
    try:
        yield
    except StreamfimError:
        raise
    except LOGIN_REFUSALS as error:
        reason = _describe(error, options).rpartition("Error: ")[2]  # the client puts its error's name first, twice
        raise refusals.login_refused(address, reason, options.texts.get("sasl_mechanism")) from None
    except errors.AuthorizationError as error:
        raise refusals.access_denied(address, _describe(error, options)) from None
    except errors.InvalidSessionTimeoutError:
        raise refusals.takeover_refused(address) from None
    except errors.KafkaConfigurationError as error:
        raise InputError(f"--kafka-option: {_describe(error, options)}") from None
    except (errors.KafkaError, OSError) as error:
        raise refusals.unavailable(address, _describe(error, options)) from None


@contextmanager
def translate_bootstrap_errors(address: TopicAddress, options: CheckedOptions, failures: Failures) -> Iterator[None]:
    """Explain the failures that only a client's constructor has: a bad option, and a time-out without a cause."""
    try:
        yield
    except (AssertionError, TypeError, ValueError) as error:
        raise InputError(f"--kafka-option: {_describe(error, options)}") from None
    except errors.KafkaTimeoutError:
        causes = failures.copy()  # the client's thread may still add to them
        for cause in causes:
            if isinstance(cause, (*LOGIN_REFUSALS, errors.KafkaConfigurationError, InputError)):
                raise cause from None
        raise _explain_time_out(address, [_describe(cause, options) for cause in causes]) from None


def producer_error(address: TopicAddress, error: Exception, key: bytes | None, size: int) -> Exception:
    """Explain a producer's error if the record itself is the cause, and else return it as it is."""
    if isinstance(error, errors.MessageSizeTooLargeError | errors.RecordListTooLargeError):
        return refusals.record_refused(address, refusals.TOO_LARGE, key, size)
    if isinstance(error, errors.InvalidRecordError | errors.InvalidTimestampError):
        return refusals.record_refused(address, str(error), key, size)
    return error


def _explain_time_out(address: TopicAddress, causes: list[str]) -> StreamfimError:
    if any("CERTIFICATE_VERIFY_FAILED" in cause for cause in causes):
        return refusals.certificate_not_trusted(address)
    if any("socket disconnected" in cause for cause in causes):
        return refusals.unavailable(address, refusals.HANGS_UP)
    return refusals.unavailable(address, causes[0] if causes else refusals.NO_ANSWER)


def _describe(error: Exception, options: CheckedOptions) -> str:
    return options.without_secrets(str(error) or type(error).__name__)
