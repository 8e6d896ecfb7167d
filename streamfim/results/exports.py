"""Listings as JSON lines, CSV and Parquet, in which a name stays text: for a terminal and for a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec

from streamfim.core.text import UNPRINTABLE
from streamfim.results.listing import Listing, kind_of

_FORMULA = "[=+\\-@＝＋－＠]"
# Where a semicolon is the separator, a spreadsheet starts a new cell after each.
_UNSAFE_ALONE = re.compile(rf'(^|; *)({_FORMULA}|")|{UNPRINTABLE.pattern}')
_UNSAFE_IN_LIST = re.compile(rf'^{_FORMULA}|[,;"]|{UNPRINTABLE.pattern}')
_OBEYED = re.compile(f"(?!\\n){UNPRINTABLE.pattern}")


def json_text(encoded: bytes) -> str:
    """JSON escapes only some of what a terminal obeys. This escapes the rest."""
    text = encoded.decode()
    if text.isascii() and "\x7f" not in text:
        return text
    return _OBEYED.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def jsonl_parts(listing: Listing) -> Iterator[str]:
    encoder = msgspec.json.Encoder()
    for records in listing.json_batches():
        yield json_text(encoder.encode_lines(records))


def csv_parts(listing: Listing) -> Iterator[str]:
    """Items share a cell, with commas between them. A name that could be misread is written as a JSON string."""
    yield _csv_rows([list(map(_cell, listing.fields))])
    for records in listing.json_batches():
        yield _csv_rows([[_cell(record.get(field)) for field in listing.fields] for record in records])


def write_parquet(listing: Listing, file: BinaryIO) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    types = {list: pa.list_(pa.string()), str: pa.string(), int: pa.int64(), float: pa.float64()}
    schema = pa.schema([(field, types[kind_of(field)]) for field in listing.fields])
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for columns in listing.batches():
            writer.write_table(pa.table(columns, schema))


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return ", ".join(_escaped(name) if _UNSAFE_IN_LIST.search(name) else name for name in value)
    is_unsafe = isinstance(value, str) and value != "-Infinity" and _UNSAFE_ALONE.search(value)
    return _escaped(value) if is_unsafe else value


def _escaped(text: str) -> str:
    return json_text(json.dumps(text, ensure_ascii=False).encode()).replace(";", "\\u003b")


def _csv_rows(rows: list[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
