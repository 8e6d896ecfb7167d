"""How a stream is doing, gathered from the small records that its workers keep in the store.

The status is made of typed dicts, because `Client.status` returns the same JSON object that the HTTP API sends.
"""

from typing import Annotated, NamedTuple, TypedDict

import msgspec

from streamfim.core.errors import NoSnapshotError
from streamfim.core.times import format_duration, format_instant, now_ms
from streamfim.formats.meta import Instant, Meta, decode_meta
from streamfim.formats.snapshot import META, View
from streamfim.formats.state import Cursor, Heartbeat, Origin
from streamfim.results.listing import Listing
from streamfim.results.row_types import RejectedEvent
from streamfim.store.partition import Partition, partitions_of, read_cursors, superseded
from streamfim.store.stream import FencedError, Manifest, Stream

_REJECTED_IN_A_ROW_TO_WARN = 20


class EventCounts(TypedDict):
    """How many events have been read, by what became of them."""

    accepted: int
    skipped: int
    rejected: int


class GapStatus(TypedDict):
    """A loss of events: reading went on at the offset `resumed`, because Kafka no longer had `wanted`."""

    wanted: int
    resumed: int


class PartitionStatus(EventCounts):
    """How far one partition has been read."""

    partition: str
    position: int
    lag: int
    gaps: list[GapStatus]


class WorkerStatus(TypedDict):
    """A worker whose heartbeat is current."""

    worker: str
    host: str
    roles: list[str]
    started: Instant


class StreamStatus(TypedDict):
    """How a stream is doing."""

    stream: str
    store: str
    time: Annotated[str, msgspec.Meta(description="The time on the clock of whoever read the status.")]
    retention: str | None
    checked: Annotated[str | None, msgspec.Meta(description="When the miner last looked for new events.")]
    lag: int
    events: EventCounts
    snapshot: Annotated[Meta | None, msgspec.Meta(description="Of the longest window and all segments.")]
    partitions: list[PartitionStatus]
    workers: list[WorkerStatus]
    warnings: list[str]


class _Progress(NamedTuple):
    """Where one partition's events come from, and how far they have been read."""

    origin: Origin
    cursor: Cursor
    lag: int  # 0 where nobody is going to read on


def read_status(stream: Stream) -> StreamStatus:
    """Read a stream's status. Raises NoSnapshotError if there is no such stream."""
    manifest, partitions = _read_progress(stream)
    stored_meta = stream.store.get(stream.keys.view("rules", View()), [META])[0]
    meta = decode_meta(stored_meta) if stored_meta else None
    report = stream.report()
    now = now_ms()
    workers = {name: beat for name, beat in stream.workers().items() if now - beat.time < beat.lasts_ms}

    warnings: list[str] = []
    if report:
        warnings += report.warnings
    if meta:
        warnings += meta["incomplete"]
    for name, heartbeat in workers.items():
        warnings += [f"{name}: {problem}" for problem in heartbeat.problems]
    for origin, cursor, _ in partitions:
        warnings += _partition_warnings(origin, cursor)

    return StreamStatus(
        stream=stream.name,
        store=stream.store.address,
        time=format_instant(now),
        retention=format_duration(manifest.retention) if manifest.retention else None,
        checked=format_instant(report.checked) if report else None,
        lag=sum(partition.lag for partition in partitions),
        events=_event_counts([partition.cursor for partition in partitions]),
        snapshot=meta,
        partitions=[_partition_status(partition.origin, partition.cursor) for partition in partitions],
        workers=[_worker_status(name, workers[name]) for name in sorted(workers)],
        warnings=warnings,
    )


def read_rejected_events(stream: Stream) -> Listing[RejectedEvent]:
    """List the rejected events that the partitions keep, the newest first. A note says if there were more."""
    _, partitions = _read_progress(stream)
    rejections = [(origin, rejection) for origin, cursor, _ in partitions for rejection in cursor.rejections]
    rejections.sort(key=lambda pair: (pair[1].time, pair[1].offset), reverse=True)
    rows = [
        RejectedEvent(
            partition=origin.label,
            offset=rejection.offset,
            reason=rejection.reason,
            time=format_instant(rejection.time),
        )
        for origin, rejection in rejections
    ]
    total = sum(partition.cursor.rejected for partition in partitions)
    notes = []
    if total > len(rows):
        notes.append(f"{total:,} events were rejected; the last of each partition are kept.")
    return Listing.of_rows(RejectedEvent, rows, notes=notes)


def _read_progress(stream: Stream) -> tuple[Manifest, list[_Progress]]:
    """Read the manifest and every partition's cursor, and start again if the stream is reset meanwhile."""
    while manifest := stream.manifest():
        try:
            return manifest, _progress_of(partitions_of(stream, manifest.generation, manifest.partitions))
        except FencedError:
            continue
    raise NoSnapshotError(f"there is no stream {stream.name!r} in {stream.store.address}; start `streamfim run`")


def _progress_of(partitions: list[Partition]) -> list[_Progress]:
    earlier_contents = superseded(partitions)
    progress = []
    for partition, cursor in zip(partitions, read_cursors(partitions), strict=True):
        is_abandoned = partition.origin.replaced or partition in earlier_contents
        progress.append(_Progress(partition.origin, cursor, 0 if is_abandoned else cursor.lag))
    return progress


def _event_counts(cursors: list[Cursor]) -> EventCounts:
    return EventCounts(
        accepted=sum(cursor.accepted for cursor in cursors),
        skipped=sum(cursor.skipped for cursor in cursors),
        rejected=sum(cursor.rejected for cursor in cursors),
    )


def _partition_status(origin: Origin, cursor: Cursor) -> PartitionStatus:
    return PartitionStatus(
        partition=origin.label,
        position=cursor.position,
        lag=cursor.lag,
        accepted=cursor.accepted,
        skipped=cursor.skipped,
        rejected=cursor.rejected,
        gaps=[GapStatus(wanted=gap.wanted, resumed=gap.resumed) for gap in cursor.gaps],
    )


def _worker_status(name: str, heartbeat: Heartbeat) -> WorkerStatus:
    started = format_instant(heartbeat.started)
    return WorkerStatus(worker=name, host=heartbeat.host, roles=heartbeat.roles, started=started)


def _partition_warnings(origin: Origin, cursor: Cursor) -> list[str]:
    """One warning for each way in which the partition has lost events."""
    warnings = [
        f"{origin.label} has a gap: Kafka no longer had offset {gap.wanted}, and reading went on at "
        f"{gap.resumed} on {format_instant(gap.time)}."
        for gap in cursor.gaps
    ]
    if origin.replaced:
        warnings.append(
            f"{origin.label} has a gap: its topic was re-created, and offsets from {cursor.position} are lost."
        )
    if cursor.streak.rejected >= _REJECTED_IN_A_ROW_TO_WARN and not cursor.streak.passed:
        warnings.append(
            f"{origin.label}: the last {cursor.streak.rejected:,} events were rejected; see `streamfim rejected`."
        )
    return warnings
