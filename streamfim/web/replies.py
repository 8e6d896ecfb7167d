"""Replies in plain ASGI, for the routes that must work without waiting for FastAPI."""

from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any, NamedTuple

import msgspec
import xxhash

from streamfim.core.errors import InputError, NoSnapshotError, StoreSettingsError, StreamfimError, UnavailableError

Message = MutableMapping[str, Any]
Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

JSON = "application/json"
READING = ("GET", "HEAD")
ERROR_CODES = {
    400: "bad_request",
    401: "token_needed",
    403: "wrong_host",
    404: "not_found",
    405: "read_only",
    409: "snapshot_replaced",
    413: "too_large",
    500: "failure",
    503: "store_unavailable",
}


class Reply(NamedTuple):
    body: bytes
    status: int = 200
    media_type: str = JSON
    headers: Mapping[str, str] = {}

    async def send(self, send: Send) -> None:
        headers = [(name.encode(), value.encode()) for name, value in self.headers.items()]
        if self.status != 304:
            headers += [(b"content-type", self.media_type.encode()), (b"content-length", b"%d" % len(self.body))]
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        await send({"type": "http.response.body", "body": self.body})


def header(scope: Scope, name: bytes) -> bytes:
    return next((value for key, value in scope["headers"] if key == name), b"")


def problem(status: int, message: str, code: str | None = None, headers: Mapping[str, str] = {}) -> Reply:
    body = msgspec.json.encode({"error": code or ERROR_CODES[status], "message": message})
    return Reply(body, status, headers={"cache-control": "no-store", **headers})


def read_only() -> Reply:
    return problem(405, "this address takes only GET", headers={"allow": ", ".join(READING)})


def explained(error: StreamfimError) -> Reply:
    message = str(error)
    if isinstance(error, UnavailableError | StoreSettingsError):
        return problem(503, message, headers={"retry-after": "1"})
    if isinstance(error, NoSnapshotError):
        return problem(404, message, "not_published")
    if isinstance(error, InputError):
        flag, space, rest = message.partition(" ")
        return problem(400, flag[2:].replace("-", "_") + space + rest if flag.startswith("--") else message)
    return problem(500, message)


def tag_headers(version: str) -> dict[str, str]:
    """A reply may be kept, but not used again without asking."""
    return {"etag": f'W/"{version}"', "cache-control": "private, no-cache"}


def not_modified(scope: Scope, version: str) -> Reply | None:
    """The reply for a caller who has this version already."""
    tags = header(scope, b"if-none-match").decode("latin-1").split(",")
    if any(tag.strip().removeprefix("W/") in (f'"{version}"', "*") for tag in tags):
        return Reply(b"", 304, headers=tag_headers(version))
    return None


def tagged(scope: Scope, body: bytes, media_type: str = JSON) -> Reply:
    """A reply whose version is its content."""
    version = xxhash.xxh3_64_hexdigest(body)
    return not_modified(scope, version) or Reply(body, 200, media_type, tag_headers(version))
