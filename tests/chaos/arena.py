"""Everything that one round runs: a topic with traffic, a Redis topology, workers, perhaps Dask, and a witness."""

import os
import random
import re
import signal
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import redis
from kafka import TopicPartition

import streamfim
from streamfim.core.errors import StreamfimError
from streamfim.store import open_store
from streamfim.store.partition import partitions_of
from streamfim.store.stream import FencedError, Stream
from streamfim.testing import oracle
from tests.chaos.traffic import Traffic
from tests.chaos.witness import MAX_LENGTH, SLIDE_S, WINDOW_S, Objection, Witness, window_of
from tests.support.dask_cluster import DaskCluster
from tests.support.kafka_cluster import GROUPS
from tests.support.processes import TEXTBOOK, WorkerProcess
from tests.support.servers import wait_until

TAKEOVER_S = 2
_PATIENCE_S = 180
_MUST_SHOW_WITHIN_S = 60
_PROBE_PERIOD_S = 0.2


class Arena(ExitStack):
    """What the faults act on. Entering it starts everything, and waits for two workers to publish."""

    def __init__(self, folder, kafka, topology, seed, plugins=(), shards=0, kafka_client="kafka-python"):
        super().__init__()
        self.folder = folder
        self.kafka = kafka
        self.redis = topology(folder)
        self.dask = DaskCluster(folder / "dask", shards) if shards else None
        self.random = random.Random(seed)
        self._seed = seed
        self._kafka_client = kafka_client
        self._plugins = [*plugins, Path(__file__).with_name("tripwire.py")]
        self.workers = []
        self.items_fields = ["items"]  # the names that new ingesters know
        self.shown_after_s = None  # how long the last lasting fault took to show

    def __enter__(self):
        try:
            self.enter_context(self.redis)
            if self.dask:
                self.enter_context(self.dask)
            self.stream = Stream(open_store(self.redis.url), "default")
            self.client = self.enter_context(streamfim.Client(self.redis.url))
            self.traffic = self.enter_context(Traffic(self.kafka, self._seed))
            self.witness = self.enter_context(Witness(self.redis))
            self.start_worker()
            self.start_worker()
            self.wait_for_progress()
        except BaseException:
            self.close()
            raise
        return self

    def launch(self, *more_flags, role):
        """Start a worker that the caller watches itself."""
        flags = ["--store", self.redis.url, "--role", role, "--takeover", f"{TAKEOVER_S}s", *more_flags]
        flags += [f"--plugin={path}" for path in self._plugins]
        if "ingest" in role:
            flags += ["--source", self.kafka.url(self.traffic.topic), "--kafka-client", self._kafka_client]
            flags += ["--items-field", " ?? ".join(self.items_fields)]
            flags += ["--version-field", "version", "--line-field", "line", "--unversioned-start"]
        if "mine" in role:
            flags += ["--window", f"{WINDOW_S}s", "--slide", f"{SLIDE_S}s", "--every", "400ms"]
            flags += ["--max-length", MAX_LENGTH, *TEXTBOOK]
            flags += ["--algorithm", "incremental" if self._seed % 2 else "auto"]  # the window is too small for `auto`
            flags += ["--cluster", self.dask.address] if self.dask else []
        # When the shell that started the harness ends, the system hangs up on each of its process groups that has a
        # stopped member. A worker's own group is not the shell's.
        return self.enter_context(WorkerProcess(self.folder, *flags, process_group=0))

    def ingest_once(self, *more_flags):
        """Read the topic to its end with a flag that is meant for one run."""
        worker = self.launch(*more_flags, "--until-end", role="ingest")
        if worker.wait() != 0:
            raise Objection(f"a run with {more_flags} failed: {worker.log[-1500:]}")

    def start_worker(self, role="ingest,mine"):
        """Start a worker that must stay up."""
        self.workers.append(self.launch(role=role))
        return self.workers[-1]

    def worker(self, pid):
        return next((worker for worker in self.workers if worker.process.pid == pid), None)

    def kill(self, worker):
        self.workers.remove(worker)
        worker.kill()

    def replace(self, worker):
        self.kill(worker)
        self.start_worker()

    def dismiss(self, worker):
        self.workers.remove(worker)
        if worker.stop() != 0:
            raise Objection(f"a worker did not leave cleanly: {worker.log[-1500:]}")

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

    def lay_wire(self, point, signal_number):
        """Have the next worker that passes a point of tripwire.py signal itself."""
        (self.folder / "wire").write_text(signal_number.name)
        (self.folder / "wire").rename(self.folder / point)

    def trip(self, point, signal_number):
        """Lay a wire and wait for a worker to trip over it. Returns that worker and its note."""
        self.lay_wire(point, signal_number)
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

    def topic_partitions(self):
        return [TopicPartition(self.traffic.topic, number) for number in range(self.traffic.partitions)]

    def any_partition(self):
        return self.random.choice(self.topic_partitions())

    def wait_for_replicas(self):
        """Wait until every broker is in sync again, so that the next fault finds the topic safe."""
        for partition in (GROUPS, *self.topic_partitions()):
            self.kafka.wait_in_sync(partition, self.kafka.brokers)

    def wait_for_traffic(self):
        """Wait until each partition has taken a new event."""
        ledger = self.traffic.ledger
        before = len(ledger)
        self.until(lambda: len({sent.partition for sent in ledger[before:]}) == self.traffic.partitions, "new events")

    def wait_for_progress(self):
        """Wait until a snapshot holds all that has been sent so far. The traffic goes on."""
        ends = self.traffic.ends()
        before = self.witness.latest

        def is_covered():
            latest = self.witness.latest
            positions = latest.meta["positions"] if latest and latest is not before else {}
            return all(positions.get(label, 0) >= end for label, end in ends.items())

        self.until(is_covered, "the rules to catch up")

    def wait_for_all_workers(self):
        self.until(lambda: all("Reading " in worker.log for worker in self.workers), "the workers to join")

    def wait_until_mining(self, worker):
        self.until(lambda: "This worker is the miner" in worker.log, "a new miner")

    def alarms(self):
        """Return what an operator is told: each /readyz that fails, and the status unless it says `fresh`."""
        time.sleep(_PROBE_PERIOD_S)
        alarms = []
        for worker in self.workers:
            try:
                code, reasons = worker.get("/readyz")
            except OSError:
                code, reasons = None, "a worker does not listen yet"
            if code != 200:
                alarms.append(reasons)
        try:
            status = self.client.status()
        except StreamfimError as error:
            return [*alarms, str(error)]
        if status["state"] != "fresh":
            alarms.append(f"{status['state']}: {status['reasons']}")
        return alarms

    def wait_until_well(self):
        """Wait until every worker is ready and the status says `fresh`."""
        try:
            self.until(lambda: not self.alarms(), "all to be well")
        except TimeoutError as error:
            raise Objection(f"the alarms do not end: {self.alarms()}") from error

    @contextmanager
    def lasting_fault(self, shown_as):
        """Once all is well, run the block that starts a fault. Then `wait_until_shown`."""
        self.wait_until_well()
        started = time.monotonic()
        yield
        self.wait_until_shown(shown_as, started)

    def wait_until_shown(self, pattern, started):
        """Raise Objection unless an alarm matches the pattern within a minute of the fault's start."""

        def is_shown():
            alarms = self.alarms()
            self.shown_after_s = time.monotonic() - started
            if self.shown_after_s > _MUST_SHOW_WITHIN_S:
                raise Objection(f"nothing says {pattern!r} within a minute; the alarms are {alarms}")
            return any(re.search(pattern, alarm) for alarm in alarms)

        self.until(is_shown, "the fault to show")

    def linger(self, longest_s=0.5):
        """Sleep for a random time, so that a fault strikes at any point of the work."""
        time.sleep(self.random.uniform(0, longest_s))

    def audit(self, also_rejected=0):
        """Pause the traffic, and wait for the store and for what a user reads to equal the oracle."""
        client = self.client
        with self.traffic.paused():
            events = [sent.event for sent in self.traffic.ledger]
            itemsets = oracle.itemsets(oracle.baskets(events, *window_of(events)), 1, MAX_LENGTH)
            totals = {"accepted": len(events), "skipped": 0, "rejected": self.traffic.malformed + also_rejected}
            rules = oracle.rules(itemsets, 0, 1)

            def is_right():
                counted = client.status()["events"]
                stored = {outcome: counted[outcome] for outcome in totals}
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
