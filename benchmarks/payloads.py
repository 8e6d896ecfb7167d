"""The generated baskets as the records of each format and vendor, with the fields that streamfim passes over too."""

import io
import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import fastavro
import msgspec

from benchmarks.feeding import START_MS, STEP_MS
from tests.schemas.writing import STRINGS, framed, proto_classes, record

AVRO_SCHEMA = record("Order", id="string", time={"type": "long", "logicalType": "timestamp-millis"}, items=STRINGS)
PROTO_SCHEMA = 'syntax = "proto3"; message Order { string id = 1; int64 time = 2; repeated string items = 3; }'
REGISTERED = {
    "/schemas/ids/1": {"schema": json.dumps(AVRO_SCHEMA)},
    "/schemas/ids/2": {"schemaType": "PROTOBUF", "schema": PROTO_SCHEMA},
}
_NEW_YORK = timezone(timedelta(hours=-5))

Write = Callable[[list[list[str]], Path], Iterator[bytes]]  # is given the baskets, and a folder for its own use


def _plain(baskets: list[list[str]]) -> Iterator[dict]:
    for number, items in enumerate(baskets):
        yield {"id": f"order{number}", "time": START_MS + STEP_MS * number, "items": items}


def in_json(baskets: list[list[str]], folder: Path) -> Iterator[bytes]:
    """Plain events."""
    return map(msgspec.json.encode, _plain(baskets))


def in_json_with_iso_times(baskets: list[list[str]], folder: Path) -> Iterator[bytes]:
    """Plain events with a segment, and with their times as text."""
    for number, event in enumerate(_plain(baskets)):
        time = datetime.fromtimestamp(event["time"] / 1000, UTC)
        yield msgspec.json.encode(event | {"time": time, "segment": f"shop{number % 20}"})


def in_avro(baskets: list[list[str]], folder: Path) -> Iterator[bytes]:
    """Plain events, framed for a registry."""
    schema = fastavro.parse_schema(AVRO_SCHEMA)
    for event in _plain(baskets):
        stream = io.BytesIO()
        fastavro.schemaless_writer(stream, schema, event)
        yield framed(1, stream.getvalue())


def in_protobuf(baskets: list[list[str]], folder: Path) -> Iterator[bytes]:
    """Plain events, framed for a registry."""
    order_class = proto_classes(folder, order=PROTO_SCHEMA)("Order")
    return (framed(2, b"\x00" + order_class(**event).SerializeToString()) for event in _plain(baskets))


def as_shopify(baskets: list[list[str]], folder: Path) -> Iterator[bytes]:
    """Orders with their customer, address and prices. In one of fifty, an edit has removed a line."""
    address = {"first_name": "First", "last_name": "Last", "address1": "1 Main Street", "city": "Town", "zip": "10001"}
    for number, event in enumerate(_plain(baskets)):
        time = datetime.fromtimestamp(event["time"] // 1000, _NEW_YORK)
        lines = [_shopify_line(100 * number + place, sku) for place, sku in enumerate(event["items"])]
        if number % 50 == 0:
            lines.append(_shopify_line(100 * number + 99, "removed") | {"current_quantity": 0})
        totals = {f"{name}_set": _money("19.90") for name in ("subtotal_price", "total_price", "total_tax")}
        order = {
            "id": 5_000_000_000_000 + number,
            "admin_graphql_api_id": f"gid://shopify/Order/{5_000_000_000_000 + number}",
            "name": f"#{number}",
            "created_at": time,
            "updated_at": time + timedelta(seconds=2),
            "cancelled_at": None,
            "test": False,
            "currency": "USD",
            "financial_status": "paid",
            "customer": {"id": number % 9_000, "email": "shopper@example.com", "default_address": address},
            "shipping_address": address,
            "line_items": lines,
            "refunds": [],
        }
        yield msgspec.json.encode(order | totals)


def _shopify_line(line_id: int, sku: str) -> dict:
    return {
        "id": line_id,
        "sku": sku,
        "title": f"The product {sku}",
        "quantity": 1,
        "current_quantity": 1,
        "price": "1.99",
        "price_set": _money("1.99"),
        "fulfillment_status": None,
        "gift_card": False,
        "taxable": True,
        "vendor": "The shop",
        "properties": [],
    }


def _money(amount: str) -> dict:
    return {side: {"amount": amount, "currency_code": "USD"} for side in ("shop_money", "presentment_money")}


def as_ga4(baskets: list[list[str]], folder: Path) -> Iterator[bytes]:
    """Purchases as BigQuery exports them, with its integers as text."""
    parameters = [
        {"key": key, "value": {"string_value": "some value"}} for key in ("page", "title", "source", "medium")
    ]
    for number, event in enumerate(_plain(baskets)):
        items = [
            {
                "item_id": sku,
                "item_name": f"The product {sku}",
                "item_brand": "(not set)",
                "price": 1.99,
                "quantity": "1",
            }
            for sku in event["items"]
        ]
        row = {
            "event_name": "purchase",
            "event_timestamp": str(event["time"] * 1000),
            "event_params": parameters,
            "user_pseudo_id": f"{number % 9_000}.1600000000",
            "device": {"category": "mobile", "operating_system": "Android", "language": "en-us"},
            "geo": {"continent": "Americas", "country": "United States", "city": "New York"},
            "ecommerce": {"transaction_id": event["id"], "purchase_revenue": 19.9},
            "items": items,
        }
        yield msgspec.json.encode(row)
