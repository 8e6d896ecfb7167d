"""The store in one SQLite file, which any number of processes on one machine may share."""

from collections.abc import Sequence
from pathlib import Path
from sqlite3 import Connection

from streamfim.core.times import now_ms
from streamfim.store.protocol import CompareAndSet, FieldGuard, Lease, SnapshotWrite
from streamfim.store.sqlite_file import SqliteFile

_PUT_FIELD = "INSERT OR REPLACE INTO records VALUES (?, ?, ?)"
_DROP_FIELD = "DELETE FROM records WHERE key = ? AND field = ?"
_FIELD_NAMES = "SELECT field FROM records WHERE key = ?"
_PUT_SCORE = "INSERT OR REPLACE INTO scores VALUES (?, ?, ?)"
_DROP_SCORE = "DELETE FROM scores WHERE key = ? AND member = ?"
_NO_LIMIT = -1


class SqliteStore:
    """The `Store` protocol on SQLite. Each method is one transaction, and the protocol states its contract."""

    def __init__(self, path: Path, create: bool) -> None:
        self.address = str(path)
        self._file = SqliteFile(path, create)

    def check(self) -> list[str]:
        """Open the file and check its format. SQLite drops nothing by itself, so there are no warnings."""
        with self._file.transaction():
            return []

    def run_id(self) -> str:
        """Return the same text always: a file cannot go back under a running worker, which stops if it is replaced."""
        return ""

    def get(self, key: str, fields: Sequence[str]) -> list[bytes | None]:
        """Read some fields of a record."""
        return self.get_each([key], fields)[0]

    def get_each(self, keys: Sequence[str], fields: Sequence[str]) -> list[list[bytes | None]]:
        """Read the same fields of several records."""
        with self._file.transaction() as db:
            return [[_read_field(db, key, field) for field in fields] for key in keys]

    def get_with_members(
        self, keys: Sequence[str], fields: Sequence[str], sets: Sequence[str]
    ) -> tuple[list[list[bytes | None]], set[str]]:
        """Read fields and sets. A set is a record whose fields are its members."""
        with self._file.transaction() as db:
            members = {name for key in sets for (name,) in db.execute(_FIELD_NAMES, [key])}
            return [[_read_field(db, key, field) for field in fields] for key in keys], members

    def change_members(self, key: str, add: Sequence[str], remove: Sequence[str]) -> None:
        """Change a set."""
        with self._file.write_transaction() as db:
            db.executemany(_PUT_FIELD, [(key, member, b"") for member in add])
            db.executemany(_DROP_FIELD, [(key, member) for member in remove])

    def get_all(self, key: str) -> dict[str, bytes]:
        """Read a whole record."""
        with self._file.transaction() as db:
            return dict(db.execute("SELECT field, value FROM records WHERE key = ?", [key]))

    def get_with_names(self, key: str, fields: Sequence[str]) -> tuple[list[str], list[bytes | None]]:
        """Read the names of all of a record's fields, and the values of some."""
        with self._file.transaction() as db:
            names = [name for (name,) in db.execute(_FIELD_NAMES, [key])]
            values = [_read_field(db, key, field) for field in fields]
            return names, values

    def compare_and_set(self, key: str, change: CompareAndSet) -> bool:
        """Change a record if the change's conditions hold. SQLite has no use for `even_if_full`."""
        with self._file.write_transaction() as db:
            if not _conditions_hold(db, key, change):
                return False
            db.executemany(_DROP_FIELD, [(key, field) for field in change.drop])
            db.executemany(_PUT_FIELD, [(key, field, value) for field, value in change.put.items()])
            return True

    def delete(self, key: str) -> None:
        """Delete a key from every table."""
        with self._file.write_transaction() as db:
            _delete_key(db, key)

    def acquire(self, lease: Lease, milliseconds: int, guard: FieldGuard) -> bool:
        """Take a lease that is free or has expired by this machine's clock."""
        with self._file.write_transaction() as db:
            if _read_field(db, guard.key, guard.field) != guard.value:
                return False
            db.execute("DELETE FROM leases WHERE expires <= ?", [now_ms()])
            expires = now_ms() + milliseconds
            inserted = db.execute("INSERT OR IGNORE INTO leases VALUES (?, ?, ?)", [lease.key, lease.token, expires])
            return bool(inserted.rowcount)

    def renew(self, lease: Lease, milliseconds: int) -> bool:
        """Move the expiry of a lease that is still held."""
        with self._file.write_transaction() as db:
            if not _is_held(db, lease):
                return False
            db.execute("UPDATE leases SET expires = ? WHERE key = ?", [now_ms() + milliseconds, lease.key])
            return True

    def publish(self, writes: Sequence[SnapshotWrite], staging: str, lease: Lease) -> list[bool]:
        """Replace snapshots in place. The transaction hides them until they are whole, so nothing is staged."""
        with self._file.write_transaction() as db:
            if not _is_held(db, lease):
                return [False] * len(writes)
            started = now_ms()
            outcomes = [_write_snapshot(db, write) for write in writes]
            # Nobody could renew the lease while this transaction held the lock, so the time is given back.
            db.execute("UPDATE leases SET expires = expires + ? WHERE key = ?", [now_ms() - started, lease.key])
            return outcomes

    def score(self, key: str, member: str) -> int:
        """Read one member's score."""
        with self._file.transaction() as db:
            row = db.execute("SELECT score FROM scores WHERE key = ? AND member = ?", [key, member]).fetchone()
            return int(row[0]) if row else 0

    def top_scores(self, key: str, limit: int | None) -> list[tuple[str, int]]:
        """Read the highest scores. Ties come in the order that Redis gives them."""
        query = "SELECT member, score FROM scores WHERE key = ? ORDER BY score DESC, member DESC LIMIT ?"
        with self._file.transaction() as db:
            return db.execute(query, [key, _NO_LIMIT if limit is None else limit]).fetchall()

    def close(self) -> None:
        """Close the connections that are not in use."""
        self._file.close()


def _read_field(db: Connection, key: str, field: str) -> bytes | None:
    row = db.execute("SELECT value FROM records WHERE key = ? AND field = ?", [key, field]).fetchone()
    return row[0] if row else None


def _is_held(db: Connection, lease: Lease) -> bool:
    query = "SELECT 1 FROM leases WHERE key = ? AND token = ? AND expires > ?"
    return bool(db.execute(query, [lease.key, lease.token, now_ms()]).fetchone())


def _conditions_hold(db: Connection, key: str, change: CompareAndSet) -> bool:
    if change.lease and not _is_held(db, change.lease):
        return False
    if any(_read_field(db, key, field) != expected for field, expected in change.expect.items()):
        return False
    return all(_read_field(db, key, field) is not None for field in change.require)


def _base_is_stored(db: Connection, write: SnapshotWrite) -> bool:
    """Say whether the scores that a write amends are the stored ones. A write without a base needs none."""
    if write.base is None:
        return True
    # A key's scores change only with its entry or go all together, so they need not be counted.
    has_scores = bool(db.execute("SELECT 1 FROM scores WHERE key = ? LIMIT 1", [write.scores_key]).fetchone())
    entry = _read_field(db, write.directory, write.key)
    return entry == write.base.entry and has_scores == bool(write.base.size)


def _write_snapshot(db: Connection, write: SnapshotWrite) -> bool:
    """Returns False, and writes nothing, if the write's base is not what is stored."""
    if not _base_is_stored(db, write):
        return False
    _delete_key(db, write.key)
    if write.base is None:
        _delete_key(db, write.scores_key)

    packed = write.packed_fields
    db.executemany(_PUT_FIELD, ((write.key, field, value) for field, value in write.fields.items()))
    db.executemany(_PUT_FIELD, ((write.key, field, packed.json(field)) for field in packed.arrays))

    scores = list(zip(*write.scores, strict=True))
    db.executemany(_PUT_SCORE, ((write.scores_key, member, score) for member, score in scores if score))
    db.executemany(_DROP_SCORE, ((write.scores_key, member) for member, score in scores if not score))

    if write.entry:
        db.execute(_PUT_FIELD, [write.directory, write.key, write.entry])
    else:
        db.execute(_DROP_FIELD, [write.directory, write.key])
    return True


def _delete_key(db: Connection, key: str) -> None:
    for table in ("records", "scores", "leases"):
        db.execute(f"DELETE FROM {table} WHERE key = ?", [key])
