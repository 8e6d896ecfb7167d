"""The program of the HTTP process, which `http_process.py` starts. It has three lines to its worker:

- A connection, whose file descriptor is its one argument. Its `Assignment` comes first, and then it asks for the
  answer to each probe there.
- Standard input. A byte asks it to finish the requests in hand and exit. At the end of the input, which means that
  the worker has died, it exits at once.
- Standard error, to which it writes a `LogLine` for each record.
"""

import json
import logging
import os
import socket
import sys
import threading
from multiprocessing.connection import Connection
from typing import NamedTuple

import msgspec

from streamfim.runtime.interpreter import freeze_loaded_objects, switch_threads_often

_STDIN = 0


class Assignment(NamedTuple):
    """What the HTTP process serves, and where. It holds secrets, so it is not put on the command line."""

    listener_descriptor: int
    host: str
    token: str | None
    store: str
    stream: str


class LogLine(NamedTuple):
    """One record, for the worker to log in its own format."""

    logger: str
    level: int
    message: str


class _LogLineFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(LogLine(record.name, record.levelno, record.getMessage()))


def main() -> None:
    """Serve until the worker stops or dies."""
    stopping = threading.Event()
    threading.Thread(target=_follow_worker, args=[stopping], name="worker", daemon=True).start()
    handler = logging.StreamHandler()
    handler.setFormatter(_LogLineFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    switch_threads_often()
    _serve(Connection(int(sys.argv[1])), stopping)
    os._exit(0)  # Python would wait for threads that wait for the store


def _follow_worker(stopping: threading.Event) -> None:
    while os.read(_STDIN, 1):
        stopping.set()
    os._exit(1)


def _serve(worker: Connection, stopping: threading.Event) -> None:
    # Imported late, so that the port is freed at once if the worker dies while these load.
    from streamfim.query.client import Client
    from streamfim.web.listener import Listener
    from streamfim.web.probes import Probe
    from streamfim.web.replies import Reply
    from streamfim.web.server import serving

    def ask_worker(probe: Probe) -> Reply:
        worker.send_bytes(msgspec.msgpack.encode(probe))
        return msgspec.msgpack.decode(worker.recv_bytes(), type=Reply)

    assignment = Assignment(*json.loads(worker.recv_bytes()))
    listener = Listener(socket.socket(fileno=assignment.listener_descriptor), assignment.host)
    with Client(assignment.store, assignment.stream) as client, serving(listener, ask_worker, client, assignment.token):
        freeze_loaded_objects()
        stopping.wait()


if __name__ == "__main__":
    main()
