"""Dropping expired chunks and merging small ones, each as a compare-and-set inside its partition."""

from msgspec.structs import replace

from streamfim.core.times import FOREVER
from streamfim.formats.chunk import MAX_CHUNK_BYTES, named_chunk
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.formats.state import ChunkName
from streamfim.miner.loader import read_chunks
from streamfim.store.partition import Partition, PartitionState, Retention

_LARGEST = 65_536  # events in a merged chunk
_LARGEST_BYTES = MAX_CHUNK_BYTES // 4  # no reader would open a chunk beyond the limit
_WORTH_MERGING = 8  # chunks saved


def tidy(partition: Partition, state: PartitionState, retention: int, expiry: int | None) -> None:
    """`retention` must have been read after the survey: a longer one set since then makes every write fail."""
    cursor, keeping, chunks = state
    if keeping.duration != retention:
        old = keeping
        keeping = replace(keeping, duration=retention)
        if not partition.rewrite(old, keeping):
            return
    expiry = -FOREVER if expiry is None else expiry
    chunks = [chunk for chunk in chunks if not cursor.settled or chunk.start < cursor.settled.covered]
    first_live = next((at for at, chunk in enumerate(chunks) if _live_events(chunk, expiry)), len(chunks))
    if expired := chunks[:first_live]:
        old = keeping
        keeping = replace(_after_deleting(keeping, expired, expiry), floor=expired[-1].end)
        if not partition.rewrite(old, keeping, expired):
            return
    groups = _groups(chunks[first_live:], expiry)
    worth_merging = len(chunks) - first_live - len(groups) >= _WORTH_MERGING
    for group in groups:
        has_expired = any(chunk.events and chunk.newest < expiry for chunk in group)
        if has_expired or (worth_merging and len(group) > 1):
            old = keeping
            keeping = _after_deleting(keeping, group, expiry)
            merged = _merged(partition, group, expiry)
            if merged is None:
                keeping = old
            elif not partition.rewrite(old, keeping, group, merged):
                return


def _live_events(chunk: ChunkName, expiry: int) -> int:
    return chunk.events if chunk.newest >= expiry else 0


def _after_deleting(keeping: Retention, chunks: list[ChunkName], expiry: int) -> Retention:
    ends = [min(chunk.newest + 1, expiry) for chunk in chunks if chunk.events and chunk.oldest < expiry]
    return replace(keeping, deleted_before=max(*ends, keeping.deleted_before or -FOREVER)) if ends else keeping


def _groups(chunks: list[ChunkName], expiry: int) -> list[list[ChunkName]]:
    """Neighbours join while they are of a size, so an event is rewritten only a few times in its life."""
    groups: list[tuple[int, list[ChunkName]]] = []
    for chunk in chunks:
        size = _live_events(chunk, expiry)
        group = [chunk]
        while groups and groups[-1][0] <= 2 * size and groups[-1][0] + size <= _LARGEST:
            earlier_size, earlier = groups.pop()
            size = size + earlier_size
            group = earlier + group
        groups.append((size, group))
    return [group for _, group in groups]


def _plain_bytes(entries: EncodedEvents) -> int:
    """At most this much once encoded: 8 bytes an item, and 6 for a character that JSON must escape."""
    return 8 * int(entries.rows.lengths.sum()) + 6 * sum(map(len, [*entries.names, *entries.segment_names]))


def _merged(partition: Partition, group: list[ChunkName], expiry: int) -> dict[ChunkName, bytes] | None:
    """None if one of the chunks has gone, or if they are too large to be one."""
    parts = []
    size = 0
    for _, entries in read_chunks(partition, [chunk for chunk in group if _live_events(chunk, expiry)]):
        if entries is None or (size := size + _plain_bytes(entries)) > _LARGEST_BYTES:
            return None
        parts.append(entries.where(entries.metadata.times >= expiry))
    start = group[0].start
    end = group[-1].end
    return named_chunk(EncodedEvents.join(parts), start, end) if parts else {ChunkName(start, end, 0, 0, 0): b""}
