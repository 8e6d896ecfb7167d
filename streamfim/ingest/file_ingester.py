"""Reading a file into the store, and following it as it grows.

Whenever the file changes, it is parsed from its start, and the rows past the stored position are committed. A last
row that may be half written is committed alone, with the cursor before it kept as `settled`. If the file then
grows, that row is taken back and read again.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamfim.analysis.config import MiningConfig
from streamfim.core.events import Batch, RowTally
from streamfim.core.text import counted, printable
from streamfim.core.times import FOREVER, format_instant
from streamfim.events.files import Input, open_input
from streamfim.events.files.errors import naming_file_in_errors
from streamfim.formats.state import Cursor
from streamfim.ingest.file_identity import FileIdentity, identify
from streamfim.ingest.writer import Writer
from streamfim.runtime.context import QUIET_CHECK_S, Context
from streamfim.store.partition import partitions_of
from streamfim.store.stream import FencedError
from streamfim.window.bounds import WindowClock

log = logging.getLogger(__name__)

_REST_FACTOR = 4  # a grown file is parsed from its start, so rest this many times as long as that took
_SHORTEST_REST_S = 0.2
_LONGEST_REST_S = 60


class _FileStat(NamedTuple):
    """What shows that a file has changed, or has been replaced."""

    size: int
    modified_ns: int
    inode: int


_NO_FILE = _FileStat(size=0, modified_ns=0, inode=-1)


class FileIngester:
    """The component that reads one file. Building it raises InputError if the file cannot be opened."""

    def __init__(self, path: Path, config: MiningConfig, context: Context, component: str) -> None:
        self.component = component
        self._label = printable(str(path))
        self._path = path
        self._config = config
        self._context = context
        self._is_first_pass = True  # only that one shows its progress and reports what it added
        with naming_file_in_errors(str(path)):
            path.open("rb").close()

    def run(self) -> None:
        """Read the file, and again after each change, until the worker is stopped. With --until-end, read it once."""
        context = self._context
        writer: Writer | None = None
        last_read: _FileStat | None = None
        next_check = 0.0
        while not context.stopping.is_set():
            started = context.clock.monotonic()
            stat = self._stat()
            if stat != last_read:
                writer = self._read(stat) if stat.size else None
                last_read = stat
                self._is_first_pass = False
                if context.settings.until_end:
                    if writer:
                        context.record_end(writer.partition, writer.cursor)
                    return
            elif started >= next_check:
                if writer:
                    _restart_if_store_changed(writer)
                next_check = started + QUIET_CHECK_S
            context.health.mark_healthy(self.component)
            self._rest(context.clock.monotonic() - started)

    def _stat(self) -> _FileStat:
        try:
            stat = self._path.stat()
        except FileNotFoundError:  # between two files of the same name
            return _NO_FILE
        return _FileStat(stat.st_size, stat.st_mtime_ns, stat.st_ino)

    def _rest(self, worked_s: float) -> None:
        rest_s = min(_REST_FACTOR * worked_s, _LONGEST_REST_S)
        self._context.stopping.wait(max(rest_s, _SHORTEST_REST_S))

    def _read(self, stat: _FileStat) -> Writer:
        """Commit the rows within `stat.size` bytes that the store lacks, and return their partition's writer."""
        with naming_file_in_errors(str(self._path)):
            identity = identify(self._path, stat.size, self._context.stream)
        writer = self._resume(identity) if identity.cursor else None
        if writer and _has_all_rows(writer.cursor, identity):
            log.info("%s: the store already has all its rows.", self._label)
            return writer

        fields = self._config.fields
        decoder = self._config.registry.decoders[fields.decoder]
        tally = RowTally()
        events_by_pane: Counter[int] = Counter()
        with open_input(self._path, fields, decoder.build, byte_limit=identity.size) as opened:
            if self._stat().inode != stat.inode:  # another file has taken the name since the digest
                raise FencedError
            if writer is None:  # only now, so that a file that cannot be read leaves no backlog behind
                identity.create_partition()
                writer = Writer(identity.partition, self._context)
            if self._is_first_pass:
                log.info("%s", opened.description)
            for committed in self._commit_batches(opened, writer):
                tally.add(committed)
                events_by_pane.update(self._count_by_pane(committed))

        self._context.progress.pop(self._label, None)
        if self._is_first_pass and not self._context.stopping.is_set():
            log.info("%s", tally.summary(self._label))
            self._report_outside(writer.partition.generation, events_by_pane)
        return writer

    def _resume(self, identity: FileIdentity) -> Writer:
        """Return the writer for a file that the store knows, with its cursor where reading is to go on."""
        writer = Writer(identity.partition, self._context)
        if writer.cursor != identity.cursor:
            raise FencedError
        if writer.cursor.size < identity.size:
            _record_growth(writer, identity)
        if writer.cursor.size == identity.size:
            writer.resume()
        return writer

    def _commit_batches(self, opened: Input, writer: Writer) -> Iterator[Batch]:
        """Commit the new rows of each batch, and yield what was committed.

        Each batch is held until the next has been read, because only then is it known not to hold the last row.
        """
        held: Batch | None = None
        for batch in opened.batches():
            if held and held.end > writer.cursor.position:
                share_read = opened.progress() or 1.0
                if self._is_first_pass:
                    self._context.progress[self._label] = share_read
                estimated_end = round(batch.end / share_read)
                yield self._commit(writer, held, lag=max(1, estimated_end - held.end))
            if self._context.stopping.is_set():
                return
            held = batch

        last = held or Batch.empty(writer.cursor.position)
        has_one_row = last.end == 2  # the rows that follow may show it to be a header
        last_row_may_change = opened.last_row_open or has_one_row
        if last_row_may_change and last.end > writer.cursor.position:
            yield self._commit(writer, last.between(0, last.end - 1), lag=1)
            yield self._commit_unsettled_row(writer, last)
        else:
            yield self._commit(writer, last, lag=0)

    def _commit_unsettled_row(self, writer: Writer, batch: Batch) -> Batch:
        """Commit the batch's last row, the only one not yet stored, so that it can be taken back."""
        committed = self._commit(writer, batch, lag=0, settled=writer.cursor)
        if writer.cursor.accepted:  # half a row is no sign of wrong flags, so it must not fail --until-end
            self._context.outcomes["rejected"] -= len(committed.rejected)
        return committed

    def _commit(self, writer: Writer, batch: Batch, lag: int, settled: Cursor | None = None) -> Batch:
        """Commit the batch's rows from the cursor's position on, and return them."""
        position = writer.cursor.position
        if batch.end > position:
            new_rows = batch.between(position, FOREVER).with_times(self._context.clock.now_ms())
        else:
            new_rows = Batch.empty(position)
        writer.commit_or_restart(new_rows, lag, settled)
        self._context.health.mark_healthy(self.component)
        return new_rows

    def _count_by_pane(self, batch: Batch) -> dict[int, int]:
        """Count a batch's events by pane: the stretch of time, one slide long, that they fall into."""
        panes, counts = np.unique(batch.events.times // self._config.windows.slide_ms, return_counts=True)
        return dict(zip(panes.tolist(), counts.tolist(), strict=True))

    def _report_outside(self, generation: str, events_by_pane: Counter[int]) -> None:
        """Log how many of the added events fall outside the longest window, and so are in no rule."""
        stream = self._context.stream
        window_clock = WindowClock(self._config.windows, self._config.fields.timezone)
        now_ms = self._context.clock.now_ms()
        partitions = partitions_of(stream, generation, stream.open().partitions)
        chunks = [chunk for partition in partitions for chunk in partition.state().chunks if chunk.events]
        window_clock.tick(now_ms)
        present = window_clock.present() or max((c.newest for c in chunks if c.newest <= now_ms), default=None)
        if present is None:
            return
        bounds = window_clock.bounds_at(present, window_clock.sizes[0])

        slide_ms = self._config.windows.slide_ms
        outside = 0
        for pane, count in events_by_pane.items():
            pane_start = pane * slide_ms
            if pane_start + slide_ms <= bounds.start or pane_start >= bounds.end:
                outside += count
        if outside:
            added = events_by_pane.total()
            log.info(
                "%s: %s of its %s (%.0f%%) fall outside the window, which is %s to %s.",
                self._label,
                f"{outside:,}",
                counted(added, "event"),
                100 * outside / added,
                format_instant(bounds.start),
                format_instant(bounds.end),
            )


def _has_all_rows(cursor: Cursor, identity: FileIdentity) -> bool:
    """Tell whether the store has read this content to its end, or knows a longer file that begins with it."""
    return cursor.size > identity.size or not cursor.lag


def _record_growth(writer: Writer, identity: FileIdentity) -> None:
    """Store the file's new size and digest, and take back a last row that may have been half written."""
    cursor = writer.cursor
    taken_back = []
    if cursor.settled:
        taken_back = [chunk for chunk in writer.partition.state().chunks if chunk.start >= cursor.settled.covered]
        revision = cursor.revision + 1 if taken_back else cursor.revision
        cursor = replace(cursor.settled, revision=revision)
    grown = replace(cursor, size=identity.size, digest=identity.digest, lag=1)
    if not writer.compare_and_set(grown, drop=taken_back):
        raise FencedError


def _restart_if_store_changed(writer: Writer) -> None:
    """Raise FencedError after a reset, a fail-over or another worker's write, so that the file is read again."""
    if not writer.is_current() or not writer.partition.is_listed():
        raise FencedError
