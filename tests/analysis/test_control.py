"""Choosing what is mined and what is shown: constraints, ignored items, basket sizes and the catalogue."""

import weakref

import pytest

import streamfim
from streamfim.core.garbage import collector_paused
from tests.support.shorthand import arrows, baskets, counts

SHOP = baskets("4×abc, 3×ab, 2×bc, 3×d")


@pytest.fixture
def catalogue(tmp_path):
    rows = ["SKU,Name,Aisle,Department", "a,Apples,fruit,fresh", "b,Bananas,fruit,fresh", "c,Carrier bag,bags,other"]
    (tmp_path / "catalogue.csv").write_text("\n".join([*rows, "e,Eggs,dairy,fresh"]))
    return tmp_path / "catalogue.csv"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"antecedent": "a"}, {"a→b", "a→c", "a→bc"}),
        ({"consequent": ["a", "c"], "not_antecedent": "c", "max_consequent": 1}, {"b→a", "b→c", "a→c", "ab→c"}),
        ({"not_consequent": ["a", "b"], "item": "a"}, {"a→c", "ab→c"}),
        ({"min_measure": {"kulczynski": 0.85}}, {"a→b", "b→a"}),
        ({"min_measure": "conviction=inf"}, {"a→b", "c→b", "ac→b"}),
    ],
)
def test_constraints(settings, expected):
    assert arrows(streamfim.mine(SHOP, min_count=1, **settings).rules).keys() == expected


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"min_count": 8}, "--min-count"),
        ({"min_count": 6, "min_confidence": 1, "consequent": "a"}, "--consequent"),
        ({"min_measure": "lift=9"}, "--min-measure lift=9"),
        ({"prune": "insignificant"}, "--prune none"),
        ({"max_length": 1}, "--max-length"),
        ({"ignore_item": "b", "min_confidence": 0.9}, "--min-confidence"),
    ],
)
def test_an_empty_result_names_the_filter_that_emptied_it(settings, named):
    rules = streamfim.mine(SHOP, **settings).rules
    assert len(rules) == 0
    assert named in rules.notes[-1]


def test_sort_and_limit():
    rules = streamfim.mine(SHOP, sort="imbalance_ratio", limit=2).rules
    assert rules.total == len(streamfim.mine(SHOP).rules) > 2
    ratios = [rule.imbalance_ratio for rule in streamfim.mine(SHOP).rules]
    assert [rule.imbalance_ratio for rule in rules] == sorted(ratios)[:2]


def test_items_are_ignored_before_a_baskets_size_is_judged():
    orders = [["a", "b", "POSTAGE"], ["a", "b", "c"], ["POST"], ["a[1]"]]
    result = streamfim.mine(orders, min_count=1, ignore_item=["POST*", "a[1]"], max_basket_size=2)
    assert counts(result.itemsets) == {"a": 1, "b": 1, "ab": 1}
    assert result.notes == ["--ignore-item took items out of 3 baskets.", "--max-basket-size left out 1 basket."]


def test_a_catalogue_names_the_items_and_patterns_match_its_names(catalogue):
    result = streamfim.mine(baskets("2×abc, 2×az"), catalogue=catalogue, ignore_item="*bag", consequent="Apples")
    assert [(rule.antecedent, rule.antecedent_names, rule.consequent_names) for rule in result.rules] == [
        (["b"], ["Bananas"], ["Apples"]),
        (["z"], ["z"], ["Apples"]),
    ]


def test_a_level_counts_a_category_once_a_basket(catalogue):
    result = streamfim.mine(SHOP, min_count=1, catalogue=catalogue, level="aisle")
    assert counts(result.itemsets) == {"fruit": 9, "bags": 6, "bagsfruit": 6, "d": 3}
    assert result.notes == ["The catalogue gives no level for 1 item, mined by SKU."]


def test_a_numbered_category_is_not_the_sku_of_that_number(tmp_path):
    (file := tmp_path / "catalogue.csv").write_text("product_id,product_name,aisle_id\n1,Cookies,2\n2,Salt,3\n")
    (*_, itemset) = streamfim.mine([[1, 2, 3]] * 2, catalogue=file, level="aisle_id").itemsets
    assert itemset.items == itemset.names == ["2", "3", "product_id=3"]


def test_a_baskets_size_is_that_of_its_skus_whatever_the_levels(catalogue):
    settings = {"catalogue": catalogue, "max_basket_size": 2}
    assert streamfim.mine(baskets("ac, abe"), level=["Aisle", "Department"], **settings).baskets == 1
    assert streamfim.mine(baskets("abe"), level="Department", **settings).baskets == 0


def test_several_levels_give_no_rule_that_the_catalogue_implies(catalogue):
    result = streamfim.mine(baskets("2×ac"), catalogue=catalogue, level=["Aisle", "Department"], max_length=2)
    assert {frozenset(rule.antecedent + rule.consequent) for rule in result.rules} == {
        frozenset({first, second})
        for first in ("Aisle=fruit", "Department=fresh")
        for second in ("Aisle=bags", "Department=other")
    }


def test_long_rules_are_dropped_just_where_they_hold_an_item_and_its_category(catalogue):
    settings = {"catalogue": catalogue, "level": ["SKU", "Aisle", "Department"], "min_count": 1, "min_confidence": 0}
    result = streamfim.mine(baskets("abcez, ac, be"), max_consequent=1, **settings)
    fresh = "Department=fresh"
    chains = [("a", "Aisle=fruit", fresh), ("b", "Aisle=fruit", fresh), ("e", "Aisle=dairy", fresh)]
    chains.append(("c", "Aisle=bags", "Department=other"))
    itemsets = [frozenset(itemset.items) for itemset in result.itemsets if len(itemset.items) > 1]
    expected = {items for items in itemsets if all(len(items.intersection(chain)) < 2 for chain in chains)}
    assert max(map(len, expected)) == 5
    assert {frozenset(rule.antecedent + rule.consequent) for rule in result.rules} == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_suport": 0.1}, "did you mean 'min_support'"),
        ({"min_support": 20}, "--min-count"),
        ({"algorithm": "fp-growth"}, "did you mean 'fpgrowth'"),
        ({"window": "7d"}, "lists have no times"),
        ({"level": "Aisle"}, "--catalogue"),
    ],
)
def test_bad_settings_name_their_cause(settings, message):
    with pytest.raises(streamfim.InputError, match=message):
        streamfim.mine(SHOP, **settings)


def test_a_result_is_freed_without_waiting_for_the_cycle_collector():
    with collector_paused():
        result = streamfim.mine(SHOP, prune="redundant")
        rules = result.rules
        alive = weakref.ref(result)
        assert result.itemsets[0].items == ["b"]
        del result
        assert alive() is None
    assert rules[0].confidence == 1
