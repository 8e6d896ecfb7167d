"""Serving HTTP from a child process, so that no request waits for the GIL of the miner and the ingesters.

The worker keeps the listening socket, and its metrics and health. `http_child.py` describes the other end.
"""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe

import msgspec

from streamfim.config.settings import StoreSettings
from streamfim.core.errors import StreamfimError
from streamfim.web.listener import Listener
from streamfim.web.probes import AnswerProbe, Probe
from streamfim.web.server import GRACE_S
from streamfim.worker import http_child
from streamfim.worker.http_child import Assignment, LogLine

log = logging.getLogger(__name__)

_MOST_DEATHS = 3  # so many within _DEATHS_WITHIN_S stop the worker
_DEATHS_WITHIN_S = 60
_EXIT_S = GRACE_S + 3  # then the child is killed


class HttpProcess:
    """Keeps a child process serving the API and the dashboard, and answers the probes that it passes on."""

    def __init__(self, listener: Listener, answer: AnswerProbe, store: StoreSettings, token: str | None) -> None:
        self._listener = listener
        self._answer = answer
        self._assignment = Assignment(listener.socket.fileno(), listener.host, token, store.store, store.stream)
        self._child: subprocess.Popen[bytes] | None = None
        self._is_stopping = False
        self._lock = threading.Lock()  # so that no child starts once the last has been asked to stop

    def pid(self) -> int | None:
        """The id of the latest child."""
        return self._child.pid if self._child else None

    @contextmanager
    def running(self, on_failure: Callable[[BaseException], None]) -> Iterator[None]:
        """Serve for the length of the block. Leaving it closes the listener, and waits for the child to exit.

        A child that dies is started again. If that keeps happening, `on_failure` is called from another thread.
        """

        def supervise() -> None:
            try:
                self._keep_alive()
            except Exception as error:
                on_failure(error)

        supervisor = threading.Thread(target=supervise, name="http process", daemon=True)
        supervisor.start()
        try:
            yield
        finally:
            self._ask_to_stop()
            supervisor.join(_EXIT_S)
            if self._child:
                self._child.kill()
            supervisor.join()

    def _ask_to_stop(self) -> None:
        with self._lock:
            self._is_stopping = True
            self._listener.socket.close()  # or new connections would queue here, while the child takes no more
            if self._child and self._child.stdin:
                with suppress(OSError, ValueError):  # it has exited already
                    self._child.stdin.write(b"\n")

    def _keep_alive(self) -> None:
        # Ctrl-C and systemd signal every process of a worker, but the child must serve until the worker has drained.
        # It inherits this thread's mask, which unlike a handler protects it from its first instruction.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
        deaths: deque[float] = deque(maxlen=_MOST_DEATHS)
        while child := self._start_child():
            with child:
                for line in child.stderr or ():
                    _log_for_child(line)
                child.wait()  # before its input is closed, which would end it with another status
            if self._is_stopping:
                return
            deaths.append(time.monotonic())
            cause = _cause_of_death(child.returncode)
            if len(deaths) == _MOST_DEATHS and deaths[-1] - deaths[0] < _DEATHS_WITHIN_S:
                raise StreamfimError(
                    f"the process that serves HTTP has died {_MOST_DEATHS} times within a minute, and last {cause}. "
                    "See the log, and whether the machine is short of memory"
                )
            log.warning("The process that serves HTTP %s. Starting it again.", cause)

    def _start_child(self) -> subprocess.Popen[bytes] | None:
        """Returns None if the worker is stopping."""
        with self._lock:
            if self._is_stopping:
                return None
            own_end, child_end = Pipe()
            with child_end:
                own_end.send_bytes(json.dumps(self._assignment).encode())
                self._child = subprocess.Popen(
                    [sys.executable, "-P", "-m", http_child.__name__, str(child_end.fileno())],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    pass_fds=[child_end.fileno(), self._assignment.listener_descriptor],
                    env=_child_environment(),
                )
            threading.Thread(target=self._answer_probes, args=[own_end], name="probes", daemon=True).start()
            return self._child

    def _answer_probes(self, child: Connection) -> None:
        """Blocks until the child has exited."""
        with child, suppress(EOFError, OSError):
            while True:
                probe = msgspec.msgpack.decode(child.recv_bytes(), type=Probe)
                child.send_bytes(msgspec.msgpack.encode(self._answer(probe)))


def _child_environment() -> dict[str, str]:
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),  # with -P, it imports from where this process does
        "OPENBLAS_NUM_THREADS": "1",  # NumPy would start a thread for each core, and serving uses none
    }


def _log_for_child(line: bytes) -> None:
    try:
        record = msgspec.json.decode(line, type=LogLine)
    except ValueError:  # Python itself wrote it
        log.warning("The process that serves HTTP says: %s", line.decode(errors="replace").rstrip())
    else:
        logging.getLogger(record.logger).log(record.level, "%s", record.message)


def _cause_of_death(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
