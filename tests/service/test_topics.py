"""What Kafka can do to a stream: drop records, re-create a topic, or serve only rejected events."""

import os
import signal
from contextlib import ExitStack
from unittest.mock import patch

import pytest
from kafka import KafkaAdminClient, TopicPartition, errors
from msgspec.structs import replace

from streamfim.core.errors import DamageError, InputError
from tests.service.running import running, sales, stored_partitions, to_end
from tests.support.processes import run
from tests.support.servers import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def db(tmp_path):
    return tmp_path / "store.db"


def drop_records(broker, topic, before):
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): before})


@pytest.mark.usefixtures("with_each_client")
def test_records_dropped_before_they_were_read(broker, db):
    topic = broker.create_topic(2)
    broker.send(topic, sales("read", 2), 0)
    client = to_end(db, broker.url(topic))
    broker.send(topic, sales("dropped", 3) + sales("kept", 4), 0)
    broker.send(topic, sales("beside", 5), 1)
    drop_records(broker, topic, 5)
    for _ in range(2):
        with pytest.raises(DamageError, match=r"\[0\]: Kafka has dropped offsets 2 to 4.*--accept-gap"):
            to_end(db, broker.url(topic))
    assert to_end(db, broker.url(topic), accept_gap=True).item_counts() == {"read": 2, "kept": 4, "beside": 5}
    assert client.status()["partitions"][0]["gaps"] == [{"wanted": 2, "resumed": 5}]
    assert "Kafka had dropped events" in client.meta()["incomplete"][0]
    assert "has a gap" in run("status", "--store", db).stdout


@pytest.mark.usefixtures("with_each_client")
def test_a_gap_in_one_partition_costs_its_neighbours_nothing(broker, db):
    topic = broker.create_topic(4)
    to_end(db, broker.url(topic))
    for partition in range(4):
        broker.send(topic, sales(str(partition), 10), partition)
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(topic, 1): 4, TopicPartition(topic, 3): 10})
    assert to_end(db, broker.url(topic), accept_gap=True).item_counts() == {"0": 10, "1": 6, "2": 10}


def test_a_gap_that_no_event_follows_marks_the_snapshot_too(broker, db):
    topic = broker.create_topic()
    to_end(db, broker.url(topic))
    broker.send(topic, sales("dropped", 2))
    drop_records(broker, topic, 2)
    assert "Kafka had dropped events" in to_end(db, broker.url(topic), accept_gap=True).meta()["incomplete"][0]


def test_a_first_start_on_a_topic_that_has_lost_its_oldest_records(broker, db):
    topic = broker.create_topic()
    broker.send(topic, sales("a", 5))
    drop_records(broker, topic, 2)
    meta = to_end(db, broker.url(topic)).meta()
    assert meta["baskets"] == 3
    assert "Kafka had dropped events" in meta["incomplete"][0]


@pytest.mark.usefixtures("with_each_client")
def test_a_broker_that_has_lost_records_which_were_read(broker, db):
    topic = broker.create_topic()
    broker.send(topic, sales("a", 2))
    to_end(db, broker.url(topic))
    (partition,) = stored_partitions(db)
    assert partition.commit(partition.cursor(), replace(partition.cursor(), position=9))
    with pytest.raises(DamageError, match=r"lost the records from offset 2 on.*--accept-gap"):
        to_end(db, broker.url(topic))
    to_end(db, broker.url(topic), accept_gap=True)
    broker.send(topic, sales("b", 3))
    assert to_end(db, broker.url(topic)).item_counts() == {"a": 2, "b": 3}


def test_a_truncated_log_whose_offsets_are_used_again(broker, tmp_path):
    new_orders = {broker.create_topic(): count for count in (8, 5)}  # past the stored position, and just up to it
    kept_bytes = {}
    for topic in new_orders:
        broker.send(topic, sales("kept", 5))
        (segment,) = (broker.folder / "data" / f"{topic}-0").glob("*.log")
        kept_bytes[segment] = segment.stat().st_size
        broker.send(topic, sales("lost", 5))
        to_end(tmp_path / f"{topic}.db", broker.url(topic))
    broker.stop(signal.SIGKILL)
    try:
        for segment, size in kept_bytes.items():
            os.truncate(segment, size)
    finally:
        broker.start()

    for topic, count in new_orders.items():
        broker.send(topic, sales("new", count))
        db = tmp_path / f"{topic}.db"
        for kafka_client in ("kafka-python", "confluent"):
            with pytest.raises(DamageError, match=r"lost the records from offset 5 on.*--accept-gap"):
                to_end(db, broker.url(topic), kafka_client=kafka_client)
        assert to_end(db, broker.url(topic), accept_gap=True).item_counts() == {"kept": 5, "lost": 5, "new": count}


@pytest.mark.usefixtures("with_each_client")
def test_a_leader_epoch_that_the_broker_never_had_is_a_loss_too(broker, db):
    topic = broker.create_topic()
    broker.send(topic, sales("a", 2))
    to_end(db, broker.url(topic))
    (partition,) = stored_partitions(db)
    assert partition.commit(partition.cursor(), replace(partition.cursor(), leader_epoch=99))
    broker.send(topic, sales("b"))
    with pytest.raises(DamageError, match="lost the records"):
        to_end(db, broker.url(topic))
    assert to_end(db, broker.url(topic), accept_gap=True).item_counts() == {"a": 2, "b": 1}


@pytest.mark.usefixtures("with_each_client")
def test_a_topic_that_is_created_again(broker, db):
    topic = broker.create_topic()
    broker.send(topic, sales("old", 2))
    with running(db, broker.url(topic)) as worker:
        worker.until_counts({"old": 2})
        with broker.admin() as admin:
            admin.delete_topics([topic])
        worker.until(lambda: "there is no topic" in str(worker.client.status()["warnings"]))
        broker.create_topic(name=topic)  # this fails if the worker has made the topic again by asking for it
        broker.send(topic, sales("new", 5))
        assert "was re-created" in str(worker.failure())
    with pytest.raises(DamageError, match=r"re-created.*--accept-gap"):
        to_end(db, broker.url(topic))
    client = to_end(db, broker.url(topic), accept_gap=True)
    assert client.item_counts() == {"old": 2, "new": 5}
    assert "has a gap: its topic was re-created" in client.status()["warnings"][0]


def without_topic_ids():
    """Within this context, the broker describes topics as one before Kafka 2.8 does."""
    describe = KafkaAdminClient.describe_topics

    def describe_without_ids(admin, topics):
        return [description | {"topic_id": None} for description in describe(admin, topics)]

    return patch.object(KafkaAdminClient, "describe_topics", describe_without_ids)


def test_a_topic_that_gets_its_first_id_is_the_same_topic(broker, db):
    topic = broker.create_topic()
    broker.send(topic, sales("before", 2))
    with without_topic_ids():
        to_end(db, broker.url(topic))
    broker.send(topic, sales("after", 3))
    client = to_end(db, broker.url(topic), accept_gap=True)
    assert client.item_counts() == {"before": 2, "after": 3}
    assert "re-created" not in str(client.status()["warnings"])

    with without_topic_ids():  # a broker that the rolling upgrade has not reached
        assert to_end(db, broker.url(topic)).item_counts() == {"before": 2, "after": 3}

    with broker.admin() as admin:
        admin.delete_topics([topic])
    wait_until(lambda: broker.create_topic(name=topic), ignoring=errors.TopicAlreadyExistsError)
    with pytest.raises(DamageError, match="re-created"):
        to_end(db, broker.url(topic))


def test_a_running_worker_goes_on_when_its_topic_gets_its_first_id(broker, db):
    topic = broker.create_topic()
    broker.send(topic, sales("before", 2))
    with ExitStack() as old_broker:
        old_broker.enter_context(without_topic_ids())
        with running(db, broker.url(topic)) as worker:
            worker.until_counts({"before": 2})
            old_broker.close()
            broker.send(topic, sales("after", 3))
            worker.until_counts({"before": 2, "after": 3})


@pytest.mark.parametrize("count", [3, 30])
def test_a_wrong_field_name_never_skips_a_new_topic(broker, db, count):
    topic = broker.create_topic()
    broker.send(topic, [{"skus": ["a"]}] * count)
    flags = ["--source", broker.url(topic), "--store", db, "--until-end", "--listen", "127.0.0.1:0"]
    assert "--retry-rejected" in run("run", *flags, status=2).stderr
    with pytest.raises(InputError, match="rejected"):
        to_end(db, broker.url(topic))
    client = to_end(db, broker.url(topic), items_field="skus")
    assert client.status()["events"] == {"accepted": count, "skipped": 0, "rejected": 0}


@pytest.mark.parametrize(
    "remedy, counts",
    [({"retry_rejected": True, "items_field": "skus"}, {"a": 2, "b": 1_000}), ({"skip_rejected": True}, {"a": 2})],
)
def test_a_long_streak_of_rejected_events_at_the_end_of_a_topic(broker, db, remedy, counts):
    topic = broker.create_topic()
    broker.send(topic, sales("a", 2) + [{"skus": ["b"]}] * 1_000)
    for _ in range(2):
        with pytest.raises(InputError, match=r"1,000 events from offset 2 on.*--retry-rejected.*--skip-rejected"):
            to_end(db, broker.url(topic))
    assert to_end(db, broker.url(topic), **remedy).item_counts() == counts
    assert to_end(db, broker.url(topic)).item_counts() == counts


def test_ingesters_of_one_topic_must_read_the_same_fields(broker, db):
    topic = broker.create_topic()
    with running(db, broker.url(topic), role="ingest", takeover="10s") as first:
        first.until(lambda: first.client.status()["workers"])
        with pytest.raises(InputError, match="--items-field unset, and this one with skus"):
            to_end(db, broker.url(topic), items_field="skus")


def test_a_backlog_is_marked_until_it_has_been_read(broker, db):
    topic = broker.create_topic()
    broker.send(topic, sales("a") + [b"bad"] * 1_000 + sales("a"))
    assert to_end(db).meta()["incomplete"] == ["No source has been read yet."]
    with pytest.raises(InputError):  # a sure way to stop half-way
        to_end(db, broker.url(topic))
    assert to_end(db).meta()["incomplete"] == ["A backlog has not been read yet."]
    assert to_end(db, broker.url(topic), skip_rejected=True).meta()["incomplete"] == []


@pytest.mark.usefixtures("with_each_client")
def test_until_end_passes_aborted_records_and_stops_at_an_open_transaction(broker, db):
    topic = broker.create_topic()
    with broker.producer(transactional_id=topic) as producer:
        producer.init_transactions()
        for item, end in ((b"kept", producer.commit_transaction), (b"no", producer.abort_transaction), (b"open", None)):
            producer.begin_transaction()
            producer.send(topic, b'{"items": ["%b"]}' % item).get(60)
            if end:
                end()
        assert to_end(db, broker.url(topic)).item_counts() == {"kept": 1}


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"takeover": "900ms"}, "refuses this --takeover.*group.min.session.timeout.ms"),
        ({"kafka_option": ["isolation.level=read_uncommitted"]}, "exact counts depend on it"),
        ({"kafka_option": ["fetch_max_bytes=many"]}, "is a whole number"),
        ({"kafka_client": "confluent", "takeover": "900ms"}, "refuses this --takeover"),
        ({"kafka_client": "confluent", "kafka_option": ["auto.offset.reset=latest"]}, "exact counts depend on it"),
        ({"kafka_client": "confluent", "kafka_option": ["max_block_ms=5"]}, "No such.*max.block.ms"),
        (
            {"kafka_client": "confluent", "kafka_option": ["sasl_mechanism=AWS_MSK_IAM"]},
            "needs --kafka-client kafka-py",
        ),
    ],
)
def test_settings_that_kafka_cannot_follow(broker, db, settings, message):
    with pytest.raises(InputError, match=message):
        to_end(db, broker.url(broker.create_topic()), **settings)


@pytest.mark.usefixtures("with_each_client")
def test_a_topic_that_is_missing_or_named_twice(broker, db):
    with pytest.raises(InputError, match="there is no topic absent"):
        to_end(db, broker.url("absent"))
    with pytest.raises(InputError, match="twice"):
        to_end(db, broker.url("absent"), broker.url("absent/"))
