"""From a path or a pipe to runs of whole lines: unpacked, in UTF-8, and as soon as they arrive."""

import codecs
import io
import os
import re
import select
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path, PurePath
from typing import Any, BinaryIO, NamedTuple

from xopen import xopen

from streamfim.core.errors import InputError
from streamfim.core.limits import EXPANSION_GRACE_BYTES, MAX_EVENT_BYTES, MAX_EXPANSION, MAX_WHOLE_FILE_BYTES

PIECE_BYTES = 4 * 2**20
ASK_ENCODING = "give --encoding, such as windows-1252, gb18030 or utf-16"
_FIRST_WAIT_S = 0.3  # for more than a pipe's first line, to judge the layout by
_LATER_WAIT_S = 0.05
_HURRIED_WAIT_S = 2.0
_HALF_A_CHARACTER = b"\xc3"  # so that recoded text is cut short just as the original was


class _Metered(io.RawIOBase):
    """Counts the bytes read and stops at a limit. From a pipe, it gathers what comes within a moment."""

    def __init__(self, stream: BinaryIO, limit: int | None) -> None:
        self.position = 0
        self.hurried = False
        self.may_block = not stream.seekable()
        self._stream = stream
        self._read = getattr(stream, "read1", stream.read)
        self._limit = limit

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        room = len(buffer) if self._limit is None else min(len(buffer), self._limit - self.position)
        if self.hurried and self.may_block and not self._has_more_by(time.monotonic() + _HURRIED_WAIT_S):
            raise TimeoutError
        filled = 0
        deadline = None
        while filled < room:
            data = self._read(room - filled)
            if not data:
                self.may_block = False
                self._limit = self.position + filled  # a terminal or a growing file would go on after its end
                break
            buffer[filled : filled + len(data)] = data
            filled += len(data)
            deadline = deadline or time.monotonic() + (_LATER_WAIT_S if self.position else _FIRST_WAIT_S)
            if self.may_block and not self._has_more_by(deadline):
                break
        self.position += filled
        return filled

    def _has_more_by(self, deadline: float) -> bool:
        wait = deadline - time.monotonic()
        try:
            return wait > 0 and bool(select.select([self._stream], [], [], wait)[0])
        except (OSError, ValueError, TypeError):  # a stream with no descriptor to watch
            return False


class Text(NamedTuple):
    """UTF-8 with no byte-order mark."""

    head: bytes  # at least the first line
    pieces: Iterator[bytes]  # all of it, the head included


class Source:
    """The bytes of one input, which can be read once."""

    def __init__(self, source: Path | BinaryIO, name: str, byte_limit: int | None, stack: ExitStack) -> None:
        self.suffix = PurePath(re.sub(r"\.(gz|bz2|xz|zst)$", "", name.lower())).suffix
        stream = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
        self.size: int | None = None
        if isinstance(source, Path) and stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode):
            self.size = status.st_size if byte_limit is None else min(status.st_size, byte_limit)
        self.last_line_open = False
        self._file = stream
        self._metered = _Metered(stream, byte_limit)
        raw = io.BufferedReader(self._metered, PIECE_BYTES)
        unpacked = stack.enter_context(xopen(raw, "rb", threads=0))
        self._packed = unpacked is not raw
        pieces = self._unpacked_pieces(unpacked) if self._packed else iter(lambda: raw.read1(PIECE_BYTES), b"")
        self.head = next(pieces, b"")
        self._pieces = chain([self.head], pieces)

    def _unpacked_pieces(self, stream: BinaryIO) -> Iterator[bytes]:
        size = 0
        while True:
            try:
                piece = stream.read(PIECE_BYTES)
            except TimeoutError:
                raise
            except Exception as error:  # each codec has its own
                raise InputError(f"the compressed data is damaged or cut short ({error})") from None
            if not piece:
                return
            size += len(piece)
            if size > max(EXPANSION_GRACE_BYTES, MAX_EXPANSION * self._metered.position):
                raise InputError(f"it unpacks to over {MAX_EXPANSION} times its size; unpack it first")
            yield piece

    @property
    def is_live(self) -> bool:
        """Whether reading on may mean waiting for a writer."""
        return self._metered.may_block

    @contextmanager
    def hurried(self) -> Iterator[None]:
        """Within this, reading raises TimeoutError if a pipe stays quiet."""
        self._metered.hurried = True
        try:
            yield
        finally:
            self._metered.hurried = False

    def progress(self) -> float | None:
        return None if self.size is None else min(1.0, self._metered.position / self.size) if self.size else 1.0

    def seekable(self) -> BinaryIO:
        """The whole input, for formats that are read from their end."""
        if self.size is None or self._packed:
            return io.BytesIO(whole(self._pieces))
        self._file.seek(0)
        return self._file

    def text(self, encoding: str | None) -> Text:
        pieces = self._pieces if encoding in (None, "utf-8") else _recoded(self._pieces, str(encoding))
        head = b""
        for piece in pieces:
            head = (head + piece).removeprefix(codecs.BOM_UTF8)
            if len(head) >= PIECE_BYTES or re.search(rb"[\r\n]", head.lstrip()):
                break
        return Text(head, chain([head], pieces))

    def lines(self, text: Iterable[bytes]) -> Iterator[bytes]:
        """Runs of whole lines, and then an unfinished one by itself. An endless line is cut above the limit."""
        pending = b""
        after_return = False
        for piece in filter(None, text):
            # A line is handed on at its \r, before it is known whether a \n follows.
            piece, after_return = piece.removeprefix(b"\n") if after_return else piece, piece.endswith(b"\r")
            end = max(piece.rfind(b"\n"), piece.rfind(b"\r")) + 1
            if end:
                yield pending + piece[:end]
                pending = b""
            pending = (pending + piece[end:])[: MAX_EVENT_BYTES + 1]
        if pending:
            self.last_line_open = True
            yield pending


def whole(pieces: Iterable[bytes]) -> bytes:
    gathered = io.BytesIO()
    for piece in pieces:
        gathered.write(piece)
        if gathered.tell() > MAX_WHOLE_FILE_BYTES:
            raise InputError(f"this format is read whole, and the input is over {MAX_WHOLE_FILE_BYTES >> 30} GiB")
    return gathered.getvalue()


def _recoded(pieces: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        yield from (decoder.decode(piece).encode() for piece in pieces)
    except UnicodeError:
        raise InputError(f"the text is not {encoding}; give another --encoding") from None
    if decoder.getstate()[0]:
        yield _HALF_A_CHARACTER
