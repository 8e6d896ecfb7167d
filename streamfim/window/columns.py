"""Arrays that grow and shrink without being copied.

Each has a memory mapping of its own, which Linux can move to a larger range of addresses without touching its pages.
A page that is never written takes no memory.
"""

import mmap
import sys
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from streamfim.core.rows import Array

_WORTH_HUGE_PAGES = 1 << 22  # bytes


class LogColumn:
    """An array that starts empty. An element that has never been set is zero.

    `resize` replaces `values`. Whoever keeps a view keeps it valid, but may force `resize` to copy.
    """

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = np.dtype(dtype)
        self._memory = _mapping(mmap.PAGESIZE)
        self.values: Array = np.frombuffer(self._memory, self._dtype, 0)
        self._is_blank = True

    def __getitem__(self, which: Any) -> Array:
        values: Array = self.values[which]
        return values

    def __setitem__(self, which: Array | slice, values: Array | int) -> None:
        """Zeros are not written to a column that holds nothing else, so that it takes no memory."""
        if not self._is_blank or np.any(values):
            self._is_blank = False
            self.values[which] = values

    def __deepcopy__(self, memo: dict[int, Any]) -> "LogColumn":
        twin = LogColumn(self._dtype)
        twin.resize(len(self.values))
        twin[:] = self.values
        return twin

    def writable(self) -> Array:
        """The values, for a kernel to change."""
        self._is_blank = False
        return self.values

    def view(self) -> Array:
        """A new array over the values, which lives for as long as it or any slice of it is in use."""
        return np.frombuffer(self._memory, self._dtype, len(self.values))

    def resize(self, size: int) -> None:
        """Change the length. An element that is cut off and comes back may still have its value."""
        kept = min(size, len(self.values))
        needed = size * self._dtype.itemsize
        # The mapping grows well before it is full, so that a view which prevents that has time to go.
        capacity = max(mmap.PAGESIZE, 1 << (needed * 3 // 2).bit_length())
        self.values = np.zeros(0, self._dtype)
        if not capacity <= len(self._memory) <= 2 * capacity:
            self._remap(capacity)
        if len(self._memory) < needed:
            self._copy(capacity, kept)
        self.values = np.frombuffer(self._memory, self._dtype, size)

    def leave_views(self) -> None:
        """Go on with a copy of the values, so that changes do not show in the views that were handed out."""
        self._copy(len(self._memory), len(self.values))
        self.values = self.view()

    def _remap(self, capacity: int) -> None:
        """Resize the mapping, if the system can and no view is in use."""
        if sys.platform == "linux":
            with suppress(BufferError, OSError):
                self._memory.resize(capacity)
                _ask_for_huge_pages(self._memory)

    def _copy(self, capacity: int, size: int) -> None:
        memory = _mapping(capacity)
        if not self._is_blank:
            np.frombuffer(memory, self._dtype, size)[:] = np.frombuffer(self._memory, self._dtype, size)
        self._memory = memory


class ColumnSet:
    """Columns that always have the same length."""

    def __init__(self) -> None:
        self.size = 0
        self._columns: list[LogColumn] = []

    def add(self, dtype: DTypeLike) -> LogColumn:
        """Make another column, of zeros."""
        column = LogColumn(dtype)
        column.resize(self.size)
        self._columns.append(column)
        return column

    def resize(self, size: int) -> None:
        """Change the length of all the columns."""
        for column in self._columns:
            column.resize(size)
        self.size = size


def padded(counts: Array, size: int) -> Array:
    """A small array with zeros added up to this size. It is not copied if it is long enough."""
    missing = size - len(counts)
    return counts if missing <= 0 else np.concatenate([counts, np.zeros(missing, counts.dtype)])


def _mapping(capacity: int) -> mmap.mmap:
    """Fresh zeros that a forked process does not share. Raises MemoryError."""
    private = {} if sys.platform == "win32" else {"flags": mmap.MAP_PRIVATE}
    try:
        memory = mmap.mmap(-1, capacity, **private)
    except OSError as error:
        raise MemoryError(f"cannot map {capacity:,} bytes") from error
    _ask_for_huge_pages(memory)
    return memory


def _ask_for_huge_pages(memory: mmap.mmap) -> None:
    if sys.platform == "linux" and len(memory) >= _WORTH_HUGE_PAGES:
        with suppress(OSError):  # Linux may have been built without them
            memory.madvise(mmap.MADV_HUGEPAGE)
