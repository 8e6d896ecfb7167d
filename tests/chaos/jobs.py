"""Playing several rounds at once. Each job is a process with a Kafka cluster of its own, which its rounds share."""

import multiprocessing
import queue
import shutil
import signal
import sys
import time
import traceback
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from tests.chaos.figures import Figures
from tests.chaos.plans import Plan
from tests.chaos.rounds import play
from tests.chaos.soak import soak
from tests.support.kafka_cluster import KafkaCluster
from tests.support.processes import TEXTBOOK, run
from tests.support.servers import share_ports

PROGRESS_LOG = "progress.log"
_spawning = multiprocessing.get_context("spawn")  # the caller may have threads


class Outcome(NamedTuple):
    """How a round ended: with figures, or with the traceback of its failure."""

    plan: Plan
    figures: Figures | None
    failure: str | None


def play_all(folder, plans, job_count):
    """Yield each round's Outcome as it ends. A round that fails leaves its logs in `folder`/seed-N."""
    _compile_kernels(folder / "compiling")
    waiting = _spawning.Queue()
    outcomes = _spawning.Queue()
    job_count = min(job_count, len(plans))
    for plan in [*plans, *[None] * job_count]:
        waiting.put(plan)
    with ExitStack() as cleanup:
        jobs = []
        for number in range(job_count):
            job = _spawning.Process(target=_work, args=[folder, number, job_count, waiting, outcomes])
            job.start()
            cleanup.callback(job.join)
            jobs.append(job)
        try:
            for _ in plans:
                yield _next_outcome(outcomes, jobs)
        except BaseException:
            waiting.cancel_join_thread()
            for job in jobs:
                job.terminate()
            raise


def _compile_kernels(folder):
    """Fill the cache of machine code, or every worker of the first rounds would compile at the same time."""
    folder.mkdir()
    flags = ["--store", folder / "store.db", "--until-end", "--listen", "127.0.0.1:0", *TEXTBOOK]
    run("run", "--source", "-", *flags, input='{"id": "1", "items": ["a", "b", "c"]}\n', timeout=600)
    soak(folder, turnovers=3, events_each=300, algorithm="incremental")  # to which `auto` turns in mid-round


def _next_outcome(outcomes, jobs):
    while True:
        try:
            return outcomes.get(timeout=1)
        except queue.Empty:
            if any(job.exitcode for job in jobs):
                raise RuntimeError(f"a job has died; the exit codes are {[job.exitcode for job in jobs]}") from None


def _work(folder, number, job_count, waiting, outcomes):
    """Play rounds until None comes. After a failure the cluster may be in any state, so a new one is started."""
    _on_stop_signal(_exit_once)
    share_ports(number, job_count)
    with ExitStack() as running:
        kafka = None
        for plan in iter(waiting.get, None):
            round_folder = folder / f"seed-{plan.seed}"
            round_folder.mkdir()
            note = partial(_note, folder, plan)
            try:
                kafka = kafka or running.enter_context(KafkaCluster(folder / f"kafka-from-seed-{plan.seed}"))
                outcome = Outcome(plan, play(round_folder, kafka, plan, note), None)
                shutil.rmtree(round_folder)
            except Exception:
                outcome = Outcome(plan, None, traceback.format_exc())
                (round_folder / "failure.txt").write_text(outcome.failure)
                running.close()
                kafka = None
            note("FAILED" if outcome.failure else "passed")
            outcomes.put(outcome)


def _on_stop_signal(handler):
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, handler)


def _exit_once(*_):
    """Ctrl-C reaches a job twice, from the terminal and from its parent. The second must not cut the clean-up short."""
    _on_stop_signal(lambda *_: None)
    sys.exit(1)


def _note(folder, plan, line):
    with (folder / PROGRESS_LOG).open("a") as log:
        log.write(
            f"{time.strftime('%H:%M:%S')} seed {plan.seed}, {plan.topology.__name__}, {plan.kafka_client}: {line}\n"
        )
