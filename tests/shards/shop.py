"""A shop that uses every feature, and all that a miner has published about it."""

from collections import Counter

import msgspec

from streamfim.cli.demo.shop import PRODUCTS, Shop
from streamfim.formats.snapshot import META
from tests.service.running import stream_of

HOUR_MS = 3_600_000
START_MS = 1_700_002_800_000


def hours_of_orders(first, count, orders_an_hour=150):
    """Orders with segments, of which some are edited or cancelled an hour later, and some have no id."""
    events = []
    for hour in range(first, first + count):
        start = START_MS + hour * HOUR_MS
        orders = Shop(hour).events(orders_an_hour, start, start + HOUR_MS, summer=hour >= 24)
        events += [order | {"version": 1, "customer": f"c{place % 97}"} for place, order in enumerate(orders)]
        events += [{"time": order["time"], "items": order["items"]} for order in orders[::15]]
        earlier = Shop(hour - 1).events(orders_an_hour, start - HOUR_MS, start, summer=False)
        events += [order | {"version": 2} for order in earlier[::9]]
        events += [{"id": order["id"], "cancel": True} for order in earlier[::14]]
    return events


def all_features(folder):
    """The service's settings, with the defaults that the tests' workers otherwise replace."""
    catalogue = folder / "catalogue.csv"
    rows = [f"{product},{product.title()},aisle {number % 9},{number}.5" for number, product in enumerate(PRODUCTS)]
    catalogue.write_text("\n".join(["sku,name,aisle,price", *rows]))
    plugin = folder / "gap.py"
    plugin.write_text(
        "from streamfim.plugins import Measure, hookimpl\n"
        "@hookimpl\n"
        "def streamfim_measures():\n"
        "    return [Measure('gap', lambda counts: counts.antecedent - counts.both)]\n"
    )
    return {
        "window": ["6h", "30h"],
        "slide": "1h",
        "min_count": None,
        "min_confidence": None,
        "prune": None,
        "max_itemsets": 20_000,
        "version_field": "version",
        "segment_partners": True,
        "partners_every": "100ms",
        "catalogue": catalogue,
        "level": ["sku", "aisle"],
        "ignore_item": [PRODUCTS[3]],
        "never_recommend": ["aisle=aisle 2"],
        "variety": "aisle",
        "retention": "33h",
        "plugin": [plugin],
        "measures": ["gap"],
    }


def is_published(orders, client):
    """Tell whether the rules cover all of a file. Its position is the number of its next line."""
    return client.meta()["positions"].get(str(orders)) == 1 + len(orders.read_text().splitlines())


def published_bytes(store):
    """Every field of every snapshot, apart from the snapshot's own id and time."""
    stream = stream_of(store)
    published = {}
    for key, entry in stream.views().items():
        fields = stream.store.get_all(key)
        fields[META] = msgspec.json.decode(fields[META]) | {"id": None, "published": None}
        published[key] = (fields, [stream.store.top_scores(scores, None) for scores in entry.keys[1:]])
    stream.store.close()
    return published


def are_partners_up_to_date(store):
    """Tell whether each view has partners, and they are of the same baskets as its rules."""
    metas = [fields[META] for fields, _ in published_bytes(store).values()]
    views = Counter((meta["window"], meta["segment"], meta["end"], meta["baskets"]) for meta in metas)
    return set(views.values()) == {2}
