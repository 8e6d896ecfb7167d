"""Safe by default: each stop names its cause and the way forward, and loses nothing."""

import sqlite3
from contextlib import closing

import pytest

import streamfim
from streamfim.core.errors import DamageError, InputError
from streamfim.core.times import now_ms
from streamfim.formats.state import Heartbeat
from streamfim.miner.drain import Drain
from streamfim.store.protocol import CompareAndSet
from tests.service.running import DAY, new_worker, running, sales, stored_partitions, stream_of, to_end, written
from tests.support.processes import run

pytestmark = pytest.mark.slow


@pytest.fixture
def path(tmp_path):
    return written(tmp_path / "orders.jsonl", sales("a", 3))


@pytest.mark.parametrize(
    "harm, message",
    [
        (None, "offsets 1 to 4 is missing.*Restore a backup, or run `streamfim reset`"),
        (lambda chunk: chunk[:-1] + b"?", "offsets 1 to 4 cannot be read: its checksum is wrong.*streamfim reset"),
        (lambda chunk: chunk[:4] + b"\3" + chunk[5:], "format version 3.*upgrade streamfim$"),
    ],
    ids=["missing", "damaged", "newer"],
)
def test_a_chunk_that_cannot_be_read_stops_the_miner_and_leaves_the_snapshot(store, path, harm, message):
    client = to_end(store, path)
    published = client.meta()["id"]
    (partition,) = stored_partitions(store)
    (name,) = partition.state().chunks
    key = partition.stream.keys.partition(partition.generation, partition.name)
    if harm:
        (chunk,) = partition.read([name])
        damage = CompareAndSet(put={name.field: harm(chunk)})
    else:
        damage = CompareAndSet(drop=[name.field])
    partition.stream.store.compare_and_set(key, damage)
    with pytest.raises(DamageError, match=message):
        to_end(store, path)
    assert client.meta()["id"] == published
    partition.stream.reset()
    assert to_end(store, path).item_counts() == {"a": 3}


def test_an_eviction_policy_that_could_drop_state(redis_server, path):
    redis_server.client.config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(InputError, match=r"allkeys-lru.*set it to noeviction"):
        to_end(redis_server.url, path)
    assert redis_server.client.keys() == []
    redis_server.client.config_set("maxmemory-policy", "volatile-lru")
    with running(redis_server.url, path) as worker:
        worker.until_counts({"a": 3})
        redis_server.client.config_set("maxmemory-policy", "allkeys-random")
        assert "allkeys-random" in str(worker.failure())


def test_the_later_of_two_workers_that_disagree_stops(store, path):
    with running(store, path, takeover="10s") as first:
        first.until_counts({"a": 3})
        with pytest.raises(InputError, match=r"--min-count 1, and this one with 2.*stop the others first"):
            to_end(store, min_count=2)
        assert to_end(store, algorithm="apriori", every="1s").meta()["min_count"] == 1  # these change no result
        first.until_checked()
    assert to_end(store, min_count=2).meta()["min_count"] == 2


def test_a_killed_worker_does_not_stand_in_the_way_of_new_settings(store, path):
    to_end(store, path)
    stream = stream_of(store)
    stream.write_heartbeats({"dead": Heartbeat("host", ["mine"], 0, now_ms(), 500, {"mine": {"--min-count": "1"}}, [])})
    assert stream.acquire_lease(stream.open().generation, 2_500)  # its lease outlasts its heartbeat
    assert to_end(store, min_count=2).meta()["min_count"] == 2


@pytest.mark.parametrize("loss", ["reset", "rewind"])
def test_until_end_fails_if_the_store_loses_what_was_read(tmp_path, path, loss):
    store = tmp_path / "store.db"
    worker = new_worker(store, path, until_end=True, role="ingest")
    worker.run()
    (partition,) = stored_partitions(store)
    drain = Drain(worker.context)
    end = partition.cursor().covered
    drain.confirm(partition.generation, {partition.name: (0, end)})
    generation = "another" if loss == "reset" else partition.generation
    stored = end - 1 if loss == "rewind" else end
    with pytest.raises(DamageError, match="run this again"):
        drain.confirm(generation, {partition.name: (0, stored)})


def test_ids_that_start_again_each_day_are_reported_with_their_fix(tmp_path):
    receipts = [
        {"id": number, "day": day, "time": 1_600_000_000 + day * DAY, "items": ["a"]}
        for day in range(3)
        for number in range(20)
    ]
    path = written(tmp_path / "receipts.jsonl", receipts)
    (warning,) = to_end(tmp_path / "first.db", path).status()["warnings"]
    assert "20 ids" in warning and "second --id-field" in warning and "--id-field none" in warning
    for name, fields in {"dated": ["id", "day"], "none": ["none"]}.items():
        client = to_end(tmp_path / f"{name}.db", path, id_field=fields)
        assert (client.meta()["baskets"], client.status()["warnings"]) == (60, [])


def test_reset_asks_first(store, path):
    client = to_end(store, path)
    for answer in ("", "n\n"):
        assert "nothing was deleted" in run("reset", "--store", store, input=answer, status=2).stderr
    assert client.item_counts() == {"a": 3}
    assert "Delete it?" in run("reset", "--store", store, input="y\n").stderr
    with pytest.raises(LookupError):
        client.status()


@pytest.mark.parametrize(
    "statement, message",
    [("PRAGMA user_version = 2", "format version 2; upgrade"), ("PRAGMA application_id = 7", "not a streamfim store")],
)
def test_a_sqlite_file_that_is_newer_or_anothers_is_left_alone(tmp_path, path, statement, message):
    store = tmp_path / "store.db"
    to_end(store, path)
    with closing(sqlite3.connect(store)) as db:
        db.execute(statement)
    before = store.read_bytes()
    with pytest.raises((DamageError, InputError), match=message):
        to_end(store, path)
    assert store.read_bytes() == before


def test_a_sqlite_file_that_is_deleted_stops_its_worker_and_a_reader_finds_the_next(tmp_path, path):
    store = tmp_path / "store.db"
    with running(store, path) as worker, streamfim.Client(store) as reader:
        worker.until(lambda: reader.item_counts() == {"a": 3})
        for file in sorted(tmp_path.glob("store.db*")):
            file.unlink(missing_ok=True)
        assert "was deleted or replaced" in str(worker.failure())
        to_end(store, written(path, sales("b")))
        assert reader.item_counts() == {"b": 1}
