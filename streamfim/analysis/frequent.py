"""The output of the threshold step."""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Itemsets
from streamfim.mining.rules import Rules


class Frequent(NamedTuple):
    """The itemsets that reach a threshold."""

    itemsets: Itemsets
    min_count: int
    raised_from: int | None = None  # the threshold that was asked for, if it was over budget
    rules: Rules | None = None  # their confident rules, where the search for the threshold had to derive them

    def raised_to(self, min_count: int) -> "Frequent":
        """What is left at a higher threshold."""
        keep = self.itemsets.counts >= min_count
        rules = self.rules
        if rules is not None:
            new_numbers = np.cumsum(keep, dtype=np.int32) - 1
            rules = Rules(*(new_numbers[numbers] for numbers in rules.take(keep[rules.both])))
        return Frequent(self.itemsets.take(keep), min_count, self.raised_from, rules)
