"""Files of records that a decoder reads: one a line, or the elements of a JSON array."""

import re
from collections.abc import Iterable, Iterator, Sequence

import msgspec
import numpy as np

from streamfim.config.fields import NONE, Fields
from streamfim.core.errors import InputError
from streamfim.core.events import NO_TIME, Batch, Records
from streamfim.events.tables.columns import BATCH_ROWS


def line_records(runs: Iterable[bytes], fields: Fields) -> Iterator[Records]:
    start = 1
    for run in runs:
        lines = run.splitlines()
        yield from _numbered(lines, start, fields)
        start += len(lines)


def array_records(text: bytes, fields: Fields) -> Iterator[Records]:
    try:
        document = msgspec.json.decode(text, type=list[msgspec.Raw] | dict[str, msgspec.Raw])
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        cause = re.sub(r" \(byte (\d+)\)", lambda at: f" on line {_line_of(text, int(at[1])):,}", str(error))
        raise InputError(
            f"it is neither one JSON array nor one record a line ({cause}); "
            "give --format jsonl if only some lines are broken"
        ) from None
    return _numbered(list(map(bytes, document)) if isinstance(document, list) else [text], 1, fields)


def _line_of(text: bytes, position: int) -> int:
    return text.count(b"\n", 0, position) + 1


def _numbered(payloads: Sequence[bytes], start: int, fields: Fields) -> Iterator[Records]:
    bare_lists = fields.decoder == "json" and fields.items_field is None
    for first in range(0, len(payloads), BATCH_ROWS):
        part = payloads[first : first + BATCH_ROWS]
        filled = [at for at, payload in enumerate(part) if payload and not payload.isspace()]
        kept = [b'{"items":%b}' % part[at] if bare_lists and part[at][0] == ord("[") else part[at] for at in filled]
        offsets = np.array(filled, np.int64) + start + first
        yield Records(kept, offsets, np.full(len(kept), NO_TIME), start + first + len(part))


def check_named_fields(batch: Batch, fields: Fields) -> None:
    """A record may lack its id or time, but a path that finds nothing in a whole file's start is misspelt."""
    events = batch.events
    found = {
        "--id-field": (fields.id_field, any(events.ids)),
        "--time-field": (fields.time_field, bool((events.times != NO_TIME).any())),
        "--segment-field": ((fields.segment_field or NONE,), any(events.segments)),
    }
    for flag, (names, is_found) in found.items():
        if len(events) and names and names[0] != NONE and not is_found:
            raise InputError(f"{flag}: none of the first records has {names[0]!r}")
