"""From Python's baskets to numbered items.

Looking every item up in a dict takes longer than mining them. So msgspec writes the baskets as
MessagePack, a kernel numbers the distinct values by their bytes, and only those become names.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_NAME_LENGTH
from streamfim.core.rows import Array, Rows, spread
from streamfim.core.text import to_name
from streamfim.mining.intrinsics import load_word, unsigned
from streamfim.mining.jit import helper, kernel

_TABLE_FULL = -1
_NOT_A_BASKET = -2
_NOT_AN_ITEM = -3
_BASKETS_ARE_LISTS = "each basket must be a list of items, as in [['milk', 'bread'], ['milk']]"
_ITEMS_ARE_NAMES = "an item must be text or a number"
_MIX = np.uint64(0x9E3779B97F4A7C15)

# The size of a MessagePack number, nil or short string by its first byte; 0 for all else.
_SIZES = np.zeros(256, np.int64)
_SIZES[:0x80] = _SIZES[0xE0:] = _SIZES[0xC0] = 1
_SIZES[0xA0:0xC0] = np.arange(1, 33)
_SIZES[0xCA:0xD4] = 5, 9, 2, 3, 5, 9, 2, 3, 5, 9


class _Values(NamedTuple):
    """A hash table of the distinct values, and where each was first seen."""

    keys: Array  # a value's bytes if they fit in seven, else their hash; 0 in a free slot
    numbers: Array
    starts: Array
    sizes: Array


def encode(baskets: Iterable[Iterable[Any]]) -> tuple[list[str], Rows]:
    """The distinct names, and the baskets as indexes into them. Blanks are dropped and repeats kept.

    Raises InputError for a value that is no name.
    """
    if not isinstance(baskets, Iterable):
        raise InputError(_BASKETS_ARE_LISTS)
    # A stream's basket is copied at once: `groupby` empties it, and a generator may refill it, on the next step.
    lists = baskets if isinstance(baskets, list) else list(map(_listed, baskets))
    packed = _pack(lists)
    lengths = np.empty(len(lists), np.int64)
    items = np.empty(len(packed), np.int32)
    slots = 1 << min(len(packed).bit_length(), 17)
    while True:
        values = _Values(np.zeros(slots, np.uint64), *np.empty((3, slots), np.int64))
        distinct = _number_values(packed, values, lengths, items)
        if distinct != _TABLE_FULL:
            break
        slots *= 8
    if distinct == _NOT_A_BASKET:
        raise InputError(_BASKETS_ARE_LISTS)
    if distinct == _NOT_AN_ITEM:
        raise InputError(_ITEMS_ARE_NAMES)
    items.resize(lengths.sum(), refcheck=False)
    firsts = packed[spread(values.starts[:distinct], values.sizes[:distinct])]
    array_header = b"\xdd" + distinct.to_bytes(4)
    return _named(msgspec.msgpack.decode(array_header + firsts.tobytes()), Rows.from_lengths(lengths, items))


def _pack(lists: list[Any], are_listed: bool = False) -> Array:
    buffer = bytearray()
    try:
        try:
            _ENCODER.encode_into(lists, buffer)
        except _ReadOnce:
            if are_listed:
                raise InputError(_ITEMS_ARE_NAMES) from None
            return _pack(list(map(_listed, lists)), are_listed=True)
        except OverflowError:  # a number of more than 64 bits
            _ENCODER.encode_into([[to_name(item) for item in _listed(basket)] for basket in lists], buffer)
    except UnicodeEncodeError:
        raise InputError("a name is not valid Unicode") from None
    buffer += bytes(8)  # values are read eight bytes at a time
    return np.frombuffer(buffer, np.uint8)


def _listed(basket: Any) -> list[Any]:
    if type(basket) is not list and (isinstance(basket, str | bytes | Mapping) or not isinstance(basket, Iterable)):
        raise InputError(_BASKETS_ARE_LISTS)
    return list(basket.tolist() if isinstance(basket, np.ndarray) else basket)


class _ReadOnce(Exception):
    """A basket is an iterator, which a second attempt to pack would find empty."""


def _plain(value: object) -> object:
    if isinstance(value, Iterator):
        raise _ReadOnce
    if isinstance(value, np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else to_name(value)


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_plain)


def _named(values: list[Any], rows: Rows) -> tuple[list[str], Rows]:
    if set(map(type, values)) == {str}:
        clean = "".join(values).isascii() and list(map(str.strip, values)) == values
        if clean and all(values) and max(map(len, values)) <= MAX_NAME_LENGTH:
            return values, rows
    names: dict[str, int] = {}
    renumbered = [names.setdefault(name, len(names)) if name else -1 for name in map(to_name, values)]
    return list(names), rows if len(names) == len(values) else rows.mapped(np.array(renumbered, np.int32))


@helper
def _big_endian(packed: Array, start: int, size: int) -> int:
    number = 0
    for position in range(start, start + size):
        number = number << 8 | packed[position]
    return number


@helper
def _array_header(packed: Array, position: int) -> tuple[int, int]:
    """The length of the array that starts here, or -1 if none does, and the position of its first value."""
    tag = packed[position]
    if tag >> 4 == 9:
        return tag & 15, position + 1
    if tag == 0xDC or tag == 0xDD:
        size = 2 << (tag - 0xDC)
        return _big_endian(packed, position + 1, size), position + 1 + size
    return -1, position


@helper
def _is_value(packed: Array, first: int, size: int, values: _Values, number: int) -> bool:
    """Whether the eight or more bytes at `first` are those of a known value."""
    if values.sizes[number] != size:
        return False
    second = values.starts[number]
    difference = load_word(packed, first + size - 8) ^ load_word(packed, second + size - 8)
    for step in range(0, size - 8, 8):
        difference |= load_word(packed, first + step) ^ load_word(packed, second + step)
    return bool(difference == 0)


@helper
def _key(packed: Array, start: int, size: int) -> Any:
    """Never 0. The lowest byte is 0xFF only for a hash, so a short value cannot be taken for a long one."""
    if size < 8:
        return load_word(packed, start) << unsigned(64 - 8 * size) | unsigned(size)
    key = load_word(packed, start + size - 8)
    for step in range(0, size - 8, 8):
        key = (key ^ key >> unsigned(29)) * _MIX + load_word(packed, start + step)
    return (key ^ key >> unsigned(29)) * _MIX | unsigned(0xFF)


@kernel
def _number_values(packed: Array, values: _Values, lengths: Array, items: Array) -> int:
    """Fill `lengths` and `items`, and return the number of distinct values, or a negative reason."""
    mask = len(values.keys) - 1
    distinct = written = 0
    _, position = _array_header(packed, distinct)
    for basket in range(len(lengths)):
        lengths[basket], position = _array_header(packed, position)
        if lengths[basket] < 0:
            return _NOT_A_BASKET
        for _ in range(lengths[basket]):
            tag = packed[unsigned(position)]
            size = tag - 0x9F if tag >> 5 == 5 else _SIZES[tag]
            if size == 0:
                if not 0xD9 <= tag <= 0xDB:
                    return _NOT_AN_ITEM
                size = 1 + (1 << (tag - 0xD9)) + _big_endian(packed, position + 1, 1 << (tag - 0xD9))
            key = _key(packed, position, size)
            slot = (key ^ key >> unsigned(32)) * _MIX >> unsigned(32) & unsigned(mask)
            while values.keys[slot] != key or (
                size >= 8 and not _is_value(packed, position, size, values, values.numbers[slot])
            ):
                if values.keys[slot] == 0:
                    if 2 * distinct > mask:
                        return _TABLE_FULL
                    values.keys[slot] = key
                    values.numbers[slot] = distinct
                    values.starts[distinct] = position
                    values.sizes[distinct] = size
                    distinct += 1
                    break
                slot = (slot + unsigned(1)) & unsigned(mask)
            items[unsigned(written)] = values.numbers[slot]
            written += 1
            position += size
    return distinct
