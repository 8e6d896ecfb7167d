"""The decoder for Avro, which needs the extra `streamfim[avro]`."""

from streamfim.plugins import Decode, Decoder, Fields, Schema, check_extra, hookimpl


def _build_for_schema(fields: Fields, schema: Schema) -> Decode:
    check_extra("avro", "Avro")
    from streamfim_plugins.avro.decoding import build

    return build(fields, schema)


@hookimpl
def streamfim_decoders() -> list[Decoder]:
    """Offer `avro`."""
    return [Decoder("avro", "Avro records on a topic, with a registry or --schema.", None, _build_for_schema)]
