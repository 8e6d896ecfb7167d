"""Counting what gives no purchase, and saying so when the purchases have stopped."""

import random

import pytest

from streamfim.core.errors import InputError
from tests.service.feeding import START, MemoryTopic
from tests.service.running import DAY, append, jsonl, sales, to_end, written
from tests.support.processes import run

ORDER = {"type": "order", "items": ["a"]}
VIEW = {"type": "view"}
CANCEL = {"id": "1", "cancel": True}
CHANGES = {
    "filter lets none through": {**ORDER, "type": "purchase"},
    "too old for the window": {**ORDER, "time": 0},
    "are rejected": {"type": "order", "skus": ["a"]},
    "have no items": {**ORDER, "items": []},
}


@pytest.fixture
def new_topic(tmp_path):
    return lambda partitions=1: MemoryTopic(tmp_path / "store.db", partitions, where=["type=order"])


@pytest.mark.parametrize("effect", CHANGES)
def test_a_change_is_reported_with_its_cause_although_cancels_arrive(new_topic, effect):
    topic = new_topic()
    topic.send([VIEW, VIEW, ORDER] * 100)
    for _ in range(5):
        assert topic.reasons() == []
        topic.send([VIEW, VIEW, CHANGES[effect], CANCEL] * 10, seconds=7)
    (reason,) = topic.reasons()
    assert (reason["code"], reason["since"]) == ("no_purchases", "2023-11-14T22:13:21Z")
    assert "the topic orders: the last 150 records" in reason["why"] and effect in reason["why"]
    assert "--reread-since 2023-11-14T22:13:21Z" in reason["advice"]
    topic.send([ORDER])
    assert topic.reasons() == []
    assert "150 records of the topic orders gave no purchase" in topic.warnings()[0]


@pytest.mark.slow
def test_one_purchase_in_a_hundred_raises_no_alarm_until_they_stop(new_topic):
    topic = new_topic(partitions=4)
    chance = random.Random(1)

    def send(order, records, seconds):
        topic.clock.seconds += seconds
        for number in range(4):
            topic.send([order if chance.random() < 0.01 else VIEW for _ in range(records // 4)], number, seconds=0)

    for _ in range(60):
        send(ORDER, 600, seconds=60)
        topic.clock.seconds += 60
        assert topic.reasons() == topic.warnings() == []
    send(CHANGES["are rejected"], 3_600, seconds=36)
    assert "are rejected" in topic.reasons()[0]["why"]


def test_one_partition_that_stops_is_named_and_one_that_never_had_purchases_is_not(new_topic):
    topic = new_topic(partitions=3)
    topic.send([VIEW] * 6_000, 2)
    topic.send([ORDER] * 100, 1)
    topic.send([VIEW] * 100, 1)
    topic.send([ORDER] * 100, 0, seconds=60)
    topic.clock.seconds += 5
    assert "in orders[1]:" in topic.reasons()[0]["why"]


def test_cancels_and_tombstones_alone_are_no_fault(new_topic):
    topic = new_topic()
    topic.send([ORDER] * 100)
    topic.send([{"id": str(number), "cancel": True} for number in range(500)] + [None] * 500, seconds=600)
    assert topic.reasons() == []


def test_a_replay_has_nothing_too_old_whatever_one_wrong_date_says(new_topic):
    topic = new_topic()
    history = [{**ORDER, "time": START - hours * 3_600} for hours in range(2_000, 0, -1)]
    history[300:305] = [{**ORDER, "time": START}] * 5
    topic.send(history[:1_000])
    topic.send(history[1_000:], seconds=60)
    assert (topic.cursor.too_old, topic.reasons()) == (0, [])


def test_a_backfill_into_a_live_topic_is_no_fault_but_last_years_date_is(new_topic):
    topic = new_topic()
    topic.send([ORDER] * 100)
    topic.send([{**ORDER, "time": START - days * DAY} for days in range(300, 100, -1)], seconds=60)
    assert (topic.cursor.too_old, topic.reasons()) == (200, [])
    topic.send([ORDER])
    topic.send([{**ORDER, "time": START - 365 * DAY + second} for second in range(120)], seconds=60)
    assert (topic.cursor.too_old, len(topic.reasons()), topic.warnings()) == (320, 1, [])


def test_the_counts_do_not_depend_on_the_batches(tmp_path):
    events = random.Random(2).choices([ORDER, VIEW, CANCEL, None, *CHANGES.values()], [200, *[5] * 7], k=600)
    outcomes = []
    for step in (7, 20, 600):
        topic = MemoryTopic(tmp_path / f"{step}.db", where=["type=order"], trust_ids=True)
        topic.read = lambda topic=topic, step=step: MemoryTopic.read(topic, step)
        topic.send(events)
        outcomes.append((topic.cursor.tally, topic.cursor.pace, topic.cursor.marks[-1].tally))
        assert len(topic.cursor.marks) <= 12
    assert outcomes[0] == outcomes[1] == outcomes[2]
    assert topic.context.metrics("events_too_old_total")._value.get() == topic.cursor.too_old > 0
    assert topic.context.metrics("events_skipped_total", "tombstone")._value.get() == events.count(None)


@pytest.mark.slow
def test_status_shows_the_counts_of_a_file(tmp_path):
    events = sales("a", 30, time=START, type="order", n=1) + sales("old", 4, time=0, type="order", n=1)
    events += sales("a", 3, type="view") + sales("a", 2, type="order", n=-1) + [{**ORDER, "items": [], "n": 1}]
    store = tmp_path / "store.db"
    status = to_end(store, written(tmp_path / "a.jsonl", events), where=["type=order"], quantity_field="n").status()
    for counts in (status, status["partitions"][0]):
        assert {reason: count for reason, count in counts["skipped_by"].items() if count} == {
            "where": 3,
            "quantity": 2,
            "no_items": 1,
        }
        assert counts["too_old"] == 4
    shown = " ".join(run("status", "--store", store).stdout.split())
    assert "Skipped 3 where, 1 no_items, 2 quantity" in shown and "Too old 4 " in shown


@pytest.mark.slow
def test_a_worker_that_does_not_mine_takes_the_window_from_the_snapshot(tmp_path):
    store = tmp_path / "store.db"
    path = written(tmp_path / "a.jsonl", sales("a", 30, time=START))
    to_end(store, path, window="2d")
    append(path, jsonl(sales("late", 2, time=START - DAY) + sales("old", 3, time=START - 3 * DAY)))
    assert to_end(store, path, role="ingest").status()["too_old"] == 3


def test_a_run_of_rejected_records_that_has_ended_is_named_for_a_day(new_topic):
    topic = new_topic()
    renamed = CHANGES["are rejected"]
    topic.send([ORDER, *[renamed] * 19, ORDER, renamed, ORDER])
    assert topic.warnings() == []
    topic.send([*[renamed] * 20, ORDER])
    assert topic.reasons() == []
    (warning,) = topic.warnings()
    assert "20 records in a row of the topic orders were rejected" in warning and "--retry-rejected" in warning
    topic.clock.seconds += DAY
    assert topic.warnings() == []


def test_the_stop_at_a_renamed_field_asks_for_both_names(new_topic):
    with pytest.raises(InputError, match=r"--retry-rejected.*'old \?\? new'"):
        new_topic().send([ORDER, *[CHANGES["are rejected"]] * 1_000])
