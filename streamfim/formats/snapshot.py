"""The snapshot: what the miner publishes for one window and segment, as named fields of JSON.

A snapshot of rules has these fields:

    meta                              its bounds, threshold, settings and numbers of pages
    rules:0, itemsets:0, changes:0 …  all rows, in pages
    item:NAME                         the rules that have this item in their antecedent
    names                             the catalogue's names, in the view of the longest window and all segments

A snapshot of partners has `meta`, `best_sellers`, and `item:NAME` with that item's partners.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, cast

import msgspec

from streamfim.formats.meta import Meta, PartnersMeta, WithdrawnMeta
from streamfim.results.listing import Listing
from streamfim.results.row import RowT
from streamfim.results.row_types import Rule

PAGE_SIZE = 1_000
META = "meta"
BEST_SELLERS_FIELD = "best_sellers"
NAMES_FIELD = "names"


class View(NamedTuple):
    """The window and segment that a snapshot describes."""

    window: str | None = None  # None for the longest
    segment: str | None = None  # None for all together


def item_field(item: str) -> str:
    """Name the field that holds an item's rules or partners."""
    return f"item:{item}"


def page_field(kind: str, number: int) -> str:
    """Name the field that holds a page of "rules", "itemsets" or "changes". Pages are numbered from 0."""
    return f"{kind}:{number}"


def page_count(rows: int) -> int:
    """Count the pages that so many rows fill."""
    return (rows + PAGE_SIZE - 1) // PAGE_SIZE


@dataclass(frozen=True)
class Snapshot:
    """Everything that is published for one view, encoded and ready for the store and for publisher plugins."""

    view: View
    meta: Meta | PartnersMeta | WithdrawnMeta
    fields: Mapping[str, bytes]  # JSON, `meta` included
    item_counts: Mapping[str, int]  # by item: the baskets that hold it

    def pages(self) -> Iterator[tuple[str, int, bytes]]:
        """Yield the kind ("rules", "itemsets" or "changes"), number and JSON array of every page."""
        page_counts = cast(Meta, self.meta)["pages"]
        for kind, pages in page_counts.items():
            for number in range(pages):
                yield kind, number, self.fields[page_field(kind, number)]


def encode_snapshot(
    view: View,
    meta: Meta,
    listings: Mapping[str, Listing[Any]],
    item_counts: Mapping[str, int],
    labels: Mapping[str, str],
) -> Snapshot:
    """Encode a snapshot of rules. `listings` are by kind of row, and `labels` are the catalogue's names by item."""
    encode = msgspec.json.Encoder().encode
    fields = {META: encode(meta)}
    rules_by_item: defaultdict[str, list[Rule]] = defaultdict(list)
    for kind, listing in listings.items():
        for number, page in enumerate(_pages_of(listing)):
            fields[page_field(kind, number)] = encode(page)
            if kind == "rules":
                _index_by_antecedent(page, rules_by_item)
    for item, rules in rules_by_item.items():
        fields[item_field(item)] = encode(rules)
    if labels and view == View():  # this view holds the items of all the others
        fields[NAMES_FIELD] = encode({item: labels[item] for item in sorted(item_counts) if item in labels})
    return Snapshot(view, meta, fields, item_counts)


def _pages_of(listing: Listing[RowT]) -> Iterator[list[RowT]]:
    rows = listing.json_rows()
    while page := list(islice(rows, PAGE_SIZE)):
        yield page


def _index_by_antecedent(rules: list[Rule], rules_by_item: defaultdict[str, list[Rule]]) -> None:
    for rule in rules:
        for item in rule.antecedent:
            rules_by_item[item].append(rule)
