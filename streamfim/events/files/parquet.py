"""Reads a Parquet file as blocks of rows. Arrow is slow to import, so that waits until such a file is opened."""

from collections.abc import Iterator
from typing import BinaryIO

from streamfim.core.errors import InputError
from streamfim.events.columns import BATCH_ROWS, Block, ColumnBlock
from streamfim.events.values import cell_text


class ParquetReader:
    """Reads the column names, the number of rows and then the rows of one Parquet file.

    Making one raises InputError if the file is cut short or is not Parquet.
    """

    def __init__(self, file: BinaryIO) -> None:
        import pyarrow as pa
        import pyarrow.parquet

        self._read_errors = (pa.ArrowException, OSError, UnicodeError)
        try:
            self._file = pyarrow.parquet.ParquetFile(file)
            self.header = list(map(cell_text, self._file.schema_arrow.names))
        except self._read_errors as error:
            raise InputError(f"it is not a whole Parquet file ({error})") from None
        self.row_count: int = self._file.metadata.num_rows

    def blocks(self) -> Iterator[Block]:
        """Yield the rows in blocks, numbered from 1. Raises InputError on reaching damaged data."""
        start = 1
        try:
            for record_batch in self._file.iter_batches(BATCH_ROWS):
                record_batch.validate(full=True)
                yield ColumnBlock.of_arrow(start, record_batch)
                start += record_batch.num_rows
        except self._read_errors as error:
            raise InputError(f"the Parquet data is damaged from row {start:,} ({error})") from None
