"""Kernels write into arrays that Python sizes for them, and check no index. These tests look at the sizes."""

import random
from itertools import combinations

import numpy as np
import pytest

from streamfim.core.errors import InputError
from streamfim.core.rows import Rows
from streamfim.mining import counting
from streamfim.mining.baskets import Baskets
from streamfim.mining.fptree import build_tree, paths_to
from streamfim.mining.vertical import build_vertical


@pytest.mark.parametrize("seed", range(10))
def test_counting_is_right_by_stratum_and_stays_within_its_memory(seed, monkeypatch):
    count_groups = counting._count_groups

    def fenced(*arguments):
        *first, scratch, counts = arguments
        bits = np.full(len(scratch.bits) + 64, 7, np.uint64)
        count_groups(*first, scratch._replace(bits=bits), counts)
        assert (bits[-64:] == 7).all()

    monkeypatch.setattr(counting, "_count_groups", fenced)
    rng = random.Random(seed)
    rows = [rng.sample(range(8), rng.randint(1, 8)) if rng.random() < 0.03 * seed else [8] for _ in range(300)]
    itemsets = [itemset for length in (1, 2, 3) for itemset in combinations(range(8), length)]
    baskets = Baskets.of_rows(list("abcdefghi"), Rows.from_lists(rows))
    counts = counting.count_in(baskets, Rows.from_lists(itemsets), np.array([70, 128, 300]))
    strata = (rows[:70], rows[70:128], rows[128:])
    expected = [[sum(set(itemset) <= set(row) for row in stratum) for stratum in strata] for itemset in itemsets]
    assert counts.tolist() == expected


def test_more_items_than_a_position_can_address_are_refused():
    rows = Rows(np.zeros(2, np.int64), np.full(2, 2**31), np.zeros(0, np.int32))
    with pytest.raises(InputError, match="four billion"):
        build_vertical(rows, np.zeros(1, np.int32), 1)


def test_a_tree_has_one_node_for_each_distinct_prefix_and_gives_its_paths_back():
    rng = random.Random(0)
    paths = [sorted(rng.sample(range(9), rng.randint(0, 6))) for _ in range(500)]
    tree, ends = build_tree(Rows.from_lists(paths))
    assert len(tree.items) == len({tuple(path[:length]) for path in paths for length in range(7)})
    assert paths_to(tree, ends).lists() == paths
