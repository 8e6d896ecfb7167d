"""Which of a partition's chunks are worth merging.

A merge decodes and encodes every event, so each must make its events' chunk several times larger. Then an event is
rewritten once or twice in its life, and a few times more only if it came in a very small chunk.
"""

from collections.abc import Iterator, Sequence

LARGEST = 65_536  # events in a merged chunk
# Chunks are merged before they fill one if there are so many, and the largest grows so many times.
_SEVERAL_CHUNKS = 8
_GOOD_GROWTH = 6
_MANY_CHUNKS = 18
_LEAST_GROWTH = 2


def merge_groups(sizes: Sequence[int]) -> Iterator[range]:
    """Cut chunks with these numbers of live events into groups of neighbours. A chunk may be alone in its group."""
    first = 0
    events = 0
    for index, size in enumerate(sizes):
        is_full = events + size > LARGEST
        if index > first and (is_full or _is_finished(size) or _is_finished(sizes[first])):
            yield range(first, index)  # no later chunk can join these
            first = index
            events = 0
        events += size
    yield from _early_groups(sizes, range(first, len(sizes)))


def _is_finished(size: int) -> bool:
    return 2 * size > LARGEST


def _early_groups(sizes: Sequence[int], chunks: range) -> Iterator[range]:
    """Group chunks that do not fill one yet. A chunk that is much of the whole waits for more of its size."""
    if not chunks:
        return
    largest = max(chunks, key=sizes.__getitem__)
    events = sum(sizes[chunks.start : chunks.stop])
    pays_well = len(chunks) >= _SEVERAL_CHUNKS and _GOOD_GROWTH * sizes[largest] <= events
    is_crowded = len(chunks) >= _MANY_CHUNKS and _LEAST_GROWTH * sizes[largest] <= events
    if is_crowded or (pays_well and not _is_finished(events)):  # a finished chunk should be as full as can be
        yield chunks
    else:
        yield from _early_groups(sizes, range(chunks.start, largest))
        yield range(largest, largest + 1)
        yield from _early_groups(sizes, range(largest + 1, chunks.stop))
