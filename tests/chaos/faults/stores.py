"""What happens to Redis."""

import signal
import time

import msgspec

from tests.chaos.arena import TAKEOVER_S
from tests.chaos.witness import Objection
from tests.support.processes import run


def restart_redis(arena):
    shard = arena.random.choice(arena.redis.shards)
    if shard.replica:
        shard.wait_in_step()
    shard.primary.stop(arena.random.choice([signal.SIGKILL, signal.SIGTERM]))
    arena.linger(2)
    shard.primary.start()


def stop_redis(arena):
    shard, _ = _shard_with_a_partition(arena)
    if shard.replica:
        shard.wait_in_step()
    with arena.lasting_fault(shown_as="is failing"):
        shard.primary.stop(signal.SIGKILL)
    shard.primary.start()


def fill_redis(arena):
    _fill(arena, "noeviction", at_least_s=0)


def fill_evicting_redis(arena):
    """Keep Redis full for longer than a lease lasts, under the policy that managed servers have by default."""
    _fill(arena, "volatile-lru", at_least_s=TAKEOVER_S + 1)


def _fill(arena, policy, at_least_s):
    shard, _ = _shard_with_a_partition(arena)
    client = shard.primary.client

    def refusals():
        return client.info("errorstats").get("errorstat_OOM", {}).get("count", 0)

    before = refusals()
    with arena.lasting_fault(shown_as="is failing|store_failing"):
        client.config_set("maxmemory-policy", policy, "maxmemory", 1)
    time.sleep(at_least_s)
    arena.until(lambda: refusals() > before + 2, "writes to be refused")
    if client.info("stats")["evicted_keys"]:
        raise Objection(f"Redis has evicted a key under {policy}")
    client.config_set("maxmemory", 0)


def lose_reply(arena):
    """Let Redis carry out a commit whose reply never reaches the worker."""
    proxy = arena.redis.proxy
    before = proxy.lost_replies
    proxy.lose_reply_to(b'"accepted":')  # only a cursor has this
    arena.until(lambda: proxy.lost_replies > before, "a reply to be lost")


def reset(arena):
    arena.audit()  # before the evidence goes
    run("reset", "--store", arena.redis.url, "--yes")


def lose_everything(arena):
    arena.audit()
    arena.redis.shards[0].primary.client.flushall()


def fail_over_busy(arena):
    """Promote a replica that lacks commits, while events keep coming."""
    shard = _lose_commits(arena)
    with arena.witness.store_going_back():
        arena.redis.fail_over(shard)


def fail_over_quiet(arena):
    """Promote a replica that lacks commits, with no new event to make a worker notice."""
    shard = _lose_commits(arena)
    with arena.traffic.paused():
        arena.audit()
        with arena.witness.store_going_back():
            arena.redis.fail_over(shard)
        arena.audit()


def _shard_with_a_partition(arena):
    """Choose a partition, and return the Redis shard that holds it and its key."""
    partition = arena.random.choice(arena.until(arena.partitions, "the partitions"))
    key = arena.stream.keys.partition(partition.generation, partition.name)
    return arena.redis.shard_of(key), key


def _lose_commits(arena):
    """Return a shard whose replica has been made to lack commits that the primary has acknowledged."""
    shard, key = _shard_with_a_partition(arena)

    def position():
        return msgspec.json.decode(shard.primary.client.hget(key, "cursor"))["position"]

    shard.cut_replication()
    kept = position()
    arena.until(lambda: position() > kept, "a commit that the replica lacks")
    arena.linger()
    return shard
