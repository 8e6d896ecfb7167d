"""Chooses a sheet of an Excel workbook, and reads it as blocks of rows."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError

from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_WHOLE_FILE_BYTES
from streamfim.events.columns import BATCH_ROWS, Block, RowBlock
from streamfim.events.files.errors import AmbiguousTableError
from streamfim.events.files.sheets import ods, xlsb, xlsx
from streamfim.events.files.sheets.extent import refuse_sparse_sheets
from streamfim.events.files.table_start import HEADER_SEARCH_ROWS
from streamfim.events.tables.headers import quote_names, recognise_columns
from streamfim.events.values import cell_text


class SheetReader:
    """Reads the sheet with the given name, or else the only visible sheet that has items on it.

    Making one loads the sheet into memory. It raises InputError if the workbook cannot be read or has no such sheet,
    and AmbiguousTableError if several sheets could be meant.
    """

    def __init__(self, file: BinaryIO, name: str | None) -> None:
        self.name = name
        self.row_count = 0
        self._rows: Iterator[list[Any]] = iter([])
        sheet = _choose_sheet(_load_sheets(file, name))
        if sheet is not None:
            self.name = sheet.name
            self.row_count = sheet.total_height + 1
            self._rows = sheet.iter_rows()

    def blocks(self) -> Iterator[Block]:
        """Yield the rows in blocks, numbered as in the sheet. Cells keep their types."""
        start = 1
        while rows := list(islice(self._rows, BATCH_ROWS)):
            yield RowBlock(start, rows)
            start += len(rows)


def _load_sheets(file: BinaryIO, name: str | None) -> list[Any]:
    """Load the sheet with this name, or without a name every visible worksheet."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        _refuse_oversized_archive(file)
        workbook = CalamineWorkbook.from_filelike(file)
        if name is None:
            names = [
                sheet.name
                for sheet in workbook.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
            ]
        elif name in workbook.sheet_names:
            names = [name]
        else:
            raise InputError(f"--sheet: there is no sheet {name!r}; there are {quote_names(workbook.sheet_names)}")
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                refuse_sparse_sheets([*xlsx.measure(archive, names), *xlsb.measure(archive, names)])
        return [workbook.get_sheet_by_name(sheet_name, load_merged_cells=False) for sheet_name in names]
    except (CalamineError, zipfile.BadZipFile, zlib.error, struct.error, ParseError) as error:
        raise InputError(
            f"it is not a workbook that can be read ({error}); if it is a zip archive, unpack it"
        ) from None


def _refuse_oversized_archive(file: BinaryIO) -> None:
    """Raise InputError if unpacking the workbook, or merely opening it, takes too much. Leaves it at its start."""
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WHOLE_FILE_BYTES:
                raise InputError(f"the workbook unpacks to over {MAX_WHOLE_FILE_BYTES >> 30} GiB; save it as CSV")
            refuse_sparse_sheets(ods.measure(archive))
    file.seek(0)


def _choose_sheet(sheets: list[Any]) -> Any | None:
    """Return the only sheet with an item column, or else the only one that is not empty, or None if all are empty."""
    filled = [sheet for sheet in sheets if sheet.end is not None]
    with_items = [sheet for sheet in filled if _has_item_column(sheet)]
    candidates = with_items or filled
    if len(candidates) > 1:
        names = [sheet.name for sheet in candidates]
        raise AmbiguousTableError(f"there are the sheets {quote_names(names)}", "give --sheet")
    return candidates[0] if candidates else None


def _has_item_column(sheet: Any) -> bool:
    for row in islice(sheet.iter_rows(), HEADER_SEARCH_ROWS):
        names = [name for name in map(cell_text, row) if name]
        if len(names) > 1 and "item" in recognise_columns(names):  # one word alone may be a title
            return True
    return False
