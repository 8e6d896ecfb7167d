"""Recognising a content that was never an export: the start of a new one, written over the rest of the old.

A program that overwrites a file without emptying it leaves such a mixture while it pauses. Nothing shows that until
the program goes on. The mixture then holds nothing that its neighbours lack but the torn row at its seam, so it can go.
"""

import numpy as np

from streamfim.core.rows import Array
from streamfim.ingest.files.known import Content
from streamfim.ingest.files.overlap import Fingerprints, StoredEvents

_TORN_ROWS = 1


def is_written_over(content: Content, previous: Content) -> bool:
    """Tell whether a content is the same file on the disk as the one before it, at the same size."""
    return (content.size, content.cursor.inode) == (previous.size, previous.cursor.inode)


def is_mixture(before: StoredEvents, suspect: StoredEvents, after: Fingerprints) -> bool:
    """Tell whether a content's events are the first of the content after it, and then the last of the one before."""
    expiries = [stored.deleted_before for stored in (before, suspect) if stored.deleted_before is not None]
    contents = [before.events, suspect.events, after]
    if expiries and after.is_dated:
        contents = [events.take(events.times >= max(expiries)) for events in contents]
    old, mixed, new = (events.hashes(after.is_dated, with_ids=True) for events in contents)
    new_start = _common_start(mixed, new)
    old_end = _common_start(mixed[::-1], old[::-1])
    # If the start is the old one too, the row at the seam is all that has changed, and may be a correction.
    return new_start > _common_start(mixed, old) and new_start + _TORN_ROWS + old_end >= len(mixed)


def _common_start(first: Array, second: Array) -> int:
    length = min(len(first), len(second))
    differences = np.flatnonzero(first[:length] != second[:length])
    return int(differences[0]) if len(differences) else length
