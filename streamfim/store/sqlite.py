"""The store in one SQLite file, which any number of processes on one machine may share."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from streamfim.core.errors import DamageError, NoSnapshotError, StoreSettingsError, UnavailableError
from streamfim.core.times import now_ms
from streamfim.store.protocol import CompareAndSet, Lease, SnapshotWrite

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"SFIM")
_SCHEMA = (
    "CREATE TABLE records (key TEXT, field TEXT, value BLOB NOT NULL, PRIMARY KEY (key, field))",
    "CREATE TABLE scores (key TEXT, member TEXT, score INTEGER, PRIMARY KEY (key, member)) WITHOUT ROWID",
    "CREATE TABLE leases (key TEXT PRIMARY KEY, token TEXT NOT NULL, expires INTEGER NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)
_PUT = "INSERT OR REPLACE INTO records VALUES (?, ?, ?)"
_DROP = "DELETE FROM records WHERE key = ? AND field = ?"
_Connection = sqlite3.Connection


class SqliteStore:
    def __init__(self, path: Path, create: bool) -> None:
        self.address = str(path)
        self._path = path.expanduser().absolute()
        self._create = create
        self._idle: list[_Connection] = []
        self._inode: int | None = None
        self._writing = threading.Lock()  # SQLite's own wait for a lock is a poll

    @contextmanager
    def _transaction(self, begin: str = "BEGIN") -> Iterator[_Connection]:
        self._check_in_place()
        idle = self._idle  # a connection that is in use at `close` does not come back
        try:
            try:
                db = idle.pop()
            except IndexError:
                db = self._connect()
            try:
                with db:
                    db.execute(begin)
                    yield db
            finally:
                idle.append(db)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
                raise StoreSettingsError(f"--store: {self.address}: {error}") from None
            raise UnavailableError(f"the store {self.address} is unavailable: {error}") from None
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname == "SQLITE_NOTADB":
                raise StoreSettingsError(f"--store: {self.address} is not a streamfim store") from None
            raise DamageError(f"the store {self.address} is damaged ({error}); restore a backup") from None

    def _check_in_place(self) -> None:
        """SQLite would go on with a deleted file, which nobody else can see."""
        if self._inode is not None and self._inode != _inode_of(self._path):
            if self._create:
                raise DamageError(f"the store {self.address} was deleted or replaced; start the worker again")
            self.close()

    @contextmanager
    def _write(self) -> Iterator[_Connection]:
        with self._writing, self._transaction("BEGIN IMMEDIATE") as db:
            yield db

    def _connect(self) -> _Connection:
        if not self._create and not self._path.exists():
            raise NoSnapshotError(f"there is no store {self.address}; start `streamfim run`, or give --store")
        db = sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)
        try:
            with db:
                db.execute("BEGIN IMMEDIATE" if self._create else "BEGIN")
                self._check_format(db)
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = FULL")
            db.execute("PRAGMA journal_size_limit = 67108864")
        except BaseException:
            db.close()
            raise
        self._inode = self._inode or _inode_of(self._path)
        return db

    def _check_format(self, db: _Connection) -> None:
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            if not self._create:
                raise NoSnapshotError(f"the store {self.address} is empty; start `streamfim run`")
            for statement in _SCHEMA:
                db.execute(statement)
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise StoreSettingsError(f"--store: {self.address} is not a streamfim store")
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
            raise DamageError(f"the store {self.address} has format version {version}; upgrade streamfim")

    def check(self) -> list[str]:
        with self._transaction():
            return []

    def get(self, key: str, fields: Sequence[str]) -> list[bytes | None]:
        return self.get_each([key], fields)[0]

    def get_each(self, keys: Sequence[str], fields: Sequence[str]) -> list[list[bytes | None]]:
        with self._transaction() as db:
            return [[_value(db, key, field) for field in fields] for key in keys]

    def get_all(self, key: str) -> dict[str, bytes]:
        with self._transaction() as db:
            return dict(db.execute("SELECT field, value FROM records WHERE key = ?", [key]))

    def get_with_names(self, key: str, fields: Sequence[str]) -> tuple[list[str], list[bytes | None]]:
        with self._transaction() as db:
            names = [name for (name,) in db.execute("SELECT field FROM records WHERE key = ?", [key])]
            return names, [_value(db, key, field) for field in fields]

    def compare_and_set(self, key: str, swap: CompareAndSet) -> bool:
        with self._write() as db:
            if (
                (swap.lease and not _holds(db, swap.lease))
                or any(_value(db, key, field) != value for field, value in swap.expect.items())
                or any(_value(db, key, field) is None for field in swap.require)
            ):
                return False
            db.executemany(_DROP, [(key, field) for field in swap.drop])
            db.executemany(_PUT, [(key, *pair) for pair in swap.put.items()])
            return True

    def delete(self, key: str) -> None:
        with self._write() as db:
            _delete(db, key)

    def acquire(self, lease: Lease, milliseconds: int, guard: tuple[str, str, bytes]) -> bool:
        with self._write() as db:
            if _value(db, *guard[:2]) != guard[2]:
                return False
            db.execute("DELETE FROM leases WHERE expires <= ?", [now_ms()])
            taken = db.execute("INSERT OR IGNORE INTO leases VALUES (?, ?, ?)", [*lease, now_ms() + milliseconds])
            return bool(taken.rowcount)

    def renew(self, lease: Lease, milliseconds: int) -> bool:
        with self._write() as db:
            if held := _holds(db, lease):
                db.execute("UPDATE leases SET expires = ? WHERE key = ?", [now_ms() + milliseconds, lease.key])
            return held

    def publish(self, write: SnapshotWrite, lease: Lease) -> bool:
        with self._write() as db:
            if not _holds(db, lease) or (write.base and write.base != _base(db, write)):
                return False
            started = now_ms()
            _delete(db, write.key)
            if not write.base:
                _delete(db, write.scores_key)
            db.executemany(_PUT, ((write.key, *pair) for pair in write.fields.items()))
            scores = ((write.scores_key, *pair) for pair in write.scores.items())
            db.executemany("INSERT OR REPLACE INTO scores VALUES (?, ?, ?)", scores)
            db.execute("DELETE FROM scores WHERE key = ? AND score = 0", [write.scores_key])
            if write.entry:
                db.execute(_PUT, [write.directory, write.key, write.entry])
            else:
                db.execute(_DROP, [write.directory, write.key])
            # Nobody could renew the lease while this held the lock.
            db.execute("UPDATE leases SET expires = expires + ? WHERE key = ?", [now_ms() - started, lease.key])
            return True

    def score(self, key: str, member: str) -> int:
        with self._transaction() as db:
            row = db.execute("SELECT score FROM scores WHERE key = ? AND member = ?", [key, member]).fetchone()
            return int(row[0]) if row else 0

    def top_scores(self, key: str, limit: int | None) -> list[tuple[str, int]]:
        query = "SELECT member, score FROM scores WHERE key = ? ORDER BY score DESC, member DESC LIMIT ?"
        with self._transaction() as db:
            return db.execute(query, [key, -1 if limit is None else limit]).fetchall()

    def close(self) -> None:
        idle = self._idle
        self._idle = []
        self._inode = None
        with suppress(IndexError):
            while True:
                idle.pop().close()


def _inode_of(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def _value(db: _Connection, key: str, field: str) -> bytes | None:
    row = db.execute("SELECT value FROM records WHERE key = ? AND field = ?", [key, field]).fetchone()
    return row[0] if row else None


def _base(db: _Connection, write: SnapshotWrite) -> tuple[bytes | None, int]:
    (size,) = db.execute("SELECT count(*) FROM scores WHERE key = ?", [write.scores_key]).fetchone()
    return _value(db, write.directory, write.key), size


def _holds(db: _Connection, lease: Lease) -> bool:
    query = "SELECT 1 FROM leases WHERE key = ? AND token = ? AND expires > ?"
    return bool(db.execute(query, [*lease, now_ms()]).fetchone())


def _delete(db: _Connection, key: str) -> None:
    for table in ("records", "scores", "leases"):
        db.execute(f"DELETE FROM {table} WHERE key = ?", [key])
