"""Building the snapshots that readers get: their `meta`, and their rows."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec
import numpy as np

from streamfim.analysis.changes import find_changes
from streamfim.analysis.config import MiningConfig
from streamfim.analysis.long_names import name_budget
from streamfim.analysis.notes import basket_notes
from streamfim.analysis.partners import Offer, PartnerLists
from streamfim.analysis.pruning import KeptRules
from streamfim.analysis.scoring import Scored
from streamfim.core.garbage import collector_paused
from streamfim.core.text import counted
from streamfim.core.times import FOREVER, format_duration, format_instant
from streamfim.formats.item_counts import NO_COUNTS, ItemCounts
from streamfim.formats.meta import (
    PARTNERS_VERSION,
    VERSION,
    MeasureMeta,
    Meta,
    PartnersMeta,
    Period,
    WindowMeta,
    WithdrawnMeta,
    new_identity,
)
from streamfim.formats.snapshot import META, Snapshot, View, encode_snapshot, page_count
from streamfim.miner.views import LiveView
from streamfim.mining.shards.baskets import ShardedBaskets
from streamfim.plugins import Measure
from streamfim.results.shelf import BEST_SELLERS_FIELD
from streamfim.results.table import Table
from streamfim.runtime.context import Context

_VALUE = MeasureMeta(
    name="value",
    summary="What the baskets with the whole rule have paid for one of each of its items.",
    formula="count × the sum of its items' prices",
    neutral=None,
    lower_is_better=False,
)


class SnapshotBuilder:
    """Makes each kind of snapshot for one stream."""

    def __init__(self, config: MiningConfig, context: Context) -> None:
        self._config = config
        self._stream_name = context.stream.name
        self._clock = context.clock
        self._windows = [format_duration(size) for size in config.windows.sizes]
        self._slide = format_duration(config.windows.slide_ms)
        self._settings = config.in_force()
        self._measures = [_describe(measure) for measure in config.measures]
        self._lacks_value = all(measure.name != _VALUE["name"] for measure in config.measures)

    @collector_paused()
    def rules(
        self,
        live: LiveView,
        kept: KeptRules,
        scored: Scored,
        periods: Mapping[LiveView, KeptRules],
        positions: dict[str, int],
    ) -> Snapshot:
        """A view's rules and itemsets, which count the sources up to `positions`.

        If the view compares two `periods`, the snapshot also has the changes between them.
        """
        config = self._config
        baskets = kept.baskets
        tables: dict[str, Table[Any]] = {"rules": scored.rules, "itemsets": scored.itemsets}
        if live.compares:
            recent, before = live.compares
            tables["changes"] = find_changes(periods[recent], periods[before], config)
        item_counts = ItemCounts(baskets.names, baskets.item_counts)
        window_meta = self._window_meta(live, baskets, len(item_counts), VERSION)
        meta: Meta = {
            **window_meta,  # type: ignore[typeddict-item]  # mypy wants the optional keys too
            "windows": self._windows,
            "slide": self._slide,
            "positions": positions,
            "min_count": kept.frequent.min_count,
            "raised_from": kept.frequent.raised_from,
            "itemsets": len(scored.itemsets),
            "rules": len(scored.rules),
            "unpruned_rules": kept.unpruned,
            "pruned": kept.pruned,
            "settings": self._settings,
            "measures": self._measures + [_VALUE] * (bool(config.catalogue.prices) and self._lacks_value),
            "pages": {kind: page_count(len(table)) for kind, table in tables.items()},
            "fields": {kind: table.fields for kind, table in tables.items()},
            "notes": self._notes(live, baskets) | {kind: list(table.notes) for kind, table in tables.items()},
        }
        if live.compares:
            meta["changes"] = len(tables["changes"])
            meta["compared"] = {
                "recent": _period(recent, periods[recent].baskets),
                "before": _period(before, periods[before].baskets),
            }
        return encode_snapshot(live.view, meta, tables, item_counts, config.item_mapper.labels)

    def partners(
        self,
        live: LiveView,
        offer: Offer,
        window: ShardedBaskets,
        lookback: ShardedBaskets | None,
        check_stop: Callable[[], None],
    ) -> Snapshot:
        """A view's best sellers, and with a `lookback` its partners. That may be a copy, to run beside a refresh."""
        meta: PartnersMeta = {
            **self._window_meta(live, window, int(np.count_nonzero(window.item_counts)), PARTNERS_VERSION),  # type: ignore[typeddict-item]
            "items_with_partners": 0,
            "baskets_left_out": 0,
            "partners_left_out": 0,
        }
        if lookback is None:
            fields = {BEST_SELLERS_FIELD: msgspec.json.encode(offer.best_sellers(window))}
        else:
            lists = PartnerLists(
                window, lookback, offer, name_budget(self._config, live.counter.auto_limit), check_stop
            )
            fields = dict(lists.fields(with_sold=live.view.segment is None))
            meta["items_with_partners"] = lists.items_with_partners
            meta["baskets_left_out"] = lists.baskets_left_out
            meta["partners_left_out"] = lists.partners_left_out
            meta["lookback"] = format_duration(live.lookback)
            meta["history_weight"] = lists.history_weight
            meta["variety"] = offer.variety
        return Snapshot(live.view, meta, {META: msgspec.json.encode(meta), **fields}, NO_COUNTS)

    def withdrawal(self, view: View, window_name: str) -> Snapshot:
        """The empty snapshot by which publisher plugins learn that a view has gone."""
        identity = new_identity(self._stream_name, window_name, view.segment, VERSION)
        meta: WithdrawnMeta = {**identity, "withdrawn": True, "pages": {}}
        return Snapshot(view, meta, {}, NO_COUNTS)

    def _window_meta(self, live: LiveView, baskets: ShardedBaskets, items: int, version: int) -> WindowMeta:
        meta: WindowMeta = {
            **new_identity(self._stream_name, live.window_name, live.view.segment, version),
            **_period(live, baskets),  # type: ignore[typeddict-item]  # mypy wants the optional keys too
            "published": format_instant(self._clock.now_ms()),
            "incomplete": live.completeness.reasons(),
            "items": items,
        }
        if live.catalogue:
            meta["catalogue"] = live.catalogue
        if live.completeness.first_event is not None:
            meta["first_event"] = format_instant(live.completeness.first_event)
        return meta

    def _notes(self, live: LiveView, baskets: ShardedBaskets) -> dict[str, list[str]]:
        totals = live.totals
        if totals is None:
            return {"baskets": live.completeness.notes()}
        on_segments = []
        if totals.unlisted_segments:
            on_segments.append(f"{counted(totals.unlisted_segments, 'smaller segment')} left out by --max-segments.")
        if not totals.has_segments:
            on_segments.append("No basket has a segment.")
        on_baskets = basket_notes(baskets, totals.left_out, self._config.item_mapper)
        return {
            "segments": on_segments,
            "baskets": [*on_baskets, *self._config.unmatched.notes(baskets.names), *live.completeness.notes()],
        }


def _period(live: LiveView, baskets: ShardedBaskets) -> Period:
    start, end = (None if time == -FOREVER else format_instant(time) for time in live.bounds or (-FOREVER, -FOREVER))
    return Period(start=start, end=end, baskets=len(baskets))


def _describe(measure: Measure) -> MeasureMeta:
    return MeasureMeta(
        name=measure.name,
        summary=measure.summary,
        formula=measure.formula,
        neutral=measure.neutral,
        lower_is_better=measure.lower_is_better,
    )
