"""Writes the rows of Arrow data as JSON, so that nested rows are read by the same decoder as their JSON form."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from streamfim.core.garbage import collector_paused
from streamfim.events.columns import Column
from streamfim.events.values import cell_text

_MAX_JSON_INTEGER = 2**63


@collector_paused()
def json_rows(record_batch: Any) -> list[bytes]:
    """Return a JSON object for each row. A time becomes ISO 8601 text, and a decimal keeps all its digits."""
    return list(map(msgspec.json.encode, _values(record_batch.to_struct_array())))


def _values(array: Any) -> list[Any]:
    """Turn an array into Python values, a whole field at a time."""
    import pyarrow as pa

    if isinstance(array, pa.ExtensionArray) and pa.types.is_nested(array.storage.type):
        array = array.storage
    if pa.types.is_struct(array.type):
        return _objects(array)
    if pa.types.is_map(array.type):
        entries = array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
        return list(map(_map_as_object, _lists(entries)))
    if pa.types.is_nested(array.type):
        return _lists(array)
    column = Column.of_arrow(array)
    scalars: list[Any] = column.cells(map(_json_scalar, column.values)).tolist()
    return scalars


def _objects(array: Any) -> list[dict[str, Any] | None]:
    names = [field.name for field in array.type]
    rows = zip(*map(_values, array.flatten()), strict=True)
    objects = [dict(zip(names, row, strict=True)) for row in rows]
    is_present = array.is_valid().to_pylist()
    return [each if present else None for each, present in zip(objects, is_present, strict=True)]


def _lists(array: Any) -> list[list[Any] | None]:
    elements: Iterator[Any] = iter(_values(array.flatten()))
    lengths = array.value_lengths().to_pylist()
    return [None if length is None else list(islice(elements, length)) for length in lengths]


def _map_as_object(entries: list[dict[str, Any]] | None) -> dict[str, Any] | None:
    if entries is None:
        return None
    return {cell_text(key): value for key, value in map(dict.values, entries)}


def _json_scalar(value: object) -> object:
    """Return a value that msgspec writes as the name that it has in a table."""
    if isinstance(value, Decimal) and value == value.to_integral_value() and abs(value) < _MAX_JSON_INTEGER:
        return int(value)
    if isinstance(value, Decimal | timedelta):  # as a JSON number, such a decimal would be rounded to a float
        return cell_text(value)
    if isinstance(value, np.floating):
        return float(str(value))
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):  # other bytes are written in base64
            return value.decode()
    return value
