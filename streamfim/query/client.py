"""Reading what a worker has published."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import msgspec

from streamfim.model.errors import InputError, NoSnapshotError
from streamfim.model.explanation import sides_of
from streamfim.model.listing import Listing, Record, show
from streamfim.model.options import build, options_of, refuse_unknown
from streamfim.model.recommend import BestSeller, Partner, Recommendation, recommend
from streamfim.model.settings import Constraints, Place, Reading
from streamfim.model.snapshot import BEST_SELLERS_FIELD, META, View, decode_meta, item_field
from streamfim.model.table import NAMES_OF
from streamfim.model.text import to_name, to_names
from streamfim.model.times import format_duration, format_instant, parse_window
from streamfim.query.snapshots import Snapshots, candidates
from streamfim.query.status import cursors_of, status_of
from streamfim.store import open_store
from streamfim.store.stream import Stream

MAX_CART_ITEMS = 1_000
_decode_partners = msgspec.json.Decoder(list[Partner]).decode
_decode_best_sellers = msgspec.json.Decoder(list[BestSeller]).decode


class Client:
    """Safe to share between threads. Each answer comes from one whole snapshot.

    `window` and `segment` choose a view; the default is the longest window and all segments together.
    Methods raise NoSnapshotError if it is not published, and UnavailableError if the store cannot be reached.
    """

    def __init__(self, store: str | Path = "streamfim.db", stream: str = "default") -> None:
        self._stream = Stream(open_store(store), build(Place, {"stream": stream}).stream)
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
        cart, asked = to_names(items), _view(window, segment)
        if len(cart) > MAX_CART_ITEMS or limit < 0:
            raise InputError(f"a cart holds at most {MAX_CART_ITEMS:,} items, and the limit is not negative")
        views = [*(candidates(asked) if asked.segment else ()), *candidates(View(asked.window))]
        fields = [BEST_SELLERS_FIELD, *map(item_field, cart), *([META] if asked.window else ())]
        replies = self._stream.store.get_each([self._stream.keys.view("partners", view) for view in views], fields)
        if asked.window:
            replies = [some for *some, meta in replies if meta and decode_meta(meta)["window"] == asked.window]
        if not any(reply[0] for reply in replies):
            raise self._snapshots.missing("partners", asked)
        best, *partners = (next(filter(None, values), b"[]") for values in zip(*replies, strict=True))
        decoded = list(map(_decode_partners, partners))
        return recommend(cart, decoded, lambda: _decode_best_sellers(best), limit, to_names(exclude))

    def rules(self, **choice: Any) -> Listing:
        """Keywords: window, segment, sort, reverse, limit, search, and the flags that choose rules."""
        return self._select("rules", **choice)

    def itemsets(self, find: str | None = None, **choice: Any) -> Listing:
        """`find` is frequent, closed or maximal. The other keywords are those of `rules`."""
        if (kind := build(Reading, {"find": find}).find) == "rules":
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
        meta, table = self._snapshots.table(_view(window, segment), "itemsets")
        numbers = {item: number for number, item in enumerate(table.items)}
        rule: Record = {"antecedent": first, "consequent": second}
        for field, items in {"count": first + second, "antecedent_count": first, "consequent_count": second}.items():
            rows = table.sides["items"]
            hits = rows.sums(sum(rows.flat() == numbers.get(item, -1) for item in items))  # type: ignore[arg-type]
            counts = table.columns["count"][(hits == len(items)) & (rows.lengths == len(items))]
            if not len(counts):
                raise NoSnapshotError(
                    f"{show(items)} is not among the itemsets, which need {meta['min_count']:,} baskets each"
                )
            rule[field] = int(counts[0])
        if table.labels is not None:
            for side in ("antecedent", "consequent"):
                rule[NAMES_OF[side]] = [table.labels[numbers[item]] for item in rule[side]]
        return rule | {"baskets": meta["baskets"]}

    def meta(self, window: str | None = None, segment: str | None = None) -> Record:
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

    def _select(
        self, kind: str, window: str | None = None, search: str = "", reverse: bool = False, **choice: Any
    ) -> Listing:
        refuse_unknown(choice, ["segment", "sort", "limit", *(option.name for option in options_of(Constraints))])
        reading = build(Reading, choice)
        meta, table = self._snapshots.table(_view(window, reading.segment), kind)
        listing = table.where(build(Constraints, choice), search).sorted_by(reading.sort, reverse).listing()
        listing.meta = meta
        return listing[: reading.limit]


def _view(window: str | None, segment: str | None) -> View:
    try:
        size = None if window is None else format_duration(parse_window(window))
    except ValueError as error:
        raise InputError(f"--window: {error}") from None
    return View(size, to_name(segment) or None)
