"""Listings as JSON lines and CSV, in which a name stays text: for a terminal and for a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from streamfim.model.listing import Listing
from streamfim.model.text import UNPRINTABLE

_NEEDS_QUOTES = re.compile(rf'^[=+\-@＝＋－＠]|[,;"]|{UNPRINTABLE.pattern}')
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


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    if isinstance(value, str) and value != "-Infinity" and _NEEDS_QUOTES.search(value):
        return json_text(json.dumps(value, ensure_ascii=False).encode()).replace(";", "\\u003b")
    return value


def _csv_rows(rows: list[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
