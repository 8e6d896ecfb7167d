"""The default decoder: one JSON object a record."""

import msgspec

from streamfim.core.events import Decode
from streamfim.events.documents.reader import DocumentReader
from streamfim.plugins import Decoder, Fields, hookimpl


def build(fields: Fields) -> Decode:
    # Decoding straight into a struct passes over every field that no path names.
    return DocumentReader(fields, lambda kind: msgspec.json.Decoder(kind).decode, "not valid JSON").decode


@hookimpl
def streamfim_decoders() -> list[Decoder]:
    return [Decoder("json", "One JSON object a record, with fields named by paths.", build)]
