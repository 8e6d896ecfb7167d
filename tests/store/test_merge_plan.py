"""Merging keeps the chunks few, and rewrites each event seldom, whatever sizes they arrive in."""

import random

import pytest

from streamfim.miner.merge_plan import LARGEST, merge_groups


@pytest.mark.parametrize(
    ("arriving_sizes", "most_rewrites"),
    [([10_000], 1), ([1_250], 2), ([100], 4), ([0, 1, 5, 300], 4), ([3, 900, 20_000], 2), ([7, 40_000, 90_000], 0.1)],
)
def test_few_chunks_and_few_rewrites(arriving_sizes, most_rewrites):
    chance = random.Random(0)
    sizes = []
    rewritten = 0
    for _ in range(600):
        sizes.append(chance.choice(arriving_sizes))
        groups = list(merge_groups(sizes))
        assert [index for group in groups for index in group] == list(range(len(sizes)))
        sizes = [sum(sizes[index] for index in group) for group in groups]
        merged = [size for size, group in zip(sizes, groups, strict=True) if len(group) > 1]
        assert max(merged, default=0) <= LARGEST
        assert len(sizes) <= 25 + 2 * sum(sizes) / LARGEST
        rewritten += sum(merged)
    assert rewritten <= most_rewrites * sum(sizes)


def test_holes_become_one():
    assert list(merge_groups([500] + [0] * 2_000)) == [range(1), range(1, 2_001)]
    assert list(merge_groups([])) == []
