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
from streamfim.model.errors import UnavailableError
from tests.service.running import append, jsonl, sales, to_end, written
from tests.support.processes import TEXTBOOK, WorkerProcess
from tests.support.servers import RedisServer, wait_until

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


def footprint_after(worker, kind, failures):
    """The least of a few looks, since each attempt has threads and sockets of its own while it lasts."""
    goal, process, looks = worker.metric("errors_total", kind=kind) + failures, psutil.Process(worker.process.pid), []

    def has_failed_enough():
        looks.append(process.num_threads() + process.num_fds())
        return worker.metric("errors_total", kind=kind) >= goal

    worker.until(has_failed_enough)
    return min(looks)


def test_redis_down_at_the_start_then_full_then_emptied(broker, tmp_path):
    topic, redis = broker.create_topic(2), RedisServer(tmp_path / "redis")
    broker.send(topic, sales("a", 3))
    with WorkerProcess(tmp_path, "--source", broker.url(topic), "--store", redis.url, *QUICK) as worker:
        worker.until(lambda: worker.metric("errors_total", kind="store"))
        until_ready(worker, False)
        with redis:
            until_counts(worker, redis.url, {"a": 3})
            until_ready(worker)

            redis.client.config_set("maxmemory", 1)
            broker.send(topic, sales("b", 2))
            until_ready(worker, False)
            before = footprint_after(worker, "store", 2)
            assert footprint_after(worker, "store", 3) <= before + 2
            assert worker.get("/readyz")[0] == 503
            warnings = streamfim.Client(redis.url).status()["warnings"]
            assert any("is full; raise its maxmemory" in warning for warning in warnings)
            assert worker.log.count("is full") == 1
            redis.client.config_set("maxmemory", 0)
            until_counts(worker, redis.url, {"a": 3, "b": 2})
            until_ready(worker)
        until_ready(worker, False)
        with redis:  # it has kept nothing
            until_counts(worker, redis.url, {"a": 3, "b": 2})
            until_ready(worker)
            assert worker.stop() == 0


def test_kafka_down(broker, tmp_path):
    topic, store = broker.create_topic(), tmp_path / "store.db"
    broker.send(topic, sales("a", 3))
    hasty = ["--kafka-option", "bootstrap_timeout_ms=500"]
    with WorkerProcess(tmp_path, "--source", broker.url(topic), "--store", store, *QUICK, *hasty) as worker:
        until_counts(worker, store, {"a": 3})
        until_ready(worker)
        broker.stop(signal.SIGKILL)
        try:
            until_ready(worker, False)
            before = footprint_after(worker, "kafka", 2)
            assert footprint_after(worker, "kafka", 2) <= before + 1
            assert streamfim.Client(store).item_counts() == {"a": 3}
        finally:
            broker.start()
        broker.send(topic, sales("b"))
        until_counts(worker, store, {"a": 3, "b": 1})
        until_ready(worker)


def test_workers_share_added_partitions_and_one_takes_over_from_the_other(broker, redis_server, tmp_path):
    topic, store = broker.create_topic(2), redis_server.url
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
        miner, standby = (first, second) if first.metric("miner_active") else (second, first)
        miner.kill()
        for partition in range(4):
            broker.send(topic, sales("b"), partition)
        until_counts(standby, store, {"a": 4, "b": 4})
        standby.until(lambda: standby.metric("miner_active") == 1)


def test_sqlite_under_sigkill(tmp_path):
    store, path, dice, sent = tmp_path / "store.db", written(tmp_path / "orders.jsonl", []), random.Random(0), 0
    for _ in range(3):
        append(path, jsonl(sales("a", 100_000)))
        with WorkerProcess(tmp_path, "--source", path, "--store", store, *QUICK, "--takeover", "1s") as worker:
            worker.until(lambda sent=sent: streamfim.Client(store).status()["events"]["accepted"] > sent)
            time.sleep(dice.uniform(0, 0.1))
        sent += 100_000
    assert to_end(store, path).item_counts() == {"a": sent}
    with closing(sqlite3.connect(store)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit another process's files")
def test_sqlite_on_a_disk_that_fills(tmp_path):
    store, path, dice = tmp_path / "store.db", written(tmp_path / "orders.jsonl", sales("a")), random.Random(0)
    with WorkerProcess(tmp_path, "--source", path, "--store", store, *QUICK) as worker:
        until_counts(worker, store, {"a": 1})
        unlimited = resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE)
        room = store.with_name("store.db-wal").stat().st_size + 100_000
        resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (room, unlimited[1]))
        # Ids do not compress, so the commit runs out of room half-way.
        append(path, jsonl({"id": dice.getrandbits(60), "items": ["b"]} for _ in range(room // 8)))
        until_ready(worker, False)
        assert wait_until(lambda: "is unavailable" in worker.log)
        assert streamfim.Client(store).item_counts()["a"] == 1
        resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, unlimited)
        until_counts(worker, store, {"a": 1, "b": room // 8})
        until_ready(worker)
        assert streamfim.Client(store).status()["events"]["accepted"] == 1 + room // 8
