"""The faults. Each returns once it is known to have struck, and leaves the recovery to the workers."""

import signal
import time

import msgspec

from tests.chaos.arena import TAKEOVER_S
from tests.chaos.witness import Objection
from tests.support.processes import run


def kill_worker(arena):
    arena.linger()
    arena.replace(arena.random.choice(arena.workers))


def kill_miner(arena):
    arena.linger()
    arena.replace(arena.until(lambda: arena.worker(arena.witness.latest.pid), "a miner"))


def kill_at_commit(arena):
    arena.trip(arena.random.choice(["before-commit", "after-commit"]), signal.SIGKILL)


def kill_while_mining(arena):
    arena.trip(arena.random.choice(["before-publish", "before-compaction"]), signal.SIGKILL)


def freeze_worker(arena):
    arena.linger()
    process = arena.random.choice(arena.workers).process
    process.send_signal(signal.SIGSTOP)
    time.sleep(TAKEOVER_S + 1)
    process.send_signal(signal.SIGCONT)


def freeze_ingester(arena):
    """Freeze a worker so that it wakes with a batch in hand that another worker has long committed."""
    zombie, note = arena.trip("before-commit", signal.SIGSTOP)
    name, position = note.split()

    def is_overtaken():
        positions = [partition.cursor().position for partition in arena.partitions() if partition.name == name]
        return any(stored > int(position) for stored in positions)

    arena.until(is_overtaken, "another worker to take the partition")
    zombie.process.send_signal(signal.SIGCONT)
    arena.wait_for_progress()


def freeze_miner(arena):
    """Freeze the miner so that it wakes with a snapshot in hand while another holds the lease."""
    zombie, _ = arena.trip("before-publish", signal.SIGSTOP)
    arena.until(lambda: arena.witness.latest.pid != zombie.process.pid, "another miner")
    arena.audit()

    def has_woken():
        return not zombie.metric("miner_active") or arena.witness.latest.pid == zombie.process.pid

    with arena.traffic.paused():  # or the next snapshot could hide the zombie's
        zombie.process.send_signal(signal.SIGCONT)
        arena.until(has_woken, "the frozen miner to stand down or to publish")


def join_and_leave(arena):
    arena.start_worker()
    arena.wait_for_all_workers()
    arena.linger()
    leaver = arena.workers.pop(arena.random.randrange(len(arena.workers)))
    if leaver.stop() != 0:
        raise Objection(f"a worker did not leave cleanly: {leaver.log[-1500:]}")


def add_partition(arena):
    arena.traffic.add_partition()
    arena.until(lambda: len(arena.partitions()) == arena.traffic.partitions, "the new partition")


def abort_transactions(arena):
    arena.traffic.transact("abort", "commit", "abort")
    arena.audit()  # the partitions end in aborted records and a marker


def restart_broker(arena):
    with arena.traffic.paused():
        arena.traffic.close_producers()
        arena.broker.stop(arena.random.choice([signal.SIGKILL, signal.SIGTERM]))
        arena.broker.start()


def restart_redis(arena):
    shard = arena.random.choice(arena.redis.shards)
    if shard.replica:
        shard.wait_in_step()
    shard.primary.stop(arena.random.choice([signal.SIGKILL, signal.SIGTERM]))
    arena.linger(2)
    shard.primary.start()


def fill_redis(arena):
    shard, _ = _shard_with_a_partition(arena)
    client = shard.primary.client

    def refusals():
        return client.info("errorstats").get("errorstat_OOM", {}).get("count", 0)

    before = refusals()
    client.config_set("maxmemory", 1)
    arena.until(lambda: refusals() > before + 2, "writes to be refused")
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


ON_ANY_TOPOLOGY = [
    kill_worker,
    kill_miner,
    kill_at_commit,
    kill_while_mining,
    freeze_worker,
    freeze_ingester,
    freeze_miner,
    join_and_leave,
    add_partition,
    abort_transactions,
    restart_redis,
    fill_redis,
    reset,
]
ON_SINGLE_REDIS = [lose_reply, lose_everything, restart_broker]
ON_REPLICATED_REDIS = [fail_over_busy, fail_over_quiet]
