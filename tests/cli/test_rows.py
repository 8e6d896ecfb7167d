"""The rows that Python users iterate over."""

import copy
import pickle

import msgspec
import pytest

import streamfim
from streamfim.plugins import Measure
from streamfim.results.row_types import Itemset, Rule

BASKETS = [["tea", "scones"], ["tea", "scones"], ["tea"], ["jam"]]
ODD_NAMES = ["a-b", "_private", "class", "noun", 'say "hi"']


def first_rule(*measures):
    return streamfim.mine(BASKETS, min_count=2, measures=list(measures) or "none").rules[0]


def odd_measures():
    return [Measure(name, lambda counts, value=value: counts[0] * value) for value, name in enumerate(ODD_NAMES)]


def test_a_row_equals_one_that_is_written_out():
    itemsets = streamfim.mine(BASKETS, min_count=2).itemsets
    assert itemsets[0] == Itemset(items=["tea"], count=3, support=0.75) == itemsets[0]
    assert itemsets[0] != itemsets[1]
    assert not itemsets[0] != Itemset(items=["tea"], count=3, support=0.75)  # noqa: SIM202
    assert repr(itemsets[0]) == "Itemset(items=['tea'], count=3, support=0.75)"
    assert itemsets[0].names is None


def test_rules_are_equal_when_their_measures_are_in_whatever_order():
    assert first_rule("leverage", "jaccard") == first_rule("jaccard", "leverage") != first_rule("jaccard")


def test_a_measure_of_any_name_is_an_attribute():
    rule = first_rule("jaccard", *odd_measures())
    assert isinstance(rule, Rule)
    assert (rule.confidence, rule.jaccard) == (1, 2 / 3)
    assert [getattr(rule, name) for name in ODD_NAMES] == [0, 2, 4, 6, 8]
    assert f"jaccard={2 / 3}, a-b=0.0" in repr(rule)
    assert msgspec.to_builtins(rule)["a-b"] == 0
    assert not hasattr(rule, "leverage")


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda row: pickle.loads(pickle.dumps(row))])
def test_rows_can_be_copied_and_pickled(duplicate):
    for row in first_rule(*odd_measures()), Itemset(items=["tea"], count=3, support=0.75):
        twin = duplicate(row)
        assert twin == row
        assert twin is not row
        assert repr(twin) == repr(row)


def test_a_row_has_its_fields_in_the_order_of_the_outputs(folder):
    (folder / "names.csv").write_text("sku,name\ntea,Assam\n")
    result = streamfim.mine(BASKETS, min_count=2, catalogue="names.csv", measures="all")
    for listing in result.rules, result.itemsets:
        assert msgspec.json.encode(list(listing.json_rows())) == msgspec.json.encode(list(listing.json_records()))
