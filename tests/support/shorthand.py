"""Baskets as the textbooks write them: `7×ab, c` is seven baskets {a, b} and one {c}."""

from fractions import Fraction

from streamfim.testing import oracle

ALGORITHMS = ["apriori", "fpgrowth", "eclat", "incremental", "auto"]


def baskets(text):
    parts = (part.strip().rpartition("×") for part in text.split(","))
    return [list(items) for times, _, items in parts for _ in range(int(times or 1))]


def counts(itemsets):
    return {"".join(itemset.items): itemset.count for itemset in itemsets}


def arrows(rules):
    return {f"{''.join(rule.antecedent)}→{''.join(rule.consequent)}": rule for rule in rules}


def within(max_itemsets, max_rules):
    """The test by which the oracle tells whether some frequent itemsets fit a budget, at the default confidence."""
    return lambda frequent: len(frequent) <= max_itemsets and len(oracle.rules(frequent, Fraction(1, 2))) <= max_rules
