"""What kafka-python's consumer makes of fetches that hold no records."""

import struct
from contextlib import closing
from unittest.mock import patch

import pytest
from crc32c import crc32c
from kafka import TopicPartition
from kafka.record import MemoryRecords

from streamfim.kafka.kafka_python import fetching
from streamfim.kafka.topic import Topic
from tests.service.running import sales
from tests.support.servers import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def partition(broker):
    return TopicPartition(broker.create_topic(), 0)


@pytest.fixture
def consumer(broker, partition):
    topic = Topic.parse(broker.url(partition.topic), {"enable_incremental_fetch_sessions": "false"})
    with closing(topic.client.open_consumer(topic.name, session_timeout_ms=6_000)) as wrapped:
        consumer = wrapped._client
        consumer.assign([partition])
        consumer.seek(partition, 0)
        yield consumer


def test_an_empty_fetch_keeps_the_leader_epoch(broker, consumer, partition):
    broker.send(partition.topic, sales("a"))
    fetching.seek(consumer, partition, fetching.Position(1, leader_epoch=0))
    wait_until(lambda: consumer.poll(100) or consumer.highwater(partition))
    assert fetching.position(consumer, partition) == (1, 0)


def emptied_marker(offset):
    """Return a transaction's control batch as the log cleaner leaves it: a header without a record."""
    transactional_control = 0x30
    checked = struct.pack(">hiqqqhii", transactional_control, 0, 0, 0, 7, 0, -1, 0)
    body = struct.pack(">ibI", 0, 2, crc32c(checked)) + checked
    return struct.pack(">qi", offset, len(body)) + body


def test_a_transaction_marker_that_compaction_has_emptied_is_passed(broker, consumer, partition):
    broker.send(partition.topic, sales("in place of the marker"))
    broker.send(partition.topic, sales("a"))

    def with_first_batch_emptied(fetched):
        if not fetched or struct.unpack_from(">q", fetched) != (0,):
            return MemoryRecords(fetched)
        (length,) = struct.unpack_from(">i", fetched, 8)
        return MemoryRecords(emptied_marker(0) + bytes(fetched[12 + length :]))

    with patch("kafka.consumer.fetcher.MemoryRecords", with_first_batch_emptied):
        polled = wait_until(lambda: consumer.poll(100))
    assert [message.offset for message in polled[partition]] == [1]
