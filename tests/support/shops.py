"""Streams of orders whose ids are sound, constant or missing."""

import random

START = 1_700_000_000


def baskets(count, seed=0, catalogue=12):
    rng = random.Random(seed)
    return [[f"sku{item}" for item in rng.sample(range(catalogue), rng.randint(1, 5))] for _ in range(count)]


def whole_orders(count, id_of=str, seconds_apart=1, **options):
    """An event for each order. Its `number` is always sound, whatever `id_of` makes of that for its `id`."""
    return [
        {"id": id_of(number), "number": f"n{number}", "time": START + number * seconds_apart, "items": items}
        for number, items in enumerate(baskets(count, **options))
    ]


def as_lines(orders):
    return [order | {"items": [item]} for order in orders for item in order["items"]]


def without(key, events):
    return [{name: value for name, value in event.items() if name != key} for event in events]


def item_counts(orders):
    items = [item for order in orders for item in order["items"]]
    return {item: items.count(item) for item in set(items)}
