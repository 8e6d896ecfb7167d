"""A reader that gets nowhere says so, although kafka-python raises nothing."""

from unittest.mock import patch

import pytest
from kafka import KafkaConsumer, errors
from kafka.cluster import ClusterMetadata
from kafka.consumer.fetcher import Fetcher

from streamfim.kafka.kafka_python.consumer import RebalanceListener
from tests.service.running import SkippingClock, running, sales

pytestmark = pytest.mark.slow


def until_warned(worker, clock, words):
    """Let time pass quickly until `status` has a warning with these words."""
    worker.until(lambda: words in str(worker.client.status()["warnings"]) or clock.skip(1))


def until_not_warned(worker, words):
    worker.until(lambda: words not in str(worker.client.status()["warnings"]))


def test_a_partition_that_is_not_served_shows_its_lag_and_fails_while_the_others_are_read(broker, tmp_path):
    topic = broker.create_topic(2)
    clock = SkippingClock()
    fetchable = Fetcher._fetchable_partitions

    def all_but_the_first(fetcher):
        return [partition for partition in fetchable(fetcher) if partition.partition]

    broker.send(topic, sales("a"), 0)
    with running(tmp_path / "store.db", broker.url(topic), time_source=clock) as worker:
        worker.until_counts({"a": 1})
        with patch.object(Fetcher, "_fetchable_partitions", all_but_the_first):
            for count in (1, 2):  # after the second, no fetch of the first partition is under way
                broker.send(topic, sales("b"), 1)
                worker.until_counts({"a": 1, "b": count})
            broker.send(topic, sales("a", 4), 0)
            until_warned(worker, clock, f"serves no records of {topic}[0]")
            assert [partition["lag"] for partition in worker.client.status()["partitions"]] == [4, 0]
            broker.send(topic, sales("b"), 1)
            worker.until_counts({"a": 1, "b": 3})
            assert "serves no records" in str(worker.client.status()["warnings"])
        worker.until_counts({"a": 5, "b": 3})
        until_not_warned(worker, "serves no records")


def test_end_offsets_that_cannot_be_had(broker, tmp_path):
    topic = broker.create_topic()
    clock = SkippingClock()
    broker.send(topic, sales("a"))
    with running(tmp_path / "store.db", broker.url(topic), time_source=clock) as worker:
        worker.until_counts({"a": 1})
        gauge = worker.worker.context.metrics.registry.get_sample_value
        labels = {"stream": "default", "partition": f"{topic}[0]"}
        with patch.object(KafkaConsumer, "end_offsets", side_effect=errors.KafkaTimeoutError):
            until_warned(worker, clock, "does not say where")
            assert not worker.client.status()["lag_is_current"]
            assert gauge("streamfim_consumer_lag", labels) is None
        until_not_warned(worker, "does not say where")
        worker.until(lambda: gauge("streamfim_consumer_lag", labels) == 0)


def test_a_partition_without_a_leader_is_waited_for_while_the_others_are_read(broker, tmp_path):
    topic = broker.create_topic(2)
    clock = SkippingClock()
    leader_of = ClusterMetadata.leader_for_partition

    def none_for_the_first(cluster, partition):
        return -1 if partition.partition == 0 else leader_of(cluster, partition)

    broker.send(topic, sales("a"), 0)
    with running(tmp_path / "store.db", broker.url(topic), time_source=clock) as worker:
        worker.until_counts({"a": 1})
        with patch.object(ClusterMetadata, "leader_for_partition", none_for_the_first):
            until_warned(worker, clock, "does not say where")
            broker.send(topic, sales("b"), 1)
            worker.until_counts({"a": 1, "b": 1})
        broker.send(topic, sales("a"), 0)
        worker.until_counts({"a": 2, "b": 1})
        until_not_warned(worker, "does not say where")


def test_a_group_that_does_not_become_stable(broker, tmp_path):
    clock = SkippingClock()
    with (
        patch.object(RebalanceListener, "on_partitions_assigned"),
        patch.object(KafkaConsumer, "poll", lambda *_, **__: clock.skip(1) or {}),
        running(tmp_path / "store.db", broker.url(broker.create_topic()), time_source=clock) as worker,
    ):
        until_warned(worker, clock, "consumer group does not become stable")


def test_a_client_that_never_joins_its_group_is_replaced(broker, tmp_path):
    topic = broker.create_topic()
    broker.send(topic, sales("a"))
    clock = SkippingClock()
    poll = KafkaConsumer.poll
    clients = []

    def stuck_for_the_first(client, **options):
        clients.append(client)
        return clock.skip(1) or {} if client is clients[0] else poll(client, **options)

    with (
        patch.object(KafkaConsumer, "poll", stuck_for_the_first),
        running(tmp_path / "store.db", broker.url(topic), time_source=clock) as worker,
    ):
        worker.until_counts({"a": 1})
        until_not_warned(worker, "does not become stable")
