"""The status over real workers, as they start, fail and stop."""

import shutil
import signal
from pathlib import Path
from unittest.mock import patch

import pytest

import streamfim
from streamfim.core.errors import InputError, UnavailableError
from streamfim.core.times import now_ms
from streamfim.formats.state import Heartbeat, Reading
from streamfim.ingest.files.ingester import FileIngester
from streamfim.query.freshness.records import read_progress
from streamfim.worker import status_metrics
from streamfim.worker.status_metrics import StatusMetrics
from tests.cli.calling import call
from tests.service.running import SkippingClock, append, jsonl, new_worker, running, sales, stream_of, to_end, written
from tests.support.processes import WorkerProcess

pytestmark = pytest.mark.slow


@pytest.fixture
def db(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def orders(tmp_path):
    return written(tmp_path / "orders.jsonl", sales("a", 3))


def said(client):
    status = client.status()
    return " ".join([status["state"], *(reason["code"] for reason in status["reasons"])])


def until_said(worker, words):
    worker.until(lambda: said(worker.client) == words)


def until_reason(worker, clock, code):
    worker.until(lambda: code in said(worker.client) or clock.skip(0.5))


def exported(context):
    families = [family for family in context.metrics.registry.collect() if family.name.endswith(("_state", "_reason"))]
    samples = [sample for family in families for sample in family.samples if sample.value]
    return " ".join(sample.labels.get("state") or sample.labels["reason"] for sample in samples)


def test_a_finished_run_is_calm_and_the_command_says_the_state_first(store, orders):
    client = to_end(store, orders)
    assert said(client) == "stopped finished"
    assert [(one["how"], one["reads"]) for one in client.status()["stopped_workers"]] == [("finished", [str(orders)])]
    lines = call("status --store", store).lines
    assert lines[0] == "State stopped" and "Lag unknown; it was 0 when last measured" in lines
    assert "the stream is stopped" in call("status --check --store", store, status=1).stderr
    with running(store) as miner:
        until_said(miner, "fresh")
        call("status --check --store", store)


def test_the_only_reader_of_a_topic_is_frozen_and_then_killed(tmp_path, broker, redis_server):
    topic = broker.create_topic(2)
    broker.send(topic, sales("a", 3))
    store = redis_server.url
    flags = ["--store", store, "--role", "ingest", "--source", broker.url(topic), "--takeover", "2s"]
    with running(store) as miner, WorkerProcess(tmp_path, *flags) as reader:
        miner.until(lambda: said(miner.client) == "fresh" and miner.client.status()["lag_is_current"])
        reader.process.send_signal(signal.SIGSTOP)
        until_said(miner, "stale source_unread")
        assert not any(one["lag_is_current"] for one in miner.client.status()["partitions"])
        reader.kill()
        miner.until(lambda: exported(miner.worker.context) == "stale source_unread")
        assert [one["how"] for one in miner.client.status()["stopped_workers"]] == ["silent"]
        call("retire", broker.url(topic), "--store", store)
        until_said(miner, "fresh")


def test_a_reader_that_exits_on_rejected_events_leaves_its_error_until_the_job_is_done(db, broker):
    topic = broker.create_topic()
    broker.send(topic, [{"skus": ["a"]}] * 30)
    with running(db) as miner:
        with running(db, broker.url(topic), role="ingest") as reader:
            assert isinstance(reader.failure(), InputError)
        miner.until_checked()
        status = miner.client.status()
        assert status["reasons"][0]["code"] == "source_unread" and "--retry-rejected" in status["reasons"][0]["advice"]
        assert "still being read" not in str(status) and "backlog" not in said(miner.client)
        with running(db, broker.url(topic), role="ingest", items_field="skus", retry_rejected=True):
            until_said(miner, "fresh")
            miner.until(lambda: len(stream_of(db).workers()) == 2)


@pytest.mark.parametrize("source", ["in", "in/orders.jsonl", "in/*.jsonl"])
def test_a_followed_source_is_gone(tmp_path, db, source):
    folder = tmp_path / "in"
    folder.mkdir()
    written(folder / "orders.jsonl", sales("a", 3))
    clock = SkippingClock()
    with running(db, tmp_path / source, time_source=clock) as worker:
        until_said(worker, "fresh")
        shutil.rmtree(folder)
        until_reason(worker, clock, "source_missing")
        assert not worker.client.status()["lag_is_current"]
        folder.mkdir()
        written(folder / "orders.jsonl", sales("a", 4))
        until_said(worker, "fresh")


def test_a_full_redis(redis_server, orders):
    clock = SkippingClock()
    with running(redis_server.url, orders, time_source=clock) as worker:
        until_said(worker, "fresh")
        redis_server.client.config_set("maxmemory", 1)
        append(orders, jsonl(sales("b")))
        until_reason(worker, clock, "store_failing")
        assert "is full" in str(worker.client.status()["reasons"])
        redis_server.client.config_set("maxmemory", 0)
        until_said(worker, "fresh")


def test_a_retired_file_is_no_backlog_and_can_be_read_on(db, tmp_path):
    orders = tmp_path / "orders.jsonl"
    orders.write_text(jsonl(sales("a", 3)) + "broken\n" * 60_000 + jsonl(sales("b")))
    with running(db) as miner:
        with running(db, orders, role="ingest") as reader:
            assert isinstance(reader.failure(), InputError)
        until_said(miner, "stale source_unread")
        assert "has no source other" in call("retire other --store", db, status=2).stderr
        call("retire", orders, "--store", db)
        until_said(miner, "fresh")
        miner.until(lambda: miner.client.meta()["incomplete"] == [])
        with running(db, orders, role="ingest", skip_rejected=True, takeover="60s"):
            miner.until_counts({"a": 3, "b": 1})
            assert "without that --source first" in call("retire", orders, "--store", db, status=2).stderr


def test_a_topic_of_the_last_release_is_unread_until_it_is_retired(db):
    shutil.copy(Path(__file__).parents[1] / "store/fixtures/version-1/store.sqlite", db)
    with running(db, window="6h") as miner:
        until_said(miner, "stale source_unread")
        assert "`streamfim retire orders`" in miner.client.status()["reasons"][0]["advice"]
        call("retire orders --store", db)
        until_said(miner, "fresh")


def test_a_stored_error_holds_no_secret(db, orders):
    failure = RuntimeError("cannot log in with hunter22")
    with patch.object(FileIngester, "run", side_effect=failure), pytest.raises(RuntimeError):
        to_end(db, orders, kafka_option=["sasl_plain_password=hunter22"])
    (stopped,) = streamfim.Client(db).status()["stopped_workers"]
    assert (stopped["how"], stopped["error"]) == ("error", "RuntimeError: cannot log in with ***")


def test_the_store_keeps_few_stopped_workers_and_drops_finished_ones_first(db, orders):
    def killed(number):
        return Heartbeat("host", ["ingest"], 0, number, 1, {}, [], reads=[Reading("file", f"/{number}", 0, 0)])

    stream_of(db).write_heartbeats({f"killed-{number}": killed(number) for number in range(25)})
    to_end(db, orders)
    assert stream_of(db).workers().keys() == {f"killed-{number}" for number in range(5, 25)}


def test_tidying_spares_a_worker_that_has_come_back(store):
    stream = stream_of(store)
    expired = Heartbeat("host", ["mine"], 0, 0, 1, {}, [])
    stream.write_heartbeats({"frozen": Heartbeat("host", ["mine"], 0, now_ms(), 1, {}, [])})
    assert not stream.amend_heartbeats({"frozen": expired}, {}, ["frozen"])
    assert stream.amend_heartbeats(stream.workers(), {}, ["frozen"])
    assert stream.workers() == {}


def test_a_worker_that_only_serves_exports_the_status_and_never_an_old_one(db, orders):
    clock = SkippingClock()
    context = new_worker(db, role="serve", time_source=clock).context
    metrics = StatusMetrics(context)

    def updated():
        metrics.update()
        return exported(context)

    assert updated() == "stopped empty"
    to_end(db, orders)
    with (
        patch.object(status_metrics, "_REST_FACTOR", 10**12),
        patch.object(status_metrics, "read_progress", wraps=read_progress) as reading,
    ):
        assert [updated() for _ in range(3)] == ["stopped finished"] * 3
        assert reading.call_count == 1
        to_end(db, written(orders.with_name("more.jsonl"), sales("b")))
        append(orders, jsonl(sales("c")))
        to_end(db, orders)
        assert updated() == "stopped finished"  # the cursors that it holds would say otherwise
    clock.skip(status_metrics.PATIENCE_S + 1)
    assert exported(context) == "store_unreadable"
    with patch.object(context.stream, "workers", side_effect=UnavailableError("down")):
        assert updated() == "store_unreadable"
