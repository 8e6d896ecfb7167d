"""Numbering the items of baskets that are Python objects.

Looking every item up in a dict takes longer than mining them. So msgspec writes the baskets as
MessagePack, a kernel numbers the distinct values by their bytes, and only those become names.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_NAME_LENGTH
from streamfim.core.rows import Array, Rows, spread
from streamfim.core.text import to_name
from streamfim.mining.distinct import SPARE_BYTES, TABLE_FULL, ValueTable, fill_table, number_of
from streamfim.mining.intrinsics import unsigned, variable
from streamfim.mining.jit import helper, kernel

# Why `_number_values` stopped, if not for TABLE_FULL.
_NOT_A_BASKET = -2
_NOT_AN_ITEM = -3

_BASKETS_ARE_LISTS = "each basket must be a list of items, as in [['milk', 'bread'], ['milk']]"
_ITEMS_ARE_NAMES = "an item must be text or a number"

# A MessagePack value starts with a tag of one byte. These are the first tags of each type.
_FIXARRAY = 0x90
_FIXSTR = 0xA0
_NIL = 0xC0
_FLOAT32 = 0xCA
_UINT8 = 0xCC
_INT8 = 0xD0
_STR8 = 0xD9
_STR32 = 0xDB
_ARRAY16 = 0xDC
_ARRAY32 = 0xDD
_NEGATIVE_FIXINT = 0xE0

# By tag: the bytes of a number or nil, tag included; 0 for all else.
_SCALAR_SIZES = np.zeros(256, np.int64)
_SCALAR_SIZES[:0x80] = 1  # positive fixint
_SCALAR_SIZES[_NEGATIVE_FIXINT:] = 1
_SCALAR_SIZES[_NIL] = 1
_SCALAR_SIZES[_FLOAT32 : _FLOAT32 + 2] = [5, 9]
_SCALAR_SIZES[_UINT8 : _UINT8 + 4] = [2, 3, 5, 9]
_SCALAR_SIZES[_INT8 : _INT8 + 4] = [2, 3, 5, 9]


class _IteratorFoundError(Exception):
    """A basket is an iterator, which a second attempt to pack would find empty."""


def encode(baskets: Iterable[Iterable[Any]]) -> tuple[list[str], Rows]:
    """Return the distinct names, and the baskets as indexes into them. Blanks are dropped and repeats kept.

    Raises InputError for a basket that is no list, and for an item that is no name.
    """
    if not isinstance(baskets, Iterable):
        raise InputError(_BASKETS_ARE_LISTS)
    # A stream's basket is copied at once: `groupby` empties it, and a generator may refill it, on the next step.
    lists = baskets if isinstance(baskets, list) else list(map(_as_list, baskets))
    values, rows = _number_items(_pack(lists), len(lists))
    return _name_values(values, rows)


def distinct_values(cells: list[Any]) -> tuple[list[Any], Array] | None:
    """Return the distinct values of some texts, numbers and Nones, and each cell's index among them.

    A decimal or a date becomes text. Returns None if there is a cell of any other kind.
    """
    packed = bytearray()
    try:
        _ENCODER.encode_into([cells], packed)
        packed += SPARE_BYTES
        values, rows = _number_items(np.frombuffer(packed, np.uint8), 1)
    except (InputError, OverflowError, UnicodeEncodeError, _IteratorFoundError):
        return None
    return values, rows.items


def _pack(lists: list[Any], is_retry: bool = False) -> Array:
    """Write the baskets as MessagePack, with the spare bytes that a `ValueTable` needs."""
    buffer = bytearray()
    try:
        try:
            _ENCODER.encode_into(lists, buffer)
        except _IteratorFoundError:
            if is_retry:
                raise InputError(_ITEMS_ARE_NAMES) from None
            return _pack(list(map(_as_list, lists)), is_retry=True)
        except OverflowError:  # a number of more than 64 bits
            named = [[to_name(item) for item in _as_list(basket)] for basket in lists]
            _ENCODER.encode_into(named, buffer)
    except UnicodeEncodeError:
        raise InputError("a name is not valid Unicode") from None
    buffer += SPARE_BYTES
    return np.frombuffer(buffer, np.uint8)


def _as_list(basket: Any) -> list[Any]:
    if type(basket) is list:
        return list(basket)
    if isinstance(basket, str | bytes | Mapping) or not isinstance(basket, Iterable):
        raise InputError(_BASKETS_ARE_LISTS)
    return list(basket.tolist() if isinstance(basket, np.ndarray) else basket)


def _as_packable(value: object) -> object:
    """Turn a basket or an item of a type that msgspec does not know into a list or a name."""
    if isinstance(value, Iterator):
        raise _IteratorFoundError
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return to_name(value)


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_as_packable, decimal_format=to_name)


def _number_items(packed: Array, basket_count: int) -> tuple[list[Any], Rows]:
    """Return the distinct values of packed baskets, and the baskets as indexes into them."""
    lengths = np.empty(basket_count, np.int64)
    items = np.empty(len(packed), np.int32)
    table, distinct = fill_table(packed, lambda table: _number_values(packed, table, lengths, items))
    if distinct == _NOT_A_BASKET:
        raise InputError(_BASKETS_ARE_LISTS)
    if distinct == _NOT_AN_ITEM:
        raise InputError(_ITEMS_ARE_NAMES)
    items.resize(lengths.sum(), refcheck=False)
    array_header = bytes([_ARRAY32]) + distinct.to_bytes(4)
    packed_values = packed[spread(table.starts[:distinct], table.sizes[:distinct])]
    values = msgspec.msgpack.decode(array_header + packed_values.tobytes())
    return values, Rows.from_lengths(lengths, items)


def _name_values(values: list[Any], rows: Rows) -> tuple[list[str], Rows]:
    """Turn values into names. Values with the same name, such as 7 and "7", become one item, and blanks none."""
    if are_names(values):
        return values, rows
    numbers: dict[str, int] = {}
    renumbered = [numbers.setdefault(name, len(numbers)) if name else -1 for name in map(to_name, values)]
    if len(numbers) < len(values):
        rows = rows.mapped(np.array(renumbered, np.int32))
    return list(numbers), rows


def are_names(values: list[Any]) -> bool:
    """Tell, without a Python call for each value, that `to_name` would leave them all as they are."""
    return (
        set(map(type, values)) == {str}
        and "".join(values).isascii()
        and list(map(str.strip, values)) == values
        and all(values)
        and max(map(len, values)) <= MAX_NAME_LENGTH
    )


@helper
def _big_endian(packed: Array, start: int, size: int) -> int:
    number = 0
    for position in range(start, start + size):
        number = number << 8 | packed[position]
    return number


@helper
def _array_header(packed: Array, position: int) -> tuple[int, int]:
    """Return the length of the array that starts here, or -1 if none does, and the position of its first value."""
    tag = packed[position]
    if tag >> 4 == _FIXARRAY >> 4:
        return tag & 15, position + 1
    if _ARRAY16 <= tag <= _ARRAY32:
        length_bytes = 2 << (tag - _ARRAY16)
        return _big_endian(packed, position + 1, length_bytes), position + 1 + length_bytes
    return -1, position


@helper
def _value_size(packed: Array, position: int) -> int:
    """Return the bytes of the string, number or nil that starts here, or 0 if something else does."""
    tag = packed[unsigned(position)]
    size: int = 1 + tag - _FIXSTR if tag >> 5 == _FIXSTR >> 5 else _SCALAR_SIZES[tag]
    if size == 0 and _STR8 <= tag <= _STR32:
        length_bytes = 1 << (tag - _STR8)
        size = 1 + length_bytes + _big_endian(packed, position + 1, length_bytes)
    return size


@kernel
def _number_values(packed: Array, table: ValueTable, lengths: Array, items: Array) -> int:
    """Fill `lengths` and `items`, and return the number of distinct values, or a negative reason for stopping."""
    distinct = 0
    written = 0
    _, position = _array_header(packed, variable(0))
    for basket in range(len(lengths)):
        lengths[basket], position = _array_header(packed, position)
        if lengths[basket] < 0:
            return _NOT_A_BASKET
        for _ in range(lengths[basket]):
            size = _value_size(packed, position)
            if size == 0:
                return _NOT_AN_ITEM
            number = number_of(packed, position, size, table, distinct)
            if number == TABLE_FULL:
                return TABLE_FULL
            distinct += number == distinct
            items[unsigned(written)] = number
            written += 1
            position += size
    return distinct
