"""Keeping track of which records of a batch are left out, and why.

A reader works on whole columns and gives every record a value in each, so that the columns stay aligned. It notes
the records that fail as it goes, and they are taken out once, at the end.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.events import Batch, DroppedRecord, Events
from streamfim.core.limits import MAX_EVENT_ITEMS
from streamfim.core.rows import Array, Rows
from streamfim.events.columns import Column
from streamfim.formats.tally import SkipReason

Value = TypeVar("Value")

NO_ITEM = "no item"
LINE_WITHOUT_ITEM = "no item in this order line"
ID_MISSING = "the id is missing"
NOT_UTF8 = "not UTF-8 text"
NOT_WANTED = "does not match --where"
NOT_A_PURCHASE = "the quantity is zero or negative"
TOMBSTONE = "a tombstone"
REPEATED_HEADER = "repeats the header"
ROW_OF_TOTALS = "a row of totals"
NO_ORDERS_ID = "its id identifies no order"
FORGOTTEN = "its customer or order has been forgotten"
# The names under which skipped records are counted. Any other reason, such as a plugin's own, counts as "other".
SKIP_REASON_NAMES: dict[str, SkipReason] = {
    NOT_WANTED: "where",
    NO_ITEM: "no_items",
    LINE_WITHOUT_ITEM: "no_items",
    NOT_A_PURCHASE: "quantity",
    TOMBSTONE: "tombstone",
    REPEATED_HEADER: "heading",
    ROW_OF_TOTALS: "heading",
    NO_ORDERS_ID: "id",
    FORGOTTEN: "forgotten",
}


def items_missing(items_field: str | None) -> str:
    """Return the reason for which a record without the items field is rejected."""
    return f"the items field is missing: {items_field or 'items'}"


class Rejections:
    """The records of one batch that have been rejected or skipped so far.

    A method names records by their position in the batch: one position, an array of them, or a mask. The first
    reason given for a record stands. Records outside `is_kept` are left out without one, for another reader.
    """

    def __init__(self, offsets: Array, is_kept: Array | None = None) -> None:
        self._offsets = offsets
        self._is_kept = np.ones(len(offsets), bool) if is_kept is None else is_kept
        self._rejected: list[DroppedRecord] = []
        self._skipped: list[DroppedRecord] = []

    @property
    def is_kept(self) -> Array:
        """A mask of the records that have not been left out so far."""
        return self._is_kept.copy()

    def reject(self, which: Array | int, reason: str) -> None:
        """Leave out records that are malformed."""
        self._rejected += self._leave_out(which, reason)

    def skip(self, which: Array | int, reason: str) -> None:
        """Leave out records that are well formed but no purchase."""
        self._skipped += self._leave_out(which, reason)

    def rearrange(self, positions: Array) -> None:
        """From here on, let position `i` name the record that was at `positions[i]`, which can give several events."""
        self._offsets = self._offsets[positions]
        self._is_kept = self._is_kept[positions]

    def read_each(self, values: Iterable[Any], read: Callable[[Any], Value], blank: Value) -> list[Value]:
        """Return `read(value)` for each record's value. Where that raises InputError, reject it and use `blank`."""
        results, failures = _read_all(values, read, blank)
        for reason, positions in failures.items():
            self.reject(np.array(positions), reason)
        return results

    def read_distinct(
        self, column: Column, read: Callable[[Any], Value], blank: Value, owners: Array | None = None
    ) -> list[Value]:
        """Return `read(value)` for each distinct value of a column, and treat a failure as `read_each` does.

        If the column does not have one cell for each record, `owners` gives the position of each cell's record.
        """
        results, failures = _read_all(column.values, read, blank)
        for reason, codes in failures.items():
            failed_cells = np.isin(column.codes, codes)
            failed_records = failed_cells if owners is None else owners[failed_cells]
            self.reject(failed_records, reason)
        return results

    def batch(self, events: Events, end: int) -> Batch:
        """Return the finished batch. `events` has an entry for every record, also for those that were left out."""
        self.reject(events.rows.lengths > MAX_EVENT_ITEMS, f"more than {MAX_EVENT_ITEMS:,} items")
        if not self._is_kept.all():
            events = _without_unused_names(events.where(self._is_kept))
        return Batch(events, end, _once_each(self._rejected), _once_each(self._skipped))

    def left_out(self, end: int) -> Batch:
        """Return the batch of only those records that have been left out."""
        return replace(Batch.empty(end), rejected=_once_each(self._rejected), skipped=_once_each(self._skipped))

    def _leave_out(self, which: Array | int, reason: str) -> list[DroppedRecord]:
        """Mark the records as left out, and return those of them that were still kept."""
        selection = np.atleast_1d(which)
        positions = np.flatnonzero(selection) if selection.dtype == bool else np.unique(selection)
        positions = positions[self._is_kept[positions]]
        self._is_kept[positions] = False
        return [DroppedRecord(offset, reason) for offset in self._offsets[positions].tolist()]


def _once_each(records: list[DroppedRecord]) -> list[DroppedRecord]:
    """Sort by offset, and keep one reason for a record of which several events were left out."""
    return sorted({record.offset: record for record in records}.values())


def _without_unused_names(events: Events) -> Events:
    """Drop the item names that no event has, and number the rest anew."""
    names, items = Column(events.names, events.rows.flat()).without_unused_values()
    return replace(events, names=names, rows=Rows.from_lengths(events.rows.lengths, items))


def _read_all(
    values: Iterable[Any], read: Callable[[Any], Value], blank: Value
) -> tuple[list[Value], dict[str, list[int]]]:
    """Return a result for each value, and by reason the positions of the values that could not be read."""
    results: list[Value] = []
    failures: dict[str, list[int]] = {}
    for value in values:
        try:
            results.append(read(value))
        except InputError as error:
            failures.setdefault(str(error), []).append(len(results))
            results.append(blank)
    return results, failures
