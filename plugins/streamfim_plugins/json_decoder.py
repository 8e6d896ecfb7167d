"""The default decoder: one JSON object a record."""

from collections.abc import Callable
from typing import Any

import msgspec

from streamfim.plugins import Decode, Decoder, DocumentReader, Fields, hookimpl


def build(fields: Fields) -> Decode:
    """Return the function that decodes one source's records. Raises InputError if a field path is malformed."""
    return DocumentReader(fields, _parser_for, "not valid JSON", is_json=True).decode


def _parser_for(struct: type) -> Callable[[bytes], Any]:
    # Decoding straight into a struct passes over every field that no path names.
    return msgspec.json.Decoder(struct).decode


@hookimpl
def streamfim_decoders() -> list[Decoder]:
    """Offer `json`."""
    return [Decoder("json", "One JSON object a record, with fields named by paths.", build)]
