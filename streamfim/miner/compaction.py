"""Compaction: dropping expired chunks and merging small ones, each as a compare-and-set inside its partition."""

from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from streamfim.chunks import ChunkGoneError, read_chunks
from streamfim.core.times import FOREVER
from streamfim.formats.chunk import MAX_CHUNK_BYTES, named_chunk
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.formats.state import ChunkName
from streamfim.store.partition import Partition, PartitionState, Retention

_LARGEST = 65_536  # events in a merged chunk
_LARGEST_BYTES = MAX_CHUNK_BYTES // 4  # no reader would open a chunk beyond the limit
_WORTH_MERGING = 8  # chunks saved


class _ConflictError(Exception):
    """Another miner has changed the partition. The next refresh starts from what it did."""


class _Group(NamedTuple):
    """Neighbouring chunks that are to become one."""

    chunks: list[ChunkName]
    live_events: int


def compact(partition: Partition, state: PartitionState, duration: int, expiry: int | None) -> bool:
    """Delete the partition's events from before `expiry`, and merge its small chunks. Returns whether it tried to.

    The retention's `duration` must have been read after the state. Then a longer one that was set since makes every
    write here fail, and nothing is deleted that it would keep.
    """
    settled = state.cursor.settled
    chunks = [chunk for chunk in state.chunks if not settled or chunk.start < settled.covered]
    compaction = _Compaction(partition, state.retention, -FOREVER if expiry is None else expiry)
    with suppress(_ConflictError):
        compaction.set_duration(duration)
        chunks = compaction.drop_expired_start(chunks)
        compaction.merge(chunks)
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

    def merge(self, chunks: list[ChunkName]) -> None:
        """Merge the groups that hold an overdue chunk, and all the others once that saves enough chunks."""
        groups = self._groups(chunks)
        is_worth_merging = len(chunks) - len(groups) >= _WORTH_MERGING
        for group in groups:
            if any(map(self._is_overdue, group.chunks)) or (is_worth_merging and len(group.chunks) > 1):
                self.has_tried = True
                merged = self._merged(group.chunks)
                if merged:
                    self._rewrite(self._after_deleting_from(group.chunks), group.chunks, merged)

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

    def _groups(self, chunks: list[ChunkName]) -> list[_Group]:
        """Group neighbours of similar size, so that an event is rewritten only a few times in its life."""
        groups: list[_Group] = []
        for chunk in chunks:
            group = _Group([chunk], self._live_events(chunk))
            while groups and groups[-1].live_events <= min(2 * group.live_events, _LARGEST - group.live_events):
                earlier = groups.pop()
                group = _Group(earlier.chunks + group.chunks, earlier.live_events + group.live_events)
            groups.append(group)
        return groups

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
    return 8 * int(events.rows.lengths.sum()) + 6 * sum(map(len, [*events.names, *events.segment_names]))
