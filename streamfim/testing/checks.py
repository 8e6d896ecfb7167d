"""The checks that every algorithm and measure must pass. Each raises AssertionError with the case that failed."""

import random
from collections import Counter
from collections.abc import Iterator
from itertools import product

import numpy as np

from streamfim.mining.baskets import Baskets
from streamfim.plugins import Algorithm, Budget, Counts, Itemsets, Measure, OverBudget, Rows
from streamfim.testing import oracle

_NAMES = list("abcdefghijkl")
_ROOMY = 10**6


def check_algorithm(algorithm: Algorithm, seeds: int = 30) -> None:
    """Holds it equal to brute force while baskets come and go and the threshold moves, and checks its budget."""
    for seed in range(seeds):
        chance = random.Random(seed)
        tracker = algorithm.tracker()
        window = list[list[int]]()
        max_length = chance.choice([None, None, 1, 2, 3])
        for step, (added, removed) in enumerate(_history(chance, window)):
            if step:  # a tracker is made when the window may already hold baskets
                tracker.update(Rows.from_lists(added), Rows.from_lists(removed))
            baskets = _encoded(window)
            min_count = chance.randint(1, 2 + len(window) // 5)
            case = f"{algorithm.name}, at a count of {min_count} and a length of {max_length}, on {list(baskets)}"
            expected = oracle.itemsets(baskets, min_count, max_length)
            budget = Budget(max(1, len(expected)), *filter(None, [max_length]))
            _compare(tracker.mine(baskets, min_count, budget), expected, case)
        for kind, mine in algorithm.direct.items():
            condense = oracle.closed if kind == "closed" else oracle.maximal
            _compare(mine(baskets, min_count, Budget(_ROOMY)), condense(oracle.itemsets(baskets, min_count)), case)
    _check_budget(algorithm)


def _history(chance: random.Random, window: list[list[int]]) -> Iterator[tuple[list[list[int]], list[list[int]]]]:
    weights = [chance.random() ** 2 for _ in _NAMES]
    for step in range(6):
        if chance.random() < 0.3:
            chance.shuffle(weights)
        removed = [window.pop(chance.randrange(len(window))) for _ in range(chance.randint(0, len(window) // 3))]
        sizes = [chance.randint(1, 7) for _ in range(chance.randint(1, 8 if step else 80))]
        added = [list(dict.fromkeys(chance.choices(range(len(_NAMES)), weights, k=size))) for size in sizes]
        window += added
        yield added, removed


def _encoded(window: list[list[int]]) -> Baskets:
    return Baskets.of_rows(_NAMES, Rows.from_lists([[], *window, []]))  # an empty row is no basket


def _compare(found: Itemsets, expected: dict[oracle.Itemset, int], case: str) -> None:
    rows = found.rows.lists(np.array(_NAMES, object))
    listed = Counter(zip((tuple(sorted(row)) for row in rows), found.counts.tolist(), strict=True))
    wanted = Counter((tuple(sorted(itemset)), count) for itemset, count in expected.items())
    if listed != wanted:
        raise AssertionError(f"missing {list(wanted - listed)[:5]}, wrong {list(listed - wanted)[:5]}: {case}")


def _check_budget(algorithm: Algorithm) -> None:
    try:
        algorithm.tracker().mine(_encoded([list(range(len(_NAMES)))] * 2), 2, Budget(1_000))
    except OverBudget:
        return
    raise AssertionError(f"{algorithm.name} found 4,095 itemsets on a budget of 1,000, and did not raise OverBudget")


def check_measure(measure: Measure) -> None:
    """Holds it to its stated range, neutral value and null-invariance, on every small table."""
    cells = np.array(list(product((1, 2, 3, 6, 1000), *[(0, 1, 2, 3, 6, 1000)] * 3)), np.float64)

    def values_of(cells: np.ndarray) -> np.ndarray:
        both, first, second, _ = cells.T
        counts = Counts(both.copy(), both + first, both + second, cells.sum(axis=1))
        for array in counts:
            array.flags.writeable = False
        with np.errstate(all="ignore"):
            return np.asarray(measure.compute(counts), np.float64)

    def require(holds: np.ndarray, what: str) -> None:
        if not holds.all():
            table = cells[holds.argmin()].astype(int).tolist()
            raise AssertionError(f"{measure.name} {what} for the table {table}: both, each side alone, neither")

    values = values_of(cells)
    (low, high) = measure.range
    if values.shape != (len(cells),):
        raise AssertionError(f"{measure.name} must give one value for each rule")
    require(~((values < low - 1e-12) | (values > high + 1e-12)), f"leaves its range {measure.range}")
    alone = np.concatenate([values_of(cells[at : at + 1]) for at in range(len(cells))])
    require(np.isclose(values, alone, equal_nan=True), "depends on the other rules")
    if measure.neutral is not None:
        independent = (cells[:, 0] * cells[:, 3] == cells[:, 1] * cells[:, 2]) & (cells > 0).all(axis=1)
        require(~independent | np.isclose(values, measure.neutral), f"is not {measure.neutral} at independence")
    if measure.null_invariant:
        padded = values_of(cells + np.array([0, 0, 0, 500]))
        require(np.isclose(values, padded, equal_nan=True), "changes with the baskets that hold neither side")
