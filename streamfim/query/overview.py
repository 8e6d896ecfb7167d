"""Choosing few enough rules to draw, which cover the same parts of a plot of support against confidence as all do."""

import numpy as np

from streamfim.core.rows import Array
from streamfim.results.row_types import PlottedRule, Rule
from streamfim.results.table import Table

_FINEST_GRID = 1024  # cells along each axis


def plotted_rules(rules: Table[Rule], most: int) -> Table[PlottedRule]:
    """Choose at most `most` rules, in their present order, each with its `position` among all of them."""
    positions = np.arange(len(rules)) if len(rules) <= most else _first_in_each_cell(rules, most)
    chosen = rules.take(positions)
    columns = {name: values for name, values in chosen.columns.items() if name in PlottedRule.__struct_fields__}
    columns["position"] = positions
    return Table(PlottedRule, chosen.items, chosen.sides, columns, chosen.labels, chosen.rising, chosen.notes)


def _first_in_each_cell(rules: Table[Rule], most: int) -> Array:
    """Lay ever coarser grids over the plot, until at most `most` cells hold a rule. Give the first rule of each."""
    x = _scaled_to_unit(np.log(rules.columns["support"]))
    y = _scaled_to_unit(rules.columns["confidence"])
    no_rule = len(rules)
    grid = _FINEST_GRID
    while True:
        cells = _grid_place(x, grid) * grid + _grid_place(y, grid)
        first_rules = np.full(grid * grid, no_rule)
        np.minimum.at(first_rules, cells, np.arange(len(rules)))
        positions = np.sort(first_rules[first_rules != no_rule])
        if len(positions) <= most:
            return positions
        grid = grid * 3 // 4


def _scaled_to_unit(values: Array) -> Array:
    """Scale values so that the lowest is 0 and the highest 1."""
    scaled: Array = (values - values.min()) / (np.ptp(values) or 1)
    return scaled


def _grid_place(coordinates: Array, grid: int) -> Array:
    """For coordinates from 0 to 1, the number of the cell along that axis."""
    places: Array = np.minimum((coordinates * grid).astype(np.int64), grid - 1)
    return places
