"""Telling a path that a record does not have, as with a misspelt flag, from one that leads to null or to no line."""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.events.documents.nodes import Nodes, follow, sums_by_list
from streamfim.events.documents.paths import EACH, FieldPath, alternatives


class _Ends(NamedTuple):
    """For each node, the number of a path's branches, and of those that end at a missing key."""

    branches: Array
    absent: Array


def lacks_path(documents: Nodes, path: FieldPath) -> Array:
    """Return a mask of the documents in which a key of the path is absent, from the record or from all its lines."""
    ends = [_ends(documents, alternative) for alternative in alternatives(path)]
    branches, absent = np.sum(ends, axis=0)
    is_lacking: Array = (absent > 0) & (absent == branches)
    return is_lacking


def _ends(nodes: Nodes, path: FieldPath) -> _Ends:
    """Count the ends of a plain path. An empty list has no branch, and neither has a null in a list."""
    if EACH not in path:
        return _Ends(np.ones(len(nodes), np.int64), follow(nodes, path).is_absent().astype(np.int64))
    first_each = path.index(EACH)
    lists = follow(nodes, path[:first_each])
    elements, lengths = lists.elements()
    inner = _ends(elements, path[first_each + 1 :])
    return _Ends(
        branches=sums_by_list(inner.branches * ~elements.is_null(), lengths) + lists.is_null(),
        absent=sums_by_list(inner.absent, lengths) + lists.is_absent(),
    )
