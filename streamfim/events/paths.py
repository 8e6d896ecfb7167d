"""Field paths such as `line_items[].sku`, and the struct that holds only what they reach."""

import re
from collections.abc import Iterable
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec

from streamfim.model.errors import InputError

EACH = slice(None)
Step = str | int | slice  # a key, an index, or EACH
FieldPath = tuple[Step, ...]

_KEY = r"(?:[^.\[\]\\]|\\.)+"
_SEGMENT = rf"{_KEY}(?:\[\d{{0,9}}\])*"


def parse_path(flag: str, text: str) -> FieldPath:
    if not re.fullmatch(rf"{_SEGMENT}(?:\.{_SEGMENT})*", text):
        raise InputError(f"{flag}: {text!r} is not a field path; write one such as order.lines[].sku")
    steps = re.findall(rf"\[(\d*)\]|({_KEY})", text)
    return tuple(
        re.sub(r"\\(.)", r"\1", key) if key else int(index) if index else EACH for index, key in steps
    )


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
    """The value at the path in each document, or None. A path with `[]` gives a list for each."""
    values = documents
    for at, step in enumerate(path):
        if isinstance(step, slice):
            return _pluck_each(values, path[at + 1 :])
        if isinstance(step, int):
            values = [value[step] if value and step < len(value) else None for value in values]
        else:
            values = _members(values, _attribute(step))
    return values


def _members(values: list[Any], attribute: str) -> list[Any]:
    try:
        return list(map(attrgetter(attribute), values))
    except AttributeError:  # some are None
        return [getattr(value, attribute, None) for value in values]


def _pluck_each(lists: list[Any], rest: FieldPath) -> list[Any]:
    if not rest:
        return lists
    flat = pluck(list(chain.from_iterable(filter(None, lists))), rest)
    end = 0
    groups = [None if each is None else flat[end : (end := end + len(each))] for each in lists]
    if EACH in rest:
        return [group and list(chain.from_iterable(filter(None, group))) for group in groups]
    return groups
