"""Every setting but those of `fields`, in groups. The defaults are the textbook's; `SHOP` has the service's."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from fractions import Fraction
from math import ceil, isnan
from pathlib import Path
from typing import Any

from streamfim.config.options import assignment, choice, comma_separated, setting, switch, whole_number
from streamfim.core.budget import ANY_LENGTH
from streamfim.core.errors import InputError
from streamfim.core.text import name_matcher, to_name
from streamfim.core.times import FOREVER, format_duration, parse_duration, parse_instant, parse_window

SERVICE_DEFAULTS = {
    "window": "30d",
    "min_confidence": "0.1",
    "max_length": "3",
    "max_consequent": "1",
    "prune": "redundant,insignificant",
    "max_itemsets": "1000000",
    "max_rules": "1000000",
}
ROLES = ("ingest", "mine", "serve")
DEFAULT_ADDRESS = ("127.0.0.1", 8377)


def _share(raw: Any, if_above_one: str = "") -> Fraction:
    text = str(raw).strip()
    if not re.fullmatch(r"(\d*\.?\d+(e-?\d{1,3})?|\d+/0*[1-9]\d*) ?%?", text, re.IGNORECASE):
        raise ValueError(f"{raw!r} is not a share; write it as 0.01 or 1%")
    share = Fraction(text.rstrip("% ")) / (100 if text.endswith("%") else 1)
    if isinstance(raw, float) and float(simple := share.limit_denominator(10**8)) == raw:
        share = simple  # 5 / 7 means five sevenths, not the float just above
    if share > 1:
        raise ValueError(f"{raw} is more than 100%; write a share as 0.01 or 1%{if_above_one}")
    return share


def _support(raw: Any) -> Fraction | None:
    return None if raw == "auto" else _share(raw, ", and a count as --min-count")


def _length(raw: Any) -> int:
    return ANY_LENGTH if raw == "any" else min(whole_number(1)(raw), ANY_LENGTH)


def _minimum(raw: Any) -> tuple[str, float]:
    name, value = assignment(raw)
    with suppress(ValueError):
        if not isnan(float(value)):
            return name.rstrip("> "), float(value)  # lift>=2 says the same
    raise ValueError(f"{value!r} is not a number")


def _path(raw: Any) -> Path:
    return Path(str(raw)).expanduser()  # no shell has seen a value from the settings file


def _measures(raw: Any) -> Any:
    return comma_separated()(raw) if isinstance(raw, str) else raw


def _stream_name(raw: Any) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,100}", str(raw)):
        raise ValueError(f"{raw!r} is not 1 to 100 letters, digits, dots, dashes and underscores")
    return str(raw)


def _address(raw: Any) -> tuple[str, int]:
    host, _, port = str(raw).rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{raw!r} is not HOST:PORT")
    return host.strip("[]") or DEFAULT_ADDRESS[0], int(port)


def _instant(raw: Any) -> Any:
    parse_instant(raw)  # kept as written until the time zone is known
    return raw


@dataclass(frozen=True)
class StoreSettings:
    """Where"""

    store: str = setting("URL|PATH", "A Redis address, or the path of a SQLite file.", default="streamfim.db")
    stream: str = setting("NAME", "The stream's name. One store holds many.", _stream_name, "default")


@dataclass(frozen=True)
class WindowSettings:
    """Time"""

    window: tuple[int, ...] = setting(
        "DURATION", "How far back baskets count; all never expires.", comma_separated(parse_window), "all", True
    )
    slide: int | None = setting(
        "DURATION", "The step by which a window moves. Default: 1h, or less if a window needs it.", parse_duration
    )
    clock: str = setting(
        "event|wall", "Whether windows end at the newest event or now.", choice("event", "wall"), "event"
    )
    from_: Any = setting("TIME", "Leave out events before this time.", _instant)
    to: Any = setting("TIME", "End the windows just before this time.", _instant)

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
        """Longest first."""
        return sorted(set(self.window), reverse=True)

    @property
    def slide_ms(self) -> int:
        steps = (3_600_000, 60_000, 1_000, 1)
        finite = [size for size in self.window if size != FOREVER]
        return self.slide or next(step for step in steps if all(size % step == 0 for size in finite))

    def limits(self, zone: tzinfo) -> tuple[int, int | None]:
        first = -FOREVER if self.from_ is None else parse_instant(self.from_, zone)
        last = None if self.to is None else parse_instant(self.to, zone)
        if last is not None and last <= first:
            raise InputError("--to must be later than --from")
        return first, last


@dataclass(frozen=True)
class BasketSettings:
    """Baskets"""

    ignore_item: tuple[str, ...] = setting(
        "PATTERN", "Leave these items out of every basket; * and ? are wildcards.", to_name, repeated=True
    )
    max_basket_size: int | None = setting("N", "Leave out baskets with more items than this.", whole_number(1))
    catalogue: Path | None = setting("FILE", "A table of SKUs with their names and categories.", _path)
    level: tuple[str, ...] = setting("COLUMN", "Mine by this column of the catalogue.", repeated=True)

    def __post_init__(self) -> None:
        if self.level and not self.catalogue:
            raise InputError("--level names a column of the catalogue, so it needs --catalogue")


@dataclass(frozen=True)
class MiningSettings:
    """Mining"""

    algorithm: str = setting("NAME", "auto, apriori, fpgrowth, eclat, incremental, or a plugin's.", default="auto")
    min_support: Fraction | None = setting(
        "SHARE", "The share of baskets that an itemset needs: 0.01, 1% or auto.", _support, "auto"
    )
    min_count: int | None = setting("N", "The baskets that an itemset needs, in place of a share.", whole_number(1))
    min_confidence: Fraction = setting("SHARE", "The confidence that a rule needs.", _share, "0.5")
    max_length: int = setting("N|any", "The most items in an itemset or a rule.", _length, "any")
    max_consequent: int = setting("N|any", "The most items in a consequent.", _length, "any")
    max_itemsets: int = setting("N", "The budget of itemsets.", whole_number(1), "10000000")
    max_rules: int = setting("N", "The budget of rules before pruning.", whole_number(1), "10000000")
    prune: tuple[str, ...] = setting(
        "KINDS",
        "The rules to drop: none, or redundant, insignificant or both.",
        comma_separated(choice("none", "redundant", "insignificant")),
        "none",
        True,
    )
    measures: tuple[Any, ...] = setting(
        "NAMES",
        "The measures to compute besides support, confidence and lift; or all, or none.",
        _measures,
        "kulczynski,imbalance_ratio",
        True,
    )

    def __post_init__(self) -> None:
        if self.min_support is not None and self.min_count is not None:
            raise InputError("give --min-support or --min-count, not both")
        if "none" in self.prune and len(set(self.prune)) > 1:
            raise InputError("--prune: none cannot be combined with another kind")

    def threshold(self, baskets: int) -> int | None:
        """The count that the user asked for, or None for automatic support."""
        return self.min_count if self.min_support is None else max(1, ceil(self.min_support * baskets))


@dataclass(frozen=True)
class Constraints:
    """Which rules"""

    antecedent: tuple[str, ...] = setting("PATTERN", "Only these items may be in an antecedent.", to_name, None, True)
    consequent: tuple[str, ...] = setting("PATTERN", "Only these items may be in a consequent.", to_name, None, True)
    not_antecedent: tuple[str, ...] = setting("PATTERN", "Keep these out of antecedents.", to_name, None, True)
    not_consequent: tuple[str, ...] = setting("PATTERN", "Keep these out of consequents.", to_name, None, True)
    item: tuple[str, ...] = setting("PATTERN", "Only rules and itemsets that hold one of these.", to_name, None, True)
    min_measure: tuple[tuple[str, float], ...] = setting(
        "MEASURE=VALUE", "The least that a measure may be, as in lift=2.", _minimum, repeated=True
    )

    def sides(self) -> list[tuple[str, str, Callable[[str], bool], bool]]:
        """Each constraint on a side: its flag, the side, its patterns, and whether an item must match them."""
        return [
            (f"--{prefix.replace('_', '-')}{side}", side, name_matcher(patterns), not prefix)
            for side in ("antecedent", "consequent")
            for prefix in ("", "not_")
            if (patterns := getattr(self, prefix + side))
        ]


@dataclass(frozen=True)
class OutputSettings:
    """Reading"""

    find: str | None = setting(
        "KIND", "rules, or the frequent, closed or maximal itemsets.", choice("rules", "frequent", "closed", "maximal")
    )
    segment: str | None = setting("NAME", "One segment in place of all together.", to_name)
    sort: str | None = setting("MEASURE", "Put the best by this measure, or by count, first.")
    limit: int | None = setting("N", "Give only the first so many.", whole_number(0))
    output: str = setting(
        "FORMAT", "table, jsonl, csv or parquet.", choice("table", "jsonl", "csv", "parquet"), "table"
    )


@dataclass(frozen=True)
class PluginSettings:
    """Plugins"""

    plugin: tuple[Path, ...] = setting("FILE.py", "Load the plugins of this file.", _path, repeated=True)


@dataclass(frozen=True)
class KafkaSettings:
    """Kafka"""

    kafka_option: tuple[tuple[str, str], ...] = setting(
        "NAME=VALUE", "An option for kafka-python, such as security_protocol=SASL_SSL.", assignment, repeated=True
    )


@dataclass(frozen=True)
class HttpSettings:
    """HTTP"""

    listen: tuple[str, int] | None = setting(
        "HOST:PORT", "Where HTTP is served. Default: 127.0.0.1:8377, or a free port if that is taken.", _address
    )
    token: str | None = setting("SECRET", "What the API and the dashboard ask for. Needed beyond loopback.")


@dataclass(frozen=True)
class ServiceSettings:
    """Life"""

    source: tuple[str, ...] = setting(
        "SOURCE", "kafka://HOST:PORT[,HOST:PORT]/TOPIC, a file, or - for standard input.", repeated=True
    )
    role: tuple[str, ...] = setting(
        "ROLES", "What this worker does.", comma_separated(choice(*ROLES)), ",".join(ROLES), True
    )
    until_end: bool = switch("Read to the source's present end, publish everything, and exit.")
    every: int = setting("DURATION", "How often the rules are refreshed.", parse_duration, "10s")
    partners_every: int = setting("DURATION", "How often the partners are refreshed.", parse_duration, "5m")
    max_segments: int = setting("N", "How many of the largest segments get rules.", whole_number(0), "500")
    segment_partners: bool = switch("Give each segment its own partners too.")
    publish: tuple[str, ...] = setting(
        "URL", "Also send each snapshot here, as in kafka://HOST:PORT/TOPIC.", repeated=True
    )
    retention: int | None = setting(
        "DURATION", "How much history the store keeps. Default: the longest window.", parse_window
    )
    takeover: int = setting(
        "DURATION", "How long a silent worker keeps its partitions and the lease.", parse_duration, "10s"
    )
    accept_gap: bool = switch("Go on although Kafka has lost records that were never read.")
    retry_rejected: bool = switch("Read again the run of rejected events at which the worker stopped.")
    skip_rejected: bool = switch("Go on past a long run of rejected events.")

    def __post_init__(self) -> None:
        if self.retry_rejected and self.skip_rejected:
            raise InputError("give --retry-rejected or --skip-rejected, not both")
        if not self.role:
            raise InputError(f"--role: name at least one of {', '.join(ROLES)}")
