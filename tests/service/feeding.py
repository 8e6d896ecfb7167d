"""A topic in memory, read into a real store by real writers, on a clock that only the test moves."""

import msgspec
import numpy as np

from streamfim.chunks import read_chunks
from streamfim.config.fields import Fields
from streamfim.config.options import build
from streamfim.config.settings import ServiceSettings
from streamfim.core.events import Records
from streamfim.formats.state import Cursor, Origin, RejectionStreak
from streamfim.ingest.id_stops import OldestRecords
from streamfim.ingest.writer import Writer
from streamfim.query.freshness.purchases import ended_rejections, ended_stretches, stopped_purchases
from streamfim.query.freshness.records import StreamRecords, read_progress
from streamfim.runtime.clock import Clock
from streamfim.runtime.context import Context
from streamfim.runtime.metrics import Metrics
from streamfim.store.partition import Partition
from streamfim_plugins import json_decoder
from tests.service.running import DAY, stream_of

START = 1_700_000_000  # in Unix seconds


class StillClock(Clock):
    seconds = START

    def now_ms(self):
        return 1_000 * self.seconds


class MemoryTopic:
    """`records` has a dict by offset for each partition. `start` stands for a new worker, with a window of a week."""

    def __init__(self, store, partitions=1, **flags):
        self.stream = stream_of(store)
        self.clock = StillClock()
        self.records = [{} for _ in range(partitions)]
        self.ends = [0] * partitions
        generation = self.stream.open().generation
        self.partitions = [
            Partition(self.stream, generation, f"p{number}", Origin(f"orders[{number}]", "orders", "id"))
            for number in range(partitions)
        ]
        for partition in self.partitions:
            partition.create(Cursor(0, 0, RejectionStreak(0)))
        self.start(**flags)

    def start(self, **flags):
        fields = build(Fields, flags)
        self.context = Context(self.stream, build(ServiceSettings, flags), Metrics("default"), self.clock, fields)
        self.context.longest_window = 7 * DAY * 1_000
        self._decode = json_decoder.build(fields)
        self.writers = [Writer(partition, self.context) for partition in self.partitions]
        for writer in self.writers:
            writer.resume(lambda _: OldestRecords(0, fit_flags=True))
        return self

    def send(self, events, number=0, seconds=1):
        """Let time pass, add the events, and read them."""
        self.clock.seconds += seconds
        for event in events:
            self.records[number][self.ends[number]] = event and msgspec.json.encode(event)
            self.ends[number] += 1
        self.read()

    def read(self, step=10_000, batches=10_000):
        for writer, records, end in zip(self.writers, self.records, self.ends, strict=True):
            for _ in range(batches):
                start = writer.cursor.position
                if start == end:
                    break
                stop = min(start + step, end)
                offsets = [offset for offset in range(start, stop) if offset in records]
                times = np.full(len(offsets), START * 1_000)
                payloads = [records[offset] for offset in offsets]
                writer.commit(self._decode(Records(payloads, np.array(offsets, np.int64), times, stop)), end - stop)
        return self

    @property
    def cursor(self):
        return self.partitions[0].cursor()

    def stored(self):
        """Return the first partition's stored events, sorted, each as its items and its time in seconds."""
        partition = self.partitions[0]
        found = []
        for _, events in read_chunks(partition, [name for name in partition.state().chunks if name.events]):
            for index, time in enumerate(events.metadata.times.tolist()):
                items = events.rows.items[events.rows.starts[index] : events.rows.ends[index]]
                found.append(("+".join(events.names[item] for item in items), time // 1_000))
        return sorted(found)

    def reasons(self):
        return list(stopped_purchases(self._records()))

    def warnings(self):
        records = self._records()
        return [*ended_stretches(records), *ended_rejections(records)]

    def _records(self):
        manifest, partitions = read_progress(self.stream)
        return StreamRecords(self.clock.now_ms(), manifest, partitions, None, None, {})
