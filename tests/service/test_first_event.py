"""A window that starts before the stream's first event says so, and that is no fault."""

import pytest

from tests.service.running import DAY, sales, stream_of, to_end, written
from tests.support.processes import run

pytestmark = pytest.mark.slow

START = 1_700_000_000
FIRST = "2023-11-14T22:13:20Z"


@pytest.fixture
def live(tmp_path):
    return written(tmp_path / "live.jsonl", sales("new", 5, time=START, segment="UK"))


@pytest.fixture
def backfill(tmp_path):
    return written(
        tmp_path / "backfill.jsonl", sales("old", time=START - 40 * DAY) + sales("old", 100, time=START - DAY)
    )


def test_a_backfill_that_is_lost_while_no_miner_runs(redis_server, backfill, live):
    meta = to_end(redis_server.url, backfill, live).meta()
    assert (meta["baskets"], meta.get("first_event"), meta["notes"]["baskets"]) == (105, None, [])
    redis_server.client.flushall()
    client = to_end(redis_server.url, live)
    assert (client.meta()["baskets"], client.meta()["first_event"], client.meta()["incomplete"]) == (5, FIRST, [])
    assert client.meta(segment="UK")["first_event"] == FIRST
    assert f"before the stream's first event, which is from {FIRST}" in run("rules", "--store", redis_server.url).stderr


def test_a_quiet_shop_is_not_young_once_its_old_events_have_expired(tmp_path, live):
    store = tmp_path / "store.db"
    to_end(store, written(tmp_path / "old.jsonl", sales("old", time=START - 40 * DAY)), live)
    assert "first_event" not in to_end(store).meta()
    stream_of(store).reset()
    assert to_end(store, live).meta()["first_event"] == FIRST


def test_each_window_is_judged_alone(tmp_path, live):
    older = written(tmp_path / "older.jsonl", sales("old", time=START - 2 * DAY))
    client = to_end(tmp_path / "store.db", older, live, window=["all", "30d", "1d"])
    first_events = [client.meta(window=window).get("first_event") for window in ("all", "30d", "1d")]
    assert first_events == [None, "2023-11-12T22:13:20Z", None]
