"""Putting the generated baskets into a store or a topic. Each event has an id, and a slide takes an hour."""

import msgspec
import numpy as np

from benchmarks.workloads import SLIDE, BasketGenerator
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
STEP_MS = 3_600_000 // SLIDE  # between two events


class Backfill:
    """Commits slides as an ingester would, without the time that sending them through Kafka takes."""

    def __init__(self, address: str, generator: BasketGenerator, segments: int = 0) -> None:
        stream = Stream(open_store(address, create=True), "default")
        partition = Partition(stream, stream.open().generation, "backfill", Origin("backfill"))
        partition.create(Cursor(0, 0, RejectionStreak(0)))
        self._writer = Writer(partition, Context(stream, ServiceSettings(), Metrics("default")))
        self._generator = generator
        self._segments = segments
        self._rng = np.random.default_rng(0)

    def add(self, baskets: int) -> None:
        """Store the next baskets, with one commit for each slide."""
        for _ in range(baskets // SLIDE):
            start = self._writer.cursor.position
            batch = Batch(self._next_events(start), start + SLIDE)
            is_committed = self._writer.commit(batch, 0)
            assert is_committed

    def _next_events(self, first_offset: int) -> Events:
        offsets = first_offset + np.arange(SLIDE)
        rows = Rows.from_lengths(*self._generator.numbered_slide())
        times = START_MS + STEP_MS * offsets
        ids = [f"order{offset}" for offset in offsets.tolist()]
        cancels = np.zeros(SLIDE, bool)
        return Events(self._generator.names.tolist(), rows, offsets, times, ids, self._next_segments(), cancels)

    def _next_segments(self) -> list[str]:
        if not self._segments:
            return [""] * SLIDE
        return [f"shop{number}" for number in self._rng.integers(self._segments, size=SLIDE)]


def json_events(generator: BasketGenerator, first: int, count: int) -> list[bytes]:
    """Encode the generator's next baskets as Kafka messages, whose ids and times count from `first`."""
    return [
        msgspec.json.encode({"id": f"order{number}", "time": START_MS + STEP_MS * number, "items": items})
        for number, items in enumerate(generator.baskets(count), first)
    ]
