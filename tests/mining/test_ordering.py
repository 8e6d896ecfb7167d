"""Sorting and indexing, held against plain Python."""

import random

import numpy as np
import pytest

from streamfim.core.rows import Rows
from streamfim.mining.index import build_index, look_up
from streamfim.mining.ordering import distinct_items, row_order, sorting_order


@pytest.mark.parametrize("size", [0, 1, 2, 255, 256, 1_000])
def test_keys_of_any_width_and_sign_are_sorted_and_ties_keep_their_order(size):
    rng = np.random.default_rng(size)
    keys = [rng.choice(rng.integers(-(2**bits), 2**bits, 4), size) for bits in (61, 0, 55, 20)]
    assert sorting_order(*keys).tolist() == sorted(range(size), key=lambda place: [key[place] for key in keys])


@pytest.mark.parametrize("item_count", [1, 2, 8, 300, 2**31 - 1])
def test_rows_are_sorted_by_length_and_then_by_items(item_count):
    rng = random.Random(item_count)
    items = [0, item_count // 2, item_count - 1]
    rows = [rng.choices(items, k=rng.choice([0, 1, 2, 3, 4, 70])) for _ in range(500)]
    expected = sorted(range(len(rows)), key=lambda place: (len(rows[place]), rows[place]))
    assert row_order(Rows.from_lists(rows), item_count).tolist() == expected


def test_distinct_items_are_those_of_the_chosen_rows():
    rng = random.Random(0)
    for _ in range(50):
        rows = [rng.sample(range(12), rng.randint(0, 5)) for _ in range(rng.randint(0, 20))]
        found = distinct_items(Rows.from_lists(rows).take(slice(None, None, 2)), 12)
        assert found.tolist() == list(dict.fromkeys(item for row in rows[::2] for item in row))


def test_an_index_finds_only_the_itemsets_that_it_holds():
    index = build_index(Rows.from_lists([[1], [2, 1], [3]]))
    wanted = Rows.from_lists([[1, 2], [3], [2], [1]])
    assert look_up(index, wanted).tolist() == [1, 2, -1, 0]
    assert look_up(index.first(2), wanted).tolist() == [1, -1, -1, 0]
    same_keys = index._replace(rows=Rows.from_lists([[1, 4], [2, 4], [3]]))
    assert look_up(same_keys, wanted).tolist() == [-1, 2, -1, -1]
