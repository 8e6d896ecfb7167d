"""Which faults there are, how often each strikes, and the round that a seed stands for."""

import random
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from tests.chaos.faults import brokers, inputs, shards, stores, truncation, workers
from tests.support.topologies import BehindSentinel, Cluster, Single

_TOPOLOGIES = (Single, BehindSentinel, Cluster)
KAFKA_CLIENTS = ("kafka-python", "confluent")
_REPLICATED = (BehindSentinel, Cluster)


class Kind(NamedTuple):
    """One row of the report."""

    fault: Callable
    description: str
    per_round: float  # on average; the faults that take long are rare
    topologies: tuple = _TOPOLOGIES
    needs_shards: bool = False


KINDS = [
    Kind(workers.kill_worker, "SIGKILL of any worker", 1),
    Kind(workers.kill_miner, "SIGKILL of the miner", 1),
    Kind(workers.kill_at_commit, "SIGKILL just before or after a commit", 1),
    Kind(workers.kill_while_mining, "SIGKILL just before publishing, merging or expiring", 1),
    Kind(workers.freeze_worker, "SIGSTOP for longer than `--takeover`, at any moment", 1),
    Kind(workers.freeze_ingester, "the same, just before a commit", 1),
    Kind(workers.freeze_miner, "the same, just before publishing", 1),
    Kind(workers.join_and_leave, "a worker joins and one leaves", 1),
    Kind(workers.kill_all_ingesters, "every ingester is dead, and a miner lives", 0.3),
    Kind(brokers.add_partition, "a partition is added", 1),
    Kind(brokers.abort_transactions, "aborted transactions", 1),
    Kind(brokers.change_leader, "a partition gets another leader", 3),
    Kind(brokers.change_coordinator, "the group gets another coordinator", 1),
    Kind(brokers.restart_leader, "a leader is killed or stopped, and restarts", 0.4),
    Kind(brokers.restart_coordinator, "the same, for the group's coordinator", 0.4),
    Kind(brokers.break_route_briefly, "a broker is cut off from the workers for up to 4 seconds", 2),
    Kind(brokers.refuse_route, "the route to a leader refuses connections", 0.3),
    Kind(brokers.black_hole_route, "the route to a leader swallows all traffic", 0.3),
    Kind(truncation.lose_log_tail, "a broker loses the tail of its log", 0.25),
    Kind(truncation.elect_unclean_leader, "an unclean election loses records", 0.25),
    Kind(inputs.stop_decoder, "the decoder has an outage", 1),
    Kind(inputs.rename_field, "a field is renamed, and the stretch is read again", 0.3),
    Kind(stores.restart_redis, "Redis restarts", 1),
    Kind(stores.stop_redis, "Redis stays down", 1),
    Kind(stores.fill_redis, "Redis is at `maxmemory`", 1),
    Kind(stores.fill_evicting_redis, "the same, under `volatile-lru`", 1),
    Kind(stores.lose_everything, "Redis loses everything", 1, (Single,)),
    Kind(stores.lose_reply, "a commit's reply is lost", 3, (Single,)),
    Kind(stores.fail_over_busy, "a fail-over loses commits; in a cluster, on one shard", 2, _REPLICATED),
    Kind(stores.fail_over_quiet, "the same, with no new events", 2, _REPLICATED),
    Kind(stores.reset, "`reset` while workers run", 1),
    Kind(shards.replace_dask_worker, "SIGKILL of a Dask worker, which is replaced", 4, needs_shards=True),
    Kind(shards.lose_dask_worker, "the same, and the others take over until one joins", 4, needs_shards=True),
    Kind(shards.freeze_dask_worker, "SIGSTOP of a Dask worker", 4, needs_shards=True),
    Kind(shards.restart_scheduler, "SIGKILL of Dask's scheduler and its workers", 2, needs_shards=True),
    Kind(shards.freeze_scheduler, "SIGSTOP of Dask's scheduler", 2, needs_shards=True),
]
# The first take away the only copy of what the second have made Kafka lose, and the oracle would still count it.
_EMPTYING_THE_STORE = (stores.reset, stores.lose_everything)
_TRUNCATING = (truncation.lose_log_tail, truncation.elect_unclean_leader)


class Plan(NamedTuple):
    """One round. The seed also fixes the events, but not the processes' timing."""

    seed: int
    topology: type
    faults: list[Callable]
    plugins: tuple = ()
    shards: int = 0  # Dask's workers; with none the miner holds the window
    kafka_client: str = KAFKA_CLIENTS[0]


def plan(seed, shard_count=0):
    """Choose a topology, a Kafka client, the faults and their order."""
    rng = random.Random(seed)
    topology = _TOPOLOGIES[seed % len(_TOPOLOGIES)]
    possible = [kind for kind in KINDS if topology in kind.topologies and (shard_count or not kind.needs_shards)]
    chosen = [kind.fault for kind in possible for _ in range(int(kind.per_round + rng.random()))]
    faults = [fault for fault in chosen if fault not in _TRUNCATING]
    rng.shuffle(faults)
    last_emptying = max(index for index, fault in enumerate(faults) if fault in _EMPTYING_THE_STORE)
    for fault in chosen:
        if fault in _TRUNCATING:
            faults.insert(rng.randint(last_emptying + 1, len(faults)), fault)
    return Plan(seed, topology, faults, shards=shard_count, kafka_client=KAFKA_CLIENTS[seed // 2 % 2])


def plans(first_seed, wanted, shard_count=0):
    """Yield the rounds from a seed on, until they have at least `wanted` faults."""
    seeds = count(first_seed)
    while wanted > 0:
        chosen = plan(next(seeds), shard_count)
        wanted -= len(chosen.faults)
        yield chosen
