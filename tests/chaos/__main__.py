"""Inject faults into real workers, Kafka brokers and Redis servers, then soak a worker and time take-overs."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.chaos import soak, takeover
from tests.chaos.figures import Figures
from tests.chaos.jobs import PROGRESS_LOG, play_all
from tests.chaos.plans import KAFKA_CLIENTS, plans
from tests.support.servers import KafkaBroker


def inject(folder, rounds, job_count):
    """Play the rounds and print the report. If any fails, exit with their seeds once the others have ended."""
    figures = Figures()
    failed_seeds = []
    started = time.monotonic()
    with closing(play_all(folder, rounds, job_count)) as outcomes:
        for plan, round_figures, failure in outcomes:
            if failure:
                failed_seeds.append(plan.seed)
                print(f"Seed {plan.seed} FAILED, and its logs are in {folder}/seed-{plan.seed}:\n{failure}")
            else:
                figures.add(round_figures)
                minutes = (time.monotonic() - started) / 60
                print(f"Seed {plan.seed} passed: {figures.fault_count:,} faults in {minutes:.1f} minutes.")
    if failed_seeds:
        print(f"\nOf the rounds that passed:\n\n{figures.report()}")
        sys.exit(f"\nThe seeds {sorted(failed_seeds)} FAILED. To play one again, give --seed SEED --faults 1.")
    print(f"\n{figures.report()}")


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
    parser.add_argument("--faults", type=int, default=1_000, help="at least this many; 0 for none")
    parser.add_argument("--jobs", type=int, default=4, help="rounds at once; each takes about 2 GB of memory")
    parser.add_argument("--shards", type=int, default=0, help="Dask workers for each round; 0, or at least 2")
    parser.add_argument("--kafka-client", choices=KAFKA_CLIENTS, help="for every round; by default they take turns")
    parser.add_argument("--turnovers", type=int, default=45, help="of the soak's window; 0 for no soak")
    parser.add_argument("--takeovers", type=int, default=5, help="to time; 0 for none")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="streamfim-chaos-"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    sys.stdout.reconfigure(line_buffering=True)
    print(f"Each fault is noted in {folder / PROGRESS_LOG}. After a failure, that folder stays.")
    if options.faults:
        rounds = plans(options.seed, options.faults, options.shards)
        rounds = [plan._replace(kafka_client=options.kafka_client or plan.kafka_client) for plan in rounds]
        inject(folder, rounds, options.jobs)
    if options.turnovers or options.takeovers:
        with KafkaBroker(folder / "kafka") as broker:
            if options.turnovers:
                turn_over(folder, broker, options.turnovers)
            if options.takeovers:
                take_over(folder, broker, options.takeovers)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
