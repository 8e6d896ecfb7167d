"""Turns blocks of table rows into batches of events, one event for each row.

What a row holds depends on the table's layout:

- `baskets`: a basket, with an item in each cell or all its items in one cell;
- `lines`: one item of the basket with the row's id;
- `onehot`: a basket, with a true or false for each item;
- `table`: a basket of `column=value` items.

Each step works on whole columns, and reads each distinct value once.
"""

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
from streamfim.events.columns import Block, CellGroup, Column
from streamfim.events.dates import ASK_DATE_ORDER, TimeReader, date_order_evidence
from streamfim.events.rejections import NO_ITEM, NOT_A_PURCHASE, NOT_WANTED, Rejections
from streamfim.events.tables.roles import ColumnRoles, Flag
from streamfim.events.values import cell_items, cell_name, is_item_present, is_positive, joined_id

ReadItems = Callable[[Any], list[str]]  # from a cell to its items; raises InputError to reject the row
ReadTimeout = Callable[[], AbstractContextManager[None]]

WIDER_THAN_HEADER = "more cells than the header has"

_TOTALS_LABELS = {"total", "totals", "total:", "grand total", "sum"}
_LOOK_AHEAD_ROWS = 1_000_000


class TableReader:
    """Reads the blocks of one table as batches of events, given the roles of its columns.

    Pass the blocks through `resolve_date_order`, and then each one to `read`. `read_items` is for a format that has
    its own way to write the items in a cell.
    """

    def __init__(self, roles: ColumnRoles, fields: Fields, read_items: ReadItems | None = None) -> None:
        self._roles = roles
        self._time_reader = TimeReader(fields.timezone, fields.date_order, in_table=True)
        self._read_cell_items = read_items or partial(cell_items, separator=roles.item_separator)

    def flags(self) -> Iterator[Flag]:
        """Yield the flags that describe how the table is read, with the date order if it is known by now."""
        yield from self._roles.flags()
        if self._time_reader.date_order:
            yield Flag("--date-order", self._time_reader.date_order)

    def resolve_date_order(self, blocks: Iterator[Block], timeout: ReadTimeout = nullcontext) -> Iterator[Block]:
        """Yield the same blocks, but hold back one with a date such as 03/04 until a later date shows the order.

        The look ahead runs within `timeout()`, which may make a long wait for a block raise TimeoutError.
        Raises InputError if no date shows the order in time, or if the dates of a block contradict each other.
        """
        for block in blocks:
            blocks_ahead: list[Block] = []
            if not self._learn_date_order(block):
                blocks_ahead = self._look_ahead_for_date_order(block.start, blocks, timeout)
            yield block
            yield from blocks_ahead

    def _learn_date_order(self, block: Block) -> bool:
        """Adopt the date order that the block proves, if any. Return whether its dates can now be read."""
        if self._time_reader.date_order or not self._roles.times:
            return True
        evidence = date_order_evidence(block.column(self._roles.times[0]).values)
        if len(evidence.proven_orders) > 1:
            raise InputError(f"some dates have the day first and some the month; {ASK_DATE_ORDER}")
        if evidence.proven_orders:
            (self._time_reader.date_order,) = evidence.proven_orders
            return True
        return not evidence.order_matters

    def _look_ahead_for_date_order(self, start: int, blocks: Iterator[Block], timeout: ReadTimeout) -> list[Block]:
        """Take blocks until one proves the date order, and return those taken. `start` is the row to count from."""
        taken = []
        with suppress(TimeoutError), timeout():
            for block in blocks:
                taken.append(block)
                self._learn_date_order(block)
                if self._time_reader.date_order or block.start - start > _LOOK_AHEAD_ROWS:
                    break
        if not self._time_reader.date_order:
            column_name = self._roles.column_name(self._roles.times[0])
            raise InputError(f"{column_name!r} may have the day or the month first; {ASK_DATE_ORDER}")
        return taken

    @collector_paused()
    def read(self, block: Block) -> Batch:
        """Turn a block into a batch, in which each row is an event, or is skipped or rejected with its reason.

        A row with several faults gets the reason of the first step here that leaves it out.
        """
        end = block.start + block.size
        offsets = np.arange(block.start, end)
        rejections = Rejections(offsets)

        self._drop_rows_that_are_not_data(block, rejections)
        self._skip_unwanted_rows(block, rejections)
        names, baskets = self._read_items(block, rejections)
        rejections.skip(baskets.lengths == 0, NO_ITEM)
        self._skip_returns(block, rejections)
        ids = self._read_ids(block, rejections)
        times = self._read_times(block, rejections)
        segments = self._read_segments(block, rejections)

        events = Events(names, baskets, offsets, times, ids, segments, cancels=np.zeros(block.size, bool))
        return rejections.batch(events, end)

    def _drop_rows_that_are_not_data(self, block: Block, rejections: Rejections) -> None:
        """Leave out malformed rows, repeats of the header and rows of totals."""
        roles = self._roles
        for dropped in block.rejected:
            rejections.reject(dropped.offset - block.start, dropped.reason)
        if not roles.header:
            return
        rejections.skip(self._repeated_headers(block), "repeats the header")

        first_column_holds_items = 0 not in roles.assigned if roles.item is None else roles.item == 0
        if not first_column_holds_items:
            is_totals = block.column(0).where_text(lambda text: text.casefold() in _TOTALS_LABELS)
            rejections.skip(is_totals, "a row of totals")

        has_an_item_in_each_cell = roles.layout == "baskets" and roles.item is None
        if not has_an_item_in_each_cell:
            rejections.reject(block.wider_than(len(roles.header)), WIDER_THAN_HEADER)

    def _repeated_headers(self, block: Block) -> Array:
        """Return a mask of the rows that equal the header, as files that were joined end to end have them."""
        header = self._roles.header
        if all(name.isdecimal() for name in header if name):  # a row of data may equal a header of numbers
            return np.zeros(block.size, bool)
        is_header = np.ones(block.size, bool)
        for index, name in enumerate(header):
            if not is_header.any():
                break
            with_or_without_bom = {name, "\ufeff" + name}
            is_header &= block.column(index).where_text(with_or_without_bom.__contains__)
        return is_header

    def _skip_unwanted_rows(self, block: Block, rejections: Rejections) -> None:
        for index, accepted in self._roles.where.items():
            is_wanted = block.column(index).where_text(accepted.__contains__)
            rejections.skip(~is_wanted, NOT_WANTED)

    def _read_items(self, block: Block, rejections: Rejections) -> tuple[list[str], Rows]:
        """Return the distinct item names, and each row's items as indexes into them."""
        item_numbers: dict[str, int] = {}
        # Every occurrence of an item, and the row that it is in. The empty arrays let a block have no item cells.
        item_parts = [np.zeros(0, np.int32)]
        row_parts = [np.zeros(0, np.int64)]
        for (cells, row_indexes), read_items in self._item_cells(block):
            names_by_value: list[list[str]] = rejections.read_distinct(cells, read_items, [], row_indexes)
            items_by_value = Rows.from_lists(
                [[item_numbers.setdefault(name, len(item_numbers)) for name in names] for names in names_by_value]
            )
            value_has_items = items_by_value.lengths > 0
            cells_with_items = np.flatnonzero(value_has_items[cells.codes])
            items_by_cell = items_by_value.take(cells.codes[cells_with_items])
            item_parts.append(items_by_cell.flat())
            row_parts.append(np.repeat(row_indexes[cells_with_items], items_by_cell.lengths))

        item_rows = np.concatenate(row_parts)
        items_in_row_order = np.concatenate(item_parts)[np.argsort(item_rows, kind="stable")]
        row_lengths = np.bincount(item_rows, minlength=block.size)
        return list(item_numbers), Rows.from_lengths(row_lengths, items_in_row_order)

    def _item_cells(self, block: Block) -> Iterator[tuple[CellGroup, ReadItems]]:
        """Yield each group of cells that holds items, with the function that reads one of its cells."""
        roles = self._roles
        every_row = np.arange(block.size)
        if roles.item is not None:
            yield CellGroup(block.column(roles.item), every_row), self._read_cell_items
        elif roles.layout == "baskets":
            for group in block.cells_except(roles.assigned):
                yield group, self._read_cell_items
        else:
            read_items = _one_hot_items if roles.layout == "onehot" else _attribute_items
            for index in roles.unassigned:
                yield CellGroup(block.column(index), every_row), partial(read_items, roles.column_name(index))

    def _skip_returns(self, block: Block, rejections: Rejections) -> None:
        """Skip the rows whose quantity is zero or less, and reject those whose quantity is not a number."""
        if self._roles.quantity is None:
            return
        quantities = block.column(self._roles.quantity)
        is_purchase = quantities.cells(rejections.read_distinct(quantities, is_positive, False), bool)
        rejections.skip(~is_purchase, NOT_A_PURCHASE)

    def _read_ids(self, block: Block, rejections: Rejections) -> list[str]:
        columns = [block.column(index) for index in self._roles.ids]
        if not columns:
            return [""] * block.size
        if len(columns) == 1:
            ids = _read_names(columns[0], rejections)
        else:
            id_parts = Column.zipped(columns)
            ids = id_parts.cells(rejections.read_distinct(id_parts, _id_from_cells, ""))
        if self._roles.layout == "lines":
            rejections.reject(ids == "", "the id is missing")
        id_list: list[str] = ids.tolist()
        return id_list

    def _read_times(self, block: Block, rejections: Rejections) -> Array:
        if not self._roles.times:
            return np.full(block.size, NO_TIME)
        time_parts = Column.zipped([block.column(index) for index in self._roles.times])
        distinct_times = rejections.read_distinct(time_parts, lambda cells: self._time_reader.read(*cells), NO_TIME)
        times = time_parts.cells(distinct_times, np.int64)
        # Among old orders, one row given the present time would move the clock and empty the window.
        rejections.reject(times == NO_TIME, "the time is missing")
        return times

    def _read_segments(self, block: Block, rejections: Rejections) -> list[str]:
        if self._roles.segment is None:
            return [""] * block.size
        segments: list[str] = _read_names(block.column(self._roles.segment), rejections).tolist()
        return segments


def _read_names(column: Column, rejections: Rejections) -> Array:
    return column.cells(rejections.read_distinct(column, cell_name, ""))


def _id_from_cells(cells: tuple[object, ...]) -> str:
    return joined_id(list(map(cell_name, cells)))


def _one_hot_items(column_name: str, cell: object) -> list[str]:
    return [to_name(column_name)] if is_item_present(cell) else []


def _attribute_items(column_name: str, cell: object) -> list[str]:
    return [to_name(f"{column_name}={value}") for value in cell_items(cell, None)]
