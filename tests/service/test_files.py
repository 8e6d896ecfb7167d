"""Files and pipes into a store: what is new input, and what is not."""

import gzip
import logging
import os
import random
import subprocess
from collections import Counter

import pytest

import streamfim
from streamfim.core.errors import DamageError, InputError
from streamfim.ingest.files.hashed_file import HashedFile
from streamfim.ingest.files.identity import find_match
from streamfim.ingest.files.known import KnownFiles
from streamfim.store.protocol import CompareAndSet
from tests.service.running import append, jsonl, running, sales, stored_partitions, stream_of, to_end, written
from tests.support.processes import WorkerProcess, run

pytestmark = pytest.mark.slow


@pytest.fixture
def db(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "orders.jsonl"


def test_the_same_file_again_adds_nothing_under_any_name(store, path, tmp_path):
    written(path, sales("a", 3))
    for source in (path, path, written(tmp_path / "copy.jsonl", sales("a", 3))):
        assert to_end(store, source).item_counts() == {"a": 3}


def test_a_grown_file_adds_its_new_rows_and_a_namesake_is_new(store, path):
    to_end(store, written(path, sales("a", 3)))
    append(path, jsonl(sales("b")))
    assert to_end(store, path).item_counts() == {"a": 3, "b": 1}
    assert to_end(store, written(path, sales("a", 3))).item_counts() == {"a": 3, "b": 1}  # as it was at first
    assert to_end(store, written(path, sales("c", 9))).item_counts() == {"a": 3, "b": 1, "c": 9}


@pytest.mark.parametrize(
    "name, head, text, settings",
    [
        ("orders.jsonl", '{"items": ["tea"]}\n', '{"items": ["milk", "面包"]}\n{"items": ["tea"]}\n', {}),
        ("baskets.csv", "tea\n", 'milk,"面包"\r\n\r\ntea\r\n', {"layout": "baskets", "header": "no"}),
        ("lines.csv", "order,item,note\n1,tea,\n", '2,milk,"two\nlines"\n2,面包,x\n3,tea,\n', {}),
        ("baskets.dat", "tea\n", "milk 面包\ntea", {"format": "fimi"}),
    ],
)
def test_a_file_may_be_cut_at_any_byte_as_it_grows(db, tmp_path, name, head, text, settings):
    path = tmp_path / name
    whole = (head + text).encode()
    for size in range(len(head), len(whole) + 1):
        path.write_bytes(whole[:size])
        to_end(db, path, role="ingest", **settings)
    client = to_end(db)
    assert client.item_counts() == {"tea": 2, "milk": 1, "面包": 1}
    assert (client.meta()["baskets"], client.meta()["incomplete"], len(client.rejected())) == (3, [], 0)


def test_a_half_written_line_is_taken_back_from_a_running_miner(store, tmp_path):
    path = tmp_path / "baskets.csv"
    path.write_text("tea,milk\nbutter")
    with running(store, path, layout="baskets", header="no") as worker:
        worker.until_counts({"tea": 1, "milk": 1, "butter": 1})
        append(path, "milk\ntea\n")
        worker.until_counts({"tea": 2, "milk": 1, "buttermilk": 1})
        path.unlink()
        path.write_text("jam,rolls\n")
        worker.until_counts({"tea": 2, "milk": 1, "buttermilk": 1, "jam": 1, "rolls": 1})


def test_a_half_written_line_that_the_store_has_lost_leaves_the_miner_too(db, tmp_path):
    path = tmp_path / "baskets.csv"
    settings = {"layout": "baskets", "header": "no", "role": "ingest"}
    path.write_text("tea\ntea\n")
    to_end(db, path, **settings)
    (partition,) = stored_partitions(db)
    store = partition.stream.store
    key = partition.stream.keys.partition(partition.generation, partition.name)
    earlier = store.get_all(key)
    append(path, "buttermilk\n")
    to_end(db, path, **settings)
    later = store.get_all(key)
    store.compare_and_set(key, CompareAndSet(put=earlier, drop=list(later)))
    path.write_text("tea\ntea\nbutter")
    to_end(db, path, **settings)
    with running(db) as miner:
        miner.until_counts({"tea": 2, "butter": 1})
        # Between two looks of the miner, the store goes back and the whole line is read.
        store.compare_and_set(key, CompareAndSet(put=later, drop=list(store.get_all(key))))
        miner.until_counts({"tea": 2, "buttermilk": 1})


def test_a_header_that_is_alone_at_first_does_not_stay_a_basket(db, tmp_path):
    path = tmp_path / "onehot.csv"
    path.write_text("tea,milk,jam\n")
    to_end(db, path)
    append(path, "1,1,0\n1,0,0\n")
    assert to_end(db, path).item_counts() == {"tea": 2, "milk": 1}


def test_a_worker_that_saw_less_of_a_growing_file_still_knows_it(db, path):
    to_end(db, written(path, sales("a")), role="ingest")
    append(path, jsonl(sales("b")))
    seen = HashedFile(str(path))
    seen.refresh()
    append(path, jsonl(sales("c")))
    to_end(db, path, role="ingest")
    known = KnownFiles(stream_of(db))
    known.reload()
    own = known.find("location", str(path))
    assert find_match(known, seen, str(path), own).content.cursor.accepted == 3


def test_two_workers_follow_one_file_through_a_reset(store, path):
    rng = random.Random(0)
    counts = Counter()
    with running(store, written(path, [])) as worker, running(store, path):
        for number in range(12):
            text = jsonl(sales(f"item {number}", number + 1))
            counts[f"item {number}"] = number + 1
            cut = rng.randrange(len(text))
            append(path, text[:cut])
            worker.until_checked()
            append(path, text[cut:])
        worker.until_counts(counts)
        stream_of(store).reset()
        worker.until_counts(counts)


def test_a_file_that_could_not_be_read_leaves_no_backlog(db, path):
    path.write_bytes(gzip.compress(jsonl(sales("a", 50)).encode())[:-9])
    with pytest.raises(InputError, match="cut short"):
        to_end(db, path)
    with pytest.raises(InputError, match="--retry-rejected"):
        to_end(db, written(path, sales("a", 1_500, time="never")))
    client = to_end(db, written(path, sales("a", 2)))
    assert (client.item_counts(), client.meta()["incomplete"]) == ({"a": 2}, [])


def test_a_backfill_and_a_topic_with_other_fields_count_their_overlap_once(db, broker, tmp_path, caplog):
    caplog.set_level(logging.INFO, "streamfim")
    path = tmp_path / "history.csv"
    topic = broker.create_topic()
    rows = ["1,tea,2020-01-01", "2,tea,2020-06-01", "2,milk,2020-06-01", "3,jam,2020-06-02"]
    path.write_text("\n".join(["InvoiceNo,StockCode,InvoiceDate", *rows, ""]))
    assert to_end(db, path).item_counts() == {"tea": 1, "milk": 1, "jam": 1}
    assert "1 of its 4 events (25%) fall outside the window" in caplog.text

    broker.send(topic, [{"order": n, "at": f"2020-06-0{n - 1}", "lines": [{"sku": "jam"}]} for n in (3, 4)])
    client = to_end(db, broker.url(topic), id_field="order", time_field="at", items_field="lines[].sku")
    assert (client.meta()["baskets"], client.item_counts()) == (3, {"tea": 1, "milk": 1, "jam": 2})


def test_each_run_of_standard_input_is_new(db):
    for _ in range(2):
        done = run("run", "--source", "-", "--store", db, "--until-end", "--listen", "127.0.0.1:0", input="a,b\na,c\n")
    assert "standard input: added 2 events" in done.stderr
    assert streamfim.Client(db).item_counts() == {"a": 4, "b": 2, "c": 2}


def test_until_end_that_is_stopped_early_does_not_claim_success(db, tmp_path):
    with WorkerProcess(tmp_path, "--source", "-", "--store", db, "--until-end", stdin=subprocess.PIPE) as worker:
        worker.process.stdin.write(jsonl(sales("a")).encode())
        worker.process.stdin.flush()
        worker.until(lambda: streamfim.Client(db).status()["events"]["accepted"])
        assert worker.stop() == 1
        assert "stopped before the end" in worker.log


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "pipe").open("r+b", buffering=0) as end:
        yield end


def test_a_pipe_outlasts_an_outage_and_says_when_the_store_has_lost_its_rows(redis_server, pipe):
    with running(redis_server.url, pipe.name) as worker:
        pipe.write(jsonl(sales("a")).encode())
        worker.until_counts({"a": 1})
        redis_server.client.save()
        redis_server.client.config_set("maxmemory", 1)
        pipe.write(jsonl(sales("b")).encode())
        worker.until(worker.worker.context.health.failures)
        redis_server.client.config_set("maxmemory", 0)
        worker.until_counts({"a": 1, "b": 1})
        redis_server.stop()
        redis_server.start()
        pipe.write(jsonl(sales("c")).encode())
        failure = worker.failure()
        assert isinstance(failure, DamageError)
        assert "lost rows 2 to 2" in str(failure)


def test_a_pipe_of_rejected_events_is_not_promised_a_retry(db, pipe):
    with running(db, pipe.name) as worker:
        pipe.write(jsonl(sales("a") + sales("a", 1_100, time="never")).encode())
        assert "send the input again" in str(worker.failure())
    assert to_end(db).meta()["incomplete"] == []
