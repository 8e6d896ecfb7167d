"""Choosing the measures that the settings ask for, and computing them from the counts of rules."""

from collections.abc import Iterable, Sequence

import numpy as np

from streamfim.core.errors import InputError, PluginError
from streamfim.core.rows import Array
from streamfim.plugins import Counts, Measure
from streamfim.plugins.registry import Offers
from streamfim.results.row_types import kind_of

COUNT_FIELDS = ("count", "antecedent_count", "consequent_count", "baskets")
_ALWAYS = ("support", "confidence", "lift")


def choose_measures(wanted: Iterable[object], needed: Iterable[str], offers: Offers[Measure]) -> list[Measure]:
    """The measures of every rule, in the order of their columns. Raises InputError for an unknown one.

    `wanted` holds names, "all", "none", Measures and plain functions. `needed` are the names that rules are sorted or
    filtered by.
    """
    chosen: dict[str, Measure] = {}
    for wish in (*_ALWAYS, *wanted):
        if not isinstance(wish, str):
            measure = _as_measure(wish)
            if measure.name in chosen or kind_of(measure.name) is not float:
                raise InputError(f"measures: the name {measure.name!r} is taken; name the function otherwise")
            chosen[measure.name] = measure
        elif wish == "all":
            chosen |= offers.objects
        elif wish != "none":
            chosen[wish] = offers[wish]
    for name in needed:
        if name not in (*chosen, *COUNT_FIELDS, "customers") and (name != "value" or name in offers.objects):
            chosen[name] = offers[name]
    return list(chosen.values())


def _as_measure(wish: object) -> Measure:
    if isinstance(wish, Measure):
        return wish
    if not callable(wish):
        raise InputError(f"--measures: {wish!r} is neither a name nor a function")
    name = getattr(wish, "__name__", "measure").replace("<lambda>", "measure")
    return Measure(name, wish)


def rule_columns(
    measures: Sequence[Measure], both: Array, antecedent: Array, consequent: Array, baskets: int
) -> dict[str, Array]:
    """The columns of some rules: their four counts, and each measure. Raises PluginError if a measure fails."""
    counts = (both, antecedent, consequent, np.full(len(both), baskets))
    columns = dict(zip(COUNT_FIELDS, counts, strict=True))
    float_counts = np.array(counts, np.float64)
    float_counts.flags.writeable = False  # all the measures share them
    floats = Counts(*float_counts)
    with np.errstate(all="ignore"):
        for measure in measures:
            try:
                values = np.asarray(measure.compute(floats), np.float64)
                columns[measure.name] = values if values.shape == both.shape else np.broadcast_to(values, len(both))
            except Exception as error:
                raise PluginError(f"the measure {measure.name} failed: {type(error).__name__}: {error}") from error
    return columns
