"""The name of every key that a stream has in the store, and of the fields of its manifest.

The part of a key in braces is its hash tag. Redis Cluster keeps keys with the same tag on one shard, where one script
can change them together.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

from streamfim.formats.snapshot import View

# The manifest's fields.
VERSION_FIELD = "version"
GENERATION_FIELD = "generation"
FORMER_GENERATION_FIELD = "former"  # only during a reset
RETENTION_FIELD = "retention"
TURNS_FIELD = "turns"
EDITED_FIELD = "edited"
_PARTITION_FIELD_PREFIX = "partition:"
_DROPPED_FIELD_PREFIX = "dropped:"
_LOSS_FIELD_PREFIX = "lost:"

CUSTOMER_KEY_FIELD = "key"  # of the record of customers, whose other fields say who has been forgotten

REVOKED_GENERATION = b"revoked"  # what the generation field holds during a reset


def partition_field(partition: str) -> str:
    """Return the field of the manifest that lists a partition."""
    return _PARTITION_FIELD_PREFIX + partition


def listed_partitions(manifest_fields: Iterable[str]) -> list[str]:
    """Return the sorted names of the partitions that a manifest's fields list."""
    return _names_after(_PARTITION_FIELD_PREFIX, manifest_fields)


def dropped_field(partition: str) -> str:
    """Return the field of the manifest that remembers a dropped partition until its record has been deleted."""
    return _DROPPED_FIELD_PREFIX + partition


def dropped_partitions(manifest_fields: Iterable[str]) -> list[str]:
    """Return the sorted names of the partitions that are not listed any more, but may still have a record."""
    return _names_after(_DROPPED_FIELD_PREFIX, manifest_fields)


def loss_field(loss: str) -> str:
    """Return the field of the manifest that records a loss of events."""
    return _LOSS_FIELD_PREFIX + loss


def listed_losses(manifest_fields: Iterable[str]) -> list[str]:
    """Return the sorted names of the losses that a manifest's fields record."""
    return _names_after(_LOSS_FIELD_PREFIX, manifest_fields)


def _names_after(prefix: str, fields: Iterable[str]) -> list[str]:
    return sorted(field.removeprefix(prefix) for field in fields if field.startswith(prefix))


class StagingKeys(NamedTuple):
    """The temporary keys that hold a snapshot while it is written."""

    attempt: str  # the id of the one attempt that may write to the other two
    fields: str
    scores: str

    @classmethod
    def under(cls, prefix: str) -> Self:
        """Name the keys that have this prefix."""
        return cls(f"{prefix}:attempt", f"{prefix}:fields", f"{prefix}:scores")


class Keys:
    """The keys of one stream. docs/formats.md says what each holds."""

    def __init__(self, stream: str) -> None:
        self._stream = stream
        self._prefix = f"streamfim:{{{stream}}}"
        self.manifest = f"{self._prefix}:manifest"
        self.lease = f"{self._prefix}:lease"
        self.views = f"{self._prefix}:views"
        self.miner = f"{self._prefix}:miner"
        self.workers = f"{self._prefix}:workers"
        self.catalogue = f"{self._prefix}:catalogue"
        self.customers = f"{self._prefix}:customers"

    def unavailable(self, segment: str | None) -> str:
        """Return the key of the shop's own set of the items that it cannot sell, anywhere or in one segment."""
        return f"{self._prefix}:unavailable" + (f":segment:{segment}" if segment else "")

    def partition(self, generation: str, partition: str) -> str:
        """Return a partition's key. Each has a hash tag of its own, so that partitions spread over a cluster."""
        return f"streamfim:{{{self._stream}:{generation}:{partition}}}"

    def view(self, kind: str, view: View) -> str:
        """Return the key of a view's "rules", "items" or "partners".

        The segment comes last, so its name needs no escaping.
        """
        window = f":window:{view.window}" if view.window else ""
        segment = f":segment:{view.segment}" if view.segment else ""
        return f"{self._prefix}:{kind}{window}{segment}"

    def item_counts_of(self, view_key: str) -> str:
        """Return the key of the item counts that belong to a key of rules. Any other key comes back unchanged."""
        return view_key.replace(f"{self._prefix}:rules", f"{self._prefix}:items", 1)

    def staging(self, kind: str) -> str:
        """Return the prefix of the temporary keys that hold a snapshot of "rules" or "partners" while it is written."""
        return f"{self._prefix}:staging:{kind}"

    def all_staging(self) -> list[str]:
        """Return every temporary key. Deleting them in this order first stops whoever is still writing to them."""
        return [*StagingKeys.under(self.staging("rules")), *StagingKeys.under(self.staging("partners"))]
