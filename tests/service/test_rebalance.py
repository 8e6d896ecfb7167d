"""A rebalance ends, however the polls fall."""

import time
from contextlib import closing

import pytest

from streamfim.kafka.rebalance import RebalanceListener
from streamfim.kafka.topic import Topic
from tests.support.servers import wait_until

pytestmark = pytest.mark.slow


def test_a_join_for_added_partitions_is_finished_although_the_poll_that_began_it_timed_out(broker):
    topic = Topic.parse(broker.url(broker.create_topic(1)), {})
    with closing(topic.open_consumer(topic.name, session_timeout_ms=6_000)) as consumer, broker.admin() as admin:
        listener = RebalanceListener(consumer)
        consumer.subscribe([topic.name], listener=listener)

        def has_partitions(count):
            consumer.poll(timeout_ms=1_000)
            return listener.is_stable and len(consumer.assignment()) == count

        wait_until(lambda: has_partitions(1))
        admin.create_partitions({topic.name: 2})
        wait_until(lambda: consumer.poll(timeout_ms=0) or not listener.is_stable)
        time.sleep(1)  # the broker answers while nobody polls
        wait_until(lambda: has_partitions(2), 20)
