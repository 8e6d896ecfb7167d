"""Which partition a file is. A file is known by its content: a copy adds nothing, and a namesake is new."""

from pathlib import Path
from typing import BinaryIO, NamedTuple

import xxhash

from streamfim.model.state import Cursor, Origin, Run
from streamfim.store.partition import Partition, partitions_of
from streamfim.store.stream import Stream

_PREFIX = "file-"
_TELLING_BYTES = 4096  # two files may well begin with the same header and first rows, but not with this much


class Identity(NamedTuple):
    partition: Partition
    size: int
    digest: str


def identify(path: Path, size: int, stream: Stream) -> Identity:
    """The partition that holds the file's first bytes, which is made if there is none."""
    manifest = stream.open()
    files = {name: origin for name, origin in manifest.partitions.items() if name.startswith(_PREFIX)}
    known = [(partition.cursor(), partition) for partition in partitions_of(stream, manifest.generation, files)]
    with path.open("rb") as file:
        digests = _digests(file, sorted({size, *(cursor.size for cursor, _ in known if cursor.size < size)}))
    for cursor, partition in sorted(known, key=lambda pair: -pair[0].size):
        is_namesake = Path(partition.origin.label).name == path.name
        if digests.get(cursor.size) == cursor.digest and (is_namesake or cursor.size >= min(size, _TELLING_BYTES)):
            return Identity(partition, size, digests[size])
    partition = Partition(stream, manifest.generation, _PREFIX + digests[size], Origin(str(path)))
    if partition.name not in files:
        partition.create(Cursor(1, 1, Run(1), lag=1, size=size, digest=digests[size]))
    return Identity(partition, size, digests[size])


def _digests(file: BinaryIO, sizes: list[int]) -> dict[int, str]:
    hasher, digests = xxhash.xxh3_128(), {}
    for size in sizes:
        while piece := file.read(min(size - file.tell(), 1 << 20)):
            hasher.update(piece)
        digests[size] = hasher.hexdigest()
    return digests
