"""The settings that decide a result, checked once, with the plugins that they name."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

from streamfim.analysis.catalogue import columns_named, load_catalogue
from streamfim.analysis.item_names import ItemNames
from streamfim.analysis.measures import choose_measures, rule_columns
from streamfim.analysis.shards.shard import ShardSettings
from streamfim.config.fields import NONE, Fields
from streamfim.config.options import build, options_of
from streamfim.config.settings import (
    DEFAULT_MIN_CUSTOMERS,
    BasketSettings,
    ClusterSettings,
    Constraints,
    ListSettings,
    MiningSettings,
    OutputSettings,
    PluginSettings,
    WindowSettings,
)
from streamfim.core.budget import ANY_LENGTH
from streamfim.core.catalogue import NO_CATALOGUE, Catalogue
from streamfim.core.errors import InputError
from streamfim.core.extras import check_extra
from streamfim.core.limits import MAX_AHEAD_MS
from streamfim.core.patterns import UnmatchedPatterns
from streamfim.core.rows import Array
from streamfim.core.times import FOREVER
from streamfim.mining.pair_sums import LONGEST_LOOKBACK_MS
from streamfim.plugins import ShardedTracker
from streamfim.plugins.guards import naming_failures
from streamfim.plugins.registry import load_registry
from streamfim.window.census import Census
from streamfim.window.item_mapper import ItemMapper

GROUPS = (
    WindowSettings,
    Fields,
    BasketSettings,
    MiningSettings,
    ListSettings,
    Constraints,
    OutputSettings,
    PluginSettings,
)


class MiningConfig:
    """Everything that the steps of an analysis need besides the baskets.

    `raw` holds settings by name, as a user would write them; a bad one raises InputError. With `raises_threshold`,
    a result that is over budget is mined at a higher threshold, as the service needs, and not refused.
    """

    def __init__(self, raw: Mapping[str, Any], raises_threshold: bool = False) -> None:
        self.windows = build(WindowSettings, raw)
        self.fields = build(Fields, raw)
        self.mining = build(MiningSettings, raw)
        self.constraints = build(Constraints, raw)
        self.output = build(OutputSettings, raw)
        self.registry = load_registry(build(PluginSettings, raw).plugin)
        self.lists = build(ListSettings, raw)
        self.raises_threshold = raises_threshold
        self._basket_settings = build(BasketSettings, raw)
        self.use_catalogue(self.load_catalogue())
        needed = [self.output.sort, *(name for name, _ in self.constraints.min_measure)]
        self.measures = choose_measures(self.mining.measures, filter(None, needed), self.registry.measures)
        self.algorithm = self.registry.algorithms[self.mining.algorithm]
        self.cluster = build(ClusterSettings, raw).cluster

        # The textbook answer knows no customers, so `mine` looks for them only when a setting speaks of them.
        is_named = self.fields.customer_field not in (None, NONE) or "customers" in needed
        wants_customers = raises_threshold or is_named or "insignificant" in self.mining.prune
        self.min_customers = self.mining.min_customers or DEFAULT_MIN_CUSTOMERS * wants_customers
        if not self.min_customers:
            self.fields = replace(self.fields, customer_field=NONE)

    def load_catalogue(self) -> Catalogue:
        """Read the catalogue as it now is. Raises InputError."""
        return load_catalogue(self._basket_settings, self.fields)

    def use_catalogue(self, catalogue: Catalogue) -> None:
        """Take this catalogue from now on. Raises InputError, and changes nothing, if it does not fit the settings."""
        if self.lists.variety and not catalogue:
            raise InputError("--variety names a column of the catalogue, so it needs --catalogue")
        self.variety = next(iter(columns_named(catalogue, filter(None, [self.lists.variety]))), None)
        self.catalogue = catalogue
        self.item_mapper = ItemMapper(self._basket_settings, catalogue)
        self.item_names = ItemNames(self.item_mapper)
        self.unmatched = UnmatchedPatterns(self.patterns(), catalogue)

    def patterns(self) -> dict[str, tuple[str, ...]]:
        """All the patterns of items, by their flag."""
        own = {"--ignore-item": self._basket_settings.ignore_item, "--never-recommend": self.lists.never_recommend}
        return own | self.constraints.patterns()

    def shard_settings(self, compare: bool = False, retention: int = 0) -> ShardSettings:
        """The settings of a shard. With `compare` and several windows, it also holds the period BEFORE.

        Of a `retention` beyond the longest window, it holds as much as the partners use.
        """
        item_mapper = self.item_mapper if self.item_mapper.changes_items else self._mapper_without_catalogue()
        return ShardSettings(self.windows, self.fields.timezone, item_mapper, compare, self.lookback(retention))

    def lookback(self, retention: int, window: int | None = None) -> int:
        """How far back the partners look, in milliseconds, if this is the longest window."""
        return max(window or self.windows.sizes[0], min(retention, LONGEST_LOOKBACK_MS))

    def _mapper_without_catalogue(self) -> ItemMapper:
        return ItemMapper(self._basket_settings, NO_CATALOGUE)

    def check_ids(self, window: Census) -> None:
        """Raise InputError if a window's ids seem to start again each day, unless they are to be trusted."""
        if not self.fields.trust_ids:
            window.refuse_reused_ids()

    def check_cluster(self) -> None:
        """Raise InputError if --cluster is given, and cannot be used. Only a process that mines needs to ask."""
        if not self.cluster:
            return
        check_extra("dask", "--cluster")
        name = self.algorithm.name
        with naming_failures(f"the algorithm {name}"):
            works_in_shards = isinstance(self.algorithm.tracker(), ShardedTracker)
        if not works_in_shards:
            raise InputError(
                f"--cluster: the algorithm {name} needs all the baskets in one process, so it cannot work in shards. "
                "Leave out --algorithm, or choose apriori or incremental"
            )

    @property
    def is_bounded(self) -> bool:
        """Whether the settings leave out any times."""
        return bool(self.windows.sizes[0] != FOREVER or self.windows.from_ or self.windows.to)

    def present_for_file(self, now: int) -> int:
        """The time up to which a file's events count. The whole input includes local times that are ahead of UTC."""
        return now if self.is_bounded else now + MAX_AHEAD_MS

    def score(self, both: Array, antecedent: Array, consequent: Array, baskets: int) -> dict[str, Array]:
        """The columns of some rules: their four counts, and each measure."""
        return rule_columns(self.measures, both, antecedent, consequent, baskets)

    def in_force(self) -> dict[str, Any]:
        """The settings that shape the rules, as JSON holds them."""
        settings = {}
        for group in (self.mining, self.item_mapper.settings, self.lists, self.constraints):
            for option in options_of(type(group)):
                settings[option.name] = _as_json(getattr(group, option.name))
        settings["measures"] = [measure.name for measure in self.measures]
        settings["min_measure"] = [f"{name}={least:g}" for name, least in self.constraints.min_measure]
        if self.mining.min_count is None and self.mining.min_support is None:
            settings["min_support"] = "auto"
        return {name: value for name, value in settings.items() if value not in (None, [])}


def _as_json(value: object) -> object:
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, Fraction):
        return float(value)
    if value == ANY_LENGTH:
        return "any"
    return value if isinstance(value, int | None) else str(value)
