"""The query parameters of each route. A parameter has the name of its command-line flag, with underscores."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from streamfim.config.options import options_of
from streamfim.config.settings import Constraints
from streamfim.web.recommending import DEFAULT_LIMIT, MAX_LIMIT

DEFAULT_PAGE_SIZE = 100
MAX_PAGE_SIZE = 10_000
_MAX_REPEATS = 100
_CONSTRAINT_HELP = {option.name: f"{option.help} Form: {option.metavar}." for option in options_of(Constraints)}


def _constraint(name: str) -> Any:
    """A repeatable parameter, described by the help of its flag."""
    return Field([], description=_CONSTRAINT_HELP[name], max_length=_MAX_REPEATS)


class StrictQuery(BaseModel):
    """The base of all queries, which refuses an unknown parameter.

    Ignoring a misspelt filter would give a wrong answer that looks right.
    """

    model_config = ConfigDict(extra="forbid")


class WindowQuery(StrictQuery):
    """Chooses a window."""

    window: str | None = Field(None, description="One of the worker's windows, as in 7d. Default: the longest.")


class ViewQuery(WindowQuery):
    """Chooses a window and a segment."""

    segment: str | None = Field(None, description="One segment in place of all together.")


class PinnedQuery(StrictQuery):
    """Names the snapshot that the caller has begun with."""

    snapshot: str | None = Field(None, description="Answer 409 unless this is still the current snapshot's id.")


class PagingQuery(PinnedQuery):
    """Chooses a range of rows, and whether they are sent as a page or as a file."""

    offset: int = Field(0, ge=0, description="The rows to skip.")
    limit: int | None = Field(
        None,
        ge=0,
        description=f"For json, {DEFAULT_PAGE_SIZE} by default and at most {MAX_PAGE_SIZE:,}. Otherwise, all.",
    )
    output: Literal["json", "jsonl", "csv"] = Field("json", description="A page, or a file as the command line writes.")
    bom: bool = Field(False, description="Begin CSV with a byte-order mark, which Excel needs to read UTF-8.")


class FilterQuery(StrictQuery):
    """Filters and sorts rows of any kind."""

    search: str = Field(
        "",
        description="Words of one item's name, or else of several. A phrase in quotes stays together.",
        max_length=200,
    )
    item: list[str] = _constraint("item")
    min_measure: list[str] = _constraint("min_measure")
    sort: str | None = Field(None, description="Put the best by this measure, or by count, first.")
    reverse: bool = Field(False, description="Put the worst first.")

    def client_keywords(self) -> dict[str, Any]:
        """Give every parameter but those of paging, as keywords for the `Client` method of the same route."""
        return self.model_dump(exclude=set(PagingQuery.model_fields))


class RuleFilterQuery(FilterQuery):
    """Filters and sorts rows that have an antecedent and a consequent."""

    antecedent: list[str] = _constraint("antecedent")
    consequent: list[str] = _constraint("consequent")
    not_antecedent: list[str] = _constraint("not_antecedent")
    not_consequent: list[str] = _constraint("not_consequent")


class RulesQuery(PagingQuery, RuleFilterQuery, ViewQuery):
    """The parameters of /rules."""


class ItemsetsQuery(PagingQuery, FilterQuery, ViewQuery):
    """The parameters of /itemsets."""

    find: Literal["frequent", "closed", "maximal"] = Field("frequent", description="The kind of itemset.")


class ChangesQuery(PagingQuery, RuleFilterQuery):
    """The parameters of /changes."""

    segment: str | None = Field(None, description="With `against`: compare these two segments, and not two periods.")
    against: str | None = Field(None, description="The segment that takes the place of the earlier period.")
    window: str | None = Field(None, description="The window in which segments are compared. Default: the longest.")


class OverviewQuery(PinnedQuery, RuleFilterQuery, ViewQuery):
    """The parameters of /overview."""

    points: int = Field(1_000, ge=1, le=MAX_PAGE_SIZE, description="The most rules to give.")


class OneRuleQuery(PinnedQuery, ViewQuery):
    """The parameters of /rule."""

    antecedent: list[str] = Field(description="An item of the antecedent.", max_length=_MAX_REPEATS)
    consequent: list[str] = Field(description="An item of the consequent.", max_length=_MAX_REPEATS)


class ItemsQuery(ViewQuery):
    """The parameters of /items."""

    search: str = Field("", description="Each word is part of the item or its catalogue name.", max_length=200)
    limit: int = Field(10, ge=0, le=MAX_PAGE_SIZE, description="The most items to give.")


class ProductQuery(ViewQuery):
    """The parameters of /product."""

    item: str = Field(description="The item, or its name in the catalogue.")


class NamesQuery(StrictQuery):
    """The parameters of /names."""

    item: list[str] = Field([], description="An item.", max_length=_MAX_REPEATS)


class CartQuery(ViewQuery):
    """The parameters of /recommend."""

    item: list[str] = Field([], description="An item in the cart. An empty cart gets the best sellers.")
    exclude: list[str] = Field([], description="Never recommend the items that fit this pattern.")
    history: list[str] = Field([], description="An item that the shopper has bought before, once for each order.")
    variety: str | None = Field(None, description="At most one item for each value of this column of the catalogue.")
    limit: int = Field(DEFAULT_LIMIT, ge=0, le=MAX_LIMIT, description="The most items to recommend.")
