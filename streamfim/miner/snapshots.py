"""Turning a window's results into the snapshots that readers get."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec
import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.partners import PartnerLists
from streamfim.analysis.result import Result
from streamfim.core.garbage import collector_paused
from streamfim.core.times import FOREVER, format_instant, now_ms
from streamfim.formats.item_counts import ItemCounts
from streamfim.formats.meta import new_identity
from streamfim.formats.snapshot import BEST_SELLERS_FIELD, META, Snapshot, View, encode_snapshot, item_field, page_count
from streamfim.mining.baskets import Baskets
from streamfim.results.listing import Listing, Record


def new_meta(facts: Mapping[str, Any]) -> Any:
    return {**new_identity(facts["stream"], facts["window"], facts["segment"]), **facts}


def bounds_facts(bounds: tuple[int, int] | None) -> Record:
    start, end = bounds or (-FOREVER, -FOREVER)
    return {name: None if at == -FOREVER else format_instant(at) for name, at in {"start": start, "end": end}.items()}


def measure_facts(config: MiningConfig) -> list[Record]:
    facts = ("name", "summary", "formula", "neutral", "lower_is_better")
    return [{fact: getattr(measure, fact) for fact in facts} for measure in config.measures]


@collector_paused()
def rules_snapshot(
    view: View, facts: Mapping[str, Any], result: Result, changes: Listing | None, config: MiningConfig
) -> Snapshot:
    baskets = result.source
    listings = {"rules": result.rules, "itemsets": result.itemsets} | ({} if changes is None else {"changes": changes})
    counts = ItemCounts(baskets.names, baskets.item_counts)
    found = {
        "baskets": result.baskets,
        "items": len(counts),
        "min_count": result.min_count,
        "raised_from": result.frequent.raised_from,
        "unpruned_rules": result.derived.unpruned,
        "pruned": result.derived.pruned,
        "notes": {**facts["notes"], "baskets": result.notes} | {kind: rows.notes for kind, rows in listings.items()},
        "published": format_instant(now_ms()),
    }
    found |= {kind: len(rows) for kind, rows in listings.items()}
    found["pages"] = {kind: page_count(len(rows)) for kind, rows in listings.items()}
    found["fields"] = {kind: list(rows.fields) for kind, rows in listings.items()}
    return encode_snapshot(view, new_meta({**facts, **found}), listings, counts, config.item_mapper.labels)


def partners_snapshot(
    view: View, facts: Mapping[str, Any], baskets: Baskets, config: MiningConfig, check_stop: Callable[[], None]
) -> Snapshot:
    partner_lists = PartnerLists(baskets, config.item_mapper, check_stop)
    encode = msgspec.json.Encoder().encode
    sizes = {"baskets": len(baskets), "items": int(np.count_nonzero(baskets.item_counts))}
    meta = new_meta(
        {**facts, **sizes, "items_with_partners": len(partner_lists), "published": format_instant(now_ms())}
    )
    fields = {item_field(item): encode(partner_lists.partners(item)) for item in partner_lists}
    return Snapshot(
        view, meta, {META: encode(meta), BEST_SELLERS_FIELD: encode(partner_lists.best_sellers), **fields}, {}
    )
