"""Topics that Kafka's own log cleaner has compacted."""

import json
from contextlib import closing
from itertools import count

import pytest
from kafka import KafkaConsumer, TopicPartition
from kafka.admin import ConfigResource
from kafka.record import MemoryRecords

from tests.service.running import DAY, to_end
from tests.support.servers import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("with_each_client")]

START = 1_700_000_000
EAGER = {"segment.ms": "1", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"}
COMPACTED = EAGER | {"cleanup.policy": "compact"}
LOSS = "Kafka's compaction had removed records from up to 2023-11-14T22:13:20Z, which may have held orders or lines."
_fillers = count()


def send(producer, topic, *records):
    """Send pairs of a key and an event, each as a batch of its own."""
    for key, event in records:
        producer.send(topic, event and json.dumps(event).encode(), key and key.encode()).get(30)


def line(order, item, time=START, **fields):
    return order, {"id": order, "items": [item], "time": time, **fields}


def stored_batches(broker, topic):
    """Return the record batches in the partition's files, or None if the cleaner has just replaced one."""
    batches = []
    try:
        for segment in sorted((broker.folder / "data" / f"{topic}-0").glob("*.log")):
            batches += iter(MemoryRecords(segment.read_bytes()).next_batch, None)
    except FileNotFoundError:
        return None
    return batches


def first_offset(broker, topic):
    with closing(KafkaConsumer(bootstrap_servers=broker.servers)) as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        consumer.seek_to_beginning()
        [messages] = wait_until(lambda: consumer.poll(100)).values()
    return messages[0].offset


def clean_until(broker, topic, condition, filler):
    """Keep closing the newest segment, which the cleaner leaves alone. `filler` makes a record for an unused key."""
    with broker.producer() as producer:
        wait_until(lambda: condition() or send(producer, topic, filler(f"filler{next(_fillers)}")))


def clean_first_record(broker, topic, filler):
    clean_until(broker, topic, lambda: first_offset(broker, topic) > 0, filler)


def cancel(key):
    return key, {"id": key, "cancel": True, "time": START}


def test_lines_keyed_by_order_are_missed_by_a_late_worker_until_the_window_has_passed(broker, tmp_path):
    topic = broker.create_topic(configs=EAGER)
    with broker.producer() as producer, broker.admin() as admin:
        send(producer, topic, line("1", "a"), line("1", "b"), line("2", "a"))
        to_end(tmp_path / "prompt.db", broker.url(topic))
        admin.alter_configs([ConfigResource("topic", topic, COMPACTED)])
        clean_first_record(broker, topic, cancel)

        prompt = to_end(tmp_path / "prompt.db", broker.url(topic))
        assert (prompt.item_counts(), prompt.meta()["incomplete"]) == ({"a": 2, "b": 1}, [])
        late = to_end(tmp_path / "late.db", broker.url(topic))
        assert (late.item_counts(), late.meta()["incomplete"]) == ({"a": 1, "b": 1}, [LOSS])

        send(producer, topic, *(line(str(day), "c", START + day * DAY) for day in range(10, 40)))
    assert to_end(tmp_path / "late.db", broker.url(topic)).meta()["incomplete"] == []


def test_versions_of_whole_orders_lose_nothing(broker, tmp_path):
    topic = broker.create_topic(configs=COMPACTED)
    with broker.producer() as producer:
        send(producer, topic, line("1", "a", v=1), line("1", "b", v=2))
    clean_first_record(broker, topic, cancel)
    client = to_end(tmp_path / "store.db", broker.url(topic), version_field="v")
    assert (client.item_counts(), client.meta()["incomplete"]) == ({"b": 1}, [])


def test_transactions_leave_no_holes_and_an_emptied_marker_is_passed(broker, tmp_path):
    topic = broker.create_topic(configs=EAGER)
    with broker.producer(transactional_id=topic) as producer, broker.admin() as admin:
        producer.init_transactions()
        producer.begin_transaction()
        send(producer, topic, line("1", "item 1", v=1))
        producer.commit_transaction()
        producer.begin_transaction()
        send(producer, topic, line("2", "item 2", v=1))
        # The cleaner keeps an emptied marker if it is all that its producer's epoch has written.
        with broker.producer(transactional_id=topic) as successor:
            successor.init_transactions()  # this aborts the open transaction
        with broker.producer() as plain:
            send(plain, topic, line("3", "item 3", v=1))
        expected = ({"item 1": 1, "item 3": 1}, [])
        wait_until(lambda: sum(batch.is_control_batch for batch in stored_batches(broker, topic)) == 2)
        client = to_end(tmp_path / "before.db", broker.url(topic))
        assert (client.item_counts(), client.meta()["incomplete"]) == expected

        admin.alter_configs([ConfigResource("topic", topic, COMPACTED)])

    def has_emptied_marker():
        return any(batch.is_control_batch and not batch.records_count for batch in stored_batches(broker, topic) or [])

    clean_until(broker, topic, has_emptied_marker, cancel)
    client = to_end(tmp_path / "after.db", broker.url(topic), version_field="v")
    assert (client.item_counts(), client.meta()["incomplete"]) == expected
