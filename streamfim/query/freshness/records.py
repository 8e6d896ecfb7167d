"""Reading the small stored records that a stream's status is made from."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from streamfim.core.errors import NoSnapshotError
from streamfim.core.times import now_ms
from streamfim.formats.meta import Meta, decode_meta
from streamfim.formats.snapshot import META, View
from streamfim.formats.state import Cursor, Heartbeat, Origin, Report
from streamfim.query.freshness.departures import alive, departed
from streamfim.store.partition import Partition, partitions_of, read_cursors, superseded
from streamfim.store.stream import FencedError, Manifest, Stream


class PartitionProgress(NamedTuple):
    """Where one partition's events come from, and how far they have been read."""

    name: str
    origin: Origin
    cursor: Cursor
    lag: int  # 0 where nobody is going to read on

    @property
    def is_given_up(self) -> bool:
        """Whether its topic was re-created, or its source was retired and has not been read since."""
        return self.origin.replaced or self.cursor.retired_at == self.cursor.position


class StreamProgress(NamedTuple):
    """The manifest and every cursor. It is the only part of the records that grows with the number of files."""

    manifest: Manifest
    partitions: list[PartitionProgress]


@dataclass(frozen=True)
class StreamRecords:
    """What the store said of a stream at the time `now`, in Unix milliseconds."""

    now: int
    manifest: Manifest
    partitions: list[PartitionProgress]
    meta: Meta | None  # of the longest window and all segments
    report: Report | None
    heartbeats: dict[str, Heartbeat]

    @cached_property
    def workers(self) -> dict[str, Heartbeat]:
        """The workers that are alive, by name."""
        return alive(self.heartbeats, self.now)

    @cached_property
    def departed(self) -> dict[str, Heartbeat]:
        """The workers that are gone, the latest first, each with the jobs that nobody has taken over."""
        return departed(self.heartbeats, self.now)


def read_records(stream: Stream, progress: StreamProgress | None = None) -> StreamRecords:
    """Read a stream's records, but for a `progress` that is given. Raises NoSnapshotError if there is no stream."""
    manifest, partitions = progress or read_progress(stream)
    [stored_meta] = stream.store.get(stream.keys.view("rules", View()), [META])
    meta = decode_meta(stored_meta) if stored_meta else None
    now = now_ms()  # before the records that it is compared with, so that a slow store does not age them
    return StreamRecords(now, manifest, partitions, meta, stream.report(), stream.workers())


def read_progress(stream: Stream) -> StreamProgress:
    """Read the manifest and every cursor. Raises NoSnapshotError if there is no such stream."""
    while manifest := stream.manifest():
        try:
            partitions = partitions_of(stream, manifest.generation, manifest.partitions)
            return StreamProgress(manifest, _progress_of(partitions))
        except FencedError:  # the stream was reset meanwhile
            continue
    raise NoSnapshotError(f"there is no stream {stream.name!r} in {stream.store.address}; start `streamfim run`")


def _progress_of(partitions: list[Partition]) -> list[PartitionProgress]:
    earlier_contents = superseded(partitions)
    progress = []
    for partition, cursor in zip(partitions, read_cursors(partitions), strict=True):
        is_abandoned = partition.origin.replaced or partition in earlier_contents
        lag = 0 if is_abandoned else cursor.backlog
        progress.append(PartitionProgress(partition.name, partition.origin, cursor, lag))
    return progress
