"""The decoder for Protobuf, which needs the extra `streamfim[protobuf]`."""

from streamfim.plugins import Decode, Decoder, Fields, Schema, check_extra, hookimpl


def _build_for_schema(fields: Fields, schema: Schema) -> Decode:
    check_extra("protobuf", "Protobuf")
    import ptars

    from streamfim.plugins import column_decoder
    from streamfim_plugins.protobuf.schemas import find_message

    message = find_message(schema, dict(fields.decoder_option).get("message"))
    config = ptars.PtarsConfig(timestamp_unit="us", time_unit="us", duration_unit="us", enum_repr="string")
    parse = ptars.HandlerPool([message.file], config).get_for_message(message).list_to_record_batch
    return column_decoder(parse, "not Protobuf of its schema", has_defaults=True)(fields)


@hookimpl
def streamfim_decoders() -> list[Decoder]:
    """Offer `protobuf`."""
    return [Decoder("protobuf", "Protobuf messages on a topic, with a registry or --schema.", None, _build_for_schema)]
