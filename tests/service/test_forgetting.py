"""`forget` takes events out of the store, and no way of reading them again brings them back."""

import os

import pytest
import zstandard

from streamfim.chunks import read_chunks
from streamfim.formats.encoded_events import hash_customers
from tests.cli.calling import call
from tests.service.running import append, jsonl, running, stored_partitions, stream_of, to_end, written

ORDERS = [
    {"id": 1, "items": ["secret"], "customer": "ann@example.com", "segment": "UK"},
    {"id": 1, "items": ["amendment"]},
    {"id": 2, "items": ["tea"], "customer": "bob@example.com", "segment": "UK"},
    {"id": 3, "items": ["jam"], "segment": "UK"},
    {"id": 4, "items": ["secret"], "customer": "ann@example.com", "segment": "UK"},
    {"id": 4, "items": ["mug"], "segment": "DE"},
]


def stored_events(store):
    return [
        events
        for partition in stored_partitions(store)
        for _, events in read_chunks(partition, [name for name in partition.state().chunks if name.events])
    ]


def test_a_customer_is_stored_only_under_the_streams_own_key(tmp_path):
    orders = written(tmp_path / "orders.jsonl", ORDERS)
    hashes = []
    for store in (tmp_path / "one.db", tmp_path / "other.db"):
        to_end(store, orders)
        [events] = stored_events(store)
        hashes.append(set(events.metadata.customers.tolist()) - {0})
        [partition] = stored_partitions(store)
        [chunk] = partition.read(partition.state().chunks)
        assert b"example" not in store.read_bytes() + zstandard.decompress(chunk[14:])
    unkeyed = set(hash_customers(["ann@example.com", "bob@example.com"]).tolist())
    assert len(hashes[0] | hashes[1] | unkeyed) == 6


def test_what_is_forgotten_does_not_return(tmp_path, store):
    orders = written(tmp_path / "orders.jsonl", ORDERS)
    to_end(store, orders)
    assert "Removed 4 stored events" in call("forget --customer ann@example.com --id 3 --store", store).stderr
    left = {"tea": 1, "mug": 1}
    assert {name for events in stored_events(store) for name in events.names} == left.keys()
    assert to_end(store).item_counts() == left
    assert to_end(store, orders, reread_since="2000-01-01").item_counts() == left
    stream_of(store).reset()
    client = to_end(store, orders)
    assert client.item_counts() == left
    assert "secret" not in {row.item for row in client.recommend(["tea"])}


def test_a_file_without_ids_that_is_saved_again_is_still_the_same(tmp_path):
    store = tmp_path / "store.db"
    events = [{"items": [f"item {number}"], "customer": f"c{number % 3}"} for number in range(30)]
    orders = written(tmp_path / "orders.jsonl", events)
    to_end(store, orders)
    call("forget --customer c1 --store", store)
    orders.write_text(jsonl(events).replace(": ", ":"))
    assert sum(to_end(store, orders).item_counts().values()) == 20


@pytest.mark.parametrize("source", ["file", "pipe"])
def test_running_workers_follow(tmp_path, source):
    store = tmp_path / "store.db"
    orders = tmp_path / "orders.jsonl"
    if source == "pipe":
        os.mkfifo(orders)
    else:
        orders.touch()
    with running(store, orders, partners_every="1h") as worker, orders.open("a", buffering=1) as _keeps_the_pipe_open:
        append(orders, jsonl(ORDERS[:3]))
        worker.until_counts({"secret": 1, "amendment": 1, "tea": 1})
        call("forget --customer ann@example.com --store", store)
        append(orders, jsonl(ORDERS[3:5]))
        worker.until_counts({"tea": 1, "jam": 1})
        worker.until(lambda: {row.item for row in worker.client.recommend([])} <= {"tea", "jam"})


@pytest.mark.parametrize(
    ("flags", "status"), [("", 2), ("--customer guest", 2), ("--id ''", 2), ("--id 1 --stream typo", 1)]
)
def test_a_request_that_could_do_nothing_is_refused(tmp_path, flags, status):
    to_end(tmp_path / "store.db", written(tmp_path / "orders.jsonl", ORDERS))
    call(f"forget {flags} --store", tmp_path / "store.db", status=status)
