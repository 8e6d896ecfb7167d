"""Baskets as the textbooks write them: `7×ab, c` is seven baskets {a, b} and one {c}."""

ALGORITHMS = ["apriori", "fpgrowth", "eclat", "incremental", "auto"]


def baskets(text):
    parts = (part.strip().rpartition("×") for part in text.split(","))
    return [list(items) for times, _, items in parts for _ in range(int(times or 1))]


def counts(itemsets):
    return {"".join(itemset.items): itemset.count for itemset in itemsets}


def arrows(rules):
    return {f"{''.join(rule.antecedent)}→{''.join(rule.consequent)}": rule for rule in rules}
