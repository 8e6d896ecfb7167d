"""A stray cell far from a workbook's table is found before the sheet is loaded."""

import io
import struct
import zipfile

import openpyxl
import pytest
from openpyxl.styles import Font

from streamfim.core.errors import InputError
from streamfim.events.files.sheets import extent, xlsx
from streamfim.events.files.workbook import SheetReader

TABLE = [["order", "item"], ["a", "tea"], ["a", "mug"]]


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    book.active.title = "Orders"
    for row in TABLE:
        book.active.append(row)
    return book


def rows_of(book, sheet=None):
    file = io.BytesIO()
    book.save(file)
    return [row for block in SheetReader(file, sheet).blocks() for row in block.rows]


@pytest.mark.parametrize("bytes_at_once", [37, 2**20])
@pytest.mark.parametrize("strays", [["XFD702"], ["XFD1", "A702"]])
def test_stray_cells_are_refused_with_their_place(book, strays, bytes_at_once, monkeypatch):
    monkeypatch.setattr(xlsx, "_BYTES_AT_ONCE", bytes_at_once)
    for place in strays:
        book.active[place] = "x"
    with pytest.raises(InputError, match="'Orders' reaches to column XFD and row 702"):
        rows_of(book)


def test_cells_that_do_not_give_their_place_are_followed(book):
    saved = io.BytesIO()
    book.save(saved)
    far_rows = f"<row r='701'/><row>{'<c/>' * 16_383}<c><v>1</v></c></row></sheetData>".encode()
    changed = io.BytesIO()
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(changed, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"</sheetData>", far_rows))
    with pytest.raises(InputError, match="column XFD and row 702"):
        SheetReader(changed, None)


def test_a_far_cell_with_only_a_style_does_no_harm(book):
    book.active["XFD5002"].font = Font(bold=True)
    assert rows_of(book) == TABLE


def test_the_sheets_that_are_loaded_share_the_limit(book):
    book.create_sheet("Notes")["XFD400"] = "x"
    book.create_sheet("Sums")["XFD300"] = "x"
    with pytest.raises(InputError, match="'Notes' reaches"):
        rows_of(book)
    assert rows_of(book, "Orders") == TABLE


def test_a_well_filled_sheet_may_have_more_empty_cells(book, monkeypatch):
    monkeypatch.setattr(extent, "MAX_EMPTY_CELLS", 5)
    book.active["E5"] = "x"
    assert len(rows_of(book)) == 5


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file


def ods_book(far_cell_is_filled):
    def cell(text):
        return f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in TABLE)
    rows += '<table:table-row table:number-rows-repeated="698"><table:table-cell/></table:table-row>'
    far_cell = cell("x") if far_cell_is_filled else "<table:table-cell/>"
    rows += f'<table:table-row><table:table-cell table:number-columns-repeated="16383"/>{far_cell}</table:table-row>'
    prefixes = ("office", "table", "text")
    spaces = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in prefixes)
    sheet = f'<office:spreadsheet><table:table table:name="Orders">{rows}</table:table></office:spreadsheet>'
    content = f"<office:document-content {spaces}><office:body>{sheet}</office:body></office:document-content>"
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def xlsb_book(far_cell_is_filled):
    def record(kind, content=b""):
        head = [kind] if kind < 128 else [kind & 127 | 128, kind >> 7]
        return bytes([*head, len(content)]) + content

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def row(number, cells):
        return record(0, struct.pack("<I13x", number)) + b"".join(cells)

    def cell(column, value):
        place = struct.pack("<I4x", column)
        return record(6, place + text(value)) if value else record(1, place)

    rows = [row(number, (cell(*each) for each in enumerate(values))) for number, values in enumerate(TABLE)]
    rows.append(row(701, [cell(16_383, "x" if far_cell_is_filled else None)]))
    sheet = record(129) + record(148, bytes(16)) + record(145) + b"".join(rows) + record(146) + record(130)
    workbook = record(131) + record(156, bytes(8) + text("rId1") + text("Orders")) + record(144) + record(132)
    relationships = '<Relationships><Relationship Id="rId1" Target="worksheets/sheet1.bin"/></Relationships>'
    members = {"xl/workbook.bin": workbook, "xl/_rels/workbook.bin.rels": relationships}
    return zipped(members | {"xl/worksheets/sheet1.bin": sheet})


@pytest.mark.parametrize("other_book", [ods_book, xlsb_book])
def test_other_kinds_of_workbook_are_measured_too(other_book):
    (block,) = SheetReader(other_book(far_cell_is_filled=False), None).blocks()
    assert block.rows == TABLE
    with pytest.raises(InputError, match="'Orders' reaches to column XFD and row 702"):
        SheetReader(other_book(far_cell_is_filled=True), None)
