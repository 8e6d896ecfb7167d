"""Redis is killed and comes back empty or old, and the snapshots say what they lack."""

import signal

import pytest

from tests.service.running import DAY, append, jsonl, running, sales, stream_of, to_end, written

pytestmark = pytest.mark.slow

START = 1_700_000_000
BACKFILL = sales("old", 100, time=START)
LIVE = sales("new", 5, time=START + DAY)


def crash(redis):
    """Kill the server and start it again, with what it last saved."""
    redis.stop(signal.SIGKILL)
    redis.start()


def until_published(worker, counts, incomplete):
    worker.until(lambda: (worker.client.item_counts(), worker.client.meta()["incomplete"]) == (counts, incomplete))


def lacks(label):
    return [f"The store has lost events of {label} from up to 2023-11-14T22:13:20Z, which have not been read again."]


@pytest.mark.parametrize("comes_back", ["empty", "old"])
def test_a_lost_backfill_is_missed_until_it_is_read_again(redis_server, tmp_path, comes_back):
    store = redis_server.url
    backfill = written(tmp_path / "backfill.jsonl", BACKFILL)
    with running(store, written(tmp_path / "live.jsonl", LIVE)) as worker:
        worker.until_counts({"new": 5})
        if comes_back == "old":
            redis_server.client.save()
        to_end(store, backfill, role="ingest")
        until_published(worker, {"old": 100, "new": 5}, [])
        for _ in range(2):  # the second crash loses the record of the first
            crash(redis_server)
            worker.until(lambda: stream_of(store).open().losses)
            until_published(worker, {"new": 5}, lacks(backfill))
    assert to_end(store).meta()["incomplete"] == lacks(backfill)
    assert to_end(store, window="1h", retention="30d").meta()["incomplete"] == []
    assert to_end(store, backfill).meta()["incomplete"] == []
    assert stream_of(store).open().losses == {}


def test_the_lost_end_of_a_file_is_missed(redis_server, tmp_path):
    store = redis_server.url
    backfill = written(tmp_path / "backfill.jsonl", BACKFILL)
    to_end(store, backfill)
    redis_server.client.save()
    with running(store) as miner:
        append(backfill, jsonl(BACKFILL))
        to_end(store, backfill, role="ingest")
        miner.until_counts({"old": 200})
        crash(redis_server)
        until_published(miner, {"old": 100}, lacks(backfill))


def test_neither_a_reset_nor_a_restart_that_keeps_everything_is_a_loss(redis_server, tmp_path):
    store = redis_server.url
    to_end(store, written(tmp_path / "backfill.jsonl", BACKFILL))
    with running(store, written(tmp_path / "live.jsonl", LIVE)) as worker:
        worker.until_counts({"old": 100, "new": 5})
        redis_server.client.save()
        crash(redis_server)
        worker.until_checked()
        until_published(worker, {"old": 100, "new": 5}, [])
        stream_of(store).reset()
        until_published(worker, {"new": 5}, [])
