"""What streamfim asks of a store: records, sets, sets of scores, a lease, and an atomic swap of snapshots.

A record is a set of named fields of bytes under one key. A set of scores gives each of its members an integer.
tests/store/test_contract.py holds every store to this protocol.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from streamfim.formats.item_counts import Scores
from streamfim.formats.item_rules import PackedArrays

MAX_CHANGED_SCORES = 2_000  # in a write with a base; they are written in one step, while Redis serves nobody else


class Lease(NamedTuple):
    """The right to mine a stream. It is held for as long as `key` holds the random `token` and has not expired."""

    key: str
    token: str


class FieldGuard(NamedTuple):
    """The condition that one field of a record holds a given value."""

    key: str
    field: str
    value: bytes


class CompareAndSet(NamedTuple):
    """A change to one record, which is made only if `expect`, `require` and `lease` all hold."""

    expect: Mapping[str, bytes | None] = {}  # the values that fields must have; None for a field that must be absent
    put: Mapping[str, bytes] = {}
    drop: Sequence[str] = ()  # dropped before `put` is written
    require: Sequence[str] = ()  # fields that must exist, whatever they hold
    lease: Lease | None = None  # must still be held
    even_if_full: bool = False  # for a change that frees space, or is tiny and needed in order to free it


class ScoresBase(NamedTuple):
    """What the store must hold for a write of only the changed scores to be right."""

    entry: bytes  # the directory's entry for the earlier snapshot
    size: int  # the number of that snapshot's scores


class SnapshotWrite(NamedTuple):
    """The new content of a snapshot's record and scores, with its entry in a directory.

    A key with no content is deleted. With a `base`, `scores` holds only those that changed, and 0 removes one.
    """

    directory: str  # the key of the record that lists the snapshots
    entry: bytes | None  # stored in the directory's field `key`; None removes that field
    key: str
    fields: Mapping[str, bytes]
    scores_key: str
    scores: Scores
    base: ScoresBase | None = None
    packed_fields: PackedArrays = PackedArrays()  # further fields, each of which is stored as its JSON


class Store(Protocol):
    """A place that keeps streams, shared by any number of threads and processes.

    Every method blocks until the store has answered. Each may raise UnavailableError, after which a write may or may
    not have happened.
    """

    address: str  # without secrets

    def check(self) -> list[str]:
        """Check that the store is fit to keep a stream, and return warnings about lesser risks.

        Raises StoreSettingsError if the store could drop state by itself.
        """

    def run_id(self) -> str:
        """Return a text that changes whenever the store may have lost writes, as in a restart or a fail-over."""

    def get(self, key: str, fields: Sequence[str]) -> list[bytes | None]:
        """Return the values of a record's fields as they were at one moment, with None for an absent field."""

    def get_each(self, keys: Sequence[str], fields: Sequence[str]) -> list[list[bytes | None]]:
        """Return what `get` gives for each of several keys, in one round trip."""

    def get_with_members(
        self, keys: Sequence[str], fields: Sequence[str], sets: Sequence[str]
    ) -> tuple[list[list[bytes | None]], set[str]]:
        """Return what `get_each` does, and in the same round trip the members of some sets together."""

    def change_members(self, key: str, add: Sequence[str], remove: Sequence[str]) -> None:
        """Add members to a set, and then remove others."""

    def get_all(self, key: str) -> dict[str, bytes]:
        """Return a whole record, which is empty if the key does not exist."""

    def get_with_names(self, key: str, fields: Sequence[str]) -> tuple[list[str], list[bytes | None]]:
        """Return the names of all of a record's fields and the values of `fields`, as they were at one moment."""

    def compare_and_set(self, key: str, change: CompareAndSet) -> bool:
        """Make the whole change and return True, or, if one of its conditions fails, make none of it."""

    def delete(self, key: str) -> None:
        """Delete a record, a set of scores or a lease. The key need not exist."""

    def acquire(self, lease: Lease, milliseconds: int, guard: FieldGuard) -> bool:
        """Take a lease for a time. Returns False if another holds it or the guard fails."""

    def renew(self, lease: Lease, milliseconds: int) -> bool:
        """Make a lease last so long from now; zero gives it up. Returns False if it is not held."""

    def publish(self, writes: Sequence[SnapshotWrite], staging: str, lease: Lease) -> list[bool]:
        """Replace some snapshots in one round trip. Each is replaced in one step, so that no reader sees a part of it.

        Returns for each whether it was. It is left as it is if the lease is not held or the write's base is not what is
        stored. `staging` is a prefix for temporary keys; of two calls that use it at once, the earlier fails.
        """

    def score(self, key: str, member: str) -> int:
        """Return a member's score, or 0 if it has none."""

    def top_scores(self, key: str, limit: int | None) -> list[tuple[str, int]]:
        """Return up to `limit` members with their scores, the highest first. None gives them all."""

    def close(self) -> None:
        """Close the connections. The store connects again if it is used afterwards."""
