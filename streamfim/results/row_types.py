"""The one definition of each kind of row.

A snapshot's pages, the objects that Python users iterate over, the column types of frames and files, and the OpenAPI
description are all made from these classes. Fields are written to JSON in the order in which they stand here.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from streamfim.results.row import Row, declared_types

CatalogueName = Annotated[str | None, Meta(description="The item's name in the catalogue. Only with a catalogue.")]
CatalogueNames = Annotated[list[str] | None, Meta(description="The items' names. Only with a catalogue.")]


class Itemset(Row, kw_only=True):
    """Items that are bought together: `count` baskets hold them all, which is the share `support` of all baskets."""

    noun = "itemset"

    items: list[str]
    names: CatalogueNames = None
    count: int
    support: float


class _TwoSides(Row, kw_only=True):
    """The items of a rule, which come first in every row about one."""

    antecedent: list[str]
    consequent: list[str]
    antecedent_names: CatalogueNames = None
    consequent_names: CatalogueNames = None


class Rule(_TwoSides, kw_only=True):
    """An association rule: baskets that hold the antecedent tend to hold the consequent too.

    `count` baskets hold both sides, out of `baskets` in all. Each other measure that was chosen is a further field.
    So are `customers`, where they are known, and `value`, where the catalogue has prices.
    """

    noun = "rule"

    count: int
    antecedent_count: int
    consequent_count: int
    baskets: int
    support: float
    confidence: float
    lift: float

    if TYPE_CHECKING:

        def __getattr__(self, measure: str) -> float | None: ...


class Change(_TwoSides, kw_only=True):
    """A rule that differs between the recent period and the one before it by more than chance explains.

    The fields that begin with `before_` are those of the earlier period. A measure has no value in a period where
    it is undefined. Each other measure that was chosen is two further fields, one for each period. Between two
    segments, the one that the other is held against takes the place of the earlier period.
    """

    noun = "change"

    change: Literal["new", "stronger", "weaker", "gone"]
    moved: Annotated[
        Literal["antecedent sales", "consequent sales", "pairing"] | None,
        Meta(description="Whether one side's own sales account for the change, or what it is bought with."),
    ] = None
    tested: Annotated[Literal["support", "confidence"] | None, Meta(description="The figure that differs.")] = None
    count: int
    support: float
    confidence: float | None
    lift: float | None
    before_count: int
    before_support: float
    before_confidence: float | None
    before_lift: float | None
    p_value: float
    antecedent_count: int | None = None
    consequent_count: int | None = None
    before_antecedent_count: int | None = None
    before_consequent_count: int | None = None
    precision: Annotated[
        Literal["exact", "at most"] | None,
        Meta(description="Only between published segments: whether the lower count is known, or only its limit."),
    ] = None

    if TYPE_CHECKING:

        def __getattr__(self, measure: str) -> float | None: ...


def rising_in_changes(lower_is_better: Sequence[str]) -> list[str]:
    """Name the fields of a change in which lower is better, given the measures of which that holds."""
    return [*lower_is_better, *(f"before_{measure}" for measure in lower_is_better), "p_value"]


class PlottedRule(_TwoSides, kw_only=True):
    """A rule in an overview, with the figures that a plot needs."""

    noun = "rule"

    count: int
    support: float
    confidence: float
    lift: float
    position: Annotated[int, Meta(description="Its offset among all rules with the same filters and order.")]


class Recommendation(Row, kw_only=True):
    """An item that goes with a cart. A best seller that only fills the list has a score of 0 and no `because`."""

    noun = "recommendation"

    item: str
    score: float
    because: Annotated[list[str] | None, Meta(description="The cart's items that it goes with.")] = None
    name: CatalogueName = None
    basis: Annotated[
        Literal["category", "history"] | None,
        Meta(description="It goes with the category of an item without partners, or with what the shopper has bought."),
    ] = None
    scope: Annotated[
        Literal["all segments"] | None, Meta(description="It comes from the whole shop, and not from the segment.")
    ] = None


class NamedRecommendation(Recommendation, kw_only=True):
    """A recommendation as the command line writes it, with the catalogue's names for its reasons too."""

    because_names: CatalogueNames = None


class CountedItem(Row, kw_only=True):
    """An item, and the number of baskets that hold it."""

    noun = "item"

    item: str
    name: CatalogueName = None
    count: int


class UnavailableItem(Row, kw_only=True):
    """An item that the shop cannot sell just now."""

    noun = "unavailable item"

    item: str
    name: CatalogueName = None


class Segment(Row, kw_only=True):
    """A segment that has rules of its own, with the number of its baskets and rules."""

    noun = "segment"

    segment: str
    baskets: int
    rules: int


class RejectedEvent(Row, kw_only=True):
    """Where an event that could not be read is, and why and when it was rejected."""

    noun = "rejected event"

    partition: str
    offset: int
    reason: str
    time: str


class MethodScore(Row, kw_only=True):
    """How well one way of recommending did on the carts of an evaluation."""

    noun = "method"

    method: str
    carts: int
    hit_rate: float
    coverage: float
    items_with_partners: float | None
    window: str
    standard_error: float  # of the hit rate
    commonest_item: str
    commonest_share: float  # of all lists


class PluginSummary(Row, kw_only=True):
    """An algorithm, measure, decoder or publisher, and the module or file that offers it."""

    noun = "plugin"

    kind: str
    plugin: str
    summary: str
    origin: str


_ROW_TYPES = (
    Itemset,
    Rule,
    Change,
    NamedRecommendation,
    CountedItem,
    Segment,
    RejectedEvent,
    MethodScore,
    PluginSummary,
)

# A field has the same type in every row that has it.
_FIELD_TYPES = {field: kind for row_type in _ROW_TYPES for field, kind in declared_types(row_type).items()}
_FIELD_TYPES["customers"] = int
TEXT_FIELDS = frozenset(field for field, kind in _FIELD_TYPES.items() if kind is str)
LIST_FIELDS = frozenset(field for field, kind in _FIELD_TYPES.items() if kind is list)

# For each field that holds items, the field that holds their names in the catalogue.
NAME_FIELDS = {
    "item": "name",
    "items": "names",
    "antecedent": "antecedent_names",
    "consequent": "consequent_names",
    "because": "because_names",
}


def kind_of(field: str) -> type:
    """Give the type of a field's values: `list`, `str`, `int` or `float`.

    A field that no row declares is a measure, and so a float.
    """
    return _FIELD_TYPES.get(field, float)
