"""The limit on nesting in JSON. A parser's own limit is Python's on recursion, which differs by version."""

import numpy as np

MAX_NESTING = 500  # arrays and objects inside each other; every supported Python can parse that many

_QUOTE = ord('"')
_STEPS = np.zeros(256, np.int8)  # by byte: what it adds to the depth
_STEPS[list(b"[{")] = 1
_STEPS[list(b"]}")] = -1


def is_nested_too_deeply(text: bytes) -> bool:
    """Tell whether JSON, which need not be valid, opens more than MAX_NESTING arrays and objects at once."""
    if text.count(b"[") + text.count(b"{") <= MAX_NESTING:
        return False
    without_escapes = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    characters = np.frombuffer(without_escapes, np.uint8)
    is_in_string = np.logical_xor.accumulate(characters == _QUOTE)
    depths = np.cumsum(_STEPS[characters[~is_in_string]], dtype=np.int32)
    return bool(depths.max(initial=0) > MAX_NESTING)
