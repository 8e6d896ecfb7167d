"""Reading whole snapshots of rules while the miner replaces them."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from streamfim.core.errors import NoSnapshotError, NoSuchViewError
from streamfim.formats.meta import Meta, decode_meta
from streamfim.formats.snapshot import META, NAMES_FIELD, View, part_field, table_of
from streamfim.query.completion import ItemIndex
from streamfim.query.supersets import highest_superset_counts
from streamfim.results.table import Table
from streamfim.store.stream import Stream

TableKind = Literal["rules", "itemsets", "closed", "maximal", "changes"]
SnapshotKind = Literal["rules", "partners"]

_PARTS_AT_ONCE = 32
_CACHED_TABLES = 8


class LocatedSnapshot(NamedTuple):
    """The view under which a snapshot is stored, and its description."""

    view: View
    meta: Meta


class SnapshotTable(NamedTuple):
    """Rows, and the description of the snapshot that they all come from."""

    meta: Meta
    table: Table


class _CachedIndex(NamedTuple):
    snapshot_id: str
    item_index: ItemIndex


class SnapshotReader:
    """Reads a stream's snapshots of rules, and caches the last few decoded tables while their snapshots are current.

    It is safe to share between threads. Asking for a view that is not published raises NoSnapshotError.
    """

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._tables: OrderedDict[tuple[View, TableKind], SnapshotTable] = OrderedDict()  # the last used is last
        self._tables_lock = threading.Lock()
        self._last_index: _CachedIndex | None = None

    def locate(self, view: View) -> LocatedSnapshot:
        """Find the current snapshot of a window and segment, reading only its `meta`."""
        for stored_view in possible_stored_views(view):
            stored = self._read_field(stored_view, META)
            if stored:
                meta = decode_meta(stored)
                if view.window in (None, meta["window"]):
                    return LocatedSnapshot(stored_view, meta)
        raise self.missing_error("rules", view)

    def table(self, view: View, kind: TableKind) -> SnapshotTable:
        """Give all rows of one kind in the current snapshot. Blocks while any thread decodes a table."""
        stored_view, meta = self.locate(view)
        with self._tables_lock:
            cached = self._tables.pop((stored_view, kind), None)
            if cached is None or cached.meta["id"] != meta["id"]:
                cached = self._read_table(stored_view, meta, kind)
            self._tables[stored_view, kind] = cached
            while len(self._tables) > _CACHED_TABLES:
                self._tables.popitem(last=False)
        return cached

    def item_index(self, view: View) -> ItemIndex:
        """Give the searchable items of the current snapshot."""
        stored_view, meta = self.locate(view)
        cached = self._last_index
        if cached is None or cached.snapshot_id != meta["id"]:
            cached = _CachedIndex(meta["id"], ItemIndex(self.item_counts(stored_view), self.names()))
            self._last_index = cached
        return cached.item_index

    def item_counts(self, stored_view: View, limit: int | None = None) -> dict[str, int]:
        """Read the item counts of a view that `locate` gave, the highest first."""
        key = self._stream.keys.view("items", stored_view)
        return dict(self._stream.store.top_scores(key, limit))

    def names(self) -> dict[str, str]:
        """Read the catalogue's names, by item. There are none without a catalogue, or before the first snapshot."""
        stored = self._read_field(View(), NAMES_FIELD)
        return msgspec.json.decode(stored or b"{}", type=dict[str, str])

    def catalogue_digest(self) -> str | None:
        """Read the digest of the catalogue in force. There is none before the first snapshot."""
        stored = self._read_field(View(), META)
        return decode_meta(stored).get("catalogue") if stored else None

    def published(self, kind: SnapshotKind) -> list[Mapping[str, Any]]:
        """Read what the stream's list of views says of each snapshot of one kind: its window, segment and sizes."""
        return [entry.facts for entry in self._stream.views().values() if entry.kind == kind]

    def missing_error(self, kind: SnapshotKind, view: View) -> NoSnapshotError:
        """Make the error for a view that was not found, which says whether its stream, window or segment is missing."""
        windows = sorted({facts["window"] for facts in self.published(kind)})
        if not windows:
            where = f"the stream {self._stream.name!r} in {self._stream.store.address}"
            return NoSnapshotError(f"no {kind} have been published for {where}; is `streamfim run` running?")
        if view.window not in (None, *windows):
            return NoSuchViewError(f"there is no window {view.window}; the worker keeps {', '.join(windows)}")
        return NoSuchViewError(f"there is no segment {view.segment!r} in the window; see `streamfim segments`")

    def _read_field(self, stored_view: View, field: str) -> bytes | None:
        return self._stream.store.get(self._stream.keys.view("rules", stored_view), [field])[0]

    def _read_table(self, stored_view: View, meta: Meta, kind: TableKind) -> SnapshotTable:
        """Read a table of the snapshot that `meta` describes, or of a later one if it is replaced meanwhile."""
        if kind in ("closed", "maximal"):  # these are not stored, but picked from the frequent itemsets
            meta, itemsets = self._read_table(stored_view, meta, "itemsets")
            bound = itemsets.columns["count"] if kind == "closed" else 1
            return SnapshotTable(meta, itemsets.take(highest_superset_counts(itemsets) < bound))
        meta, parts = self._read_parts(stored_view, meta, kind)
        if kind not in meta["fields"]:
            raise NoSnapshotError("changes need two windows; run the worker with, say, --window 1d --window 30d")
        return SnapshotTable(meta, table_of(meta, kind, parts))

    def _read_parts(self, stored_view: View, meta: Meta, kind: str) -> tuple[Meta, list[bytes]]:
        """Each read takes `meta` with its parts. A new snapshot makes the reading start again."""
        key = self._stream.keys.view("rules", stored_view)
        parts: list[bytes] = []
        while True:
            numbers = range(len(parts), len(parts) + _PARTS_AT_ONCE)
            fields = [part_field(kind, number, meta["version"]) for number in numbers]
            stored_meta, *stored_parts = self._stream.store.get(key, [META, *fields])
            if stored_meta is None:
                raise self.missing_error("rules", stored_view)
            expected = meta
            meta = decode_meta(stored_meta)
            if meta["id"] != expected["id"] and (parts or meta["version"] != expected["version"]):
                parts = []
                continue
            parts += filter(None, stored_parts)
            if not all(stored_parts):
                return meta, parts


def possible_stored_views(view: View) -> list[View]:
    """List the views under which a snapshot may be stored, since the longest window is stored without its name."""
    return [view, View(None, view.segment)] if view.window else [view]
