"""Reading whole snapshots of rules while the miner replaces them."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, count
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from streamfim.core.errors import NoSnapshotError, NoSuchViewError
from streamfim.core.rows import Array
from streamfim.formats.meta import Meta, decode_meta
from streamfim.formats.snapshot import META, NAMES_FIELD, View, page_field
from streamfim.query.completion import ItemIndex
from streamfim.query.decoding import decode_table
from streamfim.results.row import Row
from streamfim.results.row_types import Change, Itemset, Rule, rising_in_changes
from streamfim.results.table import Table
from streamfim.store.stream import Stream

TableKind = Literal["rules", "itemsets", "closed", "maximal", "changes"]
SnapshotKind = Literal["rules", "partners"]

_ROW_TYPES: dict[str, type[Row]] = {"rules": Rule, "itemsets": Itemset, "changes": Change}  # by kind of page
_PAGES_AT_ONCE = 100
_CACHED_TABLES = 8


class LocatedSnapshot(NamedTuple):
    """The view under which a snapshot is stored, and its description."""

    view: View
    meta: Meta


class SnapshotTable(NamedTuple):
    """Rows, and the description of the snapshot that they all come from."""

    meta: Meta
    table: Table


class _Pages(NamedTuple):
    meta: Meta
    pages: list[bytes]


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
                cached = self._read_table(stored_view, kind)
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

    def _read_table(self, stored_view: View, kind: TableKind) -> SnapshotTable:
        if kind in ("closed", "maximal"):  # these are not stored, but picked from the frequent itemsets
            meta, itemsets = self._read_table(stored_view, "itemsets")
            bound = itemsets.columns["count"] if kind == "closed" else 1
            return SnapshotTable(meta, itemsets.take(_highest_superset_counts(itemsets) < bound))
        meta, pages = self._read_pages(stored_view, kind)
        if kind not in meta["fields"]:
            raise NoSnapshotError("changes need two windows; run the worker with, say, --window 1d --window 30d")
        table = decode_table(_ROW_TYPES[kind], meta["fields"][kind], pages)
        lower_is_better = [measure["name"] for measure in meta["measures"] if measure["lower_is_better"]]
        return SnapshotTable(meta, replace(table, rising=rising_in_changes(lower_is_better), notes=meta["notes"][kind]))

    def _read_pages(self, stored_view: View, kind: str) -> _Pages:
        """Read every page of one kind, and start again whenever the snapshot is replaced meanwhile."""
        while True:
            pages = self._try_reading_pages(stored_view, kind)
            if pages is not None:
                return pages

    def _try_reading_pages(self, stored_view: View, kind: str) -> _Pages | None:
        """Each read takes `meta` with its pages. Returns None if two reads saw different snapshots."""
        key = self._stream.keys.view("rules", stored_view)
        snapshot_ids = set()
        pages = []
        for start in count(0, _PAGES_AT_ONCE):
            stop = start + _PAGES_AT_ONCE
            fields = [page_field(kind, number) for number in range(start, stop)]
            stored_meta, *stored_pages = self._stream.store.get(key, [META, *fields])
            if stored_meta is None:
                raise self.missing_error("rules", stored_view)
            meta = decode_meta(stored_meta)
            snapshot_ids.add(meta["id"])
            if len(snapshot_ids) > 1:
                return None
            pages += [page for page in stored_pages if page]
            if stop >= meta["pages"].get(kind, 0):
                break
        return _Pages(meta, pages)


def possible_stored_views(view: View) -> list[View]:
    """List the views under which a snapshot may be stored, since the longest window is stored without its name."""
    return [view, View(None, view.segment)] if view.window else [view]


def _highest_superset_counts(table: Table[Itemset]) -> Array:
    """For each itemset, the highest count of a frequent itemset with one more item, or 0 if there is none."""
    itemsets = list(map(tuple, table.sides["items"].lists()))
    counts = table.columns["count"].tolist()
    highest: dict[tuple[int, ...], int] = {}
    # The table has the most frequent first, so in reverse the highest count is written last.
    for itemset, itemset_count in zip(reversed(itemsets), reversed(counts), strict=True):
        subsets = combinations(itemset, len(itemset) - 1)
        highest |= dict.fromkeys(subsets, itemset_count)
    return np.array([highest.get(itemset, 0) for itemset in itemsets])
