"""Finding the file that a log has become: renamed, as logrotate does, or copied before it was emptied."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from streamfim.ingest.files.hashed_file import FileChangedError, HashedFile, regular_file_stat
from streamfim.ingest.files.known import Content
from streamfim.ingest.files.listing import FileListing

_SEPARATOR = re.compile(r"[._-]")
_NUMBER_OR_DATE = r"[._-]\d[\dTZ._:-]*"
_COMPRESSION = r"\.(gz|bz2|xz|zst)"


def is_rotation_of(original: str, other: str) -> bool:
    """Tell whether a path is one that the rotation of a log gives to the original.

    >>> names = ["a.log.1", "a.log-20260301", "a.2026-03-01.log", "a.log.old", "a.log.2.gz", "a-full.log", "a2.log"]
    >>> [is_rotation_of("a.log", name) for name in names]
    [True, True, True, True, True, False, False]
    """
    stem, suffix = map(re.escape, os.path.splitext(original))
    mark = rf"({suffix}({_NUMBER_OR_DATE}|\.old)?|{_NUMBER_OR_DATE}{suffix})"
    return other != original and bool(re.fullmatch(f"{stem}{mark}({_COMPRESSION})?", other))


def is_compressed(path: str) -> bool:
    """Tell whether a path's ending is that of a compressed file."""
    return bool(re.search(f"{_COMPRESSION}$", path))


def possible_stems(path: str) -> list[str]:
    """Return each path without an ending of which this one could be a rotation."""
    name_start = len(os.path.dirname(path))
    return [path[: separator.start()] for separator in _SEPARATOR.finditer(path, name_start)]


class _Folder:
    """The files in one folder, by what a rotated log can be looked up by."""

    def __init__(self, paths: list[str]) -> None:
        self.by_inode: dict[int, str] = {}
        self.by_stem: defaultdict[str, list[str]] = defaultdict(list)
        for path in paths:
            if stat := regular_file_stat(path):
                self.by_inode[stat.inode] = path
                for stem in possible_stems(path):
                    self.by_stem[stem].append(path)


class RotationFinder:
    """Searches the folders of logs. It lists each folder once, so it serves for one round over the files."""

    def __init__(self, listing: FileListing) -> None:
        self._listing = listing
        self._folders: dict[str, _Folder] = {}

    def find(self, location: str, content: Content) -> HashedFile | None:
        """Open the file beside `location` that begins with a content that was once there, if there is one."""
        for path in self._candidates(location, content):
            file = HashedFile(path)
            with suppress(OSError, FileChangedError):
                file.refresh()
                has_same_head = content.cursor.head in ("", file.head())
                if has_same_head and file.begins_with(content.size, content.digest):
                    return file
            file.close()
        return None

    def _candidates(self, location: str, content: Content) -> Iterator[str]:
        folder_path = os.path.dirname(location)
        if folder_path not in self._folders:
            self._folders[folder_path] = _Folder(self._listing.in_folder(folder_path))
        folder = self._folders[folder_path]
        renamed = folder.by_inode.get(content.cursor.inode, location)
        if renamed != location and content.cursor.accepted:  # another file may have got the inode, and the same header
            yield renamed
        for path in folder.by_stem.get(os.path.splitext(location)[0], []):
            stat = regular_file_stat(path)
            if stat and stat.size >= content.size and is_rotation_of(location, path):
                yield path
