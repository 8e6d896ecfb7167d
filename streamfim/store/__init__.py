"""Where state and snapshots are kept: Redis, or a SQLite file."""

from pathlib import Path

from streamfim.store.protocol import Store


def open_store(address: str | Path, create: bool = False) -> Store:
    """Connects on first use. Only with `create` is a missing SQLite file made."""
    if "://" in str(address):
        from streamfim.store.redis.store import RedisStore  # redis-py takes a tenth of a second to import

        return RedisStore(str(address))
    from streamfim.store.sqlite import SqliteStore

    return SqliteStore(Path(address), create)
