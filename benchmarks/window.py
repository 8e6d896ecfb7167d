"""Refreshing the itemsets of a `streamfim.Window` that slides, beside the fastest peer that mines the window again."""

import resource
import sys
import time
from collections.abc import Callable
from statistics import fmean
from typing import Any

from benchmarks import peers
from benchmarks.cases import Measurement, Timing, fastest, require_agreement, run_isolated
from benchmarks.scratch import PYFIM_FASTEST, summarise_itemsets
from benchmarks.tables import milliseconds, table
from benchmarks.workloads import SLIDE, STREAM_SUPPORT, BasketGenerator

START_SECONDS = 1_600_002_000
SLIDES = 100
FIXED_ALGORITHMS = ("eclat", "incremental")  # those that `auto` chooses between


class Refreshes(Measurement):
    """The refreshes of one window. `seconds` is their mean, and `answer` that of the last."""

    slowest_seconds: float
    peak_bytes: int


def slide_window(next_slide: Callable[[], list[list[str]]], panes: int, slides: int, **settings: Any) -> Refreshes:
    """Fill a window and mine it once. Then time each further slide, with any rebuild that falls into it."""
    import streamfim

    window = streamfim.Window(f"{panes}h", "1h", **settings)
    times = []
    for pane in range(panes + slides):
        baskets = next_slide()
        started = time.perf_counter()
        window.add(baskets, time=START_SECONDS + 3600 * pane)
        if pane >= panes - 1:  # the window is full
            itemsets = window.result().itemsets
            times.append(time.perf_counter() - started)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    refresh_times = times[1:]  # the first mined the whole window
    return Refreshes(
        seconds=fmean(refresh_times),
        slowest_seconds=max(refresh_times),
        peak_bytes=peak_bytes,
        answer=summarise_itemsets(itemsets, len(window)),
    )


def load_kernels() -> None:
    """Slide a small window with each algorithm, so that loading their machine code is not timed later."""
    for algorithm in FIXED_ALGORITHMS:
        slide_window(BasketGenerator().slide, panes=4, slides=8, min_count=60, algorithm=algorithm)


def generated_window(baskets: int, algorithm: str = "auto", items: int = 20_000, slides: int = SLIDES) -> Refreshes:
    """Time the refreshes of a window of so many generated baskets."""
    load_kernels()
    panes = baskets // SLIDE
    return slide_window(BasketGenerator(items).slide, panes, slides, min_support=STREAM_SUPPORT, algorithm=algorithm)


def report() -> dict[str, str]:
    """Measure a window of a million baskets, one of ten million, and one with a far larger catalogue."""
    million = run_isolated(generated_window, 10**6)
    peer = _fastest_peer(million)
    ten_million = run_isolated(generated_window, 10**7)
    many_items = run_isolated(generated_window, 10**6, "auto", 500_000)

    speedup = peer["seconds"] / million["seconds"]
    time_ratio = ten_million["seconds"] / million["seconds"]
    memory_ratio = many_items["peak_bytes"] / million["peak_bytes"]
    rows = [
        _row("1,000,000 baskets", million, f"**{speedup:.0f}×** faster than the peer's {milliseconds(peer)} ms"),
        _row("10,000,000 baskets", ten_million, f"{time_ratio:.2f}× the time of the first row"),
        _row("1,000,000 baskets from 500,000 items", many_items, f"{memory_ratio:.2f}× the memory of the first row"),
    ]
    return {"window": table(["Window", "Mean", "Slowest", "Peak MiB", "Ratio"], rows)}


def _fastest_peer(own: Refreshes) -> Timing:
    """Time the peers on the last window, and stop the benchmark unless they find streamfim's itemsets."""
    rusket = run_isolated(peers.rusket, peers.LAST_WINDOW, seconds=120)
    pyfim = run_isolated(peers.pyfim, peers.LAST_WINDOW, "eclat")
    require_agreement("the last window", {"streamfim": own, "pyfim": pyfim, "rusket": rusket})
    countings = [run_isolated(peers.pyfim_counting, peers.LAST_WINDOW, algorithm) for algorithm in PYFIM_FASTEST]
    if any(counting["itemsets"] != own["answer"]["rows"] for counting in countings):
        sys.exit("pyfim counted other itemsets in the last window")
    return fastest([*countings, rusket])


def _row(title: str, refreshes: Refreshes, ratio: str) -> list[str]:
    slowest_ms = 1000 * refreshes["slowest_seconds"]
    peak_mib = refreshes["peak_bytes"] / 2**20
    return [title, milliseconds(refreshes), f"{slowest_ms:,.0f}", f"{peak_mib:,.0f}", ratio]
