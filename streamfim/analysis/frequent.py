"""The output of the threshold step."""

from typing import NamedTuple

from streamfim.core.rows import Itemsets
from streamfim.mining.rules import Rules


class Frequent(NamedTuple):
    """The itemsets that reach a threshold."""

    itemsets: Itemsets
    min_count: int
    raised_from: int | None = None  # the threshold that was asked for, if it was over budget
    rules: Rules | None = None  # their confident rules, where the search for the threshold had to derive them
