"""A store's SQLite file: its schema, its connections and its transactions, with errors in streamfim's terms."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection

from streamfim.core.errors import DamageError, NewerFormatError, NoSnapshotError, StoreSettingsError, UnavailableError

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"SFIM")
_SCHEMA = (
    "CREATE TABLE records (key TEXT, field TEXT, value BLOB NOT NULL, PRIMARY KEY (key, field))",
    "CREATE TABLE scores (key TEXT, member TEXT, score INTEGER, PRIMARY KEY (key, member)) WITHOUT ROWID",
    "CREATE TABLE leases (key TEXT PRIMARY KEY, token TEXT NOT NULL, expires INTEGER NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)
_LOCK_TIMEOUT_SECONDS = 30
_JOURNAL_LIMIT_BYTES = 64 * 2**20


class SqliteFile:
    """A pool of connections to one file, which lends each thread a connection for the length of a transaction.

    A worker opens the file with `create`, and makes it if it is missing. A reader gets NoSnapshotError instead.
    """

    def __init__(self, path: Path, create: bool) -> None:
        self._address = str(path)
        self._path = path.expanduser().absolute()
        self._create = create
        self._idle: list[Connection] = []
        self._inode: int | None = None  # of the file that the connections have open
        self._write_lock = threading.Lock()  # SQLite's own wait for a lock is a poll

    @contextmanager
    def transaction(self, begin: str = "BEGIN") -> Iterator[Connection]:
        """Run a block in one transaction, which sees the file as it was at one moment and rolls back on an error."""
        self._check_not_replaced()
        idle = self._idle  # `close` starts a new list, so a connection that is in use then does not come back
        try:
            db = self._take_connection(idle)
            try:
                with db:
                    db.execute(begin)
                    yield db
            finally:
                idle.append(db)
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from None

    @contextmanager
    def write_transaction(self) -> Iterator[Connection]:
        """Run a block in a transaction that may write. Blocks until no other thread or process is writing."""
        with self._write_lock, self.transaction("BEGIN IMMEDIATE") as db:
            yield db

    def close(self) -> None:
        """Close the idle connections. The next transaction opens the file again."""
        idle = self._idle
        self._idle = []
        self._inode = None
        with suppress(IndexError):  # another thread may take the last one first
            while True:
                idle.pop().close()

    def _check_not_replaced(self) -> None:
        """Stop a worker whose file was deleted or replaced, and lead a reader to the new file.

        SQLite itself would go on with the deleted file, which nobody else can see.
        """
        if self._inode is None or self._inode == _inode_of(self._path):
            return
        if self._create:
            raise DamageError(f"the store {self._address} was deleted or replaced; start the worker again")
        self.close()

    def _take_connection(self, idle: list[Connection]) -> Connection:
        try:
            return idle.pop()
        except IndexError:
            return self._connect()

    def _connect(self) -> Connection:
        if not self._create and not self._path.exists():
            raise NoSnapshotError(f"there is no store {self._address}; start `streamfim run`, or give --store")
        db = sqlite3.connect(self._path, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            with db:
                db.execute("BEGIN IMMEDIATE" if self._create else "BEGIN")
                self._create_schema_if_empty(db)
                self._check_format(db)
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = FULL")
            db.execute(f"PRAGMA journal_size_limit = {_JOURNAL_LIMIT_BYTES}")
        except BaseException:
            db.close()
            raise
        self._inode = self._inode or _inode_of(self._path)
        return db

    def _create_schema_if_empty(self, db: Connection) -> None:
        if db.execute("SELECT 1 FROM sqlite_master").fetchone():
            return
        if not self._create:
            raise NoSnapshotError(f"the store {self._address} is empty; start `streamfim run`")
        for statement in _SCHEMA:
            db.execute(statement)

    def _check_format(self, db: Connection) -> None:
        """Raise if the file belongs to another program, or to a later release."""
        [application_id] = db.execute("PRAGMA application_id").fetchone()
        if application_id != _APPLICATION_ID:
            raise self._not_a_store()
        [version] = db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise NewerFormatError(f"the store {self._address}", version)

    def _explain(self, error: sqlite3.DatabaseError) -> Exception:
        """Translate an error of SQLite into a wrong setting, an outage or damage."""
        if isinstance(error, sqlite3.OperationalError):
            if error.sqlite_errorname.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
                return StoreSettingsError(f"--store: {self._address}: {error}")
            return UnavailableError(f"the store {self._address} is unavailable: {error}")
        if error.sqlite_errorname == "SQLITE_NOTADB":
            return self._not_a_store()
        return DamageError(f"the store {self._address} is damaged ({error}); restore a backup")

    def _not_a_store(self) -> StoreSettingsError:
        return StoreSettingsError(f"--store: {self._address} is not a streamfim store")


def _inode_of(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None
