"""Noticing what happens to the files of the sources: which are new, which have changed, and which have been moved."""

import os
from contextlib import suppress
from dataclasses import dataclass

from streamfim.core.text import printable
from streamfim.formats.state import Cursor
from streamfim.ingest.files.hashed_file import FileStat, HashedFile, regular_file_stat
from streamfim.ingest.files.known import Content
from streamfim.ingest.files.listing import FileListing, location_of
from streamfim.ingest.files.rotation import is_rotation_of
from streamfim.runtime.clock import Clock

_MAX_OPEN_FILES = 64  # those that changed last stay open, so that they can be read on after a rename
_MOVED_FOLLOWED_S = 60  # a file that has left its path is followed until it has been quiet for this long


@dataclass(eq=False)
class FollowedFile:
    """One file on the disk, from when it is first seen at a path until it is lost from sight."""

    label: str  # the path that it was found at, as the sources give it
    location: str  # the same path, made absolute
    bytes: HashedFile
    seen: FileStat  # at the last look
    changed_at: float  # on the monotonic clock, like the other times
    seen_at_start: FileStat | None = None  # None if it came later
    is_moved: bool = False  # it has left that path
    is_changed: bool = True  # since it was last read
    is_due: bool = True  # it has changed, or the store has
    waiting_since: float | None = None  # for it to be written to its end
    quiet_needed_s: float = 0  # it is not read before it has been quiet for this long
    not_before: float = 0  # nor before this time
    content: Content | None = None  # that holds its rows
    cursor: Cursor | None = None  # that content's, when the file was last read
    may_extend: bool = False  # whether rows that it gains belong to that content

    @property
    def may_lead(self) -> bool:
        """Whether the file says what its name holds now, so that it may take the place of other contents."""
        return self.is_changed and not self.is_moved


class FileWatcher:
    """Keeps a FollowedFile for each file of the sources, and for a while for each that has left its path."""

    def __init__(self, listing: FileListing, clock: Clock) -> None:
        self.at_path: dict[str, FollowedFile] = {}
        self.moved: list[FollowedFile] = []  # in the order in which they left
        self.listing = listing
        self._clock = clock
        self._open: dict[FollowedFile, None] = {}  # the longest unused first
        self._is_first_look = True

    def files(self) -> list[FollowedFile]:
        """Return all the files. Those that have been moved come first, since their rows are the older."""
        return [*self.moved, *self.at_path.values()]

    def look(self) -> None:
        """Compare the disk with what was last seen, and mark the files that are new or have changed as due."""
        stats = {path: found for path in self.listing.paths() if (found := regular_file_stat(path))}
        left = [
            path for path, file in self.at_path.items() if path not in stats or stats[path].inode != file.seen.inode
        ]
        paths_by_inode = {found.inode: path for path, found in stats.items()} if left else {}
        for path in left:
            file = self.at_path.pop(path)
            new_path = paths_by_inode.get(file.seen.inode)
            if new_path and not is_rotation_of(path, new_path):
                self._close(file)  # it is followed under its new name
            else:
                self._follow_moved(file)
        for path, found in stats.items():
            if path in self.at_path:
                self._note(self.at_path[path], found)
            else:
                self.at_path[path] = self._new_file(path, found)
        self._look_at_moved()
        self._is_first_look = False

    def add_moved(self, original: FollowedFile, found: HashedFile) -> FollowedFile:
        """Follow an open file that holds what was at another's path before."""
        file = FollowedFile(original.label, original.location, found, found.stat, self._clock.monotonic())
        self._follow_moved(file)
        self.keep_open(file)
        return file

    def keep_open(self, file: FollowedFile) -> None:
        """Count a file among the few that stay open, and close the one that has been unused for the longest."""
        self._open.pop(file, None)
        self._open[file] = None
        if len(self._open) > _MAX_OPEN_FILES:
            at_their_paths = (other for other in self._open if not other.is_moved and other is not file)
            self._close(next(at_their_paths, next(iter(self._open))))

    def close(self) -> None:
        """Close all the files."""
        for file in list(self._open):
            self._close(file)

    def _new_file(self, path: str, found: FileStat) -> FollowedFile:
        label = printable(_as_text(path))
        file = FollowedFile(label, _as_text(location_of(path)), HashedFile(path), found, self._clock.monotonic())
        if self._is_first_look:
            file.seen_at_start = found
            age_ms = self._clock.now_ms() - found.modified_ns // 1_000_000
            file.changed_at -= max(0, age_ms / 1000)
        else:
            with suppress(OSError):  # reading it will say what is wrong
                file.bytes.open()  # at once, in case it is rotated before it is read
                self.keep_open(file)
        return file

    def _note(self, file: FollowedFile, found: FileStat) -> None:
        if found == file.seen:
            return
        file.seen = found
        file.changed_at = self._clock.monotonic()
        file.is_changed = True
        file.is_due = True

    def _follow_moved(self, file: FollowedFile) -> None:
        if file.bytes.is_open:
            file.is_moved = True
            file.changed_at = self._clock.monotonic()
            self.moved.append(file)

    def _look_at_moved(self) -> None:
        for file in list(self.moved):
            try:
                self._note(file, file.bytes.stat_now())
            except OSError:  # a network drive does not keep a deleted file
                self._close(file)
                continue
            if not file.is_due and self._clock.monotonic() - file.changed_at > _MOVED_FOLLOWED_S:
                self._close(file)

    def _close(self, file: FollowedFile) -> None:
        file.bytes.close()
        self._open.pop(file, None)
        if file.is_moved:
            file.is_due = False
            self.moved.remove(file)


def _as_text(path: str) -> str:
    """Escape the bytes of a path that are not UTF-8, which could not be stored."""
    return os.fsencode(path).decode(errors="backslashreplace")
