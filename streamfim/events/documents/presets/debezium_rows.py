"""Making the values of a row in a Debezium change readable, with the help of its schema where there is one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any
from uuid import UUID

from streamfim.core.errors import InputError
from streamfim.core.text import NO_VALUE_WORDS
from streamfim.core.times import SECONDS_BELOW
from streamfim.events.documents.column_types import (
    ASK_DECIMAL_MODE,
    decimal_text,
    in_milliseconds,
    may_be_encoded_decimal,
    scaled_decimal,
)
from streamfim.events.documents.rewriting import Record
from streamfim.events.values import cell_text, is_positive

_DECIMAL_TYPE = "org.apache.kafka.connect.data.Decimal"
_PLAIN_NUMBER = re.compile(r"\+?\d+(?:[eE]\+?\d+)?")


def column_schemas(schema: Record | None) -> dict[str, Record]:
    """Return the schema of each column by its name, from the schema of a change. Without that, there are none."""
    for part in (schema or {}).get("fields") or ():
        if part.get("field") in ("after", "before"):
            return {column.get("field"): column for column in part.get("fields") or ()}
    return {}


def readable_row(row: Record, schemas: dict[str, Record], quantities: Sequence[str], times: Sequence[str]) -> Record:
    """Return a copy of a row with its decimals written out. `quantities` and `times` name the columns read as such.

    Raises InputError for a quantity that could be either base64 or text.
    """
    readable = {name: _decoded(value, schemas.get(name, {})) for name, value in row.items()}
    for name in quantities:
        if name not in schemas and isinstance(row.get(name), str):
            readable[name] = _quantity_of_unknown_type(row[name])
    for name in times:
        is_plain_number = name in schemas and "name" not in schemas[name] and isinstance(row.get(name), int)
        if is_plain_number and row[name] >= SECONDS_BELOW:
            readable[name] = in_milliseconds(row[name]) / 1000  # as seconds, it is not taken for local time
    return readable


def _decoded(value: Any, schema: Record) -> Any:
    if isinstance(value, dict) and (decimal := scaled_decimal(value)) is not None:
        value = decimal
    if isinstance(value, Decimal | UUID):  # as JSON gives it, so that a row is the same line in every format
        return cell_text(value)
    if isinstance(value, dict) and may_be_encoded_decimal(value):
        return decimal_text(value["value"], value["scale"])
    if schema.get("name") == _DECIMAL_TYPE and may_be_encoded_decimal(value):
        return decimal_text(value, int(schema.get("parameters", {}).get("scale", 0)))
    return value


def _quantity_of_unknown_type(text: str) -> str:
    """Decode a quantity that is base64. The scale is unknown, but only the sign matters."""
    if not may_be_encoded_decimal(text) or _PLAIN_NUMBER.fullmatch(text):
        return text
    if text in NO_VALUE_WORDS or _reads_as_quantity(text):
        raise InputError(ASK_DECIMAL_MODE)
    return decimal_text(text, 0)


def _reads_as_quantity(text: str) -> bool:
    with suppress(InputError):
        is_positive(text)
        return True
    return False
