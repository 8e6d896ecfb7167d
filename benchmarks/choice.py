"""How well `auto` chooses between mining again and counting what changed."""

import random

from benchmarks.cases import fastest, require_agreement, run_isolated
from benchmarks.tables import milliseconds, table
from benchmarks.window import FIXED_ALGORITHMS, SLIDES, Refreshes, generated_window, load_kernels, slide_window
from benchmarks.workloads import MIN_COUNTS, load

ALGORITHMS = ("auto", *FIXED_ALGORITHMS)
FILES = ("retail", "T10I4D100K", "mushroom", "chess")
PANES = 100


def resampled_window(workload: str, algorithm: str) -> Refreshes:
    """Time the refreshes of a window as large as a file, which is refilled at random from the file, 1% at a time."""
    load_kernels()
    baskets = load(workload)
    rng = random.Random(0)

    def next_slide() -> list[list[str]]:
        return rng.choices(baskets, k=len(baskets) // PANES)

    return slide_window(next_slide, PANES, SLIDES, min_count=MIN_COUNTS[workload], algorithm=algorithm)


def report() -> dict[str, str]:
    """Measure each algorithm on each workload, and set `auto` beside the better of the two that it chooses from."""
    by_workload = {"million": {algorithm: run_isolated(generated_window, 10**6, algorithm) for algorithm in ALGORITHMS}}
    for file in FILES:
        by_workload[file] = {algorithm: run_isolated(resampled_window, file, algorithm) for algorithm in ALGORITHMS}

    rows = []
    for workload, by_algorithm in by_workload.items():
        require_agreement(workload, by_algorithm)
        best = fastest(by_algorithm[algorithm] for algorithm in FIXED_ALGORITHMS)
        ratio = by_algorithm["auto"]["seconds"] / best["seconds"]
        rows.append([workload, *map(milliseconds, by_algorithm.values()), f"{ratio:.2f}×"])
    return {"choice": table(["Workload", *ALGORITHMS, "auto's time over the better one's"], rows)}
