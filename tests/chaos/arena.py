"""Everything that one round runs: a topic with traffic, a Redis topology, workers, and a witness."""

import os
import random
import signal
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import redis

import streamfim
from streamfim.core.errors import StreamfimError
from streamfim.store import open_store
from streamfim.store.partition import partitions_of
from streamfim.store.stream import FencedError, Stream
from streamfim.testing import oracle
from tests.chaos.traffic import Traffic
from tests.chaos.witness import MAX_LENGTH, SLIDE_S, WINDOW_S, Objection, Witness, window_of
from tests.support.processes import TEXTBOOK, WorkerProcess
from tests.support.servers import wait_until

TAKEOVER_S = 2
_PATIENCE_S = 180


class Arena(ExitStack):
    """What the faults act on. Entering it starts everything, and waits for two workers to publish."""

    def __init__(self, folder, broker, topology, seed, plugins=()):
        super().__init__()
        self.folder = folder
        self.broker = broker
        self.redis = topology(folder)
        self.random = random.Random(seed)
        self._seed = seed
        self._plugins = [*plugins, Path(__file__).with_name("tripwire.py")]
        self.workers = []

    def __enter__(self):
        try:
            self.enter_context(self.redis)
            self.stream = Stream(open_store(self.redis.url), "default")
            self.traffic = self.enter_context(Traffic(self.broker, self._seed))
            self.witness = self.enter_context(Witness(self.redis))
            self.start_worker()
            self.start_worker()
            self.wait_for_progress()
        except BaseException:
            self.close()
            raise
        return self

    def start_worker(self):
        flags = ["--source", self.broker.url(self.traffic.topic), "--store", self.redis.url, "--role", "ingest,mine"]
        flags += ["--window", f"{WINDOW_S}s", "--slide", f"{SLIDE_S}s", "--max-length", MAX_LENGTH, *TEXTBOOK]
        flags += ["--version-field", "version", "--line-field", "line", "--unversioned-start"]
        flags += ["--every", "400ms", "--takeover", f"{TAKEOVER_S}s", *(f"--plugin={path}" for path in self._plugins)]
        self.workers.append(self.enter_context(WorkerProcess(self.folder, *flags)))
        return self.workers[-1]

    def worker(self, pid):
        return next((worker for worker in self.workers if worker.process.pid == pid), None)

    def replace(self, worker):
        """Kill a worker, and start another."""
        self.workers.remove(worker)
        worker.kill()
        self.start_worker()

    def until(self, condition, what):
        """Wait for a condition through any outage. An objection, or a worker that gives up, ends the wait."""

        def checked():
            failure = self.witness.objection or self.traffic.failure
            if failure:
                raise failure
            for worker in self.workers:
                if not worker.is_running and not (self.folder / f"tripped-{worker.process.pid}").exists():
                    raise Objection(f"a worker gave up with status {worker.process.returncode}: {worker.log[-1500:]}")
            with suppress(StreamfimError, FencedError, redis.RedisError):
                return condition()

        def logs():
            return "\n".join([f"waiting for {what}", *(worker.log[-1500:] for worker in self.workers)])

        return wait_until(checked, _PATIENCE_S, what=logs)

    def trip(self, point, signal_number):
        """Have the next worker that passes a point of tripwire.py signal itself. Returns that worker and its note."""
        (self.folder / "wire").write_text(signal_number.name)
        (self.folder / "wire").rename(self.folder / point)
        tripped = self.until(lambda: next(self.folder.glob("tripped-*"), None), f"a worker to come {point}")
        worker = self.worker(int(tripped.name.partition("-")[2]))
        note = tripped.read_text()
        if signal_number == signal.SIGSTOP:
            os.waitid(os.P_PID, worker.process.pid, os.WSTOPPED)
        else:
            self.replace(worker)
        tripped.unlink()
        return worker, note

    def partitions(self):
        manifest = self.stream.manifest()
        return partitions_of(self.stream, manifest.generation, manifest.partitions) if manifest else []

    def wait_for_progress(self):
        """Wait until a snapshot holds all that has been sent so far. The traffic goes on."""
        ends = {sent.partition: sent.offset + 1 for sent in self.traffic.ledger}
        before = self.witness.latest

        def is_covered():
            latest = self.witness.latest
            positions = latest.meta["positions"] if latest and latest is not before else {}
            return all(positions.get(label, 0) >= end for label, end in ends.items())

        self.until(is_covered, "the rules to catch up")

    def wait_for_all_workers(self):
        self.until(lambda: all("Reading " in worker.log for worker in self.workers), "the workers to join")

    def linger(self, longest_s=0.5):
        """Sleep for a random time, so that a fault strikes at any point of the work."""
        time.sleep(self.random.uniform(0, longest_s))

    def audit(self):
        """Pause the traffic, and wait for the store and for what a user reads to equal the oracle."""
        with self.traffic.paused(), streamfim.Client(self.redis.url) as client:
            events = [sent.event for sent in self.traffic.ledger]
            itemsets = oracle.itemsets(oracle.baskets(events, *window_of(events)), 1, MAX_LENGTH)
            totals = {"accepted": len(events), "skipped": 0, "rejected": self.traffic.malformed}
            rules = oracle.rules(itemsets, 0, 1)

            def is_right():
                stored = client.status()["events"]
                if any(stored[outcome] > total for outcome, total in totals.items()):
                    raise Objection(f"the store counts {stored}, and {totals} were sent")
                if stored != totals or oracle.listed_itemsets(client.itemsets()) != itemsets:
                    return False
                if oracle.listed_rules(client.rules()) != rules:
                    return False
                states = [partition.state() for partition in self.partitions()]  # raises if a chunk is missing
                return bool(states)

            self.until(is_right, "the oracle's answer")
            self.witness.judge(self.traffic.ledger)
