"""`send`, against a real broker."""

import json
import random
from contextlib import closing

import pytest
from kafka import KafkaConsumer, TopicPartition

from streamfim.core.times import now_ms, parse_instant
from tests.cli.calling import as_lines, call
from tests.support.processes import run
from tests.support.servers import HOST, free_port, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def send(broker):
    """A function that runs `send` to a new topic, and returns what it said and each record's key and event."""

    def send_to_new_topic(command, configs=(), **call_options):
        topic = broker.create_topic(configs=configs)
        records = []
        done = call(command, broker.url(topic), **call_options)
        partition = TopicPartition(topic, 0)
        with closing(KafkaConsumer(bootstrap_servers=broker.servers, auto_offset_reset="earliest")) as consumer:
            consumer.assign([partition])
            end = consumer.end_offsets([partition])[partition]
            wait_until(lambda: records.extend(consumer.poll(100).get(partition, [])) or len(records) == end)
        assert done.stdout == ""
        return done.stderr, [(record.key, json.loads(record.value)) for record in records]

    return send_to_new_topic


def test_baskets_get_a_time_and_no_id(send):
    before = now_ms()
    said, records = send("send -", input="a,b\na,b\n007\n")
    assert [(key, event["items"]) for key, event in records] == [
        (None, ["a", "b"]),
        (None, ["a", "b"]),
        (None, ["007"]),
    ]
    assert all(event.keys() == {"time", "items"} and parse_instant(event["time"]) >= before for _, event in records)
    assert "Sent 3 events to kafka://" in said


def test_order_lines_become_events_keyed_by_id(send, folder):
    lines = ["1,tea,1,14/07/2026 09:00,UK", "1,mug,2,14/07/2026 09:00,UK", "2,tea,-1,14/07/2026 09:30,FR"]
    (folder / "lines.csv").write_text(
        "\n".join(["Invoice,SKU,Qty,Date,Country", *lines, "1,jam,1,14/07/2026 10:00,UK"])
    )
    said, records = send("send --segment-field country --timezone Europe/London lines.csv")
    assert records == [
        (b"1", {"id": "1", "time": "2026-07-14T08:00:00Z", "items": ["tea", "mug"], "segment": "UK"}),
        (b"1", {"id": "1", "time": "2026-07-14T09:00:00Z", "items": ["jam"], "segment": "UK"}),
    ]
    assert "Left out 1 row" in said


def test_plain_events_and_cancels_pass_as_they_are(send):
    time = "2026-03-01T08:26:00.250Z"
    events = [{"id": "é", "time": time, "items": ["a,b", "=c"]}, {"id": "é", "time": time, "cancel": True}]
    assert send("send -", input=as_lines(events))[1] == [("é".encode(), event) for event in events]


def test_versions_lines_deletes_and_undated_cancels_are_kept(send):
    time = "2026-03-01T08:26:00Z"
    events = [
        {"id": "1", "line": "a", "version": 2, "time": time, "items": ["tea"]},
        {"id": "1", "line": "b", "version": "2.5", "time": time, "items": ["mug"]},
        {"id": "1", "line": "b", "version": 2**61, "time": time, "items": []},
        {"id": "2", "version": 1, "items": []},
        {"id": "2", "version": 3, "cancel": True},
        {"id": "3", "cancel": True},
    ]
    said, records = send("send --version-field version --line-field line -", input=as_lines(events))
    assert [event for _, event in records] == events
    assert "Read the topic with --line-field line --version-field version" in said


@pytest.mark.parametrize("policy", ["compact", "compact,delete"])
def test_no_two_records_of_a_compacted_topic_share_a_key(send, policy):
    events = [{"id": "1", "items": ["tea"]}, {"id": "2", "items": ["jam"]}, {"id": "1", "items": ["mug"]}]
    events += [{"items": ["bun"]}] * 2
    _, records = send("send -", input=as_lines(events), configs={"cleanup.policy": policy})
    assert [event["items"] for _, event in records] == [event["items"] for event in events]
    assert len({key for key, _ in records}) == len(events)


def test_an_order_has_the_same_partition_whether_or_not_the_topic_is_compacted(broker):
    events = as_lines({"id": str(number % 7), "items": [str(number)]} for number in range(70))
    sizes = []
    for policy in ("delete", "compact"):
        topic = broker.create_topic(4, configs={"cleanup.policy": policy})
        call("send -", broker.url(topic), input=events)
        partitions = [TopicPartition(topic, number) for number in range(4)]
        with closing(KafkaConsumer(bootstrap_servers=broker.servers)) as consumer:
            sizes.append(list(map(consumer.end_offsets(partitions).get, partitions)))
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("items, configs", [(1_400, {}), (10, {"max.message.bytes": "2000"})], ids=["client", "broker"])
def test_an_event_that_is_too_large_is_bad_input(send, items, configs):
    names = [random.Random(number).randbytes(480).hex() for number in range(items)]
    said, records = send("send -", input=as_lines([{"id": "big", "items": names}]), configs=configs, status=2)
    assert "with the key 'big'" in said and "too large" in said and "max.message.bytes" in said
    assert records == []


def test_nothing_is_sent_if_a_file_is_missing(send):
    assert send("send book.csv lost.csv", status=2) == ("Error: lost.csv: No such file or directory.\n", [])


def test_the_demo_sends_an_hour_of_history(broker):
    topic = broker.create_topic()
    run("demo", "--send", broker.url(topic), "--seconds", "0")
    with closing(KafkaConsumer(topic, bootstrap_servers=broker.servers, auto_offset_reset="earliest")) as consumer:
        first = next(consumer)
        assert list(consumer.end_offsets([TopicPartition(topic, 0)]).values()) == [20 * 3600]
    event = json.loads(first.value)
    assert first.key.decode() == event["id"]
    assert event["items"]


def test_no_broker_exits_with_1():
    command = f"send book.csv kafka://{HOST}:{free_port()}/orders --kafka-option bootstrap_timeout_ms=300"
    assert "is unavailable" in call(command, status=1).stderr
