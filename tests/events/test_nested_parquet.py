"""Parquet files with structs, lists of structs and maps, which are read by field paths."""

import json
import shlex
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamfim.core.errors import InputError
from streamfim.events.files import parquet, read_catalogue
from streamfim.events.frames import frame_batches
from streamfim.events.nested.choice import leaves_to_read
from tests.events.reading import Outcome, fields, read
from tests.support.vendors import ga4_event

NUMERIC = pa.decimal128(38, 9)
MARCH_FIRST_US = 1772353560000000


def ga4_row(name, transaction, *items):
    return {
        "event_date": "20260301",
        "event_timestamp": MARCH_FIRST_US,
        "event_name": name,
        "event_params": [{"key": "currency", "value": {"string_value": "GBP", "int_value": None}}],
        "geo": {"country": "UK", "city": "Leeds"},
        "ecommerce": transaction and {"transaction_id": transaction, "purchase_revenue": 9.5},
        "items": [{"item_id": sku, "item_name": "A name", "quantity": quantity} for sku, quantity in items],
    }


GA4_ROWS = [
    ga4_row("page_view", None),
    ga4_row("purchase", "T-1", ("TEA", 1), ("MUG", 2), ("JAM", 0)),
    ga4_row("view_item", None, ("JAM", None)),
    ga4_row("purchase", "(not set)", ("TEA", None), ("(not set)", 1)),
    ga4_row("purchase", "T-2", ("MUG", -1)),
    {**ga4_row("purchase", "T-3"), "items": None},
    {**ga4_row("purchase", "T-4"), "items": [None, {"item_id": "OAT", "item_name": None, "quantity": 1}]},
]
SHOPIFY_ROWS = [
    {
        "id": order,
        "test": False,
        "created_at": "2026-03-01T03:26:00-05:00",
        "updated_at": "2026-03-02T03:26:00-05:00",
        "cancelled_at": cancelled_at,
        "line_items": [
            {"sku": "TEA", "quantity": 1, "current_quantity": 0, "fulfillment_status": "fulfilled"},
            {"sku": "JAM", "quantity": 1, "current_quantity": 0, "fulfillment_status": None},
        ],
    }
    for order, cancelled_at in [(1, None), (2, "2026-03-02T03:26:00-05:00")]
]


@pytest.fixture
def write(tmp_path):
    def write_table(table):
        path = tmp_path / "orders.parquet"
        pq.write_table(pa.Table.from_pylist(table) if isinstance(table, list) else pa.table(table), path)
        return path

    return write_table


def everything(outcome):
    events = (outcome.offsets, outcome.items, outcome.ids, outcome.times, outcome.segments, outcome.cancels)
    return events, outcome.rejected, outcome.skipped


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (GA4_ROWS, {"preset": "ga4"}),
        (GA4_ROWS, {"preset": "ga4", "segment_field": "geo.country", "items_field": "items[].item_name"}),
        (GA4_ROWS, {"items_field": "items[].item_id", "quantity_field": "items[].quantity"}),
        (GA4_ROWS, {"items_field": "items[0].item_id", "where": ["event_name=purchase"], "time_field": "event_date"}),
        (GA4_ROWS, {"items_field": "items[].sku ?? items[].item_id", "where": ["items[].quantity=2"]}),
        (GA4_ROWS, {"items_field": "event_params[].value.string_value", "where": ["geo.city=Leeds"]}),
        (SHOPIFY_ROWS, {"preset": "shopify"}),
        ([{"order": {"id": 7}, "items": ["a", "b"]}], {"id_field": "order.id"}),
        ([{"a.b": {"c": [[1], [2, 3]]}}], {"items_field": r"a\.b.c[][]"}),
    ],
)
def test_nested_rows_read_as_their_json_form_does(write, monkeypatch, rows, settings):
    monkeypatch.setattr(parquet, "BATCH_ROWS", 3)
    from_parquet = read(write(rows), **settings)
    from_json = read("\n".join(map(json.dumps, rows)), **settings)
    assert everything(from_parquet) == everything(from_json)
    assert from_parquet.items
    assert from_parquet.progress == 1.0


def test_a_ga4_export(write):
    path = write(GA4_ROWS)
    for outcome in (read(path, preset="ga4"), read(path.read_bytes(), preset="ga4")):
        assert (outcome.ids, outcome.items) == (["T-1", "", "T-4"], [["MUG", "TEA"], ["TEA"], ["OAT"]])
        assert set(outcome.times) == {"2026-03-01T08:26:00Z"}


def test_only_the_fields_that_are_needed_are_read(write):
    with write(GA4_ROWS).open("rb") as file:
        reader = parquet.ParquetReader(file)
        (rows,) = reader.documents(leaves_to_read(reader.leaves, fields(preset="ga4")), lambda _, rows: rows)
    record = rows.to_pylist()[1]
    assert (record["ecommerce"], record["items"][0]) == ({"transaction_id": "T-1"}, {"item_id": "TEA", "quantity": 1})
    assert record.keys().isdisjoint(["event_params", "geo"])


@pytest.mark.parametrize(
    ("value", "data_type", "name"),
    [
        (Decimal(7), NUMERIC, "7"),
        (Decimal(0), NUMERIC, "0"),
        (Decimal("7.5"), NUMERIC, "7.5"),
        (Decimal("12345678901234567890123"), NUMERIC, "12345678901234567890123"),
        (Decimal("1234567890123.123456789"), NUMERIC, "1234567890123.123456789"),
        (2**64 - 1, pa.uint64(), "18446744073709551615"),
        (7.1, pa.float32(), "7.1"),
        ("thé".encode(), pa.binary(), "thé"),
        ("tea", pa.dictionary(pa.int32(), pa.string()), "tea"),
        (date(2026, 3, 1), pa.date32(), "2026-03-01"),
    ],
)
def test_a_nested_value_has_the_name_that_it_has_in_a_table(write, value, data_type, name):
    order = pa.array([{"id": value}], pa.struct({"id": data_type}))
    lines = pa.array([[{"sku": value}]], pa.large_list(pa.struct({"sku": data_type})))
    outcome = read(write({"order": order, "lines": lines}), id_field="order.id", items_field="lines[].sku")
    assert (outcome.ids, outcome.items) == ([name], [[name]])


@pytest.mark.parametrize(
    ("value", "data_type", "expected"),
    [
        (datetime(2026, 3, 1, 8, 26, tzinfo=UTC), pa.timestamp("us", "UTC"), "2026-03-01T08:26:00Z"),
        (MARCH_FIRST_US * 1000 + 1, pa.timestamp("ns", "Asia/Tokyo"), "2026-03-01T08:26:00Z"),
        (datetime(2026, 3, 1, 8, 26), pa.timestamp("ms"), "2026-03-01T07:26:00Z"),
        (date(2026, 3, 1), pa.date32(), "2026-02-28T23:00:00Z"),
        (Decimal(1772353560), NUMERIC, "2026-03-01T08:26:00Z"),
    ],
)
def test_nested_times(write, value, data_type, expected):
    order = pa.array([{"at": value}], pa.struct({"at": data_type}))
    outcome = read(write({"order": order, "items": [["a"]]}), time_field="order.at", timezone="Europe/Paris")
    assert outcome.times == [expected]


def test_a_nested_date_and_time_of_day(write):
    path = write([{"at": {"day": date(2026, 3, 1), "time": time(8, 26)}, "items": ["a"]}])
    assert read(path, time_field=["at.day", "at.time"]).times == ["2026-03-01T08:26:00Z"]


def test_a_map_is_an_object(write):
    tags = pa.array([[("shop", "UK"), ("till", "3")], None, [("shop", "FR")]], pa.map_(pa.string(), pa.string()))
    path = write({"tags": tags, "other": [1, 2, 3], "items": [["a"], ["b"], ["c"]]})
    assert read(path, segment_field="tags.shop").segments == ["UK", "", "FR"]
    assert read(path, items_field="items[0]").items == [["a"], ["b"], ["c"]]


@pytest.mark.parametrize(
    ("rows", "advice", "baskets"),
    [
        (GA4_ROWS, "--preset ga4", [["MUG", "TEA"], ["TEA"], ["OAT"]]),
        (SHOPIFY_ROWS[:1], "--preset shopify", [["TEA"]]),
        (
            [{"order_no": 1, "date": "2026-03-01", "description": "gift", "lines": [{"sku": "a", "qty": 1}]}],
            "--items-field 'lines[].sku' --quantity-field 'lines[].qty' --id-field order_no --time-field date",
            [["a"]],
        ),
        (
            [{"invoice": 1, "article": {"sku": sku}} for sku in "ab"],
            "--items-field article.sku --id-field invoice",
            [["a", "b"]],
        ),
    ],
)
def test_without_flags_the_message_names_the_cause_and_flags_that_work(write, rows, advice, baskets):
    path = write(rows)
    with pytest.raises(InputError, match="it has nested columns") as raised:
        read(path)
    assert str(raised.value).endswith(f"; give {advice}")
    words = shlex.split(advice)
    settings = {flag[2:].replace("-", "_"): value for flag, value in zip(words[::2], words[1::2], strict=True)}
    assert read(path, **settings).baskets == baskets


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([{"rows": [{"x": "a"}]}], {}, r"give --items-field with the path of the items \(there are 'rows\[\].x'\)"),
        (GA4_ROWS, {"items_field": "items"}, r"'items' leads to no items; give --items-field 'items\[\].item_id'"),
        (GA4_ROWS, {"items_field": "items[].sku"}, r"give --items-field 'items\[\].item_id'"),
        (GA4_ROWS, {"items_field": "itms[].item_id"}, r"give --items-field 'items\[\].item_id'"),
        (GA4_ROWS, {"where": ["event_name=purchase"]}, "give --preset ga4"),
        (GA4_ROWS, {"preset": "ga4", "id_field": "ecommerce.id"}, "--id-field: none of the first records"),
        (GA4_ROWS, {"preset": "ga4", "format": "parquet", "decoder": "hex"}, "--decoder hex"),
    ],
)
def test_flags_that_miss_the_nested_fields_are_refused(write, rows, settings, message):
    with pytest.raises(InputError, match=message):
        read(write(rows), **settings)


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        ([{"cart": ["a", "b"]}], {}),
        ([{"cart": ["a", "b"], "address": {"city": "Leeds"}}], {"items_field": "cart"}),
        ([{"order": 1, "sku": sku, "address": {"city": "Leeds"}} for sku in "ab"], {}),
        ([{"order": 1, "x": sku, "taxes": [{"rate": 0.2}]} for sku in "ab"], {"items_field": "X"}),
        ([{"a": True, "b": True, "c": False, "meta": {"k": 1}}], {"ignore_column": ["meta"]}),
    ],
)
def test_a_table_stays_a_table_beside_nested_columns_that_are_not_read(write, rows, settings):
    outcome = read(write(rows), **settings)
    assert outcome.baskets == [["a", "b"]]
    assert "--layout" in outcome.description


def test_a_catalogue_is_not_advised_the_flags_of_nested_orders(write):
    with pytest.raises(InputError, match="text or a number"):
        read_catalogue(write([{"code": "a", "size": {"cm": 3}}]), fields())


@pytest.mark.parametrize("to_frame", [pa.Table.from_pylist, pl.DataFrame, pd.DataFrame])
def test_a_nested_frame_takes_a_preset_or_paths(to_frame):
    frame = to_frame([ga4_event("purchase", "T-1", "TEA", "MUG"), ga4_event("refund", "T-2", "TEA")])
    assert Outcome(frame_batches(frame, fields(preset="ga4"))).items == [["MUG", "TEA"]]
    assert Outcome(frame_batches(frame, fields(items_field="items[].item_id"))).items == [["MUG", "TEA"], ["TEA"]]
