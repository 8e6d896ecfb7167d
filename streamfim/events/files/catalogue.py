"""The table that says which category, brand or other level each item belongs to."""

import re
from collections import Counter
from contextlib import ExitStack
from itertools import compress
from pathlib import Path

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.events.files.contents import FileTable, read_contents
from streamfim.events.files.heading import Heading, first_full_row
from streamfim.events.files.input import blaming
from streamfim.events.files.streams import Source
from streamfim.events.tables.headers import folded, is_row_number, recognise
from streamfim.events.tables.shapes import Sample
from streamfim.events.values import cell_name


def read_catalogue(path: Path, fields: Fields) -> dict[str, list[str]]:
    """Columns of names by their header, the SKU column first. Rows without a SKU are left out.

    Of the fields only the encoding applies, since the others describe the orders.
    """
    with blaming(str(path)), ExitStack() as stack:
        table = _open_table(Source(path, path.name, None, stack), fields)
        named = [at for at, name in enumerate(table.header) if name and not (at == 0 and is_row_number(name))]
        if twice := [name for name, count in Counter(filter(None, table.header)).items() if count > 1]:
            raise InputError(f"two columns are named {twice[0]!r}")
        sku = _sku_column(table.header, named)
        columns: dict[int, list[str]] = {at: [] for at in (sku, *named)}
        for block in table.blocks:
            wider = block.wider_than(len(table.header)).nonzero()[0]
            faults = [*block.rejected, *((block.start + int(at), "more cells than the header has") for at in wider)]
            if faults:
                raise InputError(f"row {faults[0][0]:,}: {faults[0][1]}")
            for at, names in columns.items():
                column = block.column(at)
                names += column.cells(map(cell_name, column.values)).tolist()
    return {table.header[at]: list(compress(names, columns[sku])) for at, names in columns.items()}


def _open_table(source: Source, fields: Fields) -> FileTable:
    try:
        table = read_contents(source, Fields(encoding=fields.encoding), _heading)
    except InputError as error:
        # These two flags are about the orders, and would not help here.
        advice = "save the catalogue by itself, as CSV with commas"
        raise InputError(re.sub(r"give --(sheet|delimiter).*", advice, str(error))) from None
    if not isinstance(table, FileTable) or not table.header:
        raise InputError("a catalogue is a table with a header, in CSV, xlsx or Parquet")
    return table


def _sku_column(header: list[str], named: list[int]) -> int:
    known = recognise(header).get("item")
    # Beside an unknown first column, a name or a description is more likely to be a label than the key.
    is_label = known is not None and folded(header[known]).endswith(("description", "name"))
    return known if known is not None and not is_label else named[0] if named else 0


def _heading(rows: Sample, fields: Fields) -> Heading:
    filled = [at for at, row in enumerate(rows) if any(row) and not row[0].startswith("sep=")]
    return Heading(first_full_row(rows, filled[:20]), True) if filled else Heading(0, False)
