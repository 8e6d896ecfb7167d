"""A measure keeps its fraction whatever it is called, in every output and through the store."""

import io

import pyarrow.parquet
import pytest

import streamfim
from streamfim.plugins import Measure
from streamfim.worker.lifecycle import Worker
from tests.cli.calling import call
from tests.plugins.test_faults import plugin

BASKETS = [["a", "b"], ["a", "b"]]


@pytest.mark.parametrize("name", ["discount", "miss_count"])
def test_a_function_whose_name_ends_in_count_keeps_its_fraction_in_frames(name):
    rules = streamfim.mine(BASKETS, measures=[Measure(name, lambda n: n.both / 8)]).rules
    assert list(rules.to_pandas()[name]) == list(rules.to_polars()[name]) == [0.25, 0.25]


def test_a_plugins_discount_keeps_its_fraction_through_the_store(folder):
    plugin("shop.py", measures="Measure('discount', lambda n: n.both / 8)")
    (folder / "pairs.jsonl").write_text('{"items": ["a", "b"]}\n' * 2)
    mining = {"plugin": "shop.py", "measures": "discount", "min_count": 1, "prune": "none"}
    Worker({"source": "pairs.jsonl", "until_end": True, "role": "ingest,mine", **mining}).run()
    assert [row["discount"] for row in call("rules --min-measure discount=0.2 --output jsonl").rows] == [0.25, 0.25]
    assert call("rules --output csv").lines[1].endswith(",0.25")
    written = io.BytesIO(call("rules --output parquet").bytes)
    assert pyarrow.parquet.read_table(written)["discount"].to_pylist() == [0.25, 0.25]


@pytest.mark.parametrize("name", ["offset", "name", "items"])
def test_a_function_cannot_take_the_name_of_a_field_that_is_no_score(name):
    with pytest.raises(streamfim.InputError, match=f"{name!r} is taken"):
        streamfim.mine(BASKETS, measures=[Measure(name, lambda n: n.both / 8)])
