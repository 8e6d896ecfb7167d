"""Few enough rules to draw, spread over a plot of support against confidence as all of them are."""

from dataclasses import replace

import numpy as np

from streamfim.core.rows import Array
from streamfim.results.row_types import PlottedRule
from streamfim.results.table import Table

_PLOTTED = ("count", "support", "confidence", "lift")
_FINEST = 1024  # cells along each axis


def thinned(rules: Table, most: int) -> Table:
    """The first rule in each cell of the finest grid that gives at most so many, each with its `position`."""
    kept = np.arange(len(rules))
    if len(rules) > most:
        across = _from_0_to_1(np.log(rules.columns["support"]))
        up = _from_0_to_1(rules.columns["confidence"])
        cells = _FINEST
        while len(kept) > most:
            cell = _cell(across, cells) * cells + _cell(up, cells)
            first = np.full(cells * cells, len(rules))
            np.minimum.at(first, cell, np.arange(len(rules)))
            kept = np.sort(first[first < len(rules)])
            cells = cells * 3 // 4
    rules = rules.take(kept)
    return replace(
        rules, row_type=PlottedRule, columns={name: rules.columns[name] for name in _PLOTTED} | {"position": kept}
    )


def _from_0_to_1(values: Array) -> Array:
    scaled: Array = (values - values.min()) / (np.ptp(values) or 1)
    return scaled


def _cell(shares: Array, cells: int) -> Array:
    found: Array = np.minimum((shares * cells).astype(np.int64), cells - 1)
    return found
