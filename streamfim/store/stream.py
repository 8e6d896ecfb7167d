"""A stream in a store: the one object through which workers and readers reach everything but its events.

The manifest lists the stream's partitions and gives it a generation, a random id that lasts until the next reset.
Each write to the manifest names the generation, and each write of the miner shows its lease. So a worker that has
missed a reset or lost the lease is fenced off: its write fails, and changes nothing.
"""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import msgspec

from streamfim.core.catalogue import NO_CATALOGUE, Catalogue
from streamfim.core.errors import DamageError, NewerFormatError, UnavailableError
from streamfim.formats.catalogue import StoredCatalogue, decode_catalogue, encode_catalogue
from streamfim.formats.loss import Loss
from streamfim.formats.snapshot import Snapshot
from streamfim.formats.state import VERSION, Heartbeat, Origin, Report, ViewEntry
from streamfim.store.keys import (
    GENERATION_FIELD,
    RETENTION_FIELD,
    REVOKED_GENERATION,
    TURNS_FIELD,
    VERSION_FIELD,
    Keys,
    dropped_partitions,
    listed_losses,
    listed_partitions,
    loss_field,
    partition_field,
)
from streamfim.store.protocol import CompareAndSet, FieldGuard, Lease, Store
from streamfim.store.reset import reset_stream
from streamfim.store.snapshot_writer import SnapshotWriter

Decoded = TypeVar("Decoded")
REPAIR_ADVICE = "Restore a backup, or run `streamfim reset` to build the stream again from its sources"
_REPORT_FIELD = "report"


class FencedError(Exception):
    """What this worker remembers is out of date: the stream was reset, or the lease has passed to another."""


class Manifest(NamedTuple):
    """What a stream consists of."""

    generation: str
    retention: int | None  # in milliseconds; None until a miner has run, and nothing is deleted meanwhile
    partitions: dict[str, Origin]  # by name, in sorted order
    version: int
    turns: int  # how often the list of files has changed
    dropped: list[str]  # the partitions whose records are yet to be deleted
    losses: dict[str, Loss]  # by name: the events that the store has lost


def decode_stored(stored: bytes, kind: type[Decoded], name: str = "") -> Decoded:
    """Decode a stored JSON value. Raises DamageError, which calls the value by `name` or else by its type."""
    try:
        return msgspec.json.decode(stored, type=kind)
    except msgspec.MsgspecError as error:
        name = name or kind.__name__.lower()
        raise DamageError(f"a stored {name} is damaged ({error}). {REPAIR_ADVICE}") from None


class Stream:
    """One named stream in a store: its manifest, its miner's lease, its snapshots and its workers' reports.

    Every method goes to the store, and so may raise UnavailableError. Those that read raise DamageError for a value
    that cannot be decoded.
    """

    def __init__(self, store: Store, name: str) -> None:
        self.store = store
        self.name = name
        self.keys = Keys(name)
        self._snapshot_writer = SnapshotWriter(store, self.keys)

    # The manifest

    def manifest(self) -> Manifest | None:
        """Read the manifest, or return None if the stream does not exist.

        Raises NewerFormatError if a later release wrote it, and UnavailableError during a reset.
        """
        fields = self.store.get_all(self.keys.manifest)
        if not fields:
            return None
        self._check_usable(fields)
        retention = None
        if RETENTION_FIELD in fields:
            retention = decode_stored(fields[RETENTION_FIELD], int)
        partitions = {name: decode_stored(fields[partition_field(name)], Origin) for name in listed_partitions(fields)}
        return Manifest(
            generation=fields[GENERATION_FIELD].decode(),
            retention=retention,
            partitions=partitions,
            version=int(fields[VERSION_FIELD]),
            turns=decode_stored(fields.get(TURNS_FIELD, b"0"), int),
            dropped=dropped_partitions(fields),
            losses={name: decode_stored(fields[loss_field(name)], Loss) for name in listed_losses(fields)},
        )

    def open(self) -> Manifest:
        """Read the manifest in order to write to the stream, which is first created or brought to this format version.

        Workers that race get the same one. Nothing else needs migrating: the records of older versions stay readable,
        and the new number only keeps an older release from misreading what is written from now on.
        """
        version = {VERSION_FIELD: b"%d" % VERSION}
        while (manifest := self.manifest()) is None or manifest.version < VERSION:
            if manifest is None:
                generation = {GENERATION_FIELD: secrets.token_hex(6).encode()}
                change = CompareAndSet(expect={GENERATION_FIELD: None}, put=version | generation)
            else:
                change = CompareAndSet(expect={VERSION_FIELD: b"%d" % manifest.version}, put=version, even_if_full=True)
            self.store.compare_and_set(self.keys.manifest, change)
        return manifest

    def register(self, generation: str, partition: str, origin: Origin) -> None:
        """List a partition in the manifest, or replace its origin. Raises FencedError after a reset."""
        self._write_or_raise(
            self.keys.manifest,
            expect={GENERATION_FIELD: generation.encode()},
            put={partition_field(partition): msgspec.json.encode(origin)},
        )

    def set_retention(self, generation: str, retention: int, lease: Lease) -> None:
        """Record how many milliseconds of events to keep. Raises FencedError after a reset, or without the lease."""
        self._write_or_raise(
            self.keys.manifest,
            expect={GENERATION_FIELD: generation.encode()},
            put={RETENTION_FIELD: b"%d" % retention},
            lease=lease,
        )

    def write_losses(self, generation: str, losses: Mapping[str, Loss], gone: Iterable[str] = ()) -> None:
        """Record losses by their names, and remove those that are `gone`. Raises FencedError after a reset."""
        change = CompareAndSet(
            expect={GENERATION_FIELD: generation.encode()},
            put={loss_field(name): msgspec.json.encode(loss) for name, loss in losses.items()},
            drop=list(map(loss_field, gone)),
            even_if_full=True,
        )
        if not self.store.compare_and_set(self.keys.manifest, change):
            raise FencedError

    def reset(self) -> None:
        """Delete the whole stream, however damaged it is, and fence off every worker that is using it."""
        reset_stream(self.store, self.keys)

    # The miner's lease and snapshots

    def acquire_lease(self, generation: str, milliseconds: int) -> Lease | None:
        """Take the miner's lease for a time. Returns None if another worker holds it, or the stream was reset.

        Whatever an earlier miner left half written is deleted.
        """
        lease = Lease(self.keys.lease, secrets.token_hex(16))
        same_generation = FieldGuard(self.keys.manifest, GENERATION_FIELD, generation.encode())
        if not self.store.acquire(lease, milliseconds, same_generation):
            return None
        for key in self.keys.all_staging():
            self.store.delete(key)
        return lease

    def is_lease_held(self, lease: Lease) -> bool:
        """Tell whether a lease is still held, without making it last longer."""
        return self.store.compare_and_set(self.keys.miner, CompareAndSet(lease=lease, even_if_full=True))

    def views(self) -> dict[str, ViewEntry]:
        """Read the directory of the published snapshots, by each snapshot's key."""
        entries = self.store.get_all(self.keys.views)
        return {key: decode_stored(entry, ViewEntry) for key, entry in entries.items()}

    def publish(self, kind: str, snapshots: Sequence[Snapshot], lease: Lease) -> None:
        """Replace snapshots of "rules" or "partners", each in one step. Raises FencedError without the lease."""
        if not self._snapshot_writer.publish(kind, snapshots, lease):
            raise FencedError

    def withdraw(self, entry: ViewEntry, lease: Lease) -> None:
        """Delete a published snapshot. Raises FencedError without the lease."""
        if not self._snapshot_writer.withdraw(entry, lease):
            raise FencedError

    def catalogue(self) -> tuple[str, Catalogue]:
        """Read the miner's catalogue, with its digest. Without one, that is ""."""
        digest, table = self.store.get(self.keys.catalogue, StoredCatalogue._fields)
        return (digest.decode(), decode_catalogue(table)) if digest and table else ("", NO_CATALOGUE)

    def write_catalogue(self, catalogue: Catalogue, lease: Lease, always: bool) -> None:
        """Store the catalogue or its absence, if it is new or `always`. Raises FencedError without the lease."""
        stored = encode_catalogue(catalogue)
        [digest] = self.store.get(self.keys.catalogue, ["digest"])
        if (digest or b"") != stored.digest or (always and catalogue):
            change = CompareAndSet(put=stored._asdict() if catalogue else {}, drop=stored._fields, lease=lease)
            if not self.store.compare_and_set(self.keys.catalogue, change):
                raise FencedError

    # What the workers say of themselves

    def report(self) -> Report | None:
        """Read the miner's last report, or return None if no miner has written one."""
        [stored] = self.store.get(self.keys.miner, [_REPORT_FIELD])
        return decode_stored(stored, Report) if stored else None

    def write_report(self, report: Report, lease: Lease) -> None:
        """Store the miner's report. Raises FencedError without the lease."""
        self._write_or_raise(self.keys.miner, expect={}, put={_REPORT_FIELD: msgspec.json.encode(report)}, lease=lease)

    def workers(self) -> dict[str, Heartbeat]:
        """Read each worker's last heartbeat, by the worker's name. A stopped worker's stays until it is cleared."""
        heartbeats = self.store.get_all(self.keys.workers)
        return {worker: decode_stored(heartbeat, Heartbeat) for worker, heartbeat in heartbeats.items()}

    def write_heartbeats(self, beats: Mapping[str, Heartbeat]) -> None:
        """Store heartbeats by their workers' names."""
        encoded = {worker: msgspec.json.encode(heartbeat) for worker, heartbeat in beats.items()}
        self.store.compare_and_set(self.keys.workers, CompareAndSet(put=encoded, even_if_full=True))

    def amend_heartbeats(
        self, seen: Mapping[str, Heartbeat], changed: Mapping[str, Heartbeat], cleared: Iterable[str]
    ) -> bool:
        """Change and delete other workers' heartbeats. Returns False, and does neither, if one is not as `seen`."""
        dropped = list(cleared)
        names = [*changed, *dropped]
        stored = dict(zip(names, self.store.get(self.keys.workers, names), strict=True))
        if any(value is None or decode_stored(value, Heartbeat) != seen[name] for name, value in stored.items()):
            return False
        encoded = {worker: msgspec.json.encode(heartbeat) for worker, heartbeat in changed.items()}
        change = CompareAndSet(expect=stored, put=encoded, drop=dropped, even_if_full=True)
        return self.store.compare_and_set(self.keys.workers, change)

    def _check_usable(self, manifest_fields: Mapping[str, bytes]) -> None:
        """Raise if the manifest is too new, damaged, or revoked by a reset."""
        version = decode_stored(manifest_fields.get(VERSION_FIELD, b""), int)
        if version > VERSION:
            raise NewerFormatError(f"the stream {self.name}", version)
        if GENERATION_FIELD not in manifest_fields:
            raise DamageError(f"the manifest of the stream {self.name} is damaged. {REPAIR_ADVICE}")
        if manifest_fields[GENERATION_FIELD] == REVOKED_GENERATION:
            raise UnavailableError(f"the stream {self.name} is being reset; if that was cut short, reset again")

    def _write_or_raise(
        self, key: str, expect: Mapping[str, bytes | None], put: Mapping[str, bytes], lease: Lease | None = None
    ) -> None:
        """Make a small conditional write, even to a full store. Raises FencedError if a condition fails."""
        change = CompareAndSet(expect=expect, put=put, lease=lease, even_if_full=True)
        if not self.store.compare_and_set(key, change):
            raise FencedError
