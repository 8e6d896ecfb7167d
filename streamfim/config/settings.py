"""The groups of settings. The group that describes the input is in `fields.py`.

The defaults in the classes give the textbook answer, which `streamfim mine` uses. The service replaces some of them
by `SERVICE_DEFAULTS`, which suit a shop.
"""

from dataclasses import dataclass
from datetime import tzinfo
from fractions import Fraction
from math import ceil
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from streamfim.config import parsers
from streamfim.config.options import SettingsGroup, choice_setting, setting, switch
from streamfim.core.errors import InputError
from streamfim.core.text import to_name
from streamfim.core.times import FOREVER, format_duration, parse_duration, parse_instant, parse_window

DEFAULT_MIN_CUSTOMERS = 5
SERVICE_DEFAULTS = {
    "window": "30d",
    "min_confidence": "0.1",
    "max_length": "3",
    "max_consequent": "1",
    "prune": "redundant,insignificant",
    "max_itemsets": "1000000",
    "max_rules": "1000000",
}
CHANGES_DEFAULTS = SERVICE_DEFAULTS | {"window": "7d,30d"}
ROLES = ("ingest", "mine", "serve")
CLIENT_OPTION = "kafka_client"
DEFAULT_ADDRESS = ("127.0.0.1", 8377)
_DEFAULT_SLIDES_MS = [
    parse_duration(slide)
    for slide in ("1h", "30m", "15m", "10m", "5m", "2m", "1m", "30s", "15s", "10s", "5s", "2s", "1s", "100ms", "10ms")
]
_PANES_A_WINDOW = 24  # at least, by default, so that a slide takes out no more than about 4% of a window


@dataclass(frozen=True)
class StoreSettings(SettingsGroup):
    """Where a stream is kept: the store, and the stream's name in it."""

    title: ClassVar[str] = "Store"

    store: str = setting("URL|PATH", "A Redis address, or the path of a SQLite file.", default="streamfim.db")
    stream: str = setting("NAME", "The stream's name. One store holds many.", parsers.stream_name, default="default")


class TimeLimits(NamedTuple):
    """The period that `--from` and `--to` allow, in Unix milliseconds."""

    start: int  # inclusive; -FOREVER without --from
    end: int | None  # exclusive; None without --to


@dataclass(frozen=True)
class WindowSettings(SettingsGroup):
    """Which period of time is mined, and how it moves. Durations are in milliseconds."""

    title: ClassVar[str] = "Windows"

    window: tuple[int, ...] = setting(
        "DURATION",
        "How far back baskets count; all never expires.",
        parsers.comma_separated(parse_window),
        default="all",
        repeated=True,
    )
    slide: int | None = setting(
        "DURATION",
        "The step by which a window moves. Default: 1h, or at most a 24th of the shortest window.",
        parse_duration,
    )
    clock: str = choice_setting("event|wall", "Whether windows end at the newest event or now.", default="event")
    from_: Any = setting("TIME", "Leave out events before this time.", parsers.instant)
    to: Any = setting("TIME", "End the windows just before this time.", parsers.instant)

    def __post_init__(self) -> None:
        if not self.window:
            raise InputError("--window: name at least one")
        for size in self.sizes:
            if size != FOREVER and size % self.slide_ms:
                window = format_duration(size)
                slide = format_duration(self.slide_ms)
                raise InputError(f"--window {window} is not a whole number of slides of {slide}; change --slide")

    @property
    def sizes(self) -> list[int]:
        """The distinct lengths of the windows, longest first."""
        return sorted(set(self.window), reverse=True)

    @property
    def slide_ms(self) -> int:
        """The slide in force: the one given, or else the longest default that fits every window."""
        if self.slide:
            return self.slide
        finite_sizes = [size for size in self.window if size != FOREVER]
        for slide in _DEFAULT_SLIDES_MS:
            if all(size % slide == 0 and size >= _PANES_A_WINDOW * slide for size in finite_sizes):
                return slide
        return 1

    def limits(self, zone: tzinfo) -> TimeLimits:
        """Read `--from` and `--to`, in `zone` unless they have an offset. Raises InputError for an empty period."""
        start = -FOREVER if self.from_ is None else parse_instant(self.from_, zone)
        end = None if self.to is None else parse_instant(self.to, zone)
        if end is not None and end <= start:
            raise InputError("--to must be later than --from")
        return TimeLimits(start, end)


@dataclass(frozen=True)
class BasketSettings(SettingsGroup):
    """How baskets are prepared for mining: what is left out, and how a catalogue names and groups the items."""

    title: ClassVar[str] = "Baskets"

    ignore_item: tuple[str, ...] = setting(
        "PATTERN",
        "Leave these items out of every basket: a SKU, a name or COLUMN=VALUE, with * and ? as wildcards.",
        to_name,
        repeated=True,
    )
    max_basket_size: int | None = setting("N", "Leave out baskets with more items than this.", parsers.whole_number(1))
    catalogue: Path | parsers.GivenFrame | None = setting(
        "FILE", "A table of SKUs with their names, prices and categories.", parsers.path_or_frame
    )
    level: tuple[str, ...] = setting("COLUMN", "Mine by this column of the catalogue.", repeated=True)
    name_column: str | None = setting("COLUMN", "The catalogue's column of names, if its header does not tell.")
    price_column: str | None = setting("COLUMN", "Its column of prices, which gives rules a value.")
    category_column: tuple[str, ...] = setting(
        "COLUMN", "Its columns of categories, from narrow to wide, for items without partners.", repeated=True
    )

    def __post_init__(self) -> None:
        for name in ("level", "name_column", "price_column", "category_column"):
            if getattr(self, name) and not self.catalogue:
                flag = "--" + name.replace("_", "-")
                raise InputError(f"{flag} names a column of the catalogue, so it needs --catalogue")


@dataclass(frozen=True)
class ListSettings(SettingsGroup):
    """What may be recommended. It changes no count and no rule."""

    title: ClassVar[str] = "Recommendations"

    never_recommend: tuple[str, ...] = setting("PATTERN", "Keep these items out of every list.", to_name, repeated=True)
    variety: str | None = setting(
        "COLUMN", "Recommend at most one item for each value of this column of the catalogue, and none of the cart's."
    )


@dataclass(frozen=True)
class MiningSettings(SettingsGroup):
    """What is mined and how: the algorithm, the thresholds, the budgets, the pruning and the measures."""

    title: ClassVar[str] = "Mining"

    algorithm: str = setting("NAME", "auto, apriori, fpgrowth, eclat, incremental, or a plugin's.", default="auto")
    min_support: Fraction | None = setting(
        "SHARE", "The share of baskets that an itemset needs: 0.01, 1% or auto.", parsers.support, default="auto"
    )
    min_count: int | None = setting(
        "N", "The baskets that an itemset needs, in place of a share.", parsers.whole_number(1)
    )
    min_confidence: Fraction = setting("SHARE", "The confidence that a rule needs.", parsers.share, default="0.5")
    min_customers: int | None = setting(
        "N",
        f"The different customers that a rule needs. Default: {DEFAULT_MIN_CUSTOMERS}, where they are known.",
        parsers.whole_number(1),
    )
    max_length: int = setting("N|any", "The most items in an itemset or a rule.", parsers.length, default="any")
    max_consequent: int = setting("N|any", "The most items in a consequent.", parsers.length, default="any")
    max_itemsets: int = setting("N", "The budget of itemsets.", parsers.whole_number(1), default="10000000")
    max_rules: int = setting("N", "The budget of rules before pruning.", parsers.whole_number(1), default="10000000")
    prune: tuple[str, ...] = setting(
        "KINDS",
        "The rules to drop: none, or redundant, insignificant or both.",
        parsers.comma_separated(parsers.choice("none", "redundant", "insignificant")),
        default="none",
        repeated=True,
    )
    measures: tuple[Any, ...] = setting(
        "NAMES",
        "The measures to compute besides support, confidence and lift; or all, or none.",
        parsers.measures,
        default="kulczynski,imbalance_ratio",
        repeated=True,
    )

    def __post_init__(self) -> None:
        if self.min_support is not None and self.min_count is not None:
            raise InputError("give --min-support or --min-count, not both")
        if "none" in self.prune and len(set(self.prune)) > 1:
            raise InputError("--prune: none cannot be combined with another kind")

    def threshold(self, baskets: int) -> int | None:
        """The count that an itemset needs among so many baskets, or None for automatic support."""
        if self.min_support is None:
            return self.min_count
        return max(1, ceil(self.min_support * baskets))


class SideConstraint(NamedTuple):
    """A constraint on the items of one side of a rule."""

    flag: str  # the flag that asked for it
    side: str  # "antecedent" or "consequent"
    patterns: tuple[str, ...]
    must_match: bool  # True if every item of the side must fit, and False if none may


@dataclass(frozen=True)
class Constraints(SettingsGroup):
    """Which rules and itemsets are listed."""

    title: ClassVar[str] = "Filters"

    antecedent: tuple[str, ...] = setting(
        "PATTERN", "Only these items may be in an antecedent.", to_name, repeated=True
    )
    consequent: tuple[str, ...] = setting("PATTERN", "Only these items may be in a consequent.", to_name, repeated=True)
    not_antecedent: tuple[str, ...] = setting("PATTERN", "Keep these out of antecedents.", to_name, repeated=True)
    not_consequent: tuple[str, ...] = setting("PATTERN", "Keep these out of consequents.", to_name, repeated=True)
    item: tuple[str, ...] = setting(
        "PATTERN", "Only rules and itemsets that hold one of these.", to_name, repeated=True
    )
    min_measure: tuple[tuple[str, float], ...] = setting(
        "MEASURE=VALUE", "The least that a measure may be, as in lift=2.", parsers.measure_minimum, repeated=True
    )

    def sides(self) -> list[SideConstraint]:
        """The constraints that were given for the antecedent and the consequent."""
        possible = [
            ("--antecedent", "antecedent", self.antecedent, True),
            ("--not-antecedent", "antecedent", self.not_antecedent, False),
            ("--consequent", "consequent", self.consequent, True),
            ("--not-consequent", "consequent", self.not_consequent, False),
        ]
        return [constraint for constraint in map(SideConstraint._make, possible) if constraint.patterns]

    def patterns(self) -> dict[str, tuple[str, ...]]:
        """All the patterns, by their flag."""
        return {constraint.flag: constraint.patterns for constraint in self.sides()} | {"--item": self.item}


@dataclass(frozen=True)
class OutputSettings(SettingsGroup):
    """Which kind of result is given, in what order and in what format."""

    title: ClassVar[str] = "Output"

    find: str | None = setting(
        "KIND",
        "rules, or the frequent, closed or maximal itemsets.",
        parsers.choice("rules", "frequent", "closed", "maximal"),
    )
    segment: str | None = setting("NAME", "One segment in place of all together.", to_name)
    sort: str | None = setting("MEASURE", "Put the best by this measure, or by count, first.")
    limit: int | None = setting("N", "Give only the first so many.", parsers.whole_number(0))
    output: str = setting(
        "FORMAT", "table, jsonl, csv or parquet.", parsers.choice("table", "jsonl", "csv", "parquet"), default="table"
    )


@dataclass(frozen=True)
class PluginSettings(SettingsGroup):
    """The plugin files that are loaded besides the installed plugins."""

    title: ClassVar[str] = "Plugins"

    plugin: tuple[Path, ...] = setting("FILE.py", "Load the plugins of this file.", parsers.path, repeated=True)


@dataclass(frozen=True)
class ClusterSettings(SettingsGroup):
    """Where the window is kept, if not in the miner's own memory."""

    title: ClassVar[str] = "Cluster"

    cluster: str | None = setting(
        "ADDRESS",
        "Keep the window in shards on the workers of this Dask scheduler, as in tcp://HOST:8786.",
        parsers.scheduler,
    )


@dataclass(frozen=True)
class KafkaSettings(SettingsGroup):
    """The Kafka client, and the options that are handed on to it."""

    title: ClassVar[str] = "Kafka"

    kafka_client: str = choice_setting(
        "kafka-python|confluent", "The library that reads and writes. confluent is faster.", default="kafka-python"
    )
    kafka_option: tuple[tuple[str, str], ...] = setting(
        "NAME=VALUE",
        "An option for that library, such as security_protocol=SASL_SSL. HOST:PORT/NAME=VALUE is for one cluster.",
        parsers.assignment,
        repeated=True,
    )

    def options(self) -> dict[str, str]:
        """The options by name. A client other than the default is among them, so that it reaches the publishers."""
        is_default = self.kafka_client == KafkaSettings.kafka_client
        return dict(self.kafka_option) | ({} if is_default else {CLIENT_OPTION: self.kafka_client})


@dataclass(frozen=True)
class SchemaSettings(SettingsGroup):
    """Where the schemas of a topic's records come from."""

    title: ClassVar[str] = "Schemas"

    schema_registry: str | None = setting("URL", "A schema registry. Each record's framing then picks its decoder.")
    schema_registry_option: tuple[tuple[str, str], ...] = setting(
        "NAME=VALUE",
        "username, password, ssl_cafile, ssl_certfile, ssl_keyfile or ssl_password.",
        parsers.assignment,
        repeated=True,
    )
    schema: Path | None = setting(
        "FILE", "The schema of records without framing: an .avsc, a .proto or a descriptor set.", parsers.path
    )


@dataclass(frozen=True)
class HttpSettings(SettingsGroup):
    """Where a worker serves HTTP, and the token that protects the API and the dashboard."""

    title: ClassVar[str] = "HTTP"

    listen: tuple[str, int] | None = setting(
        "HOST:PORT",
        "Where HTTP is served. Default: 127.0.0.1:8377, or a free port if that is taken.",
        parsers.address(default_host=DEFAULT_ADDRESS[0]),
    )
    token: str | None = setting("SECRET", "What the API and the dashboard ask for. Needed beyond loopback.")


@dataclass(frozen=True)
class ServiceSettings(SettingsGroup):
    """What a worker reads and publishes, how often, and how it goes on after a fault. Durations are milliseconds."""

    title: ClassVar[str] = "Service"

    source: tuple[str, ...] = setting(
        "SOURCE",
        "kafka://HOST:PORT[,HOST:PORT]/TOPIC, a file, a folder, a pattern, or - for standard input.",
        repeated=True,
    )
    role: tuple[str, ...] = setting(
        "ROLES",
        "What this worker does.",
        parsers.comma_separated(parsers.choice(*ROLES)),
        default=",".join(ROLES),
        repeated=True,
    )
    until_end: bool = switch("Read to the source's present end, publish everything, and exit.")
    every: int = setting("DURATION", "How often the rules are refreshed.", parse_duration, default="10s")
    partners_every: int = setting("DURATION", "How often the partners are refreshed.", parse_duration, default="5m")
    max_segments: int = setting(
        "N", "How many of the largest segments get rules.", parsers.whole_number(0), default="500"
    )
    segment_partners: bool = switch("Give each segment its own partners too.")
    publish: tuple[str, ...] = setting(
        "URL", "Also send each snapshot here, as in kafka://HOST:PORT/TOPIC.", repeated=True
    )
    retention: int | None = setting(
        "DURATION", "How much history the store keeps, and the partners use. Default: the longest window.", parse_window
    )
    takeover: int = setting(
        "DURATION", "How long a silent worker keeps its partitions and the lease.", parse_duration, default="10s"
    )
    replace: bool = switch("New content under a known file name takes the place of all the older content.")
    append: bool = switch("New content under a known file name is added to the older content.")
    accept_gap: bool = switch("Go on although Kafka has lost records that were never read.")
    reread_since: Any = setting(
        "TIME", "Read again what was read since then, and add the events that were missed.", parsers.instant
    )
    retry_rejected: bool = switch("Read again from where the latest run of rejected events began.")
    skip_rejected: bool = switch("Go on past a long run of rejected events.")

    def __post_init__(self) -> None:
        if self.retry_rejected and self.skip_rejected:
            raise InputError("give --retry-rejected or --skip-rejected, not both")
        if self.replace and self.append:
            raise InputError("give --replace or --append, not both")
        if not self.role:
            raise InputError(f"--role: name at least one of {', '.join(ROLES)}")
