"""The base class of all rows, and the class of a row that has exactly some fields.

A row type, such as `Rule`, declares the fields that streamfim knows. The rows of one result can have fewer, because
catalogue names are there only with a catalogue, and more, because each chosen measure is a field. `row_class` makes a
subclass with the result's fields as positional arguments, so that columns become rows without a Python call for each.
"""

import re
from functools import cache
from operator import attrgetter
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Union, cast, get_args, get_origin, get_type_hints

import msgspec

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    RowT = TypeVar("RowT", bound="Row", default=Any)
else:
    from typing import TypeVar  # which takes no default before Python 3.13

    RowT = TypeVar("RowT", bound="Row")

_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f]')


class Row(msgspec.Struct, omit_defaults=True, gc=False):
    """One row of a result, with its fields as attributes.

    Rows of one type are equal when their values are, and can be pickled and copied. A field whose default is None is
    optional: JSON leaves it out where it has no value.
    """

    noun: ClassVar[str] = "row"  # what messages call one

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Row) or _declared_type(self) is not _declared_type(other):
            return NotImplemented
        return _values(self) == _values(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class _ResultRow(Row):
    """What the classes made by `row_class` share."""

    _row_type: ClassVar[type[Row]]
    _fields: ClassVar[tuple[str, ...]]

    def __repr__(self) -> str:
        values = ", ".join(f"{field}={getattr(self, field)!r}" for field in self._fields)
        return f"{self._row_type.__name__}({values})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle cannot find the class by its name, so it is made again from its fields.
        values = [getattr(self, field) for field in self._fields]
        return _unpickle, (self._row_type, self._fields, values)


@cache
def row_class(row_type: type[RowT], fields: tuple[str, ...]) -> type[RowT]:
    """Make the subclass of a row type that has exactly these fields.

    It takes their values as positional arguments, in the order of `fields_in_order`. A field that the row type does
    not declare can have any name; `getattr` reads one that is no identifier.
    """
    fields = fields_in_order(row_type, fields)
    slots = [field if _can_be_slot(field) else f"_field_{place}" for place, field in enumerate(fields)]
    renamed = {slot: field for slot, field in zip(slots, fields, strict=True) if slot != field}
    aliases = {field: property(attrgetter(slot)) for slot, field in renamed.items()}
    subclass = msgspec.defstruct(
        row_type.__name__,
        slots,
        bases=(_ResultRow, row_type),
        module=row_type.__module__,
        namespace={**aliases, "_row_type": row_type, "_fields": fields},
        # msgspec refuses a JSON key that needs an escape. The registry takes no such name, so none is published.
        rename={slot: field for slot, field in renamed.items() if not _NEEDS_ESCAPE.search(field)},
    )
    return cast(type[RowT], subclass)


def fields_in_order(row_type: type[Row], fields: tuple[str, ...]) -> tuple[str, ...]:
    """Sort fields as a row has them: the declared ones in the order of their declaration, and then the others."""
    declared = [field for field in row_type.__struct_fields__ if field in fields]
    others = [field for field in fields if field not in declared]
    return (*declared, *others)


@cache
def declared_types(row_type: type[Row]) -> dict[str, type]:
    """Give the type of each declared field's values: `list`, `str`, `int` or `float`."""
    hints = get_type_hints(row_type)
    return {field: _plain_type(hints[field]) for field in row_type.__struct_fields__}


@cache
def optional_fields(row_type: type[Row]) -> frozenset[str]:
    """Name the fields that JSON leaves out where they are None."""
    return frozenset(field.name for field in msgspec.structs.fields(row_type) if field.default is None)


def _plain_type(annotation: Any) -> type:
    """Reduce an annotation such as `list[str] | None` to the class of its values."""
    origin = get_origin(annotation)
    if origin in (Union, UnionType):
        (member,) = (member for member in get_args(annotation) if member is not NoneType)
        return _plain_type(member)
    if origin is Literal:
        return type(get_args(annotation)[0])
    return cast(type, origin or annotation)


def _can_be_slot(field: str) -> bool:
    return field.isidentifier() and not field.startswith("_")


def _declared_type(row: Row) -> type[Row]:
    return row._row_type if isinstance(row, _ResultRow) else type(row)


def _values(row: Row) -> dict[str, Any]:
    """By field, with None for an optional field that the row's result does not have."""
    declared = _declared_type(row).__struct_fields__
    present = row._fields if isinstance(row, _ResultRow) else ()
    return {field: getattr(row, field) for field in (*declared, *present)}


def _unpickle(row_type: type[Row], fields: tuple[str, ...], values: list[Any]) -> Row:
    row: Row = row_class(row_type, fields)(*values)
    return row
