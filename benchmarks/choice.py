"""How well `auto` chooses between mining again and counting what changed."""

import random

from benchmarks.cases import agreed, isolated, milliseconds, table
from benchmarks.refresh import CHOICES, SLIDES, load_kernels, slide_window, stream
from benchmarks.scratch import fastest
from benchmarks.workloads import MIN_COUNTS, load


def resampled(workload, algorithm):
    """A window as large as the file, refilled at random from it, 1% at a time."""
    load_kernels()
    baskets = load(workload)
    chance = random.Random(0)
    settings = {"min_count": MIN_COUNTS[workload], "algorithm": algorithm}
    return slide_window(lambda: chance.choices(baskets, k=len(baskets) // 100), 100, SLIDES, **settings)


def report():
    choices = {"million": {name: isolated(stream, 10**6, name) for name in CHOICES}}
    for workload in ("retail", "T10I4D100K", "mushroom", "chess"):
        choices[workload] = {name: isolated(resampled, workload, name) for name in CHOICES}
    rows = []
    for workload, results in choices.items():
        agreed(workload, results)
        ratio = results["auto"]["seconds"] / fastest(results[name] for name in CHOICES[1:])["seconds"]
        rows.append([workload, *map(milliseconds, results.values()), f"{ratio:.2f}×"])
    return {"choice": table(["Workload", *CHOICES, "auto against the best"], rows)}
