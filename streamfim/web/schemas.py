"""What each route answers, for /openapi.json. Replies are encoded without these models; tests hold the two together."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Number = float | Literal["Infinity", "-Infinity"] | None  # null is undefined


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Problem(Shape):
    error: str = Field(description="A fixed code, such as bad_request or not_published.")
    message: str = Field(description="The cause and the way forward, for people.")


class Sides(Shape):
    antecedent: list[str]
    consequent: list[str]
    antecedent_names: list[str] = Field([], description="Only with a catalogue.")
    consequent_names: list[str] = Field([], description="Only with a catalogue.")
    count: int
    support: Number
    confidence: Number
    lift: Number


class Rule(Sides):
    """The worker's other measures are further properties."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Number] = Field(init=False)
    antecedent_count: int
    consequent_count: int
    baskets: int


class Point(Sides):
    position: int = Field(description="Its offset in /rules with the same filters and order.")


class Change(Sides):
    change: Literal["new", "stronger", "weaker", "gone"]
    before_count: int
    before_support: Number
    before_confidence: Number
    before_lift: Number
    p_value: float


class Itemset(Shape):
    items: list[str]
    names: list[str] = Field([], description="Only with a catalogue.")
    count: int
    support: float


class Measure(Shape):
    name: str
    summary: str
    formula: str
    neutral: float | None
    lower_is_better: bool


class Period(Shape):
    start: str | None
    end: str | None
    baskets: int


class Snapshot(Period):
    id: str
    stream: str
    window: str
    segment: str | None
    min_count: int = Field(description="The threshold in force.")
    raised_from: int | None = Field(description="The threshold that was asked for, if it did not fit the budget.")
    incomplete: list[str] = Field(description="Why the window may lack baskets.")
    published: str


class Meta(Snapshot):
    """The whole `meta` field of the stored snapshot."""

    model_config = ConfigDict(extra="allow")
    windows: list[str]
    slide: str
    items: int
    itemsets: int
    rules: int
    settings: dict[str, Any]
    measures: list[Measure]


class Page(Shape):
    snapshot: Snapshot
    total: int = Field(description="The rows that pass the filters.")
    offset: int
    next: str | None = Field(description="The next page of the same snapshot, relative to this address.")
    notes: list[str] = Field(description="What a reader should know, such as the filter that left nothing.")


class RulePage(Page):
    rules: list[Rule]


class ItemsetPage(Page):
    itemsets: list[Itemset]


class ChangePage(Page):
    compared: dict[Literal["recent", "before"], Period]
    changes: list[Change]


class Overview(Shape):
    snapshot: Snapshot
    total: int
    rules: list[Point]


class RuleInFull(Shape):
    rule: Rule
    published: bool = Field(description="False if it is pruned or too weak; it then has only the three basic measures.")
    table: list[list[int]] = Field(description="Rows: with and without the antecedent. Columns: the consequent.")
    in_words: list[str]


class Recommendation(Shape):
    item: str
    score: float
    because: list[str] = Field([], description="The cart's items that it goes with. Absent for a best seller.")
    name: str = Field("", description="Only with a catalogue.")


class Recommendations(Shape):
    recommendations: list[Recommendation]


class Item(Shape):
    item: str
    name: str = Field("", description="Only with a catalogue, and only for a frequent item.")
    count: int


class ItemList(Shape):
    total: int
    notes: list[str]
    items: list[Item]


class Segment(Shape):
    segment: str
    baskets: int
    rules: int


class SegmentList(Shape):
    total: int
    notes: list[str]
    segments: list[Segment]


class Rejection(Shape):
    partition: str
    offset: int
    reason: str
    time: str


class RejectionList(Shape):
    total: int
    notes: list[str]
    rejected: list[Rejection]


class Outcomes(Shape):
    accepted: int
    skipped: int
    rejected: int


class Partition(Outcomes):
    partition: str
    position: int
    lag: int
    gaps: list[dict[Literal["wanted", "resumed"], int]]


class Worker(Shape):
    worker: str
    host: str
    roles: list[str]
    started: str


class Status(Shape):
    stream: str
    store: str
    time: str = Field(description="The server's clock.")
    retention: str | None
    checked: str | None = Field(description="When the miner last looked for new events.")
    lag: int
    events: Outcomes
    snapshot: Meta | None = Field(description="Of the longest window and all segments.")
    partitions: list[Partition]
    workers: list[Worker]
    warnings: list[str]
