"""Writing a listing as JSON lines, CSV or Parquet.

Item names come from outside. They are written so that a terminal obeys no escape in them, and a spreadsheet takes
none for a formula.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec
import numpy as np

from streamfim.core.text import UNPRINTABLE
from streamfim.results.columns import Column, NameLists, object_array, to_values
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
    for rows in listing.json_batches():
        yield json_text(encoder.encode_lines(rows))


def csv_parts(listing: Listing) -> Iterator[str]:
    """Yield the text of a CSV file: first its header, and then a batch of rows at a time.

    The items of a side share a cell, with commas between them. A name that could be misread is a JSON string.
    """
    yield ",".join(map(_csv_cell, listing.fields)) + "\n"
    for columns in listing.json_columns():
        cells = [_csv_cells(columns[field]) for field in listing.fields]
        yield "\n".join(map(",".join, zip(*cells, strict=True))) + "\n"


def write_parquet(listing: Listing, file: BinaryIO) -> None:
    """Write a Parquet file, whose columns have their types even if there are no rows."""
    import pyarrow.parquet

    with pyarrow.parquet.ParquetWriter(file, listing.arrow_schema()) as writer:
        for batch in listing.arrow_batches():
            writer.write_batch(batch)


def _csv_cells(column: Column) -> list[str]:
    """Write a column's cells. Each distinct name and number is looked at once."""
    if isinstance(column, NameLists):
        rows, names = column.compacted()
        safe_names = object_array(list(map(_safe_in_list, names)))
        return [_quoted(", ".join(names)) for names in to_values(NameLists(rows, safe_names))]
    if column.dtype == object:
        return list(map(_csv_cell, column))
    bits, places = np.unique(column.view(f"i{column.itemsize}"), return_inverse=True)  # the bits tell 0.0 from -0.0
    numbers = to_values(bits.view(column.dtype))
    return to_values(object_array(["" if number is None else str(number) for number in numbers])[places])


def _csv_cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, list):
        return _quoted(", ".join(map(_safe_in_list, value)))
    if isinstance(value, str):
        is_unsafe = value != "-Infinity" and _UNSAFE_ALONE.search(value)
        return _quoted(_json_string(value) if is_unsafe else value)
    return str(value)


def _safe_in_list(name: str) -> str:
    return _json_string(name) if _UNSAFE_IN_LIST.search(name) else name


def _quoted(cell: str) -> str:
    """Quote a cell as RFC 4180 asks. It holds no line break, since text with one is a JSON string."""
    if '"' in cell:
        return '"' + cell.replace('"', '""') + '"'
    return f'"{cell}"' if "," in cell else cell


def _json_string(name: str) -> str:
    encoded = json.dumps(name, ensure_ascii=False).encode()
    return json_text(encoded).replace(";", "\\u003b")
