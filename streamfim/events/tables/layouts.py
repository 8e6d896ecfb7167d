"""From the rows of a table to events, in any of the four layouts."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.core.events import NO_TIME, Batch, Events
from streamfim.core.garbage import collector_paused
from streamfim.core.rows import Array, Rows
from streamfim.core.text import to_name
from streamfim.events.dates import ASK_DATE_ORDER, TimeReader, date_orders
from streamfim.events.rejections import NO_ITEM, NOT_A_PURCHASE, NOT_WANTED, Rejections
from streamfim.events.tables.columns import Block, Column
from streamfim.events.tables.plan import Flag, Plan
from streamfim.events.values import cell_items, cell_name, cell_text, is_positive, is_ticked, joined_id

ReadItems = Callable[[Any], list[str]]
Hurry = Callable[[], AbstractContextManager[None]]

_TOTALS = {"total", "totals", "total:", "grand total", "sum"}
_LOOK_AHEAD_ROWS = 1_000_000


class TableReader:
    """Turns blocks into batches by a plan."""

    def __init__(self, plan: Plan, fields: Fields, read_items: ReadItems | None = None) -> None:
        self._plan = plan
        self._times = TimeReader(fields.timezone, fields.date_order, in_table=True)
        self._read_items = read_items or partial(cell_items, separator=plan.item_separator)

    def flags(self) -> Iterator[Flag]:
        yield from self._plan.flags()
        if self._times.date_order:
            yield "--date-order", self._times.date_order

    def settled(self, blocks: Iterator[Block], hurry: Hurry = nullcontext) -> Iterator[Block]:
        """The same blocks, each held back until some date has shown whether its 03/04 is in March.

        Within `hurry`, waiting long for a block raises TimeoutError.
        """
        for block in blocks:
            held = [block]
            if self._dates_in_doubt(block):
                with suppress(TimeoutError), hurry():
                    for later in blocks:
                        held.append(later)
                        self._dates_in_doubt(later)
                        if self._times.date_order or later.start - block.start > _LOOK_AHEAD_ROWS:
                            break
                if not self._times.date_order:
                    column = self._plan.label(self._plan.times[0])
                    raise InputError(f"{column!r} may have the day or the month first; {ASK_DATE_ORDER}")
            yield from held

    def _dates_in_doubt(self, block: Block) -> bool:
        if self._times.date_order or not self._plan.times:
            return False
        orders = date_orders(block.column(self._plan.times[0]).values)
        if orders and len(orders) > 1:
            raise InputError(f"some dates have the day first and some the month; {ASK_DATE_ORDER}")
        self._times.date_order = min(orders) if orders else None
        return orders is not None and not orders

    @collector_paused()
    def batch(self, block: Block) -> Batch:
        plan = self._plan
        offsets = np.arange(block.start, block.start + block.size)
        rejections = Rejections(offsets)
        self._screen(block, rejections)
        names, rows = self._items(block, rejections)
        rejections.skip(rows.lengths == 0, NO_ITEM)
        if plan.quantity is not None:
            quantities = block.column(plan.quantity)
            bought = rejections.read_distinct(quantities, is_positive, False)
            rejections.skip(~quantities.cells(bought, bool), NOT_A_PURCHASE)
        ids = self._ids(block, rejections)
        times = self._read_times(block, rejections)
        segments = [""] * block.size
        if plan.segment is not None:
            segments = _names(block.column(plan.segment), rejections).tolist()
        events = Events(names, rows, offsets, times, ids, segments, np.zeros(block.size, bool))
        return rejections.batch(events, block.start + block.size)

    def _screen(self, block: Block, rejections: Rejections) -> None:
        """Leave out the rows that are no data, or not the data asked for."""
        plan = self._plan
        for note in block.rejected:
            rejections.reject(note.offset - block.start, note.reason)
        if plan.header:
            rejections.skip(self._repeated_headers(block), "repeats the header")
            if plan.item != 0 and (plan.item is not None or 0 in plan.taken):
                rejections.skip(_holds(block.column(0), lambda text: text.casefold() in _TOTALS), "a row of totals")
            if plan.layout != "baskets" or plan.item is not None:
                rejections.reject(block.wider_than(len(plan.header)), "more cells than the header has")
        for index, accepted in plan.where.items():
            rejections.skip(~_holds(block.column(index), accepted.__contains__), NOT_WANTED)

    def _repeated_headers(self, block: Block) -> Array:
        """Files joined end to end bring their headers along."""
        header = self._plan.header
        same = np.full(block.size, not all(name.isdecimal() for name in header if name))
        for index, name in enumerate(header):
            if same.any():
                spellings = {name, "\ufeff" + name}
                same &= _holds(block.column(index), spellings.__contains__)
        return same

    def _item_cells(self, block: Block) -> Iterator[tuple[Array, Column, ReadItems]]:
        plan = self._plan
        each_row = np.arange(block.size)
        if plan.item is not None:
            yield each_row, block.column(plan.item), self._read_items
        elif plan.layout == "baskets":
            yield from ((owners, cells, self._read_items) for owners, cells in block.cells_except(plan.taken))
        else:
            read = _ticked_item if plan.layout == "onehot" else _attribute_item
            yield from ((each_row, block.column(at), partial(read, plan.label(at))) for at in plan.free)

    def _items(self, block: Block, rejections: Rejections) -> tuple[list[str], Rows]:
        numbers: dict[str, int] = {}
        all_owners = [np.zeros(0, np.int64)]
        all_items = [np.zeros(0, np.int32)]
        for owners, column, read in self._item_cells(block):
            names: list[list[str]] = rejections.read_distinct(column, read, [], owners)
            meanings = Rows.from_lists([[numbers.setdefault(name, len(numbers)) for name in cell] for cell in names])
            filled = np.flatnonzero((meanings.lengths > 0)[column.codes])
            cells = meanings.take(column.codes[filled])
            all_owners.append(np.repeat(owners[filled], cells.lengths))
            all_items.append(cells.flat())
        owners = np.concatenate(all_owners)
        items = np.concatenate(all_items)[np.argsort(owners, kind="stable")]
        return list(numbers), Rows.from_lengths(np.bincount(owners, minlength=block.size), items)

    def _ids(self, block: Block, rejections: Rejections) -> list[str]:
        columns = [block.column(index) for index in self._plan.ids]
        if not columns:
            return [""] * block.size
        if len(columns) == 1:
            ids = _names(columns[0], rejections)
        else:
            parts = Column.zipped(columns)
            ids = parts.cells(rejections.read_distinct(parts, lambda cells: joined_id([*map(cell_name, cells)]), ""))
        if self._plan.layout == "lines":
            rejections.reject(ids == "", "the id is missing")
        listed: list[str] = ids.tolist()
        return listed

    def _read_times(self, block: Block, rejections: Rejections) -> Array:
        if not self._plan.times:
            return np.full(block.size, NO_TIME)
        parts = Column.zipped([block.column(index) for index in self._plan.times])
        read = rejections.read_distinct(parts, lambda cells: self._times.read(*cells), NO_TIME)
        times = parts.cells(read, np.int64)
        # Among old orders, one row stamped with the present would move the clock and empty the window.
        rejections.reject(times == NO_TIME, "the time is missing")
        return times


def _holds(column: Column, test: Callable[[str], bool]) -> Array:
    return column.cells(map(test, map(cell_text, column.values)), bool)


def _names(column: Column, rejections: Rejections) -> Array:
    return column.cells(rejections.read_distinct(column, cell_name, ""))


def _ticked_item(column: str, cell: object) -> list[str]:
    return [to_name(column)] if is_ticked(cell) else []


def _attribute_item(column: str, cell: object) -> list[str]:
    return [to_name(f"{column}={value}") for value in cell_items(cell, None)]
