"""Which files the `--source` flags name: files, the files in folders, and the files that fit patterns."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from streamfim.core.errors import InputError
from streamfim.core.text import printable
from streamfim.events.files.errors import naming_file_in_errors

_WILDCARD = re.compile(r"[*?[]")
_PASSING_PREFIXES = (".", "~$")
_PASSING_SUFFIXES = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~")
_SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")
_SETTINGS_FILE = "streamfim.toml"


def location_of(path: str | Path) -> str:
    """Return a file's absolute path. A link to a file is a name of its own, but a link to a folder is not."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


class FileListing:
    """The files of some sources. Building it raises InputError for a file or a folder that is not there.

    Folders and patterns leave out hidden and temporary files, the SQLite file `store`, and the `catalogue`.
    """

    def __init__(self, sources: Sequence[str], store: str, catalogue: Path | None) -> None:
        own_files = [os.path.expanduser(store) + suffix for suffix in _SQLITE_SUFFIXES]
        own_files += [str(catalogue)] if catalogue else []
        self._own_names = {os.path.basename(path) for path in own_files}
        self._own_locations = set(map(location_of, own_files))
        self._sources = [str(Path(source)) for source in sources]
        self._patterns = {source for source in self._sources if _is_pattern(source)}
        self._folders = {source for source in self._sources if os.path.isdir(source)}
        for source in self._sources:
            self._check_exists(source)

    def paths(self) -> list[str]:
        """List the files as they are now, in the order of the sources and within each by name."""
        paths: list[str] = []
        for source in self._sources:
            if source in self._folders:
                paths += self.in_folder(source)
            elif source in self._patterns:
                paths += self._matching(source)
            else:
                paths.append(source)
        return list(dict.fromkeys(paths))

    def in_folder(self, folder: str) -> list[str]:
        """List what a folder holds, without that which is left alone. A folder that cannot be listed holds nothing."""
        with suppress(OSError):
            return sorted(self._wanted(os.path.join(folder, name) for name in os.listdir(folder)))
        return []

    def empty_patterns(self) -> list[str]:
        """Return the patterns that no file fits."""
        return [pattern for pattern in sorted(self._patterns) if not self._matching(pattern)]

    def _matching(self, pattern: str) -> list[str]:
        return sorted(self._wanted(glob.iglob(pattern, recursive=True)))

    def _wanted(self, paths: Iterable[str]) -> Iterator[str]:
        for path in paths:
            name = os.path.basename(path)
            is_passing = name.startswith(_PASSING_PREFIXES) or name.lower().endswith(_PASSING_SUFFIXES)
            # Closing the store's file would also give up the locks that SQLite holds on it.
            is_own = name == _SETTINGS_FILE or (name in self._own_names and location_of(path) in self._own_locations)
            if not is_passing and not is_own:
                yield path

    def _check_exists(self, source: str) -> None:
        if source in self._patterns:
            folder = os.path.dirname(_WILDCARD.split(source)[0])
            if folder and not os.path.isdir(folder):
                raise InputError(printable(f"{source}: there is no folder {folder}"))
            return
        with naming_file_in_errors(source):
            if source in self._folders:
                os.scandir(source).close()
            else:
                open(source, "rb").close()


def _is_pattern(source: str) -> bool:
    return bool(_WILDCARD.search(source)) and not os.path.lexists(source)
