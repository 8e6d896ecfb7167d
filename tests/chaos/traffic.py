"""Events sent to a real topic all the time, and a ledger of those that must count."""

import random
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager

import msgspec

CODECS = (None, "gzip", "snappy", "lz4", "zstd")
_ITEMS = [f"item-{number}" for number in range(12)]
_START = 1_700_000_000
_HISTORY = 2_400  # events a second apart: enough for chunks to expire from the first fault on


class Traffic(ExitStack):
    def __init__(self, broker, seed):
        super().__init__()
        self._broker = broker
        self._random = random.Random(seed)
        self.partitions = 4
        self.topic = broker.create_topic(self.partitions)
        self.ledger = []  # the partition's label, the offset and the event
        self.malformed = 0
        self.by_codec = Counter()
        self._producers = {}
        self._made = 0
        self.failure = None
        self._turn = threading.RLock()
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
        """Nothing is in flight meanwhile, so the ledger is complete."""
        with self._turn:
            yield

    def close_producers(self):
        while self._producers:
            self._producers.popitem()[1].close(timeout=5)

    def _run(self):
        try:
            while not self._done.wait(0.2):
                with self._turn:
                    self._send(self._random.choice(CODECS), 12)
        except Exception as error:
            self.failure = error

    def _event(self):
        """Half have no id, so nothing hides it if they count twice. The rest are orders in parts, and cancels."""
        self._made += 1
        dice = self._random.random()
        late = self._random.choice([0, 0, 0, 30, 900, 5_000])
        event = {"time": _START + self._made - late, "items": self._random.sample(_ITEMS, self._random.randint(1, 4))}
        if dice < 0.5:
            event["id"] = f"order-{self._made // 3 - self._random.randrange(5)}"
        return {"id": event["id"], "time": event["time"], "cancel": True} if dice < 0.03 else event

    def _produce(self, producer, count):
        events = [self._event() for _ in range(count)]
        sent = [
            producer.send(self.topic, msgspec.json.encode(event), partition=self._random.randrange(self.partitions))
            for event in events
        ]
        places = [record.get(120) for record in sent]
        return [(f"{self.topic}[{at.partition}]", at.offset, event) for at, event in zip(places, events, strict=True)]

    def _send(self, codec, count):
        if codec not in self._producers:
            self._producers[codec] = self._broker.producer(compression_type=codec).thing
        self.ledger += self._produce(self._producers[codec], count)
        self.by_codec[codec or "none"] += count
        if self._random.random() < 0.1:
            self._producers[codec].send(self.topic, b"{cut short").get(120)
            self.malformed += 1

    def transact(self, *outcomes):
        """One transaction for each of "commit" and "abort"."""
        with self._turn, self._broker.producer(transactional_id=self.topic) as producer:
            producer.init_transactions()
            for outcome in outcomes:
                producer.begin_transaction()
                sent = self._produce(producer, 20)
                getattr(producer, f"{outcome}_transaction")()
                self.ledger += sent if outcome == "commit" else []

    def add_partition(self):
        with self._turn, self._broker.admin() as admin:
            admin.create_partitions({self.topic: self.partitions + 1})
            admin.wait_for_topics([self.topic])
            self.partitions += 1
            self.close_producers()  # they would not hear of it for minutes
