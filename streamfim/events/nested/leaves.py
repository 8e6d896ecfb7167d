"""Lists the *leaves* of an Arrow schema, such as `items[].item_id`. Parquet stores each as a column of its own."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

Keys = tuple[str, ...]  # a field path without its steps into lists
_LONGEST_PATH = 200
_ELEMENTS_LOOKED_AT = 5


class Leaf(NamedTuple):
    """A field with no fields below it, or a map, whose keys the schema does not know."""

    keys: Keys
    path: str  # as a flag gives it
    is_map: bool = False

    @property
    def is_nested(self) -> bool:
        """Whether no cell of a table could hold it. A cell can hold a list of items."""
        return len(self.keys) > 1 or self.is_map or self.path.endswith("[][]")

    @property
    def is_in_list(self) -> bool:
        """Whether a record has any number of values for it."""
        return "[]" in self.path

    def holds(self, keys: Keys) -> bool:
        """Tell whether a path with these keys leads to this leaf."""
        return self.keys == (keys[: len(self.keys)] if self.is_map else keys)

    def shared_key_count(self, keys: Keys) -> int:
        """Count the first keys that a path has in common with this leaf's."""
        return sum(takewhile(bool, map(eq, keys, self.keys)))


def schema_leaves(schema: Any) -> list[Leaf]:
    """List the leaves of an Arrow schema, one for each of the file's columns and in their order."""
    return [leaf for field in schema for leaf in _leaves(field.type, Leaf((field.name,), _escaped(field.name)))]


def record_leaves(records: Iterable[Any]) -> list[Leaf]:
    """List the leaves that some decoded JSON records have between them."""
    objects = (record for record in records if isinstance(record, dict))
    found = (
        leaf
        for record in objects
        for key, value in record.items()
        for leaf in _value_leaves(value, Leaf((key,), _escaped(key)))
    )
    return list(dict.fromkeys(found))


def _value_leaves(value: Any, above: Leaf) -> Iterator[Leaf]:
    if len(above.path) > _LONGEST_PATH or value is None:
        return
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _value_leaves(child, Leaf((*above.keys, key), f"{above.path}.{_escaped(key)}"))
    elif isinstance(value, list):
        for child in value[:_ELEMENTS_LOOKED_AT]:
            yield from _value_leaves(child, above._replace(path=f"{above.path}[]"))
    else:
        yield above


def _leaves(data_type: Any, above: Leaf) -> Iterator[Leaf]:
    import pyarrow as pa

    data_type = getattr(data_type, "storage_type", data_type)  # an extension type is stored as another
    children = [data_type.field(index) for index in range(data_type.num_fields)]
    if not children:
        yield above
    for child in children:
        if above.is_map or pa.types.is_map(data_type):
            below = above._replace(is_map=True)
        elif pa.types.is_struct(data_type):
            below = Leaf((*above.keys, child.name), f"{above.path}.{_escaped(child.name)}")
        else:
            below = above._replace(path=f"{above.path}[]")
        yield from _leaves(child.type, below)


def _escaped(key: str) -> str:
    return re.sub(r"[.\[\]\\]", r"\\\g<0>", key)
