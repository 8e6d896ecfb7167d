"""A backfill from a table, and the same orders as events, count once."""

from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest

import streamfim
from tests.cli.calling import call
from tests.service.running import to_end, written
from tests.support.processes import TEXTBOOK, run

pytestmark = pytest.mark.slow

TIME = "2026-03-01T08:26:00Z"
ORDERS = {order: [7, 100 + order % 2] for order in range(1, 11)}
LINES = [(order, sku) for order, skus in ORDERS.items() for sku in skus]
EVENTS = [{"id": order, "time": TIME, "items": skus, "segment": "UK"} for order, skus in ORDERS.items()]
COUNTS = {"7": 10, "100": 5, "101": 5}


@pytest.fixture(params=["csv", "parquet"])
def backfill(request, tmp_path):
    """The orders without their segment. In Parquet, the numbers are decimals."""
    path = tmp_path / f"backfill.{request.param}"
    if request.param == "csv":
        path.write_text("order,sku,date\n" + "".join(f"{order},{sku},{TIME}\n" for order, sku in LINES))
        return path
    orders, skus = (pa.array(map(Decimal, cells), pa.decimal128(38, 9)) for cells in zip(*LINES, strict=True))
    pyarrow.parquet.write_table(pa.table({"order": orders, "sku": skus, "date": [TIME] * len(LINES)}), path)
    return path


def mined_counts(*arguments):
    rows = call("mine --find frequent --max-length 1 --min-count 1 --output jsonl", *arguments).rows
    return {row["items"][0]: row["count"] for row in rows}


def test_mine_counts_a_backfill_and_its_events_once(backfill, tmp_path):
    events = written(tmp_path / "events.jsonl", EVENTS)
    assert mined_counts(backfill, events) == COUNTS
    assert mined_counts(events, backfill, "--segment", "UK") == COUNTS


def test_the_service_counts_a_backfill_and_its_events_once(store, backfill, tmp_path):
    for source in (backfill, written(tmp_path / "events.jsonl", EVENTS)):
        run("run", "--until-end", "--store", store, "--source", source, "--listen", "127.0.0.1:0", *TEXTBOOK)
        with streamfim.Client(store) as client:
            assert (client.meta()["baskets"], client.item_counts()) == (10, COUNTS)
    with streamfim.Client(store) as client:
        assert client.item_counts(segment="UK") == COUNTS


def test_a_backfill_may_follow_its_events_from_kafka(broker, backfill, tmp_path):
    topic = broker.create_topic(2)
    broker.send(topic, EVENTS)
    to_end(tmp_path / "store.db", broker.url(topic))
    client = to_end(tmp_path / "store.db", backfill)
    assert (client.meta()["baskets"], client.item_counts(), client.item_counts(segment="UK")) == (10, COUNTS, COUNTS)


def test_one_receipt_number_in_two_segments_is_two_baskets(store, tmp_path):
    receipts = tmp_path / "receipts.csv"
    receipts.write_text(f"receipt,sku,date,segment\n1,tea,{TIME},UK\n1,mug,{TIME},UK\n1,tea,{TIME},FR\n")
    events = written(tmp_path / "events.jsonl", [{"id": 1, "time": TIME, "items": ["tea", "jam"], "segment": "FR"}])
    in_each = {"UK": Counter(tea=1, mug=1), "FR": Counter(tea=1, jam=1)}
    in_both = in_each["UK"] + in_each["FR"]

    assert mined_counts(receipts, events, "--segment-field", "segment") == in_both
    client = to_end(store, receipts, events, segment_field="segment")
    assert (client.meta()["baskets"], client.item_counts()) == (2, in_both)
    assert {segment: client.item_counts(segment=segment) for segment in in_each} == in_each


def test_a_later_export_edits_and_cancels_the_orders_of_an_earlier_one(store, tmp_path):
    header = "order,updated,sku,qty,date,state\n"
    monday = tmp_path / "monday.csv"
    monday.write_text(header + "".join(f"{order},1,{sku},1,{TIME},paid\n" for order in "123" for sku in ("tea", "jam")))
    tuesday = tmp_path / "tuesday.csv"
    tuesday.write_text(header + f"1,2,tea,1,{TIME},paid\n1,2,pot,0,{TIME},paid\n2,2,cup,1,,void\n3,2,,,,paid\n")
    for source in (tuesday, monday):
        client = to_end(store, source, version_field="updated", cancel_where="state=void")
    assert (client.meta()["baskets"], client.item_counts()) == (1, {"tea": 1})
