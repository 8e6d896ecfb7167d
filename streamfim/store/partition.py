"""One partition's record: its cursor, and chunks that cover every offset from its floor to the cursor."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from streamfim.core.errors import DamageError
from streamfim.formats.state import ChunkName, Cursor, Origin
from streamfim.store.protocol import CompareAndSet
from streamfim.store.stream import REPAIR_ADVICE, FencedError, Stream, decoded


class Retention(msgspec.Struct, frozen=True):
    """What the miner has deleted, and how much it must keep."""

    floor: int
    duration: int | None = msgspec.field(default=None, name="retention")
    deleted_before: int | None = None  # events older than this may be gone


class PartitionState(NamedTuple):
    cursor: Cursor
    retention: Retention
    chunks: list[ChunkName]  # in order


class Partition:
    def __init__(self, stream: Stream, generation: str, name: str, origin: Origin) -> None:
        self.stream = stream
        self.generation = generation
        self.name = name
        self.origin = origin
        self._store = stream.store
        self._key = stream.keys.partition(generation, name)

    def create(self, cursor: Cursor, turn: int | None = None) -> None:
        """Start a partition that the manifest does not list. State that is already there stays.

        The state comes first, so that a listed partition without any is always damage. With `turn`, see
        `Stream.register_in_turn`.
        """
        fields = {"cursor": msgspec.json.encode(cursor), "keeping": msgspec.json.encode(Retention(cursor.covered))}
        self._store.compare_and_set(self._key, CompareAndSet({"cursor": None}, fields))
        try:
            if turn is None:
                self.stream.register(self.generation, self.name, self.origin)
            else:
                self.stream.register_in_turn(self.generation, self.name, self.origin, turn)
        except FencedError:
            # While the generation stands, another worker may be about to list this very state.
            if self._store.get(self.stream.keys.manifest, ["generation"]) != [self.generation.encode()]:
                self._store.delete(self._key)
            raise

    def cursor(self) -> Cursor:
        return decoded(self._present(self._store.get(self._key, ["cursor"])[0]), Cursor)

    def state(self) -> PartitionState:
        """Raises DamageError if a chunk is missing."""
        fields, (cursor, keeping) = self._store.get_with_names(self._key, ["cursor", "keeping"])
        try:
            chunks = sorted(ChunkName.parse(field) for field in fields if field.startswith("chunk:"))
        except (TypeError, ValueError):
            raise DamageError(f"{self.origin.label}: the name of a chunk is damaged. {REPAIR_ADVICE}") from None
        state = PartitionState(
            decoded(self._present(cursor), Cursor), decoded(keeping or b"", Retention, "keeping"), chunks
        )
        ends = [state.retention.floor, *(chunk.end for chunk in chunks)]
        for end, start in zip(ends, [*(chunk.start for chunk in chunks), state.cursor.covered], strict=True):
            if end > start:
                raise DamageError(f"{self.origin.label}: offsets {start} to {end} are stored twice. {REPAIR_ADVICE}")
            if end < start:
                raise DamageError(
                    f"{self.origin.label}: the chunk of offsets {end} to {start} is missing. {REPAIR_ADVICE}"
                )
        return state

    def read(self, chunks: Sequence[ChunkName]) -> list[bytes | None]:
        """None for a chunk that has been merged or dropped since the survey."""
        return self._store.get(self._key, [chunk.field for chunk in chunks])

    def commit(
        self, old: Cursor, new: Cursor, put: Mapping[ChunkName, bytes] = {}, drop: Sequence[ChunkName] = ()
    ) -> bool:
        """The one step that makes ingest exactly-once: it happens only if the stored cursor is still `old`."""
        fields = {"cursor": msgspec.json.encode(new), **{name.field: chunk for name, chunk in put.items()}}
        swap = CompareAndSet({"cursor": msgspec.json.encode(old)}, fields, [chunk.field for chunk in drop])
        return self._store.compare_and_set(self._key, swap)

    def rewrite(
        self, old: Retention, new: Retention, drop: Sequence[ChunkName] = (), put: Mapping[ChunkName, bytes] = {}
    ) -> bool:
        """Replace chunks, if they are all still there and the retention and floor are still `old`."""
        fields = {"keeping": msgspec.json.encode(new), **{name.field: chunk for name, chunk in put.items()}}
        dropped = [chunk.field for chunk in drop]
        swap = CompareAndSet({"keeping": msgspec.json.encode(old)}, fields, dropped, dropped, even_if_full=True)
        return self._store.compare_and_set(self._key, swap)

    def is_listed(self) -> bool:
        manifest = self.stream.manifest()
        return bool(manifest and manifest.generation == self.generation and self.name in manifest.partitions)

    def _present(self, cursor: bytes | None) -> bytes:
        if cursor is not None:
            return cursor
        if not self.is_listed():
            raise FencedError
        raise DamageError(f"{self.origin.label}: the store has lost this partition's events. {REPAIR_ADVICE}")


def partitions_of(stream: Stream, generation: str, origins: Mapping[str, Origin]) -> list[Partition]:
    return [Partition(stream, generation, name, origin) for name, origin in origins.items()]
