"""Reads the catalogue: the table that says which category, brand or other level each item belongs to."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import compress
from pathlib import Path

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.core.text import folded
from streamfim.events.columns import Block
from streamfim.events.files.errors import AmbiguousTableError, naming_file_in_errors
from streamfim.events.files.opening import FileTable, open_contents
from streamfim.events.files.source import ByteSource
from streamfim.events.files.table_start import HEADER_SEARCH_ROWS, TableStart, first_full_row
from streamfim.events.tables.headers import is_row_number_name, recognise_columns
from streamfim.events.tables.heuristics import Sample
from streamfim.events.tables.reader import WIDER_THAN_HEADER
from streamfim.events.values import cell_name


def read_catalogue(path: Path, fields: Fields) -> dict[str, list[str]]:
    """Read a catalogue as columns of names, keyed by their headers, with the SKU column first.

    Rows without a SKU are left out. Of the fields only the encoding applies, since the others describe the orders.
    Raises InputError if the file is not a table with a header, or if any row is malformed.
    """
    with naming_file_in_errors(str(path)), ExitStack() as stack:
        source = ByteSource(path, path.name, None, stack)
        table = _open_table(source, fields.encoding)
        return catalogue_columns(table.header, table.blocks)


def catalogue_columns(header: list[str], blocks: Iterable[Block]) -> dict[str, list[str]]:
    """Do as `read_catalogue` does, for any table."""
    _refuse_repeated_names(header)
    named_columns = _named_columns(header)
    sku_column = _find_sku_column(header, named_columns)

    columns: dict[int, list[str]] = {index: [] for index in (sku_column, *named_columns)}
    for block in blocks:
        _refuse_malformed_rows(block, len(header))
        for index, names in columns.items():
            column = block.column(index)
            names.extend(column.cells(map(cell_name, column.values)).tolist())
    skus = columns[sku_column]
    return {header[index]: list(compress(names, skus)) for index, names in columns.items()}


def _open_table(source: ByteSource, encoding: str | None) -> FileTable:
    try:
        table = open_contents(source, Fields(encoding=encoding, layout="table"), _find_catalogue_start)
    except AmbiguousTableError as error:
        # Its advice is --sheet or --delimiter. Those flags are about the orders, and would not help here.
        raise AmbiguousTableError(error.problem, "save the catalogue by itself, as CSV with commas") from None
    if not isinstance(table, FileTable) or not table.header:
        raise InputError("a catalogue is a table with a header, in CSV, xlsx or Parquet")
    return table


def _find_catalogue_start(rows: Sample, fields: Fields) -> TableStart:
    """Take the first full row for the header, since a catalogue always has one."""
    filled = [index for index, row in enumerate(rows) if any(row) and not row[0].startswith("sep=")]
    if not filled:
        return TableStart(0, has_header=False)
    return TableStart(first_full_row(rows, filled[:HEADER_SEARCH_ROWS]), has_header=True)


def _refuse_repeated_names(header: list[str]) -> None:
    for name, count in Counter(header).items():
        if name and count > 1:
            raise InputError(f"two columns are named {name!r}")


def _named_columns(header: list[str]) -> list[int]:
    """List the columns that have a name, apart from a first one that numbers the rows."""
    first = 1 if is_row_number_name(header[0]) else 0
    return [index for index in range(first, len(header)) if header[index]]


def _find_sku_column(header: list[str], named_columns: list[int]) -> int:
    """Return the column with a known name for an item, or else the first one that has a name."""
    item_column = recognise_columns(header).get("item")
    # Beside an unknown first column, a name or a description is more likely to be a label than the key.
    if item_column is not None and not folded(header[item_column]).endswith(("description", "name")):
        return item_column
    return named_columns[0] if named_columns else 0


def _refuse_malformed_rows(block: Block, header_width: int) -> None:
    """Raise InputError for a row that could not be split into cells, or that is wider than the header."""
    if block.rejected:
        dropped = block.rejected[0]
        raise InputError(f"row {dropped.offset:,}: {dropped.reason}")
    is_wider = block.wider_than(header_width)
    if is_wider.any():
        row = block.start + int(is_wider.argmax())
        raise InputError(f"row {row:,}: {WIDER_THAN_HEADER}")
