"""Events sent to a real topic all the time, and a ledger of those that must count."""

import random
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import msgspec

CODECS = (None, "gzip", "snappy", "lz4", "zstd")
_ITEMS = [f"item-{number}" for number in range(12)]
_START = 1_700_000_000
_HISTORY = 2_400  # events a second apart: enough for chunks to expire from the first fault on


class SentEvent(NamedTuple):
    """One line of the ledger."""

    partition: str  # its label, as a snapshot's positions have it
    offset: int
    event: dict


class Traffic(ExitStack):
    """A new topic with some history, and a thread that keeps sending to it."""

    def __init__(self, broker, seed):
        super().__init__()
        self._broker = broker
        self._random = random.Random(seed)
        self.partitions = 4
        self.topic = broker.create_topic(self.partitions)
        self.ledger = []  # a SentEvent for each event that must count
        self.malformed = 0
        self.by_codec = Counter()
        self._producers = {}
        self._event_count = 0
        self.failure = None
        self._lock = threading.RLock()
        self._done = threading.Event()

    def __enter__(self):
        self.callback(self.close_producers)
        for codec in CODECS:
            self._send(codec, _HISTORY // len(CODECS))
        thread = threading.Thread(target=self._run, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(self._done.set)
        return self

    @contextmanager
    def paused(self):
        """Hold the traffic back. Nothing is in flight meanwhile, so the ledger is complete."""
        with self._lock:
            yield

    def close_producers(self):
        while self._producers:
            _, producer = self._producers.popitem()
            producer.close(timeout=5)

    def _run(self):
        try:
            while not self._done.wait(0.2):
                with self._lock:
                    self._send(self._random.choice(CODECS), 12)
        except Exception as error:
            self.failure = error

    def _event(self):
        """Make an event. Half have no id, so that counting them twice shows. The rest are order lines and cancels."""
        self._event_count += 1
        chance = self._random.random()
        late = self._random.choice([0, 0, 0, 30, 900, 5_000])
        event = {
            "time": _START + self._event_count - late,
            "items": self._random.sample(_ITEMS, self._random.randint(1, 4)),
        }
        if chance < 0.5:
            event["id"] = f"order-{self._event_count // 3 - self._random.randrange(5)}"
        if chance < 0.03:
            return {"id": event["id"], "time": event["time"], "cancel": True}
        return event

    def _produce(self, producer, count):
        events = [self._event() for _ in range(count)]
        futures = [
            producer.send(self.topic, msgspec.json.encode(event), partition=self._random.randrange(self.partitions))
            for event in events
        ]
        receipts = [future.get(120) for future in futures]
        return [
            SentEvent(f"{self.topic}[{receipt.partition}]", receipt.offset, event)
            for receipt, event in zip(receipts, events, strict=True)
        ]

    def _send(self, codec, count):
        if codec not in self._producers:
            self._producers[codec] = self._broker.producer(compression_type=codec).thing
        self.ledger += self._produce(self._producers[codec], count)
        self.by_codec[codec or "none"] += count
        if self._random.random() < 0.1:
            self._producers[codec].send(self.topic, b"{cut short").get(120)
            self.malformed += 1

    def transact(self, *outcomes):
        """Send one transaction for each outcome, which is "commit" or "abort"."""
        with self._lock, self._broker.producer(transactional_id=self.topic) as producer:
            producer.init_transactions()
            for outcome in outcomes:
                producer.begin_transaction()
                sent = self._produce(producer, 20)
                if outcome == "commit":
                    producer.commit_transaction()
                    self.ledger += sent
                else:
                    producer.abort_transaction()

    def add_partition(self):
        with self._lock, self._broker.admin() as admin:
            admin.create_partitions({self.topic: self.partitions + 1})
            admin.wait_for_topics([self.topic])
            self.partitions += 1
            self.close_producers()  # they would not hear of it for minutes
