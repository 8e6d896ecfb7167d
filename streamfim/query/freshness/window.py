"""The checks on what has been published: that there is something, and that it lacks no orders."""

from collections.abc import Iterator, Sequence

from streamfim.formats.meta import STORE_HAS_LOST, is_about_reading
from streamfim.query.freshness.reasons import Reason, reason
from streamfim.query.freshness.records import StreamRecords


def empty_store(records: StreamRecords) -> Iterator[Reason]:
    """Find that there are no rules to be fresh."""
    since = min((beat.started for beat in records.workers.values()), default=None)
    if not any(partition.cursor.accepted for partition in records.partitions):
        advice = "Check that orders reach the --source. `streamfim rejected` lists those that could not be read."
        yield reason("empty", "The store holds no orders yet.", since, advice)
    elif records.meta is None:
        yield reason("empty", "No rules have been published yet.", since, "Wait for the miner's first refresh.")


def incomplete_window(records: StreamRecords) -> Iterator[Reason]:
    """Find that the longest window lacks events that no reader is going to bring."""
    causes = [cause for cause in records.meta["incomplete"] if not is_about_reading(cause)] if records.meta else []
    if causes:
        why = " ".join(["The window lacks some of its orders.", *causes])
        since = records.report.incomplete_since if records.report else None
        yield reason("incomplete", why, since, _how_to_complete(causes))


def _how_to_complete(causes: Sequence[str]) -> str:
    """Say how to load the missing orders beside a running miner, and whether that ends the reason."""
    loading = "`streamfim run --role ingest --until-end`"
    if all(cause.startswith(STORE_HAS_LOST) for cause in causes):
        return (
            f"Read that source again with {loading}, its --source and its field flags. "
            "Or wait for the window to move past what is missing."
        )
    return (
        f"If a file has those orders, load it with {loading} and its --source; an order that is stored already counts "
        "once only if it has the same id. The rules then have them, but this reason stays until the window has moved "
        "past that time, since nothing shows that the file had them all."
    )
