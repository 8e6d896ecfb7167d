"""Field paths such as `line_items[].sku`: parsing them, and following them through a batch of documents.

A document is a parsed record. It is no dict, but a msgspec struct that is made for the paths in use, so that the
parser passes over every field that no path names.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import attrgetter, iadd
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.rows import Array, Rows


@dataclass(frozen=True)
class FirstOf:
    """The last step of a path with alternatives: the first of these paths that leads to a value."""

    paths: tuple["FieldPath", ...]


EACH = slice(None)  # the step `[]`: every element of a list
PathStep = str | int | slice | FirstOf  # a key, an index, EACH, or alternatives
FieldPath = tuple[PathStep, ...]

NOT_SET = "(not set)"  # what Google Analytics writes in a field that has no value
_BLANKS = (None, "", NOT_SET)
_OR_ELSE = " ?? "
_KEY = r"(?:[^.\[\]\\]|\\.)+"  # a backslash escapes the next character
_KEY_WITH_INDEXES = rf"{_KEY}(?:\[\d{{0,9}}\])*"


class TypedPath(NamedTuple):
    """A path, and the type that the value at its end must have."""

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


def document_type(typed_paths: Iterable[TypedPath], absent: object = None) -> type[msgspec.Struct]:
    """Make the struct that holds only what the paths reach. Any field in it may be missing or null.

    A missing field holds `absent`. Raises InputError if two paths cannot both exist in one document.
    """
    plain_paths = [TypedPath(plain, value_type) for path, value_type in typed_paths for plain in alternatives(path)]
    struct: type[msgspec.Struct] = _type_of_field(plain_paths, absent)
    return struct


def _type_of_field(typed_paths: list[TypedPath], absent: object) -> Any:
    """Return the type of one field, given the rest of each path that goes through it."""
    value_types = []  # of the paths that end here
    into_list: list[TypedPath] = []
    into_keys: dict[str, list[TypedPath]] = {}
    for path, value_type in typed_paths:
        if not path:
            value_types.append(value_type)
        elif isinstance(path[0], str):
            into_keys.setdefault(path[0], []).append(TypedPath(path[1:], value_type))
        else:
            into_list.append(TypedPath(path[1:], value_type))

    shapes = [shape for shape in (value_types, into_list, into_keys) if shape]
    if len(shapes) > 1:
        raise InputError("the field paths disagree on whether a field is a value, a list or an object")
    if value_types:
        return value_types[0]
    if into_list:
        return list[_type_of_field(into_list, absent) | None]  # type: ignore[misc]
    fields = [(attribute_name(key), _type_of_field(rest, absent) | None, absent) for key, rest in into_keys.items()]
    keys = {attribute_name(key): key for key in into_keys}
    return msgspec.defstruct("Document", fields, rename=keys, gc=False)


def attribute_name(key: str) -> str:
    """Return the struct's name for a key, which may hold any character."""
    return f"key_{key.encode().hex()}"


def pluck(documents: list[Any], path: FieldPath) -> list[Any]:
    """Return each document's value at a path that has no `[]`, or None where the path leads nowhere."""
    values = documents
    for step in path:
        if isinstance(step, int):
            values = [value[step] if value and step < len(value) else None for value in values]
        elif isinstance(step, FirstOf):
            values = reduce(_or_else, (pluck(values, alternative) for alternative in step.paths))
        else:
            values = _attributes(values, attribute_name(str(step)))
    return values


def _or_else(values: list[Any], fallbacks: list[Any]) -> list[Any]:
    return [fallback if value in _BLANKS else value for value, fallback in zip(values, fallbacks, strict=True)]


def _attributes(structs: list[Any], name: str) -> list[Any]:
    try:
        return list(map(attrgetter(name), structs))
    except AttributeError:  # at least one is None, so take the slower way
        return [getattr(struct, name, None) for struct in structs]


def flatten(lists: list[Any], rest: FieldPath = ()) -> tuple[list[Any], Array]:
    """Follow the path `rest` from every element of every list. A None counts as an empty list.

    Returns all the values that it reaches, in one list, and how many of them came from each of the lists.
    """
    if None in lists:
        lists = [elements or [] for elements in lists]
    lengths = np.fromiter(map(len, lists), np.int64, len(lists))
    all_elements: list[Any] = reduce(iadd, lists, [])  # several times faster than `chain`
    if EACH not in rest:
        return pluck(all_elements, rest), lengths

    next_each = rest.index(EACH)
    inner_lists = pluck(all_elements, rest[:next_each])
    values, inner_lengths = flatten(inner_lists, rest[next_each + 1 :])
    elements_by_list = Rows.from_lengths(lengths, np.arange(len(all_elements)))
    return values, elements_by_list.sums(inner_lengths)
