"""A worker's filters apply to the changes that it publishes."""

import pytest

import streamfim
from streamfim.worker.lifecycle import Worker
from tests.cli.calling import as_lines


def orders():
    """Tea moves from mugs to cake, and jam goes with bread more often than it did."""
    before = {"tea mug": 100, "jam bread": 50, "jam": 50, "cake": 100}
    recent = {"tea cake": 100, "jam bread": 100, "mug": 100}
    for day, baskets in (("2026-02-01", before), ("2026-02-05", recent)):
        for items, count in baskets.items():
            yield from [{"time": day, "items": items.split()}] * count


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"antecedent": ["tea", "jam"]}, {"tea>mug": "gone", "tea>cake": "new", "jam>bread": "stronger"}),
        ({"item": "tea", "not_consequent": ["mug", "tea"]}, {"tea>cake": "new"}),
        ({"consequent": "tea", "not_antecedent": "c*"}, {"mug>tea": "gone"}),
        (
            {"antecedent": ["tea", "jam"], "min_measure": "kulczynski=0.9"},
            {"tea>mug": "gone", "tea>cake": "new", "jam>bread": "new"},
        ),
        ({"min_measure": ["kulczynski=0.9", "lift=4"]}, {}),
    ],
)
def test_changes_obey_the_workers_filters(tmp_path, filters, expected):
    with published(tmp_path, **filters) as client:
        assert kinds(client.changes()) == expected
        assert client.meta()["changes"] == len(expected)


def test_a_reader_filters_changes_by_any_published_measure_of_either_period(tmp_path):
    with published(tmp_path, antecedent=["tea", "jam"]) as client:
        assert kinds(client.changes(min_measure="kulczynski=0.5")) == {"tea>cake": "new", "jam>bread": "stronger"}
        earlier = client.changes(min_measure="before_kulczynski=0.5", sort="before_imbalance_ratio")
        assert [(row.before_kulczynski, row.kulczynski) for row in earlier] == [(1, 0), (0.75, 1)]


def published(folder, **filters):
    (folder / "orders.jsonl").write_text(as_lines(orders()))
    places = {"source": str(folder / "orders.jsonl"), "store": str(folder / "store.db"), "role": "ingest,mine"}
    mining = {"window": ["1d", "10d"], "min_count": 10, "prune": "none", "min_confidence": 0.3}
    Worker({"until_end": True, **places, **mining, **filters}).run()
    return streamfim.Client(places["store"])


def kinds(changes):
    return {f"{row.antecedent[0]}>{row.consequent[0]}": row.change for row in changes}
