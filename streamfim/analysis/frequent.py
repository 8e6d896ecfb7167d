"""The output of the threshold step."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamfim.core.rows import Itemsets
from streamfim.mining.index import Index, build_index
from streamfim.mining.rules import Rules


@dataclass(eq=False)
class Frequent:
    """The itemsets that reach a threshold.

    Those that a search for the threshold has found are listed by falling count, and come with their rules.
    """

    itemsets: Itemsets
    min_count: int
    raised_from: int | None = None  # the threshold that was asked for, if it was over budget
    rules: Rules | None = None  # the confident ones, in the order of their itemsets
    _index: Index | None = None

    @property
    def index(self) -> Index:
        """The index of the itemsets, which is built once for all the later steps. Raises PluginError."""
        self._index = self._index or build_index(self.itemsets.rows)
        return self._index

    def at(self, min_count: int) -> Self:
        """A search's result at a higher threshold. Nothing is copied, and the itemsets keep their numbers."""
        counts = self.itemsets.counts
        size = len(counts) - int(np.searchsorted(counts[::-1], min_count))
        rules = self.rules and self.rules.take(slice(np.searchsorted(self.rules.both, np.int32(size))))
        index = self._index and self._index.first(size)
        return type(self)(self.itemsets.take(slice(size)), min_count, self.raised_from, rules, index)
