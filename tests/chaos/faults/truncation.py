"""Kafka loses records that the workers have read, and gives their offsets to new ones.

Every worker must stop with its message. After one run with --accept-gap, the lost events and the new ones all count.
The traffic waits meanwhile, so that the harness knows just which records are lost.
"""

import os
import signal
import time

from tests.chaos.witness import SLIDE_S, WINDOW_S, Objection

_DOOMED = 20  # records


def lose_log_tail(arena):
    """The only replica crashes before its last records are on disk. The log grows back before a worker sees it."""
    kafka = arena.kafka
    partition = arena.any_partition()
    broker = kafka.leader(partition)
    kafka.assign(partition, [broker])
    arena.wait_until_well()
    with arena.traffic.paused():
        arena.traffic.close_producers()
        (segment,) = (broker.data / f"{partition.topic}-{partition.partition}").glob("*.log")
        kept_bytes = segment.stat().st_size
        lost = _have_read(arena, partition)
        broker.stop(signal.SIGKILL)
        os.truncate(segment, kept_bytes)
        broker.proxy.refuse()
        broker.start()
        kafka.assign(partition, [broker])
        new = arena.traffic.send_to(partition, 2 * _DOOMED)
        broker.proxy.restore()
        _accept_gap(arena, lost, new)
    _recover(arena, partition)


def elect_unclean_leader(arena):
    """The leader dies while its follower is behind, and the follower takes over. The workers watch it happen."""
    kafka = arena.kafka
    partition = arena.any_partition()
    leader, follower = arena.random.sample(kafka.brokers, 2)
    kafka.assign(partition, [leader, follower])
    arena.wait_until_well()
    with arena.traffic.paused():
        arena.traffic.close_producers()
        follower.stop()
        kafka.wait_in_sync(partition, [leader])
        lost = _have_read(arena, partition)
        leader.stop(signal.SIGKILL)
        follower.start()
        kafka.elect_unclean(partition, follower)
        new = arena.traffic.send_to(partition, arena.random.choice([_DOOMED // 2, _DOOMED, 2 * _DOOMED]))
        _accept_gap(arena, lost, new)
        leader.start()
    _recover(arena, partition)


def _have_read(arena, partition):
    """Send the records that are to be lost, and return their lines once they are counted."""
    doomed = arena.traffic.send_to(partition, _DOOMED)
    arena.traffic.ledger += doomed
    arena.audit()
    return doomed


def _accept_gap(arena, lost, new):
    """See the workers stop and the status say why, and then do what their message says."""
    assert new[0].offset == lost[0].offset, "Kafka was to use the lost records' offsets again"
    started = time.monotonic()
    stopping = list(arena.workers)
    arena.workers.clear()
    message = f"Kafka has lost the records from offset {lost[0].offset} on"

    def have_stopped():
        (stored,) = (stored for stored in arena.partitions() if stored.origin.label == lost[0].partition)
        if stored.cursor().position != lost[-1].offset + 1:
            raise Objection("the workers have read on past lost records")
        return not any(worker.is_running for worker in stopping)

    arena.until(have_stopped, "the workers to stop")
    for worker in stopping:
        if worker.wait() != 1 or message not in worker.log:
            raise Objection(f"a worker stopped without saying {message!r}: {worker.log[-1500:]}")
    arena.wait_until_shown(message, started)

    # No miner runs until the gap is passed, so each snapshot is of either the old offsets or the new ones.
    ledger = arena.traffic.ledger
    arena.witness.look()
    arena.witness.judge(ledger)
    ledger[-len(lost) :] = [sent._replace(offset=-1) for sent in lost] + new
    arena.ingest_once("--accept-gap")
    for _ in stopping:
        arena.start_worker()


def _recover(arena, partition):
    """Check the counts while the gap is in the window. Then move the window past it, so that the status is fresh."""
    arena.audit()
    arena.traffic.send(WINDOW_S + 2 * SLIDE_S)  # the events are a second apart
    arena.kafka.assign(partition, arena.kafka.brokers)
    arena.wait_for_replicas()
