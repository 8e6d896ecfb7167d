"""`Client`, through which Python programs, the command line and the HTTP API read what a worker has published."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Self, Unpack

from streamfim.config.keywords import ConstraintKeywords
from streamfim.config.options import build, options_of, refuse_unknown
from streamfim.config.settings import Constraints, OutputSettings, StoreSettings
from streamfim.core.errors import InputError, SettingError
from streamfim.core.text import to_name, to_names
from streamfim.core.times import format_duration, parse_window
from streamfim.formats.meta import Meta
from streamfim.formats.snapshot import View
from streamfim.query.lookup import find_row, rule_from_itemsets
from streamfim.query.overview import plotted_rules
from streamfim.query.partners import StoredPartners, cart_of, read_partners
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
    ) -> list[Recommendation]:
        """Recommend what goes with a cart, the best first, in one round trip to the store.

        Where a segment has no partners for an item, those of all segments together are used.
        """
        cart = cart_of(items, limit)
        return self.partners(cart, window, segment).recommend(cart, limit, to_names(exclude))

    def partners(self, items: Collection[str], window: str | None = None, segment: str | None = None) -> StoredPartners:
        """Read the partners of some items, for a caller who answers many carts from one round trip."""
        view = _view(window, segment)
        partners = read_partners(self._stream, view, items)
        if partners is None:
            raise self._snapshots.missing_error("partners", view)
        return partners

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

        Each word of `search` must be part of some item's name. `sort` names the measure that decides what is best,
        and `reverse` puts the worst first.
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
        search: str = "",
        sort: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
        **constraints: Unpack[ConstraintKeywords],
    ) -> Listing[Change]:
        """List the rules that differ between the shortest window and the part of the longest before it.

        The keywords are those of `rules`. But a stream has only one list of changes, so `window` is ignored and a
        `segment` is refused.
        """
        if segment:
            raise InputError("changes are kept for all segments together; leave out the segment")
        selected = self._select("changes", None, segment, search, sort, reverse, constraints)
        return _first_rows(selected, limit)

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
        antecedent, consequent = sides_of(antecedent, consequent)
        meta, itemsets = self._snapshots.table(_view(window, segment), "itemsets")
        return rule_from_itemsets(meta, itemsets, antecedent, consequent)

    def measured_rule(
        self,
        antecedent: Iterable[Any],
        consequent: Iterable[Any],
        window: str | None = None,
        segment: str | None = None,
    ) -> Record | None:
        """Give a published rule with its measures, as JSON holds it, or None if it is not among the rules."""
        antecedent, consequent = sides_of(antecedent, consequent)
        rules = self._snapshots.table(_view(window, segment), "rules").table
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

    def names(self) -> dict[str, str]:
        """Give the catalogue's name for each item of the longest window that has one."""
        return self._snapshots.names()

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
        output = build(OutputSettings, {"segment": segment, "sort": sort})
        meta, table = self._snapshots.table(_view(window, output.segment), kind)
        filtered = table.where(build(Constraints, constraints), search)
        return SnapshotTable(meta, filtered.sorted_by(output.sort, reverse))


def _first_rows(selected: SnapshotTable, limit: int | None) -> Listing[Any]:
    listing = selected.table.listing()
    listing.meta = selected.meta
    return listing[: build(OutputSettings, {"limit": limit}).limit]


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
