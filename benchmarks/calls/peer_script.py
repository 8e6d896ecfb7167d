"""What a user of pandas and pyfim writes in place of `streamfim mine FILE`. It imports nothing that it does not need.

Usage: peer_script.py FILE LAYOUT MIN_COUNT MIN_CONFIDENCE OUTPUT
"""

import sys
from pathlib import Path
from typing import Any

import fim

RULE_FIELDS = [
    "consequent",
    "antecedent",
    "count",
    "antecedent_count",
    "consequent_count",
    "support",
    "confidence",
    "lift",
]
RULE_ORDER = ["confidence", "lift", "count"]
TABLE_ROWS = 20


def find_rules(baskets: list[list[str]], min_count: int, min_confidence: float) -> list[tuple[Any, ...]]:
    """Find the rules with one consequent, as tuples of RULE_FIELDS."""
    rules: list[tuple[Any, ...]] = fim.arules(
        baskets, supp=-min_count, conf=100 * min_confidence, zmin=2, mode="o", report="abhscl"
    )
    return rules


def sorted_frame(rows: list[tuple[Any, ...]], fields: list[str], order: list[str]) -> Any:
    """Make a pandas DataFrame of rows, with the highest figures first."""
    import pandas

    return pandas.DataFrame(rows, columns=fields).sort_values(order, ascending=False, ignore_index=True)


def read_baskets(path: str, layout: str) -> list[list[str]]:
    """Read a file with a basket on each line, or the order lines of Online Retail."""
    import pandas

    if layout == "baskets":
        with Path(path).open() as file:
            return [[item.strip() for item in line.split(",")] for line in file]
    lines = pandas.read_csv(path, usecols=["InvoiceNo", "StockCode", "Quantity"], dtype={0: str, 1: str})
    purchases = lines[lines["Quantity"] > 0]
    baskets: dict[str, list[str]] = {}  # faster than `groupby`
    for order, item in zip(purchases["InvoiceNo"].tolist(), purchases["StockCode"].tolist(), strict=True):
        baskets.setdefault(order, []).append(item)
    return list(baskets.values())


def write(rules: Any, output: str) -> None:
    """Write a frame of rules to standard output."""
    if output == "table":
        print(rules.head(TABLE_ROWS).to_string())
        print(f"The first {TABLE_ROWS} of {len(rules):,} rules.")
    elif output == "jsonl":
        rules.to_json(sys.stdout, orient="records", lines=True, double_precision=15)
    elif output == "csv":
        rules["antecedent"] = list(map(", ".join, rules["antecedent"]))
        rules.to_csv(sys.stdout, index=False)
    else:
        rules.to_parquet(sys.stdout.buffer)


def main(path: str, layout: str, min_count: str, min_confidence: str, output: str) -> None:
    """Read, mine, sort and write."""
    rules = find_rules(read_baskets(path, layout), int(min_count), float(min_confidence))
    write(sorted_frame(rules, RULE_FIELDS, RULE_ORDER), output)


if __name__ == "__main__":
    main(*sys.argv[1:])
