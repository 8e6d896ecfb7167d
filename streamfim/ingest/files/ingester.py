"""The loop that reads all the files of a worker's sources, on one thread, and follows them."""

import logging
from collections.abc import Sequence
from pathlib import Path

from streamfim.analysis.config import MiningConfig
from streamfim.core.errors import InputError
from streamfim.core.text import counted, printable
from streamfim.ingest.files.followed import FollowedSources
from streamfim.ingest.files.known import Content, KnownFiles
from streamfim.ingest.files.listing import FileListing
from streamfim.ingest.files.report import LoadReport
from streamfim.ingest.files.round import ReadingRound
from streamfim.ingest.files.rows import UnreadableError
from streamfim.ingest.files.settling import OVERWRITE_SETTLE_S, SETTLE_S, is_worth_a_look
from streamfim.ingest.files.watcher import FileWatcher, FollowedFile
from streamfim.runtime.context import QUIET_CHECK_S, Context

log = logging.getLogger(__name__)

_SHORTEST_REST_S = 0.2
_LONGEST_REST_S = 10
_LOOK_REST_FACTOR = 20  # looking at the files and at the store takes at most about a twentieth of the time
_VERIFIED_BYTES_A_SECOND = 10 * 2**20  # a large file is hashed again only after a quiet time in proportion to its size


class FileIngester:
    """The component that reads files, folders and patterns. Building it raises InputError if one is not there."""

    def __init__(self, sources: Sequence[str], config: MiningConfig, context: Context, component: str) -> None:
        self.component = component
        self._config = config
        self._context = context
        catalogue = config.item_mapper.settings.catalogue
        self._listing = FileListing(
            sources, context.stream.store.address, catalogue if isinstance(catalogue, Path) else None
        )
        self._watcher = FileWatcher(self._listing, context.clock)
        self._known = KnownFiles(context.stream)
        self._unreadable: dict[FollowedFile, UnreadableError] = {}
        self._is_first_round = True
        self._followed = FollowedSources(sources, component, context.readings)
        for pattern in self._listing.empty_patterns():
            if context.settings.until_end:
                raise InputError(printable(f"{pattern}: no file fits this pattern"))
            log.warning("No file fits %s yet.", printable(pattern))

    def run(self) -> None:
        """Read the files, and follow them until the worker is stopped. With --until-end, read them once."""
        context = self._context
        next_check = 0.0
        while not context.stopping.is_set():
            started = context.clock.monotonic()
            self._watcher.look()
            self._followed.report_missing()
            rest_s = self._rest_since(started)
            has_checked = started >= next_check
            if has_checked:
                self._check_store()
                next_check = started + max(QUIET_CHECK_S, self._rest_since(started))
            self._read_due_files(has_checked)
            self._report_unreadable()
            if context.settings.until_end:
                break
            context.stopping.wait(rest_s)
        self._watcher.close()

    def _rest_since(self, started: float) -> float:
        worked_s = self._context.clock.monotonic() - started
        return max(_SHORTEST_REST_S, min(_LOOK_REST_FACTOR * worked_s, _LONGEST_REST_S))

    def _check_store(self) -> None:
        """Have the files read again whose contents a reset, a fail-over or another worker has changed."""
        self._known.reload()
        for file in self._watcher.files():
            if file.content:
                stored = self._known.current(file.content)
                is_as_left = stored.cursor == file.cursor if stored else self._was_replaced(file.content)
                file.is_due |= not is_as_left

    def _was_replaced(self, gone: Content) -> bool:
        """Tell whether a content was dropped for a later one. Loading it again would start a tug of war."""
        newest = self._known.newest("name", gone.partition.file, 1)
        is_same_stream = bool(newest) and newest[0].partition.generation == gone.partition.generation
        return is_same_stream and newest[0].origin.turn > gone.origin.turn

    def _read_due_files(self, knows_cursors: bool) -> None:
        context = self._context
        now = context.clock.monotonic()
        for file in self._watcher.files():
            _have_verified_if_quiet(file, now)
        due = [file for file in self._watcher.files() if _is_ready(file, now)]
        report = LoadReport(len(due), self._config, context, lambda: context.health.pulse(self.component))
        reading = ReadingRound(self._watcher, self._known, knows_cursors, report, self._config, context)
        for file in due:
            self._unreadable.pop(file, None)
            try:
                reading.read(file)
            except UnreadableError as error:
                self._unreadable[file] = error
            if context.stopping.is_set():
                return
            if not self._unreadable:
                context.health.mark_healthy(self.component)
        report.log_sum()
        if self._is_first_round:
            report.log_outside()
        self._is_first_round = False

    def _report_unreadable(self) -> None:
        """Stop for a file that was unreadable from the start. A later one is a problem, until it changes or goes."""
        context = self._context
        now = context.clock.monotonic()
        present = set(self._watcher.at_path.values()) if self._unreadable else set()
        self._unreadable = {file: error for file, error in self._unreadable.items() if file in present}
        lasting = []
        for file, error in self._unreadable.items():
            quiet_s = now - file.changed_at
            is_as_at_start = file.seen == file.seen_at_start
            if context.settings.until_end or (is_as_at_start and quiet_s >= SETTLE_S):
                raise InputError(_with_count(error, len(self._unreadable)))
            if quiet_s >= OVERWRITE_SETTLE_S:
                lasting.append(error)
        if lasting:
            context.health.mark_failing(self.component, _with_count(lasting[0], len(lasting)))
        else:
            context.health.mark_healthy(self.component)


def _is_ready(file: FollowedFile, now: float) -> bool:
    return file.is_due and now >= file.not_before and is_worth_a_look(file, now)


def _have_verified_if_quiet(file: FollowedFile, now: float) -> None:
    """Have a grown file hashed again whole, since it may have been mended in its middle at the same time."""
    if file.bytes.is_verified or file.is_due:
        return
    if now - file.changed_at >= max(OVERWRITE_SETTLE_S, file.seen.size / _VERIFIED_BYTES_A_SECOND):
        file.bytes.forget()
        file.is_changed = True
        file.is_due = True


def _with_count(error: UnreadableError, count: int) -> str:
    return f"{error}. In all, {counted(count, 'file')} cannot be read" if count > 1 else str(error)
