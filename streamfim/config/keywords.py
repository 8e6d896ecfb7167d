"""The settings as typed Python keywords, so that an editor completes and checks them.

Each keyword takes the text that its flag takes, or the Python value that the text stands for. A test checks that these
keywords are exactly the settings that `streamfim.mine` accepts.
"""

from collections.abc import Callable, Mapping
from datetime import date, timedelta
from fractions import Fraction
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, TypeVar
from zoneinfo import ZoneInfo

if TYPE_CHECKING:
    from streamfim.plugins import Counts, Measure

_Value = TypeVar("_Value")
OneOrMany: TypeAlias = _Value | list[_Value] | tuple[_Value, ...] | set[_Value] | frozenset[_Value] | None
Share: TypeAlias = float | Fraction | str
Duration: TypeAlias = str | timedelta
Time: TypeAlias = str | date | float
FilePath: TypeAlias = str | PathLike[str]
MeasureChoice: TypeAlias = "str | Measure | Callable[[Counts], Any]"


class ConstraintKeywords(TypedDict, total=False):
    """Which rules and itemsets are listed."""

    antecedent: OneOrMany[str]
    consequent: OneOrMany[str]
    not_antecedent: OneOrMany[str]
    not_consequent: OneOrMany[str]
    item: OneOrMany[str]
    min_measure: Mapping[str, float] | OneOrMany[str]


class FieldKeywords(TypedDict, total=False):
    """How the records of a file or a frame are read."""

    preset: Literal["shopify", "segment", "ga4", "debezium"] | None
    id_field: OneOrMany[str]
    trust_ids: bool | None
    items_field: str | None
    time_field: OneOrMany[str]
    segment_field: str | None
    customer_field: str | None
    quantity_field: str | None
    version_field: str | None
    line_field: str | None
    unversioned_start: bool | None
    cancel_where: Mapping[str, object] | OneOrMany[str]
    where: Mapping[str, object] | OneOrMany[str]
    ignore_column: OneOrMany[str]
    fill_down: bool | None
    layout: Literal["baskets", "lines", "onehot", "table"] | None
    format: Literal["csv", "fimi", "basket", "jsonl", "json", "parquet", "xlsx", "arff"] | None
    delimiter: str | None
    item_separator: str | None
    header: bool | Literal["yes", "no"] | None
    skip_rows: int | None
    sheet: str | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    decimal_mark: Literal["point", "comma"] | None
    encoding: str | None
    timezone: str | ZoneInfo | None
    decoder: str | None
    decoder_option: Mapping[str, object] | OneOrMany[str]


class WindowKeywords(ConstraintKeywords, FieldKeywords, total=False):
    """The keywords of `streamfim.Window`, besides its size and slide."""

    clock: Literal["event", "wall"] | None
    from_: Time | None
    to: Time | None
    ignore_item: OneOrMany[str]
    max_basket_size: int | None
    catalogue: FilePath | Any  # or a data frame
    level: OneOrMany[str]
    name_column: str | None
    price_column: str | None
    category_column: OneOrMany[str]
    never_recommend: OneOrMany[str]
    variety: str | None
    min_customers: int | None
    algorithm: str | None
    min_support: Share | None
    min_count: int | None
    min_confidence: Share | None
    max_length: int | Literal["any"] | None
    max_consequent: int | Literal["any"] | None
    max_itemsets: int | None
    max_rules: int | None
    prune: OneOrMany[str]
    measures: OneOrMany[MeasureChoice]
    find: Literal["rules", "frequent", "closed", "maximal"] | None
    segment: str | None
    sort: str | None
    limit: int | None
    plugin: OneOrMany[FilePath]


class MineKeywords(WindowKeywords, total=False):
    """The keywords of `streamfim.mine`."""

    window: Duration | None
    slide: Duration | None


class ChangesKeywords(WindowKeywords, total=False):
    """The keywords of `streamfim.changes` and `streamfim.evaluate`, which take several windows."""

    window: OneOrMany[Duration]
    slide: Duration | None
