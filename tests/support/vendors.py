"""Records in the shapes that Shopify, Segment, GA4 and Debezium send, and a history of some orders from each."""

from collections import Counter
from itertools import combinations
from typing import NamedTuple

MORNING = "2026-03-01T08:26:00Z"
MORNING_US = 1_772_353_560_000_000


class History(NamedTuple):
    """Records in the sequence in which they were sent, and the baskets that the order system holds in the end."""

    records: list
    baskets: list[str]  # each with spaces between its items

    @property
    def itemsets(self):
        baskets = [basket.split() for basket in self.baskets]
        subsets = (combinations(items, size) for items in baskets for size in range(1, len(items) + 1))
        return dict(Counter(frozenset(subset) for of_one_size in subsets for subset in of_one_size))


def shopify_line(sku, current_quantity=1, **fields):
    return {"id": f"line-{sku}", "sku": sku, "quantity": 1, "current_quantity": current_quantity, **fields}


def shopify_refund(sku, restock_type, paid=False):
    refunded = {"line_item_id": f"line-{sku}", "quantity": 1, "restock_type": restock_type}
    return {"refund_line_items": [refunded], "transactions": [{"kind": "refund", "amount": "4.00"}] if paid else []}


def shopify_order(id, minute, *lines, **fields):
    return {
        "id": id,
        "created_at": "2026-03-01T03:26:00-05:00",
        "updated_at": f"2026-03-01T04:{minute:02}:00-05:00",
        "cancelled_at": None,
        "test": False,
        "line_items": [shopify_line(line) if isinstance(line, str) else line for line in lines],
        "refunds": [],
        **fields,
    }


def segment_event(name, id, minute, *products):
    properties = {"order_id": id, "total": 12.5}
    if products:
        properties["products"] = [{"sku": sku, "quantity": 1} if isinstance(sku, str) else sku for sku in products]
    return {"type": "track", "event": name, "timestamp": f"2026-03-01T09:{minute:02}:00.000Z", "properties": properties}


def ga4_event(name, id, *items, timestamp=MORNING_US):
    items = [{"item_id": item, "quantity": 1} if isinstance(item, str) else item for item in items]
    return {"event_name": name, "event_timestamp": timestamp, "ecommerce": {"transaction_id": id}, "items": items}


def order_line(id, order, sku, quantity=1, **columns):
    """A row of a table of order lines, which has no key if `id` is None."""
    row = {"shop_id": 3, "order_id": order, "sku": sku, "quantity": quantity, "created_at": MORNING_US, **columns}
    return row if id is None else {"id": id, **row}


def postgres(step):
    """The source of a change. All are in one transaction and one millisecond."""
    return {"connector": "postgresql", "ts_ms": MORNING_US // 1000, "txId": 555, "lsn": 24_023_128 + 8 * step}


def mysql(step):
    """The source of a change. Every fourth starts a new file of the log, and each pair shares a position."""
    position = {"file": f"mysql-bin.{9 + step // 4:06}", "pos": 154 + 300 * (step % 4 // 2), "row": step % 2}
    return {"connector": "mysql", "ts_ms": MORNING_US // 1000, **position}


def change(op, before, after, source=None):
    return {"before": before, "after": after, "source": source or postgres(0), "op": op, "ts_ms": MORNING_US // 1000}


def debezium_history(source=postgres, has_key=True):
    def row(id, *columns):
        return order_line(id if has_key else None, *columns)

    steps = [
        ("r", None, row(1, 1, "TEA")),
        ("c", None, row(2, 1, "MUG")),
        ("u", row(1, 1, "TEA"), row(1, 1, "COCOA")),
        ("u", row(1, 1, "COCOA"), row(1, 1, "COFFEE")),
        ("c", None, row(3, 1, "JAM")),
        ("d", row(3, 1, "JAM"), None),
        ("c", None, row(4, 2, "TEA")),
        ("c", None, row(5, 2, "JAM")),
        ("u", row(5, 2, "JAM"), row(5, 2, "JAM", 0)),
        ("c", None, row(6, 2, "SPOON")),
        ("u", row(6, 2, "SPOON"), row(6, 1, "SPOON")),  # moved to another order
        ("c", None, row(7, 2, "TEA", -1)),  # a return
        ("c", None, row(8, 2, "TEA", 5)),
        ("d", row(8, 2, "TEA", 5), None),  # the other line of tea stays
        ("c", None, row(9, 3, "JAM")),
        ("d", row(9, 3, "JAM"), None),
        ("c", None, row(9, 3, "JAM")),
        ("c", None, row(10, 4, "JAM")),
        ("u", row(10, 4, "JAM"), row(10, 4, None)),
        ("c", None, row(11, 5, "JAM")),
        ("t", None, None),
    ]
    changes = [change(*step, source(number)) for number, step in enumerate(steps)]
    others = [None, {"ts_ms": 1}, {"id": "3|5", "cancel": True}]  # a tombstone, a heartbeat and a plain cancel
    return History([*changes, *others], ["COFFEE MUG SPOON", "TEA", "JAM"])


HISTORIES = {
    "shopify": History(
        [
            shopify_order(1, 0, "TEA", "JAM"),
            shopify_order(1, 5, "TEA", shopify_line("JAM", 0), "MUG", refunds=[shopify_refund("JAM", "cancel")]),
            shopify_order(2, 0, "TEA", "JAM"),
            shopify_order(2, 5, "TEA", shopify_line("JAM", 0), refunds=[shopify_refund("JAM", "return", paid=True)]),
            shopify_order(3, 0, "SPOON"),
            shopify_order(3, 0, "SPOON", cancelled_at="2026-03-01T04:00:00-05:00"),
            shopify_order(4, 0, "SPOON", test=True),
            shopify_order(5, 0, {"sku": "MUG", "quantity": 2}, shopify_line(None), shopify_line("")),
            shopify_order(6, 0, "SPOON"),
            {"id": 6},
            shopify_order(7, 0, "SPOON"),
            {"id": 7, "cancel": True},
            shopify_order(8, 0, "SPOON"),
            shopify_order(8, 1, shopify_line("SPOON", 0)),
        ],
        ["TEA MUG", "TEA JAM", "MUG"],
    ),
    "segment": History(
        [
            segment_event("Checkout Started", "a", 0, "SPOON"),
            segment_event("Order Completed", "a", 1, "TEA", "JAM"),
            segment_event("Order Updated", "a", 2, "TEA", {"sku": "MUG"}),
            segment_event("Order Updated", "a", 3),
            segment_event("Order Updated", "a", 4) | {"properties": {"order_id": "a", "products": []}},
            segment_event("Order Completed", "b", 1, "TEA", "JAM"),
            segment_event("Order Refunded", "b", 2, "JAM"),
            segment_event("Order Completed", "c", 1, "SPOON"),
            segment_event("Order Cancelled", "c", 2, "SPOON"),
            segment_event("Order Completed", "d", 1, "SPOON"),
            {"id": "d", "cancel": True},
            {"type": "page", "properties": {"products": "all of them"}},
        ],
        ["TEA MUG", "TEA JAM"],
    ),
    "ga4": History(
        [
            ga4_event("purchase", "T-1", "TEA", {"item_id": "MUG"}, {"item_id": "JAM", "quantity": None}),
            ga4_event("purchase", "T-1", "TEA", {"item_id": "MUG"}, timestamp=str(MORNING_US)),
            ga4_event("refund", "T-1", "TEA"),
            ga4_event("purchase", "(not set)", "TEA", "(not set)"),
            ga4_event("purchase", "(not set)", {"item_id": "MUG", "quantity": "2"}),
            ga4_event("purchase", "T-2", "(not set)"),
            ga4_event("purchase", "T-3", "SPOON"),
            {"id": "T-3", "cancel": True},
            ga4_event("add_to_cart", "(not set)", "SPOON"),
        ],
        ["TEA MUG JAM", "TEA", "MUG"],
    ),
    "debezium": debezium_history(),
}
