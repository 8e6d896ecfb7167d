"""Telling a decoder's outage, such as a schema registry out of reach, from a bad record."""

import errno
import socket
import ssl
from collections.abc import Iterator
from enum import Enum, auto
from gzip import BadGzipFile

from streamfim.core.errors import UnavailableError

_NETWORK_ERRORS = (ConnectionError, TimeoutError, socket.gaierror, socket.herror, ssl.SSLError)
_NETWORK_ERRNOS = {errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH}
_FIRST_SERVER_ERROR = 500
_STATUSES_OF_NO_RECORD = {401, 403, 407, 408, 429}  # a login or a rate limit
_MOST_CAUSES = 10


class DecoderUnavailableError(UnavailableError):
    """A decoder cannot work now, through no fault of the record. The message is shown, so it must hold no secret."""


class Blame(Enum):
    """What an exception from a decoder points to."""

    RECORD = auto()
    OUTAGE = auto()  # the decoder has said so
    NETWORK = auto()  # an outage, unless a record keeps causing it
    SYSTEM = auto()  # any other OSError, which may be either


def blame(error: BaseException) -> Blame:
    """Judge an exception by itself and by its causes, since HTTP clients wrap the socket's errors in their own."""
    for cause in _with_causes(error):
        if isinstance(cause, DecoderUnavailableError):
            return Blame.OUTAGE
        if (status := _http_status(cause)) is not None:
            is_about_record = status < _FIRST_SERVER_ERROR and status not in _STATUSES_OF_NO_RECORD
            return Blame.RECORD if is_about_record else Blame.NETWORK
        if isinstance(cause, _NETWORK_ERRORS) or (isinstance(cause, OSError) and cause.errno in _NETWORK_ERRNOS):
            return Blame.NETWORK
    if isinstance(error, OSError) and not isinstance(error, BadGzipFile | ValueError):
        return Blame.SYSTEM
    return Blame.RECORD


def describe_outage(error: BaseException) -> str:
    """Say what failed. Only a DecoderUnavailableError is quoted, since another's text may hold a record or a login."""
    name = type(error).__name__
    for cause in _with_causes(error):
        if isinstance(cause, DecoderUnavailableError):
            return str(cause) or name
        if (status := _http_status(cause)) is not None:
            return f"{name} (HTTP status {status})"
        if isinstance(cause, OSError) and cause.errno and cause.errno in errno.errorcode:
            return f"{name} ({errno.errorcode[cause.errno]})"
    return name


def _with_causes(error: BaseException) -> Iterator[BaseException]:
    """Yield an exception and those behind it. One that was raised `from None` has none."""
    cause: BaseException | None = error
    for _ in range(_MOST_CAUSES):
        if cause is None:
            return
        yield cause
        cause = cause.__cause__ if cause.__suppress_context__ else cause.__context__


def _http_status(error: BaseException) -> int | None:
    """Return the status of an error of urllib, requests or httpx."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status is None and isinstance(error, OSError):
        status = getattr(error, "code", None)
    return status if isinstance(status, int) else None
