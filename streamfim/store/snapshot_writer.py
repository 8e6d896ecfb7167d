"""Putting snapshots into the store, and taking them out again.

A snapshot of rules comes with the count of every item in its window. Where few of those differ from the last
snapshot's, only the differences are sent.
"""

from typing import NamedTuple, cast

import msgspec

from streamfim.formats.item_counts import ItemCounts
from streamfim.formats.meta import Meta
from streamfim.formats.snapshot import Snapshot
from streamfim.formats.state import ViewEntry, ViewFacts
from streamfim.store.keys import Keys
from streamfim.store.protocol import Lease, ScoresBase, SnapshotWrite, Store

_MAX_CHANGED_COUNTS = 2_000  # they are written in one step, during which Redis serves nobody else


class _PublishedCounts(NamedTuple):
    """The item counts that were last written for a view, and the directory entry that went with them."""

    entry: bytes
    counts: ItemCounts


class SnapshotWriter:
    """Writes one stream's snapshots, and remembers their item counts in order to send only the changes next time.

    One thread may publish partners while another publishes rules and withdraws snapshots.
    """

    def __init__(self, store: Store, keys: Keys) -> None:
        self._store = store
        self._keys = keys
        self._published: dict[str, _PublishedCounts] = {}  # by the snapshot's key

    def publish(self, kind: str, snapshot: Snapshot, lease: Lease) -> bool:
        """Replace a view's snapshot of "rules" or "partners". Returns False if the lease is not held."""
        entry = self._entry_for(kind, snapshot)
        encoded_entry = msgspec.json.encode(entry)
        staging = self._keys.staging(kind)
        write = SnapshotWrite(
            directory=self._keys.views,
            entry=encoded_entry,
            key=entry.keys[0],
            fields=snapshot.fields,
            scores_key=entry.keys[1] if kind == "rules" else staging,  # partners have no counts, so any free key does
            scores=snapshot.item_counts,
            staging=staging,
        )
        is_published = self._publish_with_changed_counts(write, lease) or self._store.publish(write, lease)
        if is_published and isinstance(snapshot.item_counts, ItemCounts):
            self._published[write.key] = _PublishedCounts(encoded_entry, snapshot.item_counts)
        return is_published

    def withdraw(self, entry: ViewEntry, lease: Lease) -> bool:
        """Delete a snapshot with its item counts and its entry. Returns False if the lease is not held."""
        write = SnapshotWrite(
            directory=self._keys.views,
            entry=None,
            key=entry.keys[0],
            fields={},
            scores_key=entry.keys[-1],
            scores={},
            staging=self._keys.staging("rules"),  # the partners' thread may be using its own
        )
        self._published.pop(write.key, None)
        return self._store.publish(write, lease)

    def _entry_for(self, kind: str, snapshot: Snapshot) -> ViewEntry:
        """Describe a snapshot for the directory of views."""
        keys = [self._keys.view(kind, snapshot.view)]
        if kind == "rules":
            keys.append(self._keys.view("items", snapshot.view))
        meta = cast(Meta, snapshot.meta)  # that of partners has the same facts, except `rules`
        facts = ViewFacts(
            window=meta["window"],
            segment=meta["segment"],
            baskets=meta["baskets"],
            rules=meta.get("rules"),
        )
        return ViewEntry(meta["id"], kind, keys, facts)

    def _publish_with_changed_counts(self, write: SnapshotWrite, lease: Lease) -> bool:
        """Try to publish with only the item counts that changed.

        Returns False, with nothing written, if the earlier counts are unknown, too many have changed, or the store
        refuses because it holds other counts than those remembered here.
        """
        earlier = self._published.get(write.key)
        if earlier is None or not isinstance(write.scores, ItemCounts):
            return False
        changes = write.scores.since(earlier.counts, _MAX_CHANGED_COUNTS)
        if changes is None:
            return False
        base = ScoresBase(earlier.entry, len(earlier.counts))
        return self._store.publish(write._replace(scores=changes, base=base), lease)
