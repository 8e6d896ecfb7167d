"""Reading the stored partners of some items, together with what the shop cannot sell."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, cast

from streamfim.formats.meta import PartnersMeta, decode_meta
from streamfim.formats.snapshot import META, View
from streamfim.query.catalogues import CatalogueReader
from streamfim.query.snapshots import possible_stored_views
from streamfim.results.shelf import Shelf, Wanted
from streamfim.store.stream import Stream

_FEW_UNAVAILABLE = 100  # so many are read with each answer
_UNAVAILABLE_TRUSTED_S = 0.5  # and more only this often


class _Unavailable(NamedTuple):
    items: set[str]
    trusted_until: float


class PartnerReader:
    """Reads shelves of one stream. It is safe to share between threads."""

    def __init__(self, stream: Stream, catalogues: CatalogueReader) -> None:
        self._stream = stream
        self._catalogues = catalogues
        self._many_unavailable: dict[str | None, _Unavailable] = {}  # by segment

    def read(self, view: View, wanted: Collection[Wanted]) -> Shelf | None:
        """Read what is wanted in one round trip, or return None if no partners are published for the window.

        A catalogue that is new to this reader is read first, which takes two more.
        """
        shelf = self._read_with(Shelf(self._catalogues.latest), view, wanted)
        if shelf and shelf.version:
            return shelf
        return shelf and self._read_with(shelf, view, wanted, is_last_try=True)

    def _read_with(
        self, shelf: Shelf, view: View, wanted: Collection[Wanted], is_last_try: bool = False
    ) -> Shelf | None:
        """Read the fields that the shelf's catalogue calls for. If that is the wrong one, return only the right one."""
        groups = [possible_stored_views(view)] * bool(view.segment) + [possible_stored_views(View(view.window))]
        keys = [self._stream.keys.view("partners", stored_view) for group in groups for stored_view in group]
        fields = [META, *shelf.fields_for(wanted)]
        replies, unavailable = self._fetch(keys, fields, view.segment)

        size = len(groups[0])
        found = [_of_window(replies[first : first + size], view.window) for first in range(0, len(replies), size)]
        stored_meta = next((reply[0] for reply in reversed(found) if reply), None)
        if stored_meta is None:
            return None
        meta = _decoded(stored_meta)
        catalogue = self._catalogues.of(meta.get("catalogue"))
        if catalogue is not shelf.catalogue and not is_last_try:
            return Shelf(catalogue)
        shelf = replace(
            shelf,
            history_weight=meta.get("history_weight", 0.0),
            variety=meta.get("variety") if shelf.catalogue.column_named(meta.get("variety") or "") else None,
            unavailable=unavailable,
            version=tuple(reply[0] for reply in replies),
        )
        return shelf.stocked([dict(zip(fields, reply, strict=False)).get for reply in found], wanted)

    def _fetch(
        self, keys: list[str], fields: list[str], segment: str | None
    ) -> tuple[list[list[bytes | None]], set[str]]:
        store = self._stream.store
        now = time.monotonic()
        known = self._many_unavailable.get(segment)
        if known and now < known.trusted_until:
            return store.get_each(keys, fields), known.items
        sets = list(map(self._stream.keys.unavailable, {None, segment}))
        replies, unavailable = store.get_with_members(keys, fields, sets)
        if len(unavailable) > _FEW_UNAVAILABLE:
            trusted = {name: one for name, one in self._many_unavailable.items() if now < one.trusted_until}
            self._many_unavailable = trusted | {segment: _Unavailable(unavailable, now + _UNAVAILABLE_TRUSTED_S)}
        return replies, unavailable


def _of_window(replies: Sequence[list[bytes | None]], window: str | None) -> list[bytes | None]:
    """The first reply that is a snapshot of this window, or else no values."""
    return next((reply for reply in replies if reply[0] and window in (None, _decoded(reply[0])["window"])), [])


@lru_cache(maxsize=1_024)
def _decoded(stored_meta: bytes) -> PartnersMeta:
    return cast(PartnersMeta, decode_meta(stored_meta))
