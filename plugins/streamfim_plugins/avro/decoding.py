"""Building the decoder for one Avro schema: by columns where that is possible, and else record by record."""

from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import Any

import fastavro

from streamfim.plugins import Decode, Fields, Schema, column_decoder, document_decoder
from streamfim_plugins.avro.columns import ColumnParser, NoColumnsError
from streamfim_plugins.avro.schemas import AvroType, connect_schema, parse_schema

_UNPARSABLE = "not Avro of its schema"


def build(fields: Fields, schema: Schema) -> Decode:
    """Return the function that decodes this schema's records. Raises InputError if the schema is malformed."""
    avro_type = parse_schema(schema)
    parse = partial(_parse_record, fastavro.parse_schema(avro_type))
    if fields.preset == "debezium":  # that preset takes whole records, each with its schema as in JSON
        described = {"schema": connect_schema(avro_type)}
        return document_decoder(lambda payload: parse(payload) | described, _UNPARSABLE)(fields)
    with suppress(NoColumnsError):
        return column_decoder(ColumnParser(avro_type), _UNPARSABLE)(fields)
    return document_decoder(parse, _UNPARSABLE)(fields)


def _parse_record(avro_type: AvroType, payload: bytes) -> Any:
    stream = BytesIO(payload)
    record = fastavro.schemaless_reader(stream, avro_type)
    if stream.read(1):
        raise ValueError("the record is longer than its schema says")
    return record
