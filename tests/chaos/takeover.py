"""How long a standby takes to replace a killed miner."""

import time
from contextlib import ExitStack

import streamfim
from tests.support.processes import WorkerProcess
from tests.support.servers import RedisServer


def measure(folder, broker, times):
    """Yield for each kill the seconds until the standby has published, and until it has read both partitions."""
    topic = broker.create_topic(2)
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder / "takeover"))
        flags = ["--source", broker.url(topic), "--store", redis.url]
        client = streamfim.Client(redis.url)
        miner = stack.enter_context(WorkerProcess(folder, *flags))
        miner.until(client.meta)
        for _ in range(times):
            standby = stack.enter_context(WorkerProcess(folder, *flags))
            yield _kill(miner, standby, broker, topic, client)
            miner = standby


def _kill(miner, standby, broker, topic, client):
    standby.until(lambda: standby.get("/readyz")[0] == 200)
    accepted = client.status()["events"]["accepted"]
    seconds = {}
    miner.kill()
    killed = time.monotonic()
    for partition in range(2):
        broker.send(topic, [{"items": ["a", "b"]}], partition)

    def has_taken_over():
        if "Published" in standby.log:
            seconds.setdefault("lease", time.monotonic() - killed)
        if client.status()["events"]["accepted"] == accepted + 2:
            seconds.setdefault("partitions", time.monotonic() - killed)
        return len(seconds) == 2

    standby.until(has_taken_over)
    return seconds["lease"], seconds["partitions"]
