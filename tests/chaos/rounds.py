"""A round: faults one after another on one stream, and then the comparison with the oracle."""

import time

from tests.chaos.arena import Arena
from tests.chaos.figures import EVENTS, JUDGED, Figures


def play(folder, kafka, plan, note=print):
    """Run one round, and return its figures. Raises Objection, or TimeoutError if the workers do not recover.

    `note` gets a line when each fault starts.
    """
    figures = Figures()
    with Arena(folder, kafka, plan.topology, plan.seed, plan.plugins, plan.shards, plan.kafka_client) as arena:
        for fault in plan.faults:
            note(fault.__name__)
            started = time.monotonic()
            arena.shown_after_s = None
            fault(arena)
            arena.wait_for_progress()
            figures.recoveries[fault].append(time.monotonic() - started)
            if arena.shown_after_s is not None:
                figures.shown_after[fault].append(arena.shown_after_s)
                arena.wait_until_well()
        note("the last audit")
        arena.wait_until_well()
        arena.audit()
        ledger = arena.traffic.ledger
        figures.codecs += arena.traffic.by_codec
        figures.counts.update(
            {
                "rounds": 1,
                EVENTS: len(ledger),
                "events without an id": sum("id" not in sent.event for sent in ledger),
                "events with a version": sum("version" in sent.event for sent in ledger),
                "reads of the snapshot": arena.witness.reads,
                JUDGED: arena.witness.judged,
            }
        )
    return figures
