"""The contract of `streamfim.kafka.protocol`, to which each Kafka client is held against a real broker."""

import time
from contextlib import ExitStack, closing
from itertools import chain, repeat
from unittest.mock import DEFAULT, Mock

import pytest
from kafka import TopicPartition

from streamfim.core.errors import InputError, KafkaUnavailableError
from streamfim.kafka.protocol import TIMEOUT_MS, Position, Rebalances, Truncation, UnservedError
from streamfim.kafka.topic import KafkaWriter, partition_of
from tests.service.running import topic_at
from tests.support.servers import HOST, free_port, wait_until

pytestmark = pytest.mark.slow

SESSION_MS = 6_000


class Rig(ExitStack):
    """A new topic of two partitions, and whatever a test opens on it."""

    def __init__(self, broker, kafka_client):
        super().__init__()
        self.name = broker.create_topic(2)
        self.topic = topic_at(broker.url(self.name), kafka_client)

    def consumer(self):
        return self.enter_context(closing(self.topic.client.open_consumer(self.name, SESSION_MS)))

    def reading(self, position):
        consumer = self.consumer()
        consumer.take_without_group(0)
        consumer.read_from(0, position)
        return consumer


@pytest.fixture
def rig(broker, kafka_client):
    with Rig(broker, kafka_client) as opened:
        yield opened


def read_up_to(consumer, end):
    """Return the payloads of partition 0, and the position after them."""
    payloads = []

    def position_at_end():
        records, position, _ = consumer.poll(100, [0])[0]
        payloads.extend(records.payloads if records else [])
        return position if position.offset >= end else None

    return payloads, wait_until(position_at_end, 20)


def test_a_fetch_that_outruns_the_check_of_the_epoch_does_not_hide_a_truncation(broker):
    with Rig(broker, "confluent") as rig:
        broker.send(rig.name, [b"0", b"1", b"2"], 0)
        consumer = rig.reading(Position(9, 0))
        client = consumer._client
        consumer._client = Mock(wraps=client)
        consumer._client.seek.side_effect = chain([None], repeat(DEFAULT))  # the first has no effect
        with pytest.raises(UnservedError) as unserved:
            wait_until(lambda: consumer.poll(100, [0])[0].records, 20)
    assert unserved.value.partitions == {0: Truncation(3)}


def test_a_topic_has_the_same_id_and_partitions_for_each_client(broker, rig):
    with broker.admin() as admin, closing(rig.topic.client.open_admin()) as own:
        assert own.describe() == (str(admin.describe_topics([rig.name])[0]["topic_id"]), [0, 1])
        assert own.cleanup_policy() == "delete"


def test_asking_for_a_topic_does_not_create_it(broker, kafka_client):
    with closing(topic_at(broker.url("never-made"), kafka_client).client.open_admin()) as admin:
        assert [admin.describe(), admin.describe()] == [None, None]


def test_a_record_comes_whole(broker, rig):
    with broker.producer() as producer:
        producer.send(rig.name, b"value", b"key", [("trace", b"7")], partition=0, timestamp_ms=1234)
        producer.send(rig.name, None, b"gone", partition=0).get(30)
    consumer = rig.reading(Position(0, None))
    records = wait_until(lambda: consumer.poll(100, [0])[0].records)
    assert (records.topic, records.payloads, records.offsets.tolist()) == (rig.name, [b"value", None], [0, 1])
    assert (records.times[0], records.keys()) == (1234, [b"key", b"gone"])
    assert [list(headers or ()) for headers in records.headers()] == [[("trace", b"7")], []]


def test_reading_goes_on_wherever_it_is_told_to(broker, rig):
    broker.send(rig.name, [b"0", b"1", b"2"], 0)
    consumer = rig.reading(Position(1, 0))
    assert read_up_to(consumer, 3) == ([b"1", b"2"], (3, 0))
    consumer.read_from(0, Position(0, None))
    assert read_up_to(consumer, 3) == ([b"0", b"1", b"2"], (3, 0))
    consumer.read_from(0, Position(3, 0))
    wait_until(lambda: consumer.poll(100, [0])[0].position == (3, 0) and consumer.has_ruled_out_truncation(), 20)
    assert consumer.high_watermark(0) == 3


def test_a_position_passes_aborted_records_and_markers_and_stops_at_an_open_transaction(broker, rig):
    with broker.producer(transactional_id=rig.name) as producer:
        producer.init_transactions()
        for value, end in (
            (b"kept", producer.commit_transaction),
            (b"no", producer.abort_transaction),
            (b"open", None),
        ):
            producer.begin_transaction()
            producer.send(rig.name, value, partition=0).get(30)
            if end:
                end()
        consumer = rig.reading(Position(0, None))
        assert read_up_to(consumer, 4) == ([b"kept"], (4, 0))
        assert consumer.end_offsets([0, 1], TIMEOUT_MS) == {0: 4, 1: 0}


@pytest.mark.parametrize(
    ("position", "reports"),
    [(Position(1, None), [None]), (Position(9, None), [None]), (Position(9, 0), [None, Truncation(3)])],
)
def test_an_offset_that_kafka_lacks_is_raised_and_never_skipped(broker, rig, position, reports):
    broker.send(rig.name, [b"0", b"1", b"2"], 0)
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(rig.name, 0): 2})
    consumer = rig.reading(position)
    with pytest.raises(UnservedError) as unserved:
        wait_until(lambda: consumer.poll(100, [0])[0].records, 20)
    assert unserved.value.partitions[0] in reports
    assert consumer.first_offset(0) == 2
    consumer.read_from(0, Position(2, None))
    assert read_up_to(consumer, 3)[0] == [b"2"]


def test_a_group_is_shared_with_the_other_client_and_reads_nothing_unasked(broker, rig, kafka_client):
    broker.send(rig.name, [b"0"], 0)
    other_client = topic_at(broker.url(rig.name), "kafka-python" if kafka_client == "confluent" else "confluent").client
    members = {rig.consumer(): Rebalances()}

    def shares():
        for consumer in members:
            assert consumer.poll(300, []) == {}
        is_stable = all(rebalances.is_stable for rebalances in members.values())
        return sorted(sorted(consumer.assignment()) for consumer in members) if is_stable else None

    (first,) = members
    first.join_group(members[first])
    wait_until(lambda: shares() == [[0, 1]])
    first.read_from(0, Position(0, None))
    assert read_up_to(first, 1)[0] == [b"0"]
    first.show_offsets({0: 1})
    with broker.admin() as admin:
        wait_until(lambda: shares() and "offset=1" in str(admin.list_group_offsets(rig.name)))

    second = rig.enter_context(closing(other_client.open_consumer(rig.name, SESSION_MS)))
    members[second] = Rebalances()
    second.join_group(members[second])
    wait_until(lambda: shares() == [[0], [1]])


def test_a_join_for_added_partitions_is_finished_although_the_poll_that_began_it_timed_out(broker, rig):
    consumer = rig.consumer()
    rebalances = Rebalances()
    consumer.join_group(rebalances)

    def has_partitions(count):
        consumer.poll(1_000, [])
        return rebalances.is_stable and len(consumer.assignment()) == count

    wait_until(lambda: has_partitions(2))
    version = rebalances.version
    with broker.admin() as admin:
        admin.create_partitions({rig.name: 3})
    wait_until(lambda: consumer.poll(0, []) or rebalances.version != version)
    time.sleep(1)  # the broker answers while nobody polls
    wait_until(lambda: has_partitions(3), 20)


def test_a_writer_keeps_the_order_and_puts_a_key_where_kafkas_own_clients_do(rig):
    keys = [b"order%d" % number for number in range(40)]
    with closing(KafkaWriter(rig.topic)) as writer:
        assert writer.partitions() == [0, 1]
        for key in keys:
            writer.send(key, key)
        writer.send(None, b"last", partition=0)
        writer.flush()
    expected = [*(key for key in keys if partition_of(key, [0, 1]) == 0), b"last"]
    assert read_up_to(rig.reading(Position(0, None)), len(expected))[0] == expected


@pytest.mark.parametrize("size", [5_000, 2_000_000], ids=["for the topic", "for the client"])
def test_a_record_that_is_too_large_is_named(broker, kafka_client, size):
    address = broker.url(broker.create_topic(configs={"max.message.bytes": "1000"}))
    writer = KafkaWriter(topic_at(address, kafka_client, {"compression_type": "none"}))
    with closing(writer), pytest.raises(InputError, match=f"{size:,} bytes with the key 'big': it is too large"):
        writer.send(b"big", bytes(size))
        writer.flush()


def test_no_broker_is_an_outage(kafka_client):
    with pytest.raises(KafkaUnavailableError, match="is unavailable"):
        topic_at(f"kafka://{HOST}:{free_port()}/orders", kafka_client).client.open_producer()
