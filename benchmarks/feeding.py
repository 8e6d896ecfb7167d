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

    def __init__(self, address: str, generator: BasketGenerator, segments: int = 0, customers: int = 0) -> None:
        self.stream = Stream(open_store(address, create=True), "default")
        self.partition = Partition(self.stream, self.stream.open().generation, "backfill", Origin("backfill"))
        self.partition.create(Cursor(0, 0, RejectionStreak(0)))
        self._writer = Writer(self.partition, Context(self.stream, ServiceSettings(), Metrics("default")))
        self._generator = generator
        self._segments = segments
        self._customers = customers
        self._rng = np.random.default_rng(0)
        self._unsent = Rows.from_lists([])  # the rest of the generator's last slide

    @property
    def position(self) -> int:
        """The number of baskets that have been stored."""
        return self._writer.cursor.position

    def is_published(self) -> bool:
        """Tell whether the miner has reported that its snapshots cover all the stored baskets."""
        report = self.stream.report()
        return bool(report) and report.positions["backfill"][1] == self.position

    def add(self, baskets: int, slides_a_commit: int = 1) -> None:
        """Store the next baskets, with a commit for every so many slides, or part of them."""
        end = self.position + baskets
        while self.position < end:
            events = self._next_events(end - self.position, slides_a_commit)
            is_committed = self._writer.commit(Batch(events, self.position + len(events.offsets)), 0)
            assert is_committed

    def _next_events(self, at_most: int, slides: int) -> Events:
        if not self._unsent.size:
            self._unsent = Rows.join(Rows.from_lengths(*self._generator.numbered_slide()) for _ in range(slides))
        rows = self._unsent.take(slice(at_most))
        self._unsent = self._unsent.take(slice(at_most, None))
        offsets = self.position + np.arange(rows.size)
        times = START_MS + STEP_MS * offsets
        ids = [f"order{offset}" for offset in offsets.tolist()]
        segments = self._next_segments(rows.size)
        cancels = np.zeros(rows.size, bool)
        customers = list(map(str, self._rng.integers(self._customers, size=rows.size))) if self._customers else None
        names = self._generator.names.tolist()
        return Events(names, rows, offsets, times, ids, segments, cancels, customers=customers)

    def _next_segments(self, size: int) -> list[str]:
        if not self._segments:
            return [""] * size
        return [f"shop{number}" for number in self._rng.integers(self._segments, size=size)]


def json_events(generator: BasketGenerator, first: int, count: int) -> list[bytes]:
    """Encode the generator's next baskets as Kafka messages, whose ids and times count from `first`."""
    return [
        msgspec.json.encode({"id": f"order{number}", "time": START_MS + STEP_MS * number, "items": items})
        for number, items in enumerate(generator.baskets(count), first)
    ]
