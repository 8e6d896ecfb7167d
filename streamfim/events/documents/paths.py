"""Field paths such as `line_items[].sku`, and the struct that holds only what they reach."""

import re
from collections.abc import Iterable
from functools import reduce
from operator import attrgetter, iadd
from typing import Any

import msgspec
import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.rows import Array, Rows

EACH = slice(None)
Step = str | int | slice  # a key, an index, or EACH
FieldPath = tuple[Step, ...]

_KEY = r"(?:[^.\[\]\\]|\\.)+"
_SEGMENT = rf"{_KEY}(?:\[\d{{0,9}}\])*"


def parse_path(flag: str, text: str) -> FieldPath:
    if not re.fullmatch(rf"{_SEGMENT}(?:\.{_SEGMENT})*", text):
        raise InputError(f"{flag}: {text!r} is not a field path; write one such as order.lines[].sku")
    steps = re.findall(rf"\[(\d*)\]|({_KEY})", text)
    return tuple(re.sub(r"\\(.)", r"\1", key) if key else int(index) if index else EACH for index, key in steps)


def list_of(path: FieldPath) -> FieldPath:
    """The path up to its last `[]`; empty where it leads to a single value."""
    return path[: max((at + 1 for at, step in enumerate(path) if step == EACH), default=0)]


def _attribute(key: str) -> str:
    return f"key_{key.encode().hex()}"


def struct_for(leaves: Iterable[tuple[FieldPath, Any]]) -> type[msgspec.Struct]:
    """A type with the given type at the end of each path. Anything may be missing or null."""
    struct: type[msgspec.Struct] = _type_for(list(leaves))
    return struct


def _type_for(leaves: list[tuple[FieldPath, Any]]) -> Any:
    ends = [kind for path, kind in leaves if not path]
    elements = [(path[1:], kind) for path, kind in leaves if path and not isinstance(path[0], str)]
    keys: dict[str, list[tuple[FieldPath, Any]]] = {}
    for path, kind in leaves:
        if path and isinstance(path[0], str):
            keys.setdefault(path[0], []).append((path[1:], kind))
    if bool(ends) + bool(elements) + bool(keys) > 1:
        raise InputError("the field paths disagree on whether a field is a value, a list or an object")
    if ends:
        return ends[0]
    if elements:
        return list[_type_for(elements) | None]  # type: ignore[misc]
    members = [(_attribute(key), _type_for(below) | None, None) for key, below in keys.items()]
    rename = {_attribute(key): key for key in keys}
    return msgspec.defstruct("Document", members, rename=rename, gc=False)


def pluck(documents: list[Any], path: FieldPath) -> list[Any]:
    """The value at a path without `[]` in each document, or None."""
    values = documents
    for step in path:
        if isinstance(step, int):
            values = [value[step] if value and step < len(value) else None for value in values]
        else:
            values = _members(values, _attribute(str(step)))
    return values


def _members(values: list[Any], attribute: str) -> list[Any]:
    try:
        return list(map(attrgetter(attribute), values))
    except AttributeError:  # some are None
        return [getattr(value, attribute, None) for value in values]


def flatten(lists: list[Any], rest: FieldPath = ()) -> tuple[list[Any], Array]:
    """What `rest` reaches in the elements of all the lists, in one list, and how many each list gave."""
    lists = [each or [] for each in lists] if None in lists else lists
    lengths = np.fromiter(map(len, lists), np.int64, len(lists))
    elements: list[Any] = reduce(iadd, lists, [])  # several times faster than `chain`
    if EACH not in rest:
        return pluck(elements, rest), lengths
    at = rest.index(EACH)
    inner, inner_lengths = flatten(pluck(elements, rest[:at]), rest[at + 1 :])
    return inner, Rows.from_lengths(lengths, np.arange(len(elements))).sums(inner_lengths)
