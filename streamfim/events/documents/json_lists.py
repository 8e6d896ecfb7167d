"""A JSON document's list of items, left as text so that only the distinct items of a batch become strings.

msgspec has checked that text's grammar. A kernel finds its elements, and numbers them by their bytes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import UNSET

from streamfim.core.rows import Array, spread
from streamfim.events.columns import Column
from streamfim.events.documents.nodes import Nodes, ObjectNodes
from streamfim.events.documents.paths import FieldPath
from streamfim.events.rejections import NOT_UTF8
from streamfim.mining.distinct import SPARE_BYTES, TABLE_FULL, ValueTable, fill_table, number_of
from streamfim.mining.intrinsics import load_word, popcount, unsigned, variable
from streamfim.mining.jit import helper, kernel

_QUOTE = ord('"')
_BACKSLASH = ord("\\")
_COMMA = ord(",")
_SPACE = ord(" ")  # the other white space is below it
_NULL = ord("n")
_OPEN_LIST = ord("[")
_CLOSE_LIST = ord("]")
_OPEN_OBJECT = ord("{")
_CLOSE_OBJECT = ord("}")
_ONES = np.uint64(0x0101010101010101)
_HIGH_BITS = np.uint64(0x8080808080808080)


@dataclass
class UnreadableValue:
    """Stands for an element that is well formed and still has no value."""

    reason: str


class JsonNodes(ObjectNodes):
    """The objects on the way to a field that the parser has left as `msgspec.Raw`. `rest` is the path from here."""

    def __init__(self, cells: list[Any], rest: FieldPath) -> None:
        super().__init__(cells)
        self._rest = rest

    def field(self, key: str) -> Nodes:
        """Step into a key of each object."""
        if key != self._rest[0]:
            return super().field(key)
        cells = self._attributes(key)
        return JsonNodes(cells, self._rest[1:]) if self._rest[1:] else _RawLists(cells)


class _Split(NamedTuple):
    lengths: Array  # by list
    is_null: Array  # by list
    codes: Array  # by element


class _RawLists(ObjectNodes):
    """The field that was left as text. Only its elements and its nulls may be asked for."""

    def elements(self) -> tuple[Nodes, Array]:
        split, values = self._numbered
        return _Elements(Column(values, split.codes[: split.lengths.sum()])), split.lengths

    def is_null(self) -> Array:
        return self._numbered[0].is_null

    @cached_property
    def _numbered(self) -> tuple[_Split, list[Any]]:
        try:
            joined = bytearray(b" ").join([*self._cells, SPARE_BYTES])
        except TypeError:
            texts = [b"null" if cell is None or cell is UNSET else cell for cell in self._cells]
            joined = bytearray(b" ").join([*texts, SPARE_BYTES])
        text = np.frombuffer(joined, np.uint8)
        split = _Split(np.empty(len(self), np.int64), np.empty(len(self), bool), np.empty(len(text) // 2, np.int32))
        table, distinct = fill_table(text, lambda table: _number_elements(text, table, split))
        return split, _decode_values(text, table.starts[:distinct], table.sizes[:distinct])


class _Elements(ObjectNodes):
    """The elements of those lists. Only their column may be asked for."""

    def __init__(self, column: Column) -> None:
        super().__init__([])
        self.column = column


def _decode_values(text: Array, starts: Array, sizes: Array) -> list[Any]:
    with_commas = text[spread(starts, sizes + 1)]
    with_commas[np.cumsum(sizes + 1) - 1] = _COMMA
    try:
        values: list[Any] = msgspec.json.decode(b"[%b]" % with_commas[:-1].tobytes())
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        return [_decode_value(text[start : start + size].tobytes()) for start, size in zip(starts, sizes, strict=True)]
    return values


def _decode_value(text: bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        return UnreadableValue(NOT_UTF8 if text.startswith(b'"') else "an item is too large a number, or no name")


@kernel
def _number_elements(text: Array, table: ValueTable, split: _Split) -> int:
    """Fill `split` from values with a space after each. Return the number of distinct elements, or TABLE_FULL."""
    distinct = variable(0)
    written = 0
    position = variable(0)
    for index in range(len(split.lengths)):
        position = _next_value(text, position)
        is_list = text[position] == _OPEN_LIST
        split.is_null[index] = text[position] == _NULL
        first = written
        if is_list:
            position = _next_value(text, position + 1)
        while text[unsigned(position)] != _CLOSE_LIST:
            end = _value_end(text, position)
            if not split.is_null[index]:
                number = number_of(text, position, end - position, table, distinct)
                if number == TABLE_FULL:
                    return TABLE_FULL
                distinct += number == distinct
                split.codes[unsigned(written)] = number
                written += 1
            position = end
            if not is_list:
                break
            position = _next_value(text, position)
        position += 1
        split.lengths[index] = written - first
    return int(distinct)


@helper
def _next_value(text: Array, position: int) -> int:
    """Pass over commas and white space."""
    while text[unsigned(position)] == _COMMA or text[unsigned(position)] <= _SPACE:
        position += 1
    return position


@helper
def _next_quote_or_backslash(text: Array, position: int) -> int:
    """Look at eight bytes at a time. Taking 1 from a byte that is 0 sets its high bit, and no lower byte's."""
    while True:
        word = load_word(text, position)
        quotes = word ^ _ONES * unsigned(_QUOTE)
        backslashes = word ^ _ONES * unsigned(_BACKSLASH)
        found = ((quotes - _ONES) & ~quotes | (backslashes - _ONES) & ~backslashes) & _HIGH_BITS
        if found:
            return position + (popcount((found - unsigned(1)) & ~found) >> 3)
        position += 8


@helper
def _value_end(text: Array, position: int) -> int:
    """Return the position just after the value that starts here."""
    depth = 0
    while True:
        character = text[unsigned(position)]
        if character == _QUOTE:
            position = _next_quote_or_backslash(text, position + 1)
            while text[unsigned(position)] == _BACKSLASH:
                position = _next_quote_or_backslash(text, position + 2)
            if depth == 0:
                return position + 1
        elif character == _OPEN_LIST or character == _OPEN_OBJECT:  # noqa: SIM109
            depth += 1
        elif depth == 0 and (character == _COMMA or character == _CLOSE_LIST or character <= _SPACE):  # noqa: SIM109
            return position
        elif character == _CLOSE_LIST or character == _CLOSE_OBJECT:  # noqa: SIM109
            depth -= 1
        position += 1
