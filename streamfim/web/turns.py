"""Bounding the memory of long replies, however many clients ask for them and however slowly they read.

A request for a listing waits for a turn before any row is fetched, and keeps it until the last byte has left the
process. A client that reads slowly, or not at all, loses its connection once another request needs its turn.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import cast
from urllib.parse import parse_qs

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from streamfim.web.replies import App, Message, Receive, Scope, Send

TURNS = 16  # for files, and as many again for pages
STALL_S = 10.0  # how far a client may fall behind the pace
PACE_BYTES_A_SECOND = 1_000_000
_PIECE_BYTES = 64 * 1024
_LISTINGS = {f"/api/v1/{name}" for name in ("rules", "itemsets", "changes", "overview", "items")}
_ABORT = "streamfim.abort"  # in a request's scope: the function that drops its connection


class AbortableProtocol(HttpToolsProtocol):
    """Uvicorn's HTTP with what `TurnMiddleware` needs, and ASGI lacks: a way to drop a connection and its buffer."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Make each `send` wait until all that was sent before it has left the process."""
        super().connection_made(transport)
        transport.set_write_buffer_limits(0)

    def on_message_begin(self) -> None:
        """Start a request's scope."""
        super().on_message_begin()
        cast(Scope, self.scope)[_ABORT] = self.transport.abort


class TurnMiddleware:
    """Lets only a few listings be sent at a time. Files take turns apart from pages, and other requests take none."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._files = _Turns()
        self._pages = _Turns()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request of an `AbortableProtocol`."""
        if scope["path"] not in _LISTINGS:
            await self._app(scope, receive, send)
            return
        outputs = parse_qs(scope["query_string"].decode("latin-1")).get("output", ["json"])
        turns = self._pages if outputs[-1] == "json" else self._files
        reader = _Reader(scope[_ABORT])

        async def send_in_pieces(message: Message) -> None:
            for piece in _pieces(message):
                async with turns.giving_way(reader, len(piece.get("body", b""))):
                    await send(piece)

        async with turns.turn(reader):
            await self._app(scope, receive, send_in_pieces)


@dataclass(eq=False)
class _Reader:
    """The client of one request."""

    abort: Callable[[], None]  # drops its connection
    behind_s: float = 0.0  # by how much it has missed the pace; reading faster catches up, but saves nothing for later


class _Turns:
    """A semaphore that serves the newest waiter first, so that a crowd of stalled clients delays no later one."""

    def __init__(self) -> None:
        self._free = TURNS
        self._waiting: list[asyncio.Event] = []
        self._dropped: set[_Reader] = set()  # whose turns are about to be free

    @asynccontextmanager
    async def turn(self, reader: _Reader) -> AsyncIterator[None]:
        """Wait for a turn, and hold it for the block."""
        granted = asyncio.Event()
        self._waiting.append(granted)
        self._grant()
        try:
            await granted.wait()
            yield
        finally:
            if granted.is_set():
                self._dropped.discard(reader)
                self._free += 1
                self._grant()
            else:
                self._waiting.remove(granted)

    def _grant(self) -> None:
        if self._free and self._waiting:
            self._free -= 1
            self._waiting.pop().set()

    @asynccontextmanager
    async def giving_way(self, reader: _Reader, piece_bytes: int) -> AsyncIterator[None]:
        """Time the sending of a piece, and drop the reader if it falls STALL_S behind while a request needs a turn."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            if len(self._waiting) > len(self._dropped):
                self._dropped.add(reader)
                reader.abort()
            else:
                timer = loop.call_later(STALL_S / 10, check)

        started = loop.time()
        timer = loop.call_later(STALL_S - reader.behind_s, check)
        try:
            yield
        finally:
            timer.cancel()
            late_s = loop.time() - started - piece_bytes / PACE_BYTES_A_SECOND
            reader.behind_s = min(max(0.0, reader.behind_s + late_s), STALL_S)


def _pieces(message: Message) -> Iterator[Message]:
    """Cut a message's body into pieces. A reply ends with an empty one, which waits for the others to leave."""
    if message["type"] != "http.response.body":
        yield message
        return
    body = message.get("body", b"")
    for start in range(0, len(body), _PIECE_BYTES):
        yield {**message, "body": body[start : start + _PIECE_BYTES], "more_body": True}
    if not message.get("more_body"):
        yield {**message, "body": b""}
