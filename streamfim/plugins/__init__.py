"""What a plugin author imports."""

from streamfim.model.events import Batch, Records
from streamfim.model.fields import Fields
from streamfim.model.rows import Itemsets, Rows
from streamfim.model.tasks import Budget, OverBudget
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
