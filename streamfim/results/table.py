"""Itemsets, rules or changes in arrays, and the filtering and sorting that `mine` and the readers share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Generic, Self

import numpy as np

from streamfim.config.settings import Constraints
from streamfim.core.catalogue import Catalogue
from streamfim.core.errors import InputError
from streamfim.core.patterns import ItemPatterns
from streamfim.core.rows import Array, Rows
from streamfim.core.text import counted
from streamfim.results.columns import Column, NameLists
from streamfim.results.listing import Listing
from streamfim.results.row import RowT
from streamfim.results.row_types import NAME_FIELDS, TEXT_FIELDS
from streamfim.results.search import name_tests

_HOW_TO_GET = {
    "value": "rules get it from a --catalogue with prices",
    "customers": "rules get it from --customer-field",
}


@dataclass(frozen=True)
class Table(Generic[RowT]):
    """Rows as NumPy arrays, with numbers in place of item names. Each method leaves the table as it is."""

    row_type: type[RowT]
    items: Array  # of objects: the item that each number in `sides` stands for
    sides: Mapping[str, Rows]  # "items", or "antecedent" and "consequent"
    columns: Mapping[str, Array]  # NaN is undefined
    labels: Array | None = None  # like `items`: the catalogue's names
    rising: Collection[str] = ()  # the columns in which lower is better
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return next(iter(self.sides.values())).size

    @property
    def noun(self) -> str:
        """What messages call one row."""
        return self.row_type.noun

    @property
    def fields(self) -> list[str]:
        """The fields of a row, in order: the sides, their catalogue names if there are any, and the columns."""
        name_fields = [] if self.labels is None else [NAME_FIELDS[side] for side in self.sides]
        return [*self.sides, *name_fields, *self.columns]

    def take(self, which: Array | slice) -> Self:
        """Select rows by their places, by a mask or by a slice."""
        sides = {side: rows.take(which) for side, rows in self.sides.items()}
        columns = {name: values[which] for name, values in self.columns.items()}
        return replace(self, sides=sides, columns=columns)

    def where(self, constraints: Constraints, catalogue: Catalogue, search: str = "") -> Self:
        """Keep the rows that meet the constraints, and whose items have what `search` looks for.

        If a filter leaves no row, a note names it. Raises InputError for a minimum of a measure that rules lack.
        """
        table = self
        for flag, side, patterns, must_match in constraints.sides():
            if side in self.sides:
                matching = table._count_fitting(ItemPatterns(patterns, catalogue), [side])
                wanted = table.sides[side].lengths if must_match else 0
                table = table._filter(matching == wanted, flag)
        if constraints.item:
            matching = table._count_fitting(ItemPatterns(constraints.item, catalogue), self.sides)
            table = table._filter(matching > 0, "--item")
        for test in name_tests(search, chain(self.items, () if self.labels is None else self.labels)):
            matching = table._count_matching(test, test, self.sides)
            table = table._filter(matching > 0, "the search")
        for measure, least in constraints.min_measure:
            # Itemsets pass over a minimum that is meant for the rules of the same result.
            if "antecedent" in self.sides or measure in self.columns:
                table = table._filter(table._measure(measure) >= least, f"--min-measure {measure}={least:g}")
        return table

    def sorted_by(self, measure: str | None, reverse: bool = False) -> Self:
        """Put the best rows by a measure first, or with `reverse` the worst.

        Undefined values come last, and ties keep their order. Without a measure the present order counts as best first.
        Raises InputError for a measure that the rows lack.
        """
        if measure is None:
            return self.take(slice(None, None, -1)) if reverse else self
        values = self._measure(measure)
        is_ascending = (measure in self.rising) != reverse
        return self.take(np.argsort(values if is_ascending else -values, kind="stable"))

    def listing(self) -> Listing[RowT]:
        """Wrap the table for users to read. No row is made until one is read."""
        return Listing(self.row_type, self.fields, len(self), self.fetch, notes=self.notes)

    def fetch(self, start: int, stop: int) -> dict[str, Column]:
        """Give a range of rows as a column for each field. It copies nothing."""
        part = self.take(slice(start, stop))
        columns: dict[str, Column] = {side: NameLists(rows, self.items) for side, rows in part.sides.items()}
        if self.labels is not None:
            columns |= {NAME_FIELDS[side]: NameLists(rows, self.labels) for side, rows in part.sides.items()}
        return {**columns, **part.columns}

    def _measure(self, name: str) -> Array:
        if name not in self.columns or name in TEXT_FIELDS:
            known = ", ".join(column for column in self.columns if column not in TEXT_FIELDS)
            advice = _HOW_TO_GET.get(name, "--measures adds to rules")
            raise InputError(f"these {self.noun}s have no {name!r}, only {known}; {advice}")
        return self.columns[name]

    def _count_fitting(self, patterns: ItemPatterns, sides: Collection[str]) -> Array:
        return self._count_matching(patterns, patterns.fits, sides)

    def _count_matching(
        self, by_item: Callable[[str], bool], by_name: Callable[[str], bool], sides: Collection[str]
    ) -> Array:
        """For each row, how many of its items on these sides match, by their own name or the catalogue's."""
        is_match = np.fromiter(map(by_item, self.items), bool)
        if self.labels is not None:
            is_match |= np.fromiter(map(by_name, self.labels), bool)
        by_side = [self.sides[side].sums(is_match[self.sides[side].flat()]) for side in sides]
        counts: Array = np.sum(by_side, axis=0)
        return counts

    def _filter(self, keep: Array, filter_name: str) -> Self:
        """Keep the rows of a mask, and add a note if that takes the last of them."""
        kept = self.take(keep)
        if len(self) and not len(kept):
            note = f"{filter_name} left none of {counted(len(self), self.noun)}."
            return replace(kept, notes=[*self.notes, note])
        return kept
