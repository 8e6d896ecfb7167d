"""Sorting by several keys, and sorting rows.

NumPy sorts plain integers several times faster than it finds their order. So a key is shifted up, its position is
put in the bits below, and the order is read from the sorted numbers. A key too wide for that is taken in parts.
"""

from collections.abc import Iterable

import numpy as np

from streamfim.core.rows import Array, Rows
from streamfim.mining.baskets import row
from streamfim.mining.intrinsics import unsigned
from streamfim.mining.jit import kernel

_WORD_BITS = 63


def sorting_order(*keys: Array) -> Array:
    """Return the positions in the order of some int64 keys, of which the first counts most. Ties keep their order."""
    order = np.arange(len(keys[0]))
    position_bits = len(order).bit_length()
    packed = np.empty(len(order), np.int64)
    for key in reversed(keys):
        bits_done = 0
        is_done = not len(order)
        while not is_done:
            is_done = _pack_with_positions(key, order, bits_done, position_bits, packed)
            packed.sort()
            order = order[packed & (1 << position_bits) - 1]
            bits_done += _WORD_BITS - position_bits
    return order


def row_order(rows: Rows, item_count: int) -> Array:
    """Return the positions of the rows by length, and then by their items, which must be under `item_count`."""
    item_bits = max(1, item_count.bit_length())
    items_per_key = max(1, (_WORD_BITS - rows.size.bit_length()) // item_bits)
    longest = int(rows.lengths.max(initial=1))
    keys = np.zeros((-(-longest // items_per_key), rows.size), np.int64)
    _pack_rows(rows, item_bits, items_per_key, keys)
    return sorting_order(*keys[::-1])


def distinct(parts: Iterable[Array]) -> Array:
    """Return the integers of all the parts, each once, rising. `np.unique` takes many times longer."""
    values = np.concatenate([np.zeros(0, np.int64), *parts])
    values.sort()
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    firsts: Array = values[is_first]
    return firsts


def distinct_items(rows: Rows, catalogue_size: int) -> Array:
    """Return each item of the rows once, in the order of its first occurrence. The catalogue's size costs no time."""
    items = np.empty(catalogue_size, np.int32)
    return items[: _list_distinct(rows, np.empty(catalogue_size, np.uint32), items)]


@kernel
def _pack_with_positions(key: Array, order: Array, bits_done: int, position_bits: int, packed: Array) -> bool:
    """Write the next bits of each key in `order` above its position. Returns whether they were the key's last."""
    lowest = key[0]
    for value in key:
        lowest = min(lowest, value)
    width = _WORD_BITS - position_bits
    bits_left = 0
    for position, number in enumerate(order):
        rest = unsigned(key[unsigned(number)] - lowest) >> unsigned(bits_done)  # the difference may need all 64 bits
        packed[position] = (np.int64(rest) & (1 << width) - 1) << position_bits | position
        bits_left |= int(rest >> unsigned(width) > 0)
    return bits_left == 0


@kernel
def _pack_rows(rows: Rows, item_bits: int, items_per_key: int, keys: Array) -> None:
    """Write each row as the digits of a number, with its last items in `keys[0]`.

    A digit is an item plus one, so that a longer row is a larger number.
    """
    for number in range(len(rows.starts)):
        items = row(rows, number)
        key = 0
        digit = 0
        for position in range(len(items) - 1, -1, -1):
            if digit == items_per_key:
                key += 1
                digit = 0
            keys[key, number] |= (items[position] + 1) << digit * item_bits
            digit += 1


@kernel
def _list_distinct(rows: Rows, positions: Array, items: Array) -> int:
    """Write the distinct items, and return how many there are.

    `positions` says by item where it was written. It need not be cleared, since `items` confirms each of its answers.
    """
    size = 0
    for number in range(len(rows.starts)):
        for item in row(rows, number):
            position = positions[unsigned(item)]
            if position >= size or items[position] != item:
                positions[unsigned(item)] = size
                items[size] = item
                size += 1
    return size
