"""Retiring a source: telling a stream that nobody is meant to read it any more. Its stored events stay."""

from msgspec.structs import replace

from streamfim.core.errors import InputError
from streamfim.core.paths import source_location
from streamfim.formats.pace import misses_since_purchase
from streamfim.formats.state import STANDARD_INPUT, Heartbeat, Reading
from streamfim.query.freshness.departures import has_jobs
from streamfim.query.freshness.records import StreamRecords, read_records
from streamfim.store.partition import Partition
from streamfim.store.stream import Stream


def retire_source(stream: Stream, given: str) -> str:
    """Stop expecting a reader for a source, and give up its unread records. Returns the source's name.

    `given` is written as for --source, or is a topic's name. Raises InputError if the stream does not know it, or a
    live worker reads it. A worker that reads it later brings it back, and goes on from where reading stopped.
    """
    records = read_records(stream)
    source = _known_name(given, records)
    for name, beat in records.workers.items():
        if any(reading.source == source and not reading.is_done for reading in beat.reads):
            raise InputError(f"the worker {name} on {beat.host} reads {source}; start it without that --source first")

    readings = [reading for beat in records.heartbeats.values() for reading in beat.reads if reading.source == source]
    _give_up_backlog(stream, records, source, readings)
    while not _clear_from_heartbeats(stream, records, source):
        records = read_records(stream)
    return source


def _known_name(given: str, records: StreamRecords) -> str:
    followed = {reading.source for beat in records.heartbeats.values() for reading in beat.reads}
    stored = {partition.origin.source for partition in records.partitions}
    if "://" in given:
        names = [given.rpartition("/")[2]]
    else:
        names = [STANDARD_INPUT] if given == "-" else [given, source_location(given)]
    for name in names:
        if name in followed or name in stored:
            return name
    raise InputError(f"the stream has no source {given}; `streamfim status` names those that nobody reads")


def _give_up_backlog(stream: Stream, records: StreamRecords, source: str, readings: list[Reading]) -> None:
    """Mark a topic's cursors, and a file's that have lag or misses. Their positions and lags stay as they are."""
    for name, origin, cursor, lag in records.partitions:
        is_wanting = origin.topic or lag or misses_since_purchase(cursor)
        if is_wanting and (origin.source == source or any(reading.includes(origin.source) for reading in readings)):
            partition = Partition(stream, stream.open().generation, name, origin)
            cursor = partition.cursor()
            while not partition.commit(cursor, replace(cursor, retired_at=cursor.position)):
                cursor = partition.cursor()


def _clear_from_heartbeats(stream: Stream, records: StreamRecords, source: str) -> bool:
    """Take the source from the workers that are gone. Returns False if another worker has changed them meanwhile."""
    amended: dict[str, Heartbeat] = {
        name: replace(beat, reads=[reading for reading in beat.reads if reading.source != source])
        for name, beat in records.heartbeats.items()
        if name not in records.workers and any(reading.source == source for reading in beat.reads)
    }
    changed = {name: beat for name, beat in amended.items() if has_jobs(beat)}
    return not amended or stream.amend_heartbeats(records.heartbeats, changed, amended.keys() - changed.keys())
