"""Reading what a worker has published."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Self

from streamfim.config.options import build, options_of, refuse_unknown
from streamfim.config.settings import Constraints, OutputSettings, StoreSettings
from streamfim.core.errors import InputError
from streamfim.core.text import to_name, to_names
from streamfim.core.times import format_duration, format_instant, parse_window
from streamfim.formats.meta import Meta
from streamfim.formats.snapshot import View
from streamfim.query.lookup import counted_rule, row_of
from streamfim.query.partners import StoredPartners, cart_of, read_partners
from streamfim.query.snapshots import Snapshots
from streamfim.query.status import cursors_of, status_of
from streamfim.query.thinning import thinned
from streamfim.results.explanation import sides_of
from streamfim.results.listing import Listing, Record
from streamfim.results.row_types import Recommendation
from streamfim.results.table import Table
from streamfim.store import open_store
from streamfim.store.stream import Stream


class Client:
    """Safe to share between threads. Each answer comes from one whole snapshot.

    `window` and `segment` choose a view; the default is the longest window and all segments together.
    Methods raise NoSnapshotError if it is not published, and UnavailableError if the store cannot be reached.
    """

    def __init__(self, store: str | Path = "streamfim.db", stream: str = "default") -> None:
        self._stream = Stream(open_store(store), build(StoreSettings, {"stream": stream}).stream)
        self._snapshots = Snapshots(self._stream)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stream.store.close()

    def recommend(
        self,
        items: Iterable[Any],
        limit: int = 10,
        exclude: Iterable[Any] = (),
        window: str | None = None,
        segment: str | None = None,
    ) -> list[Recommendation]:
        """What goes with a cart, best first, in one round trip. A segment falls back to the overall partners."""
        cart = cart_of(items, limit)
        return self.partners(cart, window, segment).recommend(cart, limit, to_names(exclude))

    def partners(self, items: Collection[str], window: str | None = None, segment: str | None = None) -> StoredPartners:
        """What `recommend` reads, for a caller who answers many carts from one round trip."""
        asked = _view(window, segment)
        if (found := read_partners(self._stream, asked, items)) is None:
            raise self._snapshots.missing("partners", asked)
        return found

    def rules(self, **choice: Any) -> Listing:
        """Keywords: window, segment, sort, reverse, limit, search, and the flags that choose rules."""
        return self._select("rules", **choice)

    def itemsets(self, find: str | None = None, **choice: Any) -> Listing:
        """`find` is frequent, closed or maximal. The other keywords are those of `rules`."""
        if (kind := build(OutputSettings, {"find": find}).find) == "rules":
            raise InputError("--find: itemsets are frequent, closed or maximal")
        return self._select("itemsets" if kind in (None, "frequent") else str(kind), **choice)

    def changes(self, **choice: Any) -> Listing:
        """The shortest window against the part of the longest before it. The keywords are those of `rules`."""
        choice.pop("window", None)
        if choice.get("segment"):
            raise InputError("changes are kept for all segments together; leave out the segment")
        return self._select("changes", **choice)

    def rule(
        self,
        antecedent: Iterable[Any],
        consequent: Iterable[Any],
        window: str | None = None,
        segment: str | None = None,
    ) -> Record:
        """The four counts of any rule whose items are frequent together, pruned or not."""
        first, second = sides_of(antecedent, consequent)
        return counted_rule(*self._snapshots.table(_view(window, segment), "itemsets"), first, second)

    def measured_rule(
        self,
        antecedent: Iterable[Any],
        consequent: Iterable[Any],
        window: str | None = None,
        segment: str | None = None,
    ) -> Record | None:
        """A published rule with its measures, as JSON holds it. None if it is not among the rules."""
        first, second = sides_of(antecedent, consequent)
        _, table = self._snapshots.table(_view(window, segment), "rules")
        row = row_of(table, {"antecedent": first, "consequent": second})
        return None if row is None else next(table.listing()[row : row + 1].json_records())

    def overview(self, points: int = 1_000, **choice: Any) -> Listing:
        """At most so many rules, spread over support and confidence. The other keywords are those of `rules`.

        Each has its `position` in what `rules` gives, and `total` counts them all.
        """
        if points < 1:
            raise InputError("an overview needs at least one point")
        meta, table = self._chosen("rules", **choice)
        listing = thinned(table, points).listing()
        listing.meta = meta
        listing.total = len(table)
        return listing

    def items(
        self, search: str = "", limit: int | None = None, window: str | None = None, segment: str | None = None
    ) -> Listing:
        """The items with each word of `search` in their name or the catalogue's, the likeliest first."""
        index = self._snapshots.item_index(_view(window, segment))
        found = index.find(search)
        rows = [index.record(item) for item in found[:limit]]
        return Listing.of_records("item", ["item", "name", "count"], rows, total=len(found))

    def names(self) -> dict[str, str]:
        """The catalogue's name for each item of the longest window that has one."""
        return self._snapshots.names()

    def meta(self, window: str | None = None, segment: str | None = None) -> Meta:
        """The snapshot's id, bounds, baskets, threshold, settings and time."""
        return self._snapshots.find(_view(window, segment))[1]

    def item_counts(
        self, limit: int | None = None, window: str | None = None, segment: str | None = None
    ) -> dict[str, int]:
        """The baskets that hold each item, the most first."""
        view, _ = self._snapshots.find(_view(window, segment))
        return dict(self._stream.store.top_scores(self._stream.keys.view("items", view), limit))

    def segments(self, window: str | None = None) -> Listing:
        """The segments that have rules of their own, the largest first."""
        meta = self.meta(window)
        published = [entry.facts for entry in self._stream.views().values() if entry.kind == "rules"]
        rows = [facts for facts in published if facts["segment"] and facts["window"] == meta["window"]]
        rows.sort(key=lambda facts: (-facts["baskets"], facts["segment"]))
        return Listing.of_records("segment", ["segment", "baskets", "rules"], rows, notes=meta["notes"]["segments"])

    def status(self) -> Record:
        return status_of(self._stream)

    def rejected(self) -> Listing:
        """The last 100 rejected events of each partition, the newest first."""
        _, cursors = cursors_of(self._stream)
        kept = [(origin.label, rejection) for origin, cursor in cursors for rejection in cursor.rejections]
        kept.sort(key=lambda pair: (pair[1].time, pair[1].offset), reverse=True)
        rows = [
            {"partition": label, "offset": one.offset, "reason": one.reason, "time": format_instant(one.time)}
            for label, one in kept
        ]
        total = sum(cursor.rejected for _, cursor in cursors)
        notes = [f"{total:,} events were rejected; the last of each partition are kept."] * (total > len(rows))
        return Listing.of_records("rejected event", ["partition", "offset", "reason", "time"], rows, notes=notes)

    def _select(self, kind: str, **choice: Any) -> Listing:
        meta, table = self._chosen(kind, **choice)
        listing = table.listing()
        listing.meta = meta
        return listing[: build(OutputSettings, choice).limit]

    def _chosen(
        self, kind: str, window: str | None = None, search: str = "", reverse: bool = False, **choice: Any
    ) -> tuple[Meta, Table]:
        refuse_unknown(choice, ["segment", "sort", "limit", *(option.name for option in options_of(Constraints))])
        reading = build(OutputSettings, choice)
        meta, table = self._snapshots.table(_view(window, reading.segment), kind)
        return meta, table.where(build(Constraints, choice), search).sorted_by(reading.sort, reverse)


def _view(window: str | None, segment: str | None) -> View:
    try:
        size = None if window is None else format_duration(parse_window(window))
    except ValueError as error:
        raise InputError(f"--window: {error}") from None
    return View(size, to_name(segment) or None)
