"""Reading a batch of Avro records into Arrow columns with pyruhvro.

It knows no bytes and few logical types, does not check text, and passes over whatever follows a record. So it is given
a schema of plain types with a marker at its end, and the rest is done here.
"""

import json
import struct
from collections.abc import Callable
from itertools import count, repeat
from operator import add
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyruhvro

from streamfim_plugins.avro.schemas import AvroType, without_null

_END = 0.7310585786300049  # any number that a record is unlikely to hold
_END_BYTES = struct.pack("<d", _END)
_MOST_TYPES = 10_000  # once each named type is written out wherever it is used
_PLAIN_TYPES = ("null", "boolean", "int", "long", "float", "double", "string")
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
_TEMPORAL_TYPES = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.duration("ms"),
    ("long", "time-micros"): pa.duration("us"),
    **{("long", f"timestamp-{name}"): pa.timestamp(unit, "UTC") for name, unit in _UNITS.items()},
    **{("long", f"local-timestamp-{name}"): pa.timestamp(unit) for name, unit in _UNITS.items()},
}


class NoColumnsError(Exception):
    """The schema has a part that pyruhvro cannot read, or that no Arrow array holds well."""


class _Plan(NamedTuple):
    """The type that pyruhvro is given, and what is then done to its array."""

    plain_type: AvroType
    finish: Callable[[Any], Any] = lambda array: array


class ColumnParser:
    """Parses the records of one schema. Building it raises NoColumnsError."""

    def __init__(self, schema: AvroType) -> None:
        self._definitions: dict[str, Any] = {}
        self._numbers = count()
        if not isinstance(schema, dict) or schema["type"] != "record":
            raise NoColumnsError
        plan = self._plan(schema, ())
        fields = [{"name": "value", "type": plan.plain_type}, {"name": "end", "type": "double"}]
        self._plain_schema = json.dumps({"type": "record", "name": "marked", "fields": fields})
        self._finish = plan.finish

    def __call__(self, payloads: list[bytes]) -> pa.RecordBatch:
        """Return a row for each payload. Raises ValueError if any is malformed."""
        marked = list(map(add, payloads, repeat(_END_BYTES)))
        values, ends = pyruhvro.deserialize_array(marked, self._plain_schema).columns
        if not pc.all(pc.equal(ends, _END)).as_py():
            raise ValueError("a record is longer or shorter than its schema says")
        rows = self._finish(values)
        rows.validate(full=True)
        return pa.RecordBatch.from_struct_array(rows)

    def _plan(self, avro_type: AvroType, enclosing: tuple[str, ...]) -> _Plan:
        number = next(self._numbers)
        if isinstance(avro_type, str):
            avro_type = self._definitions.get(avro_type, {"type": avro_type})
        if isinstance(avro_type, list):
            return self._nullable_plan(avro_type, enclosing)
        if number > _MOST_TYPES or avro_type.get("name") in enclosing:
            raise NoColumnsError
        if "name" in avro_type:
            self._definitions[avro_type["name"]] = avro_type

        kind = avro_type["type"]
        if temporal_type := _TEMPORAL_TYPES.get((kind, avro_type.get("logicalType"))):
            whole_numbers = pa.int32() if temporal_type == pa.date32() else pa.int64()
            return _Plan(kind, lambda numbers: numbers.cast(whole_numbers).view(temporal_type))
        if kind in _PLAIN_TYPES:
            return _Plan(kind)
        if kind == "bytes":
            is_decimal = avro_type.get("logicalType") == "decimal"
            return _Plan("string", _as_decimals(avro_type.get("scale", 0)) if is_decimal else _as_bytes)
        if kind == "enum":
            return _Plan({"type": "enum", "name": f"enum{number}", "symbols": avro_type["symbols"]})
        if kind == "array":
            element = self._plan(avro_type["items"], enclosing)
            return _Plan({"type": "array", "items": element.plain_type}, lambda lists: _lists(lists, element))
        if kind == "map":
            value = self._plan(avro_type["values"], enclosing)
            return _Plan({"type": "map", "values": value.plain_type}, lambda maps: _maps(maps, value))
        if kind == "record" and avro_type["fields"]:
            within = (*enclosing, avro_type["name"])
            plans = {field["name"]: self._plan(field["type"], within) for field in avro_type["fields"]}
            fields = [{"name": f"field{index}", "type": plan.plain_type} for index, plan in enumerate(plans.values())]
            record = {"type": "record", "name": f"record{number}", "fields": fields}
            return _Plan(record, lambda structs: _structs(structs, plans))
        raise NoColumnsError

    def _nullable_plan(self, union: list[AvroType], enclosing: tuple[str, ...]) -> _Plan:
        branch = without_null(union)
        if branch is union:
            raise NoColumnsError
        plan = self._plan(branch, enclosing)
        return plan._replace(plain_type=["null" if each == "null" else plan.plain_type for each in union])


def _as_bytes(texts: Any) -> Any:
    return texts.view(pa.binary())


def _as_decimals(scale: int) -> Callable[[Any], Any]:
    """streamfim reads bytes beside a scale as a decimal, and only where a path leads to them."""

    def finish(texts: Any) -> Any:
        scales = pa.repeat(scale, len(texts))
        return pa.StructArray.from_arrays([_as_bytes(texts), scales], ["value", "scale"], mask=texts.is_null())

    return finish


def _structs(structs: Any, plans: dict[str, _Plan]) -> Any:
    fields = [plan.finish(structs.field(index)) for index, plan in enumerate(plans.values())]
    return pa.StructArray.from_arrays(fields, list(plans), mask=_nulls(structs))


def _lists(lists: Any, element: _Plan) -> Any:
    return pa.ListArray.from_arrays(lists.offsets, element.finish(lists.values), mask=_nulls(lists))


def _maps(maps: Any, value: _Plan) -> Any:
    return pa.MapArray.from_arrays(maps.offsets, maps.keys, value.finish(maps.items), mask=_nulls(maps))


def _nulls(array: Any) -> Any:
    return array.is_null() if array.null_count else None
