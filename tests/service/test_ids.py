"""A worker that meets ids which identify nothing, or a misspelt field: how it stops, and that nothing is lost."""

import os
from collections import Counter
from unittest.mock import patch

import pytest
from kafka import TopicPartition

from streamfim.core.errors import InputError
from streamfim.miner.compaction import compact
from streamfim.store.partition import Partition
from tests.service.running import append, jsonl, running, stored_partitions, to_end, written
from tests.support.processes import run
from tests.support.shops import START, as_lines, item_counts, whole_orders, without

pytestmark = pytest.mark.slow

CONSTANT = whole_orders(3_000, lambda _: 0)
GUESTS = whole_orders(3_000, lambda number: "guest" if number > 500 and number % 2 else number)
SOUND = whole_orders(3_000)
FEW_RULES = {"max_length": 2}


@pytest.fixture
def db(tmp_path):
    return tmp_path / "store.db"


def read(db, source, **settings):
    return to_end(db, source, **FEW_RULES, **settings)


def assert_holds(client, orders, accepted=None, skipped=0, rejected=0):
    assert (client.meta()["baskets"], client.item_counts()) == (len(orders), item_counts(orders))
    assert client.status()["events"] == {"accepted": accepted or len(orders), "skipped": skipped, "rejected": rejected}


def assert_stops(db, source, message, **settings):
    for _ in range(2):
        with pytest.raises(InputError, match=message):
            read(db, source, **settings)


def moved(lines):
    """The lines as a producer sends them that calls the id `order`."""
    return without("id", [line | {"order": line["id"]} for line in lines])


def spread(broker, topic, events, partitions):
    for partition in range(partitions):
        broker.send(topic, events[partition::partitions], partition)


@pytest.mark.parametrize(
    "orders, unnoticed, runaway, id_field", [(CONSTANT, 270, "0", "none"), (GUESTS, 900, "guest", "number")]
)
def test_a_runaway_id_over_three_partitions_is_read_again(broker, store, orders, unnoticed, runaway, id_field):
    topic = broker.create_topic(3)
    source = broker.url(topic)
    spread(broker, topic, orders[:unnoticed], 3)
    read(store, source)
    broker.send(topic, orders[unnoticed:], 1)
    assert_stops(store, source, rf"\[1\]: the id '{runaway}' gathers.* offset \d+ on.*--retry-rejected.*--skip-rej")
    assert_holds(read(store, source, id_field=id_field, retry_rejected=True), orders)
    assert_holds(read(store, source, id_field=id_field, retry_rejected=True), orders)


@pytest.mark.parametrize("stops_first", [True, False])
def test_going_on_without_a_runaway_id(broker, db, stops_first):
    topic = broker.create_topic(3)
    source = broker.url(topic)
    spread(broker, topic, GUESTS[:900], 3)
    read(db, source)
    broker.send(topic, GUESTS[900:], 2)
    if stops_first:
        assert_stops(db, source, "the id 'guest'")
    others = [order for order in GUESTS if order["id"] != "guest"]
    guests = len(GUESTS) - len(others)
    assert_holds(read(db, source, skip_rejected=True), others, skipped=guests)
    assert sum(chunk.events for partition in stored_partitions(db) for chunk in partition.state().chunks) == len(others)
    broker.send(topic, [GUESTS[-1]] * 1_500, 0)
    assert_holds(read(db, source), others, skipped=guests + 1_500)  # the flag is needed only once


def test_order_lines_of_a_large_catalogue_with_one_id_are_read_again(tmp_path, db):
    orders = without("time", whole_orders(3_000, lambda _: 0, catalogue=4_000))
    lines = as_lines(orders)
    path = written(tmp_path / "lines.jsonl", lines)
    assert_stops(db, path, "the id '0' gathers")
    assert_holds(read(db, path, id_field="number", retry_rejected=True), orders, len(lines))


def test_an_order_that_really_is_that_large(broker, db):
    topic = broker.create_topic()
    broker.send(topic, CONSTANT)
    flags = ["--source", broker.url(topic), "--store", db, "--until-end", "--listen", "127.0.0.1:0"]
    assert "--trust-ids" in run("run", *flags, status=2).stderr
    client = read(db, broker.url(topic), trust_ids=True, retry_rejected=True)
    assert (client.meta()["baskets"], client.status()["events"]["accepted"]) == (1, 3_000)


def test_an_id_that_becomes_constant_as_it_moves_to_another_field(broker, db):
    topic = broker.create_topic()
    broker.send(topic, SOUND[:1_000] + [order | {"id": -1} for order in moved(SOUND[1_000:])])
    assert_stops(db, broker.url(topic), "the id '-1' gathers .* from offset 1000 on")
    assert_holds(read(db, broker.url(topic), id_field="order", retry_rejected=True), SOUND)


def test_what_kafka_has_dropped_meanwhile_stays_unless_it_has_the_runaway_id(broker, db):
    topic = broker.create_topic()
    broker.send(topic, GUESTS)
    assert_stops(db, broker.url(topic), "from offset 501 on")
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): 600})
    kept = [order for order in GUESTS[:600] if order["id"] != "guest"] + GUESTS[600:]
    assert_holds(read(db, broker.url(topic), id_field="none", retry_rejected=True), kept, skipped=50)


def test_events_that_have_been_merged_and_expired_are_taken_back_while_the_miner_compacts(tmp_path, db):
    orders = whole_orders(3_000, lambda number: number % 8 and number, seconds_apart=60)
    path = written(tmp_path / "orders.jsonl", [])
    for start in range(0, 600, 50):
        append(path, jsonl(orders[start : start + 50]))
        read(db, path, role="ingest")
    append(path, jsonl(orders[600:]))
    assert_stops(db, path, "the id '0'", role="ingest")
    (partition,) = stored_partitions(db)
    compact(partition, partition.state(), 3 * 3_600_000, expiry=(START + 60 * 120) * 1_000)
    assert partition.state().retention.floor > 1
    assert len(partition.state().chunks) < 5

    commit = Partition.commit
    expiries = [(START + 60 * 650) * 1_000]

    def commit_after_a_compaction(self, *arguments):
        if expiries:
            state = partition.state()
            compact(partition, state, state.retention.duration, expiries.pop())
            assert partition.state().chunks != state.chunks
        return commit(self, *arguments)

    with patch.object(Partition, "commit", commit_after_a_compaction):
        mended = read(db, path, window="3h", slide="1m", id_field="none", retry_rejected=True)
    clean = read(tmp_path / "clean.db", path, window="3h", slide="1m", id_field="none")
    assert (mended.item_counts(), mended.status()["events"]) == (clean.item_counts(), clean.status()["events"])
    assert mended.meta()["baskets"] == 180


def test_a_miner_that_keeps_running_follows_what_is_taken_back(tmp_path, db):
    path = written(tmp_path / "orders.jsonl", CONSTANT)
    with running(db, **FEW_RULES) as miner:
        with pytest.raises(InputError, match="the id '0'"):
            to_end(db, path, role="ingest")
        miner.until(lambda: miner.client.meta()["baskets"] == 1)
        to_end(db, path, role="ingest", id_field="none", retry_rejected=True)
        miner.until_counts(item_counts(CONSTANT))


def test_ids_that_vanish_across_a_restart(broker, db):
    topic = broker.create_topic(2)
    source = broker.url(topic)
    for partition in range(2):
        broker.send(topic, as_lines(SOUND[partition:1_500:2]), partition)
    read(db, source)
    spread(broker, topic, moved(as_lines(SOUND[1_500:])), 2)
    assert_stops(db, source, r"lines have lost their ids: 200 from offset \d+ on.*--retry-rejected.*--skip-rejected")
    assert to_end(db, **FEW_RULES).item_counts() == item_counts(SOUND[:1_500])
    assert_holds(read(db, source, id_field="order", retry_rejected=True), SOUND, len(as_lines(SOUND)))


def test_old_and_new_producers_that_interleave(broker, db):
    topic = broker.create_topic()
    source = broker.url(topic)
    old = as_lines(SOUND[1_000::2])
    new = moved(as_lines(SOUND[1_001::2]))
    shorter = min(len(old), len(new))
    mixed = [line for pair in zip(old, new, strict=False) for line in pair] + old[shorter:] + new[shorter:]
    broker.send(topic, as_lines(SOUND[:1_000]) + mixed)
    assert_stops(db, source, "lost their ids")
    assert_stops(db, source, "lost their ids", retry_rejected=True)
    assert_holds(read(db, source, id_field="number", retry_rejected=True), SOUND, len(as_lines(SOUND)))


def test_going_on_without_the_lines_that_have_lost_their_ids(tmp_path, db):
    kept = as_lines(SOUND[:1_500])
    lost = moved(as_lines(SOUND[1_500:]))
    path = written(tmp_path / "lines.jsonl", kept + lost)
    assert_stops(db, path, "lost their ids")
    assert_holds(read(db, path, skip_rejected=True), SOUND[:1_500], len(kept), rejected=len(lost))
    append(path, jsonl(lost + kept[:1]))
    assert_holds(read(db, path), SOUND[:1_500], len(kept) + 1, rejected=2 * len(lost))


def test_a_pipe_keeps_nothing_from_the_offset_that_it_names(db):
    flags = ["run", "--source", "-", "--store", db, "--until-end", "--max-length", "2", "--listen", "127.0.0.1:0"]
    assert "Nothing from offset 502 on is stored" in run(*flags, input=jsonl(GUESTS), status=2).stderr
    assert "'tme'" in run(*flags, "--time-field", "tme", input=jsonl(GUESTS[501:504]), status=2).stderr
    run(*flags, "--id-field", "none", input=jsonl(GUESTS[501:]))
    client = to_end(db, **FEW_RULES)
    assert_holds(client, GUESTS)
    assert client.meta()["incomplete"] == []


@pytest.mark.parametrize("flag", ["id", "time"])
def test_a_misspelt_field_is_refused_before_anything_is_stored(broker, db, flag):
    topic = broker.create_topic(2)
    orders = SOUND[:3]
    spread(broker, topic, orders, 2)
    assert_stops(
        db, broker.url(topic), f"--{flag}-field: none of the first records has 'typo'", **{f"{flag}_field": "typo"}
    )
    assert [partition.cursor().position for partition in stored_partitions(db)] == [0, 0]
    assert_holds(read(db, broker.url(topic), **{f"{flag}_field": flag}), orders)


def test_a_topic_may_begin_with_a_backfill_that_has_no_versions(broker, db):
    topic = broker.create_topic(2)
    spread(broker, topic, SOUND[:40], 2)
    assert_stops(db, broker.url(topic), "give --unversioned-start", version_field="version")
    assert [partition.cursor().position for partition in stored_partitions(db)] == [0, 0]
    assert_holds(read(db, broker.url(topic), version_field="version", unversioned_start=True), SOUND[:40])
    edited = [order | {"version": 1, "items": order["items"][:1]} for order in SOUND[:40]]
    spread(broker, topic, edited, 2)
    assert read(db, broker.url(topic), version_field="version").item_counts() == Counter(
        order["items"][0] for order in edited
    )


def test_a_field_is_checked_again_when_its_flag_changes_and_only_then(broker, db):
    topic = broker.create_topic(2)
    source = broker.url(topic)
    broker.send(topic, SOUND[:5], 0)
    read(db, source, id_field="number")
    broker.send(topic, without("number", SOUND[5:6]), 1)
    assert_holds(read(db, source, id_field="number"), SOUND[:6])
    broker.send(topic, SOUND[6:40], 1)
    with running(db, source, id_field="numbr", **FEW_RULES) as worker:
        assert "'numbr'" in str(worker.failure())
    assert_holds(read(db, source, id_field="number"), SOUND[:40])


def test_one_early_record_without_the_field_waits_for_the_next(broker, db, tmp_path, caplog):
    topic = broker.create_topic()
    fifo = tmp_path / "pipe"
    os.mkfifo(fifo)
    broker.send(topic, without("number", SOUND[:1]))
    with running(db, broker.url(topic), fifo, id_field="number", **FEW_RULES) as worker, fifo.open("w", 1) as pipe:
        pipe.write(jsonl(without("number", SOUND[1:2])))
        worker.until(lambda: caplog.text.count("They wait until one has") == 2)
        broker.send(topic, SOUND[2:3])
        pipe.write(jsonl(SOUND[3:4]))
        worker.until_counts(item_counts(SOUND[:4]))
