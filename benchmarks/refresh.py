"""What a refresh costs the running service with its default settings, from reading the store to the snapshot.

`python -m benchmarks.refresh million:10` measures ten refreshes of one stream alone, and prints their figures.
"""

import hashlib
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchmarks import peers
from benchmarks.cases import fastest, run_isolated
from benchmarks.feeding import Backfill
from benchmarks.scratch import PYFIM_FASTEST
from benchmarks.tables import table
from benchmarks.window import load_kernels
from benchmarks.workloads import SLIDE, BasketGenerator
from streamfim.query.client import Client
from tests.support.processes import WorkerProcess, run
from tests.support.servers import RedisServer

REFRESHES = 100
_PACE = "50ms"  # the miner looks for new events this often, so that the benchmark does not idle


class Stream(NamedTuple):
    """A window of the generated stream, and how many baskets arrive between two refreshes."""

    title: str
    baskets: int = 10**6
    new: int = SLIDE
    segments: int = 0
    shorter_window: int = 0  # in baskets
    items: int = 20_000
    seed: int = 0
    customers: int = 0  # with them, some items are banned too

    def flags(self) -> list[str]:
        """Give the miner's windows and bans. The generator makes one slide an hour."""
        sizes = filter(None, (self.baskets, self.shorter_window))
        return [f"--window={size // SLIDE}h" for size in sizes] + ["--never-recommend=*7"] * bool(self.customers)


STREAMS = {
    "million": Stream("1,000,000 baskets, 10,000 new"),
    "trickle": Stream("The same window, 100 new", new=100),
    "other": Stream("2,000,000 baskets of 12,000 items, 5,000 new", 2 * 10**6, 5_000, items=12_000, seed=1),
    "small": Stream("100,000 baskets, 1,000 new", 10**5, 1_000),
    "large": Stream("10,000,000 baskets, 10,000 new", 10**7),
    "customers": Stream("The first row with 200,000 customers, and bans", customers=200_000),
    "segments": Stream("The first row in 500 segments", segments=500),
    "changes": Stream("The first row with a second window, and changes", shorter_window=240_000),
}


class Cost(NamedTuple):
    """The refreshes of one stream."""

    cpu_seconds: float  # the mean
    slowest_seconds: float  # by the clock
    sent_bytes: float  # the mean
    peak_bytes: int


class Outcome(NamedTuple):
    """What the refreshes cost, and the window that they ended with."""

    cost: Cost
    window: peers.GeneratedWindow
    itemsets: int


def measure(stream: Stream, refreshes: int = REFRESHES) -> Outcome:
    """Start a miner on a full window, and feed it. Stops the benchmark unless a batch run gives the same rows."""
    with tempfile.TemporaryDirectory() as name, RedisServer(Path(name, "redis")) as redis, Client(redis.url) as client:
        backfill = Backfill(redis.url, BasketGenerator(stream.items, stream.seed), stream.segments, stream.customers)
        backfill.add(stream.baskets)
        flags = ["--role", "mine", "--store", redis.url, "--every", _PACE, *stream.flags()]
        with WorkerProcess(name, *flags) as miner:
            miner.until(lambda: miner.metric("partners_duration_seconds_count"), 900)
            miner.until(partial(has_settled, backfill), 900)
            cost = _feed(miner, redis, backfill, stream.new, refreshes)
            miner.stop()
        followed = digest_of(client)
        with WorkerProcess(name, *flags, "--algorithm", "eclat") as batch_miner:
            batch_miner.until(lambda: batch_miner.metric("refresh_duration_seconds_count"), 900)
        if digest_of(client) != followed:
            sys.exit(f"{stream.title}: a batch run gives other rows")
        meta = client.meta()
    window = peers.GeneratedWindow(stream.items, stream.seed, backfill.position, meta["baskets"], meta["min_count"])
    print(stream.title, cost, window, file=sys.stderr, flush=True)
    return Outcome(cost, window, meta["itemsets"])


def has_settled(backfill: Backfill) -> bool:
    """Tell whether the miner has done with its start, which ends with merging the backfill's chunks."""
    report = backfill.stream.report()
    chunks = backfill.partition.state().chunks
    time.sleep(1)
    return bool(report) and backfill.stream.report() != report and backfill.partition.state().chunks == chunks


def _feed(miner: WorkerProcess, redis: RedisServer, backfill: Backfill, new: int, refreshes: int) -> Cost:
    """Add baskets and wait for their refresh, again and again. All of the miner's CPU time meanwhile counts."""
    sent_bytes = 0
    total_seconds = [miner.metric("refresh_duration_seconds_sum")]
    cpu_before = miner.cpu_seconds()
    for _ in range(refreshes):
        backfill.add(new)
        bytes_before = _received_bytes(redis)
        miner.until(backfill.is_published, 900)
        sent_bytes += _received_bytes(redis) - bytes_before
        total_seconds.append(miner.metric("refresh_duration_seconds_sum"))
    return Cost(
        cpu_seconds=(miner.cpu_seconds() - cpu_before) / refreshes,
        slowest_seconds=max(later - earlier for earlier, later in pairwise(total_seconds)),
        sent_bytes=sent_bytes / refreshes,
        peak_bytes=miner.peak_resident_bytes(),
    )


def _received_bytes(redis: RedisServer) -> int:
    return redis.client.info("stats")["total_net_input_bytes"]


def digest_of(client: Client) -> str:
    """Hash the rows and item counts of every view."""
    digest = hashlib.sha256()
    windows = client.meta()["windows"]
    for window in windows:
        for segment in (None, *(row.segment for row in client.segments(window))):
            view = {"window": window, "segment": segment}
            for listing in (client.itemsets(**view), client.rules(**view)):
                digest.update(msgspec.json.encode(listing.columns()))
            digest.update(msgspec.json.encode(client.item_counts(**view), order="sorted"))
    if len(windows) > 1:
        digest.update(msgspec.json.encode(client.changes().columns()))
    return digest.hexdigest()


def _recounting_seconds(outcome: Outcome) -> float:
    """Time pyfim on the last window, and stop the benchmark unless it counts as many itemsets."""
    countings = [run_isolated(peers.pyfim_recounting, outcome.window, algorithm) for algorithm in PYFIM_FASTEST]
    if any(counting["itemsets"] != outcome.itemsets for counting in countings):
        sys.exit("pyfim counted other itemsets in the last window")
    return fastest(countings)["seconds"]


def report() -> dict[str, str]:
    """Measure each stream. One with a single window of up to two million baskets is compared with pyfim."""
    run("demo", "--seconds", "0")  # compiles the kernels
    run_isolated(load_kernels)
    outcomes = {name: measure(stream) for name, stream in STREAMS.items()}
    rows = []
    for name, outcome in outcomes.items():
        stream = STREAMS[name]
        cost = outcome.cost
        if stream.segments or stream.shorter_window or stream.baskets > 2 * 10**6:
            ratio = f"{cost.cpu_seconds / outcomes['million'].cost.cpu_seconds:.1f}× the first row"
        else:
            peer_seconds = _recounting_seconds(outcome)
            ratio = f"**{peer_seconds / cost.cpu_seconds:.1f}×** less than pyfim's {1000 * peer_seconds:,.0f}"
        times = [f"{1000 * seconds:,.0f}" for seconds in (cost.cpu_seconds, cost.slowest_seconds)]
        sizes = [f"{cost.sent_bytes / 1e6:.1f}", f"{cost.peak_bytes / 1e6:,.0f}"]
        rows.append([stream.title, times[0], ratio, times[1], *sizes])
    return {"refresh": table(["Stream", "CPU time", "Ratio", "Slowest", "MB to Redis", "Peak MB"], rows)}


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        stream_name, _, count = argument.partition(":")
        measure(STREAMS[stream_name], int(count or REFRESHES))
