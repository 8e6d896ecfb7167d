"""Summarising a whole table of itemsets or rules, with no Python call for each of its millions of rows."""

import zlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.cases import Answer

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SIDES = ("items", "antecedent", "consequent")
_COUNTS = ("count", "antecedent_count", "consequent_count")


def summarise_table(table: pa.Table, baskets: int = 0) -> Answer:
    """Summarise the sides and counts, so that the order of the rows and of a side's items makes no difference.

    A single item that is in all the `baskets` is left out, because pyfim leaves it out.
    """
    hashes = np.zeros(len(table), np.uint64)
    for field in (*_SIDES, *_COUNTS):
        if field in table.column_names:
            column = table[field].combine_chunks()
            hashes += _side_hashes(column) if field in _SIDES else column.to_numpy().astype(np.uint64)
            hashes = (hashes ^ hashes >> np.uint64(29)) * _MULTIPLIER
    if "items" in table.column_names:
        is_longer = pc.list_value_length(table["items"]).to_numpy() > 1
        hashes = hashes[is_longer | (table["count"].to_numpy() < baskets)]
    return Answer(rows=len(hashes), checksum=int(hashes.sum()) % 2**50)


def _side_hashes(side: Any) -> np.ndarray:
    """Add up the hashes of each row's items. A peer's consequent is one name, and not a list of one."""
    is_list = pa.types.is_nested(side.type)
    names = (side.flatten() if is_list else side).dictionary_encode()
    name_hashes = np.array([zlib.crc32(name.encode()) for name in names.dictionary.to_pylist()], np.uint64)
    hashes = name_hashes[names.indices.to_numpy()]
    return np.add.reduceat(hashes, side.offsets.to_numpy()[:-1]) if is_list else hashes
