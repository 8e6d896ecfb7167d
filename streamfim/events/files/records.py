"""Splits a file into the records that a decoder reads: its lines, or the elements of a JSON array."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import msgspec
import numpy as np

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.core.events import NO_TIME, Batch, Records
from streamfim.events.columns import BATCH_ROWS
from streamfim.events.field_check import absent_fields, named_fields
from streamfim.events.files.json_layout import wrapped_list

_MSGSPEC_POSITION = re.compile(r" \(byte (\d+)\)")
_OPENING_BRACKET = ord("[")
_BATCHES_TO_JUDGE_BY = 2  # the first holds only the short head of the file


def line_records(pieces: Iterable[bytes], fields: Fields, first_line: int = 1) -> Iterator[Records]:
    """Yield a record for each line that is not blank, from pieces of whole lines. Its offset is its line number."""
    for piece in pieces:
        lines = piece.splitlines()
        yield from batched_records(lines, first_line, fields)
        first_line += len(lines)


def array_payloads(text: bytes) -> list[bytes]:
    """Return the elements of a JSON array, or of the array that an object wraps. Any other object is a single record.

    Raises InputError at once if the text is neither.
    """
    try:
        document = msgspec.json.decode(text, type=list[msgspec.Raw] | dict[str, msgspec.Raw])
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        cause = _with_line_number(str(error), text)
        raise InputError(
            f"it is neither one JSON array nor one record a line ({cause}); "
            "give --format jsonl if only some lines are broken"
        ) from None
    if isinstance(document, list):
        return list(map(bytes, document))
    wrapped = wrapped_list(document)
    return [text] if wrapped is None else array_payloads(bytes(wrapped))


def unwrapped_line(text: bytes) -> list[bytes] | None:
    """Return the records if a text is one line, whose object wraps them. Otherwise return None."""
    with suppress(InputError):
        payloads = array_payloads(text)
        if payloads != [text] and text.lstrip().startswith(b"{"):
            return payloads
    return None


def _with_line_number(message: str, text: bytes) -> str:
    """Replace the byte position in an error message from msgspec with the number of that line of the text."""

    def line_of(position: re.Match[str]) -> str:
        line = text.count(b"\n", 0, int(position[1])) + 1
        return f" on line {line:,}"

    return _MSGSPEC_POSITION.sub(line_of, message)


def batched_records(payloads: Sequence[bytes], first_offset: int, fields: Fields) -> Iterator[Records]:
    """Number the payloads, drop the blank ones, and yield the rest in batches."""
    accepts_bare_lists = fields.decoder == "json" and fields.items_field is None
    for start in range(0, len(payloads), BATCH_ROWS):
        batch = payloads[start : start + BATCH_ROWS]
        positions = [position for position, payload in enumerate(batch) if payload and not payload.isspace()]
        kept = [batch[position] for position in positions]
        if accepts_bare_lists:  # `["a", "b"]` stands for an event with those items
            kept = [b'{"items":%b}' % payload if payload[0] == _OPENING_BRACKET else payload for payload in kept]
        batch_offset = first_offset + start
        offsets = np.array(positions, np.int64) + batch_offset
        yield Records(kept, offsets, times=np.full(len(kept), NO_TIME), end=batch_offset + len(batch))


def checked_for_misspelt_fields(batches: Iterator[Batch], fields: Fields) -> Iterator[Batch]:
    """Yield a file's batches. Raises InputError if a flag names a field that its first ones do not have."""
    first_batches = list(islice(batches, _BATCHES_TO_JUDGE_BY))
    for absent in absent_fields(named_fields(fields), first_batches):
        raise InputError(absent.complaint)
    yield from first_batches
    yield from batches
