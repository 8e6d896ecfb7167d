"""Reading an Avro schema, with those that it refers to, into one that stands alone."""

import json
from typing import Any

import fastavro

from streamfim.plugins import InputError, Schema

AvroType = Any  # a name, a list for a union, or a dict

_CONNECT_TIMESTAMP = "org.apache.kafka.connect.data.Timestamp"


def parse_schema(schema: Schema) -> AvroType:
    """Return the schema with each named type defined where it is first used. Raises InputError."""
    definitions: dict[str, Any] = {}
    try:
        for part in (*schema.references, schema):
            parsed = fastavro.parse_schema(json.loads(part.content), definitions, _write_hint=False)
        return _standing_alone(parsed, definitions, set())
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        fastavro.schema.SchemaParseException,
    ) as error:
        is_unknown_type = isinstance(error, fastavro.schema.UnknownType)
        raise InputError(f"it is no Avro schema: {'it lacks the type ' if is_unknown_type else ''}{error}") from None


def _standing_alone(avro_type: AvroType, definitions: dict[str, Any], defined: set[str]) -> AvroType:
    if isinstance(avro_type, list):
        return [_standing_alone(branch, definitions, defined) for branch in avro_type]
    if isinstance(avro_type, str):
        if avro_type not in definitions or avro_type in defined:
            return avro_type
        avro_type = definitions[avro_type]
    result = dict(avro_type)
    if "name" in result:
        if result["name"] in defined:
            return result["name"]
        defined.add(result["name"])
    if "fields" in result:
        result["fields"] = [
            {"name": field["name"], "type": _standing_alone(field["type"], definitions, defined)}
            for field in result["fields"]
        ]
    for key in result.keys() & {"items", "values"}:
        result[key] = _standing_alone(result[key], definitions, defined)
    if result["type"] == "array" and _takes_no_bytes(result["items"], definitions):
        result["items"] = "long"  # an empty array reads the same, and a few bytes cannot stand for a billion nulls
    if result.get("connect.name") == _CONNECT_TIMESTAMP:
        result.pop("logicalType", None)  # it has no zone, whatever it claims; JSON has the bare number too
    if result.get("logicalType") == "uuid" and result["type"] == "string":
        del result["logicalType"]  # it is text already, and a malformed one should not cost its record
    return result


def _takes_no_bytes(avro_type: AvroType, definitions: dict[str, Any]) -> bool:
    if isinstance(avro_type, str):
        avro_type = definitions.get(avro_type, {"type": avro_type})
    if isinstance(avro_type, list):
        return False
    if "fields" in avro_type:
        return all(_takes_no_bytes(field["type"], definitions) for field in avro_type["fields"])
    return bool(avro_type["type"] == "null" or avro_type.get("size") == 0)


def connect_schema(envelope: AvroType) -> dict[str, Any] | None:
    """Say which columns of a Debezium change have a type of their own, in the form of the schema that JSON has."""
    for part in envelope.get("fields", ()) if isinstance(envelope, dict) else ():
        row = without_null(part["type"])
        if part["name"] in ("before", "after") and isinstance(row, dict):
            return {"fields": [{"field": part["name"], "fields": list(map(_connect_column, row.get("fields", ())))}]}
    return None


def _connect_column(field: dict[str, Any]) -> dict[str, Any]:
    column_type = without_null(field["type"])
    has_name = isinstance(column_type, dict) and "connect.name" in column_type
    return {"field": field["name"], **({"name": column_type["connect.name"]} if has_name else {})}


def without_null(avro_type: AvroType) -> AvroType:
    """Return the other branch of a union of null and one type. Any other type stays as it is."""
    if isinstance(avro_type, list) and len(avro_type) == 2 and "null" in avro_type:
        return avro_type[1 - avro_type.index("null")]
    return avro_type
