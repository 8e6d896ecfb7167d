"""Making a decoder from a parser, so that every field flag and preset works for its format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamfim.config.fields import Fields
from streamfim.core.events import NO_TIME, Batch, Decode, Headers, Records
from streamfim.core.limits import MAX_EVENT_BYTES
from streamfim.core.outages import Blame, blame
from streamfim.core.rows import Array
from streamfim.events.documents.nesting import TOO_DEEP, nested_too_deeply
from streamfim.events.documents.parser import Format, Load, ObjectParser
from streamfim.events.documents.reader import DocumentReader, Source
from streamfim.events.rejections import TOMBSTONE, Rejections

Build = Callable[[Fields], Decode]

_UNPARSABLE = "the record cannot be parsed"


class Message(NamedTuple):
    """One record with all that is known of it. A line of a file has no key, headers or topic."""

    value: bytes
    key: bytes | None
    headers: Headers
    topic: str | None
    options: Mapping[str, str]  # those of --decoder-option


def document_decoder(parse: Callable[[bytes], Any], unparsable: str = _UNPARSABLE) -> Build:
    """Make a decoder's `build` from a function that turns a payload into a dict, or raises to reject it.

    The function raises DecoderUnavailableError if it cannot work for the moment.

    >>> build = document_decoder(lambda payload: {"items": payload.decode().split("+")})
    """
    return partial(_object_decode, _converting(parse, unparsable), _payloads)


def message_decoder(parse: Callable[[Message], Any], unparsable: str = _UNPARSABLE) -> Build:
    """As `document_decoder`, for a function that takes a `Message`."""
    return partial(_object_decode, _converting(parse, unparsable), _messages)


def json_decoder(unwrap: Callable[[bytes], bytes] | None = None) -> Build:
    """Make the `build` for records that are JSON, or from which `unwrap` takes their JSON."""

    def loader(struct: Any) -> Load:
        decode = msgspec.json.Decoder(struct).decode  # which passes over every field that no path names
        return decode if unwrap is None else lambda payload: decode(unwrap(payload))

    return partial(_object_decode, Format(loader, "not valid JSON", is_json=True), _payloads)


def column_decoder(
    parse: Callable[[list[bytes]], Any], unparsable: str = _UNPARSABLE, has_defaults: bool = False
) -> Build:
    """Make a decoder's `build` from a function that turns many payloads into an Arrow record batch, a row for each.

    If it raises, the payloads at fault are found by halving, and rejected. `has_defaults` says that the format
    writes 0 and false for no value.
    """

    def build(fields: Fields) -> Decode:
        reader = ArrowReader(fields, has_defaults)

        def decode(records: Records) -> Batch:
            import pyarrow as pa

            parts = list(_parsed_parts(parse, list(records.payloads), 0))
            is_parsed = np.zeros(len(records.offsets), bool)
            for start, rows in parts:
                is_parsed[start : start + len(rows)] = True
            failed = Batch.rejecting(records.take(np.flatnonzero(~is_parsed)), unparsable)
            if not parts:
                return failed
            all_rows = parts[0][1] if len(parts) == 1 else pa.concat_batches([rows for _, rows in parts])
            batch = reader.read(all_rows, records.offsets[is_parsed], records.end, records.times[is_parsed])
            return Batch.merged([batch, failed])

        return screened(decode)

    return build


class ArrowReader:
    """Reads Arrow record batches whose rows are documents. Building it raises as `DocumentReader` does."""

    def __init__(self, fields: Fields, has_defaults: bool = False) -> None:
        self._reader = DocumentReader(fields)
        self._parser = ObjectParser(_converting(lambda row: row, _UNPARSABLE), self._reader.paths)
        self._has_defaults = has_defaults

    def read_rows(self, first_offset: int, rows: Any) -> Batch:
        """Turn consecutive rows of a file or a frame into a batch."""
        end = first_offset + rows.num_rows
        return self.read(rows, np.arange(first_offset, end), end, np.full(rows.num_rows, NO_TIME))

    def read(self, rows: Any, offsets: Array, end: int, times: Array) -> Batch:
        """Turn the rows into a batch. `times` are for the events that name none."""
        from streamfim.events.documents.arrow_nodes import ArrowNodes, python_values  # Arrow is slow to import

        structs = rows.to_struct_array()
        source = Source(
            offsets=offsets,
            times=times,
            end=end,
            documents=lambda _: ArrowNodes(structs, self._has_defaults),
            whole=lambda positions, *rest: self._parser.whole(python_values(structs.take(positions)), *rest),
        )
        return self._reader.read(source)


def screened(decode: Decode, is_json: bool = False) -> Decode:
    """Return a function that leaves out tombstones and records beyond a limit, and has `decode` read the rest."""

    def decode_screened(records: Records) -> Batch:
        rejections = Rejections(records.offsets)
        payloads: Sequence[Any] = records.payloads
        try:
            sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
        except TypeError:
            rejections.skip(np.array([payload is None for payload in payloads]), TOMBSTONE)
            payloads = [payload or b"" for payload in payloads]
            sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
        rejections.reject(sizes > MAX_EVENT_BYTES, f"larger than {MAX_EVENT_BYTES >> 20} MiB")
        if is_json:
            rejections.reject(nested_too_deeply(payloads, sizes), TOO_DEEP)
        is_kept = rejections.is_kept
        if not is_kept.any():
            return rejections.left_out(records.end)
        if is_kept.all():
            return decode(records)
        return Batch.merged([decode(records.take(np.flatnonzero(is_kept))), rejections.left_out(records.end)])

    return decode_screened


def _object_decode(format: Format, inputs_of: Callable[[Records, Fields], Sequence[Any]], fields: Fields) -> Decode:
    reader = DocumentReader(fields)
    parser = ObjectParser(format, reader.paths)

    def decode(records: Records) -> Batch:
        inputs = inputs_of(records, fields)
        source = Source(
            offsets=records.offsets,
            times=records.times,
            end=records.end,
            documents=partial(parser.documents, inputs),
            whole=lambda positions, *rest: parser.whole(list(map(inputs.__getitem__, positions.tolist())), *rest),
        )
        return reader.read(source)

    return screened(decode, format.is_json)


def _converting(parse: Callable[[Any], Any], unparsable: str) -> Format:
    def loader(struct: Any) -> Load:
        return lambda record: msgspec.convert(parse(record), struct)

    return Format(loader, unparsable)


def _payloads(records: Records, fields: Fields) -> Sequence[Any]:
    return records.payloads


def _messages(records: Records, fields: Fields) -> list[Message]:
    options = dict(fields.decoder_option)
    parts = zip(records.payloads, records.keys(), records.headers(), strict=True)
    return [Message(value or b"", key, headers or (), records.topic, options) for value, key, headers in parts]


def _parsed_parts(parse: Callable[[list[bytes]], Any], payloads: list[Any], start: int) -> Iterator[tuple[int, Any]]:
    """Yield the rows of each run of payloads that can be parsed, with the position of its first."""
    try:
        rows = parse(payloads)
        if rows.num_rows != len(payloads):
            raise ValueError("not a row for each payload")
    except Exception as error:
        if blame(error) is not Blame.RECORD:
            raise
    else:
        yield start, rows
        return
    if len(payloads) > 1:
        middle = len(payloads) // 2
        yield from _parsed_parts(parse, payloads[:middle], start)
        yield from _parsed_parts(parse, payloads[middle:], start + middle)
