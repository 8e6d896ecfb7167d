"""Inject faults into real workers, a real broker and real Redis servers, then soak a worker and time take-overs."""

import argparse
import shutil
import signal
import statistics
import tempfile
import time
from itertools import count
from pathlib import Path

from tests.chaos import rounds, soak, takeover
from tests.support.servers import KafkaBroker


def inject(folder, broker, first_seed, wanted):
    """Play rounds until at least `wanted` faults have struck, and print how long each kind took to recover from."""
    figures = rounds.Figures()
    started = time.monotonic()
    for seed in count(first_seed):
        if figures.fault_count >= wanted:
            break
        topology, faults = rounds.plan(seed)
        print(f"\nSeed {seed}, {topology.__name__}:", end="", flush=True)
        (folder / str(seed)).mkdir()
        rounds.play(folder / str(seed), broker, topology, faults, seed, figures=figures, announce=_announce)
    print(f"\n\n{'Fault':<22}{'times':>6}{'median s':>10}{'longest s':>11}   (until the rules had caught up)")
    for name, seconds in sorted(figures.recoveries.items()):
        print(f"{name:<22}{len(seconds):>6}{statistics.median(seconds):>10.1f}{max(seconds):>11.1f}")
    minutes = (time.monotonic() - started) / 60
    print(f"\n{figures.fault_count} faults in {seed - first_seed} rounds and {minutes:.0f} minutes, and no objection.")
    print(", ".join(f"{number:,} {what}" for what, number in figures.counts.items()))
    print("Events by codec:", ", ".join(f"{codec} {number:,}" for codec, number in figures.codecs.items()))


def _announce(name):
    print(f" {name}", end="", flush=True)


def turn_over(folder, broker, turnovers):
    """Soak a worker, print its peaks, and fail if they grow."""
    samples = soak.soak(folder, turnovers, 10_000, broker)
    print(f"\nSoak, {turnovers} turnovers of 10,000 baskets. The peaks:")
    for part, peak in zip(("second third", "last third"), soak.peaks(samples), strict=True):
        sizes = f"worker {peak.worker_bytes / 1e6:.0f} MB, Redis {peak.redis_bytes / 1e6:.1f} MB"
        print(f"{part:<14}{sizes}, {peak.keys} keys, {peak.chunks} chunks")
    soak.check_flat(samples)


def take_over(folder, broker, times):
    """Kill the miner several times, and print how long the standby took."""
    leases, partitions = zip(*takeover.measure(folder, broker, times), strict=True)
    print(f"\nFrom SIGKILL of the miner, {times} times, with default settings:")
    for what, seconds in {"another miner has published": leases, "its partitions are read again": partitions}.items():
        print(f"{what:<32}{min(seconds):.1f} to {max(seconds):.1f} s")


def main():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first round; each further round takes the next")
    parser.add_argument("--faults", type=int, default=200, help="at least this many; 0 for none")
    parser.add_argument("--turnovers", type=int, default=45, help="of the soak's window; 0 for no soak")
    parser.add_argument("--takeovers", type=int, default=5, help="to time; 0 for none")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="streamfim-chaos-"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    print(f"After a failure, the logs stay in {folder}.")
    with KafkaBroker(folder / "kafka") as broker:
        if options.faults:
            inject(folder, broker, options.seed, options.faults)
        if options.turnovers:
            turn_over(folder, broker, options.turnovers)
        if options.takeovers:
            take_over(folder, broker, options.takeovers)
    shutil.rmtree(folder)


main()
