"""Opening an input: telling its format and layout, and saying how it is read."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from streamfim.config.fields import NONE, Fields
from streamfim.core.errors import InputError
from streamfim.core.events import Batch, Decode, Records
from streamfim.core.text import printable
from streamfim.events.files.contents import FileTable, read_contents
from streamfim.events.files.delimited import orange_items
from streamfim.events.files.heading import find_heading
from streamfim.events.files.records import check_named_fields
from streamfim.events.files.streams import Source
from streamfim.events.tables import shapes
from streamfim.events.tables.columns import Block
from streamfim.events.tables.layouts import TableReader
from streamfim.events.tables.plan import Flag
from streamfim.events.tables.planning import make_plan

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


def _unless_one_hot(first: shapes.Row, blocks: Iterator[Block]) -> Iterator[Block]:
    """A line that came down a pipe by itself was taken for a basket. The next may show it to be a header."""
    yield from islice(blocks, 1)
    for block in islice(blocks, 1):
        if shapes.looks_one_hot(first, [row for row in block.head(20) if any(row)]):
            raise InputError("the first line, read as a basket, heads a one-hot table; give --layout onehot")
        yield block
    yield from blocks


class Input:
    """One file or pipe, read once."""

    def __init__(self, source: Source, name: str, fields: Fields, decoder: Callable[[Fields], Decode]) -> None:
        self._source = source
        self._name = name
        self._table: FileTable | None = None
        self._end = 1
        contents = read_contents(source, fields, find_heading)
        if isinstance(contents, FileTable):
            self._table = contents
            flags, self._batches = self._read_table(contents, fields)
        else:
            flags = [("--decoder", fields.decoder)]
            self._batches = self._decode(contents.records, decoder(fields), fields)
        flags.insert(0, ("--format", contents.format))
        if fields.encoding:
            flags.append(("--encoding", fields.encoding))
        spelt = " ".join(f"{flag} {shlex.quote(_SPELT_OUT.get(value, value))}" for flag, value in flags)
        self.description = printable(f"{name}: read with {spelt}")

    def _read_table(self, table: FileTable, fields: Fields) -> tuple[list[Flag], Iterator[Batch]]:
        if table.format in ("fimi", "basket"):
            fields = replace(fields, layout=fields.layout or "baskets", item_separator=NONE)
        if not table.header and not table.sample and not self._source.is_live:
            fields = Fields()  # an empty file lacks the columns that the flags name, and that is no fault
        plan = make_plan(table.header, table.sample, fields)
        reader = TableReader(plan, fields, orange_items if table.format == "basket" else None)
        blocks = table.blocks
        if len(table.sample) == 1 and not (table.header or fields.layout or fields.header):
            blocks = _unless_one_hot(table.sample[0], blocks)
        blocks = reader.settled(blocks, self._source.hurried)
        first = list(islice(blocks, 1))  # its dates may settle a flag
        return [*table.flags, *reader.flags()], map(reader.batch, chain(first, blocks))

    def _decode(self, runs: Iterator[Records], decode: Decode, fields: Fields) -> Iterator[Batch]:
        for number, batch in enumerate(map(decode, runs)):
            if number == 0 and self._source.size is not None:
                check_named_fields(batch, fields)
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
        return self._source.last_line_open or bool(self._table and self._table.text and self._table.text.cut_short)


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
            opened = Input(Source(source, name, byte_limit, stack), name, fields, decoder)
        yield opened
