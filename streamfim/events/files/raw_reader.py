"""Reads the raw bytes of a file or a pipe, without waiting long for a pipe to fill the buffer."""

import io
import select
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

_FIRST_READ_WAIT_S = 0.3  # for more than a pipe's first line, to judge the layout by
_LATER_READ_WAIT_S = 0.05
_READ_TIMEOUT_S = 2.0


class RawReader(io.RawIOBase):
    """Reads from a stream, keeps count of its position, and stops at `byte_limit`. `position` is where it stands now.

    A read from a pipe blocks for the first byte, and then gathers only what else arrives within a moment.
    """

    def __init__(self, stream: BinaryIO, byte_limit: int | None, position: int = 0) -> None:
        self.position = position
        self.may_block = not stream.seekable()  # true for a pipe until its writer closes it
        self._stream = stream
        self._read_available = getattr(stream, "read1", stream.read)
        self._byte_limit = byte_limit
        self._has_timeout = False

    def readable(self) -> bool:
        """Tell `io.BufferedReader` that this stream can be read."""
        return True

    def readinto(self, buffer: Any) -> int:
        """Read into the buffer and return the number of bytes read, which is 0 only at the end."""
        if self._has_timeout and self.may_block and not self._wait_for_data(time.monotonic() + _READ_TIMEOUT_S):
            raise TimeoutError
        wanted = len(buffer)
        if self._byte_limit is not None:
            wanted = min(wanted, self._byte_limit - self.position)
        wait_s = _LATER_READ_WAIT_S if self.position else _FIRST_READ_WAIT_S

        filled = 0
        deadline = None
        while filled < wanted:
            data = self._read_available(wanted - filled)
            if not data:
                self.may_block = False
                self._byte_limit = self.position + filled  # a terminal or a growing file would go on after its end
                break
            buffer[filled : filled + len(data)] = data
            filled += len(data)
            if deadline is None:
                deadline = time.monotonic() + wait_s
            if self.may_block and not self._wait_for_data(deadline):
                break
        self.position += filled
        return filled

    @contextmanager
    def timeout(self) -> Iterator[None]:
        """Make a read raise TimeoutError if a pipe stays quiet for long, for as long as the context lasts."""
        self._has_timeout = True
        try:
            yield
        finally:
            self._has_timeout = False

    def _wait_for_data(self, deadline: float) -> bool:
        """Block until the stream can be read or the monotonic deadline has passed. Return whether it can be read."""
        wait_s = deadline - time.monotonic()
        if wait_s <= 0:
            return False
        try:
            readable, _, _ = select.select([self._stream], [], [], wait_s)
        except (OSError, ValueError, TypeError):  # a stream with no descriptor to watch
            return False
        return bool(readable)
