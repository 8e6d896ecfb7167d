"""The incremental tracker beside a batch algorithm, on histories too large for brute force."""

import itertools
import random
import tracemalloc

import numpy as np
import pytest

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.counter import ItemsetCounter
from streamfim.core.budget import ANY_LENGTH
from streamfim.mining.baskets import Baskets, sorted_rows
from streamfim.mining.strata import count_by_size
from streamfim.mining.tracking import block, by_size, frontier, postings, tallies
from streamfim.plugins import Budget, OverBudget, Rows
from streamfim.window.delta import Slide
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


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few thousand baskets take the paths of millions: many blocks, shared lists and full buffers."""
    for module in (frontier, postings):
        monkeypatch.setattr(module, "BLOCK_BASKETS", 256)
    monkeypatch.setattr(block, "_MOST_LISTS", 64)
    monkeypatch.setattr(frontier, "_DEMOTIONS_AT_ONCE", 7)


@pytest.fixture
def builds(monkeypatch):
    """The floor of each frontier that has been built."""
    floors = []

    def build(baskets, known, floor, max_length):
        floors.append(floor)
        return frontier.Frontier(baskets, known, floor, max_length)

    monkeypatch.setattr(incremental, "Frontier", build)
    return floors


def unreadable(baskets):
    return Baskets.of_rows(baskets.names, None, baskets.item_counts, len(baskets))


def tally_again(own, baskets):
    """The counts that a frontier must hold, made from the whole window."""
    held = own._tallies
    fresh = held._replace(counts=np.zeros_like(held.counts), counters=np.zeros_like(held.counters))
    for _ in tallies.tally_baskets(fresh, sorted_rows(baskets.rows, own._ranks), 1, 2**62, own._max_length):
        pass
    return fresh


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("max_length", [2, 3, 4, ANY_LENGTH])
@pytest.mark.parametrize("counter_share", [0.05, 0.9])
def test_a_frontier_stays_exact_and_leaks_no_count(monkeypatch, max_length, counter_share):
    monkeypatch.setattr(frontier, "_COUNTER_SHARE", counter_share)
    monkeypatch.setattr(frontier, "_CROWDED_SHARE", 100)
    rng = random.Random(max_length)
    budget = Budget(10**6, max_length)
    steps = history(max_length)
    first, _, _ = next(steps)
    floor = 9
    own = frontier.Frontier(first, eclat(first, floor, budget), floor, max_length)
    for baskets, added, removed in steps:
        floor += rng.random() < 0.15
        own.raise_floor(floor)
        own.apply(added, removed, len(NAMES))
        own.settle()
        assert as_dict(own.frequent(floor)) == as_dict(eclat(baskets, floor, budget))
        fresh = tally_again(own, baskets)
        assert np.array_equal(own._tallies.counts, fresh.counts)
        assert np.array_equal(own._tallies.counters, fresh.counters)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("seed", range(3))
def test_it_equals_eclat_while_the_threshold_moves_and_refreshes_are_skipped(seed, builds):
    tracker = incremental.Incremental()
    rng = random.Random(seed)
    min_count = 20
    for baskets, added, removed in history(seed):
        min_count = max(6, min_count + rng.choice([-6, -1, 0, 0, 1, 6]))
        tracker.update(added, removed)
        if rng.random() < 0.8:
            assert as_dict(tracker.mine(baskets, min_count, BUDGET)) == as_dict(eclat(baskets, min_count, BUDGET))
    assert 1 < len(builds) < 15


@pytest.mark.usefixtures("small_blocks")
def test_it_never_reads_the_window_again_although_patterns_change_abruptly(monkeypatch):
    monkeypatch.setattr(by_size, "_KEPT_FOR", 4)
    tracker = incremental.Incremental()
    rng = random.Random(0)
    for step, (baskets, added, removed) in enumerate(history(5)):
        tracker.update(added, removed)
        given = unreadable(baskets) if step else baskets
        min_count = rng.choice([16, 20]) if step else 20
        expected = eclat(baskets, min_count, BUDGET)
        assert as_dict(tracker.mine(given, min_count, BUDGET)) == as_dict(expected)
        frequent = expected.rows.take(np.array(rng.choices(range(expected.size), k=150)))
        asked = Rows.join([frequent, Rows.from_lists([rng.sample(range(40), rng.randint(1, 3)) for _ in range(30)])])
        assert np.array_equal(tracker.count_by_size(given, asked), count_by_size(baskets, asked))


def test_items_that_are_new_to_the_catalogue_are_found():
    window = [[0, 1]] * 30
    tracker = incremental.Incremental()
    tracker.expect_updates()
    tracker.mine(Baskets.of_rows(NAMES[:2], Rows.from_lists(window)), 10, BUDGET)
    arrivals = [[0, 70_000, 4_464]] * 10  # the two new items share a posting list
    tracker.update(Rows.from_lists(arrivals), Rows.from_lists([]))
    baskets = Baskets.of_rows(list(map(str, range(70_001))), Rows.from_lists(window + arrivals))
    assert as_dict(tracker.mine(unreadable(baskets), 10, BUDGET)) == as_dict(eclat(baskets, 10, BUDGET))


def test_more_matches_than_one_buffer_holds_are_all_counted():
    baskets = Baskets.of_rows(NAMES, Rows.from_lists([[0, 1, 2], [0, 1], [3]] * 25_000))
    own = frontier.Frontier(baskets, eclat(baskets, 100, BUDGET), 100, ANY_LENGTH)
    asked = Rows.from_lists([[0], [1], [2], [0, 1], [1, 2], [0, 1, 2], [0, 3]])
    assert np.array_equal(own.count_by_size(asked, len(NAMES)), count_by_size(baskets, asked))


def test_a_huge_basket_is_counted_across_buffers(monkeypatch):
    monkeypatch.setattr(frontier, "_SPARE_NODES", 10**6)
    monkeypatch.setattr(frontier, "_CROWDED_SHARE", 100)
    window = [[item] for item in range(400)] * 12
    names = list(map(str, range(400)))
    budget = Budget(10**6, 2)
    first = Baskets.of_rows(names, Rows.from_lists(window))
    own = frontier.Frontier(first, eclat(first, 2, budget), 2, 2)
    arrivals = [list(range(400)), list(range(390, 400))]
    own.apply(Rows.from_lists(arrivals), Rows.from_lists([]), 400)
    assert own._tallies.counts[0] == 400 * 399 // 2 + 45
    own.settle()
    baskets = Baskets.of_rows(names, Rows.from_lists(window + arrivals))
    assert as_dict(own.frequent(2)) == as_dict(eclat(baskets, 2, budget))


def test_a_flood_of_doubts_ends_the_frontier_before_it_fills_the_memory():
    names = list(map(str, range(3_000)))
    first = Baskets.of_rows(names, Rows.from_lists([[item] for item in range(3_000)] * 2))
    own = frontier.Frontier(first, eclat(first, 2, Budget(10**6, 2)), 2, 2)
    with pytest.raises(frontier.TooCostlyError):
        own.apply(Rows.from_lists([list(range(3_000))]), Rows.from_lists([]), 3_000)
    assert sum(map(len, own._doubts)) < 3_000 * 2_999 // 2 // 4


def test_a_burst_that_is_over_budget_is_refused_and_the_tracker_goes_on():
    window = [[0, 1]] * 30
    tracker = incremental.Incremental()
    tracker.expect_updates()
    tracker.mine(Baskets.of_rows(NAMES, Rows.from_lists(window)), 3, BUDGET)
    burst = [list(range(40))] * 3
    tracker.update(Rows.from_lists(burst), Rows.from_lists([]))
    with pytest.raises(OverBudget):
        tracker.mine(Baskets.of_rows(NAMES, Rows.from_lists(window + burst)), 3, BUDGET)
    tracker.update(Rows.from_lists([]), Rows.from_lists(burst))
    assert tracker.mine(Baskets.of_rows(NAMES, Rows.from_lists(window)), 3, BUDGET).size == 3


def test_a_few_large_baskets_that_are_alike_are_not_copied_for_each_of_their_pairs():
    names = list(map(str, range(300)))
    budget = Budget(10**6, 3)
    first = Baskets.of_rows(names, Rows.from_lists([[item] for item in range(300)] * 300))
    own = frontier.Frontier(first, eclat(first, 7, budget), 7, 3)
    own.apply(Rows.from_lists([list(range(300))] * 7), Rows.from_lists([]), 300)
    tracemalloc.start()
    with pytest.raises(frontier.TooCostlyError):
        own.settle()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 50e6  # the copies would hold 94 million items


@pytest.mark.parametrize(("life", "expected_builds"), [(2, 4), (20, 5)])
def test_only_a_frontier_that_soon_ends_makes_the_next_one_wait(monkeypatch, builds, life, expected_builds):
    def apply(own, *_):
        own.changes = getattr(own, "changes", 0) + 1
        if own.changes == life:
            raise frontier.TooCostlyError

    monkeypatch.setattr(frontier.Frontier, "apply", apply)
    baskets = Baskets.of_rows(NAMES, Rows.from_lists([[0, 1]] * 100))
    change = baskets.rows.take(slice(1))
    tracker = incremental.Incremental()
    for _ in range(100):
        tracker.update(change, change)
        assert tracker.mine(baskets, 10, BUDGET).size == 3
    assert len(builds) == expected_builds


def test_a_window_that_turns_over_at_each_slide_is_rehearsed_once():
    baskets = Baskets.of_rows(NAMES, Rows.from_lists([[0, 1]] * 100))
    counter = ItemsetCounter(MiningConfig({"algorithm": "incremental"}))
    turnover = Slide(len(baskets))
    turnover.drop_deltas()
    rehearsals = 0
    for _ in range(3):
        counter.follow(turnover, None)
        counter.frequent(baskets, 10, BUDGET)
        rehearsals += counter.wants_rehearsal()
    assert rehearsals == 1


def test_dense_baskets_are_mined_again_and_a_frontier_is_seldom_tried(builds):
    baskets = Baskets.of_rows(NAMES, Rows.from_lists([list(range(14))] * 200))
    change = baskets.rows.take(slice(1))
    tracker = incremental.Incremental()
    for _ in range(60):
        tracker.update(change, change)
        assert tracker.mine(baskets, 100, BUDGET).size == 2**14 - 1
    assert len(builds) == 3


@pytest.mark.parametrize("algorithm", [auto.AUTO, incremental.INCREMENTAL], ids=lambda algorithm: algorithm.name)
def test_baskets_that_are_mined_only_once_get_no_frontier(algorithm, builds):
    baskets, _, _ = next(history(0))
    tracker = algorithm.tracker()
    for min_count in (30, 20, 10):
        tracker.mine(baskets, min_count, BUDGET)
    assert builds == []


def test_auto_mines_again_rather_than_follow_a_change_of_most_of_the_window(monkeypatch, builds):
    monkeypatch.setattr(auto, "working_seconds", itertools.count(step=0.01).__next__)
    baskets = Baskets.of_rows(NAMES, Rows.from_lists([list(range(10))] * 1_000))
    budget = Budget(10**6, 3)
    tracker = auto.Auto()
    tracker.mine(baskets, 100, budget)
    assert tracker.expect_updates()
    tracker.mine(baskets, 100, budget)
    assert len(builds) == 1

    tracker.update(baskets.rows, baskets.rows)
    tracker.update(baskets.rows, baskets.rows)
    monkeypatch.setattr(frontier.Frontier, "apply", lambda *_: pytest.fail("it followed the change"))
    assert tracker.mine(baskets, 100, budget).size == 10 + 45 + 120


@pytest.mark.parametrize(
    ("tracking_seconds", "reads", "winner"), [(0.1, 1, "incremental"), (0.1, 30, "incremental"), (3.0, 1, "eclat")]
)
def test_auto_settles_on_the_cheaper_way(monkeypatch, tracking_seconds, reads, winner):
    spent = {"eclat": [], "incremental": []}

    def costing(name, seconds):
        def mine(baskets, min_count, budget):
            spent[name].append(seconds)
            return eclat(baskets, min_count, budget)

        return mine

    monkeypatch.setattr(auto, "working_seconds", lambda: sum(map(sum, spent.values())))
    monkeypatch.setattr(auto, "eclat", costing("eclat", 1.0))
    monkeypatch.setattr(incremental.Incremental, "mine", staticmethod(costing("incremental", tracking_seconds)))
    tracker = auto.Auto()
    baskets = Baskets.of_rows(NAMES, Rows.from_lists([[0, 1]] * 100))
    change = Rows.from_lists([[0, 1]])
    for _ in range(200):
        tracker.update(change, change)
        for _ in range(reads):
            tracker.mine(baskets, 2, BUDGET)
    assert len(spent[winner]) > 180 * reads
    assert auto.working_seconds() < 1.3 * 200 * reads * min(1.0, tracking_seconds)
