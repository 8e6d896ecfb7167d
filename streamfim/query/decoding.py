"""From the JSON pages of a snapshot to one table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from streamfim.core.rows import Rows
from streamfim.results.table import Table


def table_of(noun: str, fields: Sequence[str], pages: Sequence[bytes], **rest: Any) -> Table:
    """One page at a time: all rows at once as Python objects would stall every thread while they are collected."""
    parts = [Table.of_records(noun, fields, msgspec.json.decode(page), **rest) for page in pages or [b"[]"]]
    numbers: dict[str, int] = {}
    labels: dict[str, str] = {}
    sides: dict[str, list[Rows]] = {side: [] for side in parts[0].sides}
    for part in parts:
        renumbered = np.array([numbers.setdefault(item, len(numbers)) for item in part.items], np.int32)
        for side, rows in part.sides.items():
            sides[side].append(rows.mapped(renumbered))
        if part.labels is not None:
            labels.update(zip(part.items, part.labels, strict=True))
    return replace(
        parts[0],
        items=np.array(list(numbers), object),
        sides={side: Rows.join(rows) for side, rows in sides.items()},
        columns={name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns},
        labels=None if parts[0].labels is None else np.array([labels[item] for item in numbers], object),
    )
