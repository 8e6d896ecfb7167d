"""The incremental tracker beside a batch algorithm, on histories too large for brute force."""

import random

import numpy as np
import pytest

from streamfim.mining.baskets import Baskets
from streamfim.plugins import Algorithm, Budget, Rows
from streamfim_plugins import auto, incremental
from streamfim_plugins.eclat import eclat

NAMES = [str(item) for item in range(150)]
BUDGET = Budget(10**6)


def as_dict(itemsets):
    return dict(zip(map(frozenset, itemsets.rows.lists()), itemsets.counts.tolist(), strict=True))


def history(seed, steps=40):
    """The window and its change at each step. The patterns are replaced abruptly now and then."""
    rng = random.Random(seed)
    window = []
    weights = [1 / (rank + 3) for rank in range(len(NAMES))]
    for step in range(steps):
        if step % 13 == 0:
            patterns = [rng.sample(range(len(NAMES)), rng.randint(2, 6)) for _ in range(8)]
        added = [
            list({*rng.choices(range(len(NAMES)), weights, k=4), *rng.choice([[], *patterns])})
            for _ in range(rng.randint(0, 150) if step else 1500)
        ]
        removed = [window.pop(rng.randrange(len(window) // 4)) for _ in range(rng.randint(0, 150) if step else 0)]
        window += added
        yield Baskets.of_rows(NAMES, Rows.from_lists(window)), Rows.from_lists(added), Rows.from_lists(removed)


@pytest.mark.parametrize("border_bytes", [incremental.BORDER_BYTES, 150_000, 0])
@pytest.mark.parametrize("seed", range(3))
def test_it_equals_eclat_after_every_step_whatever_its_memory(seed, border_bytes):
    tracker = incremental.Incremental(border_bytes)
    rng = random.Random(seed)
    min_count = 20
    for baskets, added, removed in history(seed):
        min_count = max(6, min_count + rng.choice([-6, -1, 0, 0, 1, 6]))
        tracker.update(added, removed)
        assert as_dict(tracker.mine(baskets, min_count, BUDGET)) == as_dict(eclat(baskets, min_count, BUDGET))


def test_it_does_not_read_the_window_while_the_border_holds():
    window = [[0, 1, 2]] * 50 + [[3]] * 50
    tracker = incremental.Incremental()
    baskets = Baskets.of_rows(NAMES, Rows.from_lists(window))
    tracker.mine(baskets, 10, BUDGET)
    tracker.update(Rows.from_lists([[0, 1, 2]]), Rows.from_lists([[3]]))
    unreadable = Baskets.of_rows(NAMES, None, baskets.item_counts + np.pad([1, 1, 1, -1], (0, 146)), 100)
    assert as_dict(tracker.mine(unreadable, 10, BUDGET))[frozenset({0, 1, 2})] == 51


@pytest.mark.parametrize(("tracking_seconds", "winner"), [(0.1, "incremental"), (3.0, "eclat")])
def test_auto_settles_on_the_cheaper_way(monkeypatch, tracking_seconds, winner):
    spent = {"eclat": [], "incremental": []}
    monkeypatch.setattr(auto, "working_seconds", lambda: sum(map(sum, spent.values())))

    def costing(name, seconds):
        def mine(baskets, min_count, budget):
            spent[name].append(seconds)
            return eclat(baskets, min_count, budget)

        return Algorithm.batch(name, "", mine)

    tracker = auto.Auto(costing("eclat", 1.0), costing("incremental", tracking_seconds))
    baskets = Baskets.of_rows(NAMES, Rows.from_lists([[0, 1]] * 100))
    change = Rows.from_lists([[0, 1]])
    for _ in range(200):
        tracker.update(change, change)
        tracker.mine(baskets, 2, BUDGET)
    assert len(spent[winner]) > 180
    assert auto.working_seconds() < 1.3 * 200 * min(1.0, tracking_seconds)
