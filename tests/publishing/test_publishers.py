"""Snapshots sent on to a real Kafka topic, and a publisher that fails."""

import json
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from kafka import KafkaConsumer, TopicPartition

import streamfim
from streamfim.config.settings import ServiceSettings
from streamfim.formats.snapshot import Snapshot, View
from streamfim.miner.sink import Sink
from streamfim.plugins import Publisher
from streamfim.runtime.context import Context
from streamfim.runtime.metrics import Metrics
from streamfim.worker.lifecycle import Worker

pytestmark = pytest.mark.slow

FLAKY = """
import pathlib
from streamfim.plugins import Publisher, hookimpl

class Outlet:
    def __init__(self, address, options):
        self.file = pathlib.Path(address.removeprefix("file://"))
    def publish(self, snapshot):
        if not self.file.exists():
            self.file.touch()
            raise OSError("not yet")
        self.file.write_text(snapshot.meta["id"])
    def close(self):
        pass

@hookimpl
def streamfim_publishers():
    return [Publisher("file", "The last snapshot's id.", Outlet)]
"""


def work(tmp_path, items, event=(), **settings):
    (tmp_path / "events.jsonl").write_text(json.dumps({"items": items, **dict(event)}) + "\n")
    places = {"source": str(tmp_path / "events.jsonl"), "store": str(tmp_path / "store.db"), "role": "ingest,mine"}
    Worker(places | {"until_end": True, "min_count": 1, "prune": "none", **settings}).run()
    return streamfim.Client(places["store"])


def records_of(broker, topic):
    with closing(KafkaConsumer(bootstrap_servers=broker.servers)) as consumer:
        consumer.assign([partition := TopicPartition(topic, 0)])
        consumer.seek_to_beginning()
        return [next(consumer) for _ in range(consumer.end_offsets([partition])[partition])]


def test_a_topic_gets_whole_snapshots_in_pages_with_an_end_marker(broker, tmp_path):
    topic = broker.create_topic()
    client = work(tmp_path, [f"{number:0900}" for number in range(15)], publish=broker.url(topic))
    records = records_of(broker, topic)
    *pages, end = (one for record in records if (one := json.loads(record.value))["snapshot"] == client.meta()["id"])

    assert json.loads(records[-1].key) == ["default", "30d", None]
    assert (end["type"], end["pages"], end["meta"]) == ("end", len(pages), client.meta())
    assert [page["page"] for page in pages] == list(range(len(pages)))
    assert len(pages) > sum(client.meta()["pages"].values())  # these long names make pages too large for a broker
    for kind, listing in {"rules": client.rules(), "itemsets": client.itemsets()}.items():
        assert [row for page in pages if page["type"] == kind for row in page["rows"]] == list(listing.json_records())


def test_a_publisher_that_raises_is_offered_the_snapshot_again(tmp_path, caplog):
    (tmp_path / "flaky.py").write_text(FLAKY)
    client = work(tmp_path, ["a", "b"], plugin=tmp_path / "flaky.py", publish=f"file://{tmp_path}/last")
    assert (tmp_path / "last").read_text() == client.meta()["id"]
    assert "the file publisher failed: OSError: not yet" in caplog.text


def test_a_view_that_keeps_changing_does_not_starve_the_others():
    context = Context(None, ServiceSettings(), Metrics("default"))
    delivered = []
    busy, quiet = (Snapshot(View(segment=name), {}, {}, {}) for name in ("busy", "quiet"))

    def publish(snapshot):
        delivered.append(snapshot.view.segment)
        sink.offer(replace(busy)) if len(delivered) < 3 else context.stopping.set()

    destination = SimpleNamespace(publish=publish, close=lambda: None)
    sink = Sink(Publisher("test", "", lambda *_: destination), "test://", {}, context)
    sink.offer(busy)
    sink.offer(quiet)
    sink.run()
    assert delivered == ["busy", "quiet", "busy"]


def test_a_topic_hears_that_a_segment_has_left(broker, tmp_path):
    topic = broker.create_topic()
    work(tmp_path, ["a"], event={"segment": "old", "time": "2026-01-01"})
    work(tmp_path, ["b"], event={"time": "2026-03-01"}, publish=broker.url(topic))
    last = {tuple(json.loads(record.key)): json.loads(record.value) for record in records_of(broker, topic)}
    marker = last["default", "30d", "old"]
    assert (marker["type"], marker["pages"], marker["meta"]["withdrawn"]) == ("end", 0, True)
