"""Reads a Parquet file as blocks of rows, or as documents if it is nested.

Arrow is slow to import, so that waits until such a file is opened.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO, TypeVar

from streamfim.core.errors import InputError
from streamfim.events.columns import BATCH_ROWS, Block, ColumnBlock
from streamfim.events.nested.leaves import schema_leaves
from streamfim.events.values import cell_text

_Part = TypeVar("_Part")


class ParquetReader:
    """Reads the column names, the number of rows and then the rows of one Parquet file.

    Making one raises InputError if the file is cut short or is not Parquet. Rows are numbered from 1, and reading them
    raises InputError on reaching damaged data.
    """

    def __init__(self, file: BinaryIO) -> None:
        import pyarrow as pa
        import pyarrow.parquet

        self._read_errors = (pa.ArrowException, OSError, UnicodeError, OverflowError)
        try:
            self._file = pyarrow.parquet.ParquetFile(file)
            self.header = list(map(cell_text, self._file.schema_arrow.names))
            self.leaves = schema_leaves(self._file.schema_arrow)
        except self._read_errors as error:
            raise InputError(f"it is not a whole Parquet file ({error})") from None
        self.row_count: int = self._file.metadata.num_rows

    def blocks(self) -> Iterator[Block]:
        """Yield the rows as the blocks of a table."""
        return self._read(ColumnBlock.of_arrow)

    def documents(self, leaf_indexes: Iterable[int], read: Callable[[int, Any], _Part]) -> Iterator[_Part]:
        """Yield what `read` makes of the number of a row and a record batch from there, with only the given leaves."""
        return self._read(read, [self._file.schema.column(index).path for index in leaf_indexes])

    def _read(self, convert: Callable[[int, Any], _Part], columns: list[str] | None = None) -> Iterator[_Part]:
        """Yield what `convert` makes of each record batch and the number of its first row."""
        start = 1
        try:
            for record_batch in self._file.iter_batches(BATCH_ROWS, columns=columns):
                record_batch.validate(full=True)
                yield convert(start, record_batch)
                start += record_batch.num_rows
        except self._read_errors as error:
            raise InputError(f"the Parquet data is damaged from row {start:,} ({error})") from None
