"""The snapshot: what the miner publishes for one window and segment, as JSON fields."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple, cast

import msgspec

from streamfim.formats.meta import Meta, PartnersMeta, WithdrawnMeta
from streamfim.results.listing import Listing

PAGE_SIZE = 1_000
META = "meta"
BEST_SELLERS_FIELD = "best_sellers"
NAMES_FIELD = "names"


class View(NamedTuple):
    window: str | None = None  # None for the longest
    segment: str | None = None  # None for all together


def item_field(item: str) -> str:
    return f"item:{item}"


def page_field(kind: str, number: int) -> str:
    return f"{kind}:{number}"


@dataclass(frozen=True)
class Snapshot:
    view: View
    meta: Meta | PartnersMeta | WithdrawnMeta
    fields: Mapping[str, bytes]  # JSON, `meta` included
    item_counts: Mapping[str, int]

    def pages(self) -> Iterator[tuple[str, int, bytes]]:
        """The kind ("rules", "itemsets" or "changes"), number and JSON array of every page."""
        for kind, pages in cast(Meta, self.meta)["pages"].items():
            yield from ((kind, number, self.fields[page_field(kind, number)]) for number in range(pages))


def page_count(rows: int) -> int:
    """How many pages so many rows fill."""
    return -(-rows // PAGE_SIZE)


@cache
def _row_type(fields: tuple[str, ...]) -> Any:
    """A struct is quicker to make and encode than a dict. Its attributes are numbered: a measure has any name."""
    names = {f"field{number}": field for number, field in enumerate(fields)}
    return msgspec.defstruct("Row", list(names), rename=names, gc=False)


def encode_snapshot(
    view: View,
    meta: Meta,
    listings: Mapping[str, Listing],
    item_counts: Mapping[str, int],
    labels: Mapping[str, str],
) -> Snapshot:
    encode = msgspec.json.Encoder().encode
    fields: dict[str, bytes] = {}
    by_item: defaultdict[str, list[Any]] = defaultdict(list)
    for kind, listing in listings.items():
        row = _row_type(listing.fields)
        pages = 0
        rows = chain.from_iterable(map(row, *columns.values()) for columns in listing.json_columns())
        while page := list(islice(rows, PAGE_SIZE)):
            fields[page_field(kind, pages)] = encode(page)
            pages = pages + 1
            for rule in page if kind == "rules" else ():
                for item in rule.field0:  # the antecedent
                    by_item[item].append(rule)
    fields |= {item_field(item): encode(rules) for item, rules in by_item.items()}
    if labels and view == View():  # this view holds the items of all the others
        fields[NAMES_FIELD] = encode({item: labels[item] for item in sorted(item_counts) if item in labels})
    return Snapshot(view, meta, {META: encode(meta), **fields}, item_counts)
