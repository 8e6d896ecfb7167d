"""Reads the items in a block of table rows, and the quantities that say whether they were bought."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.core.text import to_name
from streamfim.events.columns import Block, CellGroup
from streamfim.events.rejections import Rejections
from streamfim.events.tables.roles import ColumnRoles
from streamfim.events.values import cell_items, counted_items, is_item_present, is_negative, is_positive

ReadItems = Callable[[Any], list[str]]  # from a cell to its items; raises InputError to reject the row


class RowItems(NamedTuple):
    """The items that a block's rows name, whatever their quantities."""

    names: list[str]  # distinct
    baskets: Rows  # each row's items, as indexes into `names`


class ItemReader:
    """Reads items and quantities from the columns that a table's layout gives them.

    `read_items` is for a format that has its own way to write the items in a cell.
    """

    def __init__(self, roles: ColumnRoles, read_items: ReadItems | None = None) -> None:
        self._roles = roles
        self._read_cell_items = read_items or partial(_items_in_cell, roles)

    def items(self, block: Block, is_read: Array, rejections: Rejections) -> RowItems:
        """Read the items of the rows that the mask selects, and reject those with a bad cell. Others have no items."""
        item_numbers: dict[str, int] = {}
        # Every occurrence of an item, and the row that it is in. The empty arrays let a block have no item cells.
        item_parts = [np.zeros(0, np.int32)]
        row_parts = [np.zeros(0, np.int64)]
        for group, read_items in self._item_cells(block):
            cells, row_indexes = group.in_rows(is_read)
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
        return RowItems(list(item_numbers), Rows.from_lengths(row_lengths, items_in_row_order))

    def purchases(self, block: Block, has_items: Array, rejections: Rejections) -> Array:
        """Return a mask of the rows with items whose quantity is above zero. Reject those where it is not a number."""
        if self._roles.quantity is None:
            return has_items
        quantities = block.column(self._roles.quantity)
        cells, row_indexes = CellGroup(quantities, np.arange(block.size)).in_rows(has_items)
        is_above_zero = rejections.read_distinct(cells, is_positive, False, row_indexes)
        is_purchase: Array = has_items & quantities.cells(is_above_zero, bool)
        return is_purchase

    def negatives(self, block: Block) -> Array:
        """Return a mask of the rows with a negative quantity, or in a one-hot table with a negative count."""
        indexes = self._roles.unassigned if self._roles.layout == "onehot" else []
        if self._roles.quantity is not None:
            indexes.append(self._roles.quantity)
        has_negative = np.zeros(block.size, bool)
        for index in indexes:
            has_negative |= block.column(index).where(is_negative)
        return has_negative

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


def _items_in_cell(roles: ColumnRoles, cell: object) -> list[str]:
    items = counted_items(cell) if roles.has_counts else cell_items(cell, roles.item_separator)
    return [item for item in items if not roles.fillers.fullmatch(item)] if roles.fillers else items


def _one_hot_items(column_name: str, cell: object) -> list[str]:
    return [to_name(column_name)] if is_item_present(cell) else []


def _attribute_items(column_name: str, cell: object) -> list[str]:
    return [to_name(f"{column_name}={value}") for value in cell_items(cell, None)]
