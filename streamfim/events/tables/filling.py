"""Giving an order's later lines the id and the time that only its first line has."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from streamfim.events.columns import Block, Column, ColumnBlock
from streamfim.events.tables.cells import has_value
from streamfim.events.values import cell_text


class FillDown:
    """Fills the blocks of one table, which must come in their order."""

    def __init__(self, ids: Sequence[int], others: Sequence[int]) -> None:
        self._ids = ids
        self._others = [index for index in others if index not in ids]
        self._last_cells: dict[int, object] = {}  # by column

    def filled(self, block: Block, width: int) -> Block:
        """The block with each blank id taken from above, and each other blank from its own order's line above."""
        if not block.size:
            return block
        columns = {}
        begins_order = np.zeros(block.size, bool)
        for index in self._ids:
            last_id = cell_text(self._last_cells.get(index))
            columns[index] = self._filled(block, index, np.zeros(block.size, bool))
            ids = np.append(last_id, columns[index].cells(map(cell_text, columns[index].values)))
            begins_order |= ids[1:] != ids[:-1]
        for index in self._others:
            columns[index] = self._filled(block, index, begins_order)
        fetch = lru_cache(lambda index: columns[index] if index in columns else block.column(index))
        return ColumnBlock(block.start, block.size, width + 1, fetch, block.rejected)  # one more shows a row too wide

    def _filled(self, block: Block, index: int, stays_blank: np.ndarray) -> Column:
        column = block.column(index)
        is_own = column.where(has_value) | stays_blank
        sources = np.maximum.accumulate(np.where(is_own, np.arange(block.size), -1))
        codes = np.append(column.codes, len(column.values))[sources]
        values = [*column.values, self._last_cells.get(index)]
        self._last_cells[index] = values[codes[-1]]
        return Column(values, codes)
