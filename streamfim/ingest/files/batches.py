"""The batches of a file, as they are committed."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from streamfim.core.events import Batch, Events
from streamfim.core.rows import Array, Rows
from streamfim.formats.encoded_events import numbered


def with_first_two_joined(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Yield the same records. A file's first batch is only its head, which is not worth a chunk of its own."""
    first_two = list(islice(batches, 2))
    if len(first_two) == 2:
        first, second = first_two
        events = _joined(first.events, second.events)
        first_two = [Batch(events, second.end, first.rejected + second.rejected, first.skipped + second.skipped)]
    yield from first_two
    yield from batches


def _joined(first: Events, second: Events) -> Events:
    parts = (first, second)
    numbers: dict[str, int] = {}
    rows = Rows.join([part.rows.mapped(numbered(part.names, numbers)) for part in parts])

    def optional(columns: list[Array | None], dtype: type) -> Array | None:
        if all(column is None for column in columns):
            return None
        pairs = zip(parts, columns, strict=True)
        return np.concatenate([np.zeros(len(part), dtype) if column is None else column for part, column in pairs])

    has_lines = first.lines is not None or second.lines is not None
    return Events(
        names=list(numbers),
        rows=rows,
        offsets=np.concatenate([first.offsets, second.offsets]),
        times=np.concatenate([first.times, second.times]),
        ids=first.ids + second.ids,
        segments=first.segments + second.segments,
        cancels=np.concatenate([first.cancels, second.cancels]),
        versions=optional([first.versions, second.versions], np.int64),
        lines=[line for part in parts for line in part.lines or [""] * len(part)] if has_lines else None,
        undated=optional([first.undated, second.undated], bool),
    )
