"""Compaction: dropping expired chunks and merging small ones, each as a compare-and-set inside its partition."""

from contextlib import suppress
from itertools import takewhile
from math import inf

from msgspec.structs import replace

from streamfim.chunks import ChunkGoneError, read_chunks
from streamfim.core.times import FOREVER
from streamfim.formats.chunk import MAX_CHUNK_BYTES, named_chunk
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.formats.state import ChunkName
from streamfim.miner.merge_plan import merge_groups
from streamfim.runtime.clock import Clock
from streamfim.store.partition import Partition, PartitionState, Retention

_LARGEST_BYTES = MAX_CHUNK_BYTES // 4  # no reader would open a chunk beyond the limit


class _ConflictError(Exception):
    """Another miner has changed the partition. The next refresh starts from what it did."""


class MergeAllowance:
    """The time that one turn may spend on merging, in all its partitions. It always allows one merge."""

    def __init__(self, clock: Clock, seconds: float) -> None:
        self.merges = 0
        self._clock = clock
        self._deadline = clock.monotonic() + seconds

    def is_spent(self) -> bool:
        """Whether no further merge may begin."""
        return self.merges > 0 and self._clock.monotonic() >= self._deadline


def compact(
    partition: Partition,
    state: PartitionState,
    duration: int,
    expiry: int | None,
    allowance: MergeAllowance | None = None,
) -> bool:
    """Delete the partition's events from before `expiry`, and merge its small chunks. Returns whether it tried to.

    The retention's `duration` must have been read after the state. Then a longer one that was set since makes every
    write here fail, and nothing is deleted that it would keep. Merges that the `allowance` has no time for are left to
    a later call.
    """
    settled = state.cursor.settled
    chunks = [chunk for chunk in state.chunks if not settled or chunk.start < settled.covered]
    compaction = _Compaction(partition, state.retention, -FOREVER if expiry is None else expiry)
    with suppress(_ConflictError):
        compaction.set_duration(duration)
        chunks = compaction.drop_expired_start(chunks)
        compaction.merge(chunks, allowance or MergeAllowance(Clock(), inf))
    return compaction.has_tried


class _Compaction:
    """One pass over a partition. Each write expects the retention record that the last one left."""

    def __init__(self, partition: Partition, retention: Retention, expiry: int) -> None:
        self.has_tried = False  # to change the partition, after which its state must be read again
        self._partition = partition
        self._retention = retention
        self._expiry = expiry

    def set_duration(self, duration: int) -> None:
        if self._retention.duration != duration:
            self._rewrite(replace(self._retention, duration=duration), [], {})

    def drop_expired_start(self, chunks: list[ChunkName]) -> list[ChunkName]:
        """Drop the leading chunks that have no live event, and return the others."""
        expired = list(takewhile(lambda chunk: not self._live_events(chunk), chunks))
        if expired:
            self._rewrite(replace(self._after_deleting_from(expired), floor=expired[-1].end), expired, {})
        return chunks[len(expired) :]

    def merge(self, chunks: list[ChunkName], allowance: MergeAllowance) -> None:
        """Merge the groups that are worth it, and rewrite each other chunk that is overdue."""
        for indexes in merge_groups(list(map(self._live_events, chunks))):
            group = chunks[indexes.start : indexes.stop]
            if len(group) > 1 or self._is_overdue(group[0]):
                if allowance.is_spent():
                    return
                self.has_tried = True
                merged = self._merged(group)
                if merged:
                    self._rewrite(self._after_deleting_from(group), group, merged)
                    allowance.merges += 1

    def _rewrite(self, retention: Retention, drop: list[ChunkName], put: dict[ChunkName, bytes]) -> None:
        self.has_tried = True
        if not self._partition.rewrite(self._retention, retention, drop, put):
            raise _ConflictError
        self._retention = retention

    def _is_overdue(self, chunk: ChunkName) -> bool:
        """Whether all its events have expired, or some long ago: one late cancel or wrong date must not keep them."""
        long_ago = self._expiry - (self._retention.duration or 0)
        return chunk.events > 0 and (chunk.newest < self._expiry or chunk.oldest < long_ago)

    def _live_events(self, chunk: ChunkName) -> int:
        return chunk.events if chunk.newest >= self._expiry else 0

    def _after_deleting_from(self, chunks: list[ChunkName]) -> Retention:
        """The retention record once the expired events of these chunks are gone."""
        with_expired = [chunk for chunk in chunks if chunk.events and chunk.oldest < self._expiry]
        if not with_expired:
            return self._retention
        deleted_before = min(max(chunk.newest for chunk in with_expired) + 1, self._expiry)
        return replace(self._retention, deleted_before=max(deleted_before, self._retention.deleted_before or -FOREVER))

    def _merged(self, chunks: list[ChunkName]) -> dict[ChunkName, bytes] | None:
        """The live events of the chunks as one. None if one of them has gone, or if they are too large together."""
        parts = []
        size = 0
        try:
            for _, events in read_chunks(self._partition, list(filter(self._live_events, chunks))):
                size += _plain_bytes(events)
                if size > _LARGEST_BYTES:
                    return None
                parts.append(events.where(events.metadata.times >= self._expiry))
        except ChunkGoneError:
            return None
        start = chunks[0].start
        end = chunks[-1].end
        return named_chunk(EncodedEvents.join(parts), start, end) if parts else {ChunkName(start, end, 0, 0, 0): b""}


def _plain_bytes(events: EncodedEvents) -> int:
    """At most this much once encoded: 8 bytes an item, and 6 for a character that JSON must escape."""
    return 8 * int(events.rows.lengths.sum()) + 6 * len("".join([*events.names, *events.segment_names]))
