"""Writing a listing as JSON lines, CSV or Parquet.

Item names come from outside. They are written so that a terminal obeys no escape in them, and a spreadsheet takes
none for a formula.
"""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec

from streamfim.core.text import UNPRINTABLE
from streamfim.results.listing import Listing

_FORMULA_START = "[=+\\-@＝＋－＠]"
# Where a semicolon is the separator, a spreadsheet starts a new cell after each.
_UNSAFE_ALONE = re.compile(rf'(^|; *)({_FORMULA_START}|")|{UNPRINTABLE.pattern}')
_UNSAFE_IN_LIST = re.compile(rf'^{_FORMULA_START}|[,;"]|{UNPRINTABLE.pattern}')
_UNPRINTABLE_BUT_NEWLINE = re.compile(f"(?!\\n){UNPRINTABLE.pattern}")


def json_text(encoded: bytes) -> str:
    """Decode JSON for a terminal, escaping the control characters that JSON itself allows."""
    text = encoded.decode()
    if text.isascii() and "\x7f" not in text:
        return text
    return _UNPRINTABLE_BUT_NEWLINE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def jsonl_parts(listing: Listing) -> Iterator[str]:
    """Yield the text of a file of JSON lines, a batch of rows at a time."""
    encoder = msgspec.json.Encoder()
    for records in listing.json_batches():
        yield json_text(encoder.encode_lines(records))


def csv_parts(listing: Listing) -> Iterator[str]:
    """Yield the text of a CSV file: first its header, and then a batch of rows at a time.

    The items of a side share a cell, with commas between them. A name that could be misread is a JSON string.
    """
    header = [_csv_cell(field) for field in listing.fields]
    yield _csv_text([header])
    for records in listing.json_batches():
        yield _csv_text([[_csv_cell(record.get(field)) for field in listing.fields] for record in records])


def write_parquet(listing: Listing, file: BinaryIO) -> None:
    """Write a Parquet file, whose columns have their types even if there are no rows."""
    import pyarrow as pa
    import pyarrow.parquet

    arrow_types = {list: pa.list_(pa.string()), str: pa.string(), int: pa.int64(), float: pa.float64()}
    schema = pa.schema([(field, arrow_types[kind]) for field, kind in listing.column_types().items()])
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for columns in listing.batches():
            writer.write_table(pa.table(columns, schema))


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list):
        return ", ".join(_json_string(name) if _UNSAFE_IN_LIST.search(name) else name for name in value)
    if isinstance(value, str) and value != "-Infinity" and _UNSAFE_ALONE.search(value):
        return _json_string(value)
    return value


def _json_string(name: str) -> str:
    encoded = json.dumps(name, ensure_ascii=False).encode()
    return json_text(encoded).replace(";", "\\u003b")


def _csv_text(rows: list[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
