"""Parses text tables into blocks of rows: CSV with any delimiter, FIMI files and Orange's basket files.

Python's `csv` module defines the result. Arrow parses a large, regular piece of CSV several times faster, and is
used only where it gives the same rows.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from streamfim.core.errors import InputError
from streamfim.core.events import DroppedRecord
from streamfim.core.garbage import collector_paused
from streamfim.core.limits import MAX_EVENT_BYTES
from streamfim.events.columns import BATCH_ROWS, Block, ColumnBlock, RowBlock
from streamfim.events.files.source import ASK_ENCODING, HEAD_BYTES, LINE_END
from streamfim.events.values import cell_items, is_positive

_MIN_ARROW_BYTES = 2**20  # below this, importing Arrow costs more than it saves
_CODE_FENCE = re.compile(r"^```\w*(?=\r?$)", re.MULTILINE)
_FIMI_COMMENT_MARKS = "#%@"
_ORANGE_QUOTE_OR_COMMENT = re.compile(r'(?P<quoted>"[^"\r\n]*")|#[^\r\n]*')
_ORANGE_QUANTITY = re.compile(r"(?P<name>.*)=\s*(?P<quantity>-?[\d.]*\d)\s*", re.DOTALL)


def orange_items(cell: str | None) -> list[str]:
    """Read a cell of an Orange basket file, `name` or `name=quantity`. A quantity of zero or less gives no item."""
    match = _ORANGE_QUANTITY.fullmatch(cell or "")
    if not match:
        return cell_items(cell, None)
    if not is_positive(match["quantity"]):
        return []
    return cell_items(match["name"], None)


class DelimitedParser:
    """Parses the text of one file, in the format "csv", "fimi" or "basket", into blocks of rows.

    Rows are numbered from 1 as a spreadsheet would: a line break within quotes does not start a new row.
    """

    def __init__(self, format: str, delimiter: str, first_row: int = 1) -> None:
        self.cut_short = False  # whether the text ended inside a quoted cell or a character
        self.lines_in_open_row = 0  # how many of the last whole lines belong to a row that no line end has closed
        self.is_rectangular = False  # the caller sets this on finding a header; until then all blocks are RowBlocks
        self._format = format
        self._delimiter = delimiter
        self._next_row = first_row
        self._unfinished_row: list[str] = []  # the lines of a row whose quoted cell goes on in the next piece

    def blocks(self, pieces: Iterator[bytes]) -> Iterator[Block]:
        """Parse pieces of whole lines as they come. If the text is cut short, its last row is rejected.

        Raises InputError if the text is not UTF-8, or a row or a cell is beyond its limit.
        """
        for piece in pieces:
            if len(piece) > MAX_EVENT_BYTES and not LINE_END.search(piece, 0, MAX_EVENT_BYTES):
                raise InputError(f"row {self._next_row:,} is longer than {MAX_EVENT_BYTES >> 20} MiB")
            for block in self._parse_with_arrow(piece) or self._parse_in_python(piece):
                self._next_row += block.size
                yield block
            if piece.endswith((b"\r", b"\n")):
                self.lines_in_open_row = len(self._unfinished_row)
        if self._unfinished_row:
            self.cut_short = True
            yield self._rejected_row("a quote is never closed, and takes in the rest of the text")
        elif self.cut_short:
            yield self._rejected_row("the text ends inside a character")

    def _rejected_row(self, reason: str) -> Block:
        return RowBlock(self._next_row, rows=[[]], rejected=[DroppedRecord(self._next_row, reason)])

    @collector_paused()
    def _parse_in_python(self, piece: bytes) -> list[Block]:
        text = self._decode(piece)
        if self.cut_short:
            return []
        if "```" in text:  # pasted from a chat or a README
            text = _CODE_FENCE.sub("", text)
        if self._format == "basket":
            text = _ORANGE_QUOTE_OR_COMMENT.sub(r"\g<quoted>", text)
        text = text or "\n"  # a last line that was all comment is still a row
        rows = _fimi_rows(text) if self._format == "fimi" else self._csv_rows(text)
        starts = range(0, len(rows), BATCH_ROWS)
        return [RowBlock(self._next_row + start, rows[start : start + BATCH_ROWS]) for start in starts]

    def _decode(self, piece: bytes) -> str:
        """Decode a piece. One that ends inside a character is an unfinished last line, and is noted."""
        try:
            text, bytes_used = codecs.utf_8_decode(piece, "strict", False)
        except UnicodeDecodeError as error:
            row = self._next_row + piece.count(b"\n", 0, error.start)
            raise InputError(f"the text is not UTF-8, near row {row:,}; {ASK_ENCODING}") from None
        self.cut_short = bytes_used < len(piece)
        return text

    def _csv_rows(self, text: str) -> list[list[str]]:
        """Split text into rows of cells. A last row with a quote still open is kept back for the next piece."""
        lines = self._unfinished_row + io.StringIO(text, newline="").readlines()
        # The added line comes out as an empty row, unless a quoted cell is still open and swallows it.
        reader = csv.reader(chain(lines, ["\n"]), delimiter=self._delimiter, skipinitialspace=True)
        rows: list[list[str]] = []
        last_row_start = 0  # both are indexes into `lines`
        last_row_end = 0
        try:
            for row in reader:
                rows.append(row)
                last_row_start = last_row_end
                last_row_end = reader.line_num
        except csv.Error:
            raise InputError(
                f"row {self._next_row + len(rows):,} has a cell of over {csv.field_size_limit():,} characters; "
                "is a quote left open?"
            ) from None
        last_row = rows.pop()
        self._unfinished_row = lines[last_row_start:] if last_row else []
        return rows

    def _parse_with_arrow(self, piece: bytes) -> list[Block]:
        """Parse a large piece with one row a line, all of one length. Returns no blocks for any other piece."""
        if not self.is_rectangular or self._unfinished_row or len(piece) < _MIN_ARROW_BYTES:
            return []
        if not _arrow_agrees_with_csv_module(piece, self._delimiter.encode()):
            return []
        table = _read_arrow_table(piece, self._delimiter)
        if table is None:
            return []
        starts = range(0, table.num_rows, BATCH_ROWS)
        return [ColumnBlock.of_arrow(self._next_row + start, table.slice(start, BATCH_ROWS)) for start in starts]


def _fimi_rows(text: str) -> list[list[str]]:
    """Split each line at white space. A comment becomes an empty row, so that the rows keep their numbers."""
    lines = io.StringIO(text, newline=None)
    return [[] if line[0] in _FIMI_COMMENT_MARKS else line.split() for line in lines]


def _arrow_agrees_with_csv_module(piece: bytes, delimiter: bytes) -> bool:
    """Tell whether Arrow would split the lines of this piece into the same cells as Python's `csv` module."""
    if len(delimiter) > 1 or delimiter == b" " or piece.startswith((b" ", codecs.BOM_UTF8)):
        return False
    # After a space, Arrow would keep the quotes as a part of the cell.
    has_space_before_quote = re.search(re.escape(delimiter) + b'  *"', piece) or re.search(b'\n  *"', piece)
    return not has_space_before_quote


def _read_arrow_table(piece: bytes, delimiter: str) -> Any | None:
    """Parse a piece into an Arrow table of text. Returns None unless each line is a row, and all have one length."""
    import pyarrow as pa
    import pyarrow.csv

    first_line = LINE_END.split(piece[:HEAD_BYTES], maxsplit=1)[0].decode(errors="replace")
    first_row = next(csv.reader([first_line], delimiter=delimiter))
    names = [str(index) for index in range(len(first_row))]
    try:
        # The added line comes out as a row of its own, unless a quoted cell is still open and swallows it.
        table = pyarrow.csv.read_csv(
            pa.py_buffer(piece + b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(piece) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    line_count = piece.count(b"\n")
    has_bare_carriage_return = b"\r" in piece and piece.count(b"\r") != piece.count(b"\r\n")
    if table.num_rows != line_count + 1 or has_bare_carriage_return:
        return None
    return table.slice(0, line_count)
