"""What happens to the topic, to the brokers, and to the routes from the workers to them."""

import signal

from tests.chaos.arena import TAKEOVER_S
from tests.support.kafka_cluster import GROUPS

_UNREADABLE = "reader of .* is failing|kafka_failing"


def add_partition(arena):
    arena.traffic.add_partition()
    arena.until(lambda: len(arena.partitions()) == arena.traffic.partitions, "the new partition")


def abort_transactions(arena):
    arena.traffic.transact("abort", "commit", "abort")
    arena.audit()  # the partitions end in aborted records and a marker


def change_leader(arena):
    arena.linger()
    _move_leader(arena, arena.any_partition())


def change_coordinator(arena):
    arena.linger()
    _move_leader(arena, GROUPS)


def _move_leader(arena, partition):
    """Hand a partition to another broker: by an election, or by a reassignment that takes it off the old leader."""
    kafka = arena.kafka
    old = kafka.leader(partition)
    others = arena.random.sample([broker for broker in kafka.brokers if broker is not old], 2)
    if arena.random.random() < 0.5:
        kafka.assign(partition, others)
    kafka.assign(partition, [*others, old])


def restart_leader(arena):
    _restart(arena, arena.any_partition())


def restart_coordinator(arena):
    _restart(arena, GROUPS)


def _restart(arena, partition):
    """Stop a partition's leader, and bring it back to lead once new events have been counted without it."""
    kafka = arena.kafka
    broker = kafka.leader(partition)
    others = [other for other in kafka.brokers if other is not broker]
    arena.linger()
    broker.stop(arena.random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
    kafka.wait_in_sync(partition, others)
    arena.wait_for_traffic()
    arena.wait_for_progress()
    broker.start()
    kafka.assign(partition, [broker, *others])
    arena.wait_for_replicas()


def refuse_route(arena):
    proxy = arena.kafka.leader(arena.any_partition()).proxy
    with arena.lasting_fault(shown_as=_UNREADABLE):
        proxy.refuse()
    proxy.restore()


def black_hole_route(arena):
    proxy = arena.kafka.leader(arena.any_partition()).proxy
    with arena.lasting_fault(shown_as=_UNREADABLE):
        proxy.black_hole()
    proxy.restore()


def break_route_briefly(arena):
    """Cut any broker off for up to two sessions of the consumer group."""
    proxy = arena.random.choice(arena.kafka.brokers).proxy
    arena.random.choice([proxy.refuse, proxy.black_hole])()
    arena.linger(2 * TAKEOVER_S)
    proxy.restore()
