"""Refreshing a window that slides."""

import resource
import sys
import time
from statistics import fmean

from benchmarks import peers
from benchmarks.cases import agreed, isolated, milliseconds, table
from benchmarks.scratch import answer_of, fastest
from benchmarks.workloads import SLIDE, STREAM_SUPPORT, Stream

START = 1_600_002_000
SLIDES = 100
CHOICES = ("auto", "eclat", "incremental")


def slide_window(next_slide, panes, slides, **settings):
    """Fills a window and mines it once. Then each slide is timed, with every rebuild that falls into it."""
    import streamfim

    window = streamfim.Window(f"{panes}h", "1h", **settings)
    times = []
    for pane in range(panes + slides):
        baskets = next_slide()
        started = time.perf_counter()
        window.add(baskets, time=START + 3600 * pane)
        if pane >= panes - 1:
            itemsets = window.result().itemsets
            times.append(time.perf_counter() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {
        "seconds": fmean(times[1:]),
        "slowest": max(times[1:]),
        "peak": peak,
        "answer": answer_of(itemsets, len(window)),
    }


def load_kernels():
    for algorithm in CHOICES[1:]:
        slide_window(Stream().slide, 4, 8, min_count=60, algorithm=algorithm)


def stream(baskets, algorithm="auto", items=20_000, slides=SLIDES):
    load_kernels()
    return slide_window(Stream(items).slide, baskets // SLIDE, slides, min_support=STREAM_SUPPORT, algorithm=algorithm)


def report():
    own = isolated(stream, 10**6)
    rusket = isolated(peers.rusket, "slid", seconds=120)
    agreed("the last window", {"streamfim": own, "pyfim": isolated(peers.pyfim, "slid", "eclat"), "rusket": rusket})
    counting = [isolated(peers.pyfim_counting, "slid", name) for name in ("fpgrowth", "eclat")]
    if any(result["itemsets"] != own["answer"][0] for result in counting):
        sys.exit("pyfim counted other itemsets in the last window")
    peer = fastest([*counting, rusket])
    large = isolated(stream, 10**7)
    wide = isolated(stream, 10**6, "auto", 500_000)
    refreshes = [
        [title, milliseconds(result), f"{1000 * result['slowest']:,.0f}", f"{result['peak'] / 2**20:,.0f}", ratio]
        for title, result, ratio in (
            (
                "1,000,000 baskets",
                own,
                f"**{peer['seconds'] / own['seconds']:.0f}×** the peer's {milliseconds(peer)} ms",
            ),
            ("10,000,000 baskets", large, f"{large['seconds'] / own['seconds']:.2f}× the time of the first row"),
            ("1,000,000 of 500,000 items", wide, f"{wide['peak'] / own['peak']:.2f}× the memory of the first row"),
        )
    ]
    return {"refresh": table(["Window", "Mean", "Slowest", "Peak MiB", "Ratio"], refreshes)}
