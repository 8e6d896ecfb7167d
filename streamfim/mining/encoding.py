"""From Python's baskets to numbered items."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, count
from typing import Any

import numpy as np

from streamfim.model.errors import InputError
from streamfim.model.rows import Rows
from streamfim.model.text import to_name


def encode(baskets: Iterable[Iterable[Any]]) -> tuple[list[str], Rows]:
    """The distinct names, and the baskets as indexes into them. Blanks are dropped and repeats kept.

    Raises InputError for a value that is no name.
    """
    lists = [list(basket) for basket in baskets]
    numbers: dict[Any, int] = defaultdict(count().__next__)
    try:
        items = np.fromiter(map(numbers.__getitem__, chain.from_iterable(lists)), np.int32)
    except TypeError:
        raise InputError("an item must be text or a number") from None
    names: dict[str, int] = {}
    renumbered = [names.setdefault(name, len(names)) if name else -1 for name in map(to_name, numbers)]
    rows = Rows.from_lengths(np.fromiter(map(len, lists), np.int64), items)
    return list(names), rows.mapped(np.array(renumbered, np.int32))
