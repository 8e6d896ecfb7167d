"""The ways on after a fault in the ids has stopped a partition: reading it again, or going on without those events.

The partitions of a topic share their producers, so what is done for one is done for all. The stopped one comes
last. A worker that crashes half-way therefore finds the stop still there, and starts over.
"""

import logging
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from streamfim.core.text import counted, printable
from streamfim.formats.id_history import IdHistory, RunawayId
from streamfim.ingest import take_back
from streamfim.store.partition import Partition, partitions_of

log = logging.getLogger(__name__)


class OldestRecords(NamedTuple):
    """The oldest records that a source can still serve."""

    offset: int
    fit_flags: bool  # False if the present flags find no id in them, as when the id has since moved to another field


FindOldest = Callable[[Partition], OldestRecords]


def first_row(_: Partition) -> OldestRecords:
    """Return the oldest records of a file, which is read with one set of flags from its first row on."""
    return OldestRecords(offset=1, fit_flags=True)


def with_true_start(partition: Partition, runaway: RunawayId) -> RunawayId:
    """Return a runaway id that was found in a batch, with the offset of its first event in the store, if any."""
    start = take_back.first_offset_of(partition, runaway.id)
    return runaway if start is None else replace(runaway, start=start)


def read_again(stopped: Partition, runaway_id: str | None, find_oldest: FindOldest) -> None:
    """Take the partitions back, to be read with mended flags.

    Other flags give every event another id, so each partition goes back to its oldest record. If the flags do not
    fit that one, it was stored rightly, and the partition goes back only to where its fault began.
    """
    for partition in (*_siblings(stopped), stopped):
        oldest = find_oldest(partition)
        start = oldest.offset if oldest.fit_flags else _first_touched(partition, runaway_id)
        if start is None:
            continue
        label = partition.origin.label
        lost = take_back.rewind(partition, max(start, oldest.offset), runaway_id, expects_ids=not oldest.fit_flags)
        log.info("%s: reading again from offset %d, as --retry-rejected says.", label, partition.cursor().position)
        if lost:
            log.warning("%s: left out %s of that id, which cannot be read again.", label, counted(lost, "event"))


def go_on_without(stopped: Partition, runaway_id: str) -> None:
    """Remove an id's stored events from the partitions, and have its later events skipped."""
    for partition in (*_siblings(stopped), stopped):
        take_back.skip_id(partition, runaway_id)
    label = stopped.origin.label
    log.warning("%s: leaving out the events of the id '%s', as --skip-rejected says.", label, printable(runaway_id))


def _first_touched(partition: Partition, runaway_id: str | None) -> int | None:
    """Return the offset of the partition's first record that must be read again, or None if none must."""
    cursor = partition.cursor()
    history = cursor.ids or IdHistory()
    starts = [fault.start for fault in (history.runaway, history.missing) if fault]
    if cursor.streak.rejected:
        starts.append(cursor.streak.start)
    first_of_id = take_back.first_offset_of(partition, runaway_id) if runaway_id else None
    if first_of_id is not None:
        starts.append(first_of_id)
    return min(starts, default=None)


def _siblings(partition: Partition) -> list[Partition]:
    """Return the other partitions of the same topic. A file or a pipe has none."""
    topic_id = partition.origin.topic_id
    if not topic_id:
        return []
    origins = {
        name: origin
        for name, origin in partition.stream.open().partitions.items()
        if origin.topic_id == topic_id and name != partition.name
    }
    return partitions_of(partition.stream, partition.generation, origins)
