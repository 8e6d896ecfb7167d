"""Text tables: CSV with any separator, FIMI and Orange baskets."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from streamfim.core.errors import InputError
from streamfim.core.events import DroppedRecord
from streamfim.core.garbage import collector_paused
from streamfim.core.limits import MAX_EVENT_BYTES
from streamfim.events.files.streams import ASK_ENCODING
from streamfim.events.tables.columns import BATCH_ROWS, Block, ColumnBlock, RowBlock
from streamfim.events.tables.shapes import most
from streamfim.events.values import cell_items, is_positive

_ARROW_FROM_BYTES = 2**20  # below this, importing Arrow costs more than it saves
_HEAD_BYTES = 2**17
_CODE_FENCE = re.compile(r"^```\w*(?=\r?$)", re.M)
_SPMF_COMMENT = re.compile(r"^[#%@].*", re.M)
_ORANGE_COMMENT = re.compile(r'("[^"\r\n]*")|#[^\r\n]*')
_ORANGE_QUANTITY = re.compile(r"(.*)=\s*(-?[\d.]*\d)\s*", re.S)


def find_delimiter(head: bytes, suffix: str) -> str:
    """The separator that most of the first lines have."""
    text = head[:_HEAD_BYTES].decode(errors="replace")
    if declared := re.match(r'"?sep=([^"\r\n])"?[\r\n]', text):
        return declared[1]
    unquoted = re.sub(r'"[^"]*("|$)', "_", _SPMF_COMMENT.sub("", text) if suffix == ".dat" else text)
    lines = [line for line in unquoted.splitlines()[:300] if line.strip()]
    counts = {mark: sum(mark in line for line in lines) for mark in "\t,;|"}
    best = [mark for mark, count in counts.items() if count and count == max(counts.values())]
    spaced = [line for line in lines if " " in line.strip()]
    if suffix == ".dat" and (not best or best[0] == "\t" or counts[best[0]] < len(spaced)):
        return " "
    if suffix == ".tsv" and counts["\t"]:
        return "\t"
    if len(best) > 1 and best[0] != "\t" and (len(lines) > 1 or "," not in best):
        raise InputError(f"cells may be separated by {best[0]!r} or by {best[1]!r}; give --delimiter")
    if best:
        return best[0]
    if spaced and all(re.fullmatch(r"[\d ]+|[#%@].*", line) for line in lines):
        return " "
    if suffix not in (".csv", ".tsv") and len(spaced) > 1 and most((line in spaced for line in lines), 0.5):
        raise InputError("spaces may separate items; give --delimiter space, or else --delimiter ,")
    return "\t" if suffix == ".tsv" else ","


def orange_items(cell: str | None) -> list[str]:
    """`name` or `name=quantity`."""
    if match := _ORANGE_QUANTITY.fullmatch(cell or ""):
        return cell_items(match[1], None) if is_positive(match[2]) else []
    return cell_items(cell, None)


class TextTable:
    """Rows are numbered as a spreadsheet would: a quoted line break does not start a new one."""

    def __init__(self, format: str, delimiter: str) -> None:
        self.cut_short = False  # whether the text ended inside a quoted cell or a character
        self.rectangular = False  # set once the rows are known to be of one length as a rule
        self._format = format
        self._delimiter = delimiter
        self._next_row = 1
        self._open_row = ""

    def blocks(self, runs: Iterator[bytes]) -> Iterator[Block]:
        for run in _with_short_head(runs):
            if len(run) > MAX_EVENT_BYTES and not re.search(rb"[\r\n]", run[:MAX_EVENT_BYTES]):
                raise InputError(f"row {self._next_row:,} is longer than {MAX_EVENT_BYTES >> 20} MiB")
            for block in self._arrow_blocks(run) or self._row_blocks(run):
                self._next_row += block.size
                yield block
        if self._open_row or self.cut_short:
            in_quote = "a quote is never closed, and takes in the rest of the text"
            reason = in_quote if self._open_row else "the text ends inside a character"
            self.cut_short = True
            yield RowBlock(self._next_row, [[]], [DroppedRecord(self._next_row, reason)])

    def _decoded(self, run: bytes) -> str:
        try:
            text, used = codecs.utf_8_decode(run, "strict", False)
        except UnicodeDecodeError as error:
            row = self._next_row + run.count(b"\n", 0, error.start)
            raise InputError(f"the text is not UTF-8, near row {row:,}; {ASK_ENCODING}") from None
        self.cut_short = used < len(run)
        return "" if self.cut_short else text

    @collector_paused()
    def _row_blocks(self, run: bytes) -> list[Block]:
        text = self._decoded(run)
        text = _CODE_FENCE.sub("", text) if "```" in text else text  # pasted from a chat or a README
        if self._format == "fimi":
            lines = io.StringIO(text, newline=None)
            rows = [[] if line[0] in "#%@" else line.split() for line in lines]
        else:
            rows = self._split(_ORANGE_COMMENT.sub(r"\1", text) if self._format == "basket" else text)
        starts = range(0, len(rows), BATCH_ROWS)
        return [RowBlock(self._next_row + start, rows[start : start + BATCH_ROWS]) for start in starts]

    def _split(self, text: str) -> list[list[str]]:
        lines = io.StringIO(self._open_row + text, newline="").readlines()
        # The added line comes out as an empty row, unless a quoted cell is still open and swallows it.
        reader = csv.reader(chain(lines, ["\n"]), delimiter=self._delimiter, skipinitialspace=True)
        rows: list[list[str]] = []
        last_start = end = 0
        try:
            for row in reader:
                rows.append(row)
                last_start = end
                end = reader.line_num
        except csv.Error:
            raise InputError(
                f"row {self._next_row + len(rows):,} has a cell of over {csv.field_size_limit():,} characters; "
                "is a quote left open?"
            ) from None
        self._open_row = "".join(lines[last_start:]) if rows.pop() else ""
        return rows

    def _arrow_blocks(self, run: bytes) -> list[Block]:
        """The same rows several times faster, or nothing where the text is at all irregular."""
        if not self.rectangular or self._open_row or len(run) < _ARROW_FROM_BYTES:
            return []
        mark = self._delimiter.encode()
        if len(mark) > 1 or mark == b" " or run.startswith((b" ", codecs.BOM_UTF8)):
            return []
        if re.search(re.escape(mark) + b'  *"', run) or re.search(b'\n  *"', run):  # Arrow would keep the quotes
            return []
        import pyarrow as pa
        import pyarrow.csv

        first = re.split(rb"[\r\n]", run[:_HEAD_BYTES], maxsplit=1)[0].decode(errors="replace")
        names = [str(index) for index, _ in enumerate(next(csv.reader([first], delimiter=self._delimiter)))]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(run + b"\n"),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(run) + 1),
                pyarrow.csv.ParseOptions(delimiter=self._delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return []
        size = run.count(b"\n")
        if table.num_rows != size + 1 or (b"\r" in run and run.count(b"\r") != run.count(b"\r\n")):
            return []
        starts = range(0, size, BATCH_ROWS)
        return [ColumnBlock.of_arrow(self._next_row + at, table.slice(at, min(BATCH_ROWS, size - at))) for at in starts]


def _with_short_head(runs: Iterator[bytes]) -> Iterable[bytes]:
    """The first rows by themselves, so that the layout is known before the bulk is parsed."""
    first = next(runs, b"")
    end = first.find(b"\n", _HEAD_BYTES) + 1 or len(first)
    return chain(filter(None, [first[:end], first[end:]]), runs)
