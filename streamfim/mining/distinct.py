"""A hash table that numbers the distinct values in a buffer by their bytes, so that only those become objects.

A kernel that knows the buffer's format finds each value, and calls `number_of`. The buffer must end in SPARE_BYTES.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.mining.intrinsics import load_word, unsigned
from streamfim.mining.jit import helper

SPARE_BYTES = bytes(16)
TABLE_FULL = -1
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)  # masks, by the number of bytes
_LONGEST_IN_KEY = 15  # bytes; the last byte of a key is the value's size, or 0xFF for a hash


class ValueTable(NamedTuple):
    """The distinct values, and where each was first seen."""

    slots: Array  # a value's number plus one; 0 in a free slot
    keys: Array  # two words by number: a value's bytes if they fit, and else its hash
    starts: Array  # by number: the value's position in the buffer
    sizes: Array  # by number


def fill_table(buffer: Array, fill: Callable[[ValueTable], int]) -> tuple[ValueTable, int]:
    """Give `fill` ever larger tables until it does not return TABLE_FULL. Return the last, and what it returned."""
    slots = 1 << min(len(buffer).bit_length(), 17)
    while True:
        table = ValueTable(
            slots=np.zeros(slots, np.int32),
            keys=np.empty(slots + 2, np.uint64),
            starts=np.empty(slots, np.int64),
            sizes=np.empty(slots, np.int64),
        )
        outcome = fill(table)
        if outcome != TABLE_FULL:
            return table, outcome
        slots *= 8


@helper
def number_of(buffer: Array, start: int, size: int, table: ValueTable, distinct: int) -> int:
    """Return a value's number, or TABLE_FULL. A new value gets `distinct`, which the caller then raises by one."""
    mask = len(table.slots) - 1
    low, high = _value_key(buffer, start, size)
    mixed = low + high * _HASH_MULTIPLIER
    slot = (mixed ^ mixed >> unsigned(32)) * _HASH_MULTIPLIER >> unsigned(32) & unsigned(mask)
    while table.slots[slot]:
        number: int = table.slots[slot] - 1
        has_key = table.keys[unsigned(2 * number)] == low and table.keys[unsigned(2 * number + 1)] == high
        if has_key and (size <= _LONGEST_IN_KEY or _equals_known_value(buffer, start, size, table, number)):
            return number
        slot = (slot + unsigned(1)) & unsigned(mask)
    if 2 * distinct > mask:
        return TABLE_FULL
    table.slots[slot] = distinct + 1
    table.keys[2 * distinct] = low
    table.keys[2 * distinct + 1] = high
    table.starts[distinct] = start
    table.sizes[distinct] = size
    return distinct


@helper
def _equals_known_value(buffer: Array, start: int, size: int, table: ValueTable, number: int) -> bool:
    """Tell whether the eight or more bytes at `start` are those of the value with this number."""
    if table.sizes[number] != size:
        return False
    known = table.starts[number]
    difference = load_word(buffer, start + size - 8) ^ load_word(buffer, known + size - 8)
    for step in range(0, size - 8, 8):
        difference |= load_word(buffer, start + step) ^ load_word(buffer, known + step)
    return bool(difference == 0)


@helper
def _value_key(buffer: Array, start: int, size: int) -> tuple[Any, Any]:
    if size <= _LONGEST_IN_KEY:
        low = load_word(buffer, start) & _LOW_BYTES[unsigned(min(size, 8))]
        high = load_word(buffer, start + 8) & _LOW_BYTES[unsigned(max(size - 8, 0))]
        return low, high | unsigned(size) << unsigned(56)
    key = load_word(buffer, start + size - 8)
    for step in range(0, size - 8, 8):
        key = (key ^ key >> unsigned(29)) * _HASH_MULTIPLIER + load_word(buffer, start + step)
    return key, unsigned(0xFF) << unsigned(56)
