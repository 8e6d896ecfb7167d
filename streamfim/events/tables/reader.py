"""Turns blocks of table rows into batches of events, one event for each row.

What a row holds depends on the table's layout:

- `baskets`: a basket, with an item in each cell or all its items in one cell;
- `lines`: one item of the basket with the row's id;
- `onehot`: a basket, with a true or false for each item;
- `table`: a basket of `column=value` items.

A row is a cancel if it meets `--cancel-where`, and a delete if it is a version of its order or line without a purchase.
Each step works on whole columns, and reads each distinct value once.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

import numpy as np

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.core.events import NO_TIME, Batch, Events
from streamfim.core.garbage import collector_paused
from streamfim.core.rows import Array
from streamfim.core.versions import NO_VERSION
from streamfim.events.columns import Block, Column
from streamfim.events.dates import ASK_DATE_ORDER, TimeReader, date_order_evidence
from streamfim.events.rejections import (
    ID_MISSING,
    LINE_WITHOUT_ITEM,
    NO_ITEM,
    NOT_A_PURCHASE,
    NOT_WANTED,
    REPEATED_HEADER,
    ROW_OF_TOTALS,
    Rejections,
)
from streamfim.events.tables.cells import (
    cell_key,
    cell_time,
    cell_version,
    has_value,
    is_among,
    is_blank_text,
    is_cancel_mark,
    joined_key,
    refuse_unclear_versions,
)
from streamfim.events.tables.filling import FillDown
from streamfim.events.tables.items import ItemReader, ReadItems, RowItems
from streamfim.events.tables.roles import ColumnRoles, Flag
from streamfim.events.values import cell_name, cell_text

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
        self._item_reader = ItemReader(roles, read_items)
        self._zone = fields.timezone
        self._decimal_mark = fields.decimal_mark
        self._emits_deletes = fields.emits_deletes
        self._fill_down = FillDown(roles.ids, roles.times) if roles.fills_down else None
        self._date_columns = [index for index in (*roles.times[:1], roles.version) if index is not None]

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
                blocks_ahead = self._look_ahead_for_date_order(block, blocks, timeout)
            yield block
            yield from blocks_ahead

    def _learn_date_order(self, block: Block) -> bool:
        """Adopt the date order that the block proves, if any. Return whether its dates can now be read."""
        if self._time_reader.date_order:
            return True
        evidence = date_order_evidence(value for index in self._date_columns for value in block.column(index).values)
        if len(evidence.proven_orders) > 1:
            raise InputError(f"some dates have the day first and some the month; {ASK_DATE_ORDER}")
        if evidence.proven_orders:
            (self._time_reader.date_order,) = evidence.proven_orders
            return True
        if evidence.order_matters and self._roles.date_order:
            self._time_reader.date_order = self._roles.date_order
        return bool(self._time_reader.date_order) or not evidence.order_matters

    def _look_ahead_for_date_order(self, unclear: Block, blocks: Iterator[Block], timeout: ReadTimeout) -> list[Block]:
        """Take the blocks after an unclear one until one proves the date order, and return those taken."""
        taken = []
        with suppress(TimeoutError), timeout():
            for block in blocks:
                taken.append(block)
                self._learn_date_order(block)
                if self._time_reader.date_order or block.start - unclear.start > _LOOK_AHEAD_ROWS:
                    break
        if not self._time_reader.date_order:
            index = next(
                index for index in self._date_columns if date_order_evidence(unclear.column(index).values).order_matters
            )
            column_name = self._roles.column_name(index)
            raise InputError(f"{column_name!r} may have the day or the month first; {ASK_DATE_ORDER}")
        return taken

    @collector_paused()
    def read(self, block: Block) -> Batch:
        """Turn a block into a batch, in which each row is an event, or is skipped or rejected with its reason.

        A row with several faults gets the reason of the first step here that leaves it out.
        """
        if self._fill_down:
            block = self._fill_down.filled(block, len(self._roles.header) or 1 + max(self._roles.assigned))
        end = block.start + block.size
        offsets = np.arange(block.start, end)
        rejections = Rejections(offsets)

        self._drop_rows_that_are_not_data(block, rejections)
        cancels = self._apply_conditions(block, rejections)
        names, baskets = self._read_purchases(block, cancels, rejections)
        ids = self._read_ids(block, cancels, rejections)
        times = self._read_times(block, baskets.lengths > 0, rejections)
        segments = _read_names(block, self._roles.segment, cell_name, rejections) or [""] * block.size
        versions = self._read_versions(block, rejections)
        lines = _read_names(block, self._roles.line, cell_key, rejections)
        customers = _read_names(block, self._roles.customer, cell_text, rejections)

        events = Events(names, baskets, offsets, times, ids, segments, cancels, versions, lines, customers=customers)
        return rejections.batch(events, end)

    def _drop_rows_that_are_not_data(self, block: Block, rejections: Rejections) -> None:
        """Leave out malformed rows, repeats of the header and rows of totals."""
        roles = self._roles
        for dropped in block.rejected:
            rejections.reject(dropped.offset - block.start, dropped.reason)
        first_column_holds_items = 0 not in roles.assigned if roles.item is None else roles.item == 0
        has_figures = bool(roles.ignored or roles.fillers)
        if has_figures or (roles.header and not first_column_holds_items):
            is_totals = block.column(0).where_text(lambda text: text.casefold() in _TOTALS_LABELS)
            rejections.skip(is_totals, ROW_OF_TOTALS)
        if not roles.header:
            return
        rejections.skip(self._repeated_headers(block), REPEATED_HEADER)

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

    def _apply_conditions(self, block: Block, rejections: Rejections) -> Array:
        """Skip the rows that --where rules out, and return a mask of those that --cancel-where makes cancels.

        A cancel is not held to a --where on a column in which it is blank, nor on the column that makes it a cancel.
        """
        cancels = np.zeros(block.size, bool)
        cancels_by_column = {}
        for index, accepted in self._roles.cancel_where.items():
            cancels_by_column[index] = block.column(index).where(partial(is_cancel_mark, accepted))
            cancels |= cancels_by_column[index]
        for index, accepted in self._roles.where.items():
            column = block.column(index)
            is_wanted = column.where(partial(is_among, accepted)) | cancels_by_column.get(index, False)
            if cancels.any():
                is_wanted |= cancels & column.where_text(is_blank_text)
            rejections.skip(~is_wanted, NOT_WANTED)
        return cancels

    def _read_purchases(self, block: Block, cancels: Array, rejections: Rejections) -> RowItems:
        """Return what each row bought. Skip the rows that bought nothing, unless they are cancels or deletes."""
        names, baskets = self._item_reader.items(block, ~cancels, rejections)
        has_items = baskets.lengths > 0
        is_purchase = self._item_reader.purchases(block, has_items, rejections)
        is_skipped = ~is_purchase & ~cancels
        if is_skipped.any():
            is_skipped &= ~self._may_delete(block)
        if self._roles.layout == "lines" and is_skipped.any():  # unlike a blank row, it may be the wrong column
            has_id = block.column(self._roles.ids[0]).where(has_value)
            rejections.skip(is_skipped & ~has_items & has_id, LINE_WITHOUT_ITEM)
        rejections.skip(is_skipped & ~has_items, NO_ITEM)
        rejections.skip(is_skipped, NOT_A_PURCHASE)
        return RowItems(names, baskets._replace(ends=np.where(is_purchase, baskets.ends, baskets.starts)))

    def _may_delete(self, block: Block) -> Array:
        """Return a mask of the rows that are deletes if they bought nothing. A return undoes no purchase."""
        roles = self._roles
        if not roles.ids or (roles.version is None and not self._emits_deletes):
            return np.zeros(block.size, bool)
        may_delete = ~self._item_reader.negatives(block)
        for index in roles.ids:
            column = block.column(index)
            may_delete &= column.where(has_value) if len(roles.ids) == 1 else ~column.where_text(is_blank_text)
        if roles.version is not None and not self._emits_deletes:
            may_delete &= block.column(roles.version).where(has_value)
        return may_delete

    def _read_ids(self, block: Block, cancels: Array, rejections: Rejections) -> list[str]:
        columns = [block.column(index) for index in self._roles.ids]
        if not columns:
            ids = np.full(block.size, "", object)
        elif len(columns) == 1:
            ids = columns[0].cells(rejections.read_distinct(columns[0], cell_key, ""))
        else:
            id_parts = Column.zipped(columns)
            ids = id_parts.cells(rejections.read_distinct(id_parts, joined_key, ""))
        if cancels.any():
            rejections.reject(cancels & (ids == ""), "a cancel has no id")
        if self._roles.layout == "lines":
            rejections.reject(ids == "", ID_MISSING)
        id_list: list[str] = ids.tolist()
        return id_list

    def _read_times(self, block: Block, is_purchase: Array, rejections: Rejections) -> Array:
        if not self._roles.times:
            return np.full(block.size, NO_TIME)
        time_parts = Column.zipped([block.column(index) for index in self._roles.times])
        distinct_times = rejections.read_distinct(time_parts, partial(cell_time, self._time_reader), NO_TIME)
        times = time_parts.cells(distinct_times, np.int64)
        # Among old orders, one purchase given the present time would move the clock and empty the window.
        rejections.reject(is_purchase & (times == NO_TIME), "the time is missing")
        return times

    def _read_versions(self, block: Block, rejections: Rejections) -> Array | None:
        if self._roles.version is None:
            return None
        column = block.column(self._roles.version)
        if not self._decimal_mark:
            refuse_unclear_versions(column.values)
        read_version = partial(cell_version, self._time_reader, self._zone, self._decimal_mark)
        return column.cells(rejections.read_distinct(column, read_version, NO_VERSION), np.int64)


def _read_names(
    block: Block, index: int | None, read: Callable[[object], str], rejections: Rejections
) -> list[str] | None:
    """Return a name for each row, or None if the table has no such column."""
    if index is None:
        return None
    column = block.column(index)
    names: list[str] = column.cells(rejections.read_distinct(column, read, "")).tolist()
    return names
