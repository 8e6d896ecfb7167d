"""Opens a file with the reader for its format, as a table or as records for a decoder.

Only the start of the file is parsed here: enough to take the title and the header off a table, and to sample its rows.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from streamfim.config.fields import Fields
from streamfim.core.events import Batch, Decode, DroppedRecord
from streamfim.events.columns import BATCH_ROWS, Block, RowBlock
from streamfim.events.files.delimited import DelimitedParser
from streamfim.events.files.detection import detect_binary_format, detect_delimiter, detect_text_format
from streamfim.events.files.json_layout import JsonLayout, json_layout, sample_of
from streamfim.events.files.parquet import ParquetReader
from streamfim.events.files.records import array_payloads, batched_records, line_records, unwrapped_line
from streamfim.events.files.resuming import ResumePoint
from streamfim.events.files.source import ByteSource, Utf8Text, read_whole
from streamfim.events.files.table_start import TableStart
from streamfim.events.files.workbook import SheetReader
from streamfim.events.tables.heuristics import Sample, filled_rows, width_of
from streamfim.events.tables.inference import SAMPLE_ROWS, sample_rows
from streamfim.events.tables.roles import Flag

Build = Callable[[Fields], Decode]
FindTableStart = Callable[[Sample, Fields], TableStart]

_DELIMITER_BY_FORMAT = {"basket": ",", "fimi": " "}
_WRAPPER_START = re.compile(rb"\s*\{[^\[]*\[\s*[\[{]")


@dataclass
class FileTable:
    """A file that has been opened as a table."""

    format: str
    blocks: Iterator[Block]  # the rows below the header
    flags: list[Flag] = field(default_factory=list)  # the sheet, delimiter and start that were given or detected
    header: list[str] = field(default_factory=list)  # empty if the table has none
    sample: Sample = ()  # the first rows below the header that are not blank
    row_count: int | None = None  # where it is known beforehand
    parser: DelimitedParser | None = None  # for a text file

    @property
    def cut_short(self) -> bool:
        """Whether the text ended inside a quoted cell or a character. Known once the blocks are exhausted."""
        return self.parser is not None and self.parser.cut_short


class FileRecords(NamedTuple):
    """A file that has been opened as records, which a decoder has yet to read."""

    format: str
    read: Callable[[Build], Iterator[Batch]]  # is given the decoder, which only records of bytes need
    row_count: int | None = None  # where it is known beforehand
    layout: JsonLayout | None = None


def open_contents(
    source: ByteSource, fields: Fields, find_start: FindTableStart, resume: ResumePoint | None = None
) -> FileTable | FileRecords:
    """Open a file in the format that the flags give, or else in the one that its content shows.

    `find_start` tells where the table of a CSV file or a sheet starts. With `resume`, a text file's rows or lines
    begin at that point, though its header and sample still come from its head.

    Blocks until the first line has come. Raises InputError if the file cannot be read, or can be read in several ways.
    """
    if fields.format:
        format: str | None = fields.format
    elif fields.decoder != "json":  # another decoder gets the lines, whatever they look like
        format = "jsonl"
    else:
        format = detect_binary_format(source.head)
    if format == "parquet":
        return _open_parquet(source, fields)
    if format == "xlsx":
        return _open_sheet(source, fields, find_start)

    text = source.text(fields.encoding)
    format = format or detect_text_format(text.head, source.suffix)
    if format == "arff":
        return _open_arff(read_whole(text.pieces))
    if format in ("json", "jsonl"):
        return _open_records(source, text, format, fields, resume)
    return _open_delimited(source, text, format, fields, find_start, resume)


def _open_records(
    source: ByteSource, text: Utf8Text, format: str, fields: Fields, resume: ResumePoint | None
) -> FileRecords:
    pieces = text.pieces
    first_lines = text.head.strip().splitlines()
    payloads = array_payloads(read_whole(pieces)) if format == "json" else None
    may_wrap = len(first_lines) == 1 and not fields.format and fields.decoder == "json" and not resume
    if payloads is None and may_wrap and not source.is_live and _WRAPPER_START.match(text.head):
        whole = read_whole(pieces)
        pieces = iter([whole])
        payloads = unwrapped_line(whole)

    layout = JsonLayout(fields, [])
    if fields.decoder == "json":
        layout = json_layout(sample_of(first_lines if payloads is None else payloads), fields)
    fields = layout.fields
    if payloads is not None:
        format = "json"
        records = batched_records(payloads, 1, fields)
    elif resume:
        records = line_records(source.whole_lines_from(resume.byte, fields.encoding), fields, resume.offset)
    else:
        records = line_records(source.whole_lines(pieces), fields)
    return FileRecords(format, lambda build: map(build(fields), records), layout=layout)


def _open_arff(content: bytes) -> FileTable:
    from streamfim.events.files.weka import read_arff

    header, rows = read_arff(content)
    blocks = [RowBlock(start + 1, rows[start : start + BATCH_ROWS]) for start in range(0, len(rows), BATCH_ROWS)]
    sample = sample_rows(blocks[0], len(header)) if blocks else ()
    return FileTable("arff", iter(blocks), header=header, sample=sample, row_count=len(rows))


def _open_parquet(source: ByteSource, fields: Fields) -> FileTable | FileRecords:
    reader = ParquetReader(source.seekable_file())
    if any(leaf.is_nested for leaf in reader.leaves):
        from streamfim.events.documents.decoders import ArrowReader  # slow to import
        from streamfim.events.nested.choice import holds_records, leaves_to_read

        if holds_records(reader.leaves, fields):
            batches = reader.documents(leaves_to_read(reader.leaves, fields), ArrowReader(fields).read_rows)
            return FileRecords("parquet", lambda _: batches, reader.row_count)

    table = FileTable("parquet", reader.blocks(), header=reader.header, row_count=reader.row_count)
    first_block = next(table.blocks, None)
    if first_block is not None:
        table.sample = sample_rows(first_block, len(reader.header))
        table.blocks = chain([first_block], table.blocks)
    return table


def _open_sheet(source: ByteSource, fields: Fields, find_start: FindTableStart) -> FileTable:
    reader = SheetReader(source.seekable_file(), fields.sheet)
    table = FileTable("xlsx", reader.blocks(), row_count=reader.row_count)
    if reader.name:
        table.flags.append(Flag("--sheet", reader.name))
    _take_title_and_header(table, source, fields, find_start)
    return table


def _open_delimited(
    source: ByteSource,
    text: Utf8Text,
    format: str,
    fields: Fields,
    find_start: FindTableStart,
    resume: ResumePoint | None,
) -> FileTable:
    delimiter = fields.delimiter or _DELIMITER_BY_FORMAT.get(format) or detect_delimiter(text.head, source.suffix)
    is_detected = not fields.delimiter and not fields.format
    if is_detected and format == "csv" and delimiter == " ":
        format = "fimi"
    parser = DelimitedParser(format, delimiter)
    table = FileTable(format, parser.blocks(source.whole_lines(text.pieces)), parser=parser)
    if format == "csv":
        table.flags.append(Flag("--delimiter", delimiter))
        _take_title_and_header(table, source, fields, find_start)
    else:
        _take_title_and_header(table, source, fields, _start_from_flags)
    if resume:
        parser = table.parser = DelimitedParser(format, delimiter, resume.offset)
        table.blocks = parser.blocks(source.whole_lines_from(resume.byte, fields.encoding))
    parser.is_rectangular = format == "csv" and bool(table.header)
    return table


def _start_from_flags(rows: Sample, fields: Fields) -> TableStart:
    """Say where a FIMI or Orange file starts. It has no title and no header unless the flags say so."""
    return TableStart(fields.skip_rows or 0, has_header=fields.header == "yes")


def _take_title_and_header(table: FileTable, source: ByteSource, fields: Fields, find_start: FindTableStart) -> None:
    """Take the rows above the data out of the table's blocks, and fill in its header, sample and flags."""
    rows_to_skip = fields.skip_rows or 0
    top = _take_top_rows(table.blocks, source, rows_to_skip)
    text_rows = top.head(rows_to_skip + SAMPLE_ROWS)
    for row in filter(None, text_rows):  # where files were joined end to end, each header has a byte-order mark
        row[0] = row[0].removeprefix("\ufeff")
    start = find_start(text_rows, fields)

    if start.skip_rows:
        table.flags.append(Flag("--skip-rows", str(start.skip_rows)))
    if table.format in ("csv", "xlsx"):
        table.flags.append(Flag("--header", "yes" if start.has_header else "no"))
    if start.has_header and start.skip_rows < len(text_rows):
        header_row = text_rows[start.skip_rows]
        table.header = header_row[: width_of(header_row)]

    header_rows = 1 if start.has_header else 0
    rows_above = min(start.skip_rows + header_rows, top.size)
    table.sample = filled_rows(text_rows[rows_above:])
    if top.size:
        rejected = [dropped for dropped in top.rejected if dropped.offset > rows_above]
        first_block = RowBlock(rows_above + 1, top.rows[rows_above:], rejected)
        table.blocks = chain([first_block], table.blocks)


def _take_top_rows(blocks: Iterator[Block], source: ByteSource, rows_to_skip: int) -> RowBlock:
    """Take blocks until they hold two rows that are neither blank nor skipped, and join them into one block."""
    rows: list[list[object]] = []
    rejected: list[DroppedRecord] = []
    for block in blocks:
        assert isinstance(block, RowBlock)  # text is not taken as rectangular before its header is known
        rows += block.rows
        rejected += block.rejected
        rows_needed = 1 if source.is_live else 2  # from a pipe, the second may be long in coming
        filled_count = sum(map(any, rows[rows_to_skip:]))
        if filled_count >= rows_needed:
            break
    return RowBlock(1, rows, rejected)
