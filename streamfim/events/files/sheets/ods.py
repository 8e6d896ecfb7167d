"""Measures the sheets of an OpenDocument workbook."""

from collections.abc import Mapping
from xml.etree import ElementTree
from zipfile import ZipFile

from streamfim.events.files.sheets.extent import Extent

_CONTENT = "content.xml"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_SHEET = f"{_TABLE}table"
_ROW = f"{_TABLE}table-row"
_CELLS = {f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"}
_FORMULA = f"{_TABLE}formula"
_ROWS_REPEATED = f"{_TABLE}number-rows-repeated"
_COLUMNS_REPEATED = f"{_TABLE}number-columns-repeated"
_BYTES_AT_ONCE = 2**20


def measure(archive: ZipFile) -> list[Extent]:
    """Measure all the sheets, since opening such a workbook loads them all. Another kind of workbook has none."""
    if _CONTENT not in archive.namelist():
        return []
    follower = _CellFollower()
    parser = ElementTree.XMLParser(target=follower)
    with archive.open(_CONTENT) as file:
        while block := file.read(_BYTES_AT_ONCE):
            parser.feed(block)
    return follower.extents


class _CellFollower:
    """The target of an XML parser. A row or cell does not give its place, but may stand for many that are alike."""

    def __init__(self) -> None:
        self.extents: list[Extent] = []
        self._row = 0
        self._rows_alike = 1
        self._column = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == _SHEET:
            self.extents.append(Extent(attributes.get(f"{_TABLE}name", "")))
            self._row = 0
        elif tag == _ROW:
            self._rows_alike = _repeats(attributes.get(_ROWS_REPEATED, ""))
            self._row += self._rows_alike
            self._column = 0
        elif tag in _CELLS and self.extents:
            cells_alike = _repeats(attributes.get(_COLUMNS_REPEATED, ""))
            self._column += cells_alike
            if _VALUE_TYPE in attributes or _FORMULA in attributes:
                self.extents[-1].fill(self._column, self._row, cells_alike * self._rows_alike)


def _repeats(text: str) -> int:
    return int(text[:20]) if text.isdecimal() else 1
