"""One round over the files that are due: each is placed in a content, and its new rows are committed."""

from contextlib import ExitStack
from functools import cached_property

from streamfim.analysis.config import MiningConfig
from streamfim.ingest.files.hashed_file import FileChangedError
from streamfim.ingest.files.known import Content, KnownFiles
from streamfim.ingest.files.names import FileNames
from streamfim.ingest.files.placement import Placement, Placer, find_growth
from streamfim.ingest.files.report import LoadReport
from streamfim.ingest.files.rotation import RotationFinder
from streamfim.ingest.files.rows import RowCommitter, UnreadableError
from streamfim.ingest.files.settling import UnsettledError
from streamfim.ingest.files.watcher import FileWatcher, FollowedFile
from streamfim.runtime.context import Context
from streamfim.store.stream import FencedError

_RETRY_S = 0.2
_REST_FACTOR = 4  # a file that has to be parsed from its start rests this many times as long as that took
_LONGEST_REST_S = 60
_ROTATIONS_SOUGHT = 2  # how many of a name's latest contents are looked for under other names


class ReadingRound:
    """Reads files. What costs as much as all the files together is done at most once, and only if it is needed.

    `knows_cursors` says that `known` has just been reloaded.
    """

    def __init__(
        self,
        watcher: FileWatcher,
        known: KnownFiles,
        knows_cursors: bool,
        report: LoadReport,
        config: MiningConfig,
        context: Context,
    ) -> None:
        self._watcher = watcher
        self._known = known
        self._knows_cursors = knows_cursors
        self._report = report
        self._config = config
        self._context = context
        self._rotations = RotationFinder(watcher.listing)

    def read(self, file: FollowedFile) -> None:
        """Bring the store up to the file, unless the file has yet to settle: then it stays due.

        Raises UnreadableError, and InputError if the worker must stop. A race with another worker is tried again.
        """
        context = self._context
        pause_s = 0.0
        while file.is_due and not context.stopping.wait(pause_s):
            try:
                self._read_once(file)
            except UnsettledError:
                return
            except (FencedError, FileChangedError):
                pause_s = _RETRY_S
            except FileNotFoundError:
                _mark_read(file)
            except OSError as error:
                _mark_read(file)
                raise UnreadableError(f"{file.label}: {error.strerror or error}") from None
            except UnreadableError:
                _mark_read(file)
                raise
            finally:
                context.progress.pop(file.label, None)

    def _read_once(self, file: FollowedFile) -> None:
        clock = self._context.clock
        started = clock.monotonic()
        self._watcher.keep_open(file)
        file.bytes.refresh()
        with ExitStack() as stack:
            placement = self._place(file, stack)
            if placement:
                self._commit(file, placement)
        is_parsed_whole = not (placement and file.cursor and file.cursor.resume)
        if is_parsed_whole:
            now = clock.monotonic()
            file.not_before = now + min(_REST_FACTOR * (now - started), _LONGEST_REST_S)
        _mark_read(file)

    def _place(self, file: FollowedFile, stack: ExitStack) -> Placement | None:
        self._known.catch_up()
        if placement := find_growth(self._known, file):
            return placement
        if not self._knows_cursors:  # another worker may have read on in the file that this is a copy of
            self._known.reload()
            self._knows_cursors = True
        if not file.is_moved:
            self._read_rotated(file)
        return self._placer.place(file, stack) if file.bytes.stat.size else None

    def _read_rotated(self, file: FollowedFile) -> None:
        """Read the last rows of the files that the earlier contents at this file's path have been rotated to."""
        for content in self._known.newest("location", file.location, _ROTATIONS_SOUGHT):
            if self._is_followed_elsewhere(content) or file.bytes.begins_with(content.size, content.digest):
                continue
            if found := self._rotations.find(file.location, content):
                rotated = self._watcher.add_moved(file, found)
                rotated.content = content
                rotated.may_extend = True
                self.read(rotated)

    def _is_followed_elsewhere(self, content: Content) -> bool:
        """Tell whether a content's file has been rotated, and not just deleted."""
        return any(
            file.content and self._known.current(file.content) is content and file.bytes.has_name()
            for file in self._watcher.moved
        )

    def _commit(self, file: FollowedFile, placement: Placement) -> None:
        content, may_extend = placement.match
        is_new = file.content is None or file.content.partition.name != content.partition.name
        report = self._report.for_file(file.label, is_new)
        cursor = content.cursor
        if may_extend or content.digest == placement.bytes.digest():
            committer = RowCommitter(content, placement.bytes, report, self._context)
            cursor = committer.commit_new_rows(self._config, placement.opened)
            self._known.note(content, cursor)
        report.finish()
        file.content = content
        file.cursor = cursor
        file.may_extend = may_extend and placement.bytes is file.bytes
        if self._context.settings.until_end:
            self._context.record_end(content.partition, cursor)

    @cached_property
    def _placer(self) -> Placer:
        names = FileNames(self._known, self._watcher.files())
        return Placer(self._known, names, self._is_followed_elsewhere, self._config, self._context)


def _mark_read(file: FollowedFile) -> None:
    file.is_due = False
    file.is_changed = False
    file.waiting_since = None
