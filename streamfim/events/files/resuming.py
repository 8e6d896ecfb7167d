"""The place at which the reading of a growing text file goes on, and how it is found.

A file's format and layout depend only on its head. Once the file has grown beyond that, a later read can work them out
from the head again, and then pass over the rows that are already known.
"""

from typing import BinaryIO, NamedTuple

_FIRST_TAIL_BYTES = 2**12
# In these, what a byte means depends on the escapes that came before it.
_STATEFUL_ENCODINGS = ("iso2022", "hz", "utf-7", "unicode-escape", "raw-unicode-escape", "idna", "punycode")


class ResumePoint(NamedTuple):
    """Where a later read of the same file, with the same fields, can go on. It is plain data, and can be stored."""

    byte: int  # just after the last whole row
    offset: int  # of the row that starts there
    flags: tuple[tuple[str, str], ...] = ()  # what the rows so far have shown, and later rows may not show again


def can_enter_at_any_line(encoding: str | None) -> bool:
    """Tell whether text in this encoding has ASCII's line ends, and can be decoded from the start of any line.

    >>> [can_enter_at_any_line(encoding) for encoding in (None, "gb18030", "utf-16", "iso2022_jp")]
    [True, True, False, False]
    """
    if encoding is None:
        return True
    return not encoding.startswith(_STATEFUL_ENCODINGS) and b"\r\n".decode(encoding, "replace") == "\r\n"


def end_of_whole_lines(file: BinaryIO, size: int, lines_to_leave: int) -> int:
    """Return the byte just after the last line end within `size` bytes, or that many whole lines further back.

    Reads the file backwards, and not much further than it must.
    """
    tail_bytes = _FIRST_TAIL_BYTES
    while True:
        start = max(0, size - tail_bytes)
        file.seek(start)
        tail = file.read(size - start)
        whole_lines = [line for line in tail.splitlines(keepends=True) if line.endswith((b"\r", b"\n"))]
        kept_count = max(0, len(whole_lines) - lines_to_leave)
        if kept_count or start == 0:
            return start + sum(map(len, whole_lines[:kept_count]))
        tail_bytes *= 4
