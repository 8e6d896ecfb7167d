"""The last check of a reading that was worked out and not given: whether the order lines came out as baskets.

A flag for the id or the item is taken at its word. The batches are held back while they look wrong, so that a worker
stores nothing of a file that is then refused.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.core.events import Batch
from streamfim.events.rejections import ID_MISSING, LINE_WITHOUT_ITEM, items_missing
from streamfim.events.tables.roles import ColumnRoles, Flag, as_command_line

_LARGE_SHARE = 0.25  # of the lines, left out
_FEWEST_LEFT_OUT = 4
_NEARLY_ALL = 0.98  # of the lines, alone in their baskets
_FEWEST_BASKETS = 20
_MOST_LINES_HELD = 1_000_000


class LineColumns(NamedTuple):
    """What holds the id and the item of some order lines, as flags would say it."""

    ids: list[str]
    item: str

    @classmethod
    def of(cls, roles: ColumnRoles) -> "LineColumns | None":
        """Those of a table, or None if its rows are no order lines."""
        if roles.layout != "lines" or roles.item is None:
            return None
        return cls(list(map(roles.column_name, roles.ids)), roles.column_name(roles.item))


def checked_lines(batches: Iterable[Batch], columns: LineColumns, fields: Fields) -> Iterator[Batch]:
    """Yield the batches of a whole input. Raises InputError if many lines are left out, or nearly all are alone."""
    tally = _Tally(columns, fields)
    held = []
    for batch in batches:
        tally.add(batch)
        held.append(batch)
        complaint = tally.complaint()
        if complaint and tally.lines > _MOST_LINES_HELD:
            raise InputError(complaint)
        if not complaint:
            yield from held
            held = []
    if complaint := tally.complaint():
        raise InputError(complaint)
    yield from held


class _Tally:
    def __init__(self, columns: LineColumns, fields: Fields) -> None:
        self.lines = 0
        self._columns = columns
        self._fields = fields
        self._left_out: Counter[str] = Counter()
        self._purchases = 0
        self._lines_without_id = 0
        self._ids: set[str] | None = None if fields.id_field or fields.trust_ids else set()  # until enough repeat

    def add(self, batch: Batch) -> None:
        self.lines += len(batch.events) + len(batch.rejected) + len(batch.skipped)
        self._left_out += batch.left_out()
        if self._ids is not None:
            self._purchases += len(batch.events)
            self._lines_without_id += batch.events.ids.count("")
            self._ids.update(filter(None, batch.events.ids))
            if self._purchases >= _FEWEST_BASKETS and not self._are_alone():
                self._ids = None

    def _are_alone(self) -> bool:
        return self._ids is not None and len(self._ids) + self._lines_without_id >= _NEARLY_ALL * self._purchases

    def complaint(self) -> str:
        ids, item = self._columns
        same_ids = as_command_line(Flag("--id-field", name) for name in ids or ["none"])
        without_item = self._left_out[LINE_WITHOUT_ITEM] + self._left_out[items_missing(item)]
        if self._is_large(without_item) and not self._fields.items_field:
            return (
                f"{without_item:,} of {self.lines:,} order lines have nothing in {item!r}; name a fuller column with "
                f"--items-field, or give {as_command_line([Flag('--items-field', item)])} to leave those lines out"
            )
        if self._is_large(self._left_out[ID_MISSING]) and not self._fields.id_field:
            return (
                f"{self._left_out[ID_MISSING]:,} of {self.lines:,} order lines have no id; give --fill-down if only an "
                f"order's first line has it, or {same_ids} to leave those lines out"
            )
        if self._purchases >= _FEWEST_BASKETS and self._are_alone():
            return (
                f"nearly all of {self._purchases:,} order lines would be baskets of one item; name what groups them "
                f"with --id-field, or give {same_ids} if the orders really are so small"
            )
        return ""

    def _is_large(self, left_out: int) -> bool:
        return left_out >= max(_FEWEST_LEFT_OUT, _LARGE_SHARE * self.lines)
