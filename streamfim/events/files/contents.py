"""Telling a file's format, and opening it as a table or as records for a decoder."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.core.events import Records
from streamfim.events.files.delimited import TextTable, find_delimiter
from streamfim.events.files.heading import Heading
from streamfim.events.files.records import array_records, line_records
from streamfim.events.files.streams import ASK_ENCODING, Source, Text, whole
from streamfim.events.files.typed import Parquet, Sheet
from streamfim.events.tables.columns import Block, RowBlock
from streamfim.events.tables.plan import Flag
from streamfim.events.tables.planning import SAMPLE_ROWS, sample_of
from streamfim.events.tables.shapes import Sample, width_of

_DELIMITERS = {"basket": ",", "fimi": " "}
_MAGIC = {b"PAR1\x15": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}
_SUFFIXES = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".basket": "basket", ".parquet": "parquet"}


def _binary_format(head: bytes) -> str | None:
    return next((format for magic, format in _MAGIC.items() if head.startswith(magic)), None)


def _text_format(head: bytes, suffix: str) -> str:
    if head[:200].count(b"\0") > len(head[:200]) // 4 or head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(f"it is not UTF-8 text; {ASK_ENCODING}")
    if re.match(rb"\s*(\[\s*([\[{]|[\r\n])|\{\s*[\r\n]\s*\")", head):
        return "json"
    if re.match(rb'\s*(\{\s*["}]|\[\s*("|\]|\d+\s*,|\d+\]\s*[\r\n]))', head):
        return "jsonl"
    if re.search(rb'[\r\n]\[\s*[\r\n]\s*[\[{]\s*"', head[:1_000]):  # an array below a comment, which is then named
        return "json"
    if re.search(rb'[\r\n] *\{ *"[^"\r\n]*" *:', head[:10_000]):  # only the first line is broken
        return "jsonl"
    return _SUFFIXES.get(suffix, "csv")


@dataclass
class FileTable:
    format: str
    blocks: Iterator[Block]
    flags: list[Flag] = field(default_factory=list)
    header: list[str] = field(default_factory=list)
    sample: Sample = ()  # the first rows below the header that are not blank
    rows: int | None = None  # where known beforehand
    text: TextTable | None = None


class Documents(NamedTuple):
    format: str
    records: Iterator[Records]


FindHeading = Callable[[Sample, Fields], Heading]


def _parquet_table(source: Source) -> FileTable:
    file = Parquet(source.seekable())
    table = FileTable("parquet", file.blocks(), header=file.header, rows=file.rows)
    if first := next(table.blocks, None):
        table.sample, table.blocks = sample_of(first, len(file.header)), chain([first], table.blocks)
    return table


def _sheet_table(source: Source, fields: Fields, find_heading: FindHeading) -> FileTable:
    sheet = Sheet(source.seekable(), fields.sheet)
    table = FileTable("xlsx", sheet.blocks(), [("--sheet", sheet.name)] if sheet.name else [], rows=sheet.rows)
    return _below_heading(table, source, fields, find_heading)


def _text_table(source: Source, text: Text, format: str, fields: Fields, find_heading: FindHeading) -> FileTable:
    delimiter = fields.delimiter or _DELIMITERS.get(format) or find_delimiter(text.head, source.suffix)
    if format == "csv" and delimiter == " " and not (fields.delimiter or fields.format):
        format = "fimi"
    parser = TextTable(format, delimiter)
    table = FileTable(format, parser.blocks(source.lines(text.pieces)), text=parser)
    if format != "csv":
        return _below_heading(table, source, fields, _as_told)
    table.flags.append(("--delimiter", delimiter))
    _below_heading(table, source, fields, find_heading)
    parser.rectangular = bool(table.header)
    return table


def _as_told(rows: Sample, fields: Fields) -> Heading:
    return Heading(fields.skip_rows or 0, fields.header == "yes")


def _below_heading(table: FileTable, source: Source, fields: Fields, find_heading: FindHeading) -> FileTable:
    """Take the title and the header off the first rows."""
    rows: list[list[object]] = []
    rejected = []
    for block in table.blocks:
        assert isinstance(block, RowBlock)  # text is not taken as rectangular before its header is known
        rows += block.rows
        rejected += block.rejected
        # One row is enough only where the next may be long in coming.
        filled = sum(map(any, rows[fields.skip_rows or 0 :]))
        if filled >= (1 if source.is_live else 2):
            break
    top = RowBlock(1, rows).head((fields.skip_rows or 0) + SAMPLE_ROWS)
    heading = find_heading(top, fields)
    taken = min(heading.skip_rows + heading.has_header, len(rows))
    if heading.has_header and heading.skip_rows < len(top):
        table.header = top[heading.skip_rows][: width_of(top[heading.skip_rows])]
    if heading.skip_rows:
        table.flags.append(("--skip-rows", str(heading.skip_rows)))
    if table.format in ("csv", "xlsx"):
        table.flags.append(("--header", "yes" if heading.has_header else "no"))
    table.sample = [row for row in top[taken:] if any(row)]
    if rows:
        first = RowBlock(taken + 1, rows[taken:], [note for note in rejected if note.offset > taken])
        table.blocks = chain([first], table.blocks)
    return table


def read_contents(source: Source, fields: Fields, find_heading: FindHeading) -> FileTable | Documents:
    format = fields.format or ("jsonl" if fields.decoder != "json" else _binary_format(source.head))
    if format == "parquet":
        return _parquet_table(source)
    if format == "xlsx":
        return _sheet_table(source, fields, find_heading)
    text = source.text(fields.encoding)
    format = format or _text_format(text.head, source.suffix)
    if format == "json":
        return Documents(format, array_records(whole(text.pieces), fields))
    if format == "jsonl":
        return Documents(format, line_records(source.lines(text.pieces), fields))
    return _text_table(source, text, format, fields, find_heading)
