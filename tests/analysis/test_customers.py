"""Rules need several customers, and one customer's repeats are no evidence."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import streamfim
from streamfim.analysis.arguments import EventArguments, cancels, purchases
from streamfim.analysis.config import MiningConfig
from streamfim.config.settings import SERVICE_DEFAULTS
from streamfim.core.rows import Rows
from streamfim.mining.ordering import sorting_order
from streamfim.mining.shards import customers as customer_counting
from streamfim.mining.shards.customers import CustomerCounter
from tests.shards.test_windows import in_shards

HOUR = 3_600_000
START = 1_700_002_800_000


def habits(seed, planted=False):
    """Each customer repeats a private list. How often varies a hundredfold."""
    chance = random.Random(seed)
    rows = []
    for customer in range(400):
        usual = set(chance.choices(range(150), [1 / (rank + 10) for rank in range(150)], k=chance.randint(2, 7)))
        if planted and customer % 10 == 0:
            usual |= {"tea", "mug"}
        for _ in range(1 + min(150, int(chance.lognormvariate(1.7, 1.1)))):
            rows.append((customer, [item for item in sorted(usual, key=str) if chance.random() < 0.9]))
    return pd.DataFrame(rows, columns=["customer_id", "items"])


def published(frame, **settings):
    return streamfim.mine(frame, **SERVICE_DEFAULTS | settings).rules


def test_private_lists_give_no_rule_in_19_of_20_seeds():
    assert sum(not len(published(habits(seed))) for seed in range(20)) >= 19
    assert len(published(habits(0), customer_field="none")) > 100


def test_a_pattern_across_customers_and_nothing_else_is_found_in_19_of_20_seeds():
    found = list(filter(len, (published(habits(seed, planted=True)) for seed in range(20))))
    assert len(found) >= 19
    for rules in found:
        assert {(*rule.antecedent, *rule.consequent) for rule in rules} == {("tea", "mug"), ("mug", "tea")}
        assert 35 <= rules[0].customers <= 40


def test_one_very_busy_customer_does_not_sink_what_many_share():
    others = [(f"c{number}", [f"x{number % 50}", f"y{number % 47}"]) for number in range(20_000)]
    shared = [(f"c{number}", ["tea", "mug"]) for number in range(100)] + [("wholesaler", ["tea", "mug"])] * 400
    rules = published(pd.DataFrame(others + shared, columns=["customer_id", "items"]))
    assert [(rule.count, rule.customers) for rule in rules] == [(500, 101)] * 2


@pytest.mark.parametrize("nobody", [None, "", "Guest", "null"])
def test_an_order_without_a_customer_is_a_customer_of_its_own(nobody):
    frame = pd.DataFrame({"customer_id": ["a", "a", "b", nobody, nobody], "items": [["tea", "mug"]] * 5})
    assert [rule.customers for rule in streamfim.mine(frame, min_count=1, min_customers=4).rules] == [4, 4]
    assert not streamfim.mine(frame, min_count=1, customer_field="customer_id").rules
    assert "customers" not in streamfim.mine(frame, min_count=1).rules.fields


def test_a_column_of_kinds_of_customer_is_not_taken_for_people():
    frame = pd.DataFrame({"Customer": ["Member", "Normal"] * 10, "items": [["tea", "mug"]] * 20})
    assert len(streamfim.mine(frame, min_count=1, min_customers=5).rules) == 2


@pytest.mark.parametrize("customer", ['{"id": 7}', "[1]", "true", "null"])
def test_a_customer_that_names_nobody_costs_no_purchase(tmp_path, customer):
    path = tmp_path / "orders.jsonl"
    path.write_text(f'{{"items": ["a", "b"], "customer": {customer}}}\n{{"items": ["a", "b"], "customer": 7}}\n' * 2)
    assert streamfim.mine(path, min_count=1, min_customers=1).rules[0].customers == 3


@pytest.mark.parametrize(("shards", "segment"), [(1, None), (3, None), (2, "north")])
def test_customers_equal_brute_force_while_orders_come_and_go(monkeypatch, shards, segment):
    monkeypatch.setattr(customer_counting, "_BASKETS_AT_ONCE", 400)
    chance = random.Random(shards)
    config = MiningConfig({"window": "12h", "slide": "1h"})
    windows = in_shards(config, shards)
    counter = CustomerCounter()
    orders = {}
    for hour in range(30):
        now = START + hour * HOUR
        new = {
            f"{hour}-{number}": (
                now,
                chance.choice(["north", "south"]),
                chance.choice([None, "busy", "busy", *map(str, range(chance.choice([5, 200])))]),
                chance.sample("abcdefgh", chance.randint(1, 5)),
            )
            for number in range(100)
        }
        _, segments, customers, baskets = zip(*new.values(), strict=True)
        arguments = EventArguments(config.fields.timezone, now, None, list(new), segments, customer=customers)
        windows.add(purchases(baskets, arguments), now)
        orders |= new
        cancelled = chance.sample(sorted(orders), 5)
        windows.add(cancels(EventArguments(config.fields.timezone, now, ids=cancelled)), now)
        orders = {key: order for key, order in orders.items() if key not in cancelled and order[0] > now - 12 * HOUR}
        windows.slide(now)
        if hour % 7 == 5:  # a refresh that has no rule to ask about
            continue

        asked = list(
            {frozenset(chance.sample("abcdefgh", chance.randint(2, 3))) for _ in range(chance.choice([3, 30]))}
        )
        by_customer = [
            Counter(
                customer or key
                for key, (_, own_segment, customer, items) in orders.items()
                if itemset <= set(items) and segment in (None, own_segment)
            )
            for itemset in asked
        ]
        asked, by_customer = zip(
            *((one, counts) for one, counts in zip(asked, by_customer, strict=True) if counts), strict=True
        )
        view = windows.baskets(12 * HOUR, segment)
        rows = Rows.from_lists([[view.names.index(item) for item in itemset] for itemset in asked])
        counted = counter.count(view, rows, np.array([counts.total() for counts in by_customer]))
        assert counted.customers.tolist() == list(map(len, by_customer))
        assert counted.squares.tolist() == [sum(count**2 for count in counts.values()) for counts in by_customer]


def test_keys_may_span_all_64_bits():
    keys = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, 1_000)
    assert sorting_order(keys).tolist() == np.argsort(keys).tolist()
