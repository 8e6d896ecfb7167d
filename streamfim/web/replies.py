"""Replies in plain ASGI, with errors and ETags, for the routes that must work without waiting for FastAPI to load."""

from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any, NamedTuple

import msgspec
import xxhash

from streamfim.core.errors import (
    InputError,
    NoSnapshotError,
    SettingError,
    StoreSettingsError,
    StreamfimError,
    UnavailableError,
)
from streamfim.web.schemas import Problem

Message = MutableMapping[str, Any]
Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

JSON = "application/json"
READ_METHODS = ("GET", "HEAD")
ERROR_CODES = {
    400: "bad_request",
    401: "token_needed",
    403: "wrong_host",
    404: "not_found",
    405: "read_only",
    409: "snapshot_replaced",
    413: "too_large",
    429: "too_many_guesses",
    500: "failure",
    503: "store_unavailable",
}


class Reply(NamedTuple):
    """A whole HTTP response."""

    body: bytes
    status: int = 200
    media_type: str = JSON
    headers: Mapping[str, str] = {}

    async def send(self, send: Send) -> None:
        """Send the head and the body through an ASGI server's `send`."""
        headers = [(name.encode(), value.encode()) for name, value in self.headers.items()]
        if self.status != 304:
            headers.append((b"content-type", self.media_type.encode()))
            headers.append((b"content-length", b"%d" % len(self.body)))
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        await send({"type": "http.response.body", "body": self.body})


def header(scope: Scope, name: bytes) -> bytes:
    """Give the first value of a request's header, or b"" if there is none. `name` is in lower case."""
    return next((value for key, value in scope["headers"] if key == name), b"")


def problem(status: int, message: str, code: str | None = None, headers: Mapping[str, str] = {}) -> Reply:
    """Make an error reply. Its code is the usual one for the status, unless another is given."""
    body = msgspec.json.encode(Problem(code or ERROR_CODES[status], message))
    return Reply(body, status, headers={"cache-control": "no-store", **headers})


def method_not_allowed() -> Reply:
    """Refuse a method other than GET and HEAD."""
    return problem(405, "this address takes only GET", headers={"allow": ", ".join(READ_METHODS)})


def error_reply(error: StreamfimError) -> Reply:
    """Turn one of streamfim's errors into a reply with the status that fits it."""
    if isinstance(error, UnavailableError | StoreSettingsError):
        return problem(503, str(error), headers={"retry-after": "1"})
    if isinstance(error, NoSnapshotError):
        return problem(404, str(error), "not_published")
    if isinstance(error, SettingError):
        parameter = error.flag.removeprefix("--").replace("-", "_")
        return problem(400, f"{parameter}: {error.reason}")
    if isinstance(error, InputError):
        return problem(400, str(error))
    return problem(500, str(error))


def etag_headers(version: str) -> dict[str, str]:
    """Make the headers that let a caller keep a reply, and make it ask before it uses that again."""
    return {"etag": f'W/"{version}"', "cache-control": "private, no-cache"}


def not_modified(scope: Scope, version: str) -> Reply | None:
    """Answer 304 to a caller who has this version already. Returns None for any other."""
    tags = header(scope, b"if-none-match").decode("latin-1").split(",")
    if any(tag.strip().removeprefix("W/") in (f'"{version}"', "*") for tag in tags):
        return Reply(b"", 304, headers=etag_headers(version))
    return None


def tagged_by_content(scope: Scope, body: bytes) -> Reply:
    """Reply with JSON whose hash is its ETag, or with 304 if the caller has it."""
    version = xxhash.xxh3_64_hexdigest(body)
    return not_modified(scope, version) or Reply(body, headers=etag_headers(version))
