"""One place in each document of a batch, and following a field path from there."""

from abc import ABC, abstractmethod
from functools import cached_property, reduce
from itertools import compress, repeat
from operator import attrgetter, iadd, is_
from typing import Any

import numpy as np
from msgspec import UNSET, UnsetType

from streamfim.core.rows import Array
from streamfim.events.columns import Column
from streamfim.events.documents.paths import EACH, NOT_SET, FieldPath, FirstOf, attribute_name
from streamfim.mining.encoding import distinct_values

_BLANKS = (None, "", NOT_SET)
_WORTH_A_KERNEL = 500  # cells


class Nodes(ABC):
    """One node for each of some documents or order lines. A node is an object, a list, a single value, or null.

    A step that leads nowhere gives a null. That null is *absent* if a key was missing, as with a misspelt flag.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def field(self, key: str) -> "Nodes":
        """Step into a key of each object."""

    @abstractmethod
    def element(self, index: int) -> "Nodes":
        """Step into one element of each list."""

    @abstractmethod
    def elements(self) -> tuple["Nodes", Array]:
        """Return all the lists' elements, and how many each list has. A single value is a list of one."""

    @abstractmethod
    def is_null(self) -> Array:
        """Return a mask of the nulls, absent or not."""

    @abstractmethod
    def is_absent(self) -> Array:
        """Return a mask of the nulls that stand for a missing key."""

    @abstractmethod
    def values(self) -> list[Any]:
        """Return each node as a Python value. The list must not be changed."""

    @property
    @abstractmethod
    def column(self) -> Column:
        """The values, with each distinct one made only once."""

    def microseconds(self) -> Array | None:
        """Return Unix times, with NO_TIME for a null, if the format itself says that the nodes are instants."""
        return None

    def without_defaults(self) -> "Nodes":
        """Return the nodes with null for each 0 and false, here and below, if the format writes those for no value."""
        return self


class ObjectNodes(Nodes):
    """Nodes that are Python objects. Each object is a struct of `document_type`, and UNSET is an absent null."""

    def __init__(self, cells: list[Any]) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return len(self._cells)

    def field(self, key: str) -> Nodes:
        """Step into a key of each object."""
        return ObjectNodes(self._attributes(key))

    def _attributes(self, key: str) -> list[Any]:
        name = attribute_name(key)
        try:
            return list(map(attrgetter(name), self._cells))
        except AttributeError:  # a null stays the kind of null that it is
            return [getattr(cell, name, cell) for cell in self._cells]

    def element(self, index: int) -> Nodes:
        """Step into one element of each list."""
        return ObjectNodes([_element(cell, index) for cell in self._cells])

    def elements(self) -> tuple[Nodes, Array]:
        """Return all the lists' elements, and how many each list has."""
        lists = self._cells if self._types == {list} else list(map(_as_list, self._cells))
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        return ObjectNodes(reduce(iadd, lists, [])), lengths  # several times faster than `chain`

    def is_null(self) -> Array:
        """Return a mask of the nulls."""
        return self._is(None) | self._is(UNSET)

    def is_absent(self) -> Array:
        """Return a mask of the absent nulls."""
        return self._is(UNSET)

    def values(self) -> list[Any]:
        """Return the objects, with None for every null."""
        if UnsetType not in self._types:
            return self._cells
        if len(self._types) == 1:
            return [None] * len(self)
        return [None if cell is UNSET else cell for cell in self._cells]

    @cached_property
    def column(self) -> Column:
        """The values, with each distinct one made only once."""
        if len(self) >= _WORTH_A_KERNEL and (distinct := distinct_values(self._cells)):
            return Column(*distinct)
        values = self.values()
        if len(self) >= _WORTH_A_KERNEL and values is not self._cells and (distinct := distinct_values(values)):
            return Column(*distinct)
        if bool not in self._types:
            return Column.of(values)
        return _column_with_booleans(values)

    @cached_property
    def _types(self) -> set[type]:
        return set(map(type, self._cells))

    def _is(self, null: object) -> Array:
        if type(null) not in self._types:
            return np.zeros(len(self), bool)
        return np.array([cell is null for cell in self._cells], bool)


def _element(cell: Any, index: int) -> Any:
    if not isinstance(cell, list):
        return cell
    return cell[index] if index < len(cell) else None


def _as_list(cell: Any) -> list[Any]:
    if isinstance(cell, list | tuple | set | frozenset):
        return list(cell)
    return [] if cell is None or cell is UNSET else [cell]


def _column_with_booleans(values: list[Any]) -> Column:
    """Keep booleans as they are. `Column.of` would write them as text, and they would then pass for names."""
    is_boolean = np.fromiter(map(is_, map(type, values), repeat(bool)), bool, len(values))
    others = Column.of(list(compress(values, (~is_boolean).tolist())))
    codes = np.empty(len(values), np.int64)
    codes[is_boolean] = np.fromiter(compress(values, is_boolean.tolist()), bool)
    codes[~is_boolean] = others.codes + 2
    return Column([False, True, *others.values], codes).without_unused_values()


def follow(nodes: Nodes, path: FieldPath | None) -> Nodes:
    """Follow a path that has no `[]`. With no path, every node is null."""
    if path is None:
        return ObjectNodes([None] * len(nodes))
    for step in path:
        if isinstance(step, int):
            nodes = nodes.element(step)
        elif isinstance(step, FirstOf):
            nodes = _first_of(nodes, step)
        else:
            nodes = nodes.field(str(step))
    return nodes


def _first_of(nodes: Nodes, alternatives: FirstOf) -> Nodes:
    found = follow(nodes, alternatives.paths[0])
    for path in alternatives.paths[1:]:
        is_blank = found.column.where(_BLANKS.__contains__)
        if not is_blank.any():
            break
        fallbacks = follow(nodes, path)
        if is_blank.all():
            found = fallbacks
            continue
        choices = zip(is_blank.tolist(), found.values(), fallbacks.values(), strict=True)
        found = ObjectNodes([fallback if blank else value for blank, value, fallback in choices])
    return found


def flatten(lists: Nodes, rest: FieldPath) -> tuple[Nodes, Array]:
    """Follow `rest` from every element of every list. Return all that it reaches, and how many came from each list."""
    elements, lengths = lists.elements()
    if EACH not in rest:
        return follow(elements, rest), lengths
    next_each = rest.index(EACH)
    reached, inner_lengths = flatten(follow(elements, rest[:next_each]), rest[next_each + 1 :])
    return reached, sums_by_list(inner_lengths, lengths)


def sums_by_list(numbers: Array, lengths: Array) -> Array:
    """Add up the numbers of each list's elements."""
    running_total = np.concatenate([[0], np.cumsum(numbers)])
    ends = np.cumsum(lengths)
    sums: Array = running_total[ends] - running_total[ends - lengths]
    return sums
