"""Provides the bytes of a file or a pipe: decompressed, recoded as UTF-8, and cut at line ends.

The bytes travel in *pieces* of a few megabytes, or from a pipe of whatever has arrived. The first piece is short,
since the layout is judged by it. A piece may end anywhere, until `ByteSource.whole_lines` has cut the pieces again.
"""

import codecs
import io
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from itertools import chain, repeat, takewhile
from pathlib import Path, PurePath
from typing import BinaryIO, NamedTuple

from xopen import xopen

from streamfim.core.errors import InputError
from streamfim.core.limits import EXPANSION_GRACE_BYTES, MAX_EVENT_BYTES, MAX_EXPANSION, MAX_WHOLE_FILE_BYTES
from streamfim.events.files.raw_reader import RawReader
from streamfim.events.files.resuming import can_enter_at_any_line, end_of_whole_lines

HEAD_BYTES = 2**17
PIECE_BYTES = 4 * 2**20
ASK_ENCODING = "give --encoding, such as windows-1252, gb18030 or utf-16"
REWRITTEN = "it has been rewritten since it was last read"
LINE_END = re.compile(rb"[\r\n]")

_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst)$")
_WHOLE_LINE_END = re.compile(rb"\r\n?|\n")
_HALF_A_CHARACTER = b"\xc3"  # so that recoded text is cut short just as the original was


class Utf8Text(NamedTuple):
    """The text of an input, in UTF-8 with no byte-order mark."""

    head: bytes  # at least the first line
    pieces: Iterator[bytes]  # all of it, the head included


class ByteSource:
    """The decompressed bytes of one file or pipe, which can be read once: through `text` or through `seekable_file`.

    Making one blocks until the first bytes have come. Whatever it opens is closed by `stack`. No more than
    `byte_limit` bytes are taken from the input.
    """

    def __init__(self, source: Path | BinaryIO, name: str, byte_limit: int | None, stack: ExitStack) -> None:
        self.suffix = PurePath(_COMPRESSION_SUFFIX.sub("", name.lower())).suffix  # ".csv" for "Orders.CSV.gz"
        self.size: int | None = None  # the bytes that will be read, known only for the path of a regular file
        self.last_line_open = False  # whether the text has turned out to end without a line end
        if isinstance(source, Path):
            self._file: BinaryIO = stack.enter_context(source.open("rb"))
            self.size = _regular_file_size(self._file, byte_limit)
        else:
            self._file = source

        self._byte_limit = byte_limit
        self._raw = RawReader(self._file, byte_limit)
        buffered = io.BufferedReader(self._raw, HEAD_BYTES)
        decompressed = stack.enter_context(xopen(buffered, "rb", threads=0))
        self._is_compressed = decompressed is not buffered
        pieces = self._decompressed_pieces(decompressed) if self._is_compressed else _plain_pieces(buffered)
        self.head = next(pieces, b"")  # the first piece, to tell the format by
        self._pieces = chain([self.head], pieces)

    def _decompressed_pieces(self, stream: BinaryIO) -> Iterator[bytes]:
        """Yield the pieces of a decompressing stream. Raises InputError if it is damaged or grows beyond the limit."""
        decompressed_bytes = 0
        for piece_bytes in _piece_sizes():
            try:
                piece = stream.read(piece_bytes)
            except TimeoutError:
                raise
            except Exception as error:  # each codec has its own
                raise InputError(f"the compressed data is damaged or cut short ({error})") from None
            if not piece:
                return
            decompressed_bytes += len(piece)
            if decompressed_bytes > max(EXPANSION_GRACE_BYTES, MAX_EXPANSION * self._raw.position):
                raise InputError(f"it unpacks to over {MAX_EXPANSION} times its size; unpack it first")
            yield piece

    @property
    def is_live(self) -> bool:
        """Whether reading on may mean waiting for a writer."""
        return self._raw.may_block

    @property
    def position(self) -> int:
        """How far into the input the reading has come, in its own bytes."""
        return self._raw.position

    def timeout(self) -> AbstractContextManager[None]:
        """Return a context within which reading raises TimeoutError if a pipe stays quiet."""
        return self._raw.timeout()

    def progress(self) -> float | None:
        """Return the share of the bytes that has been read, or None if the size is unknown."""
        if self.size is None:
            return None
        if self.size == 0:
            return 1.0
        return min(1.0, self._raw.position / self.size)

    def seekable_file(self) -> BinaryIO:
        """Return the input as a file, for formats that are read from their end.

        A stream or a compressed file is first read into memory, as by `read_whole`.
        """
        if self.size is None or self._is_compressed:
            return io.BytesIO(read_whole(self._pieces))
        self._file.seek(0)
        return self._file

    def text(self, encoding: str | None) -> Utf8Text:
        """Return the input as text, recoded from `encoding` if one is given. Blocks until the first line has come."""
        pieces = _as_utf8(self._pieces, encoding)
        head = b""
        for piece in pieces:
            head = (head + piece).removeprefix(codecs.BOM_UTF8)
            if len(head) >= PIECE_BYTES or LINE_END.search(head.lstrip()):
                break
        return Utf8Text(head, chain([head], pieces))

    def whole_lines(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        """Cut text again, into pieces of whole lines. A last line with no line end is a piece by itself.

        A line that outgrows the limit on an event is cut just above it, so that it is refused without filling memory.
        """
        if not self.is_live:
            pieces = _keeping_crlf_together(pieces)
        unfinished_line = b""
        follows_carriage_return = False
        for piece in filter(None, pieces):
            # A pipe's line is handed on at its \r, before it is known whether a \n follows.
            if follows_carriage_return:
                piece = piece.removeprefix(b"\n")
            follows_carriage_return = piece.endswith(b"\r")
            lines_end = max(piece.rfind(b"\n"), piece.rfind(b"\r")) + 1
            if lines_end:
                yield unfinished_line + piece[:lines_end]
                unfinished_line = b""
            unfinished_line = (unfinished_line + piece[lines_end:])[: MAX_EVENT_BYTES + 1]
        if unfinished_line:
            self.last_line_open = True
            yield unfinished_line

    def can_resume(self, encoding: str | None) -> bool:
        """Tell whether `whole_lines_from` can enter this input: it is a regular file, and not compressed."""
        return self.size is not None and not self._is_compressed and can_enter_at_any_line(encoding)

    def whole_lines_from(self, byte: int, encoding: str | None) -> Iterator[bytes]:
        """Leave the text read so far, and go on as `whole_lines` does from the line that starts at `byte`.

        The file is not touched until the first piece is asked for. Raises InputError if no line starts there.
        """
        # Start within the line end before, whose \n may not have been written when its \r was read.
        start = self._file.seek(byte - 1)
        self._raw = RawReader(self._file, self._byte_limit, start)
        pieces = self.whole_lines(_as_utf8(_plain_pieces(io.BufferedReader(self._raw)), encoding))
        first_piece = next(pieces, b"")
        line_end = _WHOLE_LINE_END.match(first_piece)
        if not line_end:
            raise InputError(REWRITTEN)
        yield from filter(None, chain([first_piece[line_end.end() :]], pieces))

    def end_of_whole_lines(self, lines_to_leave: int) -> int:
        """Return the byte after the last whole line of a file that has been read, or that many lines further back."""
        return end_of_whole_lines(self._file, self.position, lines_to_leave)


def _piece_sizes() -> Iterator[int]:
    return chain([min(HEAD_BYTES, PIECE_BYTES)], repeat(PIECE_BYTES))


def _plain_pieces(stream: "io.BufferedReader[RawReader]") -> Iterator[bytes]:
    return takewhile(bool, map(stream.read1, _piece_sizes()))


def _keeping_crlf_together(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Move a piece's last \\r to the next piece. In a quoted cell, both bytes of a line end are part of the name."""
    held_back = b""
    for piece in pieces:
        piece = held_back + piece
        held_back = b"\r" if piece.endswith(b"\r") else b""
        yield piece.removesuffix(held_back)
    yield held_back


def read_whole(pieces: Iterable[bytes]) -> bytes:
    """Join all the pieces, for a format that cannot be read bit by bit. Raises InputError beyond the size limit."""
    gathered = io.BytesIO()
    for piece in pieces:
        gathered.write(piece)
        if gathered.tell() > MAX_WHOLE_FILE_BYTES:
            raise InputError(f"this format is read whole, and the input is over {MAX_WHOLE_FILE_BYTES >> 30} GiB")
    return gathered.getvalue()


def _regular_file_size(file: BinaryIO, byte_limit: int | None) -> int | None:
    """Return the size of an open file, up to the limit, or None if it is a named pipe or a device."""
    status = os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_size if byte_limit is None else min(status.st_size, byte_limit)


def _as_utf8(pieces: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
    return pieces if encoding in (None, "utf-8") else _recode_as_utf8(pieces, encoding)


def _recode_as_utf8(pieces: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for piece in pieces:
            yield decoder.decode(piece).encode()
    except UnicodeError:
        raise InputError(f"the text is not {encoding}; give another --encoding") from None
    undecoded_bytes, _ = decoder.getstate()
    if undecoded_bytes:
        yield _HALF_A_CHARACTER
