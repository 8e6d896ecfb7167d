"""Judging a batch of documents by --where and --cancel-where: which are read, and which cancel their order."""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.events.documents.nodes import Nodes, follow
from streamfim.events.documents.paths import FieldPath
from streamfim.events.values import cell_text

ANY_VALUE = "*"


class FieldFilter(NamedTuple):
    """What a condition asks of one field: that its value is among the accepted ones."""

    path: FieldPath
    accepted: set[str]
    accepts_any: bool = False  # then any value that is not null or empty will do

    def accepts(self, value: object) -> bool:
        """Tell whether a value of the field passes. A list or an object never equals an accepted value."""
        if isinstance(value, tuple | dict):
            return self.accepts_any and bool(value)
        text = cell_text(value)
        return text in self.accepted or (self.accepts_any and text != "")

    def matches(self, documents: Nodes) -> Array:
        """Return a mask of the documents that pass."""
        start = documents.without_defaults() if self.accepts_any else documents
        return follow(start, self.path).column.where(self.accepts)


class Verdicts(NamedTuple):
    """What the conditions make of each document."""

    is_wanted: Array
    is_cancel: Array


class Conditions(NamedTuple):
    """The conditions on fields outside the order lines."""

    where: list[FieldFilter]  # all must match
    cancel_where: list[FieldFilter]  # one match is enough

    @property
    def paths(self) -> list[FieldPath]:
        """The fields that the conditions look at."""
        return [condition.path for condition in (*self.where, *self.cancel_where)]

    def judge(self, documents: Nodes, is_plain_cancel: Array, is_delete: Array) -> Verdicts:
        """Tell which documents are to be read, and which are cancels.

        A cancel or delete is not held to a --where on a field that it lacks, nor on one that makes it a cancel.
        """
        cancels_by_path = {condition.path: condition.matches(documents) for condition in self.cancel_where}
        is_cancel = np.logical_or.reduce([is_plain_cancel, *cancels_by_path.values()])
        takes_back = is_cancel | is_delete
        is_wanted = np.ones(len(documents), bool)
        for condition in self.where:
            passes = condition.matches(documents) | cancels_by_path.get(condition.path, False)
            if (takes_back & ~passes).any():
                passes |= takes_back & follow(documents.without_defaults(), condition.path).is_null()
            is_wanted &= passes
        return Verdicts(is_wanted, is_cancel)
