"""Field paths such as `line_items[].sku`: parsing them, and making the type that holds what they reach.

A document that is a Python object is no dict, but a msgspec struct that is made for the paths in use, so that the
parser passes over every field that no path names.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from streamfim.core.errors import InputError


@dataclass(frozen=True)
class FirstOf:
    """The last step of a path with alternatives: the first of these paths that leads to a value."""

    paths: tuple["FieldPath", ...]


EACH = slice(None)  # the step `[]`: every element of a list
PathStep = str | int | slice | FirstOf  # a key, an index, EACH, or alternatives
FieldPath = tuple[PathStep, ...]

NOT_SET = "(not set)"  # what Google Analytics writes in a field that has no value
_OR_ELSE = " ?? "
_KEY = r"(?:[^.\[\]\\]|\\.)+"  # a backslash escapes the next character
_KEY_WITH_INDEXES = rf"{_KEY}(?:\[\d{{0,9}}\])*"


class _Leaf(NamedTuple):
    """The rest of a path, and the type of the value at its end."""

    path: FieldPath
    value_type: Any


def parse_path(flag: str, text: str) -> FieldPath:
    """Split a path into its steps. Raises InputError, which names the flag, if the text is no path.

    >>> parse_path("--items-field", "orders[0].lines[].sku") == ("orders", 0, "lines", EACH, "sku")
    True
    >>> parse_path("--items-field", "lines[].sku ?? lines[].name") == ("lines", EACH, FirstOf((("sku",), ("name",))))
    True
    """
    paths = [_parse_steps(flag, alternative) for alternative in text.split(_OR_ELSE)]
    if len(paths) == 1:
        return paths[0]
    shared = list_prefix(paths[0])
    if any(list_prefix(path) != shared for path in paths):
        raise InputError(f"{flag}: the paths on both sides of ?? must go through the same list")
    return (*shared, FirstOf(tuple(path[len(shared) :] for path in paths)))


def alternatives(path: FieldPath) -> list[FieldPath]:
    """Return the plain paths that a path stands for: itself, or one for each side of its `??`."""
    if path and isinstance(path[-1], FirstOf):
        return [(*path[:-1], *rest) for rest in path[-1].paths]
    return [path]


def _parse_steps(flag: str, text: str) -> FieldPath:
    if not re.fullmatch(rf"{_KEY_WITH_INDEXES}(?:\.{_KEY_WITH_INDEXES})*", text):
        raise InputError(f"{flag}: {text!r} is not a field path; write one such as order.lines[].sku")
    steps: list[PathStep] = []
    for index, key in re.findall(rf"\[(\d*)\]|({_KEY})", text):
        if key:
            steps.append(re.sub(r"\\(.)", r"\1", key))
        elif index:
            steps.append(int(index))
        else:
            steps.append(EACH)
    return tuple(steps)


def list_prefix(path: FieldPath) -> FieldPath:
    """Return the path up to and including its last `[]`. It is empty if the path leads to a single value."""
    lengths = [length for length, step in enumerate(path, 1) if step == EACH]
    return path[: max(lengths, default=0)]


def document_type(paths: Iterable[FieldPath], raw_path: FieldPath | None = None) -> type[msgspec.Struct]:
    """Make the struct that holds only what the paths reach. Any field in it may be null, and is UNSET if missing.

    The value at `raw_path` stays JSON text. Raises InputError if two paths cannot both exist in one document.
    """
    leaves = [_Leaf(plain, msgspec.Raw if path == raw_path else Any) for path in paths for plain in alternatives(path)]
    struct: type[msgspec.Struct] = _type_of_field(leaves)
    return struct


def _type_of_field(leaves: list[_Leaf]) -> Any:
    """Return the type of one field, given the rest of each path that goes through it."""
    value_types = []  # of the paths that end here
    into_list: list[_Leaf] = []
    into_keys: dict[str, list[_Leaf]] = {}
    for path, value_type in leaves:
        if not path:
            value_types.append(value_type)
        elif isinstance(path[0], str):
            into_keys.setdefault(path[0], []).append(_Leaf(path[1:], value_type))
        else:
            into_list.append(_Leaf(path[1:], value_type))

    shapes = [shape for shape in (value_types, into_list, into_keys) if shape]
    if len(shapes) > 1:
        raise InputError("the field paths disagree on whether a field is a value, a list or an object")
    if value_types:
        return value_types[0]
    if into_list:
        return list[_or_null(_type_of_field(into_list))]  # type: ignore[misc]
    fields = [(attribute_name(key), _or_null(_type_of_field(rest)), msgspec.UNSET) for key, rest in into_keys.items()]
    keys = {attribute_name(key): key for key in into_keys}
    return msgspec.defstruct("Document", fields, rename=keys, gc=False)


def _or_null(value_type: Any) -> Any:
    return value_type if value_type is msgspec.Raw else value_type | None


def attribute_name(key: str) -> str:
    """Return the struct's name for a key, which may hold any character."""
    return f"key_{key.encode().hex()}"
