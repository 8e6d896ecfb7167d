"""The default decoder: one JSON object a record."""

import msgspec

from streamfim.plugins import Decode, Decoder, Fields, InputError, Schema, hookimpl


def build(fields: Fields) -> Decode:
    """Return the function that decodes one source's records. Raises InputError for a wrong field path or option."""
    from streamfim.plugins import json_decoder  # a table needs no decoder, and this one brings Numba

    encoded_twice = dict(fields.decoder_option).get("encoded_twice", "false").lower()
    if encoded_twice not in ("true", "false"):
        raise InputError("--decoder-option encoded_twice is true or false")
    return json_decoder(_unwrap if encoded_twice == "true" else None)(fields)


def _unwrap(payload: bytes) -> bytes:
    """Take the JSON out of a string. Other records stay, so that the producer can be mended at any time."""
    return msgspec.json.decode(payload, type=str).encode() if payload.lstrip().startswith(b'"') else payload


def _build_for_schema(fields: Fields, schema: Schema) -> Decode:
    return build(fields)  # JSON describes itself, and it is the producer that validates


@hookimpl
def streamfim_decoders() -> list[Decoder]:
    """Offer `json`."""
    return [Decoder("json", "One JSON object a record, with fields named by paths.", build, _build_for_schema)]
