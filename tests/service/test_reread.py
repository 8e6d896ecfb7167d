"""Reading a stretch again with mended flags: every event counts once, and the counts are those of one good reading."""

import random
import re

import pytest
from kafka import TopicPartition

from streamfim.core.errors import InputError
from streamfim.core.events import Batch
from streamfim.core.times import format_instant, now_ms
from streamfim.ingest import take_back
from streamfim.miner.compaction import compact
from tests.service.feeding import START, MemoryTopic
from tests.service.running import DAY, SkippingClock, append, jsonl, sales, stored_partitions, to_end, written

OLD_FLAGS = {"where": ["type=order"], "trust_ids": True}
MENDED = {
    "where": ["type=order", "type=purchase"],
    "items_field": "items ?? skus",
    "time_field": "at ?? time",
    "trust_ids": True,
}


def order(item, **fields):
    return {"type": "order", "items": [item], "time": START, **fields}


def changed_record(chance, number):
    item = f"item {number}"
    return chance.choice(
        [
            order(item, type="purchase"),
            order(item, time=0, at=START),
            order(item, time=0),
            {"type": "order", "skus": [item]},
            {"id": item, "cancel": True},
            {"type": "view"},
            order(item),
            None,
        ]
    )


def compact_all(topic):
    partition = topic.partitions[0]
    compact(partition, partition.state(), 7 * DAY * 1_000, expiry=(START - 7 * DAY) * 1_000)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_any_rereads_and_crashes_end_as_one_reading_with_the_mended_flags(tmp_path, seed):
    chance = random.Random(seed)
    before = [order(f"early {number}") for number in range(60)]
    stretch = [changed_record(chance, number) for number in range(300)]
    topic = MemoryTopic(tmp_path / "store.db", **OLD_FLAGS)
    topic.send(before)
    for start in range(0, 300, 15):
        topic.send(stretch[start : start + 15])

    for _ in range(4):  # attempts that are cut short, some with flags that mend too little
        topic.start(**chance.choice([OLD_FLAGS, MENDED]), reread_since=START + chance.randrange(21))
        topic.read(step=chance.randrange(5, 60), batches=3)
        if chance.random() < 0.5:
            compact_all(topic)
    topic.start(**MENDED, reread_since=START + 1, retry_rejected=True).read(step=40, batches=2)
    topic.start(**MENDED).read(step=40)

    clean = MemoryTopic(tmp_path / "clean.db", **MENDED)
    clean.send(before + stretch)
    compact_all(topic)
    compact_all(clean)
    assert [event for event in topic.stored() if event[1]] == [event for event in clean.stored() if event[1]]
    assert (topic.cursor.tally, topic.cursor.reread, topic.cursor.rejections) == (clean.cursor.tally, None, [])


@pytest.fixture
def topic(tmp_path):
    topic = MemoryTopic(tmp_path / "store.db", **OLD_FLAGS)
    topic.send([order("early")] * 30)
    return topic


def test_an_event_that_was_too_old_is_replaced_only_if_its_record_gives_another_time(topic):
    topic.send([order("mended", time=0, at=START), order("same", time=0), order("gone", time=0, at=START)])
    del topic.records[0][32]
    topic.start(**MENDED, reread_since=START + 1).read()
    assert topic.stored()[30:] == [("gone", 0), ("mended", START), ("same", 0)]
    assert (topic.cursor.accepted, topic.cursor.too_old, topic.cursor.revision) == (33, 2, 1)


def test_compacted_records_keep_their_events_and_flags_need_not_fit_the_earlier_ones(topic):
    topic.send([order("late", type="purchase")] * 10)
    for offset in (3, 4, 35):
        del topic.records[0][offset]
    topic.start(where=["type=purchase"], reread_since=START).read()
    assert [item for item, _ in topic.stored()] == ["early"] * 30 + ["late"] * 9
    assert (topic.cursor.accepted, topic.cursor.skipped_by, topic.cursor.revision) == (39, {"gone": 1}, 0)


def test_a_flag_that_is_left_in_acts_once_for_each_set_of_field_flags(topic):
    topic.send([order("late", type="purchase")] * 60, seconds=60)
    since = re.search(r"--reread-since (\S+)`", topic.reasons()[0]["advice"])[1]
    assert topic.start(**OLD_FLAGS, reread_since=since).cursor.position == 30
    assert len(topic.read().reasons()) == 1
    assert topic.start(**OLD_FLAGS, reread_since=since).cursor.position == 90
    topic.start(**MENDED, reread_since=since).read()
    assert (topic.cursor.accepted, topic.reasons(), topic.warnings()) == (90, [], [])
    assert topic.start(**MENDED, reread_since=since).cursor.position == 90


def test_a_worker_that_has_missed_the_start_of_a_reread_commits_nothing(topic):
    (zombie,) = topic.writers
    topic.start(**MENDED, reread_since=START)
    assert not zombie.commit(Batch.empty(40), lag=0)
    assert topic.cursor.position == 0


def test_a_time_to_come_is_refused(topic):
    with pytest.raises(InputError, match="--reread-since: that time is yet to come"):
        topic.start(reread_since=START + 60)


def test_retry_reaches_the_rejections_before_a_cancel_and_among_purchases(topic):
    renamed = {"type": "order", "skus": ["late"]}
    for _ in range(20):
        topic.send([renamed, order("early")] * 5)
    topic.send([renamed] * 50 + [{"id": "1", "cancel": True}])
    topic.start(**MENDED, retry_rejected=True).read()
    assert (topic.cursor.accepted, topic.cursor.rejected, len(topic.stored())) == (281, 0, 281)


def test_expired_orders_that_the_mended_flags_reject_do_not_stop_the_worker(topic):
    topic.send([order("expired")] * 1_100 + [{"type": "order", "skus": ["late"]}])
    partition = topic.partitions[0]
    compact(partition, partition.state(), DAY * 1_000, expiry=(START + 1) * 1_000)
    assert len(topic.start(items_field="skus", reread_since=START).read().stored()) == 1


def test_a_rewind_finds_the_events_of_both_readings(topic):
    topic.send([order("late", type="purchase"), order("between")] * 5)
    topic.start(**MENDED, reread_since=START + 1).read()
    take_back.rewind(topic.partitions[0], 34)
    assert len(topic.stored()) == 34
    assert len(topic.start(**MENDED).read().stored()) == topic.cursor.accepted == 40


@pytest.mark.slow
def test_a_file_with_an_open_last_row(tmp_path):
    store = tmp_path / "store.db"
    path = tmp_path / "orders.csv"
    path.write_text("type,order_id,item\norder,1,a\norder,2,a\n")
    to_end(store, path, where=["type=order"])
    since = format_instant(now_ms())
    append(path, "purchase,3,b\npurchase,4,b\norder,5,hal")
    assert to_end(store, path, where=["type=order"]).item_counts() == {"a": 2, "hal": 1}
    mended = {"where": MENDED["where"], "reread_since": since}
    assert to_end(store, path, **mended).item_counts() == {"a": 2, "b": 2, "hal": 1}
    append(path, "f\n")
    client = to_end(store, path, **mended)
    assert client.item_counts() == {"a": 2, "b": 2, "half": 1}
    assert client.status()["events"] == {"accepted": 5, "skipped": 0, "rejected": 0}


@pytest.mark.slow
def test_a_file_whose_times_went_wrong(tmp_path):
    store = tmp_path / "store.db"
    path = written(tmp_path / "orders.jsonl", sales("a", 40, time=START))
    append(path, jsonl(sales("b", 60, time=0, at=START)))
    assert to_end(store, path).item_counts() == {"a": 40}
    client = to_end(store, path, time_field="at ?? time", reread_since="2020-01-01")
    assert (client.item_counts(), client.status()["too_old"]) == ({"a": 40, "b": 60}, 0)


@pytest.mark.slow
def test_rows_without_times_do_not_come_back_once_they_have_expired(tmp_path):
    store = tmp_path / "store.db"
    clock = SkippingClock()
    path = written(tmp_path / "orders.jsonl", sales("expired", 10))
    to_end(store, path, time_source=clock)
    clock.skip(60 * DAY)
    append(path, jsonl(sales("kept", 1_000) + [{"skus": ["late"]}] * 5))
    assert to_end(store, path, time_source=clock).item_counts() == {"kept": 1_000}
    assert stored_partitions(store)[0].state().retention.deleted_before
    client = to_end(store, path, time_source=clock, items_field="items ?? skus", reread_since="2020-01-01")
    assert (client.item_counts(), client.status()["events"]["accepted"]) == ({"kept": 1_000, "late": 5}, 1_015)


@pytest.mark.slow
def test_a_field_that_is_renamed_on_kafka_costs_no_order(broker, tmp_path):
    store = tmp_path / "store.db"
    name = broker.create_topic(2)
    for partition, renamed in enumerate([1_500, 400]):
        old, new = ({"line_items": [{key: key}]} for key in ("sku", "code"))
        broker.send(name, [old] * 200 + [new, old] * 20 + [new] * renamed, partition)
    with pytest.raises(InputError, match="--retry-rejected"):
        to_end(store, broker.url(name), items_field="line_items[].sku")
    client = to_end(store, broker.url(name), items_field="line_items[].code ?? line_items[].sku", retry_rejected=True)
    assert client.item_counts() == {"sku": 440, "code": 1_940}
    assert client.status()["events"] == {"accepted": 2_380, "skipped": 0, "rejected": 0}


@pytest.mark.slow
def test_kafka_has_dropped_the_start_of_the_stretch(broker, tmp_path):
    store = tmp_path / "store.db"
    name = broker.create_topic()
    broker.send(name, [order("late", type="purchase"), order("kept")] * 10 + [order("late", type="purchase")] * 5, 0)
    to_end(store, broker.url(name), **OLD_FLAGS)
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(name, 0): 8})
    client = to_end(store, broker.url(name), where=["type=purchase"], reread_since="2020-01-01")
    status = client.status()
    assert client.item_counts() == {"kept": 10, "late": 11}
    assert (status["events"]["accepted"], status["skipped_by"]["gone"], status["partitions"][0]["gaps"]) == (21, 4, [])
