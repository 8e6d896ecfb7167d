"""Which partition a file is. A file is known by its content: a copy adds nothing, and a namesake is new."""

import os
from pathlib import Path
from typing import BinaryIO, NamedTuple

import xxhash

from streamfim.formats.state import Cursor, Origin, RejectionStreak
from streamfim.store.partition import Partition, partitions_of
from streamfim.store.stream import Stream

_PREFIX = "file-"
_TELLING_BYTES = 4096  # two files may well begin with the same header and first rows, but not with this much


class Identity(NamedTuple):
    partition: Partition
    cursor: Cursor | None  # None if the store does not know the file
    size: int
    digest: str
    known_files: int

    def create(self) -> None:
        """Raises FencedError if another worker has listed a file meanwhile: it may be this one, a little longer."""
        self.partition.create(
            Cursor(1, 1, RejectionStreak(1), lag=1, size=self.size, digest=self.digest), self.known_files
        )


def identify(path: Path, size: int, stream: Stream) -> Identity:
    """The partition that holds the file's first bytes, or the one that is to hold them."""
    manifest = stream.open()
    files = {name: origin for name, origin in manifest.partitions.items() if name.startswith(_PREFIX)}
    known = [(partition.cursor(), partition) for partition in partitions_of(stream, manifest.generation, files)]
    with path.open("rb") as file:
        present = os.fstat(file.fileno()).st_size  # another worker may have seen more of it than `size`
        digests = _digests(file, sorted({size, *(cursor.size for cursor, _ in known if cursor.size <= present)}))
    name = _PREFIX + digests[size]
    for cursor, partition in sorted(known, key=lambda pair: -pair[0].size):
        is_telling = Path(partition.origin.label).name == path.name or cursor.size >= min(size, _TELLING_BYTES)
        if partition.name == name or (digests.get(cursor.size) == cursor.digest and is_telling):
            return Identity(partition, cursor, size, digests[size], len(files))
    partition = Partition(stream, manifest.generation, name, Origin(str(path)))
    return Identity(partition, None, size, digests[size], len(files))


def _digests(file: BinaryIO, sizes: list[int]) -> dict[int, str]:
    hasher = xxhash.xxh3_128()
    digests = {}
    for size in sizes:
        while piece := file.read(min(size - file.tell(), 1 << 20)):
            hasher.update(piece)
        digests[size] = hasher.hexdigest()
    return digests
