"""What streamfim asks of a store: records of named byte fields, a lease, and an atomic swap of snapshots.

Every method may raise UnavailableError, after which a write may or may not have happened.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol


class Lease(NamedTuple):
    key: str
    token: str


class CompareAndSet(NamedTuple):
    """A compare-and-set on one record."""

    expect: Mapping[str, bytes | None] = {}  # None: the field is absent
    put: Mapping[str, bytes] = {}
    drop: Sequence[str] = ()  # before `put`
    require: Sequence[str] = ()  # fields that exist, whatever they hold
    lease: Lease | None = None
    even_if_full: bool = False  # for what frees space, or is tiny and needed in order to free it


class SnapshotWrite(NamedTuple):
    """The whole new content of some keys, and their line in a directory. A key with no content is deleted."""

    directory: str
    entry: bytes | None  # filed under `key`
    key: str
    fields: Mapping[str, bytes]
    scores_key: str
    scores: Mapping[str, int]
    staging: str  # a prefix for temporary keys
    # The entry and the number of scores that must be stored. Then `scores` only amends those, and 0 removes one.
    base: tuple[bytes, int] | None = None


class Store(Protocol):
    address: str  # without secrets

    def check(self) -> list[str]:
        """Raise StoreSettingsError if the store could drop state by itself. Returns lesser warnings."""

    def get(self, key: str, fields: Sequence[str]) -> list[bytes | None]:
        """The fields as they were at one moment."""

    def get_each(self, keys: Sequence[str], fields: Sequence[str]) -> list[list[bytes | None]]:
        """`get` for several keys, in one round trip."""

    def get_all(self, key: str) -> dict[str, bytes]: ...

    def get_with_names(self, key: str, fields: Sequence[str]) -> tuple[list[str], list[bytes | None]]:
        """The names of all fields and the values of some, as they were at one moment."""

    def compare_and_set(self, key: str, swap: CompareAndSet) -> bool:
        """Do all of it and return True, or none of it."""

    def delete(self, key: str) -> None: ...

    def acquire(self, lease: Lease, milliseconds: int, guard: tuple[str, str, bytes]) -> bool:
        """Take a free lease, if the guard's key and field hold its value."""

    def renew(self, lease: Lease, milliseconds: int) -> bool:
        """Extend a lease that is still held. Zero gives it up."""

    def publish(self, write: SnapshotWrite, lease: Lease) -> bool:
        """Swap the edition in, in one step. False if the lease is not held, or the base is not what is stored."""

    def score(self, key: str, member: str) -> int: ...

    def top_scores(self, key: str, limit: int | None) -> list[tuple[str, int]]:
        """The highest first."""

    def close(self) -> None: ...
