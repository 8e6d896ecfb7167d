"""`Client`, through which Python programs, the command line and the HTTP API read what a worker has published."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, Unpack

from streamfim.config.keywords import ConstraintKeywords
from streamfim.config.options import build, options_of, refuse_unknown
from streamfim.config.settings import Constraints, OutputSettings, StoreSettings
from streamfim.core.catalogue import NO_CATALOGUE, Catalogue
from streamfim.core.errors import InputError, SettingError
from streamfim.core.patterns import ItemPatterns, UnmatchedPatterns
from streamfim.core.text import to_name, to_names
from streamfim.core.times import format_duration, parse_window
from streamfim.formats.meta import Meta, Period
from streamfim.formats.snapshot import View
from streamfim.query.catalogues import CatalogueReader
from streamfim.query.lookup import find_row, rule_from_itemsets
from streamfim.query.overview import plotted_rules
from streamfim.query.partners import PartnerReader
from streamfim.query.product import Product, describe_product
from streamfim.query.segment_changes import PublishedSegment, segment_changes
from streamfim.query.snapshots import SnapshotReader, SnapshotTable, TableKind
from streamfim.query.status import StreamStatus, read_rejected_events, read_status
from streamfim.results.explanation import sides_of
from streamfim.results.listing import Listing, Record
from streamfim.results.row_types import (
    Change,
    CountedItem,
    Itemset,
    PlottedRule,
    Recommendation,
    RejectedEvent,
    Rule,
    Segment,
)
from streamfim.results.shelf import Request, Shelf, Wanted
from streamfim.store import open_store
from streamfim.store.stream import Stream

# The settings that a listing takes as keywords, which a misspelt keyword is compared with.
_LISTING_SETTINGS = ("segment", "sort", "limit", *(option.name for option in options_of(Constraints)))


class Client:
    """Reads the rules, recommendations and status of one stream from its store.

    It is safe to share between threads, and each answer comes from one whole snapshot. `window` and `segment` choose
    a view; the default is the longest window and all segments together. Methods raise NoSnapshotError if the view is
    not published, UnavailableError if the store cannot be reached, and InputError for a bad or unknown keyword.
    """

    def __init__(self, store: str | Path = "streamfim.db", stream: str = "default") -> None:
        """`store` is the path of an SQLite file or a Redis address."""
        self._stream = Stream(open_store(store), build(StoreSettings, {"stream": stream}).stream)
        self._snapshots = SnapshotReader(self._stream)
        self._catalogues = CatalogueReader(self._stream)
        self._partners = PartnerReader(self._stream, self._catalogues)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections to the store."""
        self._stream.store.close()

    def recommend(
        self,
        items: Iterable[Any],
        limit: int = 10,
        exclude: Iterable[Any] = (),
        window: str | None = None,
        segment: str | None = None,
        *,
        history: Iterable[Any] = (),
        variety: str | None = None,
    ) -> list[Recommendation]:
        """Recommend what goes with a cart, the best first, in one round trip to the store.

        `exclude` takes patterns. `history` lists what the shopper has bought before, an item once for each order that
        held it; it is not stored. `variety` names a column of the catalogue in place of the worker's --variety.
        """
        request = Request.of(items, limit, exclude, history, variety)
        return self.shelf(request.wanted(), window, segment).recommend(request)

    def shelf(self, wanted: Collection[Wanted], window: str | None = None, segment: str | None = None) -> Shelf:
        """Read the partners of some items, for a caller who answers many carts from one round trip."""
        view = _view(window, segment)
        shelf = self._partners.read(view, wanted)
        if shelf is None:
            raise self._snapshots.missing_error("partners", view)
        return shelf

    def unavailable(self, segment: str | None = None, add: Iterable[Any] = (), remove: Iterable[Any] = ()) -> list[str]:
        """List the items that are kept out of all recommendations, or out of one segment's, after any change.

        `add` and `remove` take patterns. A plain name that fits nothing is added as it is, since it may be a new SKU.
        """
        store = self._stream.store
        key = self._stream.keys.unavailable(to_name(segment) or None)
        listed = store.get_with_members((), (), [key])[1]
        additions = to_names(add)
        removals = to_names(remove)
        if additions or removals:
            _, catalogue = self._stream.catalogue()
            added = self._items_named(additions, catalogue) if additions else set()
            removed = set(filter(ItemPatterns(removals, catalogue), listed | added))
            store.change_members(key, sorted(added), sorted(removed))
            listed = (listed | added) - removed
        return sorted(listed)

    def _items_named(self, patterns: list[str], catalogue: Catalogue) -> set[str]:
        known = {*self._snapshots.item_counts(View()), *(catalogue.members or catalogue.skus)}
        named = set()
        for pattern in filter(None, patterns):
            fits = ItemPatterns([pattern], catalogue)
            items = {pattern} if pattern in known else set(filter(fits.takes_sku, catalogue.skus))
            items = items or set(filter(fits, known))
            if not items and (fits.columns or {"*", "?"} & set(pattern)):
                raise InputError(f"{pattern!r} matches no item")
            named |= items or {pattern}
        return named

    def catalogue(self) -> Catalogue:
        """Give the worker's catalogue, which is false if it has none."""
        return self._catalogues.of(self.meta().get("catalogue"))

    def rules(
        self,
        *,
        window: str | None = None,
        segment: str | None = None,
        search: str = "",
        sort: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
        **constraints: Unpack[ConstraintKeywords],
    ) -> Listing[Rule]:
        """List the published rules that meet the constraints, the best first.

        `search` has words of one item's name, or else of several, and phrases in quotes. `sort` names the measure
        that decides what is best, and `reverse` puts the worst first.
        """
        selected = self._select("rules", window, segment, search, sort, reverse, constraints)
        return _first_rows(selected, limit)

    def itemsets(
        self,
        find: str | None = None,
        *,
        window: str | None = None,
        segment: str | None = None,
        search: str = "",
        sort: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
        **constraints: Unpack[ConstraintKeywords],
    ) -> Listing[Itemset]:
        """List the published itemsets, the most frequent first.

        `find` is "frequent", which is the default, "closed" or "maximal". The other keywords are those of `rules`.
        """
        selected = self._select(_itemset_kind(find), window, segment, search, sort, reverse, constraints)
        return _first_rows(selected, limit)

    def changes(
        self,
        *,
        window: str | None = None,
        segment: str | None = None,
        against: str | None = None,
        search: str = "",
        sort: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
        **constraints: Unpack[ConstraintKeywords],
    ) -> Listing[Change]:
        """List the rules that differ between the shortest window and the part of the longest before it.

        With `segment` and `against`, those two segments of a window are compared instead, and otherwise `window` is
        ignored. The other keywords are those of `rules`.
        """
        if not segment and not against:
            return _first_rows(self._select("changes", None, None, search, sort, reverse, constraints), limit)
        if not segment or not against or to_name(segment) == to_name(against):
            raise InputError(
                "changes over time are kept for all segments together; leave out the segment, "
                "or name two to compare, as in --segment UK --against France"
            )
        one, other = (self._published_segment(_view(window, name)) for name in (segment, against))
        meta = one.meta.copy()
        meta["id"] += other.meta["id"]
        meta["compared"] = {"recent": _period_of(one.meta), "before": _period_of(other.meta)}
        changes = SnapshotTable(meta, segment_changes(one, other))
        return _first_rows(self._narrowed(changes, search, sort, reverse, constraints), limit)

    def _published_segment(self, view: View) -> PublishedSegment:
        while True:  # until all the parts are of one snapshot
            meta, rules = self._snapshots.table(view, "rules")
            item_counts = self.item_counts(None, *view)
            last_meta, itemsets = self._snapshots.table(view, "itemsets")
            if last_meta["id"] == meta["id"]:
                return PublishedSegment(meta, rules, itemsets, item_counts)

    def overview(
        self,
        points: int = 1_000,
        *,
        window: str | None = None,
        segment: str | None = None,
        search: str = "",
        sort: str | None = None,
        reverse: bool = False,
        **constraints: Unpack[ConstraintKeywords],
    ) -> Listing[PlottedRule]:
        """List at most `points` rules for a plot, spread over support and confidence.

        The other keywords are those of `rules`. Each row has its `position` in what `rules` gives, and the listing's
        `total` counts all of those.
        """
        if points < 1:
            raise InputError("an overview needs at least one point")
        meta, rules = self._select("rules", window, segment, search, sort, reverse, constraints)
        listing = plotted_rules(rules, points).listing()
        listing.meta = meta
        listing.total = len(rules)
        return listing

    def rule(
        self,
        antecedent: Iterable[Any],
        consequent: Iterable[Any],
        window: str | None = None,
        segment: str | None = None,
    ) -> Record:
        """Give the sides and four counts of any rule whose items are frequent together, whether it was pruned or not.

        Raises NoSnapshotError if they are not frequent together.
        """
        meta, itemsets = self._snapshots.table(_view(window, segment), "itemsets")
        antecedent, consequent = self._sides(antecedent, consequent, meta)
        return rule_from_itemsets(meta, itemsets, antecedent, consequent)

    def measured_rule(
        self,
        antecedent: Iterable[Any],
        consequent: Iterable[Any],
        window: str | None = None,
        segment: str | None = None,
    ) -> Record | None:
        """Give a published rule with its measures, as JSON holds it, or None if it is not among the rules."""
        meta, rules = self._snapshots.table(_view(window, segment), "rules")
        antecedent, consequent = self._sides(antecedent, consequent, meta)
        place = find_row(rules, {"antecedent": antecedent, "consequent": consequent})
        if place is None:
            return None
        return next(rules.listing()[place : place + 1].json_records())

    def items(
        self, search: str = "", limit: int | None = None, window: str | None = None, segment: str | None = None
    ) -> Listing[CountedItem]:
        """List the items that have each word of `search` in their name or the catalogue's, the best match first."""
        index = self._snapshots.item_index(_view(window, segment))
        matches = index.find(search)
        rows = [index.row(item) for item in matches[:limit]]
        return Listing.of_rows(CountedItem, rows, total=len(matches))

    def product(self, item: Any, window: str | None = None, segment: str | None = None) -> Product:
        """Describe one item: its baskets, its partners, and whether it is banned or unavailable."""
        given = to_name(item)
        stored_view, meta = self._snapshots.locate(_view(window, segment))
        shelf = self.shelf([given], window, segment)
        count = self._stream.store.score(self._stream.keys.view("items", stored_view), shelf.entries[given].items[0])
        return describe_product(given, count, meta, shelf)

    def names(self) -> dict[str, str]:
        """Give the catalogue's name for each item of the longest window that has one, or with --level for each SKU."""
        names = self._snapshots.names()
        catalogue = self._catalogues.of(self._snapshots.catalogue_digest())
        return catalogue.labels | names if catalogue.members else names

    def meta(self, window: str | None = None, segment: str | None = None) -> Meta:
        """Describe the current snapshot: its id, bounds, baskets, threshold, settings and time."""
        return self._snapshots.locate(_view(window, segment)).meta

    def item_counts(
        self, limit: int | None = None, window: str | None = None, segment: str | None = None
    ) -> dict[str, int]:
        """Give the number of baskets that hold each item, the highest first."""
        stored_view = self._snapshots.locate(_view(window, segment)).view
        return self._snapshots.item_counts(stored_view, limit)

    def segments(self, window: str | None = None) -> Listing[Segment]:
        """List the segments that have rules of their own, the largest first."""
        meta = self.meta(window)
        rows = [
            Segment(segment=facts["segment"], baskets=facts["baskets"], rules=facts["rules"])
            for facts in self._snapshots.published("rules")
            if facts["segment"] and facts["window"] == meta["window"]
        ]
        rows.sort(key=lambda row: (-row.baskets, row.segment))
        return Listing.of_rows(Segment, rows, notes=meta["notes"]["segments"])

    def status(self) -> StreamStatus:
        """Report whether the rules are fresh, stale or stopped, and why, with the lag, partitions and workers."""
        return read_status(self._stream)

    def rejected(self) -> Listing[RejectedEvent]:
        """List the last 100 rejected events of each partition, the newest first."""
        return read_rejected_events(self._stream)

    def _select(
        self,
        kind: TableKind,
        window: str | None,
        segment: str | None,
        search: str,
        sort: str | None,
        reverse: bool,
        constraints: ConstraintKeywords,
    ) -> SnapshotTable:
        """Read one table of a view, and filter and sort it."""
        refuse_unknown(constraints, _LISTING_SETTINGS)
        view = _view(window, build(OutputSettings, {"segment": segment}).segment)
        return self._narrowed(self._snapshots.table(view, kind), search, sort, reverse, constraints)

    def _narrowed(
        self, whole: SnapshotTable, search: str, sort: str | None, reverse: bool, keywords: ConstraintKeywords
    ) -> SnapshotTable:
        meta, table = whole
        refuse_unknown(keywords, _LISTING_SETTINGS)
        constraints = build(Constraints, keywords)
        has_patterns = any(constraints.patterns().values())
        catalogue = self._catalogues.of(meta.get("catalogue")) if has_patterns else NO_CATALOGUE
        filtered = table.where(constraints, catalogue, search)
        unmatched = UnmatchedPatterns(constraints.patterns(), catalogue)
        if has_patterns and unmatched.notes([*table.items, *(() if table.labels is None else table.labels)]):
            all_items = self._snapshots.item_index(View()).items
            filtered = replace(filtered, notes=[*unmatched.notes(all_items), *filtered.notes])
        return SnapshotTable(meta, filtered.sorted_by(build(OutputSettings, {"sort": sort}).sort, reverse))

    def _sides(self, antecedent: Iterable[Any], consequent: Iterable[Any], meta: Meta) -> tuple[list[str], list[str]]:
        """A rule's sides as they are mined. A caller may give a SKU for its category, or a name for its SKU."""
        catalogue = self._catalogues.of(meta.get("catalogue"))
        return sides_of(
            *([catalogue.items_for(item)[0] for item in to_names(side)] for side in (antecedent, consequent))
        )


def _first_rows(selected: SnapshotTable, limit: int | None) -> Listing[Any]:
    listing = selected.table.listing()
    listing.meta = selected.meta
    return listing[: build(OutputSettings, {"limit": limit}).limit]


def _period_of(meta: Meta) -> Period:
    return Period(start=meta["start"], end=meta["end"], baskets=meta["baskets"])


def _itemset_kind(find: str | None) -> TableKind:
    match build(OutputSettings, {"find": find}).find:
        case "closed":
            return "closed"
        case "maximal":
            return "maximal"
        case "rules":
            raise SettingError("--find", "itemsets are frequent, closed or maximal")
        case _:
            return "itemsets"


def _view(window: str | None, segment: str | None) -> View:
    """The view that a caller means, with its window written as the worker writes it: "24h" is "1d"."""
    try:
        size = None if window is None else format_duration(parse_window(window))
    except ValueError as error:
        raise SettingError("--window", str(error)) from None
    return View(size, to_name(segment) or None)
