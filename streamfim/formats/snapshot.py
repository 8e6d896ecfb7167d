"""The snapshot: what the miner publishes for one window and segment, as named fields.

A snapshot of rules has these fields:

    meta                   JSON: its bounds, threshold, settings and numbers of rows
    item:NAME              JSON: the rules that have this item in their antecedent
    names                  JSON: the catalogue's names, in the view of the longest window and all segments
    table:KIND:0, :1 …     all "rules", "itemsets" or "changes": one table (see table.py), cut into parts

A snapshot of partners has `meta`, and the fields that `results/shelf.py` names.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice, takewhile
from typing import Any, NamedTuple, cast

import msgspec

from streamfim.core.errors import DamageError
from streamfim.formats import json_pages
from streamfim.formats.item_counts import ItemCounts
from streamfim.formats.item_rules import PackedArrays, rules_by_item
from streamfim.formats.meta import REPUBLISH_ADVICE, Meta, PartnersMeta, WithdrawnMeta
from streamfim.formats.table import compacted, decode_table, encode_table
from streamfim.results.row import Row
from streamfim.results.row_types import Change, Itemset, Rule, rising_in_changes
from streamfim.results.table import Table

PAGE_SIZE = 1_000  # rows in a page that a publisher gets
PART_BYTES = 2**18  # in a field of a table
META = "meta"
NAMES_FIELD = "names"
_ROW_TYPES: dict[str, type[Row]] = {"rules": Rule, "itemsets": Itemset, "changes": Change}


class View(NamedTuple):
    """The window and segment that a snapshot describes."""

    window: str | None = None  # None for the longest
    segment: str | None = None  # None for all together


def part_field(kind: str, number: int, version: int) -> str:
    """Name the field that holds a part of the "rules", "itemsets" or "changes". Parts are numbered from 0."""
    return json_pages.page_field(kind, number) if version == 1 else f"table:{kind}:{number}"


def page_count(rows: int) -> int:
    """Count the pages that so many rows fill."""
    return (rows + PAGE_SIZE - 1) // PAGE_SIZE


@dataclass(frozen=True)
class Snapshot:
    """Everything that is published for one view, encoded and ready for the store and for publisher plugins."""

    view: View
    meta: Meta | PartnersMeta | WithdrawnMeta
    fields: Mapping[str, bytes]  # `meta` included
    item_counts: ItemCounts
    packed_fields: PackedArrays = field(default_factory=PackedArrays)  # further fields, which the store unpacks

    def pages(self) -> Iterator[tuple[str, int, bytes]]:
        """Yield the kind ("rules", "itemsets" or "changes"), number and JSON array of every page.

        The pages are made as they are asked for, on the caller's thread.
        """
        meta = cast(Meta, self.meta)
        for kind, pages in meta["pages"].items():
            names = (part_field(kind, number, meta["version"]) for number in count())
            parts = [self.fields[name] for name in takewhile(self.fields.__contains__, names)]
            rows = table_of(meta, kind, parts).listing().json_rows()
            for number in range(pages):
                yield kind, number, msgspec.json.encode(list(islice(rows, PAGE_SIZE)))


def encode_snapshot(
    view: View,
    meta: Meta,
    tables: Mapping[str, Table[Any]],
    item_counts: ItemCounts,
    labels: Mapping[str, str],
) -> Snapshot:
    """Encode a snapshot of rules. `tables` are by kind of row, and `labels` are the catalogue's names by item."""
    fields = {META: msgspec.json.encode(meta)}
    tables = {kind: compacted(table) for kind, table in tables.items()}
    for kind, table in tables.items():
        stored = encode_table(table) if len(table) else b""
        for number, start in enumerate(range(0, len(stored), PART_BYTES)):
            fields[part_field(kind, number, meta["version"])] = stored[start : start + PART_BYTES]
    if labels and view == View():  # this view holds the items of all the others
        names = {item: labels[item] for item in sorted(item_counts) if item in labels}
        fields[NAMES_FIELD] = msgspec.json.encode(names)
    return Snapshot(view, meta, fields, item_counts, rules_by_item(tables["rules"]))


def table_of(meta: Meta, kind: str, parts: Sequence[bytes]) -> Table[Any]:
    """Decode all the parts of a snapshot's "rules", "itemsets" or "changes". Raises DamageError."""
    fields = meta["fields"][kind]
    size = cast(Mapping[str, int], meta)[kind]
    try:
        if meta["version"] == 1 or not size:  # no rows are stored alike in every version: as no field
            table = json_pages.decode_pages(_ROW_TYPES[kind], fields, size, parts)
        else:
            table = decode_table(_ROW_TYPES[kind], fields, size, b"".join(parts))
    except DamageError as error:
        problem = f"the {kind} of the snapshot {meta['id']} are damaged ({error})"
        raise DamageError(f"{problem}. {REPUBLISH_ADVICE}") from None
    lower_is_better = [measure["name"] for measure in meta["measures"] if measure["lower_is_better"]]
    return replace(table, rising=rising_in_changes(lower_is_better), notes=meta["notes"][kind])
