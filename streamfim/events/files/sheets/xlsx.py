"""Measures the sheets of an .xlsx workbook."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

from streamfim.events.files.sheets.extent import Extent

_WORKBOOK = "xl/workbook.xml"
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


def measure(archive: ZipFile, sheets: Collection[str]) -> Iterator[Extent]:
    """Measure the sheets with these names. Another kind of workbook has none.

    Raises ElementTree.ParseError, BadZipFile or zlib.error if the archive is damaged.
    """
    workbook = _members_in_lower_case(archive).get(_WORKBOOK)
    if workbook is None:
        return
    members = members_by_relationship(archive, _WORKBOOK)
    for sheet in ElementTree.fromstring(archive.read(workbook)).iterfind(".//{*}sheet"):
        name = sheet.get("name", "")
        relationship_id = next((value for key, value in sheet.items() if key.endswith("}id")), "")
        if name in sheets and relationship_id in members:
            yield _measure_sheet(archive, name, members[relationship_id])


def members_by_relationship(archive: ZipFile, workbook: str) -> dict[str, str]:
    """Return the archive's members that its `workbook` member refers to, by the id of each relationship."""
    members = _members_in_lower_case(archive)
    relationships = members.get(f"xl/_rels/{PurePosixPath(workbook).name}.rels")
    if relationships is None:
        return {}
    found = {}
    for relationship in ElementTree.fromstring(archive.read(relationships)):
        target = relationship.get("Target", "").lower()
        path = "xl/" + target.removeprefix("/").removeprefix("xl/")
        if path in members:
            found[relationship.get("Id", "")] = members[path]
    return found


def _members_in_lower_case(archive: ZipFile) -> dict[str, str]:
    return {name.lower(): name for name in archive.namelist()}


def _measure_sheet(archive: ZipFile, sheet: str, member: str) -> Extent:
    """Follow the rows and cells. One that does not give its place comes next after the one before it."""
    extent = Extent(sheet)
    row = 0
    column = 0
    for is_row, letters, digits, has_content in _tags(archive, member):
        if is_row:
            row = int(digits) if digits else row + 1
            column = 0
            continue
        column = _column_number(letters) if letters else column + 1
        if has_content:
            extent.fill(column, int(digits) if digits else row)
    return extent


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
