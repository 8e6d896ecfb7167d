"""The settings that decide a result, checked once, with the plugins that they name."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from streamfim.config.fields import Fields
from streamfim.config.options import build, options_of
from streamfim.config.settings import (
    BasketSettings,
    Constraints,
    MiningSettings,
    OutputSettings,
    PluginSettings,
    WindowSettings,
)
from streamfim.core.budget import ANY_LENGTH
from streamfim.core.errors import InputError, PluginError
from streamfim.core.rows import Array
from streamfim.plugins import Counts, Measure
from streamfim.plugins.registry import load_registry
from streamfim.window.item_mapper import ItemMapper

GROUPS = (WindowSettings, Fields, BasketSettings, MiningSettings, Constraints, OutputSettings, PluginSettings)
COUNT_FIELDS = ("count", "antecedent_count", "consequent_count", "baskets")
_ALWAYS = ("support", "confidence", "lift")


class MiningConfig:
    """With `climbs`, a result that is over budget is mined at a higher threshold, and not refused."""

    def __init__(self, raw: Mapping[str, Any], climbs: bool = False) -> None:
        self.windows = build(WindowSettings, raw)
        self.fields = build(Fields, raw)
        self.mining = build(MiningSettings, raw)
        self.constraints = build(Constraints, raw)
        self.reading = build(OutputSettings, raw)
        self.registry = load_registry(build(PluginSettings, raw).plugin)
        self.item_mapper = ItemMapper(build(BasketSettings, raw), self.fields)
        self.climbs = climbs
        self.measures = self._choose_measures()
        self.algorithm = self.registry.algorithms[self.mining.algorithm]
        self.trusts_algorithm = self.registry.algorithms.is_built_in(self.algorithm.name)

    def _choose_measures(self) -> list[Measure]:
        shelf = self.registry.measures
        chosen = dict[str, Measure]()
        needed = [self.reading.sort, *(name for name, _ in self.constraints.min_measure)]
        for wish in (*_ALWAYS, *self.mining.measures):
            if wish == "all":
                chosen |= shelf.objects
            elif isinstance(wish, str):
                chosen |= {} if wish == "none" else {wish: shelf[wish]}
            elif isinstance(wish, Measure) or callable(wish):
                name = getattr(wish, "__name__", "measure").replace("<lambda>", "measure")
                measure = wish if isinstance(wish, Measure) else Measure(name, wish)
                if measure.name in (*chosen, *COUNT_FIELDS, "antecedent", "consequent"):
                    raise InputError(f"measures: the name {measure.name!r} is taken; name the function otherwise")
                chosen[measure.name] = measure
            else:
                raise InputError(f"--measures: {wish!r} is neither a name nor a function")
        chosen |= {name: shelf[name] for name in needed if name and name not in (*chosen, *COUNT_FIELDS)}
        return list(chosen.values())

    def score(self, both: Array, antecedent: Array, consequent: Array, baskets: int) -> dict[str, Array]:
        """The columns of rules: their four counts, and each measure."""
        counts = (both, antecedent, consequent, np.full(len(both), baskets))
        columns = dict(zip(COUNT_FIELDS, counts, strict=True))
        floats = Counts(*np.array(counts, np.float64))
        for array in floats:
            array.flags.writeable = False
        for measure in self.measures:
            try:
                with np.errstate(all="ignore"):
                    values = np.asarray(measure.compute(floats), np.float64)
                columns[measure.name] = np.broadcast_to(values, len(both))
            except Exception as error:
                raise PluginError(f"the measure {measure.name} failed: {type(error).__name__}: {error}") from error
        return columns

    def in_force(self) -> dict[str, Any]:
        """The settings that shape the rules, as JSON holds them."""
        settings = {
            option.name: _plain(getattr(group, option.name))
            for group in (self.mining, self.item_mapper.settings, self.constraints)
            for option in options_of(type(group))
        }
        settings["measures"] = [measure.name for measure in self.measures]
        settings["min_measure"] = [f"{name}={least:g}" for name, least in self.constraints.min_measure]
        if self.mining.min_count is None and self.mining.min_support is None:
            settings["min_support"] = "auto"
        return {name: value for name, value in settings.items() if value not in (None, [])}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, Fraction):
        return float(value)
    return "any" if value == ANY_LENGTH else value if isinstance(value, int | None) else str(value)
