"""What a cursor remembers of its partition's ids, so that a fault in them is found across batches and restarts."""

import msgspec

MAX_SKIPPED_IDS = 20


class RecordCounts(msgspec.Struct, array_like=True, frozen=True):
    """How many of a partition's records were accepted, skipped and rejected."""

    accepted: int = 0
    skipped: int = 0
    rejected: int = 0


class RunawayId(msgspec.Struct, frozen=True):
    """An id that has gathered the events of many orders. It stops the worker."""

    id: str
    start: int  # the offset of its first event that is known


class MissingIds(msgspec.Struct, frozen=True):
    """A streak of order lines that were rejected for want of an id. Lines with ids may lie between them."""

    start: int  # the offset of the first
    counts_before: RecordCounts  # the cursor's counts at `start`
    lines: int
    quiet: int  # the purchases since the last of them
    passed: bool = False  # the user chose to go on past it


class IdHistory(msgspec.Struct, omit_defaults=True, frozen=True):
    """What has been seen of a partition's ids. Its size does not grow with the partition's."""

    busiest: bytes = b""  # the table of the ids that have had the most events of late
    recent: bytes = b""  # the table of the latest order lines
    line_score: int = 0  # above 0 if the events look like order lines, and below if like whole orders
    runaway: RunawayId | None = None
    missing: MissingIds | None = None
    skipped_ids: tuple[str, ...] = ()  # runaway ids that the user chose to go on without
    found_fields: tuple[str, ...] = ()  # each field flag, with its value, that some record has been seen to fit
    earliest: int = 0  # no offset before this one can be read again, since its chunk had another shift
