"""What happens to the records on their way to becoming events."""

import signal
from datetime import UTC, datetime

from tests.chaos.arena import TAKEOVER_S

_RENAMED = 150  # records in each partition: enough for an alarm, and too few to stop the workers


def stop_decoder(arena):
    """Let the decoder fail, as one does whose schema registry is out of reach."""
    outage = arena.folder / "decoder-outage"
    with arena.lasting_fault(shown_as="(reader|decoder) of .* is failing|plugin_failing"):
        outage.touch()
    arena.linger(2 * TAKEOVER_S)
    outage.unlink()


def rename_field(arena):
    """For a stretch, the items come under a new name. It is read again with mended flags, through a crash."""
    traffic = arena.traffic
    new_name = f"items{len(arena.items_fields)}"
    with traffic.paused():
        arena.audit()
        since = datetime.now(UTC).isoformat()
        with arena.lasting_fault(shown_as="no_purchases"):
            missed = [
                sent for one in arena.topic_partitions() for sent in traffic.send_renamed(one, _RENAMED, new_name)
            ]
        _send_to_each_partition(arena)  # these will be read twice
        arena.audit(also_rejected=len(missed))

        ingesters = list(arena.workers)
        miner = arena.start_worker(role="mine")
        for ingester in ingesters:
            arena.dismiss(ingester)
        arena.wait_until_mining(miner)
        # While a stretch is read again, a snapshot's positions do not tell which events it has.
        with arena.witness.looking_away():
            arena.witness.judge(traffic.ledger)
            traffic.ledger += missed
            arena.items_fields.append(new_name)
            _read_again(arena, arena.random.choice([["--reread-since", since], ["--retry-rejected"]]))
            for _ in ingesters:
                arena.start_worker()
            _send_to_each_partition(arena)
            arena.until(lambda: arena.client.meta()["positions"] == traffic.ends(), "the rules to catch up")
        arena.audit()
    arena.dismiss(miner)


def _send_to_each_partition(arena):
    for partition in arena.topic_partitions():
        arena.traffic.ledger += arena.traffic.send_to(partition, 20)


def _read_again(arena, flags):
    arena.lay_wire(arena.random.choice(["before-commit", "after-commit"]), signal.SIGKILL)
    crashing = arena.launch(*flags, "--until-end", role="ingest")
    assert crashing.wait() == -signal.SIGKILL, crashing.log
    (arena.folder / f"tripped-{crashing.process.pid}").unlink()
    arena.ingest_once(*flags)
