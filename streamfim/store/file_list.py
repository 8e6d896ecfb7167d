"""The part of the manifest that lists the contents of files.

It changes in *turns*: each change is a compare-and-set on the count of those before it. So a worker that lists a file
has seen all the others, and two workers cannot add one file under two names. A new partition is named after its turn,
which lets a worker read just the entries that it has missed.
"""

from collections.abc import Mapping, Sequence

import msgspec

from streamfim.formats.state import Cursor, Origin
from streamfim.store.keys import EDITED_FIELD, GENERATION_FIELD, TURNS_FIELD, dropped_field, partition_field
from streamfim.store.partition import FILE_PREFIX, Partition, partitions_of
from streamfim.store.protocol import CompareAndSet
from streamfim.store.stream import FencedError, Manifest, Stream, decode_stored


class FileList:
    """One worker's place in the list. Its methods may raise UnavailableError.

    Those that change the list raise FencedError, and change nothing, after a reset or another worker's turn.
    """

    def __init__(self, stream: Stream, manifest: Manifest) -> None:
        self.generation = manifest.generation
        self._stream = stream
        self._store = stream.store
        self._key = stream.keys.manifest
        self._turns = manifest.turns

    def read_additions(self) -> list[Partition] | None:
        """Return what other workers have added since, or None if they did more and the manifest must be read again."""
        generation, stored_turns, edited = self._store.get(self._key, [GENERATION_FIELD, TURNS_FIELD, EDITED_FIELD])
        turns = decode_stored(stored_turns or b"0", int)
        last_edit = decode_stored(edited or b"0", int)
        if generation != self.generation.encode() or not last_edit <= self._turns <= turns:
            return None
        names = [_name_of(turn) for turn in range(self._turns + 1, turns + 1)]
        entries = self._store.get(self._key, list(map(partition_field, names))) if names else []
        origins = {name: decode_stored(entry, Origin) for name, entry in zip(names, entries, strict=True) if entry}
        if len(origins) < len(names):
            return None
        self._turns = turns
        return partitions_of(self._stream, self.generation, origins)

    def add(self, origin: Origin, cursor: Cursor, edit: Mapping[str, Origin], drop: Sequence[str]) -> Partition:
        """List a new partition, and in the same step give others a new origin or drop them.

        Workers that race for a turn share its record, so `cursor` must be the same for every file.
        """
        turn = self._turns + 1
        origin = msgspec.structs.replace(origin, turn=turn)
        partition = Partition(self._stream, self.generation, _name_of(turn), origin)
        is_created = partition.create_record(cursor)  # first, so that a listed partition without one is always damage
        if not is_created and partition.cursor() != cursor:
            # Unless another worker has had this turn, a cluster's fail-over has lost the listing of these events.
            self.drop([partition.name])
            raise FencedError
        try:
            self._take_turn({partition.name: origin, **edit}, drop, is_edit=bool(edit or drop))
        except FencedError:
            self._delete_if_unlisted(partition.name)
            raise
        return partition

    def drop(self, names: Sequence[str]) -> None:
        """Take partitions out of the stream in one step, and delete their events."""
        self._take_turn({}, names, is_edit=True)

    def delete_dropped(self, names: Sequence[str]) -> None:
        """Delete the records of dropped partitions. The manifest names them until then, in case of a crash."""
        for name in names:
            self._store.delete(self._stream.keys.partition(self.generation, name))
        if names:
            same_generation = {GENERATION_FIELD: self.generation.encode()}
            change = CompareAndSet(expect=same_generation, drop=list(map(dropped_field, names)), even_if_full=True)
            self._store.compare_and_set(self._key, change)

    def _take_turn(self, origins: Mapping[str, Origin], drop: Sequence[str], is_edit: bool) -> None:
        turn = b"%d" % (self._turns + 1)
        put = {partition_field(name): msgspec.json.encode(origin) for name, origin in origins.items()}
        put |= dict.fromkeys(map(dropped_field, drop), b"")
        put[TURNS_FIELD] = turn
        if is_edit:
            put[EDITED_FIELD] = turn
        turns_seen = b"%d" % self._turns if self._turns else None
        expect = {GENERATION_FIELD: self.generation.encode(), TURNS_FIELD: turns_seen}
        change = CompareAndSet(expect=expect, put=put, drop=list(map(partition_field, drop)), even_if_full=True)
        if not self._store.compare_and_set(self._key, change):
            raise FencedError
        self._turns += 1
        self.delete_dropped(drop)

    def _delete_if_unlisted(self, name: str) -> None:
        """Delete the record of a turn that is over, unless the worker that took the turn has listed it."""
        fields = [GENERATION_FIELD, TURNS_FIELD, partition_field(name)]
        generation, turns, entry = self._store.get(self._key, fields)
        is_turn_over = decode_stored(turns or b"0", int) > self._turns
        if generation != self.generation.encode() or (is_turn_over and not entry):
            self._store.delete(self._stream.keys.partition(self.generation, name))


def _name_of(turn: int) -> str:
    return f"{FILE_PREFIX}{turn:08d}"
