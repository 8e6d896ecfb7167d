"""Putting the generated stream into a store or a topic. Events have ids, and a slide takes an hour."""

import msgspec
import numpy as np

from benchmarks.workloads import SLIDE
from streamfim.config.settings import ServiceSettings
from streamfim.core.events import Batch, Events
from streamfim.core.rows import Rows
from streamfim.formats.state import Cursor, Origin, RejectionStreak
from streamfim.ingest.writer import Writer
from streamfim.runtime.context import Context
from streamfim.runtime.metrics import Metrics
from streamfim.store import open_store
from streamfim.store.partition import Partition
from streamfim.store.stream import Stream

START_MS = 1_600_002_000_000
STEP_MS = 3_600_000 // SLIDE


class Backfill:
    """Commits slides as an ingester would, without the time that sending them through Kafka takes."""

    def __init__(self, address, source, segments=0):
        stream = Stream(open_store(address, create=True), "default")
        partition = Partition(stream, stream.open().generation, "backfill", Origin("backfill"))
        partition.create(Cursor(0, 0, RejectionStreak(0)))
        self._writer = Writer(partition, Context(stream, ServiceSettings(), Metrics("default")))
        self._source = source
        self._segments = segments
        self._chance = np.random.default_rng(0)

    def add(self, baskets):
        for _ in range(baskets // SLIDE):
            offsets = self._writer.cursor.position + np.arange(SLIDE)
            rows = Rows.from_lengths(*self._source.numbers())
            times = START_MS + STEP_MS * offsets
            ids = [f"order{offset}" for offset in offsets.tolist()]
            segments = (
                [f"shop{n}" for n in self._chance.integers(self._segments, size=SLIDE)]
                if self._segments
                else [""] * SLIDE
            )
            events = Events(self._source.names.tolist(), rows, offsets, times, ids, segments, np.zeros(SLIDE, bool))
            assert self._writer.commit(Batch(events, int(offsets[-1]) + 1), 0)


def payloads(source, first, count):
    return [
        msgspec.json.encode({"id": f"order{number}", "time": START_MS + STEP_MS * number, "items": items})
        for number, items in enumerate(source.baskets(count), first)
    ]


def state_bytes(server):
    """What Redis has allocated for the partitions, and for everything."""
    sizes = {key: server.client.memory_usage(key, samples=0) for key in server.client.scan_iter()}
    return sum(size for key, size in sizes.items() if key.startswith(b"streamfim:{default:")), sum(sizes.values())
