"""Opens a file or a pipe of orders as batches of events, and says which flags it is read with."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from streamfim.config.fields import NONE, Fields
from streamfim.core.errors import InputError
from streamfim.core.events import Batch, Decode, Records
from streamfim.core.text import printable
from streamfim.events.columns import Block
from streamfim.events.files.delimited import orange_items
from streamfim.events.files.errors import naming_file_in_errors
from streamfim.events.files.opening import FileTable, open_contents
from streamfim.events.files.records import refuse_misspelt_fields
from streamfim.events.files.source import ByteSource
from streamfim.events.files.table_start import find_table_start
from streamfim.events.tables.heuristics import TextRow, filled_rows, looks_one_hot
from streamfim.events.tables.inference import infer_roles
from streamfim.events.tables.reader import TableReader
from streamfim.events.tables.roles import Flag

_WHITE_SPACE_NAMES = {"\t": "tab", " ": "space"}
_ONE_HOT_CHECK_ROWS = 20


class Input:
    """One open file or pipe, whose events can be read once. `open_input` makes it.

    `description` is a line for the user, with the flags that the input is read with, whether given or detected.
    """

    def __init__(self, source: ByteSource, name: str, fields: Fields, decoder: Callable[[Fields], Decode]) -> None:
        self._source = source
        self._name = name
        self._table: FileTable | None = None
        self._rows_read = 0

        contents = open_contents(source, fields, find_table_start)
        flags = [Flag("--format", contents.format)]
        if isinstance(contents, FileTable):
            self._table = contents
            table_events = _read_table(contents, source, fields)
            self._batches = table_events.batches
            flags += table_events.flags
        else:
            self._batches = _decode_records(contents.records, decoder(fields), source, fields)
            flags.append(Flag("--decoder", fields.decoder))
        if fields.encoding:
            flags.append(Flag("--encoding", fields.encoding))
        self.description = printable(f"{name}: read with {_as_command_line(flags)}")

    def batches(self) -> Iterator[Batch]:
        """Yield the events in batches, blocking while a pipe is quiet.

        A bad row is rejected within its batch. Raises InputError for a fault of the file as a whole.
        """
        with naming_file_in_errors(self._name):
            for batch in self._batches:
                self._rows_read = batch.end - 1
                yield batch

    def progress(self) -> float | None:
        """Return the share of the input that has been read, or None if its size is unknown."""
        if self._table and self._table.row_count:
            return min(1.0, self._rows_read / self._table.row_count)
        return self._source.progress()

    @property
    def last_row_open(self) -> bool:
        """Whether the last row may be half written. Known once the batches are exhausted."""
        return self._source.last_line_open or (self._table is not None and self._table.cut_short)


@contextmanager
def open_input(
    source: Path | BinaryIO,
    fields: Fields,
    decoder: Callable[[Fields], Decode],
    *,
    name: str | None = None,
    byte_limit: int | None = None,
) -> Iterator[Input]:
    """Open a file or a stream of orders, and work out its format and layout. A stream is left open afterwards.

    `decoder` builds the function that reads records, and is not called for a table. `name` is what messages call the
    input, and its ending hints at the format. `byte_limit` makes a growing file end at that size.

    Blocks until the first line has come. Raises InputError if the input cannot be read, or can be read in several
    ways. The message then names the flag that settles it.
    """
    if not name:
        name = str(source) if isinstance(source, Path) else "standard input"
    with ExitStack() as stack:
        with naming_file_in_errors(name):
            opened = Input(ByteSource(source, name, byte_limit, stack), name, fields, decoder)
        yield opened


class _TableEvents(NamedTuple):
    """The events of a table, and the flags that they are read with."""

    batches: Iterator[Batch]
    flags: list[Flag]


def _read_table(table: FileTable, source: ByteSource, fields: Fields) -> _TableEvents:
    """Infer the roles of a table's columns now, and read its rows when the batches are asked for."""
    if table.format in ("fimi", "basket"):
        fields = replace(fields, layout=fields.layout or "baskets", item_separator=NONE)
    if not table.header and not table.sample and not source.is_live:
        fields = Fields()  # an empty file lacks the columns that the flags name, and that is no fault
    roles = infer_roles(table.header, table.sample, fields)
    read_items = orange_items if table.format == "basket" else None
    reader = TableReader(roles, fields, read_items)

    blocks = table.blocks
    guessed_from_one_line = len(table.sample) == 1 and not (table.header or fields.layout or fields.header)
    if guessed_from_one_line:
        blocks = _refuse_missed_one_hot_header(table.sample[0], blocks)
    blocks = reader.resolve_date_order(blocks, source.timeout)
    first_blocks = list(islice(blocks, 1))  # taken now, because its dates may add `--date-order` to the flags
    batches = map(reader.read, chain(first_blocks, blocks))
    return _TableEvents(batches, [*table.flags, *reader.flags()])


def _refuse_missed_one_hot_header(first_row: TextRow, blocks: Iterator[Block]) -> Iterator[Block]:
    """Yield the same blocks, but raise InputError if the second shows that the first row was a one-hot header.

    A line that comes down a pipe by itself is taken for a basket, without waiting for the next.
    """
    for position, block in enumerate(blocks):
        if position == 1 and looks_one_hot(first_row, filled_rows(block.head(_ONE_HOT_CHECK_ROWS))):
            raise InputError("the first line, read as a basket, heads a one-hot table; give --layout onehot")
        yield block


def _decode_records(records: Iterator[Records], decode: Decode, source: ByteSource, fields: Fields) -> Iterator[Batch]:
    is_regular_file = source.size is not None  # the first batch from a pipe may be too small to judge by
    for position, batch in enumerate(map(decode, records)):
        if position == 0 and is_regular_file:
            refuse_misspelt_fields(batch, fields)
        yield batch


def _as_command_line(flags: list[Flag]) -> str:
    words = []
    for flag in flags:
        value = _WHITE_SPACE_NAMES.get(flag.value, flag.value)
        words += [flag.name, shlex.quote(value)]
    return " ".join(words)
