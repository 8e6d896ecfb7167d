"""A round: faults one after another on one stream, and then the comparison with the oracle."""

import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.chaos import faults
from tests.chaos.arena import Arena
from tests.support.topologies import BehindSentinel, Cluster, Single

MENUS = {
    Single: [*faults.ANYWHERE, *faults.ALONE, faults.lose_reply],
    BehindSentinel: faults.ANYWHERE + 2 * faults.REPLICATED,
    Cluster: faults.ANYWHERE + 2 * faults.REPLICATED,
}


@dataclass
class Figures:
    recoveries: dict = field(default_factory=lambda: defaultdict(list))  # seconds, by fault
    counts: Counter = field(default_factory=Counter)
    codecs: Counter = field(default_factory=Counter)


def plan(seed):
    """The topology and the order of the faults. The seed also fixes the events, but not how processes interleave."""
    topology = list(MENUS)[seed % len(MENUS)]
    return topology, random.Random(seed).sample(MENUS[topology], len(MENUS[topology]))


def play(folder, broker, topology, its_faults, seed, plugins=(), figures=None, tell=lambda line: None):
    """Raises Objection, or TimeoutError if the workers do not recover."""
    figures = figures or Figures()
    with Arena(folder, broker, topology, seed, plugins) as arena:
        for fault in its_faults:
            tell(fault.__name__)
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
                "events without an id": sum("id" not in event for _, _, event in ledger),
                "reads of the snapshot": arena.witness.reads,
                "snapshots equal to the oracle's": arena.witness.judged,
            }
        )
    return figures
