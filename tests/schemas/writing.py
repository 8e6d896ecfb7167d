"""Writing records in Avro and Protobuf, and decoding them as a topic's reader does."""

import io
import json
from importlib.resources import files
from pathlib import Path

import fastavro
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.type import date_pb2
from grpc_tools import protoc

from streamfim.config.options import build
from streamfim.config.settings import SchemaSettings
from streamfim.core.events import NO_TIME, Records
from streamfim.ingest.schemas.decoding import topic_decoder
from streamfim.plugins.registry import load_registry
from tests.events.reading import Outcome, fields

STRINGS = {"type": "array", "items": "string"}
PLAIN_PROTO = 'syntax = "proto3"; package shop; message Order { string id = 1; repeated string items = 2; }'


def record(name, /, **types):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": type} for key, type in types.items()]}


def optional(type):
    return ["null", type]


def array(type):
    return {"type": "array", "items": type}


def logical(type, name, **more):
    return {"type": type, "logicalType": name, **more}


PLAIN_AVRO = record("Order", id="string", items=STRINGS)


def avro(schema, value):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, fastavro.parse_schema(schema), value)
    return stream.getvalue()


def framed(schema_id, payload):
    return b"\x00" + schema_id.to_bytes(4) + payload


def proto_classes(folder, **sources):
    """Write and compile some files, named without .proto, and return a function from a full name to its class."""
    for name, text in sources.items():
        (folder / f"{name}.proto").write_text(text)
    known = [files("grpc_tools") / "_proto", Path(date_pb2.__file__).parents[2], files("streamfim_plugins.protobuf")]
    paths = [f"--proto_path={path}" for path in (folder, *known)]
    output = ["--include_imports", f"--descriptor_set_out={folder}/all.desc"]
    assert protoc.main(["protoc", *paths, *output, *(f"{name}.proto" for name in sources)]) == 0
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString((folder / "all.desc").read_bytes()).file:
        pool.Add(file)
    return lambda name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def decoder(**settings):
    """Return a function from payloads, and perhaps their headers, to an Outcome."""
    decode = topic_decoder(fields(**settings), build(SchemaSettings, settings), load_registry().decoders)

    def outcome(payloads, headers=None):
        size = len(payloads)
        records = Records(
            payloads, np.arange(size), np.full(size, NO_TIME), size, "orders", None, headers and headers.copy
        )
        return Outcome([decode(records)])

    return outcome


def avro_decoder(folder, schema, **settings):
    (folder / "order.avsc").write_text(json.dumps(schema))
    return decoder(schema=folder / "order.avsc", **settings)


def events_of(outcome):
    """All that is known of the events, and the reasons for skipping. Those for rejecting name the format."""
    columns = ("offsets", "ids", "items", "milliseconds", "segments", "cancels", "versions", "lines", "skipped")
    return {column: getattr(outcome, column) for column in columns} | {"rejected": sorted(outcome.rejected)}
