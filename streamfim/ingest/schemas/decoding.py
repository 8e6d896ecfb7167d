"""Building the one function that decodes all the records of a topic, whatever their schemas."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from streamfim.config.fields import Fields
from streamfim.config.settings import SchemaSettings
from streamfim.core.errors import InputError, PluginError, StreamfimError
from streamfim.core.events import Batch, Decode, Records
from streamfim.core.extras import MissingExtraError
from streamfim.events.documents.decoders import screened
from streamfim.events.documents.reader import DocumentReader
from streamfim.ingest.schemas.framing import by_frame, by_message, is_framed, schema_path, without_prefix
from streamfim.plugins import Decoder, Schema
from streamfim.plugins.registry import Offers

if TYPE_CHECKING:
    from streamfim.ingest.schemas.registry import RegisteredSchema, SchemaRegistry

_NEEDS_REGISTRY = "it is framed for a schema registry, as Avro, Protobuf or JSON Schema; give --schema-registry URL"
_NOT_FRAMED = "it is not framed for the schema registry; --schema FILE reads such records"
_DECODERS_BY_SUFFIX = {".avsc": "avro", **dict.fromkeys([".proto", ".desc", ".binpb", ".pb", ".protoset"], "protobuf")}
_SECOND_ASKING_S = 2  # after which a registry's replica knows a schema that has just been registered
_UNKNOWN_FOR_S = 60


def topic_decoder(fields: Fields, settings: SchemaSettings, decoders: Offers[Decoder]) -> Decode:
    """Return the decoder for one topic. Raises InputError for flags that do not go together.

    That function raises DecoderUnavailableError for an outage, and any other failure of a decoder as PluginError.
    """
    decoder = decoders[fields.decoder]
    if settings.schema:
        decode = _for_schema_file(settings.schema, fields, decoders)
    elif decoder.build:
        decode = _naming_failures(decoder, decoder.build(fields))
    elif settings.schema_registry:
        DocumentReader(fields)  # which checks the field flags now, and not at the first record
        decode = _rejecting(_NOT_FRAMED)
    else:
        raise InputError(f"--decoder {decoder.name} needs --schema-registry URL or --schema FILE")

    if not settings.schema_registry:
        return partial(_pointing_out_frames, decode)
    from streamfim.ingest.schemas.registry import SchemaRegistry  # its HTTP client is slow to import

    registry = SchemaRegistry(settings.schema_registry, dict(settings.schema_registry_option))
    return _FramedDecode(registry, decoders, fields, decode)


def _for_schema_file(path: Path, fields: Fields, decoders: Offers[Decoder]) -> Decode:
    name = fields.decoder
    if name == Fields.decoder:
        name = _DECODERS_BY_SUFFIX.get(path.suffix.lower(), name)
    decoder = decoders[name]
    if not decoder.build_for_schema:
        raise InputError(f"--schema: the decoder {name} takes no schema")
    try:
        schema = Schema(path.name, path.read_bytes(), folder=path.parent)
        return _naming_failures(decoder, decoder.build_for_schema(fields, schema))
    except OSError as error:
        raise InputError(f"--schema {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"--schema {path}: {error}") from None


def _pointing_out_frames(decode: Decode, records: Records) -> Batch:
    """Decode without a registry, and say so for each rejected record that needs one."""
    batch = decode(records)
    if not batch.rejected:
        return batch
    headers = records.headers()
    positions = np.searchsorted(records.offsets, [record.offset for record in batch.rejected]).tolist()
    rejected = [
        record._replace(reason=_NEEDS_REGISTRY) if is_framed(records.payloads[position], headers[position]) else record
        for record, position in zip(batch.rejected, positions, strict=True)
    ]
    return replace(batch, rejected=rejected)


class _FramedDecode:
    """Gives each record to the decoder for its schema, and one without framing to `decode_unframed`."""

    def __init__(
        self, registry: "SchemaRegistry", decoders: Offers[Decoder], fields: Fields, decode_unframed: Decode
    ) -> None:
        self._registry = registry
        self._decoders = decoders
        self._fields = fields
        self._decode_unframed = decode_unframed
        self._schemas: dict[bytes, RegisteredSchema] = {}  # by frame
        self._unknown_since: dict[bytes, float] = {}
        self._built: dict[tuple[bytes, tuple[int, ...] | None], Decode] = {}

    def __call__(self, records: Records) -> Batch:
        groups = dict(by_frame(records))
        self._fetch_schemas([frame for frame in groups if frame and frame not in self._schemas])
        batches = [batch for frame, group in groups.items() for batch in self._decode_group(frame, group)]
        return Batch.merged(batches or [Batch.empty(records.end)])

    def _fetch_schemas(self, frames: list[bytes]) -> None:
        """Ask twice before a schema is taken to be unknown, and then not again for a while."""
        if not frames:
            return
        now = time.monotonic()
        self._unknown_since = {frame: at for frame, at in self._unknown_since.items() if now - at < _UNKNOWN_FOR_S}
        missing = [frame for frame in frames if frame not in self._unknown_since]
        for pause_s in (0, _SECOND_ASKING_S):
            if missing:
                time.sleep(pause_s)
            for frame in missing:
                if registered := self._registry.fetch(schema_path(frame)):
                    self._schemas[frame] = registered
            missing = [frame for frame in missing if frame not in self._schemas]
        self._unknown_since |= dict.fromkeys(missing, now)

    def _decode_group(self, frame: bytes, records: Records) -> Iterator[Batch]:
        if not frame:
            yield self._decode_unframed(records)
        elif frame not in self._schemas:
            yield Batch.rejecting(records, f"the schema registry has no schema {schema_path(frame).split('/')[-1]}")
        elif self._schemas[frame].decoder != "protobuf":
            yield self._decoder_for(frame, None)(without_prefix(records, frame))
        else:
            for indexes, group in by_message(frame, records):
                decode = self._decoder_for(frame, indexes) if indexes else _rejecting("it names no Protobuf message")
                yield decode(group)

    def _decoder_for(self, frame: bytes, indexes: tuple[int, ...] | None) -> Decode:
        """A schema that cannot be used costs its own records. A missing extra stops the worker, and costs none."""
        if (frame, indexes) not in self._built:
            name, schema = self._schemas[frame]
            try:
                decoder = self._decoders[name]
                if not decoder.build_for_schema:
                    raise InputError(f"the decoder {name} takes no schema")
                built = decoder.build_for_schema(self._fields, replace(schema, message_indexes=indexes))
                self._built[frame, indexes] = _naming_failures(decoder, built)
            except MissingExtraError:
                raise
            except InputError as error:
                self._built[frame, indexes] = _rejecting(f"schema {schema.name}: {error}")
        return self._built[frame, indexes]


def _rejecting(reason: str) -> Decode:
    return screened(lambda records: Batch.rejecting(records, reason))


def _naming_failures(decoder: Decoder, decode: Decode) -> Decode:
    def decode_or_name(records: Records) -> Batch:
        try:
            return decode(records)
        except StreamfimError:
            raise
        except Exception as error:
            raise PluginError(f"the decoder {decoder.name} failed: {type(error).__name__}: {error}") from error

    return decode_or_name
