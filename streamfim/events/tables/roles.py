"""Describes what each column of a table is for, and converts between that description and the flags."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from streamfim.config.fields import NONE, Fields
from streamfim.core.errors import InputError
from streamfim.events.tables.headers import find_column, quote_names
from streamfim.events.values import accepted_values

_WHITE_SPACE_NAMES = {"\t": "tab", " ": "space"}


class Flag(NamedTuple):
    """A command-line flag with its value, for telling the user how an input was read."""

    name: str
    value: str  # "" for a switch


def as_command_line(flags: Iterable[Flag]) -> str:
    """Write flags as a shell takes them."""
    words = []
    for flag in flags:
        words += [
            flag.name,
            *filter(None, [flag.value and shlex.quote(_WHITE_SPACE_NAMES.get(flag.value, flag.value))]),
        ]
    return " ".join(words)


@dataclass
class ColumnRoles:
    """A table's layout and the role of each of its columns, which is all that is needed to read its rows.

    Columns are given by their index, from 0.
    """

    header: Sequence[str]  # empty if the table has none
    layout: str = "baskets"
    item: int | None = None  # None where all the columns with no other role hold items
    ids: list[int] = field(default_factory=list)  # several are joined into one id
    times: list[int] = field(default_factory=list)  # an instant, or a date and then a time of day
    segment: int | None = None
    customer: int | None = None
    quantity: int | None = None
    version: int | None = None
    line: int | None = None
    where: dict[int, set[str]] = field(default_factory=dict)  # the values that `--where` accepts in a column
    cancel_where: dict[int, set[str]] = field(default_factory=dict)  # the same for `--cancel-where`
    ignored: list[int] = field(default_factory=list)  # named by `--ignore-column`
    not_items: set[int] = field(default_factory=set)  # inferred to hold something else, such as a row number
    item_separator: str | None = None
    has_counts: bool = False  # each item follows its quantity, as in "2× Tea"
    fillers: re.Pattern[str] | None = None  # cells among a row's items that are none, such as padding
    fills_down: bool = False  # an order's later lines leave its id or its time blank
    date_order: str | None = None  # where the kind of export tells it

    @property
    def corrections(self) -> set[int]:
        """The columns that say what a row replaces or cancels."""
        return {index for index in (self.version, self.line, *self.cancel_where) if index is not None}

    @property
    def assigned(self) -> set[int]:
        """The columns that have a role, or that are left out."""
        columns = {*self.ids, *self.times, *self.where, *self.corrections, *self.ignored, *self.not_items}
        columns.update(index for index in (self.item, self.segment, self.customer, self.quantity) if index is not None)
        return columns

    @property
    def unassigned(self) -> list[int]:
        """The header's other columns, from left to right."""
        assigned = self.assigned
        return [index for index in range(len(self.header)) if index not in assigned]

    def column_name(self, index: int) -> str:
        """Return what a flag or a message calls a column: its name, or else its number counted from 1."""
        if index < len(self.header) and self.header[index]:
            return self.header[index]
        return str(index + 1)

    def flags(self) -> Iterator[Flag]:
        """Yield the flags that ask for this layout and these columns."""
        yield Flag("--layout", self.layout)
        columns_by_flag: dict[str, Sequence[int | None]] = {
            "--id-field": self.ids,
            "--items-field": [self.item],
            "--quantity-field": [self.quantity],
            "--time-field": self.times,
            "--segment-field": [self.segment],
            "--customer-field": [self.customer],
            "--version-field": [self.version],
            "--line-field": [self.line],
            "--ignore-column": self.ignored,
        }
        for flag, indexes in columns_by_flag.items():
            for index in indexes:
                if index is not None:
                    yield Flag(flag, self.column_name(index))
        for flag, conditions in (("--where", self.where), ("--cancel-where", self.cancel_where)):
            for index, values in conditions.items():
                for value in sorted(values):
                    yield Flag(flag, f"{self.column_name(index)}={value}")
        if self.fills_down:
            yield Flag("--fill-down", "")
        if self.item_separator:
            yield Flag("--item-separator", self.item_separator)


def roles_from_flags(header: Sequence[str], fields: Fields) -> ColumnRoles:
    """Give roles to the columns that the flags name, and to no others.

    Raises InputError if a flag names a column that the table does not have, and for a preset.
    """

    def find_one(flag: str, name: str | None) -> int | None:
        return find_column(flag, name, header) if name and name != NONE else None

    def find_each(flag: str, names: Sequence[str]) -> list[int]:
        return [find_column(flag, name, header) for name in names if name and name != NONE]

    def find_conditions(flag: str, conditions: Sequence[tuple[str, str]]) -> dict[int, set[str]]:
        values_by_column: dict[int, set[str]] = {}
        for name, values in accepted_values(conditions).items():
            values_by_column.setdefault(find_column(flag, name, header), set()).update(values)
        return values_by_column

    if fields.preset:
        raise InputError(
            f"--preset {fields.preset} reads that source's nested records, and this is a flat table; leave the preset "
            "out, and name any column that is not recognised with --id-field, --items-field and the other field flags"
        )
    if len(fields.time_field) > 2:
        raise InputError("--time-field: give one field, or a date and then a time of day")
    return ColumnRoles(
        header,
        item=find_one("--items-field", fields.items_field),
        ids=find_each("--id-field", fields.id_field),
        times=find_each("--time-field", fields.time_field),
        segment=find_one("--segment-field", fields.segment_field),
        customer=find_one("--customer-field", fields.customer_field),
        quantity=find_one("--quantity-field", fields.quantity_field),
        version=find_one("--version-field", fields.version_field),
        line=find_one("--line-field", fields.line_field),
        where=find_conditions("--where", fields.where),
        cancel_where=find_conditions("--cancel-where", fields.cancel_where),
        ignored=find_each("--ignore-column", fields.ignore_column),
        fills_down=fields.fill_down,
    )


def columns_named_by_flags(fields: Fields) -> list[str]:
    """List every column name or number that the flags mention."""
    condition_columns = [name for name, _ in (*fields.where, *fields.cancel_where)]
    names = [
        *fields.id_field,
        fields.items_field,
        *fields.time_field,
        fields.segment_field,
        fields.customer_field,
        fields.quantity_field,
        fields.version_field,
        fields.line_field,
        *condition_columns,
        *fields.ignore_column,
    ]
    return [name for name in names if name and name != NONE]


def columns_hint(roles: ColumnRoles) -> str:
    """Return the end of a message that asks the user to name a column."""
    if roles.header:
        return f" (the columns are {quote_names(roles.header)})"
    return " with a column's number"
