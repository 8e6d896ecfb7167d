"""A stray cell far from a workbook's table is found before the sheet is loaded."""

import io
import zipfile

import openpyxl
import pytest
from openpyxl.styles import Font

from streamfim.core.errors import InputError
from streamfim.events.files import sheet_extent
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
    monkeypatch.setattr(sheet_extent, "_BYTES_AT_ONCE", bytes_at_once)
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
    monkeypatch.setattr(sheet_extent, "MAX_EMPTY_CELLS", 5)
    book.active["E5"] = "x"
    assert len(rows_of(book)) == 5
