"""Reading whole snapshots while the miner swaps them."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, count

import msgspec
import numpy as np

from streamfim.core.errors import NoSnapshotError, NoSuchViewError
from streamfim.formats.meta import Meta, decode_meta
from streamfim.formats.snapshot import META, NAMES_FIELD, View, page_field
from streamfim.query.completion import ItemIndex
from streamfim.query.decoding import decode_table
from streamfim.results.row_types import row_type_called
from streamfim.results.table import Table
from streamfim.store.stream import Stream

_PAGES_AT_ONCE = 100
_KEPT_TABLES = 8


class Snapshots:
    """Keeps the last few decoded tables, each for as long as its snapshot is the current one."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._tables: OrderedDict[tuple[View, str], tuple[Meta, Table]] = OrderedDict()
        self._decoding = threading.Lock()
        self._indexed: tuple[str, ItemIndex] | None = None  # the last, with its snapshot's id

    def find(self, asked: View) -> tuple[View, Meta]:
        """The view under which a window and segment are stored, and its meta."""
        for view in candidates(asked):
            stored = self._stream.store.get(self._stream.keys.view("rules", view), [META])[0]
            if stored and asked.window in (None, (meta := decode_meta(stored))["window"]):
                return view, meta
        raise self.missing("rules", asked)

    def table(self, asked: View, kind: str) -> tuple[Meta, Table]:
        """`kind` is rules, itemsets, closed, maximal or changes."""
        view, meta = self.find(asked)
        with self._decoding:
            kept = self._tables.pop((view, kind), None)
            if kept is None or kept[0]["id"] != meta["id"]:
                kept = self._read(view, kind)
            self._tables[view, kind] = kept
            while len(self._tables) > _KEPT_TABLES:
                self._tables.popitem(last=False)
        return kept

    def item_index(self, asked: View) -> ItemIndex:
        view, meta = self.find(asked)
        if (kept := self._indexed) is None or kept[0] != meta["id"]:
            counts = dict(self._stream.store.top_scores(self._stream.keys.view("items", view), None))
            kept = self._indexed = meta["id"], ItemIndex(counts, self.names())
        return kept[1]

    def names(self) -> dict[str, str]:
        stored = self._stream.store.get(self._stream.keys.view("rules", View()), [NAMES_FIELD])[0]
        return msgspec.json.decode(stored or b"{}", type=dict[str, str])

    def missing(self, kind: str, view: View) -> NoSnapshotError:
        published = [entry.facts for entry in self._stream.views().values() if entry.kind == kind]
        windows = sorted({facts["window"] for facts in published})
        if not windows:
            where = f"the stream {self._stream.name!r} in {self._stream.store.address}"
            return NoSnapshotError(f"no {kind} have been published for {where}; is `streamfim run` running?")
        if view.window not in (None, *windows):
            return NoSuchViewError(f"there is no window {view.window}; the worker keeps {', '.join(windows)}")
        return NoSuchViewError(f"there is no segment {view.segment!r} in the window; see `streamfim segments`")

    def _read(self, view: View, kind: str) -> tuple[Meta, Table]:
        stored_kind = "itemsets" if kind in ("closed", "maximal") else kind
        while (found := self._read_pages(view, stored_kind)) is None:
            pass
        meta, pages = found
        if stored_kind not in meta["fields"]:
            raise NoSnapshotError("changes need two windows; run the worker with, say, --window 1d --window 30d")
        rising = [measure["name"] for measure in meta["measures"] if measure["lower_is_better"]]
        table = decode_table(row_type_called(stored_kind[:-1]), meta["fields"][stored_kind], pages)
        table = replace(table, rising=[*rising, "p_value"], notes=meta["notes"][stored_kind])
        return meta, table if kind == stored_kind else table.take(_not_extended(table, kind))

    def _read_pages(self, view: View, kind: str) -> tuple[Meta, list[bytes]] | None:
        """None if another snapshot came in between."""
        key = self._stream.keys.view("rules", view)
        first_id = None
        pages = []
        for first in count(0, _PAGES_AT_ONCE):
            fields = [page_field(kind, number) for number in range(first, first + _PAGES_AT_ONCE)]
            stored, *more = self._stream.store.get(key, [META, *fields])
            if stored is None:
                raise self.missing("rules", view)
            meta = decode_meta(stored)
            if meta["id"] != (first_id := first_id or meta["id"]):
                return None
            pages += [page for page in more if page]
            if first + _PAGES_AT_ONCE >= meta["pages"].get(kind, 0):
                break
        return meta, pages


def candidates(view: View) -> Iterator[View]:
    """The longest window is stored without its name."""
    yield view
    if view.window:
        yield View(None, view.segment)


def _not_extended(table: Table, kind: str) -> np.ndarray:
    itemsets = list(map(tuple, table.sides["items"].lists()))
    counts = table.columns["count"]
    best_superset: dict[tuple[int, ...], int] = {}
    for itemset, its_count in zip(itemsets[::-1], counts[::-1].tolist(), strict=True):  # the best is written last
        best_superset |= dict.fromkeys(combinations(itemset, len(itemset) - 1), its_count)
    best = np.array([best_superset.get(itemset, 0) for itemset in itemsets])
    return best < (counts if kind == "closed" else 1)
