"""What a consumer makes of fetches that hold no records."""

from contextlib import closing

import pytest
from kafka import TopicPartition

from streamfim.kafka import fetching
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
    with closing(topic.open_consumer(topic.name, session_timeout_ms=6_000)) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, 0)
        yield consumer


def test_an_empty_fetch_keeps_the_leader_epoch(broker, consumer, partition):
    broker.send(partition.topic, sales("a"))
    fetching.seek(consumer, partition, fetching.Position(1, leader_epoch=0))
    wait_until(lambda: consumer.poll(100) or consumer.highwater(partition))
    assert fetching.position(consumer, partition) == (1, 0)
