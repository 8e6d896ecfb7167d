"""Events with their ids hashed and their segments numbered: what goes into a chunk, and what comes out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from streamfim.core.events import Events
from streamfim.core.rows import Array, Rows
from streamfim.formats.chunk import Chunk, Stamps, hash_ids
from streamfim.mining.baskets import count_items, ranks_of, sorted_rows
from streamfim.mining.fptree import build_tree, paths_to


def numbered(names: Iterable[str], numbers: dict[str, int]) -> Array:
    """The number of each name. A new name gets the next one."""
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)


@dataclass(frozen=True)
class Entries:
    names: Sequence[str]
    segment_names: Sequence[str]
    rows: Rows
    offsets: Array
    stamps: Stamps

    @classmethod
    def of_events(cls, events: Events, shift: int = 0) -> Self:
        segments, size = {"": 0}, len(events)
        stamps = Stamps(
            events.times,
            hash_ids(events.ids) if any(events.ids) else np.zeros((size, 2), np.uint64),
            numbered(events.segments, segments) if any(events.segments) else np.zeros(size, np.int32),
            events.cancels,
        )
        return cls(events.names, list(segments), events.rows, events.offsets + shift, stamps)

    @classmethod
    def of_chunk(cls, chunk: Chunk) -> Self:
        rows = paths_to(chunk.tree, chunk.nodes)
        return cls(chunk.names, chunk.segment_names, rows, chunk.offsets, chunk.stamps)

    @classmethod
    def join(cls, parts: Sequence["Entries"]) -> Self:
        names: dict[str, int] = {}
        segments: dict[str, int] = {}
        rows = Rows.join([part.rows.mapped(numbered(part.names, names)) for part in parts])
        stamps = [
            part.stamps._replace(segments=numbered(part.segment_names, segments)[part.stamps.segments])
            for part in parts
        ]
        offsets = np.concatenate([part.offsets for part in parts])
        columns = map(np.concatenate, zip(*stamps, strict=True))
        return cls(list(names), list(segments), rows, offsets, Stamps(*columns))

    def __len__(self) -> int:
        return len(self.offsets)

    def where(self, keep: Array) -> "Entries":
        if keep.all():
            return self
        rows, offsets, stamps = self.rows.take(keep), self.offsets[keep], self.stamps.take(keep)
        return Entries(self.names, self.segment_names, rows, offsets, stamps)

    def to_chunk(self) -> Chunk:
        """With only the names that these events use."""
        counts = count_items(self.rows, len(self.names))
        items = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        tree, nodes = build_tree(sorted_rows(self.rows, ranks_of(items, len(counts))))
        used = np.flatnonzero(np.bincount(self.stamps.segments))
        stamps = self.stamps._replace(segments=ranks_of(used, len(self.segment_names))[self.stamps.segments])
        names = [self.names[item] for item in items.tolist()]
        return Chunk(names, [self.segment_names[at] for at in used.tolist()], tree, nodes, self.offsets, stamps)
