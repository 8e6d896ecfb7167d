"""Nodes that are an Arrow array, as Avro, Protobuf, Parquet and frames give them."""

from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamfim.core.events import NO_TIME
from streamfim.core.rows import Array
from streamfim.events.columns import Column
from streamfim.events.documents.column_types import scaled_decimal
from streamfim.events.documents.nodes import Nodes
from streamfim.events.values import cell_text

_CALENDAR_DAYS = (-719_161, 2_932_895)  # since 1970; Python has a date for these in every zone
_UNITS_A_DAY = {"s": 86_400, "ms": 86_400_000, "us": 86_400_000_000}


class ArrowNodes(Nodes):
    """An array, with a mask of its absent nulls. With `has_defaults`, a 0 or false may stand for no value."""

    def __init__(
        self, array: Any, has_defaults: bool = False, hides_defaults: bool = False, is_absent: Array | None = None
    ) -> None:
        array = _plain(array)
        if hides_defaults and _is_number_or_boolean(array.type):
            array = pc.if_else(array.cast(pa.bool_()), array, None)
        self._array = array
        self._has_defaults = has_defaults
        self._hides_defaults = hides_defaults
        self._is_absent = np.zeros(len(array), bool) if is_absent is None else is_absent

    def __len__(self) -> int:
        return len(self._array)

    def field(self, key: str) -> Nodes:
        """Step into a key of each struct or map."""
        data_type = self._array.type
        if pa.types.is_struct(data_type) and key in data_type.names:
            return self._below(pc.struct_field(self._array, [data_type.names.index(key)]), self._is_absent)
        if not pa.types.is_map(data_type):
            return self._nowhere()
        entries, lengths = _flattened(self._array)
        keys, values = entries.flatten()
        matches = np.flatnonzero(Column.of_arrow(keys).where_text(key.__eq__))
        positions = np.full(len(self), -1)
        positions[np.repeat(np.arange(len(self)), lengths)[matches]] = matches
        return self._below(_take(values, positions), self._is_absent | ((positions < 0) & ~self.is_null()))

    def element(self, index: int) -> Nodes:
        """Step into one element of each list."""
        if not _is_list(self._array.type):
            return self._nowhere()
        elements, lengths = _flattened(self._array)
        positions = np.where(index < lengths, np.cumsum(lengths) - lengths + index, -1)
        return self._below(_take(elements, positions), self._is_absent)

    def elements(self) -> tuple[Nodes, Array]:
        """Return all the lists' elements, and how many each list has."""
        if not _is_list(self._array.type):
            return self._below(self._array.drop_null()), (~self.is_null()).astype(np.int64)
        elements, lengths = _flattened(self._array)
        return self._below(elements), lengths

    def is_null(self) -> Array:
        """Return a mask of the nulls."""
        if self._array.null_count in (0, len(self)):
            return np.full(len(self), self._array.null_count > 0)
        return _numbers(self._array.is_null().cast(pa.uint8())).astype(bool)

    def is_absent(self) -> Array:
        """Return a mask of the absent nulls."""
        return self._is_absent

    def values(self) -> list[Any]:
        """Return each node as a Python value."""
        return python_values(self._array)

    @cached_property
    def column(self) -> Column:
        """The values, with each distinct one made only once."""
        if pa.types.is_nested(self._array.type) or self._array.null_count == len(self):
            return Column.of(self.values())
        return Column.of_arrow(_within_calendar(self._array))

    def microseconds(self) -> Array | None:
        """Return the Unix times of timestamps that have a zone."""
        if not pa.types.is_timestamp(self._array.type) or self._array.type.tz is None:
            return None
        instants = _within_calendar(self._array).cast(pa.timestamp("us", "UTC"), safe=False)
        return _numbers(instants.view(pa.int64()).fill_null(NO_TIME))

    def without_defaults(self) -> Nodes:
        """Return the nodes with null for each 0 and false that may stand for no value."""
        return ArrowNodes(self._array, self._has_defaults, self._has_defaults, self._is_absent)

    def _below(self, array: Any, is_absent: Array | None = None) -> Nodes:
        return ArrowNodes(array, self._has_defaults, self._hides_defaults, is_absent)

    def _nowhere(self) -> Nodes:
        return self._below(pa.nulls(len(self)), self._is_absent | ~self.is_null())


def python_values(array: Any) -> list[Any]:
    """Turn an array into Python values, a whole field at a time. A struct and a map both become a dict."""
    array = _plain(array)
    if array.null_count == len(array):
        return [None] * len(array)
    if pa.types.is_struct(array.type):
        return _objects(array)
    if pa.types.is_map(array.type):
        return [entries and dict(map(_entry, entries)) for entries in _lists(array)]
    if _is_list(array.type):
        return _lists(array)
    if pa.types.is_string(array.type) or pa.types.is_integer(array.type):
        return list(array.to_pylist())
    column = Column.of_arrow(_within_calendar(array))
    return list(column.cells(column.values))


def _objects(array: Any) -> list[Any]:
    names = array.type.names
    rows = zip(*map(python_values, array.flatten()), strict=True) if names else [()] * len(array)
    objects = (dict(zip(names, row, strict=True)) for row in rows)
    is_present = array.is_valid().to_pylist()
    return [_object(each) if present else None for each, present in zip(objects, is_present, strict=True)]


def _object(fields: dict[str, Any]) -> dict[str, Any] | Decimal:
    decimal = scaled_decimal(fields)
    return fields if decimal is None else decimal


def _entry(entry: dict[str, Any]) -> tuple[str, Any]:
    key, value = entry.values()
    return cell_text(key), value


def _lists(array: Any) -> list[Any]:
    elements, lengths = _flattened(array)
    remaining = iter(python_values(elements))
    lists = (list(islice(remaining, length)) for length in lengths.tolist())
    return [each if present else None for each, present in zip(lists, array.is_valid().to_pylist(), strict=True)]


def _flattened(lists: Any) -> tuple[Any, Array]:
    if pa.types.is_map(lists.type):
        lists = lists.cast(pa.list_(pa.struct([lists.type.key_field, lists.type.item_field])))
    return lists.flatten(), _numbers(lists.value_lengths().cast(pa.int64()).fill_null(0))


def _take(array: Any, positions: Array) -> Any:
    """Take elements by position, and a null where that is negative."""
    return array.take(pa.array(positions, mask=positions < 0))


def _plain(array: Any) -> Any:
    """Take off what only says how an array is stored."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if isinstance(array, pa.ExtensionArray) and pa.types.is_nested(array.storage.type):
        return array.storage
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _within_calendar(array: Any) -> Any:
    """Move the dates that Python cannot hold to the ends of its calendar, so that they cost only their own record."""
    if pa.types.is_date32(array.type):
        numbers = array.view(pa.int32())
        units_a_day = 1
    elif pa.types.is_timestamp(array.type) and array.type.unit in _UNITS_A_DAY:
        numbers = array.view(pa.int64())
        units_a_day = _UNITS_A_DAY[array.type.unit]
    else:
        return array
    earliest, latest = (pa.scalar(days * units_a_day, numbers.type) for days in _CALENDAR_DAYS)
    numbers = pc.max_element_wise(numbers, earliest, skip_nulls=False)
    return pc.min_element_wise(numbers, latest, skip_nulls=False).view(array.type)


def _is_list(data_type: Any) -> bool:
    return hasattr(data_type, "value_field")


def _is_number_or_boolean(data_type: Any) -> bool:
    return bool(pa.types.is_integer(data_type) or pa.types.is_floating(data_type) or pa.types.is_boolean(data_type))


def _numbers(array: Any) -> Array:
    """`to_numpy` would import pandas, which takes longer than reading most files."""
    return np.from_dlpack(array)
