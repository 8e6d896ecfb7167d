"""The checks on the sources: that each has a reader, that it is there, and that the reader keeps up."""

import shlex
from collections.abc import Iterator, Sequence

from streamfim.core.text import counted
from streamfim.formats.state import Heartbeat, Origin, Reading
from streamfim.query.freshness.departures import HANDOVER_MS, how_it_ended, how_to_restart
from streamfim.query.freshness.reasons import Reason, reason
from streamfim.query.freshness.records import PartitionProgress, StreamRecords

MISSING_PATIENCE_MS = 10_000  # a file is away for a moment when it is rotated or replaced
READER_PATIENCE_MS = 25_000
_BACKLOG_PATIENCE_MS = 5_000
_LARGE_BACKLOG = 50_000  # more than a reader that keeps up ever has in hand
_MOST_NAMED = 3


def unread_sources(records: StreamRecords) -> Iterator[Reason]:
    """Find the sources whose reader has gone before their end, and has no successor."""
    for name, beat, reading in _abandoned_readings(records):
        why = f"Nobody reads {_name_of(reading)}, so its new orders are not in the rules. {how_it_ended(name, beat)}"
        yield reason("source_unread", why, beat.time, f"{how_to_restart(beat)} {_retiring(reading.source)}")


def missing_sources(records: StreamRecords) -> Iterator[Reason]:
    """Find the followed files and folders that are gone."""
    for beat, reading in _live_readings(records):
        if reading.missing_since is not None and beat.time - reading.missing_since >= MISSING_PATIENCE_MS:
            why = f"{reading.source} is gone from {beat.host}, so no new orders come from it."
            advice = (
                "Put it back, and the worker goes on by itself. Or start the worker without that --source, and "
                f"run `streamfim retire {shlex.quote(reading.source)}`."
            )
            yield reason("source_missing", why, reading.missing_since, advice)


def stalled_readers(records: StreamRecords) -> Iterator[Reason]:
    """Find the readers that are stuck inside a worker that is alive."""
    for beat, reading in _live_readings(records):
        if _is_stalled(beat, reading):
            predicate = "makes no progress" if reading.has_begun else "has not begun to read"
            why = f"The reader of {_name_of(reading)} on {beat.host} {predicate}."
            advice = "Read the worker's log. Unless it is compiling or opening a large file, restart it."
            yield reason("reader_stalled", why, reading.active, advice)


def unread_partitions(records: StreamRecords) -> Iterator[Reason]:
    """Find the partitions that none of a topic's live readers holds, once a rebalance should be over."""
    readings = [reading for _, reading in _live_readings(records) if reading.kind == "topic"]
    for topic in sorted({reading.source for reading in readings}):
        own = [reading for reading in readings if reading.source == topic]
        held = {label for reading in own for label in reading.partitions}
        origins = [partition.origin for partition in records.partitions if partition.origin.topic == topic]
        unread = [origin.label for origin in origins if not origin.replaced and origin.label not in held]
        leavers = [beat for beat in records.departed.values() if any(one.source == topic for one in beat.reads)]
        since = max([reading.assigned for reading in own] + [beat.time for beat in leavers])
        is_explained = any(reading.is_failing for reading in own)  # a failing reader gives its partitions up
        if unread and not is_explained and records.now - since > HANDOVER_MS:
            why = f"Nobody reads {_some_of(unread)}, although the topic {topic} has a reader."
            advice = "Unless the workers have only just started, look for another program in their consumer group."
            yield reason("partitions_unread", why, since, advice)


def backlog(records: StreamRecords) -> Iterator[Reason]:
    """Find records that are being read, but have waited for some seconds or are very many."""
    readings = [reading for _, reading in _live_readings(records)]
    behind = [partition for partition in _lagging(records) if _is_among(partition.origin, readings)]
    since = _waiting_since(behind, records)
    lag = sum(partition.lag for partition in behind)
    if since is not None or lag >= _LARGE_BACKLOG:
        labels = _some_of([partition.origin.label for partition in behind])
        why = f"Reading is {counted(lag, 'record')} behind in {labels}, so some orders are not in the rules."
        advice = (
            "Wait for it to catch up. If a topic's lag grows, add workers with the role `ingest`. If a file was "
            "removed half read, put it back, or run `streamfim retire FILE`."
        )
        yield reason("backlog", why, since, advice)


def unread_backlog(records: StreamRecords) -> Iterator[Reason]:
    """Find unread records in sources that no heartbeat names, such as those that an earlier release left."""
    readings = [reading for beat in records.heartbeats.values() for reading in beat.reads]
    left = [partition for partition in _lagging(records) if not _is_among(partition.origin, readings)]
    if left:
        origins = [partition.origin for partition in left]
        why = f"Nobody reads the rest of {_some_of([origin.label for origin in origins])}."
        advice = f"Start a worker with that --source. {_retiring(origins[0].source)}"
        yield reason("source_unread", why, _waiting_since(left, records), advice)


def forgotten_topics(records: StreamRecords) -> Iterator[Reason]:
    """Find topics that no heartbeat names, as when no reader came back from an upgrade.

    Nobody measures their lag, so a lag of 0 proves nothing. Those that do have a lag are an `unread_backlog`.
    """
    has_unnamed_sources = any("ingest" in beat.roles and not beat.reads for beat in records.workers.values())
    if not records.workers or has_unnamed_sources:
        return
    named = {reading.source for beat in records.heartbeats.values() for reading in beat.reads}
    lagging = {partition.origin.topic for partition in _lagging(records)}
    wanted = {one.origin.topic for one in records.partitions if one.origin.topic and not one.is_given_up}
    for topic in sorted(wanted - named - lagging):
        why = f"Nobody reads the topic {topic}, so its new orders are not in the rules."
        yield reason("source_unread", why, None, f"Start a worker with that --source. {_retiring(topic)}")


def measured_partitions(records: StreamRecords) -> set[str]:
    """Name the partitions whose lag a working reader keeps up to date."""
    working = [reading for beat, reading in _live_readings(records) if _is_working(beat, reading)]
    held = {label for reading in working for label in reading.partitions}
    return {
        name
        for name, origin, _, _ in records.partitions
        if _is_among(origin, working) and (not origin.topic or origin.label in held)
    }


def is_lag_current(records: StreamRecords) -> bool:
    """Tell whether some source is being read, and the lag of every source that should be is being measured."""
    readings = list(_live_readings(records))
    if not readings or any(_abandoned_readings(records)) or any(unread_backlog(records)):
        return False
    topics = {reading.source for _, reading in readings if reading.kind == "topic"}
    followed = {name for name, origin, _, _ in records.partitions if origin.topic in topics and not origin.replaced}
    return all(_is_working(*pair) for pair in readings) and followed <= measured_partitions(records)


def _live_readings(records: StreamRecords) -> Iterator[tuple[Heartbeat, Reading]]:
    for beat in records.workers.values():
        yield from ((beat, reading) for reading in beat.reads if not reading.is_done)


def _abandoned_readings(records: StreamRecords) -> Iterator[tuple[str, Heartbeat, Reading]]:
    """Yield each source that lacks a reader once, with the name and the heartbeat of its last one."""
    live = [reading for _, reading in _live_readings(records)]
    seen = set()
    for name, beat in records.departed.items():
        # After a crash, a successor that is still starting may be about to crash as well.
        was_told_to_stop = beat.stop is not None and beat.stop.how == "signal"
        successors = [reading for reading in live if reading.has_begun or was_told_to_stop]
        for reading in beat.reads:
            has_successor = any(successor.includes(reading.source) for successor in successors)
            if not reading.is_done and not has_successor and reading.source not in seen:
                seen.add(reading.source)
                yield name, beat, reading


def _is_stalled(beat: Heartbeat, reading: Reading) -> bool:
    return beat.time - reading.active > READER_PATIENCE_MS


def _is_working(beat: Heartbeat, reading: Reading) -> bool:
    is_hindered = reading.is_failing or reading.missing_since is not None or _is_stalled(beat, reading)
    return reading.has_begun and not is_hindered


def _lagging(records: StreamRecords) -> list[PartitionProgress]:
    """List the partitions with unread records. Nobody reads on in a file that gave only rejected rows."""
    return [
        partition
        for partition in records.partitions
        if partition.lag and (partition.origin.topic or partition.cursor.accepted or not partition.cursor.rejected)
    ]


def _waiting_since(partitions: Sequence[PartitionProgress], records: StreamRecords) -> int | None:
    """Return since when the miner has seen some of these partitions' records wait, unless that is only a moment."""
    if records.report is None:
        return None
    waiting = records.report.waiting
    since = min((waiting[partition.name] for partition in partitions if partition.name in waiting), default=None)
    return since if since is not None and records.report.checked - since >= _BACKLOG_PATIENCE_MS else None


def _is_among(origin: Origin, readings: Sequence[Reading]) -> bool:
    return any(reading.includes(origin.source) for reading in readings)


def _name_of(reading: Reading) -> str:
    return f"the topic {reading.source}" if reading.kind == "topic" else reading.source


def _some_of(labels: Sequence[str]) -> str:
    named = ", ".join(labels[:_MOST_NAMED])
    return f"{named} and {len(labels) - _MOST_NAMED:,} more" if len(labels) > _MOST_NAMED else named


def _retiring(source: str) -> str:
    return f"If it is not meant to be read any more, run `streamfim retire {shlex.quote(source)}`."
