"""What each column of a table is for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from streamfim.config.fields import NONE, Fields
from streamfim.core.errors import InputError
from streamfim.events.tables.headers import find_column
from streamfim.events.values import accepted_values

Flag = tuple[str, str]


@dataclass
class Plan:
    """Columns are given by index. A table without a header has an empty one."""

    header: Sequence[str]
    layout: str = "baskets"
    item: int | None = None  # None where all the columns with no other use hold items
    ids: list[int] = field(default_factory=list)
    times: list[int] = field(default_factory=list)
    segment: int | None = None
    quantity: int | None = None
    where: dict[int, set[str]] = field(default_factory=dict)
    ignored: list[int] = field(default_factory=list)  # by the user's wish
    unused: set[int] = field(default_factory=set)
    item_separator: str | None = None

    @property
    def taken(self) -> set[int]:
        single = {self.item, self.segment, self.quantity}
        several = {*self.ids, *self.times, *self.where, *self.ignored, *self.unused}
        return several | {one for one in single if one is not None}

    @property
    def free(self) -> list[int]:
        taken = self.taken
        return [index for index in range(len(self.header)) if index not in taken]

    def label(self, index: int) -> str:
        return self.header[index] if index < len(self.header) and self.header[index] else str(index + 1)

    def flags(self) -> Iterator[Flag]:
        yield "--layout", self.layout
        roles: dict[str, Sequence[int | None]] = {
            "id": self.ids,
            "items": [self.item],
            "quantity": [self.quantity],
            "time": self.times,
            "segment": [self.segment],
        }
        for role, indexes in roles.items():
            yield from ((f"--{role}-field", self.label(index)) for index in indexes if index is not None)
        yield from (("--ignore-column", self.label(index)) for index in self.ignored)
        if self.item_separator:
            yield "--item-separator", self.item_separator


def plan_from_flags(header: Sequence[str], fields: Fields) -> Plan:
    def columns(flag: str, *names: str | None) -> list[int]:
        return [find_column(flag, name, header) for name in names if name and name != NONE]

    if len(fields.time_field) > 2:
        raise InputError("--time-field: give one field, or a date and then a time of day")
    where = accepted_values(fields.where)
    return Plan(
        header,
        item=next(iter(columns("--items-field", fields.items_field)), None),
        ids=columns("--id-field", *fields.id_field),
        times=columns("--time-field", *fields.time_field),
        segment=next(iter(columns("--segment-field", fields.segment_field)), None),
        quantity=next(iter(columns("--quantity-field", fields.quantity_field)), None),
        where={find_column("--where", name, header): values for name, values in where.items()},
        ignored=columns("--ignore-column", *fields.ignore_column),
    )


def named_fields(fields: Fields) -> list[str]:
    names = [*fields.id_field, fields.items_field, *fields.time_field, fields.segment_field, fields.quantity_field]
    return [name for name in (*names, *dict(fields.where), *fields.ignore_column) if name and name != NONE]
