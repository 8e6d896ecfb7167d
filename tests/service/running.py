"""Workers inside the test's own process, which start much sooner than the command does."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import streamfim
from streamfim.config.settings import KafkaSettings
from streamfim.core.errors import UnavailableError
from streamfim.kafka.topic import Topic
from streamfim.runtime.clock import Clock
from streamfim.store import open_store
from streamfim.store.partition import partitions_of
from streamfim.store.stream import Stream
from streamfim.worker.lifecycle import Worker
from tests.support.servers import HOST, wait_until

DAY = 86_400
TEST_SETTINGS = {"min_count": 1, "prune": "none", "min_confidence": 0, "every": "100ms", "takeover": "3s"}


class SkippingClock(Clock):
    """The machine's clocks, ahead by all the time that a test has skipped."""

    def __init__(self):
        self._skipped_s = 0

    def skip(self, seconds):
        self._skipped_s += seconds

    def now_ms(self):
        return super().now_ms() + round(1000 * self._skipped_s)

    def monotonic(self):
        return super().monotonic() + self._skipped_s


def new_worker(store, *sources, time_source=None, **settings):
    """Build a worker that mines, and ingests if it has sources. `time_source` is its Clock."""
    addresses = {"store": str(store), "source": list(map(str, sources)), "listen": f"{HOST}:0"}
    roles = {"role": "ingest,mine" if sources else "mine"}
    return Worker(TEST_SETTINGS | addresses | roles | settings, time_source)


def to_end(store, *sources, **settings):
    """Run with --until-end, and return a client."""
    with patch("streamfim.worker.lifecycle.serving", lambda *_: nullcontext()):  # it takes longer than most runs
        new_worker(store, *sources, until_end=True, **settings).run()
    return streamfim.Client(store)


class Running:
    """A worker on a thread, with a client for its store."""

    def __init__(self, worker, job, client):
        self.worker = worker
        self.job = job
        self.client = client

    def until(self, condition):
        """Wait for a condition, and fail at once if the worker ends."""

        def checked():
            assert not self.job.done(), f"the worker has ended with {self.job.exception()!r}"
            return condition()

        return wait_until(checked, 120, ignoring=(LookupError, UnavailableError))

    def until_counts(self, counts):
        self.until(lambda: self.client.item_counts() == counts)

    def until_checked(self):
        """Wait until the miner has made one whole round that began after this call."""
        for _ in range(2):
            last = self.until(lambda: self.client.status()["checked"])
            self.until(lambda last=last: self.client.status()["checked"] != last)

    def failure(self):
        """Wait for the worker to end, and return what it raised."""
        return self.job.exception(120)


@contextmanager
def running(store, *sources, **settings):
    """Run a worker for the length of a `with` block."""
    worker = new_worker(store, *sources, **settings)
    with ThreadPoolExecutor(1) as pool, streamfim.Client(store) as client:
        try:
            yield Running(worker, pool.submit(worker.run), client)
        finally:
            worker.stop()


def topic_at(address, kafka_client, options=()):
    return Topic.parse(address, KafkaSettings(kafka_client, tuple(dict(options).items())).options())


def stream_of(store):
    return Stream(open_store(store, create=True), "default")


def stored_partitions(store):
    stream = stream_of(store)
    manifest = stream.open()
    return partitions_of(stream, manifest.generation, manifest.partitions)


def jsonl(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def written(path, events):
    """Write the events as JSON lines, and return the path."""
    path.write_text(jsonl(events))
    return path


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def sales(item, count=1, **fields):
    """Return events of one item. They have no ids, so that counting an event twice shows."""
    return [{"items": [item], **fields}] * count
