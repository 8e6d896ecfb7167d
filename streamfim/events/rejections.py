"""Which records of a batch are left out, and why."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.events import Batch, DroppedRecord, Events
from streamfim.core.limits import MAX_EVENT_ITEMS
from streamfim.core.rows import Array
from streamfim.events.tables.columns import Column

Value = TypeVar("Value")

NO_ITEM = "no item"
NOT_WANTED = "does not match --where"
NOT_A_PURCHASE = "the quantity is zero or negative"


class Rejections:
    """Records are named by position, or by a mask. The first verdict on a record stands."""

    def __init__(self, offsets: Array) -> None:
        self._offsets = offsets
        self._kept = np.ones(len(offsets), bool)
        self._rejected: list[DroppedRecord] = []
        self._skipped: list[DroppedRecord] = []

    def reject(self, which: Array | int, reason: str) -> None:
        self._rejected += self._leave_out(which, reason)

    def skip(self, which: Array | int, reason: str) -> None:
        self._skipped += self._leave_out(which, reason)

    def _leave_out(self, which: Array | int, reason: str) -> list[DroppedRecord]:
        positions = np.atleast_1d(which)
        positions = np.flatnonzero(positions) if positions.dtype == bool else np.unique(positions)
        positions = positions[self._kept[positions]]
        self._kept[positions] = False
        return [DroppedRecord(offset, reason) for offset in self._offsets[positions].tolist()]

    def read_each(self, values: Iterable[Any], read: Callable[[Any], Value], blank: Value) -> list[Value]:
        """Read one value for each record. Where that raises InputError, reject the record and use `blank`."""
        results, failures = _attempt(values, read, blank)
        for reason, positions in failures.items():
            self.reject(np.array(positions), reason)
        return results

    def read_distinct(
        self, column: Column, read: Callable[[Any], Value], blank: Value, owners: Array | None = None
    ) -> list[Value]:
        """The same, once for each distinct value. `owners` gives each cell's record, where they differ."""
        results, failures = _attempt(column.values, read, blank)
        for reason, codes in failures.items():
            failed = np.isin(column.codes, codes)
            self.reject(failed if owners is None else owners[failed], reason)
        return results

    def batch(self, events: Events, end: int) -> Batch:
        """The batch, from an event for every record, whatever its verdict."""
        self.reject(events.rows.lengths > MAX_EVENT_ITEMS, f"more than {MAX_EVENT_ITEMS:,} items")
        kept = events.where(self._kept)
        return Batch(kept if kept is events else _tidied(kept), end, sorted(self._rejected), sorted(self._skipped))


def _tidied(events: Events) -> Events:
    """Without the names that only the records left out had."""
    used = np.zeros(len(events.names), bool)
    used[events.rows.flat()] = True
    names = [events.names[item] for item in np.flatnonzero(used).tolist()]
    return replace(events, names=names, rows=events.rows.mapped(np.cumsum(used, dtype=np.int32) - 1))


def _attempt(
    values: Iterable[Any], read: Callable[[Any], Value], blank: Value
) -> tuple[list[Value], dict[str, list[int]]]:
    results: list[Value] = []
    failures: dict[str, list[int]] = {}
    for value in values:
        try:
            results.append(read(value))
        except InputError as error:
            failures.setdefault(str(error), []).append(len(results))
            results.append(blank)
    return results, failures
