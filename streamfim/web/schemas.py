"""The JSON bodies that the API sends. The routes encode these classes, and /openapi.json is made from them.

The rows inside them are defined in `results.row_types`, `meta` in `formats.meta`, and the status in `query.status`.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from streamfim.formats.meta import Period, SnapshotSummary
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

Notes = Annotated[list[str], Meta(description="What a reader should know, such as the filter that left nothing.")]
Total = Annotated[int, Meta(description="The number of rows that pass the filters.")]


class Problem(Struct):
    """Why a request failed."""

    error: Annotated[str, Meta(description="A fixed code, such as bad_request or not_published.")]
    message: Annotated[str, Meta(description="The cause and the way forward, for people.")]


class Page(Struct):
    """What every page of a snapshot's rows has. A subclass adds `rows`, under the name of their kind."""

    snapshot: SnapshotSummary
    total: Total
    offset: int
    next: Annotated[str | None, Meta(description="The next page of the same snapshot, relative to this address.")]
    notes: Notes


class RulePage(Page):
    """A page of rules."""

    rows: list[Rule] = field(name="rules")


class ItemsetPage(Page):
    """A page of itemsets."""

    rows: list[Itemset] = field(name="itemsets")


class ChangePage(Page):
    """A page of changes, and the two periods that were compared."""

    compared: dict[Literal["recent", "before"], Period]
    rows: list[Change] = field(name="changes")


class Overview(Struct):
    """Few enough rules to plot."""

    snapshot: SnapshotSummary
    total: Total
    rules: list[PlottedRule]


class RuleInFull(Struct):
    """One rule with its 2×2 table and its meaning."""

    rule: Rule
    published: Annotated[
        bool, Meta(description="False if it is pruned or too weak; it then has only the three basic measures.")
    ]
    table: Annotated[
        list[list[int]], Meta(description="Rows: with and without the antecedent. Columns: the consequent.")
    ]
    in_words: list[str]


class Recommendations(Struct):
    """What goes with a cart, the best first."""

    recommendations: list[Recommendation]


class ItemList(Struct):
    """The items that match a search."""

    total: Total
    notes: Notes
    items: list[CountedItem]


class SegmentList(Struct):
    """The segments that have rules of their own."""

    total: Total
    notes: Notes
    segments: list[Segment]


class RejectionList(Struct):
    """The last rejected events."""

    total: Total
    notes: Notes
    rejected: list[RejectedEvent]


class Names(Struct):
    """The catalogue's name of each item that was asked for, if it has one."""

    names: dict[str, str]
