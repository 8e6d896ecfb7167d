"""Outages are waited out and shown, and a dead worker's work passes to another."""

import random
import resource
import signal
import sqlite3
import time
from contextlib import closing

import psutil
import pytest

import streamfim
from streamfim.core.errors import UnavailableError
from tests.service.running import append, jsonl, sales, to_end, written
from tests.support.processes import TEXTBOOK, WorkerProcess
from tests.support.servers import RedisServer

pytestmark = pytest.mark.slow

QUICK = [*TEXTBOOK, "--every", "200ms", "--takeover", "3s", "--role", "ingest,mine"]


def until_ready(worker, is_ready=True):
    expected = (200, 1) if is_ready else (503, 0)
    worker.until(lambda: (worker.get("/readyz")[0], worker.metric("ready")) == expected)
    assert worker.get("/healthz")[0] == 200


def until_counts(worker, store, counts):
    def is_published():
        try:
            return streamfim.Client(store).item_counts() == counts
        except UnavailableError:
            return False

    worker.until(is_published)


def socket_pairs(worker):
    """Count the worker's socket pairs. Each Kafka client has one, to wake its thread."""
    return len(psutil.Process(worker.process.pid).net_connections("unix")) // 2


def until_no_kafka_client(worker, kind, pairs_when_well):
    """Between attempts, the consumer and the admin client are gone, and none has been left in their place."""
    goal = worker.metric("errors_total", kind=kind) + 2
    worker.until(lambda: worker.metric("errors_total", kind=kind) >= goal)
    worker.until(lambda: socket_pairs(worker) <= pairs_when_well - 2, 30)


def test_redis_down_at_the_start_then_full_then_emptied(broker, tmp_path):
    topic = broker.create_topic(2)
    redis = RedisServer(tmp_path / "redis")
    broker.send(topic, sales("a", 3))
    with WorkerProcess(tmp_path, "--source", broker.url(topic), "--store", redis.url, *QUICK) as worker:
        worker.until(lambda: worker.metric("errors_total", kind="store"))
        until_ready(worker, False)
        with redis:
            until_counts(worker, redis.url, {"a": 3})
            until_ready(worker)

            pairs = socket_pairs(worker)
            redis.client.config_set("maxmemory", 1)
            broker.send(topic, sales("b", 2))
            until_ready(worker, False)
            until_no_kafka_client(worker, "store", pairs)
            assert worker.get("/readyz")[0] == 503
            warnings = streamfim.Client(redis.url).status()["warnings"]
            assert any("is full; raise its maxmemory" in warning for warning in warnings)
            assert 1 <= worker.log.count("is full") <= 2  # once from the reader, and perhaps once from the miner
            redis.client.config_set("maxmemory", 0)
            until_counts(worker, redis.url, {"a": 3, "b": 2})
            until_ready(worker)
        until_ready(worker, False)
        with redis:  # it has kept nothing
            until_counts(worker, redis.url, {"a": 3, "b": 2})
            until_ready(worker)
            assert worker.stop() == 0


def test_kafka_down(broker, tmp_path):
    topic = broker.create_topic()
    store = tmp_path / "store.db"
    broker.send(topic, sales("a", 3))
    hasty = ["--kafka-option", "bootstrap_timeout_ms=500"]
    with WorkerProcess(tmp_path, "--source", broker.url(topic), "--store", store, *QUICK, *hasty) as worker:
        until_counts(worker, store, {"a": 3})
        until_ready(worker)
        pairs = socket_pairs(worker)
        broker.stop(signal.SIGKILL)
        try:
            until_ready(worker, False)
            until_no_kafka_client(worker, "kafka", pairs)
            assert streamfim.Client(store).item_counts() == {"a": 3}
        finally:
            broker.start()
        broker.send(topic, sales("b"))
        until_counts(worker, store, {"a": 3, "b": 1})
        until_ready(worker)


def test_workers_share_added_partitions_and_one_takes_over_from_the_other(broker, redis_server, tmp_path):
    topic = broker.create_topic(2)
    store = redis_server.url
    flags = ["--source", broker.url(topic), "--store", store, *QUICK]
    with WorkerProcess(tmp_path, *flags) as first, WorkerProcess(tmp_path, *flags) as second:
        with broker.admin() as admin:
            first.until(lambda: "Reading" in first.log)
            admin.create_partitions({topic: 4})

        def shares():
            return [worker.get("/metrics")[1].count("\nstreamfim_consumer_lag{") for worker in (first, second)]

        first.until(lambda: shares() == [2, 2])
        for partition in range(4):
            broker.send(topic, sales("a"), partition)
        until_counts(first, store, {"a": 4})
        first.until(lambda: first.metric("miner_active") + second.metric("miner_active") == 1)
        miner = first if first.metric("miner_active") else second
        standby = second if miner is first else first
        miner.kill()
        for partition in range(4):
            broker.send(topic, sales("b"), partition)
        until_counts(standby, store, {"a": 4, "b": 4})
        standby.until(lambda: standby.metric("miner_active") == 1)


def test_sqlite_under_sigkill(tmp_path):
    store = tmp_path / "store.db"
    path = written(tmp_path / "orders.jsonl", [])
    rng = random.Random(0)
    sent = 0
    for _ in range(3):
        append(path, jsonl(sales("a", 50_000)))
        with WorkerProcess(tmp_path, "--source", path, "--store", store, *QUICK, "--takeover", "1s") as worker:
            worker.until(lambda sent=sent: streamfim.Client(store).status()["events"]["accepted"] > sent)
            time.sleep(rng.uniform(0, 0.1))
        sent += 50_000
    assert to_end(store, path).item_counts() == {"a": sent}
    with closing(sqlite3.connect(store)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit another process's files")
def test_sqlite_on_a_disk_that_fills(tmp_path):
    store = tmp_path / "store.db"
    path = written(tmp_path / "orders.jsonl", sales("a", 2))
    rng = random.Random(0)
    with WorkerProcess(tmp_path, "--source", path, "--store", store, *QUICK) as worker:
        until_counts(worker, store, {"a": 2})
        unlimited = resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE)
        room = store.with_name("store.db-wal").stat().st_size + 100_000
        resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (room, unlimited[1]))
        # Ids do not compress, so the commit runs out of room half-way.
        append(path, jsonl({"id": rng.getrandbits(60), "items": ["b"]} for _ in range(room // 8)))
        until_ready(worker, False)
        worker.until(lambda: "is unavailable" in worker.log)
        assert streamfim.Client(store).item_counts()["a"] == 2
        resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, unlimited)
        until_counts(worker, store, {"a": 2, "b": room // 8})
        until_ready(worker)
        assert streamfim.Client(store).status()["events"]["accepted"] == 2 + room // 8
