"""The kernels of the rules and of their pruning, held against plain twins."""

import random
from fractions import Fraction
from functools import cache
from itertools import combinations
from math import comb

import pytest
from scipy.special import bdtrc

import streamfim
from streamfim.testing import oracle
from tests.support.shorthand import arrows, baskets


def planted(seed):
    """Baskets of under 20 items, so that each size is a stratum. Three items follow one, two and three others."""
    rng = random.Random(seed)
    orders = []
    for _ in range([150, 600, 2_000][seed % 3]):
        share = rng.choice([0.4, 0.6])
        order = {item for item in "abcdef" if rng.random() < share}
        for causes, effect in (("f", "x"), ("ab", "y"), ("cde", "z")):
            if rng.random() < (0.9 if order.issuperset(causes) else 0.05):
                order.add(effect)
        orders.append(frozenset(order or "a"))
    return orders


def plain_significant(orders, rules, max_consequent):
    sizes = sorted(set(map(len, orders)))

    @cache
    def by_size(items):
        holders = [len(order) for order in orders if items <= order]
        return [holders.count(size) for size in sizes]

    def p_values(antecedent, consequent):
        count = sum(by_size(antecedent | consequent))
        for length in range(len(antecedent)):
            for general in map(frozenset, combinations(antecedent, length)):
                strata = list(zip(by_size(antecedent), by_size(general | consequent), by_size(general), strict=True))
                own, both, holders = map(sum, zip(*strata, strict=True))
                within_sizes = sum(first * second / third for first, second, third in strata if third)
                for expected in (own * both / holders, within_sizes):
                    yield bdtrc(count - 1, min(own, both), expected / min(own, both)) if count > expected else 1

    items = len(frozenset().union(*orders))
    kept = set()
    for length in range(2, items + 1):
        possible = comb(items, length) * sum(comb(length, size) for size in range(1, min(max_consequent + 1, length)))
        tested = {rule: max(p_values(*rule)) for rule in rules if len(rule[0] | rule[1]) == length}
        passing = [p for rank, p in enumerate(sorted(tested.values()), 1) if p <= 0.01 * rank / possible]
        kept |= {rule for rule, p in tested.items() if p <= max(passing, default=-1)}
    return kept


@pytest.mark.parametrize("max_consequent", [1, 2])
def test_the_significant_rules_are_those_of_the_plain_test(max_consequent):
    antecedent_lengths = set()
    for seed in range(6):
        orders = planted(seed)
        rules = oracle.rules(oracle.itemsets(orders, 8, 5), Fraction(1, 5), max_consequent)
        expected = plain_significant(orders, rules, max_consequent)
        settings = {"min_count": 8, "max_length": 5, "min_confidence": 0.2, "max_consequent": max_consequent}
        found = streamfim.mine(orders, prune="insignificant", **settings).rules
        assert oracle.listed_rules(found).keys() == expected, seed
        antecedent_lengths |= {len(antecedent) for antecedent, _ in expected}
    assert antecedent_lengths >= {1, 2, 3}


@pytest.mark.parametrize("general", ["".join(items) for size in range(1, 5) for items in combinations("abcde", size)])
def test_any_one_general_rule_makes_a_long_rule_redundant(general):
    orders = baskets("3×abcdez, abcde, 5×abcd, 5×abce, 5×abde, 5×acde, 5×bcde")
    assert "abcde→z" in arrows(streamfim.mine(orders, min_count=3, prune="redundant").rules)
    orders += baskets(f"100×{general}z")
    assert "abcde→z" not in arrows(streamfim.mine(orders, min_count=3, prune="redundant").rules)


@pytest.mark.parametrize(("offset", "is_listed"), [(-1, True), (0, True), (1, False)])
def test_a_confidence_of_many_digits_is_compared_exactly(offset, is_listed):
    min_confidence = Fraction(1, 3) + Fraction(offset, 10**25)
    rules = streamfim.mine(baskets("ab, 2×a"), min_count=1, min_confidence=min_confidence).rules
    assert ("a→b" in arrows(rules)) == is_listed
