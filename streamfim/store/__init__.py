"""Where a stream's events, state and snapshots are kept: in Redis, or in a SQLite file.

`protocol` says what a store must do, and `redis` and `sqlite` do it. `stream` and `partition` build on the protocol
alone, and are what the rest of streamfim uses.
"""

from pathlib import Path

from streamfim.store.protocol import Store


def open_store(address: str | Path, create: bool = False) -> Store:
    """Return the store at a Redis address or a SQLite path.

    The store connects on first use. A missing SQLite file is made only with `create`. Raises StoreSettingsError for a
    malformed address.
    """
    if "://" in str(address):
        from streamfim.store.redis.store import RedisStore  # redis-py takes a tenth of a second to import

        return RedisStore(str(address))
    from streamfim.store.sqlite import SqliteStore

    return SqliteStore(Path(address), create)
