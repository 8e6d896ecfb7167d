"""The form in which every source hands on its events.

A source reads `Records`, and a decoder turns them into a `Batch`: the `Events` that were accepted, stored by column,
and a `DroppedRecord` for each record that gave no event.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain, count
from operator import iadd
from typing import NamedTuple

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_AHEAD_MS
from streamfim.core.rows import Array, Rows, numbered
from streamfim.core.text import counted

NO_TIME = np.iinfo(np.int64).min
Headers = Sequence[tuple[str, bytes | None]]


@dataclass(frozen=True)
class Records:
    """Consecutive records that are not yet decoded: Kafka messages, or the lines of a file."""

    payloads: Sequence[bytes | None]  # None is a tombstone
    offsets: Array  # int64, rising
    times: Array  # int64 Unix milliseconds for events that name no time, or NO_TIME
    end: int  # the offset at which reading goes on
    topic: str | None = None
    # These are functions, because few decoders need them. A file's records have neither.
    read_keys: Callable[[], Iterable[bytes | None]] | None = None
    read_headers: Callable[[], Iterable[Headers | None]] | None = None

    @classmethod
    def join(cls, parts: Sequence["Records"], end: int) -> "Records":
        """Return the records of some consecutive parts, after which reading goes on at `end`."""
        no_numbers = np.zeros(0, np.int64)
        return cls(
            payloads=reduce(iadd, (part.payloads for part in parts), []),
            offsets=np.concatenate([no_numbers, *(part.offsets for part in parts)]),
            times=np.concatenate([no_numbers, *(part.times for part in parts)]),
            end=end,
            topic=parts[0].topic if parts else None,
            read_keys=lambda: chain.from_iterable(part.keys() for part in parts),
            read_headers=lambda: chain.from_iterable(part.headers() for part in parts),
        )

    def keys(self) -> list[bytes | None]:
        """Return each record's key, or None where it has none."""
        return list(self.read_keys()) if self.read_keys else [None] * len(self.offsets)

    def headers(self) -> list[Headers | None]:
        """Return each record's headers as pairs of a name and a value. One without any may have None."""
        return list(self.read_headers()) if self.read_headers else [None] * len(self.offsets)

    def take(self, positions: Array) -> "Records":
        """Return the records at these rising positions."""
        listed = positions.tolist()
        return replace(
            self,
            payloads=list(map(self.payloads.__getitem__, listed)),
            offsets=self.offsets[positions],
            times=self.times[positions],
            read_keys=lambda: map(self.keys().__getitem__, listed),
            read_headers=lambda: map(self.headers().__getitem__, listed),
        )


@dataclass(frozen=True)
class Events:
    """Events stored by column, in the order of their offsets. Every column but `names` has one entry an event.

    An event is a purchase, a cancel, or a delete: one without items, which empties its order or line.
    """

    names: list[str]  # the items' names: distinct, and each as `to_name` gives it
    rows: Rows  # each event's items as indexes into `names`, in any order, repeats allowed
    offsets: Array  # int64, never falling: the Kafka offset, or the line or row of the file counted from 1
    times: Array  # int64 Unix milliseconds, or NO_TIME
    ids: list[str]  # "" for none
    segments: list[str]  # "" for none
    cancels: Array  # bool
    # Each of these may be None, if no event has one.
    versions: Array | None = None  # int64, as `to_version` gives them
    lines: list[str] | None = None  # "" for a whole order
    undated: Array | None = None  # bool: the record names no time, so `times` says only when it was sent or read
    customers: list[str] | None = None  # "" for none

    @classmethod
    def join(cls, parts: Sequence["Events"]) -> "Events":
        """Return the events of all the parts, in order, under one numbering of their items."""
        numbers = dict(zip(parts[0].names, count(), strict=False))
        rows = Rows.join([parts[0].rows, *(part.rows.mapped(numbered(part.names, numbers)) for part in parts[1:])])
        versions = [np.zeros(len(part), np.int64) if part.versions is None else part.versions for part in parts]
        undated = [np.zeros(len(part), bool) if part.undated is None else part.undated for part in parts]
        return cls(
            names=list(numbers),
            rows=rows,
            offsets=np.concatenate([part.offsets for part in parts]),
            times=np.concatenate([part.times for part in parts]),
            ids=list(chain.from_iterable(part.ids for part in parts)),
            segments=list(chain.from_iterable(part.segments for part in parts)),
            cancels=np.concatenate([part.cancels for part in parts]),
            versions=np.concatenate(versions) if any(part.versions is not None for part in parts) else None,
            lines=_joined_texts(parts, [part.lines for part in parts]),
            undated=np.concatenate(undated),
            customers=_joined_texts(parts, [part.customers for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.offsets)

    def where(self, keep: Array) -> "Events":
        """Return the events that a mask selects, with `names` as it is. If it selects all, this is `self`."""
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def take(self, positions: Array) -> "Events":
        """Return the events at these positions, with `names` as it is."""
        listed = positions.tolist()
        return Events(
            names=self.names,
            rows=self.rows.take(positions),
            offsets=self.offsets[positions],
            times=self.times[positions],
            ids=list(map(self.ids.__getitem__, listed)),
            segments=list(map(self.segments.__getitem__, listed)),
            cancels=self.cancels[positions],
            versions=None if self.versions is None else self.versions[positions],
            lines=None if self.lines is None else list(map(self.lines.__getitem__, listed)),
            undated=None if self.undated is None else self.undated[positions],
            customers=None if self.customers is None else list(map(self.customers.__getitem__, listed)),
        )


def _joined_texts(parts: Sequence[Events], columns: Sequence[list[str] | None]) -> list[str] | None:
    if not any(columns):
        return None
    return list(chain.from_iterable(column or [""] * len(part) for part, column in zip(parts, columns, strict=True)))


class DroppedRecord(NamedTuple):
    """A record that gave no event, and why. The reason never quotes the payload."""

    offset: int
    reason: str


@dataclass(frozen=True)
class Batch:
    """Consecutive records once decoded: each was accepted as an event, rejected or skipped."""

    events: Events
    end: int  # the offset at which reading goes on
    rejected: list[DroppedRecord] = field(default_factory=list)  # malformed, in the order of their offsets
    skipped: list[DroppedRecord] = field(default_factory=list)  # well formed but no purchase: a return, a tombstone

    @classmethod
    def empty(cls, end: int) -> "Batch":
        """Return a batch of no records, after which reading goes on at `end`."""
        no_numbers = np.zeros(0, np.int64)
        no_events = Events(
            names=[],
            rows=Rows.from_lists([]),
            offsets=no_numbers,
            times=no_numbers,
            ids=[],
            segments=[],
            cancels=np.zeros(0, bool),
        )
        return cls(no_events, end)

    @classmethod
    def merged(cls, parts: Sequence["Batch"]) -> "Batch":
        """Put together batches that each hold some of the same run of records, and so have the same end."""
        with_events = [part.events for part in parts if len(part.events)] or [parts[0].events]
        events = with_events[0]
        if len(with_events) > 1:
            events = Events.join(with_events)
            events = events.take(np.argsort(events.offsets, kind="stable"))
        rejected = sorted(chain.from_iterable(part.rejected for part in parts))
        skipped = sorted(chain.from_iterable(part.skipped for part in parts))
        return cls(events, parts[0].end, rejected, skipped)

    @classmethod
    def rejecting(cls, records: Records, reason: str) -> "Batch":
        """Return the batch in which all these records are rejected."""
        rejected = [DroppedRecord(offset, reason) for offset in records.offsets.tolist()]
        return replace(cls.empty(records.end), rejected=rejected)

    def between(self, start: int, end: int) -> "Batch":
        """Return the records with offsets from `start` up to, but not including, `end`."""
        offsets = self.events.offsets
        return Batch(
            events=self.events.where((offsets >= start) & (offsets < end)),
            end=min(end, self.end),
            rejected=[record for record in self.rejected if start <= record.offset < end],
            skipped=[record for record in self.skipped if start <= record.offset < end],
        )

    def with_times(self, now_ms: int) -> "Batch":
        """Return the batch with `now_ms` for each missing time, and with the events too far ahead of it rejected."""
        has_no_time = self.events.times == NO_TIME
        undated = has_no_time if self.events.undated is None else has_no_time | self.events.undated
        times = np.where(has_no_time, now_ms, self.events.times)
        is_ahead = times > now_ms + MAX_AHEAD_MS
        reason = "the time is more than 26 hours ahead"
        newly_rejected = [DroppedRecord(offset, reason) for offset in self.events.offsets[is_ahead].tolist()]
        events = replace(self.events, times=times, undated=undated).where(~is_ahead)
        return Batch(events, self.end, sorted(self.rejected + newly_rejected), self.skipped)

    def left_out(self) -> Counter[str]:
        """Count the rejected and skipped records by reason."""
        return Counter(record.reason for record in (*self.rejected, *self.skipped))


Decode = Callable[[Records], Batch]


class RowTally:
    """Counts what became of the rows of one input, so that the user can be told at its end."""

    def __init__(self) -> None:
        self.accepted = 0
        self.rejected = 0
        self._left_out: Counter[str] = Counter()
        self._first_rows: dict[str, int] = {}  # by reason

    def add(self, batch: Batch) -> None:
        """Count the input's next batch."""
        self.accepted += len(batch.events)
        self.rejected += len(batch.rejected)
        self._left_out += batch.left_out()
        for record in (*batch.rejected, *batch.skipped):
            self._first_rows.setdefault(record.reason, record.offset)

    def notes(self) -> list[str]:
        """Return a sentence for each reason for which rows were left out, the most common first."""
        return [
            f"Left out {counted(count, 'row')}, the first at row {self._first_rows[reason]:,}: {reason}."
            for reason, count in self._left_out.most_common()
        ]

    def summary(self, source: str) -> str:
        """Return one line for the log: how many events the source added, and what it left out."""
        return " ".join([f"{source}: added {counted(self.accepted, 'event')}.", *self.notes()])

    def refuse_if_all_rejected(self, advice: str = "") -> None:
        """Raise InputError if rows were rejected and none was accepted."""
        if self.rejected:
            self.refuse_if_nothing_read(advice)

    def refuse_if_nothing_read(self, advice: str = "") -> None:
        """Raise InputError if there were rows, and none gave an event. `advice` names flags that would help."""
        if self._left_out and not self.accepted:
            way_on = advice[:1].upper() + advice[1:] or "`streamfim inspect` shows how it is read"
            raise InputError(" ".join(["no row could be read.", *self.notes(), way_on]))
