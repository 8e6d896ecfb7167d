"""Generated exports of orders, and the exact answer for them."""

import random
from collections import Counter

HEADER = "order,item\n"


def random_baskets(count, seed, items=40):
    """Return baskets of one to four items. The small ones recur often, as in a real shop."""
    rng = random.Random(seed)
    return [[f"item{number}" for number in rng.sample(range(items), rng.randint(1, 4))] for _ in range(count)]


def without_ids(baskets):
    return [{"items": basket} for basket in baskets]


def with_ids(baskets, first=0):
    return [{"id": f"order-{number}", "items": basket} for number, basket in enumerate(baskets, first)]


def order_lines(baskets, first=0):
    """Return the text of a CSV file with one row for each item of each order."""
    return HEADER + "".join(f"o{order},{item}\n" for order, basket in enumerate(baskets, first) for item in basket)


def mended(baskets, position):
    return [*baskets[:position], ["mended"], *baskets[position + 1 :]]


def counts_of(baskets):
    return dict(Counter(item for basket in baskets for item in basket))


def holds(client, baskets):
    """Tell whether the published snapshot is whole, and of just these baskets."""
    meta = client.meta()
    return (meta["baskets"], meta["incomplete"], client.item_counts()) == (len(baskets), [], counts_of(baskets))
