"""A stream in a store: its manifest, its lease, and what its workers and its miner have published."""

import secrets
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

import msgspec

from streamfim.core.errors import DamageError, UnavailableError
from streamfim.formats.item_counts import ItemCounts
from streamfim.formats.snapshot import Snapshot
from streamfim.formats.state import VERSION, Heartbeat, Origin, Report, ViewEntry
from streamfim.store.keys import Keys
from streamfim.store.protocol import CompareAndSet, Lease, SnapshotWrite, Store

Record = TypeVar("Record")
REPAIR_ADVICE = "Restore a backup, or run `streamfim reset` to build the stream again from its sources"
_REVOKED = b"revoked"
_PARTITION = "partition:"
_MOST_AMENDED = 2_000  # in one step, during which Redis serves nobody else


class FencedError(Exception):
    """What this worker remembers is out of date: the stream was reset, or the lease has passed on."""


class Manifest(NamedTuple):
    generation: str
    retention: int | None  # None until a miner has run; nothing is deleted meanwhile
    partitions: dict[str, Origin]


def decoded(stored: bytes, kind: type[Record], field: str = "") -> Record:
    try:
        return msgspec.json.decode(stored, type=kind)
    except msgspec.MsgspecError as error:
        raise DamageError(f"a stored {field or kind.__name__.lower()} is damaged ({error}). {REPAIR_ADVICE}") from None


class Stream:
    def __init__(self, store: Store, name: str) -> None:
        self.store = store
        self.name = name
        self.keys = Keys(name)
        self._counted: dict[str, tuple[bytes, ItemCounts]] = {}  # by key: the last entry and counts published from here

    def manifest(self) -> Manifest | None:
        fields = self.store.get_all(self.keys.manifest)
        if not fields:
            return None
        if (version := decoded(fields.get("version", b""), int)) > VERSION:
            raise DamageError(f"the stream {self.name} has format version {version}; upgrade streamfim")
        if "generation" not in fields:
            raise DamageError(f"the manifest of the stream {self.name} is damaged. {REPAIR_ADVICE}")
        if fields["generation"] == _REVOKED:
            raise UnavailableError(f"the stream {self.name} is being reset; if that was cut short, reset again")
        retention = decoded(fields["retention"], int) if "retention" in fields else None
        partitions = {name: decoded(origin, Origin) for name, origin in _partitions(fields).items()}
        return Manifest(fields["generation"].decode(), retention, partitions)

    def open(self) -> Manifest:
        """The manifest, which is made if there is none."""
        while (manifest := self.manifest()) is None:
            fields = {"version": b"%d" % VERSION, "generation": secrets.token_hex(6).encode()}
            self.store.compare_and_set(self.keys.manifest, CompareAndSet({"generation": None}, fields))
        return manifest

    def _amend(self, generation: str, fields: Mapping[str, bytes], lease: Lease | None = None) -> None:
        swap = CompareAndSet({"generation": generation.encode()}, fields, lease=lease, even_if_full=True)
        if not self.store.compare_and_set(self.keys.manifest, swap):
            raise FencedError

    def register(self, generation: str, partition: str, origin: Origin) -> None:
        self._amend(generation, {_PARTITION + partition: msgspec.json.encode(origin)})

    def register_in_turn(self, generation: str, partition: str, origin: Origin, turn: int) -> None:
        """`turn` counts the earlier calls that the caller has seen. Raises FencedError if there were more."""
        expect = {"generation": generation.encode(), "turns": b"%d" % turn if turn else None}
        fields = {_PARTITION + partition: msgspec.json.encode(origin), "turns": b"%d" % (turn + 1)}
        if not self.store.compare_and_set(self.keys.manifest, CompareAndSet(expect, fields, even_if_full=True)):
            raise FencedError

    def set_retention(self, generation: str, retention: int, lease: Lease) -> None:
        self._amend(generation, {"retention": b"%d" % retention}, lease)

    def reset(self) -> None:
        """Revoke the generation, so that no write succeeds any more, and then delete everything.

        This is the way out of any damage, so it relies on as little as it can.
        """
        keys = self.keys
        store = self.store
        while (generation := store.get(keys.manifest, ["generation"])[0]) != _REVOKED:
            revoked = {"version": b"%d" % VERSION, "generation": _REVOKED, "former": generation or b""}
            store.compare_and_set(keys.manifest, CompareAndSet({"generation": generation}, revoked, even_if_full=True))
        fields = store.get_all(keys.manifest)
        if fields.get("generation") != _REVOKED:
            return  # another reset has finished the work
        store.delete(keys.lease)
        for partition in _partitions(fields):
            store.delete(keys.partition(fields["former"].decode(), partition))
        for key in store.get_all(keys.views):
            store.delete(key)
            store.delete(keys.items_beside(key))
        for key in (keys.views, keys.miner, keys.workers):
            store.delete(key)
        ours = {"generation": _REVOKED, "former": fields["former"]}
        store.compare_and_set(keys.manifest, CompareAndSet(ours, drop=list(fields), even_if_full=True))

    def acquire_lease(self, generation: str, milliseconds: int) -> Lease | None:
        lease = Lease(self.keys.lease, secrets.token_hex(16))
        guard = (self.keys.manifest, "generation", generation.encode())
        return lease if self.store.acquire(lease, milliseconds, guard) else None

    def views(self) -> dict[str, ViewEntry]:
        """What is published, by key."""
        return {key: decoded(entry, ViewEntry) for key, entry in self.store.get_all(self.keys.views).items()}

    def publish(self, kind: str, snapshot: Snapshot, lease: Lease) -> None:
        meta = snapshot.meta
        key = self.keys.view(kind, snapshot.view)
        staging = self.keys.staging(meta["id"])
        scores_key = self.keys.view("items", snapshot.view) if kind == "rules" else staging
        facts = {fact: meta.get(fact) for fact in ("window", "segment", "baskets", "rules")}
        entry = msgspec.json.encode(ViewEntry(meta["id"], kind, [key, scores_key][: 1 + (kind == "rules")], facts))
        write = SnapshotWrite(self.keys.views, entry, key, snapshot.fields, scores_key, snapshot.item_counts, staging)
        if not any(self.store.publish(way, lease) for way in (*self._amendment(write), write)):
            raise FencedError
        if isinstance(snapshot.item_counts, ItemCounts):
            self._counted[key] = entry, snapshot.item_counts

    def _amendment(self, write: SnapshotWrite) -> list[SnapshotWrite]:
        """The edition with only the item counts that have changed, if they are few."""
        entry, earlier = self._counted.get(write.key, (b"", None))
        if earlier is None or not isinstance(write.scores, ItemCounts):
            return []
        changes = write.scores.since(earlier, _MOST_AMENDED)
        return [] if changes is None else [write._replace(scores=changes, base=(entry, len(earlier)))]

    def withdraw(self, entry: ViewEntry, lease: Lease) -> None:
        self._counted.pop(entry.keys[0], None)
        write = SnapshotWrite(self.keys.views, None, entry.keys[0], {}, entry.keys[-1], {}, self.keys.staging(entry.id))
        if not self.store.publish(write, lease):
            raise FencedError

    def report(self) -> Report | None:
        stored = self.store.get(self.keys.miner, ["report"])[0]
        return decoded(stored, Report) if stored else None

    def file_report(self, report: Report, lease: Lease) -> None:
        swap = CompareAndSet(put={"report": msgspec.json.encode(report)}, lease=lease, even_if_full=True)
        if not self.store.compare_and_set(self.keys.miner, swap):
            raise FencedError

    def workers(self) -> dict[str, Heartbeat]:
        return {name: decoded(beat, Heartbeat) for name, beat in self.store.get_all(self.keys.workers).items()}

    def file_heartbeats(self, beats: Mapping[str, Heartbeat], gone: Iterable[str] = ()) -> None:
        put = {worker: msgspec.json.encode(beat) for worker, beat in beats.items()}
        self.store.compare_and_set(self.keys.workers, CompareAndSet(put=put, drop=list(gone), even_if_full=True))


def _partitions(fields: Mapping[str, bytes]) -> dict[str, bytes]:
    names = sorted(field for field in fields if field.startswith(_PARTITION))
    return {name.removeprefix(_PARTITION): fields[name] for name in names}
