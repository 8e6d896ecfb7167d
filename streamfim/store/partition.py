"""One partition's record in the store: its cursor, its retention, and the chunks that hold its events.

The chunks cover every offset from the retention's floor to the cursor exactly once. The ingester adds chunks with
`commit`, and the miner merges and expires them with `rewrite`. Each is a compare-and-set on a field of its own, so
the two can work side by side.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from streamfim.core.errors import DamageError
from streamfim.formats.state import CHUNK_PREFIX, ChunkName, Cursor, Origin
from streamfim.store.protocol import CompareAndSet
from streamfim.store.stream import REPAIR_ADVICE, FencedError, Stream, decode_stored

FILE_PREFIX = "file-"  # of the name of a file's partition
_CURSOR_FIELD = "cursor"
_RETENTION_FIELD = "keeping"


class Retention(msgspec.Struct, frozen=True):
    """What the miner has deleted from a partition, and how much it must keep."""

    floor: int  # the first offset that is still stored
    duration: int | None = msgspec.field(default=None, name="retention")  # in milliseconds
    deleted_before: int | None = None  # events older than this may be gone


class PartitionState(NamedTuple):
    """A partition at one moment, without the content of its chunks."""

    cursor: Cursor
    retention: Retention
    chunks: list[ChunkName]  # in the order of their offsets


class Partition:
    """The stored events of one Kafka partition, file or pipe, in one generation of a stream.

    Every method goes to the store, and so may raise UnavailableError.
    """

    def __init__(self, stream: Stream, generation: str, name: str, origin: Origin) -> None:
        self.stream = stream
        self.generation = generation
        self.name = name
        self.origin = origin
        self._store = stream.store
        self._key = stream.keys.partition(generation, name)
        self._last_seen: dict[str, tuple[Cursor | Retention, bytes]] = {}  # by field: its value, and its stored bytes

    @property
    def file(self) -> str:
        """The name of the file that this is a content of, or "" for a topic or a pipe. In version 1 it is the label."""
        return self.origin.file or (self.origin.label if self.name.startswith(FILE_PREFIX) else "")

    def create(self, cursor: Cursor) -> None:
        """Start the partition at a cursor, and list it in the manifest. Raises FencedError after a reset.

        The record is written first, so that a listed partition without one is always damage.
        """
        self.create_record(cursor)
        try:
            self.stream.register(self.generation, self.name, self.origin)
        except FencedError:
            self._store.delete(self._key)
            raise

    def create_record(self, cursor: Cursor) -> bool:
        """Start the partition at a cursor, without listing it. Returns False if it has a record, which stays."""
        fields = {
            _CURSOR_FIELD: msgspec.json.encode(cursor),
            _RETENTION_FIELD: msgspec.json.encode(Retention(floor=cursor.covered)),
        }
        return self._store.compare_and_set(self._key, CompareAndSet(expect={_CURSOR_FIELD: None}, put=fields))

    def cursor(self) -> Cursor:
        """Read the cursor. Raises FencedError after a reset, and DamageError if it is lost or damaged."""
        [stored] = self._store.get(self._key, [_CURSOR_FIELD])
        return self._decode_cursor(stored)

    def state(self) -> PartitionState:
        """Read the cursor, the retention and the names of the chunks, as they were at one moment.

        Raises FencedError after a reset, and DamageError if any of them is damaged or the chunks do not fit together.
        """
        fields, values = self._store.get_with_names(self._key, [_CURSOR_FIELD, _RETENTION_FIELD])
        stored_cursor, stored_retention = values
        chunks = self._parse_chunk_names(fields)
        cursor = self._decode_cursor(stored_cursor)
        retention = decode_stored(stored_retention or b"", Retention, _RETENTION_FIELD)
        self._last_seen[_RETENTION_FIELD] = (retention, stored_retention or b"")

        covered = retention.floor
        for chunk in chunks:
            self._check_adjacent(covered, chunk.start)
            covered = chunk.end
        self._check_adjacent(covered, cursor.covered)
        return PartitionState(cursor, retention, chunks)

    def read(self, chunks: Sequence[ChunkName]) -> list[bytes | None]:
        """Read the chunks' bytes, with None for a chunk that has been merged or dropped since `state` named it."""
        return self._store.get(self._key, [chunk.field for chunk in chunks])

    def commit(
        self, old: Cursor, new: Cursor, put: Mapping[ChunkName, bytes] = {}, drop: Sequence[ChunkName] = ()
    ) -> bool:
        """Move the cursor and store the chunks in one step. This is what makes each event count exactly once.

        Returns False, and changes nothing, if the stored cursor is not `old` or a chunk to drop is already gone.
        """
        dropped_fields = [chunk.field for chunk in drop]
        change = CompareAndSet(put=_chunk_fields(put), drop=dropped_fields, require=dropped_fields)
        return self._replace(_CURSOR_FIELD, old, new, change)

    def rewrite(
        self, old: Retention, new: Retention, drop: Sequence[ChunkName] = (), put: Mapping[ChunkName, bytes] = {}
    ) -> bool:
        """Replace the retention and some chunks in one step, even in a full store.

        Returns False, and changes nothing, if the stored retention is not `old` or a chunk to drop is already gone.
        """
        dropped_fields = [chunk.field for chunk in drop]
        change = CompareAndSet(put=_chunk_fields(put), drop=dropped_fields, require=dropped_fields, even_if_full=True)
        return self._replace(_RETENTION_FIELD, old, new, change)

    def _replace(self, field: str, old: Cursor | Retention, new: Cursor | Retention, change: CompareAndSet) -> bool:
        """Make a change, and with it set a field to `new`, if that field holds `old`.

        The store compares bytes, and another release may encode the same value otherwise. So the bytes that are
        expected are those that `old` was read from.
        """
        seen, seen_bytes = self._last_seen.get(field, (None, b""))
        expected = seen_bytes if seen == old else msgspec.json.encode(old)
        encoded = msgspec.json.encode(new)
        change = change._replace(expect={field: expected}, put={field: encoded, **change.put})
        is_done = self._store.compare_and_set(self._key, change)
        if is_done:
            self._last_seen[field] = (new, encoded)
        return is_done

    def is_listed(self) -> bool:
        """Say whether the stream's present manifest lists this partition."""
        manifest = self.stream.manifest()
        if manifest is None:
            return False
        return manifest.generation == self.generation and self.name in manifest.partitions

    def _decode_cursor(self, stored: bytes | None) -> Cursor:
        """Decode the cursor. One that is absent means damage if the partition is listed, and else a reset."""
        if stored is not None:
            cursor = decode_stored(stored, Cursor)
            self._last_seen[_CURSOR_FIELD] = (cursor, stored)
            return cursor
        if self.is_listed():
            raise self._damage("the store has lost this partition's events")
        raise FencedError

    def _parse_chunk_names(self, fields: Iterable[str]) -> list[ChunkName]:
        try:
            return sorted(ChunkName.parse(field) for field in fields if field.startswith(CHUNK_PREFIX))
        except (TypeError, ValueError):
            raise self._damage("the name of a chunk is damaged") from None

    def _check_adjacent(self, end: int, next_start: int) -> None:
        """Raise DamageError unless one range of offsets ends just where the next starts."""
        if end > next_start:
            raise self._damage(f"offsets {next_start} to {end} are stored twice")
        if end < next_start:
            raise self._damage(f"the chunk of offsets {end} to {next_start} is missing")

    def _damage(self, problem: str) -> DamageError:
        return DamageError(f"{self.origin.label}: {problem}. {REPAIR_ADVICE}")


def partitions_of(stream: Stream, generation: str, origins: Mapping[str, Origin]) -> list[Partition]:
    """Return a Partition for each name and origin, as a manifest lists them. Nothing is read from the store."""
    return [Partition(stream, generation, name, origin) for name, origin in origins.items()]


def read_cursors(partitions: Sequence[Partition]) -> list[Cursor]:
    """Read the cursors of one stream's partitions in one round trip. Raises as `Partition.cursor` does."""
    stored = _read_each(partitions, [_CURSOR_FIELD])
    return [partition._decode_cursor(cursor) for partition, [cursor] in zip(partitions, stored, strict=True)]


def changed_partitions(partitions: Sequence[Partition]) -> list[Partition]:
    """Find, in one round trip, the partitions whose cursor or retention is not the one that they last read or wrote."""
    fields = [_CURSOR_FIELD, _RETENTION_FIELD]
    changed = []
    for partition, stored in zip(partitions, _read_each(partitions, fields), strict=True):
        last_seen = [partition._last_seen[field][1] for field in fields if field in partition._last_seen]
        if stored != last_seen:
            changed.append(partition)
    return changed


def superseded(partitions: Iterable[Partition]) -> set[Partition]:
    """Return the contents of files that a later content has followed. Nobody is going to read on in those."""
    contents = [partition for partition in partitions if partition.file]
    last_turns: dict[str, int] = {}
    for content in contents:
        last_turns[content.file] = max(content.origin.turn, last_turns.get(content.file, 0))
    return {content for content in contents if content.origin.turn < last_turns[content.file]}


def _read_each(partitions: Sequence[Partition], fields: Sequence[str]) -> list[list[bytes | None]]:
    if not partitions:
        return []
    return partitions[0].stream.store.get_each([partition._key for partition in partitions], fields)


def _chunk_fields(chunks: Mapping[ChunkName, bytes]) -> dict[str, bytes]:
    return {name.field: content for name, content in chunks.items()}
