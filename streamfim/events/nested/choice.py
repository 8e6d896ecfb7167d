"""Matches the field flags with a nested Arrow schema: whether it is still a table, and which leaves are read."""

import re
import shlex
from collections.abc import Sequence
from itertools import chain

from streamfim.config.fields import Fields
from streamfim.core.errors import InputError
from streamfim.events.documents.field_paths import FieldPaths
from streamfim.events.documents.paths import FieldPath, alternatives, parse_path
from streamfim.events.documents.presets import PRESETS, Preset, preset_in_force
from streamfim.events.nested.leaves import Keys, Leaf
from streamfim.events.tables.headers import Role, matching_columns, quote_names, recognise_columns
from streamfim.events.tables.roles import columns_named_by_flags

_PATH_SYNTAX = re.compile(r"[.\[]")


def holds_records(leaves: Sequence[Leaf], fields: Fields) -> bool:
    """Tell whether the rows are to be read by field paths, and not as a table. Nested columns alone do not decide it.

    Raises InputError, with flags that read the file, if its items seem to be nested and no flag leads to them.
    """
    leaves = [leaf for leaf in leaves if not _is_named(leaf.keys[0], fields.ignore_column)]
    nested_columns = list(dict.fromkeys(leaf.keys[0] for leaf in leaves if leaf.is_nested))
    if not nested_columns or (fields.layout and not fields.preset):
        return False
    if fields.decoder != "json":
        raise InputError(f"--decoder {fields.decoder} does not go with a Parquet file; leave it out")
    if fields.preset:
        return True

    flat_columns = [leaf.keys[0] for leaf in leaves if not leaf.is_nested]
    paths = [name for name in columns_named_by_flags(fields) if not matching_columns(name, flat_columns)]
    if any(path in nested_columns or _PATH_SYNTAX.search(path) for path in paths):
        items_path = fields.items_field or "items"
        if has_path(leaves, items_path):
            return True
        raise InputError(f"--items-field: {items_path!r} leads to no items; {advice(leaves, fields)}")

    items = likeliest_items(leaves)
    if fields.items_field or (items and not items.is_nested):  # the table's reader will check the flag
        return False
    raise InputError(f"it has nested columns ({quote_names(nested_columns)}); {advice(leaves, fields)}")


def _is_named(column: str, names: Sequence[str]) -> bool:
    return any(matching_columns(name, [column]) for name in names)


def _keys(path: FieldPath) -> list[Keys]:
    """Return the keys of each of a path's alternatives."""
    return [tuple(step for step in plain if isinstance(step, str)) for plain in alternatives(path)]


def has_path(leaves: Sequence[Leaf], text: str) -> bool:
    """Tell whether a path for the items leads to some leaf."""
    path = parse_path("--items-field", text)
    return any(leaf.holds(keys) for keys in _keys(path) for leaf in leaves)


def likeliest_items(leaves: Sequence[Leaf]) -> Leaf | None:
    """Return the leaf with the surest name for an item, or else a plain list. Order lines are flat or in a list."""
    flat = [leaf for leaf in leaves if not leaf.is_nested]
    in_lists = [leaf for leaf in leaves if leaf.is_nested and leaf.is_in_list and not leaf.is_map]
    plain_list = next((leaf for leaf in flat if leaf.is_in_list), None)
    in_structs = [leaf for leaf in leaves if not leaf.is_map]
    by_name = _recognise("item", [*flat, *in_lists]) or plain_list or _recognise("item", in_structs)
    of_lines = [
        leaf for leaf in in_lists if len(leaf.keys) > 1 and _recognise("item", [leaf._replace(keys=leaf.keys[-2:-1])])
    ]
    return by_name or next((leaf for key in ("name", "title", "id") for leaf in of_lines if leaf.keys[-1] == key), None)


def _recognise(role: Role, leaves: Sequence[Leaf]) -> Leaf | None:
    index = recognise_columns([leaf.keys[-1] for leaf in leaves]).get(role)
    return None if index is None else leaves[index]


def advice(leaves: Sequence[Leaf], fields: Fields) -> str:
    """Say which flags would read the file, as far as its names show."""
    for name, preset in PRESETS.items():
        if not fields.items_field and _fits_preset(leaves, preset):
            return f"give --preset {name}"

    items = likeliest_items(leaves)
    if items is None:
        nested_paths = [leaf.path for leaf in leaves if leaf.is_nested]
        return f"give --items-field with the path of the items (there are {quote_names(nested_paths)})"
    single = [leaf for leaf in leaves if not leaf.is_in_list and not leaf.is_map]
    beside_items = [leaf for leaf in leaves if leaf.keys[:-1] == items.keys[:-1] and leaf != items]
    leaf_by_flag = {
        "--items-field": items,
        "--quantity-field": None if fields.quantity_field else _recognise("quantity", beside_items),
        "--id-field": None if fields.id_field else _recognise("order", single),
        "--time-field": None if fields.time_field else _recognise("date", single) or _recognise("time", single),
    }
    return "give " + " ".join(f"{flag} {shlex.quote(leaf.path)}" for flag, leaf in leaf_by_flag.items() if leaf)


def _fits_preset(leaves: Sequence[Leaf], preset: Preset) -> bool:
    """Tell whether the file has the fields at which a preset finds its items, and by which it selects records."""
    paths = [preset.fields.items_field or "", *dict(preset.fields.where)]
    return all(has_path(leaves, path) for path in paths)


def leaves_to_read(leaves: Sequence[Leaf], fields: Fields) -> list[int]:
    """Return the indexes of the leaves that the field paths reach.

    A path that reaches none gets the leaf that is nearest to it, so that the lists and objects on its way still exist.
    """
    preset = preset_in_force(fields)
    if preset.rewriter:  # it may look at any field
        return list(range(len(leaves)))
    indexes: set[int] = set()
    for keys in chain.from_iterable(map(_keys, FieldPaths(preset).all())):
        shared_counts = [leaf.shared_key_count(keys) for leaf in leaves]
        reached = [index for index, leaf in enumerate(leaves) if shared_counts[index] in (len(keys), len(leaf.keys))]
        nearest = shared_counts.index(max(shared_counts))
        indexes.update(reached or [nearest])
    return sorted(indexes)
