"""Committing the rows of a file that its content in the store still lacks.

A last row that may be half written is committed alone, with the cursor before it kept as `settled`. If the file then
grows, that row is taken back and read again.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace as with_fields

from msgspec.structs import replace

from streamfim.analysis.config import MiningConfig
from streamfim.core.errors import InputError
from streamfim.core.events import Batch
from streamfim.core.times import FOREVER
from streamfim.events.files import Input, ResumePoint, open_input
from streamfim.formats.state import Cursor, StoredResumePoint
from streamfim.ingest.files.batches import with_first_two_joined
from streamfim.ingest.files.hashed_file import HashedFile
from streamfim.ingest.files.known import Content
from streamfim.ingest.files.report import FileReport
from streamfim.ingest.writer import Writer
from streamfim.runtime.context import Context
from streamfim.store.stream import FencedError

_RESUME_STEP_BYTES = 2**14  # parsing this much again costs less than storing a new resume point


class UnreadableError(InputError):
    """A file cannot be read as it is. It may be half written."""


@contextmanager
def as_unreadable() -> Iterator[None]:
    """Turn an InputError within the context into an UnreadableError."""
    try:
        yield
    except InputError as error:
        raise UnreadableError(str(error)) from None


@contextmanager
def open_rows(
    file: HashedFile, label: str, config: MiningConfig, is_later: bool = False, resume: ResumePoint | None = None
) -> Iterator[Input]:
    """Open the bytes that were hashed. In a later content, an order without any purchase empties the earlier one."""
    fields, decoder = config.registry.for_files(with_fields(config.fields, emits_deletes=is_later))
    with ExitStack() as stack:
        with as_unreadable():
            path = file.path_for_reading()
            opening = open_input(path, fields, decoder, name=label, byte_limit=file.stat.size, resume=resume)
            opened = stack.enter_context(opening)
        yield opened


class RowCommitter:
    """Brings one content up to one state of its file.

    Its methods raise FencedError if another worker writes to the content, FileChangedError if the file is rewritten
    meanwhile, UnreadableError, and whatever `Writer.commit` raises.
    """

    def __init__(self, content: Content, file: HashedFile, report: FileReport, context: Context) -> None:
        self._writer = Writer(content.partition, context)
        self._content = content
        self._file = file
        self._report = report
        self._context = context
        if self._writer.cursor != content.cursor:
            raise FencedError

    def commit_new_rows(self, config: MiningConfig, opened: Input | None) -> Cursor:
        """Commit the rows that the store lacks, until the worker is stopped, and return the cursor after them.

        The file is opened unless it is given as `opened` from its start.
        """
        writer = self._writer
        size = self._file.stat.size
        if self._content.size > size:
            return writer.cursor
        if writer.cursor.size < size:
            self._record_growth()
        writer.resume()
        if not writer.cursor.lag:
            return writer.cursor
        is_later = self._content.origin.content > 0
        opening = open_rows(self._file, self._report.label, config, is_later, self._resume_point())
        with nullcontext(opened) if opened else opening as rows:
            self._report.begin(rows.description)
            self._commit_batches(rows)
            self._store_resume_point(rows.resume_point)
        return writer.cursor

    def _record_growth(self) -> None:
        """Store the file's new size and digest, and take back a last row that may have been half written."""
        writer = self._writer
        file = self._file
        cursor = writer.cursor
        taken_back = []
        if cursor.settled:
            taken_back = [chunk for chunk in writer.partition.state().chunks if chunk.start >= cursor.settled.covered]
            step = 1 if taken_back else 0
            revisions = {"revision": cursor.revision + step, "reopened": cursor.reopened + step}
            cursor = replace(cursor.settled, resume=cursor.resume, **revisions)
        identity = {"size": file.stat.size, "digest": file.digest(), "head": file.head(), "inode": file.stat.inode}
        file.check_intact()
        if not writer.compare_and_set(replace(cursor, lag=1, **identity), drop=taken_back):
            raise FencedError

    def _resume_point(self) -> ResumePoint | None:
        cursor = self._writer.cursor
        if cursor.resume is None or cursor.resume.offset > cursor.position:
            return None
        return ResumePoint(cursor.resume.byte, cursor.resume.offset, cursor.resume.flags)

    def _store_resume_point(self, point: ResumePoint | None) -> None:
        stored = self._resume_point()
        if point is None or (stored and point.byte < stored.byte + _RESUME_STEP_BYTES):
            return
        if not self._writer.compare_and_set(replace(self._writer.cursor, resume=StoredResumePoint(*point))):
            raise FencedError

    def _commit_batches(self, opened: Input) -> None:
        """Each batch is held until the next has been read, because only then is it known not to hold the last row."""
        writer = self._writer
        held: Batch | None = None
        for batch in _batches_of(opened):
            if held and held.end > writer.cursor.position:
                share_read = opened.progress() or 1.0
                self._report.show_progress(share_read)
                estimated_end = round(batch.end / share_read)
                self._commit(held, lag=max(1, estimated_end - held.end))
            if self._context.stopping.is_set():
                return
            held = batch

        last = held or Batch.empty(writer.cursor.position)
        has_one_row = last.end == 2  # the rows that follow may show it to be a header
        last_row_may_change = opened.last_row_open or has_one_row
        if last_row_may_change and last.end > writer.cursor.position:
            self._commit(last.between(0, last.end - 1), lag=1)
            self._commit_unsettled_row(last)
        else:
            self._commit(last, lag=0)

    def _commit_unsettled_row(self, batch: Batch) -> None:
        """Commit the batch's last row, the only one not yet stored, so that it can be taken back."""
        committed = self._commit(batch, lag=0, settled=self._writer.cursor)
        if self._writer.cursor.accepted:  # half a row is no sign of wrong flags, so it must not fail --until-end
            self._context.outcomes["rejected"] -= len(committed.rejected)

    def _commit(self, batch: Batch, lag: int, settled: Cursor | None = None) -> Batch:
        """Commit the batch's rows from the cursor's position on, and return them."""
        position = self._writer.cursor.position
        if batch.end > position:
            new_rows = batch.between(position, FOREVER).with_times(self._context.clock.now_ms())
        else:
            new_rows = Batch.empty(position)
        self._file.check_intact()
        self._writer.commit_or_restart(new_rows, lag, settled)
        self._report.add(new_rows)
        return new_rows


def _batches_of(opened: Input) -> Iterator[Batch]:
    with as_unreadable():
        yield from with_first_two_joined(opened.batches())
