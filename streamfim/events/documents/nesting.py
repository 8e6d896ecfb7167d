"""The limit on nesting in JSON. A parser's own limit is Python's on recursion, which differs by version."""

from collections.abc import Sequence

import numpy as np

from streamfim.core.rows import Array
from streamfim.mining.intrinsics import unsigned
from streamfim.mining.jit import kernel

MAX_NESTING = 500  # arrays and objects inside each other; every supported Python can parse that many
TOO_DEEP = "nested too deeply"

_TEXTS_AT_ONCE = 100  # so that their copy stays in the cache
_QUOTE = ord('"')
_OPEN_OBJECT = ord("{")
_CASE_BIT = ord("{") - ord("[")
_STEPS = np.zeros(256, np.int8)  # by byte: what it adds to the depth
_STEPS[list(b"[{")] = 1
_STEPS[list(b"]}")] = -1


def nested_too_deeply(texts: Sequence[bytes], sizes: Array) -> Array:
    """Return a mask of the JSON texts, valid or not, that open more than MAX_NESTING arrays and objects at once."""
    is_too_deep = np.zeros(len(texts), bool)
    if sizes.max(initial=0) <= MAX_NESTING:
        return is_too_deep
    openings = np.empty(len(texts), np.int64)
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        some = slice(start, start + _TEXTS_AT_ONCE)
        _count_openings(np.frombuffer(bytearray().join(texts[some]), np.uint8), sizes[some], openings[some])
    for position in np.flatnonzero(openings > MAX_NESTING).tolist():
        is_too_deep[position] = _is_too_deep(texts[position])
    return is_too_deep


@kernel
def _count_openings(joined: Array, sizes: Array, openings: Array) -> None:
    start = 0
    for index in range(len(sizes)):
        count = 0
        for position in range(start, start + sizes[index]):
            count += joined[unsigned(position)] | _CASE_BIT == _OPEN_OBJECT
        openings[index] = count
        start += sizes[index]


def _is_too_deep(text: bytes) -> bool:
    without_escapes = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    characters = np.frombuffer(without_escapes, np.uint8)
    is_in_string = np.logical_xor.accumulate(characters == _QUOTE)
    depths = np.cumsum(_STEPS[characters[~is_in_string]], dtype=np.int32)
    return bool(depths.max(initial=0) > MAX_NESTING)
