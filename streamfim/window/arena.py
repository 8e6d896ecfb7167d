"""The arena: the one array that holds the items of all events and baskets, cut into pages that are used again.

Rows are appended to the open page, and never changed. A page is free once all its rows have been dropped. The few rows
that outlive their neighbours are moved, a few at a time, so that they do not keep their pages.
"""

import weakref
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.intrinsics import prefetch, unsigned
from streamfim.mining.jit import kernel
from streamfim.window.columns import ColumnSet, LogColumn, padded

_PAGE = 1 << 16  # items; a power of two
_SPARSE = 3 / 4  # a page that is less full than this is worth emptying
_TOLERATED_WASTE = 1 / 16  # the room in sparse pages, as a share of all items, for which nothing is moved
_SWEEPS_A_TURNOVER = 16  # how often each row is looked at, while as many items are stored as the arena holds
_PREFETCH_DISTANCE = 8  # rows


class _Loan(NamedTuple):
    """A view of the arena that was handed out, and the pages that must stay as they are while it lives."""

    items: "weakref.ref[Array]"
    pages: Array


class RowPlaces(NamedTuple):
    """By position: where its row lies in the arena."""

    starts: Array
    lengths: Array


class Arena:
    """Stores rows. `items` may be used until the next `store`, and what `lend` returns for ever."""

    def __init__(self) -> None:
        self._items = LogColumn(np.int32)
        self._used = np.zeros(0, np.int64)  # by page: the items of rows that have not been dropped
        self._pins = np.zeros(0, np.int64)  # by page: its loans
        self._loans: list[_Loan] = []
        self._is_loan_current = False  # whether the last loan covers all rows
        self._open_pages = slice(0, 0)  # one page, or as many as a very long row takes
        self._next = 0  # where the next row goes
        self._stored = 0  # items, since the last sweep

    @property
    def items(self) -> Array:
        """The array in which the rows lie."""
        return self._items.values

    def store(self, rows: Rows) -> Array:
        """Copy in rows that lie elsewhere, and return where each starts."""
        lengths = rows.lengths
        bounds = np.concatenate([[0], np.cumsum(lengths)])
        starts = np.empty(rows.size, np.int64)
        first = 0
        while first < rows.size:
            room = self._open_pages.stop * _PAGE - self._next
            last = int(np.searchsorted(bounds, bounds[first] + room, side="right")) - 1
            if last == first:
                self._open(int(lengths[first]))
                continue
            fitting = slice(first, last)
            starts[fitting] = bounds[fitting] + (self._next - bounds[first])
            _count_by_page(starts[fitting], lengths[fitting], 1, _PAGE.bit_length() - 1, self._used)
            self._next += int(bounds[last] - bounds[first])
            first = last
        _copy_rows(rows, starts, self._items.writable())
        self._stored += int(bounds[-1])
        self._is_loan_current = False
        return starts

    def drop(self, rows: Rows) -> None:
        """Give up rows that were stored."""
        _count_by_page(rows.starts, rows.lengths, -1, _PAGE.bit_length() - 1, self._used)

    def lend(self) -> Array:
        """The items, as an array in which the rows that are stored now stay valid for as long as it is in use."""
        items = self._loans[-1].items() if self._is_loan_current and self._loans else None
        if items is None:
            self._end_loans()
            items = self._items.view()
            pages = np.flatnonzero(self._used)
            self._pins[pages] += 1
            self._loans.append(_Loan(weakref.ref(items), pages))
            self._is_loan_current = True
        return items

    def renumber(self, new_items: Array) -> None:
        """Replace each item by `new_items[item]`. What has been lent keeps the old numbers."""
        self._end_loans()
        if self._loans:
            self._items.leave_views()
            self._loans = []
            self._pins[:] = 0
        pages = self._items.writable().reshape(-1, _PAGE)
        for page in np.flatnonzero(self._used):
            pages[page] = new_items.take(pages[page], mode="clip")  # between the rows lie numbers of any age

    def sweep(self, row_columns: Iterable["RowColumn"]) -> None:
        """Move some rows out of sparse pages. The work is in proportion to what was stored since the last call."""
        used = int(self._used.sum())
        is_sparse = (self._used > 0) & (self._used < _SPARSE * _PAGE)
        is_sparse[self._open_pages] = False
        waste = int((_PAGE - self._used[is_sparse]).sum())
        if self._stored and waste > _TOLERATED_WASTE * used + 2 * _PAGE:
            share = _SWEEPS_A_TURNOVER * self._stored / used
            for column in row_columns:
                column.move_out_of(is_sparse, share)
        self._stored = 0

    def _open(self, length: int) -> None:
        """Open the lowest free pages that hold a row of this length, and cut off the free pages at the end."""
        self._end_loans()
        wanted = -(-length // _PAGE)
        taken = np.flatnonzero(self._used + self._pins)
        run_starts = np.concatenate([[0], taken + 1])
        is_long_enough = np.append(taken - run_starts[:-1] >= wanted, True)
        first = int(run_starts[is_long_enough.argmax()])
        self._open_pages = slice(first, first + wanted)
        self._next = first * _PAGE
        pages = max(first + wanted, int(run_starts[-1]))
        if pages != len(self._used):
            self._used = padded(self._used, pages)[:pages]
            self._pins = padded(self._pins, pages)[:pages]
            self._items.resize(pages * _PAGE)

    def _end_loans(self) -> None:
        loans = self._loans
        self._loans = []
        for loan in loans:
            if loan.items() is None:
                self._pins[loan.pages] -= 1
                self._is_loan_current = False
            else:
                self._loans.append(loan)


class RowColumn:
    """A row of the arena at each position. It is empty until it is put there."""

    def __init__(self, arena: Arena, columns: ColumnSet) -> None:
        self._arena = arena
        self._columns = columns
        self._starts = columns.add(np.int64)
        self._lengths = columns.add(np.int32)
        self._swept = 0  # the position at which `move_out_of` goes on

    def __getitem__(self, positions: Array) -> Rows:
        """The rows at these positions. They are valid until a row is next stored in the arena."""
        starts = self._starts[positions]
        return Rows(starts, starts + self._lengths[positions], self._arena.items)

    def places(self) -> RowPlaces:
        """Where all the rows lie, for a kernel to read."""
        return RowPlaces(self._starts.values, self._lengths.values)

    def put(self, positions: Array, rows: Rows) -> None:
        """Store rows, which lie outside the arena, at positions that have none."""
        self._starts[positions] = self._arena.store(rows)
        self._lengths[positions] = rows.lengths

    def drop(self, positions: Array) -> None:
        """Empty these positions, each of which is given once."""
        self._arena.drop(self[positions])
        self._lengths[positions] = 0

    def move_out_of(self, is_sparse: Array, share: float) -> None:
        """Look at the next share of all positions, and store again the rows that start in a sparse page."""
        size = self._columns.size
        first = self._swept if self._swept < size else 0
        self._swept = min(size, first + int(share * size) + 1)
        positions = first + np.flatnonzero(self._lengths[first : self._swept])
        pages = self._starts[positions] // _PAGE
        positions = positions[np.append(is_sparse, False).take(pages, mode="clip")]
        rows = packed(self[positions])
        self.drop(positions)
        self.put(positions, rows)


def packed(rows: Rows) -> Rows:
    """The rows side by side, in an array of their own."""
    lengths = rows.lengths
    copy = Rows.from_lengths(lengths, np.empty(lengths.sum(), np.int32))
    _copy_rows(rows, copy.starts, copy.items)
    return copy


def as_one_row(rows: Rows) -> Rows:
    """Rows that lie side by side as a single one, whose items a kernel counts sooner."""
    return Rows(rows.starts[:1], rows.ends[-1:], rows.items)


@kernel
def _copy_rows(rows: Rows, starts: Array, items: Array) -> None:
    """Rows that are adjacent before and after are copied as one, which spares a mispredicted branch for each."""
    last = len(starts) - 1
    first = 0
    for index in range(len(starts)):
        prefetch(rows.items, rows.starts[min(index + _PREFETCH_DISTANCE, last)])
        end = rows.ends[index]
        shift = starts[first] - rows.starts[first]
        if index == last or rows.starts[index + 1] != end or starts[index + 1] != end + shift:
            for position in range(rows.starts[first], end):
                items[unsigned(position + shift)] = rows.items[unsigned(position)]
            first = index + 1


@kernel
def _count_by_page(starts: Array, lengths: Array, sign: int, page_bits: int, used: Array) -> None:
    for index in range(len(starts)):
        start = starts[index]
        end = start + lengths[index]
        while start < end:
            page = start >> page_bits
            piece_end = min(end, (page + 1) << page_bits)
            used[page] += sign * (piece_end - start)
            start = piece_end
