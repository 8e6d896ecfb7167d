"""The worker between a real broker and a real Redis."""

import csv
import gzip
from collections import Counter
from datetime import UTC, datetime
from fractions import Fraction

import pytest

import streamfim
from streamfim.testing import oracle
from tests.support.processes import TEXTBOOK, WorkerProcess, run

pytestmark = pytest.mark.slow

HOUR = 3600


def online_retail_events(data):
    with gzip.open(data / "online_retail.csv.gz", "rt") as file:
        for line in csv.DictReader(file):
            if int(line["Quantity"]) > 0:
                time = datetime.fromisoformat(line["InvoiceDate"]).replace(tzinfo=UTC).timestamp()
                yield {"id": line["InvoiceNo"], "time": time, "items": [line["StockCode"].strip()]}


def test_online_retail_through_a_sigkill_equals_the_oracle(data, broker, redis_server, tmp_path):
    topic = broker.create_topic(partitions=3)
    sent = run("send", data / "online_retail.csv.gz", broker.url(topic))
    total = int(sent.stderr.split("Sent ")[1].split()[0].replace(",", ""))
    flags = ["--source", broker.url(topic), "--store", redis_server.url, "--window", "30d", "--takeover", "3s"]
    flags += ["--min-count", "95", "--max-length", "3", "--min-confidence", "0.3", "--prune", "none"]
    client = streamfim.Client(redis_server.url)

    slowly = ["--kafka-option", "max_poll_records=1", "--kafka-option", "max_partition_fetch_bytes=1"]
    with WorkerProcess(tmp_path, *flags, *slowly) as worker:
        worker.until(lambda: client.status()["events"]["accepted"])
    assert 0 < client.status()["events"]["accepted"] < total
    run("run", *flags, "--until-end")

    events = list(online_retail_events(data))
    end = (max(event["time"] for event in events) // HOUR + 1) * HOUR
    baskets = oracle.baskets(events, end - 30 * 24 * HOUR, end)
    assert client.status()["events"] == {"accepted": total, "skipped": 0, "rejected": 0}
    assert client.meta()["baskets"] == len(baskets)
    assert client.item_counts() == Counter(item for basket in baskets for item in basket)
    paired = {item for itemset in oracle.itemsets(baskets, 95, 2) if len(itemset) == 2 for item in itemset}
    expected = oracle.rules(oracle.itemsets([basket & paired for basket in baskets], 95, 3), Fraction(3, 10), 1)
    assert len(expected) > 50
    assert oracle.listed_rules(client.rules()) == expected


def test_a_live_topic_with_bad_records_then_sigterm(broker, redis_server, tmp_path):
    topic = broker.create_topic(partitions=2)
    client = streamfim.Client(redis_server.url)
    flags = ["--source", broker.url(topic), "--store", redis_server.url, "--every", "200ms", *TEXTBOOK]
    with WorkerProcess(tmp_path, *flags) as worker:
        broker.send(topic, [b"{not json, secret", {"id": 1, "items": ["a"]}, None, {"id": 2, "items": ["c"]}], 0)
        broker.send(topic, [{"id": 1, "items": ["b"]}, {"items": ["a"], "time": "3000-01-01"}], 1)
        worker.until(lambda: client.item_counts() == {"a": 1, "b": 1, "c": 1})

        assert client.meta()["baskets"] == 2
        assert {(row.partition, row.offset, row.reason) for row in client.rejected()} == {
            (f"{topic}[0]", 0, "not valid JSON"),
            (f"{topic}[1]", 1, "the time is more than 26 hours ahead"),
        }
        worker.until(lambda: worker.metric("baskets", window="30d") == 2)
        outcomes = {name: worker.metric("events_total", outcome=name) for name in ("accepted", "skipped", "rejected")}
        assert outcomes == {"accepted": 3, "skipped": 1, "rejected": 2}
        assert worker.stop() == 0
    assert client.status()["workers"] == []
    assert not any(b"secret" in redis_server.client.dump(key) for key in redis_server.client.scan_iter())
