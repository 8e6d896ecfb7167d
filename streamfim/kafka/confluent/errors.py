"""Turning librdkafka's errors into streamfim's. No message holds a password."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException

from streamfim.core.errors import InputError, StreamfimError
from streamfim.kafka import refusals
from streamfim.kafka.options import CheckedOptions
from streamfim.kafka.protocol import TopicAddress

_KEPT_FAILURES = 50
_DENIALS = (
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
)
# librdkafka has one code for a refused login and for a connection that broke during it.
_BROKEN_LOGIN = re.compile("Local: |Disconnected|Failed to acquire|current SASL state")
_AROUND_THE_REASON = re.compile(r"^\S+/\w+: | \(after \d+ms in state .*")


class Failures:
    """Why one client's connections have ended. librdkafka only reports that, during a poll, and tries again."""

    def __init__(self, has_logged_in: bool) -> None:
        self._errors: deque[KafkaError] = deque(maxlen=_KEPT_FAILURES)
        self._has_logged_in = has_logged_in

    def note(self, error: KafkaError) -> None:
        """Take one report."""
        self._errors.append(error)

    def raise_if_lasting(self) -> None:
        """Raise the report of a failure that trying again cannot mend, if there is one.

        After a login that worked, a refusal is an outage: the token may only have aged, and a new client will tell.
        """
        for error in self._errors:
            if _is_refused_login(error) and self._has_logged_in:
                raise KafkaException(KafkaError(KafkaError._TRANSPORT, error.str()))
            if error.fatal() or _is_refused_login(error) or _is_untrusted(error):
                raise KafkaException(error)

    def likeliest_cause(self) -> str:
        """Say why a request may have timed out. A broker that hangs up is often reported only as being down."""
        causes = [_reason(error) for error in self._errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
        if not self._errors:
            return refusals.NO_ANSWER
        return refusals.HANGS_UP if not causes or re.search("Disconnected|reset by peer", causes[-1]) else causes[-1]

    def forget(self) -> None:
        """Note that a broker has answered."""
        self._errors.clear()
        self._has_logged_in = True


@contextmanager
def translate_errors(address: TopicAddress, options: CheckedOptions) -> Iterator[None]:
    """Raise what a client raises within the block as an InputError or a KafkaUnavailableError."""
    try:
        yield
    except KafkaException as exception:
        raise _translated(exception.args[0], address, options) from None


def producer_error(address: TopicAddress, error: KafkaError, key: bytes | None, size: int) -> Exception:
    """Explain a producer's error if the record itself is the cause, and else return it as an exception."""
    if error.code() in (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE):
        return refusals.record_refused(address, refusals.TOO_LARGE, key, size)
    if error.code() in (KafkaError.INVALID_RECORD, KafkaError.INVALID_TIMESTAMP):
        return refusals.record_refused(address, error.str(), key, size)
    exception: Exception = KafkaException(error)
    return exception


def _translated(error: KafkaError, address: TopicAddress, options: CheckedOptions) -> StreamfimError:
    reason = options.without_secrets(_reason(error))
    if _is_refused_login(error):
        return refusals.login_refused(address, reason, options.texts.get("sasl_mechanism"))
    if _is_untrusted(error):
        return refusals.certificate_not_trusted(address)
    if error.code() in _DENIALS:
        return refusals.access_denied(address, reason)
    if error.code() == KafkaError.INVALID_SESSION_TIMEOUT:
        return refusals.takeover_refused(address)
    if error.code() == KafkaError._INVALID_ARG:
        return InputError(f"--kafka-option: {reason}")
    return refusals.unavailable(address, reason)


def _is_refused_login(error: KafkaError) -> bool:
    return error.code() == KafkaError._AUTHENTICATION and not _BROKEN_LOGIN.search(error.str())


def _is_untrusted(error: KafkaError) -> bool:
    return error.code() == KafkaError._SSL and "certificate verify failed" in error.str()


def _reason(error: KafkaError) -> str:
    return _AROUND_THE_REASON.sub("", error.str())
