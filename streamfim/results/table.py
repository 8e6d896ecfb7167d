"""Itemsets, rules or changes in columns, and the choosing and sorting that `mine` and the readers share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import numpy as np

from streamfim.config.settings import Constraints
from streamfim.core.errors import InputError
from streamfim.core.rows import Array, Rows
from streamfim.core.text import counted, name_matcher
from streamfim.results.listing import LIST_FIELDS, NAME_FIELDS, TEXT_FIELDS, Columns, Listing, Record


@dataclass(frozen=True)
class Table:
    noun: str
    items: Array  # object: the item that each number in `sides` stands for
    sides: Mapping[str, Rows]  # "items", or "antecedent" and "consequent"
    columns: Mapping[str, Array]  # NaN is undefined
    labels: Array | None = None  # like `items`: the catalogue's names
    rising: Collection[str] = ()  # the columns in which lower is better
    notes: Sequence[str] = field(default=())

    @classmethod
    def of_records(cls, noun: str, fields: Sequence[str], records: Sequence[Record], **rest: Any) -> Self:
        """From rows as JSON holds them."""
        numbers: dict[str, int] = {}
        labels: dict[str, str] = {}
        sides = {}
        columns = {}
        for name in fields:
            values = [record[name] for record in records]
            if name in NAME_FIELDS:
                flat = [numbers.setdefault(item, len(numbers)) for item in chain.from_iterable(values)]
                sides[name] = Rows.from_lengths(np.fromiter(map(len, values), int), np.array(flat, np.int32))
                if NAME_FIELDS[name] in fields:
                    names = chain.from_iterable(record[NAME_FIELDS[name]] for record in records)
                    labels.update(zip(chain.from_iterable(values), names, strict=True))
            elif name not in LIST_FIELDS:
                is_count = name == "baskets" or name.endswith("count")
                columns[name] = np.array(values, object if name in TEXT_FIELDS else int if is_count else float)
        has_labels = any(name in fields for name in NAME_FIELDS.values())
        labelled = np.array([labels[item] for item in numbers], object) if has_labels else None
        return cls(noun, np.array(list(numbers), object), sides, columns, labelled, **rest)

    def __len__(self) -> int:
        return next(iter(self.sides.values())).size

    @property
    def fields(self) -> list[str]:
        labelled = [] if self.labels is None else [NAME_FIELDS[side] for side in self.sides]
        return [*self.sides, *labelled, *self.columns]

    def take(self, which: Array | slice) -> "Table":
        sides = {name: rows.take(which) for name, rows in self.sides.items()}
        return replace(self, sides=sides, columns={name: values[which] for name, values in self.columns.items()})

    def where(self, constraints: Constraints, search: str = "") -> "Table":
        """The rows that meet the constraints. With `search`, each of its words is part of some item."""
        table = self
        for flag, side, matches, wanted in constraints.sides():
            if side in self.sides:
                hits = table._hits(matches, [side])
                table = table._keep(hits == table.sides[side].lengths if wanted else hits == 0, flag)
        if constraints.item:
            table = table._keep(table._hits(name_matcher(constraints.item), self.sides) > 0, "--item")
        for word in search.casefold().split():
            hits = table._hits(lambda name: word in name.casefold(), self.sides)  # noqa: B023
            table = table._keep(hits > 0, "the search")
        for measure, least in constraints.min_measure:
            if "antecedent" in self.sides or measure in self.columns:
                table = table._keep(table._column(measure) >= least, f"--min-measure {measure}={least:g}")
        return table

    def sorted_by(self, measure: str | None, reverse: bool = False) -> "Table":
        """The best first, or with `reverse` the worst. Undefined values come last, and ties stay as they are."""
        if measure is None:
            return self.take(slice(None, None, -1)) if reverse else self
        values = self._column(measure)
        return self.take(np.argsort(values if (measure in self.rising) != reverse else -values, kind="stable"))

    def listing(self) -> Listing:
        return Listing(self.noun, self.fields, len(self), self.fetch, notes=self.notes)

    def fetch(self, start: int, stop: int) -> Columns:
        part = self.take(slice(start, stop))
        columns: Columns = {side: rows.lists(self.items) for side, rows in part.sides.items()}
        if self.labels is not None:
            columns |= {NAME_FIELDS[side]: rows.lists(self.labels) for side, rows in part.sides.items()}
        for name, values in part.columns.items():
            undefined = values != values
            columns[name] = (np.where(undefined, None, values) if undefined.any() else values).tolist()  # type: ignore[call-overload]
        return columns

    def _column(self, measure: str) -> Array:
        if measure not in self.columns or measure in TEXT_FIELDS:
            known = ", ".join(name for name in self.columns if name not in TEXT_FIELDS)
            raise InputError(f"these {self.noun}s have no {measure!r}, only {known}; --measures adds to rules")
        return self.columns[measure]

    def _hits(self, matches: Callable[[str], bool], sides: Collection[str]) -> Array:
        """For each row, how many of its items on these sides match, by their own name or the catalogue's."""
        matching = np.fromiter(map(matches, self.items), bool)
        if self.labels is not None:
            matching |= np.fromiter(map(matches, self.labels), bool)
        hits: Array = np.sum([self.sides[side].sums(matching[self.sides[side].flat()]) for side in sides], axis=0)
        return hits

    def _keep(self, keep: Array, reason: str) -> "Table":
        if len(self) and not keep.any():
            return replace(
                self.take(keep), notes=[*self.notes, f"{reason} left none of {counted(len(self), self.noun)}."]
            )
        return self.take(keep)
