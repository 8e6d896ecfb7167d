"""Opens a file or a pipe of orders as batches of events, and says which flags it is read with."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from streamfim.config.fields import NONE, Fields
from streamfim.core.errors import InputError
from streamfim.core.events import Batch, Decode
from streamfim.core.text import printable
from streamfim.events.columns import Block
from streamfim.events.files.delimited import orange_items
from streamfim.events.files.errors import naming_file_in_errors
from streamfim.events.files.json_layout import JsonLayout
from streamfim.events.files.opening import FileTable, open_contents
from streamfim.events.files.records import checked_for_misspelt_fields
from streamfim.events.files.resuming import ResumePoint
from streamfim.events.files.source import REWRITTEN, ByteSource
from streamfim.events.files.table_start import find_table_start
from streamfim.events.last_check import LineColumns, checked_lines
from streamfim.events.tables.headers import recognise_columns
from streamfim.events.tables.heuristics import TextRow, filled_rows, looks_one_hot
from streamfim.events.tables.inference import infer_roles
from streamfim.events.tables.reader import TableReader
from streamfim.events.tables.roles import ColumnRoles, Flag, as_command_line

_ONE_HOT_CHECK_ROWS = 20
_LINE_FORMATS = ("csv", "fimi", "basket", "jsonl")
_DATE_ORDER_FLAG = "--date-order"


class Input:
    """One open file or pipe, whose events can be read once. `open_input` makes it.

    `description` is a line for the user, with the flags that the input is read with, whether given or detected.
    `advice` names flags that fit it, if those that were given lead to no items.

    `resume_point` is where a later read can go on once the file has grown. It is known when the batches are exhausted,
    and lies before a last row that may be half written. It stays None for an input that can only be read from its
    start: anything but a plain file of lines, and a file so short that more rows could still change its layout.
    """

    def __init__(
        self,
        source: ByteSource,
        name: str,
        fields: Fields,
        decoder: Callable[[Fields], Decode],
        resume: ResumePoint | None,
    ) -> None:
        self.resume_point: ResumePoint | None = None
        self.advice = ""
        self._source = source
        self._name = name
        self._table: FileTable | None = None
        self._table_reader: TableReader | None = None
        self._rows_read = resume.offset - 1 if resume else 0
        if resume:
            fields = replace(fields, date_order=fields.date_order or dict(resume.flags).get(_DATE_ORDER_FLAG))

        contents = open_contents(source, fields, find_table_start, resume)
        self._row_count = contents.row_count
        self._head_end = source.position  # nothing beyond this has a say in the format or the layout
        self._can_resume = contents.format in _LINE_FORMATS and source.can_resume(fields.encoding)
        if resume and not self._can_resume:
            raise InputError(REWRITTEN)

        flags = [Flag("--format", contents.format)]
        is_whole = (
            source.size is not None and not resume
        )  # what a pipe or an append brings may be too little to judge by
        if isinstance(contents, FileTable):
            self._table = contents
            self._batches, self._table_reader, roles = _read_table(contents, source, fields)
            self._can_resume &= not roles.fills_down
            flags += [*contents.flags, *self._table_reader.flags()]
            lines = LineColumns.of(roles)
        else:
            layout = contents.layout or JsonLayout(fields, [])
            self.advice = layout.advice
            self._batches = contents.read(decoder)
            if is_whole:
                self._batches = checked_for_misspelt_fields(self._batches, fields)
            flags += [Flag("--decoder", fields.decoder), *layout.flags]
            if fields.preset:
                flags.append(Flag("--preset", fields.preset))
            found = layout.fields
            lines = LineColumns(list(found.id_field), found.items_field or "items") if layout.holds_lines else None
        if lines and not source.is_live and not resume:
            self._batches = checked_lines(self._batches, lines, fields)
        if fields.encoding:
            flags.append(Flag("--encoding", fields.encoding))
        self.description = printable(f"{name}: read with {as_command_line(flags)}")

    def batches(self) -> Iterator[Batch]:
        """Yield the events in batches, blocking while a pipe is quiet.

        A bad row is rejected within its batch. Raises InputError for a fault of the file as a whole.
        """
        with naming_file_in_errors(self._name):
            for batch in self._batches:
                self._rows_read = batch.end - 1
                yield batch
            self.resume_point = self._find_resume_point()

    def progress(self) -> float | None:
        """Return the share of the input that has been read, or None if its size is unknown."""
        if self._row_count:
            return min(1.0, self._rows_read / self._row_count)
        return self._source.progress()

    @property
    def last_row_open(self) -> bool:
        """Whether the last row may be half written. Known once the batches are exhausted."""
        return self._source.last_line_open or (self._table is not None and self._table.cut_short)

    def _find_resume_point(self) -> ResumePoint | None:
        if not self._can_resume or self._source.position <= self._head_end:
            return None
        parser = self._table.parser if self._table else None
        byte = self._source.end_of_whole_lines(parser.lines_in_open_row if parser else 0)
        if byte <= self._head_end:
            return None
        whole_rows = self._rows_read - 1 if self.last_row_open else self._rows_read
        flags = self._table_reader.flags() if self._table_reader else ()
        learnt_flags = tuple((flag.name, flag.value) for flag in flags if flag.name == _DATE_ORDER_FLAG)
        return ResumePoint(byte, whole_rows + 1, learnt_flags)


@contextmanager
def open_input(
    source: Path | BinaryIO,
    fields: Fields,
    decoder: Callable[[Fields], Decode],
    *,
    name: str | None = None,
    byte_limit: int | None = None,
    resume: ResumePoint | None = None,
) -> Iterator[Input]:
    """Open a file or a stream of orders, and work out its format and layout. A stream is left open afterwards.

    `decoder` builds the function that reads records, and is not called for a table. `name` is what messages call the
    input, and its ending hints at the format. `byte_limit` makes a growing file end at that size.

    `resume` is the `resume_point` of an earlier read of this file, which has only grown since. Just the file's head and
    the rows from that point on are read, and those rows give the same offsets and events as in a read of the whole.

    Blocks until the first line has come. Raises InputError if the input cannot be read, or can be read in several
    ways. The message then names the flag that settles it.
    """
    if not name:
        name = str(source) if isinstance(source, Path) else "standard input"
    with ExitStack() as stack:
        with naming_file_in_errors(name):
            opened = Input(ByteSource(source, name, byte_limit, stack), name, fields, decoder, resume)
        yield opened


class _TableEvents(NamedTuple):
    """The events of a table, and the reader that makes them."""

    batches: Iterator[Batch]
    reader: TableReader
    roles: ColumnRoles


def _read_table(table: FileTable, source: ByteSource, fields: Fields) -> _TableEvents:
    """Infer the roles of a table's columns now, and read its rows when the batches are asked for."""
    if table.format in ("fimi", "basket"):
        fields = replace(fields, layout=fields.layout or "baskets", item_separator=NONE)
    if not table.header and not table.sample and not source.is_live:
        fields = Fields()  # an empty file lacks the columns that the flags name, and that is no fault
    if table.format == "arff" and not fields.layout and not fields.items_field:
        is_one_hot = looks_one_hot(table.header, table.sample)
        has_lines = recognise_columns(table.header).keys() >= {"order", "item"}
        fields = fields if is_one_hot or has_lines else replace(fields, layout="table")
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
    return _TableEvents(batches, reader, roles)


def _refuse_missed_one_hot_header(first_row: TextRow, blocks: Iterator[Block]) -> Iterator[Block]:
    """Yield the same blocks, but raise InputError if the second shows that the first row was a one-hot header.

    A line that comes down a pipe by itself is taken for a basket, without waiting for the next.
    """
    for position, block in enumerate(blocks):
        if position == 1 and looks_one_hot(first_row, filled_rows(block.head(_ONE_HOT_CHECK_ROWS))):
            raise InputError("the first line, read as a basket, heads a one-hot table; give --layout onehot")
        yield block
