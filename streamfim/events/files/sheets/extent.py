"""How far a sheet reaches, and the limit on its empty cells."""

from collections.abc import Iterable
from dataclasses import dataclass

from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_EMPTY_CELLS, MIN_FILLED_SHARE


@dataclass
class Extent:
    """How far a sheet's filled cells reach, and how many they are. Rows and columns count from 1."""

    sheet: str
    last_column: int = 0
    last_row: int = 0
    filled_cells: int = 0

    @property
    def cells(self) -> int:
        """The number of cells from A1 to the last row and column."""
        return self.last_column * self.last_row

    def fill(self, column: int, row: int, cells: int = 1) -> None:
        """Count some filled cells, the last of which lies at this place."""
        self.filled_cells += cells
        self.last_column = max(self.last_column, column)
        self.last_row = max(self.last_row, row)


def refuse_sparse_sheets(measured: Iterable[Extent]) -> None:
    """Raise InputError if these sheets together span too many empty cells."""
    extents = list(measured)
    cells = sum(extent.cells for extent in extents)
    filled_cells = sum(extent.filled_cells for extent in extents)
    if cells - filled_cells > MAX_EMPTY_CELLS and filled_cells < MIN_FILLED_SHARE * cells:
        worst = max(extents, key=lambda extent: extent.cells - extent.filled_cells)
        column = _column_letters(worst.last_column)
        raise InputError(
            f"the sheet {worst.sheet!r} reaches to column {column} and row {worst.last_row}, "
            "but nearly all of that is empty; delete any stray cell there, or save the table as CSV"
        )


def _column_letters(number: int) -> str:
    if not number:
        return ""
    before, last = divmod(number - 1, 26)
    return _column_letters(before) + chr(ord("A") + last)
