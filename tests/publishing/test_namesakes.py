"""Sinks of one kind, and sources with one label, are told apart."""

from types import SimpleNamespace

import pytest

from streamfim.config.settings import ServiceSettings
from streamfim.formats.snapshot import Snapshot, View
from streamfim.formats.state import Origin
from streamfim.miner.positions import keyed_positions
from streamfim.miner.sink import Sink
from streamfim.plugins import Publisher
from streamfim.runtime.context import Context
from streamfim.runtime.metrics import Metrics
from streamfim.store.partition import Partition
from tests.service.running import jsonl, sales, stream_of, to_end
from tests.support.processes import run


def test_a_working_publisher_does_not_hide_a_failing_one_of_its_kind():
    addresses = ("other://", "test://ann:secret@down", "test://up")
    context = Context(None, ServiceSettings(publish=addresses), Metrics("default"))

    def open_destination(address, options):
        context.stopping.set()  # after this one delivery
        if "down" in address:
            raise OSError
        return SimpleNamespace(publish=lambda snapshot: None, close=lambda: None)

    for address in addresses[1:]:
        sink = Sink(Publisher("test", "", open_destination), address, {}, context)
        sink.offer(Snapshot(View(), {}, {}, {}))
        context.stopping.clear()
        sink.run()
    assert context.health.reasons_not_ready() == ["the test publisher of address 2 is failing"]


@pytest.mark.parametrize(
    ("origins", "expected"),
    [
        (
            {"kafka-new-0": Origin("t[0]", "t", "new"), "kafka-old-0": Origin("t[0]", "t", "old", replaced=True)},
            {"t[0]": 1, "t[0] (kafka-old-0)": 2},
        ),
        (
            {"file-a": Origin("x.csv", file="/a/x.csv", turn=2), "file-b": Origin("x.csv", file="/b/x.csv", turn=1)},
            {"x.csv": 1, "x.csv (file-b)": 2},
        ),
        (
            {"file-a": Origin("x.csv", file="/a/x.csv", turn=2), "file-b": Origin("x.csv", file="/a/x.csv", turn=1)},
            {"x.csv": 1},
        ),
        ({"pipe-a": Origin("in"), "pipe-b": Origin("fifo")}, {"in": 1, "fifo": 2}),
        ({"pipe-a": Origin("in"), "pipe-b": Origin("in")}, {"in (pipe-a)": 1, "in (pipe-b)": 2}),
    ],
)
def test_a_label_goes_to_the_source_with_the_best_claim(tmp_path, origins, expected):
    stream = stream_of(tmp_path / "store.db")
    partitions = [Partition(stream, "generation", name, origin) for name, origin in origins.items()]
    assert keyed_positions(dict(zip(partitions, (1, 2), strict=True))) == expected


@pytest.mark.slow
def test_a_snapshot_has_the_position_of_each_pipe(tmp_path):
    store = tmp_path / "store.db"
    flags = ["--until-end", "--role", "ingest", "--listen", "127.0.0.1:0"]
    for count in (2, 5):
        run("run", "--source", "-", "--store", store, *flags, input=jsonl(sales("a", count)))
    with to_end(store) as client:
        assert sorted(client.meta()["positions"].values()) == [3, 6]
