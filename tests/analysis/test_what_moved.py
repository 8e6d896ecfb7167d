"""Changes name what has moved, between two periods and between two segments."""

import random

import pandas as pd
import pytest

import streamfim
from tests.cli.calling import call
from tests.service.running import to_end, written

DAY = 86_400
T0 = 1_700_006_400


def orders(is_later, **fields):
    """Later, peaches are gone, cream is often sold out, and gin goes with tonic more than it did."""
    chance = random.Random(is_later)
    for _ in range(6_000):
        items = {f"filler {chance.randrange(30)}"}
        for item, other, share in [
            ("peaches", "bananas", 0.5),
            ("scones", "cream", 0.4),
            ("gin", "tonic", 0.4 + 0.4 * is_later),
        ]:
            if chance.random() < 0.1:
                items |= {item, other} if chance.random() < share else {item}
        items |= {
            item for item, share in [("bananas", 0.1), ("tonic", 0.02), ("cream", 0.05)] if chance.random() < share
        }
        missing = {"peaches", "cream"} if chance.random() < 0.6 else {"peaches"}
        yield {"items": sorted(items - missing if is_later else items), **fields}


def by_rule(changes):
    return {(*row.antecedent, *row.consequent): (row.change, row.moved, row.tested) for row in changes}


EXPECTED = {
    ("peaches", "bananas"): ("gone", "antecedent sales", "support"),
    ("bananas", "peaches"): ("gone", "consequent sales", "confidence"),
    ("scones", "cream"): ("weaker", "consequent sales", "confidence"),
    ("gin", "tonic"): ("stronger", "pairing", "confidence"),
}


def test_each_change_names_what_moved_and_shows_the_tested_figure(tmp_path):
    events = [*orders(False, time=T0), *orders(True, time=T0 + 20 * DAY)]
    changes = streamfim.changes(pd.DataFrame(events))
    assert EXPECTED.items() <= by_rule(changes).items()
    [gone] = [row for row in changes if row.antecedent == ["peaches"]]
    _, _, row, _ = call("changes --antecedent peaches", written(tmp_path / "orders.jsonl", events)).lines
    assert row.startswith(f"peaches → bananas gone antecedent sales support 0.00 {gone.before_support:.4f} 0 ")


def test_two_segments_differ_alike_in_a_file_and_in_the_store(tmp_path):
    file = written(tmp_path / "orders.jsonl", [*orders(False, segment="FR"), *orders(True, segment="UK")])
    exact = streamfim.changes(file, segment="UK", against="FR", min_count=20)
    assert EXPECTED.items() <= by_rule(exact).items()
    client = to_end(tmp_path / "store.db", file, min_count=20, min_confidence="0.1", prune="redundant,insignificant")
    stored = client.changes(segment="UK", against="FR")
    shared = [field for field in stored.fields if field != "precision"]
    assert set(stored.columns()["precision"]) == {"exact"}
    assert {field: stored.columns()[field] for field in shared} == {field: exact.columns()[field] for field in shared}
    assert len(call("changes --segment UK --against FR --output jsonl --store", tmp_path / "store.db").rows) == len(
        exact
    )


def test_a_count_below_a_segments_threshold_is_taken_at_its_limit(tmp_path):
    alone = [{"items": [item], "segment": segment} for item in ["a", "b", *"c" * 10] * 100 for segment in "XY"]
    together = [{"items": ["a", "b"], "segment": segment} for segment in "X" * 200 + "Y"]
    client = to_end(tmp_path / "store.db", written(tmp_path / "orders.jsonl", alone + together), min_count=5)
    assert {(row.count, row.before_count, row.precision) for row in client.changes(segment="X", against="Y")} == {
        (200, 4, "at most")
    }


@pytest.mark.parametrize(
    "keywords", [{"against": "UK"}, {"segment": "UK", "against": "UK"}, {"segment": "UK", "against": "Fr"}]
)
def test_a_comparison_needs_two_segments(keywords):
    with pytest.raises(streamfim.InputError, match="segment"):
        streamfim.changes(
            pd.DataFrame({"items": [["a"], ["b"]], "shop": ["UK", "FR"]}), segment_field="shop", **keywords
        )


def test_evaluate_tries_each_window_on_the_same_carts(data):
    scores = streamfim.evaluate(data / "online_retail.csv.gz", window=["7d", "30d"], from_="2011-11-01")
    rates = {(row.window, row.method): row for row in scores}
    assert len(rates) == 6
    assert len({row.carts for row in scores}) == 1
    month = rates["30d", "partners"]
    assert rates["7d", "partners"].hit_rate < month.hit_rate < rates["30d", "partners and history"].hit_rate
    assert month.standard_error == pytest.approx((month.hit_rate * (1 - month.hit_rate) / month.carts) ** 0.5)
    assert month.commonest_share < 0.5 < rates["30d", "best sellers"].commonest_share
