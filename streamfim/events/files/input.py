"""Opening an input: telling its format and layout, and saying how it is read."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from streamfim.events.files import records, tables
from streamfim.events.files.delimited import orange_items
from streamfim.events.files.heading import find_heading
from streamfim.events.files.streams import PIECE_BYTES, Source, whole
from streamfim.events.files.tables import FindHeading, Table
from streamfim.events.layouts import TableReader
from streamfim.events.plan import Flag, make_plan
from streamfim.model.errors import InputError
from streamfim.model.events import Batch, Decode, Records
from streamfim.model.fields import Fields
from streamfim.model.text import printable

_SPELT_OUT = {"\t": "tab", " ": "space"}


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Name the file in whatever goes wrong with it."""
    try:
        yield
    except InputError as error:
        raise InputError(printable(f"{name}: {error}")) from None
    except OSError as error:
        raise InputError(printable(f"{name}: {error.strerror or error}")) from None


def read_contents(
    source: Source, name: str, fields: Fields, find_heading: FindHeading
) -> Table | tuple[str, Iterator[Records]]:
    """A table, or else the format and the records that a decoder must read."""
    suffix = tables.suffix_of(name)
    format = fields.format or ("jsonl" if fields.decoder != "json" else tables.binary_format(source.head))
    if format == "parquet":
        return tables.parquet_table(source)
    if format == "xlsx":
        return tables.sheet_table(source, fields, find_heading)
    text = source.text(fields.encoding)
    head = next(text)
    # A pipe's first piece may be less than a line.
    while (
        not (b"\n" in head.lstrip() or b"\r" in head.lstrip() or len(head) > PIECE_BYTES)
        and (more := next(text, None)) is not None
    ):
        head += more
    text = chain([head], text)
    format = format or tables.text_format(head, suffix)
    if format == "json":
        return format, records.array_records(whole(text), fields)
    if format == "jsonl":
        return format, records.line_records(source.lines(text), fields)
    return tables.text_table(source.lines(text), head, format, suffix, fields, find_heading)


class Input:
    """One file or pipe, read once."""

    def __init__(
        self, source: Source, name: str, fields: Fields, decoder: Callable[[Fields], Decode]
    ) -> None:
        self._source = source
        self._name = name
        self._table: Table | None = None
        self._end = 1
        contents = read_contents(source, name, fields, find_heading)
        if isinstance(contents, Table):
            self._table = contents
            flags, self._batches = self._read_table(contents, fields)
        else:
            flags = [("--format", contents[0]), ("--decoder", fields.decoder)]
            self._batches = self._decode(contents[1], decoder(fields), fields)
        if fields.encoding:
            flags.append(("--encoding", fields.encoding))
        spelt = " ".join(f"{flag} {shlex.quote(_SPELT_OUT.get(value, value))}" for flag, value in flags)
        self.description = printable(f"{name}: read with {spelt}")

    def _read_table(self, table: Table, fields: Fields) -> tuple[list[Flag], Iterator[Batch]]:
        format = table.flags[0][1]
        if format in ("fimi", "basket"):
            fields = replace(fields, layout=fields.layout or "baskets", item_separator="none")
        if not table.header and not table.sample:
            fields = (
                Fields()
            )  # an empty file has none of the columns that the flags name, and that is no fault
        plan = make_plan(table.header, table.sample, fields)
        reader = TableReader(plan, fields, orange_items if format == "basket" else None)
        blocks = reader.look_ahead(table.blocks)
        return [*table.flags, *reader.flags()], map(reader.batch, blocks)

    def _decode(self, runs: Iterator[Records], decode: Decode, fields: Fields) -> Iterator[Batch]:
        for number, batch in enumerate(map(decode, runs)):
            if number == 0 and self._source.size is not None:
                records.check_named_fields(batch, fields)
            yield batch

    def batches(self) -> Iterator[Batch]:
        """Blocks while a pipe is quiet. Raises InputError for a fault of the file as a whole."""
        with blaming(self._name):
            for batch in self._batches:
                self._end = batch.end
                yield batch

    def progress(self) -> float | None:
        """The share that has been read, where the size is known."""
        if self._table and self._table.rows:
            return min(1.0, (self._end - 1) / self._table.rows)
        return self._source.progress()

    @property
    def last_row_open(self) -> bool:
        """Whether the last row may be half written. Known once the batches are exhausted."""
        return self._source.last_line_open or bool(
            self._table and self._table.text and self._table.text.cut_short
        )


@contextmanager
def open_input(
    source: Path | BinaryIO,
    fields: Fields,
    decoder: Callable[[Fields], Decode],
    *,
    name: str | None = None,
    byte_limit: int | None = None,
) -> Iterator[Input]:
    """Blocks until the first line has come. Raises InputError, with the flag that settles it, where in doubt.

    `name` is what messages call the input, and its ending hints at the format. A stream is left open.
    """
    name = name or (str(source) if isinstance(source, Path) else "standard input")
    with ExitStack() as stack:
        with blaming(name):
            opened = Input(Source(source, byte_limit, stack), name, fields, decoder)
        yield opened
