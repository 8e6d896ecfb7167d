"""What a plugin author imports."""

from streamfim.config.fields import Fields
from streamfim.core.budget import Budget, OverBudget
from streamfim.core.events import Batch, Records
from streamfim.core.rows import Itemsets, Rows
from streamfim.plugins.hooks import hookimpl
from streamfim.plugins.kinds import Algorithm, Counts, Decoder, Measure, Publisher, Tracker

__all__ = [
    "Algorithm",
    "Batch",
    "Budget",
    "Counts",
    "Decoder",
    "Fields",
    "Itemsets",
    "Measure",
    "OverBudget",
    "Publisher",
    "Records",
    "Rows",
    "Tracker",
    "hookimpl",
]
