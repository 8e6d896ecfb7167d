"""The check that purchases still come where records do, judged by each source's own history."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from streamfim.core.text import counted, printable
from streamfim.core.times import format_instant
from streamfim.formats.pace import PATIENCE_MS, is_backfill, limit_of, misses_since_purchase, pooled
from streamfim.formats.state import Cursor
from streamfim.formats.tally import NEVER_PURCHASES, Tally
from streamfim.query.freshness.reasons import Reason, reason
from streamfim.query.freshness.records import PartitionProgress, StreamRecords

REJECTED_IN_A_ROW_TO_WARN = 20
_ARRIVING_MS = 600_000  # a partition that has had no record for longer is merely quiet
_REMINDER_MS = 86_400_000
_SHARE_OF_LIMIT = 0.1  # what each further partition adds: about twice its ordinary gap
_MOST_NAMED = 3


class _Cause(NamedTuple):
    """What becomes of the records in place of purchases, and what to do about it."""

    effect: str
    mending: str


_CAUSES = {
    "where": _Cause("The filter lets none through.", "Compare --where with the values that the records have now"),
    "no_items": _Cause("They have no items.", "Compare --items-field with the records"),
    "quantity": _Cause("Their quantities are zero or negative.", "Compare --quantity-field with the records"),
    "id": _Cause("Their id is one that is left out.", "Compare --id-field with the records"),
    "too_old": _Cause("Their times are too old for the window.", "Compare --time-field with the records' times"),
    "rejected": _Cause("They are rejected.", "See why with `streamfim rejected`"),
    "other": _Cause("They are skipped.", "Compare the decoder and the field flags with the records"),
}


def stopped_purchases(records: StreamRecords) -> Iterator[Reason]:
    """Find the sources, or else the single partitions, whose latest records hold no purchase against all odds."""
    for name, partitions in _by_source(records):
        since = _last_purchase(partitions)
        if any(partition.cursor.reread and partition.lag for partition in partitions):
            continue
        dry = _without_purchases_since(since, partitions)
        if _has_stopped(dry, partitions, since, records.now):
            yield _reason(name, dry, partitions, since)
            continue
        dry = [partition for partition in partitions if _has_stopped_alone(partition, records.now)]
        if dry:
            since = min(_last_purchase([partition]) for partition in dry)
            yield _reason(_labels(dry), dry, dry, since)


def ended_stretches(records: StreamRecords) -> Iterator[str]:
    """Yield a warning for each source whose purchases stopped within the last day, and have come back by now."""
    for name, partitions in _by_source(records):
        stretches = [partition.cursor.dry_stretch for partition in partitions]
        recent = [stretch for stretch in stretches if stretch and records.now - stretch.end < _REMINDER_MS]
        if recent:
            start = min(stretch.start for stretch in recent)
            end = max(stretch.end for stretch in recent)
            misses = counted(sum(stretch.misses for stretch in recent), "record")
            yield (
                f"From {format_instant(start)} to {format_instant(end)}, {misses} of {name} gave no purchase. "
                f"If they held orders, {_recovery(partitions, start)}."
            )


def ended_rejections(records: StreamRecords) -> Iterator[str]:
    """Yield a warning for each topic in which a run of rejected records ended within the last day.

    Such a run may be too short to stop the worker or the purchases. A flag that was mended to fit only a field's new
    name leaves one in each partition that had not been read as far as the change.
    """
    for name, partitions in _by_source(records):
        if any(one.origin.topic and _has_ended_rejections(one.cursor, records.now) for one in partitions):
            yield (
                f"At least {REJECTED_IN_A_ROW_TO_WARN} records in a row of {name} were rejected; see `streamfim "
                "rejected`. If they held orders, start the workers with --retry-rejected and flags that fit them too."
            )


def _has_ended_rejections(cursor: Cursor, now: int) -> bool:
    offsets = [one.offset for one in cursor.rejections if now - one.time < _REMINDER_MS]
    ended = [offset for offset in offsets if offset < cursor.streak.start]
    span = REJECTED_IN_A_ROW_TO_WARN - 1
    return any(last - first == span for first, last in zip(ended, ended[span:], strict=False))


def _by_source(records: StreamRecords) -> Iterator[tuple[str, list[PartitionProgress]]]:
    """Group the partitions that have had records. All files are one source, since one takes over from another."""
    read = [partition for partition in records.partitions if partition.cursor.marks and not partition.is_given_up]
    for name, partitions in groupby(sorted(read, key=_source_of), _source_of):
        yield name, list(partitions)


def _source_of(partition: PartitionProgress) -> str:
    if partition.origin.topic:
        return f"the topic {partition.origin.topic}"
    return "the files" if partition.origin.file else partition.origin.label


def _last_purchase(partitions: Sequence[PartitionProgress]) -> int:
    """Return when the last purchase was read, or else the first record."""
    cursors = [partition.cursor for partition in partitions]
    times = [cursor.marks[-1].time for cursor in cursors if cursor.pace.purchases]
    return max(times) if times else min(cursor.marks[-1].time for cursor in cursors)


def _without_purchases_since(since: int, partitions: Sequence[PartitionProgress]) -> list[PartitionProgress]:
    """Leave out the files that were finished by then, and the partitions that did without purchases all along."""
    dry = []
    for partition in partitions:
        cursor = partition.cursor
        is_finished = not partition.origin.topic and (cursor.last_read or 0) < since
        is_barren = not cursor.pace.purchases and cursor.marks[-1].time < since
        if misses_since_purchase(cursor) and not is_finished and not is_barren:
            dry.append(partition)
    return dry


def _has_stopped(dry: Sequence[PartitionProgress], peers: Sequence[PartitionProgress], since: int, now: int) -> bool:
    """Tell whether the misses of the `dry` partitions are too many for the history of the `peers`, and have lasted."""
    if not dry:
        return False
    cursors = [partition.cursor for partition in dry]
    # A file is often read in one go, and its last rows say nothing of what comes next.
    until = now if dry[0].origin.topic else max(cursor.last_read or 0 for cursor in cursors)
    if until - since < PATIENCE_MS or any(is_backfill(cursor, now - since) for cursor in cursors):
        return False
    misses = sum(map(misses_since_purchase, cursors))
    if sum(partition.lag for partition in dry) > misses:  # the purchases may be in the backlog
        return False
    further_partitions = max(0, sum(bool(cursor.pace.purchases) for cursor in cursors) - 1)
    limit = limit_of(pooled([partition.cursor.pace for partition in peers]))
    return misses >= limit * (1 + _SHARE_OF_LIMIT * further_partitions)


def _has_stopped_alone(partition: PartitionProgress, now: int) -> bool:
    cursor = partition.cursor
    is_arriving = now - (cursor.last_read or 0) < _ARRIVING_MS
    if not is_arriving or not cursor.pace.purchases:
        return False
    return _has_stopped([partition], [partition], cursor.marks[-1].time, now)


def _reason(name: str, dry: Sequence[PartitionProgress], peers: Sequence[PartitionProgress], since: int) -> Reason:
    cursors = [partition.cursor for partition in dry]
    stretch = sum((cursor.tally - cursor.marks[-1].tally for cursor in cursors), Tally())
    before = sum((partition.cursor.marks[-1].tally for partition in peers), Tally())
    cause = _CAUSES[_commonest_beyond_habit(stretch, before)]
    why = f"Purchases have stopped in {name}: the last {counted(stretch.misses, 'record')} gave none. {cause.effect}"
    advice = f"{cause.mending}. Mend the flag or the producer, and {_recovery(dry, since)}."
    return reason("no_purchases", printable(why), since, advice)


def _commonest_beyond_habit(stretch: Tally, before: Tally) -> str:
    """Return the kind of miss that is furthest above its earlier share, in standard deviations."""
    counts = _misses_by_cause(stretch)
    earlier_counts = _misses_by_cause(before)

    def surprise(cause: str) -> float:
        expected = stretch.records * earlier_counts[cause] / max(1, before.records)
        return (counts[cause] - expected) / math.sqrt(expected + 1)

    return max((cause for cause in _CAUSES if counts[cause]), key=surprise, default="other")


def _misses_by_cause(tally: Tally) -> dict[str, int]:
    counts = dict.fromkeys(_CAUSES, 0) | {"too_old": tally.too_old, "rejected": tally.rejected}
    for skip_reason, count in tally.skip_reasons().items():
        if skip_reason not in NEVER_PURCHASES:
            counts[skip_reason if skip_reason in counts else "other"] += count
    return counts


def _recovery(partitions: Sequence[PartitionProgress], since: int) -> str:
    origin = partitions[0].origin
    if not origin.topic and not origin.file:
        return "send those records again"
    return f"start the workers with `streamfim run --reread-since {format_instant(since)}` and the flags that fit"


def _labels(partitions: Sequence[PartitionProgress]) -> str:
    named = ", ".join(partition.origin.label for partition in partitions[:_MOST_NAMED])
    others = len(partitions) - _MOST_NAMED
    return f"{named} and {others:,} more" if others > 0 else named
