"""Measures the sheets of an .xlsx workbook before they are loaded.

A loaded sheet takes memory for every cell up to its last row and column, filled or not. So one stray cell in a far
corner of a small file can take gigabytes. The size that a sheet declares is optional and often wrong, and is not used.
"""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_EMPTY_CELLS, MIN_FILLED_SHARE

_WORKBOOK = "xl/workbook.xml"
_RELATIONSHIPS = "xl/_rels/workbook.xml.rels"
_BYTES_AT_ONCE = 2**20
# The opening tag of a row or a cell. An XML parser would take several times as long as loading the sheet does.
_TAG = re.compile(
    rb"""
    <(?:\w++:)?(?:(row)|c)(?=[\s/>])
    (?:[^<>]*?\sr\s*=\s*["']([A-Za-z]{0,7})(\d{1,20}))?  # its column and row, if it gives them
    [^<>]*+(?:(?<!/)(>))?  # the end of a tag that has content; a cell with only a style has none
    """,
    re.VERBOSE,
)


class _Extent(NamedTuple):
    """How far a sheet's filled cells reach, and how many they are."""

    sheet: str
    last_column: int
    last_row: int
    filled_cells: int

    @property
    def cells(self) -> int:
        """The number of cells from A1 to the last row and column."""
        return self.last_column * self.last_row


def refuse_sparse_sheets(archive: ZipFile, sheets: Collection[str]) -> None:
    """Raise InputError if these sheets together span too many empty cells. Other kinds of workbook pass.

    Raises ElementTree.ParseError, BadZipFile or zlib.error if the archive is damaged.
    """
    extents = [_measure(archive, sheet, member) for sheet, member in _sheet_members(archive) if sheet in sheets]
    cells = sum(extent.cells for extent in extents)
    filled_cells = sum(extent.filled_cells for extent in extents)
    if cells - filled_cells > MAX_EMPTY_CELLS and filled_cells < MIN_FILLED_SHARE * cells:
        worst = max(extents, key=lambda extent: extent.cells - extent.filled_cells)
        column = _column_letters(worst.last_column)
        raise InputError(
            f"the sheet {worst.sheet!r} reaches to column {column} and row {worst.last_row}, "
            "but nearly all of that is empty; delete any stray cell there, or save the table as CSV"
        )


def _sheet_members(archive: ZipFile) -> Iterator[tuple[str, str]]:
    """Yield the name of each sheet, with that of the archive's member that holds its cells."""
    members = {name.lower(): name for name in archive.namelist()}
    if _WORKBOOK not in members or _RELATIONSHIPS not in members:
        return
    relationships = ElementTree.fromstring(archive.read(members[_RELATIONSHIPS]))
    targets = {relationship.get("Id"): relationship.get("Target", "") for relationship in relationships}
    for sheet in ElementTree.fromstring(archive.read(members[_WORKBOOK])).iterfind(".//{*}sheet"):
        relationship_id = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        target = targets.get(relationship_id, "").lower()
        path = "xl/" + target.removeprefix("/").removeprefix("xl/")
        if path in members:
            yield sheet.get("name", ""), members[path]


def _measure(archive: ZipFile, sheet: str, member: str) -> _Extent:
    """Follow the rows and cells. One that does not give its place comes next after the one before it."""
    row = 0
    column = 0
    last_row = 0
    last_column = 0
    filled_cells = 0
    for is_row, letters, digits, has_content in _tags(archive, member):
        if is_row:
            row = int(digits) if digits else row + 1
            column = 0
            continue
        column = _column_number(letters) if letters else column + 1
        if has_content:
            filled_cells += 1
            last_column = max(last_column, column)
            last_row = max(last_row, int(digits) if digits else row)
    return _Extent(sheet, last_column, last_row, filled_cells)


def _tags(archive: ZipFile, member: str) -> Iterator[tuple[bytes, bytes, bytes, bytes]]:
    """Yield the groups of each match of _TAG in a member's XML, which is read a block at a time."""
    rest = b""
    with archive.open(member) as file:
        while block := file.read(max(_BYTES_AT_ONCE, len(rest))):
            text = rest + block
            end = text.rfind(b">") + 1
            yield from _TAG.findall(text, 0, end)
            rest = text[end:]


@lru_cache(maxsize=2**14)
def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number


def _column_letters(number: int) -> str:
    if not number:
        return ""
    before, last = divmod(number - 1, 26)
    return _column_letters(before) + chr(ord("A") + last)
