"""Judging whether the records that Kafka's compaction removed before they were read would have changed a basket.

Nobody can read a removed record. But it went because a later one has the same key, and that one lies between the hole
and the partition's end. The removal is harmless if each of those later records replaces its key's earlier ones in the
basket too: it is a version of the very order, or order line, that its key names.
"""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamfim.config.fields import Fields
from streamfim.core.events import NO_TIME, Batch, Events, Records
from streamfim.core.versions import NO_VERSION
from streamfim.events.documents.presets import preset_in_force
from streamfim.formats.removal import RemovedRecords

_WORD = re.compile(r"[^\W_]+")


class Survivors(NamedTuple):
    """A batch of a partition, with what only Kafka knows of it."""

    batch: Batch
    records: Callable[[], Records]  # a function, since most batches need none of their keys
    hole_end: int | None  # the offset after the last removed record, if the batch has holes
    partition_end: int


def removal_after(
    known: RemovedRecords | None, survivors: Survivors, fields: Fields, now_ms: int
) -> RemovedRecords | None:
    """Return what is known of a partition's removed records once a batch has been read."""
    removal = known
    if survivors.hole_end is not None:
        removal = _with_hole(known, survivors.hole_end, survivors.partition_end, now_ms)
    if removal is None:
        return None
    removal = _dated(removal, survivors.batch.events)
    judge_until = removal.judge_until
    if judge_until is None:
        return removal
    if not removal.is_loss and not _replace_earlier_records(survivors.batch, survivors.records(), fields):
        removal = replace(removal, is_loss=True)
    if survivors.batch.end < judge_until:
        return removal
    return replace(removal, judge_until=None) if removal.lost_until is not None else None


def _with_hole(known: RemovedRecords | None, hole_end: int, partition_end: int, now_ms: int) -> RemovedRecords:
    """Add a hole to the run of holes that is being judged, or begin a new run."""
    if known is not None and known.judge_until is not None:
        return replace(known, found=now_ms, undated_from=hole_end, judge_until=partition_end)
    earlier_loss = known.lost_until if known else None
    return RemovedRecords(now_ms, undated_from=hole_end, judge_until=partition_end, earlier_loss=earlier_loss)


def _dated(removal: RemovedRecords, events: Events) -> RemovedRecords:
    """Date the last hole by the purchases up to the first after it, if that is among these.

    A cancel or delete may bear the time at which it was sent, which says nothing of the orders around it.
    """
    if removal.undated_from is None:
        return removal
    purchases = events.where(~events.cancels & (events.rows.lengths > 0))
    first_after = int(np.searchsorted(purchases.offsets, removal.undated_from))
    if first_after == len(purchases):
        return removal
    newest = int(purchases.times[: first_after + 1].max())
    time = removal.found if newest == NO_TIME else min(newest, removal.found)  # a wrong date must not last
    return replace(removal, undated_from=None, time=max(time, removal.time or time))


def _replace_earlier_records(batch: Batch, records: Records, fields: Fields) -> bool:
    """Tell whether each record of a batch makes the earlier ones with its key needless."""
    events = batch.events
    if not preset_in_force(fields).fields.version_field:
        return not records.payloads  # without versions an order's events add up, so each one is needed
    has_value = np.array([payload is not None for payload in records.payloads], bool)
    if not np.isin(records.offsets[has_value], events.offsets).all():
        return False  # a skipped or rejected record may have taken the place of a purchase
    replaces = events.cancels if events.versions is None else events.cancels | (events.versions != NO_VERSION)
    keys = dict(zip(records.offsets.tolist(), records.keys(), strict=True))
    return bool(replaces.all()) and _keys_name_events(events, keys, fields)


def _keys_name_events(events: Events, keys: Mapping[int, bytes | None], fields: Fields) -> bool:
    """Tell whether each event's key holds its id, and its line if it has one."""
    is_keyed_by_row = fields.preset == "debezium"  # a line is then the table's own key, which may stand alone
    lines = events.lines or [""] * len(events)
    for offset, order_id, line in zip(events.offsets.tolist(), events.ids, lines, strict=True):
        name = line if line and is_keyed_by_row else f"{order_id} {line}"
        key = (keys[offset] or b"").decode(errors="replace")
        if not order_id or not set(_WORD.findall(name)) <= set(_WORD.findall(key)):
            return False
    return True
