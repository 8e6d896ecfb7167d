"""Textbook examples, published counts, and faults that other miners have had, for every algorithm."""

import math
from functools import partial

import numpy as np
import pytest

import streamfim
from streamfim_plugins.apriori import candidates
from tests.support.shorthand import ALGORITHMS, arrows, baskets, counts

ALL_ELECTRONICS = baskets("125, 24, 23, 124, 13, 23, 13, 1235, 123")


@pytest.fixture(params=ALGORITHMS)
def mine(request):
    return partial(streamfim.mine, algorithm=request.param)


def test_all_electronics(mine):
    result = mine(ALL_ELECTRONICS, min_count=2, min_confidence=0.7)
    assert counts(result.itemsets) == {"1": 6, "2": 7, "3": 6, "4": 2, "5": 2} | {
        "12": 4, "13": 4, "15": 2, "23": 4, "24": 2, "25": 2, "123": 2, "125": 2,
    }  # fmt: skip
    assert {rule for rule in arrows(result.rules) if set(rule) == set("125→")} == {"15→2", "25→1", "5→12"}


def test_apriori_prunes_all_electronics_to_two_candidates():
    pairs = np.array([[2, 1], [3, 1], [3, 2], [4, 2], [5, 1], [5, 2]], np.int32)
    assert np.concatenate(list(candidates(pairs))).tolist() == [[3, 2, 1], [5, 2, 1]]


@pytest.mark.parametrize("names", ["bread milk diapers beer eggs cola", "面包 牛奶 尿布 啤酒 鸡蛋 可乐"])
def test_five_baskets(mine, names):
    name = dict(zip("bmdrec", names.split(), strict=True))
    named = [[name[letter] for letter in basket] for basket in baskets("bm, bdre, mdrc, bmdr, bmdc")]
    sides = ({name["m"], name["d"]}, [name["r"]])
    (rule,) = (rule for rule in mine(named, min_count=1).rules if (set(rule.antecedent), rule.consequent) == sides)
    assert (rule.support, rule.confidence) == (2 / 5, 2 / 3)


def test_orange_inquisition(mine, data):
    rules = list(mine(data / "inquisition.basket", min_support=0.5, min_confidence=0.5).rules)
    assert len(rules) == 12
    for rule in rules:
        assert {*rule.antecedent, *rule.consequent} <= {"fear", "surprise", "our"}
        assert (rule.support, rule.confidence) == (0.5, 5 / 7 if rule.antecedent == ["our"] else 1)


@pytest.mark.parametrize(("support", "rules"), [(0.001, 5668), (0.005, 120)])
def test_groceries_as_arules_counts_them(mine, data, support, rules):
    assert len(mine(data / "groceries.csv", min_support=support, max_consequent=1).rules) == rules


@pytest.mark.parametrize(
    ("file", "settings", "itemsets"),
    [
        ("chess.dat", {"min_count": 2000, "find": "closed"}, 68_967),
        ("chess.dat", {"min_count": 2500}, 11_493),
        ("retail.dat", {"min_count": 1000}, 135),
        ("mushroom.dat", {"min_support": 0.1}, 574_431),
    ],
)
@pytest.mark.slow
def test_published_counts(mine, data, file, settings, itemsets):
    assert len(mine(data / file, **settings).itemsets) == itemsets


@pytest.mark.parametrize("algorithm", ["auto", "fpgrowth"])
@pytest.mark.parametrize(("kind", "itemsets"), [("closed", 51_640), ("maximal", 6_768)])
def test_closed_and_maximal_where_the_frequent_pass_the_budget(data, algorithm, kind, itemsets):
    result = streamfim.mine(data / "mushroom.dat", min_count=82, find=kind, algorithm=algorithm, max_itemsets=10**6)
    assert len(result.itemsets) == itemsets


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("7×ab, 93×c", {"min_support": 0.07}, {"a": 7, "b": 7, "ab": 7, "c": 93}),
        ("7×ab, 93×c", {"min_support": "7%"}, {"a": 7, "b": 7, "ab": 7, "c": 93}),
        ("abb, ab, c", {"min_count": 2}, {"a": 2, "b": 2, "ab": 2}),
        ("ab, ba, a, b", {"min_count": 2}, {"a": 3, "b": 3, "ab": 2}),
        ("2×ab, ac, bc, c", {"min_count": 1, "find": "maximal"}, {"ab": 2, "ac": 1, "bc": 1}),
        ("2×ab, ac, bc, c", {"min_count": 1, "find": "closed"}, {"ab": 2, "ac": 1, "bc": 1, "a": 3, "b": 3, "c": 3}),
        ("2×abc, ab, a", {"min_count": 2, "max_length": 2, "find": "maximal"}, {"ab": 3, "ac": 2, "bc": 2}),
        ("3×pqrst", {"min_count": 3, "find": "closed"}, {"pqrst": 3}),
        ("a, b, c", {"min_support": 0.5}, {}),
    ],
)
def test_itemsets_that_others_have_got_wrong(mine, text, settings, expected):
    assert counts(mine(baskets(text), **settings).itemsets) == expected


def test_confidence_at_the_threshold(mine):
    assert "a→b" in arrows(mine(baskets("3×ab, a, c"), min_count=1, min_confidence=0.75).rules)


def test_identical_baskets(mine):
    result = mine(baskets("3×pqrst"), min_count=3)
    assert (len(result.itemsets), len(result.rules)) == (31, 180)
    assert len(mine(baskets("3×pqrst"), min_count=3, max_consequent=1).rules) == 75


def test_two_huge_baskets(mine):
    huge = [range(40), range(40)]
    assert len(mine(huge, min_count=2, max_length=3).itemsets) == 10_700
    with pytest.raises(streamfim.BudgetError, match=r"itemsets\. --max-length 3 would fit"):
        len(mine(huge, min_count=2, max_itemsets=10**6).itemsets)


def test_nothing_frequent_is_no_error(mine):
    rules = mine(baskets("a, b, c"), min_support=0.5).rules
    assert len(rules) == 0
    assert "lower --min-support" in rules.notes[0]


def test_an_item_in_every_basket(mine):
    result = mine(baskets("2×gm, g, gt"), min_count=1, measures="all")
    rule = arrows(result.rules)["m→g"]
    assert (counts(result.itemsets)["g"], rule.lift, rule.conviction, rule.chi2) == (4, 1, None, None)


def test_a_zero_cell(mine):
    assert arrows(mine(baskets("3×xy, 2×x, 2×z"), min_count=1, measures="all").rules)["x→y"].odds_ratio == math.inf


def test_padding_in_a_ragged_file(mine, tmp_path):
    (tmp_path / "ragged.csv").write_text("a,b,,\na,,,\nNA,b,,\n")
    result = mine(tmp_path / "ragged.csv", layout="baskets", min_count=1, max_length=1)
    assert counts(result.itemsets) == {"a": 2, "b": 2, "NA": 1}


def test_numbers_as_names(mine):
    found = counts(mine([[7, "x"], ["7", "x"], ["007", "x"]], min_count=1).itemsets)
    assert (found["7x"], found["007x"]) == (2, 1)


def test_two_rules_with_one_antecedent(mine):
    assert arrows(mine(baskets("2×ab, 2×ac"), min_count=1).rules).keys() == {"a→b", "a→c", "b→a", "c→a"}


def test_separators_in_names(mine):
    itemsets = mine([["a,b", "c"]] * 2 + [["a", "b,c"]] * 2, min_count=2).itemsets
    assert [itemset.items for itemset in itemsets if len(itemset.items) == 2] == [["a", "b,c"], ["a,b", "c"]]
