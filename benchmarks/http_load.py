"""Sending HTTP requests on a fixed schedule, whether or not the earlier ones have been answered."""

import gc
import socket
import time
from collections import deque
from collections.abc import Callable, Sequence
from selectors import EVENT_READ, SelectSelector
from typing import NamedTuple

from tests.support.servers import HOST

_CONNECTIONS = 64
_PATIENCE_SECONDS = 30


class Exchange(NamedTuple):
    """The times of one request, by `time.monotonic`."""

    due: float
    sent: float  # later than `due` if the generator was held up, or all its connections were waiting
    answered: float


class _Connection:
    """A connection that is kept alive, with one request in hand at most."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection((HOST, port))
        self.due = 0.0
        self.sent = 0.0
        self._received = b""

    def send(self, request: bytes, due: float) -> None:
        self.due = due
        self.sent = time.monotonic()
        self._received = b""
        self.socket.sendall(request)

    def receive(self) -> bytes | None:
        """Take what has arrived, and return the reply once it is whole."""
        piece = self.socket.recv(65_536)
        assert piece, "the server has closed a connection"
        self._received += piece
        head, separator, body = self._received.partition(b"\r\n\r\n")
        is_whole = separator and len(body) == int(head.split(b"content-length:")[1].split()[0])
        return self._received if is_whole else None


def send_on_schedule(
    port: int, paths: Sequence[str], per_second: int, seconds: int, is_right: Callable[[bytes], bool]
) -> list[Exchange]:
    """Ask for the paths in turn, and check each reply. This turns off the garbage collector for good."""
    gc.disable()
    requests = [f"GET {path} HTTP/1.1\r\nHost: {HOST}:{port}\r\n\r\n".encode() for path in paths]
    idle = deque(_Connection(port) for _ in range(_CONNECTIONS))
    selector = SelectSelector()  # epoll, and so asyncio, rounds each wait up to a whole millisecond
    total = per_second * seconds
    started = time.monotonic() + 0.1
    number = 0
    exchanges: list[Exchange] = []
    while len(exchanges) < total:
        due = started + number / per_second
        can_send = idle and number < total
        if can_send and due <= time.monotonic():
            connection = idle.pop()
            connection.send(requests[number % len(requests)], due)
            selector.register(connection.socket, EVENT_READ, connection)
            number += 1
            continue

        ready = selector.select(due - time.monotonic() if can_send else _PATIENCE_SECONDS)
        assert ready or can_send, "the server does not answer"
        for key, _ in ready:
            connection = key.data
            if reply := connection.receive():
                exchanges.append(Exchange(connection.due, connection.sent, time.monotonic()))
                assert is_right(reply), reply
                selector.unregister(connection.socket)
                idle.append(connection)
    return exchanges
