"""A file as a header and blocks of rows, whichever of the table formats it has."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import PurePath

from streamfim.events.columns import Block, RowBlock
from streamfim.events.files.delimited import TextTable, find_delimiter
from streamfim.events.files.heading import Heading
from streamfim.events.files.streams import ASK_ENCODING, Source
from streamfim.events.files.typed import Parquet, Sheet
from streamfim.events.plan import Flag, sample_of
from streamfim.events.shapes import Sample, width_of
from streamfim.model.errors import InputError
from streamfim.model.fields import Fields

_PACKED = {".gz", ".bz2", ".xz", ".zst"}
_MAGIC = {b"PAR1\x15": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}
_SUFFIXES = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".basket": "basket",
    ".parquet": "parquet",
}
_SAMPLE_ROWS = 300


def suffix_of(name: str) -> str:
    path = PurePath(name.lower())
    return PurePath(path.stem).suffix if path.suffix in _PACKED else path.suffix


def binary_format(head: bytes) -> str | None:
    return next((format for magic, format in _MAGIC.items() if head.startswith(magic)), None)


def text_format(head: bytes, suffix: str) -> str:
    if head[:200].count(b"\0") > len(head[:200]) // 4 or head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(f"it is not UTF-8 text; {ASK_ENCODING}")
    if re.match(rb"\s*(\[\s*([\[{]|[\r\n])|\{\s*[\r\n]\s*\")", head):
        return "json"
    if re.match(rb'\s*(\{\s*["}]|\[\s*("|\]|\d+\s*,|\d+\]\s*[\r\n]))', head):
        return "jsonl"
    return _SUFFIXES.get(suffix, "csv")


@dataclass
class Table:
    blocks: Iterator[Block]
    flags: list[Flag]
    header: list[str] = field(default_factory=list)
    sample: Sample = ()  # the first rows below the header that are not blank
    start: int = 1  # the number of the first row below the header
    rows: int | None = None  # where known beforehand
    text: TextTable | None = None


FindHeading = Callable[[Sample, Fields], Heading]


def parquet_table(source: Source) -> Table:
    file = Parquet(source.seekable())
    table = Table(file.blocks(), [("--format", "parquet")], file.header, rows=file.rows)
    if first := next(table.blocks, None):
        table.sample, table.blocks = sample_of(first, len(file.header)), chain([first], table.blocks)
    return table


def sheet_table(source: Source, fields: Fields, find_heading: FindHeading) -> Table:
    sheet = Sheet(source.seekable(), fields.sheet)
    flags = [("--format", "xlsx"), *([("--sheet", sheet.name)] if sheet.name else [])]
    return _below_heading(Table(sheet.blocks(), flags, rows=sheet.rows), fields, find_heading)


def text_table(
    runs: Iterator[bytes], head: bytes, format: str, suffix: str, fields: Fields, find_heading: FindHeading
) -> Table:
    delimiter = fields.delimiter or {"basket": ",", "fimi": " "}.get(format) or find_delimiter(head, suffix)
    if format == "csv" and delimiter == " " and not (fields.delimiter or fields.format):
        format = "fimi"
    text = TextTable(format, delimiter)
    flags = [("--format", format), *([("--delimiter", delimiter)] if format == "csv" else [])]
    table = _below_heading(
        Table(text.blocks(runs), flags, text=text), fields, find_heading if format == "csv" else _as_told
    )
    text.rectangular = format == "csv" and bool(table.header)
    return table


def _as_told(rows: Sample, fields: Fields) -> Heading:
    return Heading(fields.skip_rows or 0, fields.header == "yes")


def _below_heading(table: Table, fields: Fields, find_heading: FindHeading) -> Table:
    """Take the title and the header off the first rows."""
    rows: list[list[object]] = []
    rejected = []
    for block in table.blocks:
        assert isinstance(block, RowBlock)  # text is not taken as rectangular before its header is known
        rows += block.rows
        rejected += block.rejected
        if any(map(any, rows[fields.skip_rows or 0 :])):
            break
    top = RowBlock(1, rows).head((fields.skip_rows or 0) + _SAMPLE_ROWS)
    heading = find_heading(top, fields)
    taken = min(heading.skip_rows + heading.has_header, len(rows))
    if heading.has_header and heading.skip_rows < len(top):
        table.header = top[heading.skip_rows][: width_of(top[heading.skip_rows])]
    if heading.skip_rows:
        table.flags.append(("--skip-rows", str(heading.skip_rows)))
    if table.flags[0][1] in ("csv", "xlsx"):
        table.flags.append(("--header", "yes" if heading.has_header else "no"))
    table.start = taken + 1
    table.sample = [row for row in top[taken:] if any(row)]
    if rows:
        first = RowBlock(table.start, rows[taken:], [note for note in rejected if note.offset > taken])
        table.blocks = chain([first], table.blocks)
    return table
