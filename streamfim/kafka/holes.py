"""Finding the offsets whose records have been removed from the middle of a partition.

A partition's offsets are consecutive when they are written. A consumer is handed no record for a transaction's marker
or for a record of an aborted one, but it does see those in its fetches. Any other offset was removed by compaction.
"""

from collections.abc import Sequence

import numpy as np

from streamfim.core.rows import Array


def end_of_last_hole(read: range, delivered: Array | Sequence[int], withheld: Sequence[range]) -> int | None:
    """Return the offset just after the last of `read` that is neither delivered nor withheld, or None if all are."""
    if len(delivered) == len(read):
        return None
    offsets = np.asarray(delivered, np.int64)
    spans = [range(read.start - 1, read.start), *withheld, range(read.stop, read.stop + 1)]
    starts = np.concatenate([offsets, [span.start for span in spans]]).clip(read.start - 1, read.stop)
    stops = np.concatenate([offsets + 1, [span.stop for span in spans]]).clip(min=read.start)
    by_start = np.argsort(starts)
    later_starts = starts[by_start][1:]
    explained_up_to = np.maximum.accumulate(stops[by_start])[:-1]
    hole_ends = later_starts[later_starts > explained_up_to]
    return int(hole_ends[-1]) if len(hole_ends) else None
