"""Reads events from files and pipes.

`input` is the way in. It takes the bytes from `source`, and `opening` hands them to the reader for their format:
`delimited`, `workbook` or `parquet` for a table, and `records` for JSON and other records. `detection` and
`table_start` work out what the flags leave unsaid, and `resuming` where to go on once a file has grown.
"""

from streamfim.events.files.catalogue import read_catalogue
from streamfim.events.files.input import Input, open_input
from streamfim.events.files.resuming import ResumePoint

__all__ = ["Input", "ResumePoint", "open_input", "read_catalogue"]
