"""Events in columns, as every source hands them on."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_AHEAD_MS
from streamfim.core.rows import Array, Rows
from streamfim.core.text import counted

NO_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Events:
    """One entry of each column for each event, in the order of their offsets."""

    names: list[str]  # distinct, and each as `to_name` gives it
    rows: Rows  # indexes into `names`, in any order, repeats allowed
    offsets: Array  # int64, rising: the Kafka offset, or the line or row of the file counted from 1
    times: Array  # int64 Unix milliseconds, or NO_TIME
    ids: list[str]  # "" for none
    segments: list[str]  # "" for none
    cancels: Array  # bool

    def __len__(self) -> int:
        return len(self.offsets)

    def where(self, keep: Array) -> "Events":
        if keep.all():
            return self
        ids = list(compress(self.ids, keep))
        segments = list(compress(self.segments, keep))
        rows = self.rows.take(keep)
        offsets = self.offsets[keep]
        times = self.times[keep]
        return Events(self.names, rows, offsets, times, ids, segments, self.cancels[keep])


class DroppedRecord(NamedTuple):
    """Why the record at an offset gave no event. The reason never quotes the payload."""

    offset: int
    reason: str


@dataclass(frozen=True)
class Batch:
    """What became of a run of records."""

    events: Events
    end: int  # the offset at which reading goes on
    rejected: list[DroppedRecord] = field(default_factory=list)  # malformed, in the order of their offsets
    skipped: list[DroppedRecord] = field(default_factory=list)  # well formed but no purchase: a return, a tombstone

    def between(self, start: int, end: int) -> "Batch":
        """The part with offsets from `start` up to `end`."""
        offsets = self.events.offsets
        return Batch(
            self.events.where((offsets >= start) & (offsets < end)),
            min(end, self.end),
            [note for note in self.rejected if start <= note.offset < end],
            [note for note in self.skipped if start <= note.offset < end],
        )

    def timed(self, now_ms: int) -> "Batch":
        """Give events without a time the present one, and reject those too far ahead of it."""
        times = np.where(self.events.times == NO_TIME, now_ms, self.events.times)
        ahead = times > now_ms + MAX_AHEAD_MS
        reason = "the time is more than 26 hours ahead"
        too_early = [DroppedRecord(offset, reason) for offset in self.events.offsets[ahead].tolist()]
        events = replace(self.events, times=times).where(~ahead)
        return Batch(events, self.end, sorted(self.rejected + too_early), self.skipped)

    def left_out(self) -> Counter[str]:
        return Counter(note.reason for note in (*self.rejected, *self.skipped))


class RowTally:
    """What became of the rows of one input."""

    def __init__(self) -> None:
        self.accepted = self.rejected = 0
        self._left_out: Counter[str] = Counter()
        self._first_rows: dict[str, int] = {}

    def add(self, batch: Batch) -> None:
        self.accepted += len(batch.events)
        self.rejected += len(batch.rejected)
        self._left_out += batch.left_out()
        for note in (*batch.rejected, *batch.skipped):
            self._first_rows.setdefault(note.reason, note.offset)

    def notes(self) -> list[str]:
        return [
            f"Left out {counted(count, 'row')}, the first at row {self._first_rows[reason]:,}: {reason}."
            for reason, count in self._left_out.most_common()
        ]

    def refuse_if_all_rejected(self) -> None:
        if self.rejected and not self.accepted:
            raise InputError(" ".join(["no row could be read.", *self.notes(), "Check the field flags"]))


class Records(NamedTuple):
    """Undecoded records: Kafka messages, or the lines of a file."""

    payloads: Sequence[bytes | None]  # None is a tombstone
    offsets: Array  # int64, rising
    times: Array  # int64 Unix milliseconds for events that name no time, or NO_TIME
    end: int


Decode = Callable[[Records], Batch]
