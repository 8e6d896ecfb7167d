"""What takes minutes or days on the machine's clock, shown at once on a clock that the test moves."""

import json
import os
import threading
import urllib.error
import urllib.request

import pytest

from streamfim.core.times import now_ms
from streamfim.store.partition import Partition
from tests.service.running import DAY, SkippingClock, jsonl, running, sales, stored_partitions, to_end, written

MINUTE = 60


@pytest.fixture
def db(tmp_path):
    return tmp_path / "store.db"


def probe(worker, path):
    """Return the status and the reasons with which a worker answers a health check."""
    url = worker.until(lambda: worker.worker.url)
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + path, timeout=20)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, json.load(response)["reasons"]


def test_a_component_that_hangs_for_fifteen_minutes_fails_healthz_until_it_goes_on(db, tmp_path, monkeypatch):
    is_hanging = threading.Event()
    may_go_on = threading.Event()
    commit = Partition.commit

    def hanging_commit(*arguments):
        is_hanging.set()
        may_go_on.wait(120)
        return commit(*arguments)

    monkeypatch.setattr(Partition, "commit", hanging_commit)
    clock = SkippingClock()
    with running(db, written(tmp_path / "orders.jsonl", sales("a")), role="ingest", time_source=clock) as worker:
        try:
            worker.until(is_hanging.is_set)
            clock.skip(10 * MINUTE)
            assert probe(worker, "/healthz") == (200, [])
            clock.skip(5 * MINUTE)
            worker.until(lambda: probe(worker, "/healthz") == (503, ["the reader of source 1 has stalled"]))
        finally:
            may_go_on.set()
        worker.until(lambda: probe(worker, "/healthz") == (200, []))


def test_a_reader_whose_pipe_has_ended_is_not_taken_for_stalled(db, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    clock = SkippingClock()
    with running(db, pipe, role="ingest", time_source=clock) as worker:
        pipe.write_text(jsonl(sales("a")))
        worker.until(lambda: worker.worker.context.reached)
        clock.skip(DAY)
        worker.until(lambda: probe(worker, "/readyz") == (200, []))


def test_the_workers_clock_dates_events_without_a_time_and_says_which_are_too_far_ahead(db, tmp_path):
    clock = SkippingClock()
    clock.skip(10 * DAY)
    in_nine_days = now_ms() + 9 * DAY * 1000
    in_twelve_days = now_ms() + 12 * DAY * 1000
    events = sales("a", time=in_nine_days) + sales("a") + sales("a", time=in_twelve_days)
    before = clock.now_ms()
    to_end(db, written(tmp_path / "orders.jsonl", events), role="ingest", time_source=clock)

    (partition,) = stored_partitions(db)
    cursor, _, (chunk,) = partition.state()
    assert chunk.oldest == in_nine_days
    assert before <= chunk.newest <= clock.now_ms()
    assert [(record.offset, record.reason) for record in cursor.rejections] == [
        (3, "the time is more than 26 hours ahead")
    ]
