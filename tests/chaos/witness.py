"""A reader that watches the snapshot all the time, and holds each one that it sees against the oracle."""

import threading
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import NamedTuple

import msgspec
import redis

from streamfim.formats.snapshot import View, table_of
from streamfim.store.keys import Keys
from streamfim.testing import oracle
from tests.chaos.traffic import WRONG_YEAR

WINDOW_S = 1_200
SLIDE_S = 60
MAX_LENGTH = 3
_KEYS = Keys("default")
_RULES = _KEYS.view("rules", View())
_ITEMS = _KEYS.view("items", View())


class Objection(AssertionError):
    """The workers broke a promise: a wrong count, a torn snapshot, a write without the lease, or a hidden fault."""


class Sighting(NamedTuple):
    """A snapshot that the witness saw, and the process that published it."""

    meta: dict
    pid: int
    itemsets: dict


def window_of(events):
    """Return the start and the end, in seconds, of the window that the newest rightly dated purchase is in."""
    times = [event["time"] for event in events if event.get("items") and event["time"] != WRONG_YEAR]
    end = (max(times, default=0) // SLIDE_S + 1) * SLIDE_S
    return end - WINDOW_S, end


def _rows(fields, kind):
    """Return all of a snapshot's "rules" or "itemsets"."""
    meta = msgspec.json.decode(fields["meta"])
    part_count = sum(name.startswith(f"table:{kind}:") for name in fields)
    parts = [fields[f"table:{kind}:{number}"] for number in range(part_count)]
    return list(table_of(meta, kind, parts).listing().json_records())


def _is_whole(fields, counts, scores):
    """Tell whether a snapshot's meta, rules, itemsets, rules by item and item scores all agree."""
    meta = msgspec.json.decode(fields["meta"])
    rules = _rows(fields, "rules")
    rules_by_item = Counter(item for rule in rules for item in rule["antecedent"])
    listed_by_item = {
        name.removeprefix("item:"): len(msgspec.json.decode(rows))
        for name, rows in fields.items()
        if name.startswith("item:")
    }
    item_counts = {itemset: count for itemset, count in counts.items() if len(itemset) == 1}
    scored_counts = {frozenset([item.decode()]): score for item, score in scores}
    return (
        len(rules) == meta["rules"]
        and len(counts) == meta["itemsets"]
        and all(rule["count"] == counts.get(frozenset(rule["antecedent"] + rule["consequent"])) for rule in rules)
        and all(rule["baskets"] == meta["baskets"] for rule in rules)
        and listed_by_item == rules_by_item
        and scored_counts == item_counts
    )


class Witness:
    """Reads the snapshot straight from Redis, on a thread, and leaves in `objection` whatever is wrong with it."""

    def __init__(self, topology):
        self._topology = topology
        self.latest = None
        self.objection = None
        self.judged = 0
        self.reads = 0
        self._unjudged = []
        self._seen_ids = set()
        self._tokens = set()
        self._former_tokens = set()
        self._lock = threading.Lock()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()

    @contextmanager
    def looking_away(self):
        with self._lock:
            yield

    @contextmanager
    def store_going_back(self):
        """Look away during a fail-over, which rightly brings back an earlier lease and its holder's snapshot."""
        with self.looking_away():
            yield
            self._tokens = set()
            self._former_tokens = set()

    def look(self):
        with self._lock:
            self._look()

    def _run(self):
        try:
            while not self._done.wait(0.03):
                with suppress(redis.RedisError):
                    self.look()
        except Exception as error:
            self.objection = error

    def _look(self):
        client = self._topology.shard_of(_RULES).primary.client
        lease, stored = client.pipeline().get(_KEYS.lease).hget(_RULES, "meta").execute()
        self.reads += 1
        if stored and msgspec.json.decode(stored)["id"] not in self._seen_ids:
            reading = client.pipeline().get(_KEYS.lease).hgetall(_RULES).zrange(_ITEMS, 0, -1, withscores=True)
            lease, fields, scores = reading.execute()
            if fields:
                self._see({name.decode(): value for name, value in fields.items()}, scores)
        token = lease and lease.split()[0]  # its deadline follows
        self._former_tokens |= self._tokens - {token}
        self._tokens.add(token)

    def _see(self, fields, scores):
        pid, token = fields.pop("author").split()
        if token in self._former_tokens:
            raise Objection(f"the worker {pid.decode()} published after its lease had passed on")
        self._tokens.add(token)
        meta = msgspec.json.decode(fields["meta"])
        counts = {frozenset(row["items"]): row["count"] for row in _rows(fields, "itemsets")}
        if not _is_whole(fields, counts, scores):
            raise Objection(f"the snapshot {meta['id']} is not whole")
        self._seen_ids.add(meta["id"])
        self.latest = Sighting(meta, int(pid), counts)
        self._unjudged.append(self.latest)

    def judge(self, ledger):
        """Raise Objection unless every snapshot seen so far equals the oracle's.

        Each snapshot says how far it has read, so it has one right answer even in the midst of a fault.
        """
        while self._unjudged:
            meta, _, itemsets = self._unjudged.pop()
            events = [sent.event for sent in ledger if sent.offset < meta["positions"].get(sent.partition, 0)]
            start, end = window_of(events)
            if events and datetime.fromisoformat(meta["end"]).timestamp() != end:
                raise Objection(f"the snapshot {meta['id']} ends at {meta['end']}, and not at {end}")
            baskets = oracle.baskets(events, start, end)
            if meta["baskets"] != len(baskets) or itemsets != oracle.itemsets(baskets, 1, MAX_LENGTH):
                raise Objection(f"a snapshot counts {meta['baskets']} baskets, and the oracle {len(baskets)}: {meta}")
            self.judged += 1
