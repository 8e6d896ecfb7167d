"""Measures the sheets of an .xlsb workbook, whose members are series of binary records."""

import struct
from collections.abc import Collection, Iterator
from zipfile import ZipFile

from streamfim.events.files.sheets.extent import Extent
from streamfim.events.files.sheets.xlsx import members_by_relationship

_WORKBOOK = "xl/workbook.bin"
_SHEET_RECORD = 156
_SHEET_RELATIONSHIP_AT = 8  # after the sheet's visibility and number
_ROW_RECORD = 0
_FILLED_CELL_RECORDS = range(2, 12)  # values and formulas; record 1 is a blank cell with a style
_NUMBER = struct.Struct("<I")


def measure(archive: ZipFile, sheets: Collection[str]) -> Iterator[Extent]:
    """Measure the sheets with these names. Another kind of workbook has none. Raises struct.error if it is damaged."""
    members = members_by_relationship(archive, _WORKBOOK)
    if not members or _WORKBOOK not in archive.namelist():
        return
    workbook = archive.read(_WORKBOOK)
    for kind, start in _records(workbook):
        if kind == _SHEET_RECORD:
            relationship_id, name_start = _text(workbook, start + _SHEET_RELATIONSHIP_AT)
            sheet, _ = _text(workbook, name_start)
            if sheet in sheets and relationship_id in members:
                yield _measure_sheet(sheet, archive.read(members[relationship_id]))


def _measure_sheet(sheet: str, data: bytes) -> Extent:
    """A row's record begins with its number, and a cell's with its column. Both count from 0."""
    extent = Extent(sheet)
    row = 0
    for kind, start in _records(data):
        if kind == _ROW_RECORD:
            (row,) = _NUMBER.unpack_from(data, start)
        elif kind in _FILLED_CELL_RECORDS:
            (column,) = _NUMBER.unpack_from(data, start)
            extent.fill(column + 1, row + 1)
    return extent


def _records(data: bytes) -> Iterator[tuple[int, int]]:
    """Yield each record's kind, and where its content starts."""
    position = 0
    while position < len(data):
        kind, position = _short_number(data, position)
        size, position = _short_number(data, position)
        yield kind, position
        position += size


def _short_number(data: bytes, start: int) -> tuple[int, int]:
    """Read a number of up to four bytes of seven bits each, and return it with the position after it."""
    number = 0
    for place, byte in enumerate(data[start : start + 4]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return number, start + place + 1
    raise struct.error("a record is cut short")


def _text(data: bytes, start: int) -> tuple[str, int]:
    """Read UTF-16 text behind its length, and return it with the position after it."""
    (length,) = _NUMBER.unpack_from(data, start)
    start += _NUMBER.size
    if length == 0xFFFFFFFF:  # no text
        return "", start
    end = start + 2 * length
    return data[start:end].decode("utf-16-le", "replace"), end
