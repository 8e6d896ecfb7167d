"""How a stream is doing, gathered from the small records that its workers keep in the store.

The status is made of typed dicts, because `Client.status` returns the same JSON object that the HTTP API sends.
"""

from typing import Annotated, Literal, TypedDict

import msgspec

from streamfim.core.times import format_duration, format_instant
from streamfim.formats.meta import BACKLOG_UNREAD, VERSION_1_BACKLOG, Instant, Meta
from streamfim.formats.state import Cursor, Heartbeat, Origin
from streamfim.formats.tally import Tally
from streamfim.query.freshness.purchases import REJECTED_IN_A_ROW_TO_WARN, ended_rejections, ended_stretches
from streamfim.query.freshness.reasons import Reason, State
from streamfim.query.freshness.records import StreamRecords, read_progress, read_records
from streamfim.query.freshness.sources import is_lag_current, measured_partitions
from streamfim.query.freshness.verdict import judge
from streamfim.results.listing import Listing
from streamfim.results.row_types import RejectedEvent
from streamfim.store.stream import Stream

_SkippedBy = Annotated[dict[str, int], msgspec.Meta(description="The skipped events, by reason.")]
_TooOld = Annotated[int, msgspec.Meta(description="The accepted purchases that came too late for every window.")]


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
    lag_is_current: Annotated[bool, msgspec.Meta(description="False if no working reader measures this lag.")]
    skipped_by: _SkippedBy
    too_old: _TooOld
    gaps: list[GapStatus]


class WorkerStatus(TypedDict):
    """A worker whose heartbeat is current."""

    worker: str
    host: str
    roles: list[str]
    started: Instant
    reads: Annotated[list[str], msgspec.Meta(description="Its topics, files, folders, patterns and pipes.")]


class StoppedWorker(WorkerStatus):
    """A worker that is gone. Its roles and sources are those that no other worker has taken over."""

    stopped: Instant
    how: Annotated[
        Literal["finished", "signal", "error", "silent"],
        msgspec.Meta(description="A silent worker was killed, is frozen, or cannot reach the store."),
    ]
    error: str | None


class StreamStatus(TypedDict):
    """How a stream is doing."""

    state: State
    reasons: Annotated[list[Reason], msgspec.Meta(description="Why it is not fresh, the gravest first.")]
    stream: str
    store: str
    time: Annotated[str, msgspec.Meta(description="The time on the clock of whoever read the status.")]
    retention: str | None
    checked: Annotated[str | None, msgspec.Meta(description="When the miner last looked for new events.")]
    lag: int
    lag_is_current: Annotated[bool, msgspec.Meta(description="False if `lag` is only what was last measured.")]
    events: EventCounts
    skipped_by: _SkippedBy
    too_old: _TooOld
    snapshot: Annotated[Meta | None, msgspec.Meta(description="Of the longest window and all segments.")]
    partitions: list[PartitionStatus]
    workers: list[WorkerStatus]
    stopped_workers: list[StoppedWorker]
    warnings: list[str]


def read_status(stream: Stream) -> StreamStatus:
    """Read a stream's status. Raises NoSnapshotError if there is no such stream."""
    records = read_records(stream)
    verdict = judge(records)
    partitions = records.partitions
    measured = measured_partitions(records)
    retention = records.manifest.retention
    tally = sum((partition.cursor.tally for partition in partitions), Tally())
    return StreamStatus(
        state=verdict.state,
        reasons=verdict.reasons,
        stream=stream.name,
        store=stream.store.address,
        time=format_instant(records.now),
        retention=format_duration(retention) if retention else None,
        checked=format_instant(records.report.checked) if records.report else None,
        lag=sum(partition.lag for partition in partitions),
        lag_is_current=is_lag_current(records),
        events=EventCounts(accepted=tally.accepted, skipped=tally.skipped, rejected=tally.rejected),
        skipped_by=tally.skip_reasons(),
        too_old=tally.too_old,
        snapshot=records.meta,
        partitions=[_partition_status(origin, cursor, name in measured) for name, origin, cursor, _ in partitions],
        workers=[_worker_status(name, heartbeat) for name, heartbeat in records.workers.items()],
        stopped_workers=[_stopped_worker(name, heartbeat) for name, heartbeat in records.departed.items()],
        warnings=_warnings(records),
    )


def read_rejected_events(stream: Stream) -> Listing[RejectedEvent]:
    """List the rejected events that the partitions keep, the newest first. A note says if there were more."""
    partitions = read_progress(stream).partitions
    rejections = [(origin, rejection) for _, origin, cursor, _ in partitions for rejection in cursor.rejections]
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


def _warnings(records: StreamRecords) -> list[str]:
    warnings: list[str] = []
    if records.report:
        warnings += records.report.warnings
    if records.meta:
        warnings += [BACKLOG_UNREAD if cause == VERSION_1_BACKLOG else cause for cause in records.meta["incomplete"]]
    for name, heartbeat in records.workers.items():
        warnings += [f"{name}: {problem}" for problem in heartbeat.problems]
    for partition in records.partitions:
        warnings += _partition_warnings(partition.origin, partition.cursor)
    warnings += ended_stretches(records)
    warnings += ended_rejections(records)
    return warnings


def _partition_status(origin: Origin, cursor: Cursor, is_measured: bool) -> PartitionStatus:
    return PartitionStatus(
        partition=origin.label,
        position=cursor.position,
        lag=cursor.lag,
        lag_is_current=is_measured,
        accepted=cursor.accepted,
        skipped=cursor.skipped,
        rejected=cursor.rejected,
        skipped_by=cursor.tally.skip_reasons(),
        too_old=cursor.too_old,
        gaps=[GapStatus(wanted=gap.wanted, resumed=gap.resumed) for gap in cursor.gaps],
    )


def _worker_status(name: str, heartbeat: Heartbeat) -> WorkerStatus:
    return WorkerStatus(
        worker=name,
        host=heartbeat.host,
        roles=heartbeat.roles,
        started=format_instant(heartbeat.started),
        reads=[reading.source for reading in heartbeat.reads],
    )


def _stopped_worker(name: str, heartbeat: Heartbeat) -> StoppedWorker:
    stop = heartbeat.stop
    return StoppedWorker(
        **_worker_status(name, heartbeat),
        stopped=format_instant(heartbeat.time),
        how=stop.how if stop else "silent",
        error=stop.message if stop and stop.message else None,
    )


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
    if cursor.streak.rejected >= REJECTED_IN_A_ROW_TO_WARN and not cursor.streak.passed:
        warnings.append(
            f"{origin.label}: the last {cursor.streak.rejected:,} events were rejected; see `streamfim rejected`."
        )
    return warnings
