"""Putting snapshots into the store, and taking them out again.

A snapshot of rules comes with the count of every item in its window. Where few of those differ from the last
snapshot's, only the differences are sent.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import msgspec

from streamfim.formats.item_counts import NO_COUNTS, ItemCounts, Scores
from streamfim.formats.meta import Meta
from streamfim.formats.snapshot import Snapshot
from streamfim.formats.state import ViewEntry, ViewFacts
from streamfim.store.keys import Keys
from streamfim.store.protocol import MAX_CHANGED_SCORES, Lease, ScoresBase, SnapshotWrite, Store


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

    def publish(self, kind: str, snapshots: Sequence[Snapshot], lease: Lease) -> bool:
        """Replace some views' snapshots of "rules" or "partners". Returns False if the lease is not held."""
        writes = [self._write_for(kind, snapshot) for snapshot in snapshots]
        staging = self._keys.staging(kind)
        outcomes = self._store.publish(writes, staging, lease)
        # The store refuses a write whose base is not what it holds, as after a fail-over.
        again = [
            write._replace(scores=snapshot.item_counts.scores(), base=None)
            for snapshot, write, is_published in zip(snapshots, writes, outcomes, strict=True)
            if not is_published
        ]
        if again and not all(self._store.publish(again, staging, lease)):
            return False
        for snapshot, write in zip(snapshots, writes, strict=True):
            self._published[write.key] = _PublishedCounts(cast(bytes, write.entry), snapshot.item_counts)
        return True

    def withdraw(self, entry: ViewEntry, lease: Lease) -> bool:
        """Delete a snapshot with its item counts and its entry. Returns False if the lease is not held."""
        write = SnapshotWrite(
            directory=self._keys.views,
            entry=None,
            key=entry.keys[0],
            fields={},
            scores_key=entry.keys[-1],
            scores=NO_COUNTS.scores(),
        )
        self._published.pop(write.key, None)
        staging = self._keys.staging("rules")  # the partners' thread may be using its own
        return all(self._store.publish([write], staging, lease))

    def _write_for(self, kind: str, snapshot: Snapshot) -> SnapshotWrite:
        entry = self._entry_for(kind, snapshot)
        scores, base = self._scores_to_send(entry.keys[0], snapshot.item_counts)
        free_key = self._keys.staging(kind)  # partners have no counts
        return SnapshotWrite(
            directory=self._keys.views,
            entry=msgspec.json.encode(entry),
            key=entry.keys[0],
            fields=snapshot.fields,
            packed_fields=snapshot.packed_fields,
            scores_key=entry.keys[1] if kind == "rules" else free_key,
            scores=scores,
            base=base,
        )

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

    def _scores_to_send(self, key: str, counts: ItemCounts) -> tuple[Scores, ScoresBase | None]:
        """Leave out the counts that are stored already, unless those are unknown or too many have changed."""
        earlier = self._published.get(key)
        if earlier and earlier.counts:
            changes = counts.since(earlier.counts, MAX_CHANGED_SCORES)
            if changes is not None:
                return changes, ScoresBase(earlier.entry, len(earlier.counts))
        return counts.scores(), None
