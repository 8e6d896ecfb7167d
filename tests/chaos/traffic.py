"""Events sent to a real topic all the time, and a ledger of those that must count."""

import random
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import msgspec

from tests.support.histories import order_history

CODECS = (None, "gzip", "snappy", "lz4", "zstd")
_ITEMS = [f"item-{number}" for number in range(12)]
_START = 1_700_000_000
_HISTORY = 2_400  # events a second apart: enough for chunks to expire from the first fault on
WRONG_YEAR = _START + 365 * 86_400
_WRONGLY_DATED = (_HISTORY + 10, _HISTORY + 300, _HISTORY + 900)  # the numbers of those events
_QUICK_TO_RECOVER = {"reconnect_backoff_max_ms": 500, "metrics_enabled": False}


class SentEvent(NamedTuple):
    """One line of the ledger."""

    partition: str  # its label, as a snapshot's positions have it
    offset: int  # -1 once Kafka has lost it, since every later snapshot must still count it
    event: dict


class Traffic(ExitStack):
    """A new topic with some history, and a thread that keeps sending to it."""

    def __init__(self, kafka, seed):
        super().__init__()
        self._kafka = kafka
        self._random = random.Random(seed)
        self.partitions = 4
        self.topic = kafka.create_topic(self.partitions)
        self.ledger = []  # a SentEvent for each event that must count
        self.malformed = 0
        self.by_codec = Counter()
        self._producers = {}
        self._event_count = 0
        self._untold = []  # the events of edited orders that are still to be sent
        self.failure = None
        self._lock = threading.RLock()
        self._done = threading.Event()

    def __enter__(self):
        self.callback(self._kafka.delete_topic, self.topic)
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

    def ends(self):
        """Return the offset after each partition's last event, by label."""
        return {sent.partition: sent.offset + 1 for sent in self.ledger}

    def close_producers(self):
        while self._producers:
            _, producer = self._producers.popitem()
            producer.close(timeout=5)

    def _run(self):
        try:
            while not self._done.wait(0.2):
                self.send(12)
        except Exception as error:
            self.failure = error

    def _event(self):
        """Make an event. Many have no id, so that counting them twice shows. The rest are lines, edits and cancels."""
        self._event_count += 1
        if self._event_count in _WRONGLY_DATED:
            return {"id": f"typo-{self._event_count}", "time": WRONG_YEAR, "items": _ITEMS[:1]}
        if self._random.random() < 0.3:
            return self._edit()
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

    def _edit(self):
        """Tell one event of an order's history of versions, deletes and cancels: out of order, and some twice."""
        while len(self._untold) < 50:
            order_id = f"edited-{self._event_count}-{len(self._untold)}"
            history = order_history(self._random, order_id, _START + self._event_count - 90, _ITEMS, longest_delay=90)
            self._untold += history + self._random.sample(history, 1)
        return self._untold.pop(self._random.randrange(len(self._untold)))

    def _produce(self, producer, count, partitions):
        events = [self._event() for _ in range(count)]
        return self._deliver(producer, events, events, partitions)

    def _deliver(self, producer, events, records, partitions):
        """Send the records, and return the ledger's lines for the events that they stand for."""
        futures = [
            producer.send(self.topic, msgspec.json.encode(record), partition=self._random.choice(partitions))
            for record in records
        ]
        receipts = [future.get(120) for future in futures]
        return [
            SentEvent(f"{self.topic}[{receipt.partition}]", receipt.offset, event)
            for receipt, event in zip(receipts, events, strict=True)
        ]

    def _send(self, codec, count):
        if codec not in self._producers:
            self._producers[codec] = self._kafka.producer(compression_type=codec, **_QUICK_TO_RECOVER).thing
        self.ledger += self._produce(self._producers[codec], count, range(self.partitions))
        self.by_codec[codec or "none"] += count
        if self._random.random() < 0.1:
            self._producers[codec].send(self.topic, b"{cut short").get(120)
            self.malformed += 1

    def send(self, count):
        with self._lock:
            self._send(self._random.choice(CODECS), count)

    def send_to(self, partition, count):
        """Send events to one partition, and return their lines for the caller to put into the ledger."""
        with self._lock, self._kafka.producer() as producer:
            return self._produce(producer, count, [partition.partition])

    def send_renamed(self, partition, count, items_field):
        """Do as `send_to` does, with purchases that have no id and whose items come under another name."""
        with self._lock, self._kafka.producer() as producer:
            time = _START + self._event_count
            events = [{"time": time, "items": self._random.sample(_ITEMS, 2)} for _ in range(count)]
            records = [{"time": time, items_field: event["items"]} for event in events]
            return self._deliver(producer, events, records, [partition.partition])

    def transact(self, *outcomes):
        """Send one transaction for each outcome, which is "commit" or "abort"."""
        with self._lock, self._kafka.producer(transactional_id=self.topic) as producer:
            producer.init_transactions()
            for outcome in outcomes:
                producer.begin_transaction()
                sent = self._produce(producer, 20, range(self.partitions))
                if outcome == "commit":
                    producer.commit_transaction()
                    self.ledger += sent
                else:
                    producer.abort_transaction()

    def add_partition(self):
        with self._lock, self._kafka.admin() as admin:
            admin.create_partitions({self.topic: self.partitions + 1})
            admin.wait_for_topics([self.topic])
            self.partitions += 1
            self.close_producers()  # they would not hear of it for minutes
