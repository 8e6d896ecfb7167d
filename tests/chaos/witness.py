"""A reader that watches the snapshot all the time, and holds each one that it sees against the oracle."""

import threading
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import NamedTuple

import msgspec
import redis

from streamfim.formats.snapshot import View
from streamfim.store.keys import Keys
from streamfim.testing import oracle

WINDOW_S = 1_200
SLIDE_S = 60
MAX_LENGTH = 3
_KEYS = Keys("default")
_RULES = _KEYS.view("rules", View())
_ITEMS = _KEYS.view("items", View())


class Objection(AssertionError):
    """The promise was broken."""


class Sighting(NamedTuple):
    meta: dict
    pid: int
    itemsets: dict


def window_of(events):
    end = (max((event["time"] for event in events), default=0) // SLIDE_S + 1) * SLIDE_S
    return end - WINDOW_S, end


class Witness:
    def __init__(self, topology):
        self._topology = topology
        self.latest = None
        self.objection = None
        self.judged = 0
        self.reads = 0
        self._unjudged = []
        self._ids = set()
        self._tokens = set()
        self._deposed = set()
        self._turn = threading.Lock()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()

    @contextmanager
    def store_going_back(self):
        """A fail-over rightly brings back an earlier lease, with the snapshot of its holder."""
        with self._turn:
            yield
            self._tokens = set()
            self._deposed = set()

    def _run(self):
        try:
            while not self._done.wait(0.03):
                with self._turn, suppress(redis.RedisError):
                    self._look()
        except Exception as error:
            self.objection = error

    def _look(self):
        client = self._topology.shard_of(_RULES).primary.client
        token, stored = client.pipeline().get(_KEYS.lease).hget(_RULES, "meta").execute()
        self.reads += 1
        if stored and msgspec.json.decode(stored)["id"] not in self._ids:
            reading = client.pipeline().get(_KEYS.lease).hgetall(_RULES).zrange(_ITEMS, 0, -1, withscores=True)
            token, fields, scores = reading.execute()
            if fields:
                self._see({name.decode(): value for name, value in fields.items()}, scores)
        self._deposed |= self._tokens - {token}
        self._tokens.add(token)

    def _see(self, fields, scores):
        pid, token = fields.pop("author").split()
        if token in self._deposed:
            raise Objection(f"the worker {pid.decode()} published after its lease had passed on")
        self._tokens.add(token)
        fields = {name: msgspec.json.decode(value) for name, value in fields.items()}
        meta = fields["meta"]
        rules, itemsets = (
            [row for name, page in fields.items() if name.startswith(f"{kind}:") for row in page]
            for kind in ("rules", "itemsets")
        )
        counts = {frozenset(row["items"]): row["count"] for row in itemsets}
        by_item = Counter(item for rule in rules for item in rule["antecedent"])
        if (
            (len(rules), len(counts)) != (meta["rules"], meta["itemsets"])
            or any(rule["count"] != counts.get(frozenset(rule["antecedent"] + rule["consequent"])) for rule in rules)
            or any(rule["baskets"] != meta["baskets"] for rule in rules)
            or {name[5:]: len(its) for name, its in fields.items() if name.startswith("item:")} != by_item
            or {frozenset([item.decode()]): n for item, n in scores} != {k: n for k, n in counts.items() if len(k) == 1}
        ):
            raise Objection(f"the snapshot {meta['id']} is not whole")
        self._ids.add(meta["id"])
        self.latest = Sighting(meta, int(pid), counts)
        self._unjudged.append(self.latest)

    def judge(self, ledger):
        """Each snapshot says how far it has read, so it has one right answer even in the midst of a fault."""
        while self._unjudged:
            meta, _, itemsets = self._unjudged.pop()
            events = [event for label, offset, event in ledger if offset < meta["positions"].get(label, 0)]
            start, end = window_of(events)
            if events and datetime.fromisoformat(meta["end"]).timestamp() != end:
                raise Objection(f"the snapshot {meta['id']} ends at {meta['end']}, and not at {end}")
            baskets = oracle.baskets(events, start, end)
            if meta["baskets"] != len(baskets) or itemsets != oracle.itemsets(baskets, 1, MAX_LENGTH):
                raise Objection(f"a snapshot counts {meta['baskets']} baskets, and the oracle {len(baskets)}: {meta}")
            self.judged += 1
