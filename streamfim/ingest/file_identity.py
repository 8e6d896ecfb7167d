"""Finding the partition that a file belongs to.

A file is known by its content and not by its name. Its partition's cursor holds the size and the digest of the
bytes that were read. So a copy adds nothing, a file that has grown adds its new rows, and other content under an
old name is a new partition.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import xxhash

from streamfim.formats.state import Cursor, Origin, RejectionStreak
from streamfim.store.partition import Partition, partitions_of
from streamfim.store.stream import Stream

_PARTITION_PREFIX = "file-"
_FIRST_ROW = 1
_CONCLUSIVE_BYTES = 4096  # two files may well begin with the same header and first rows, but not with this much
_BLOCK_BYTES = 2**20


class FileIdentity(NamedTuple):
    """A file's content, and the partition that holds it or is to hold it."""

    partition: Partition
    cursor: Cursor | None  # None if the store does not know the file
    size: int
    digest: str  # of the first `size` bytes
    known_files: int  # how many files the store listed when this was worked out

    def create_partition(self) -> None:
        """Start the partition of a file that the store does not know.

        Raises FencedError if another worker has listed a file meanwhile: it may be this one, a little longer.
        """
        cursor = Cursor(
            position=_FIRST_ROW,
            covered=_FIRST_ROW,
            streak=RejectionStreak(_FIRST_ROW),
            lag=1,
            size=self.size,
            digest=self.digest,
        )
        self.partition.create(cursor, self.known_files)


def identify(path: Path, size: int, stream: Stream) -> FileIdentity:
    """Identify a file that was seen with `size` bytes. If it continues several known files, the longest wins."""
    manifest = stream.open()
    origins = {name: origin for name, origin in manifest.partitions.items() if name.startswith(_PARTITION_PREFIX)}
    partitions = partitions_of(stream, manifest.generation, origins)
    cursors = {partition.name: partition.cursor() for partition in partitions}

    with path.open("rb") as file:
        size_now = os.fstat(file.fileno()).st_size  # another worker may have seen more of it than `size`
        known_sizes = {cursor.size for cursor in cursors.values() if cursor.size <= size_now}
        digests = _prefix_digests(file, known_sizes | {size})
    digest = digests[size]
    name = _PARTITION_PREFIX + digest

    for partition in sorted(partitions, key=lambda partition: cursors[partition.name].size, reverse=True):
        cursor = cursors[partition.name]
        starts_alike = digests.get(cursor.size) == cursor.digest
        has_same_name = Path(partition.origin.label).name == path.name
        is_conclusive = has_same_name or cursor.size >= min(size, _CONCLUSIVE_BYTES)
        if partition.name == name or (starts_alike and is_conclusive):
            return FileIdentity(partition, cursor, size, digest, len(origins))

    new_partition = Partition(stream, manifest.generation, name, Origin(str(path)))
    return FileIdentity(new_partition, None, size, digest, len(origins))


def _prefix_digests(file: BinaryIO, sizes: Iterable[int]) -> dict[int, str]:
    """Return, for each size, the digest of that many bytes from the file's start. The file is read once."""
    hasher = xxhash.xxh3_128()
    digests = {}
    for size in sorted(sizes):
        while block := file.read(min(size - file.tell(), _BLOCK_BYTES)):
            hasher.update(block)
        digests[size] = hasher.hexdigest()
    return digests
