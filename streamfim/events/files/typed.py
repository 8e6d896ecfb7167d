"""Tables whose cells have types: workbooks and Parquet."""

import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO

from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_WHOLE_FILE_BYTES
from streamfim.events.tables.columns import BATCH_ROWS, Block, ColumnBlock, RowBlock
from streamfim.events.tables.headers import listed, recognise
from streamfim.events.values import cell_text


class Parquet:
    def __init__(self, file: BinaryIO) -> None:
        import pyarrow as pa
        import pyarrow.parquet

        self._errors = (pa.ArrowException, OSError, UnicodeError)
        try:
            self._file = pyarrow.parquet.ParquetFile(file)
            self.header = list(map(cell_text, self._file.schema_arrow.names))
        except self._errors as error:
            raise InputError(f"it is not a whole Parquet file ({error})") from None
        self.rows: int = self._file.metadata.num_rows

    def blocks(self) -> Iterator[Block]:
        start = 1
        try:
            for part in self._file.iter_batches(BATCH_ROWS):
                part.validate(full=True)
                yield ColumnBlock.of_arrow(start, part)
                start += part.num_rows
        except self._errors as error:
            raise InputError(f"the Parquet data is damaged from row {start:,} ({error})") from None


class Sheet:
    """The sheet that is asked for, or else the only one that has items on it."""

    def __init__(self, file: BinaryIO, name: str | None) -> None:
        from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        try:
            _check_archive(file)
            workbook = CalamineWorkbook.from_filelike(file)
            if name is not None and name not in workbook.sheet_names:
                raise InputError(f"--sheet: there is no sheet {name!r}; there are {listed(workbook.sheet_names)}")
            shown = [
                sheet.name
                for sheet in workbook.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
            ]
            wanted = shown if name is None else [name]
            sheets = [workbook.get_sheet_by_name(one, load_merged_cells=False) for one in wanted]
        except (CalamineError, zipfile.BadZipFile) as error:
            raise InputError(
                f"it is not a workbook that can be read ({error}); if it is a zip archive, unpack it"
            ) from None
        filled = [sheet for sheet in sheets if sheet.end is not None]
        filled = [sheet for sheet in filled if _has_item_column(sheet)] or filled
        if len(filled) > 1:
            raise InputError(f"there are the sheets {listed([sheet.name for sheet in filled])}; give --sheet")
        self.name = filled[0].name if filled else name
        self.rows = filled[0].total_height + 1 if filled else 0
        self._rows: Iterator[list[Any]] = filled[0].iter_rows() if filled else iter([])

    def blocks(self) -> Iterator[Block]:
        start = 1
        while rows := list(islice(self._rows, BATCH_ROWS)):
            yield RowBlock(start, rows)
            start += len(rows)


def _has_item_column(sheet: Any) -> bool:
    headers = (list(map(cell_text, row)) for row in islice(sheet.iter_rows(), 20))
    return any("item" in recognise(row) and sum(map(bool, row)) > 1 for row in headers)


def _check_archive(file: BinaryIO) -> None:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WHOLE_FILE_BYTES:
                raise InputError(f"the workbook unpacks to over {MAX_WHOLE_FILE_BYTES >> 30} GiB; save it as CSV")
    file.seek(0)
