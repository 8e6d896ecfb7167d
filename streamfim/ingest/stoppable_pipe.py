"""A pipe that ends when the worker stops, so that all that was written to it until then is parsed and stored."""

import io
import os
import select
import threading
import time
from typing import Any, BinaryIO

_POLL_S = 0.1
_BACKLOG_BYTES = 2**20  # the most that a pipe holds on Linux; a writer that keeps up must not put off the end
_LINE_WAIT_S = 1.0


class StoppablePipe(io.RawIOBase):
    """Reads an unbuffered file. Once `stopping` is set, it reads what is waiting, finishes the line, and ends.

    `is_cut` tells that it has ended in this way, and not because the writer closed it.
    """

    def __init__(self, file: BinaryIO, stopping: threading.Event) -> None:
        self.is_cut = False
        self._file = file
        self._stopping = stopping
        self._backlog_bytes = _BACKLOG_BYTES
        self._line_deadline: float | None = None
        self._is_at_line_end = True

    def readable(self) -> bool:
        """Say that this stream can be read."""
        return True

    def fileno(self) -> int:
        """Return the descriptor, by which a reader can tell whether more has arrived."""
        return self._file.fileno()

    def readinto(self, buffer: Any) -> int:
        """Block until there are bytes, and read some into the buffer. Returns their number, or 0 at the end."""
        while not self._stopping.is_set():
            if self._has_data(_POLL_S):
                return self._read(buffer)
        if self._line_deadline is None and self._backlog_bytes > 0 and self._has_data(0):
            count = self._read(buffer)
            self._backlog_bytes -= count
            return count
        self._line_deadline = self._line_deadline or time.monotonic() + _LINE_WAIT_S
        wait_s = self._line_deadline - time.monotonic()
        if not self._is_at_line_end and wait_s > 0 and self._has_data(wait_s):
            return self._read(memoryview(buffer)[:1])
        self.is_cut = True
        return 0

    def _has_data(self, wait_s: float) -> bool:
        readable, _, _ = select.select([self._file], [], [], wait_s)
        return bool(readable)

    def _read(self, buffer: Any) -> int:
        count = os.readv(self.fileno(), [buffer])
        if count:
            self._is_at_line_end = buffer[count - 1] in b"\r\n"
        return count
