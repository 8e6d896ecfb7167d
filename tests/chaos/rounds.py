"""A round: faults one after another on one stream, and then the comparison with the oracle."""

import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.chaos import faults
from tests.chaos.arena import Arena
from tests.support.topologies import BehindSentinel, Cluster, Single

FAULTS_BY_TOPOLOGY = {
    Single: [*faults.ON_ANY_TOPOLOGY, *faults.ON_SINGLE_REDIS, faults.lose_reply],
    BehindSentinel: faults.ON_ANY_TOPOLOGY + 2 * faults.ON_REPLICATED_REDIS,
    Cluster: faults.ON_ANY_TOPOLOGY + 2 * faults.ON_REPLICATED_REDIS,
}


@dataclass
class Figures:
    """What the rounds so far have measured."""

    recoveries: dict = field(default_factory=lambda: defaultdict(list))  # seconds, by fault
    counts: Counter = field(default_factory=Counter)
    codecs: Counter = field(default_factory=Counter)  # events, by compression codec

    @property
    def fault_count(self):
        return sum(map(len, self.recoveries.values()))


def plan(seed):
    """Choose a topology and the order of its faults. The seed also fixes the events, but not the processes' timing."""
    topology = list(FAULTS_BY_TOPOLOGY)[seed % len(FAULTS_BY_TOPOLOGY)]
    possible = FAULTS_BY_TOPOLOGY[topology]
    return topology, random.Random(seed).sample(possible, len(possible))


def play(folder, broker, topology, round_faults, seed, plugins=(), figures=None, announce=lambda name: None):
    """Run one round, and return its figures. Raises Objection, or TimeoutError if the workers do not recover."""
    figures = figures or Figures()
    with Arena(folder, broker, topology, seed, plugins) as arena:
        for fault in round_faults:
            announce(fault.__name__)
            started = time.monotonic()
            fault(arena)
            arena.wait_for_progress()
            figures.recoveries[fault.__name__].append(time.monotonic() - started)
        arena.audit()
        ledger = arena.traffic.ledger
        figures.codecs += arena.traffic.by_codec
        figures.counts.update(
            {
                "events": len(ledger),
                "events without an id": sum("id" not in sent.event for sent in ledger),
                "events with a version": sum("version" in sent.event for sent in ledger),
                "reads of the snapshot": arena.witness.reads,
                "snapshots equal to the oracle's": arena.witness.judged,
            }
        )
    return figures
