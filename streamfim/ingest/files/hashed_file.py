"""An open file and the digests of its beginnings, kept up to date at the cost of the bytes that it gains.

Everything is read through one descriptor, so a rename cannot put another file between the hashing and the parsing.
"""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple, Self

import xxhash

from streamfim.events.files.errors import naming_file_in_errors
from streamfim.events.files.source import ByteSource

HEAD_BYTES = 4096  # two files may well begin with the same header and first rows, but not with this much
_BLOCK_BYTES = 2**20
_SMALL_BYTES = 2**18  # a file of this size is hashed again whole after each change
_REHASH_FACTOR = 2  # and so is one that has grown by more than its size divided by this


class FileChangedError(Exception):
    """A file was rewritten while it was read, so what was read may be of two contents."""


class FileStat(NamedTuple):
    """What shows that a file has changed, or has been replaced."""

    size: int
    modified_ns: int
    inode: int

    @classmethod
    def of(cls, stat: os.stat_result) -> Self:
        """Pick it from what the system reports."""
        return cls(stat.st_size, stat.st_mtime_ns, stat.st_ino)


def regular_file_stat(path: str) -> FileStat | None:
    """Look at the file at a path. Returns None if there is none, or something else such as a folder."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return FileStat.of(found) if S_ISREG(found.st_mode) else None


class HashedFile:
    """The first `stat.size` bytes of a file. Its methods may raise OSError, and FileChangedError.

    When a large file has grown, only the two ends of its old bytes are compared. `is_verified` is then false until
    `forget` has it hashed again. What is known of the file outlasts `close`.
    """

    def __init__(self, path: str) -> None:
        self.stat = FileStat(0, 0, 0)
        self._path = path
        self._descriptor: int | None = None
        self.forget()

    def forget(self) -> None:
        """Forget the digests, so that the next are worked out from all the bytes."""
        self.is_verified = True
        self._hasher = xxhash.xxh3_128()
        self._hashed = 0
        self._ends = b""  # the digest of the first and last bytes of those hashed
        self._digests: dict[int, str] = {}

    @property
    def is_open(self) -> bool:
        """Whether a descriptor is held, through which the file can be read wherever it has gone."""
        return self._descriptor is not None

    def open(self) -> int:
        """Return the descriptor, for which the path is opened if there is none."""
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
            self._closer = weakref.finalize(self, os.close, self._descriptor)
        return self._descriptor

    def close(self) -> None:
        """Give up the descriptor."""
        if self._descriptor is not None:
            self._closer()
            self._descriptor = None

    def path_for_reading(self) -> Path:
        """Return a path that leads to this very file, even if it has been renamed or deleted."""
        os.lseek(self.open(), 0, os.SEEK_SET)  # on some systems, opening the path shares this offset
        return Path(f"/dev/fd/{self.open()}")

    def stat_now(self) -> FileStat:
        """Look at the file as it is, and leave `stat` as it was."""
        return FileStat.of(os.fstat(self.open()))

    def has_name(self) -> bool:
        """Tell whether the file is still in some folder."""
        return os.fstat(self.open()).st_nlink > 0

    def refresh(self) -> None:
        """Bring `stat` up to date. The digests go on from where they were if the file seems only to have grown."""
        stat = self.stat_now()
        if stat == self.stat:
            return
        is_cheap_to_hash = self._hashed <= max(_SMALL_BYTES, _REHASH_FACTOR * (stat.size - self._hashed))
        if is_cheap_to_hash or not self._has_only_grown(stat):
            self.forget()
        else:
            self.is_verified = False
            self._digests = {}
        self.stat = stat

    def check_intact(self) -> None:
        """Raise FileChangedError if the file has done anything but grow since `refresh` and the last digest."""
        stat = self.stat_now()
        if stat != self.stat and not self._has_only_grown(stat):
            raise FileChangedError

    def head(self) -> str:
        """Return the digest of the first HEAD_BYTES, or "" if the file is shorter."""
        return xxhash.xxh3_128_hexdigest(self._read(0, HEAD_BYTES)) if self.stat.size >= HEAD_BYTES else ""

    def digest(self) -> str:
        """Return the digest of all the bytes."""
        return self.digests([])[self.stat.size]

    def begins_with(self, size: int, digest: str) -> bool:
        """Tell whether the first `size` bytes have this digest."""
        return self.digests([size]).get(size) == digest

    def digests(self, sizes: Iterable[int]) -> dict[int, str]:
        """Return, by size, the digests of the whole file and of each of these beginnings that it has, in one pass."""
        wanted = {size for size in sizes if size <= self.stat.size} | {self.stat.size}
        missing = sorted(wanted - self._digests.keys())
        if missing and missing[0] < self._hashed:
            self.forget()
            missing = sorted(wanted)
        for size in missing:
            self._hash_up_to(size)
            self._digests[size] = self._hasher.hexdigest()
        if missing:
            self._ends = self._digest_of_ends()
        return self._digests

    def _hash_up_to(self, size: int) -> None:
        while self._hashed < size:
            block = self._read(self._hashed, min(size - self._hashed, _BLOCK_BYTES))
            if not block:
                self.forget()
                raise FileChangedError
            self._hasher.update(block)
            self._hashed += len(block)

    def _has_only_grown(self, stat: FileStat) -> bool:
        is_longer = stat.inode == self.stat.inode and stat.size > self.stat.size
        return is_longer and self._digest_of_ends() == self._ends

    def _digest_of_ends(self) -> bytes:
        length = min(HEAD_BYTES, self._hashed)
        return xxhash.xxh3_128_digest(self._read(0, length) + self._read(self._hashed - length, length))

    def _read(self, start: int, length: int) -> bytes:
        return os.pread(self.open(), length, start)


@contextmanager
def unpacked(packed: HashedFile, label: str) -> Iterator[HashedFile]:
    """Decompress a file into a temporary one. Raises InputError if it is damaged, cut short or too large."""
    with ExitStack() as stack:
        temporary = stack.enter_context(tempfile.NamedTemporaryFile())
        with naming_file_in_errors(label):
            source = ByteSource(packed.path_for_reading(), label, packed.stat.size, stack)
            shutil.copyfileobj(source.seekable_file(), temporary)
            temporary.flush()
        plain = HashedFile(temporary.name)
        stack.callback(plain.close)
        plain.refresh()
        yield plain
