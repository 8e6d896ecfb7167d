"""Each preset, from records of its source's shape to the baskets that the order system holds."""

import json
import random

import pytest

import streamfim
from streamfim.core.errors import InputError
from streamfim.events.documents import document_decoder
from streamfim.testing.oracle import listed_itemsets
from tests.cli.calling import as_lines
from tests.events.reading import decode
from tests.service.running import to_end
from tests.support.vendors import (
    HISTORIES,
    MORNING,
    MORNING_US,
    History,
    change,
    debezium_history,
    ga4_event,
    mysql,
    order_line,
    postgres,
    segment_event,
    shopify_line,
    shopify_order,
    shopify_refund,
)

TEA = order_line(1, 1001, "TEA")
# The flags that read each source without a preset.
RECIPES = {
    "shopify": {
        "items_field": "line_items[].sku",
        "quantity_field": "line_items[].quantity",
        "time_field": "created_at",
        "where": "test=false",
    },
    "segment": {
        "where": "event=Order Completed",
        "id_field": "properties.order_id",
        "time_field": "timestamp",
        "items_field": "properties.products[].sku",
        "quantity_field": "properties.products[].quantity",
    },
    "ga4": {
        "where": "event_name=purchase",
        "id_field": "ecommerce.transaction_id",
        "time_field": "event_timestamp",
        "items_field": "items[].item_id",
        "quantity_field": "items[].quantity",
    },
    "debezium": {
        "where": ["op=c", "op=r", "op=u"],
        "id_field": ["after.shop_id", "after.order_id"],
        "items_field": "after.sku",
        "quantity_field": "after.quantity",
        "time_field": "after.created_at",
    },
}


@pytest.fixture
def check(tmp_path):
    """A function that mines a history in several sequences, and compares every itemset's count."""

    def check_history(history, **settings):
        assert decode(history.records, **settings).rejected == {}
        shuffled = [random.Random(seed).sample(history.records, len(history.records)) for seed in range(3)]
        for records in (history.records, history.records[::-1], *shuffled):
            path = tmp_path / "orders.jsonl"
            path.write_text(as_lines(records))
            result = streamfim.mine(path, min_count=1, max_length="any", find="frequent", window="1d", **settings)
            assert listed_itemsets(result.itemsets) == history.itemsets

    return check_history


def with_schema(record, **column_schemas):
    columns = [{"field": name, **schema} for name, schema in column_schemas.items()]
    rows = [{"type": "struct", "field": name, "fields": columns} for name in ("before", "after")]
    return {"schema": {"type": "struct", "fields": rows}, "payload": record}


def inserted(**columns):
    return change("c", None, TEA | columns)


@pytest.mark.parametrize("preset", HISTORIES)
def test_a_history_gives_the_order_systems_baskets(check, preset):
    check(HISTORIES[preset], preset=preset)


@pytest.mark.parametrize("preset", HISTORIES)
def test_a_preset_works_with_any_decoder_of_documents(preset):
    records = HISTORIES[preset].records
    own, other = decode(records, preset=preset), decode(records, document_decoder(json.loads), preset=preset)
    assert (other.ids, other.items, other.rejected) == (own.ids, own.items, {})


@pytest.mark.parametrize("preset", HISTORIES)
def test_a_plain_purchase_is_never_taken_for_a_cancel_or_delete(preset):
    assert decode([{"id": "1", "version": 2, "time": MORNING, "items": ["TEA"]}], preset=preset).ids == []


@pytest.mark.parametrize(
    ("source", "record", "id"),
    [
        ("shopify", shopify_order(7, 0, "TEA", shopify_line(None)), "7"),
        ("segment", segment_event("Order Completed", "a", 0, "TEA") | {"timestamp": MORNING}, "a"),
        ("ga4", ga4_event("purchase", "(not set)", "TEA", "(not set)", timestamp=str(MORNING_US)), ""),
        ("debezium", inserted(), "3|1001"),
    ],
)
def test_flags_alone_read_a_purchase_and_a_plain_cancel(source, record, id):
    outcome = decode([record, {"id": 9, "cancel": True}], **RECIPES[source])
    assert (outcome.ids, outcome.items, outcome.times) == ([id, "9"], [["TEA"], []], [MORNING, None])


def test_a_flag_overrides_only_its_part():
    orders = [
        shopify_order(1, 0, shopify_line("TEA", title="Tea"), source_name="web"),
        shopify_order(2, 0, shopify_line("TEA", title="Tea"), source_name="web", test=True),
        shopify_order(3, 0, shopify_line("TEA", title="Tea"), source_name="pos"),
    ]
    outcome = decode(orders, preset="shopify", items_field="line_items[].title", where="source_name=web")
    assert (outcome.ids, outcome.items) == (["1"], [["Tea"]])
    assert decode(orders, preset="shopify", where="test=true").ids == ["2"]
    assert decode(orders, preset="shopify", version_field="none").batches[0].events.versions is None
    assert list(decode([inserted()], preset="debezium", quantity_field="after.misspelt").rejected) == [0]


@pytest.mark.parametrize(
    ("status", "refunds", "is_purchase"),
    [
        (None, [], False),
        (None, [shopify_refund("JAM", "no_restock")], False),
        (None, [shopify_refund("JAM", "cancel", paid=True)], False),
        (None, [shopify_refund("TEA", "return", paid=True)], False),
        (None, [shopify_refund("JAM", "return")], True),
        (None, [shopify_refund("JAM", "no_restock", paid=True)], True),
        ("fulfilled", [shopify_refund("JAM", "no_restock")], True),
    ],
)
def test_shopify_tells_a_return_from_an_edit(status, refunds, is_purchase):
    order = shopify_order(1, 0, "TEA", shopify_line("JAM", 0, fulfillment_status=status), refunds=refunds)
    assert decode([order], preset="shopify").items == [["JAM", "TEA"] if is_purchase else ["TEA"]]


def test_shopify_reads_an_order_that_does_not_say_whether_it_is_a_test():
    order = {"id": 1, "created_at": MORNING, "line_items": [{"sku": "TEA", "quantity": 1}]}
    outcome = decode([order, order | {"line_items": "TEA"}, b"[1]"], preset="shopify")
    assert (outcome.items, outcome.rejected) == ([["TEA"]], {1: "a field has the wrong type", 2: "not an object"})


def test_segment_takes_the_sku_or_else_the_product_id():
    order = segment_event("Order Completed", "a", 0)
    order["properties"]["products"] = [{"sku": "TEA", "product_id": 1}, {"product_id": 2}, {"sku": "", "product_id": 3}]
    assert decode([order], preset="segment").items == [["2", "3", "TEA"]]


def test_segment_counts_an_update_as_its_order_unless_where_rules_it_out(check):
    records = [
        segment_event("Order Completed", "kept", 0, "TEA"),
        segment_event("Order Updated", "never completed", 1, "JAM"),
    ]
    check(History(records, ["TEA", "JAM"]), preset="segment")
    check(History(records, ["TEA"]), preset="segment", where="event=Order Completed")


def test_an_update_does_not_undo_a_cancel_in_segment_unless_a_version_is_named(check):
    records = [
        segment_event("Order Completed", "kept", 0, "TEA"),
        segment_event("Order Completed", "cancelled", 2, "MUG"),
        segment_event("Order Cancelled", "cancelled", 3),
        segment_event("Order Updated", "cancelled", 4, "POT"),
    ]
    check(History(records, ["TEA"]), preset="segment")
    check(History(records, ["TEA", "POT"]), preset="segment", version_field="timestamp")


@pytest.mark.parametrize("has_key", [True, False])
@pytest.mark.parametrize("source", [postgres, mysql, lambda step: {"connector": "oracle", "ts_ms": 10**12 + step}])
def test_debezium_follows_each_connector_with_or_without_a_key(check, source, has_key):
    check(debezium_history(source, has_key), preset="debezium")


def test_debezium_with_schemas_and_other_columns(check):
    def renamed(row):
        return row and {"pk": row["id"], "receipt": row["order_id"], "ean": row["sku"], "n": row["quantity"]}

    history = debezium_history()
    changes = [each for each in history.records if each and "op" in each]
    records = [
        with_schema(each | {"before": renamed(each["before"]), "after": renamed(each["after"])}) for each in changes
    ]
    records += [{"schema": None, "payload": None}, {"id": 5, "cancel": True}]
    for row in ("after", "payload.after"):
        columns = {"id_field": "receipt", "line_field": "pk", "items_field": "ean", "quantity_field": "n"}
        paths = {flag: f"{row}.{column}" for flag, column in columns.items()}
        check(history._replace(records=records), preset="debezium", **paths)


def test_debezium_with_a_version_and_a_condition_in_the_row(check):
    def row(id, sku, revision, state="sold"):
        return order_line(id, 1, sku, revision=revision, state=state)

    records = [change("c", None, row(id, sku, 1)) for id, sku in enumerate(["TEA", "JAM", "MUG"])]
    records += [change("d", row(1, "JAM", 1), None), change("u", row(2, "MUG", 1), row(2, "MUG", 2, "void"))]
    check(History(records, ["TEA"]), preset="debezium", version_field="after.revision", where="after.state=sold")


def test_debezium_an_incremental_snapshot_gives_way_to_changes(check):
    snapshot = change("r", None, TEA, postgres(0) | {"lsn": None})
    check(History([snapshot, change("u", None, TEA | {"sku": "JAM"})], ["JAM"]), preset="debezium")


def test_debezium_a_delete_needs_only_the_key_if_the_order_is_in_it(check):
    def row(number, sku):
        return {"order_id": 7, "line_no": number, "sku": sku, "quantity": 1, "created_at": MORNING_US}

    key_alone = row(0, "") | {"quantity": 0, "created_at": 0}
    records = [
        change("c", None, row(0, "TEA")),
        change("c", None, row(1, "JAM")),
        change("d", key_alone, None, postgres(1)),
    ]
    check(History(records, ["JAM"]), preset="debezium")


@pytest.mark.parametrize(
    ("record", "advice"),
    [
        (change("d", {"id": 1}, None), "REPLICA IDENTITY FULL"),
        (change("d", None, None), "REPLICA IDENTITY FULL"),
        (change("d", dict.fromkeys(TEA) | {"id": 1}, None), "REPLICA IDENTITY FULL"),
        (change("d", order_line(1, 0, "", 0, shop_id=0, created_at=0), None), "REPLICA IDENTITY FULL"),
        (change("d", order_line(1, 1001, "", 0, shop_id=0, created_at=0), None), "REPLICA IDENTITY FULL"),
        (change("d", order_line(None, 1001, "TEA", 0, created_at=0), None), "--line-field"),
        (change("u", None, order_line(None, 1001, "TEA")), "--line-field"),
        (change("c", None, {"id": 1, "receipt": 5, "sku": "TEA"}), "--id-field"),
        (inserted(quantity="7AAA"), "decimal.handling.mode"),
        (change("c", None, [1]), "wrong type"),
    ],
)
def test_debezium_rejects_what_it_cannot_apply(record, advice):
    outcome = decode([record, inserted()], preset="debezium")
    assert outcome.offsets == [1]
    assert advice in outcome.rejected[0]


@pytest.mark.parametrize("settings", [{"preset": "debezium"}, RECIPES["debezium"]])
@pytest.mark.parametrize(
    ("value", "time"),
    [
        (20_513, "2026-02-28T23:00:00Z"),
        (MORNING_US // 1000, "2026-03-01T07:26:00Z"),
        (MORNING_US, "2026-03-01T07:26:00Z"),
        (MORNING_US * 1000, "2026-03-01T07:26:00Z"),
        (MORNING_US // 1_000_000, MORNING),
        ("2026-03-01T08:26:00.000000Z", MORNING),
    ],
)
def test_debezium_dates_and_timestamps_without_a_zone_are_local(settings, value, time):
    assert decode([inserted(created_at=value)], timezone="Europe/Berlin", **settings).times == [time]


@pytest.mark.parametrize("flag", ["id_field", "line_field"])
def test_debezium_a_misspelt_column_gives_no_event(flag):
    records = [inserted(), change("d", TEA, None)]
    assert list(decode(records, preset="debezium", **{flag: "after.misspelt"}).rejected) == [0, 1]
    with pytest.raises(InputError, match=r"write after\.receipt"):
        decode(records, preset="debezium", **{flag: "receipt"})


def test_debezium_times_that_are_not_local():
    records = [
        with_schema(inserted(), created_at={"type": "int64"}),
        with_schema(inserted(), created_at={"type": "int64", "name": "io.debezium.time.MicroTimestamp"}),
        inserted(created_at=None),
    ]
    assert decode(records, preset="debezium", timezone="Europe/Berlin").times == [
        MORNING,
        "2026-03-01T07:26:00Z",
        MORNING,
    ]


def test_debezium_reads_the_sign_of_a_numeric():
    decimal = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    positive = ["AMg=", "Ag==", "AJxA", "2.00", "1000", {"scale": 1, "value": "FA=="}]
    records = [inserted(quantity=quantity) for quantity in [*positive, "AA==", "/zg="]]
    records += [
        with_schema(inserted(quantity="1234"), quantity=decimal),
        with_schema(inserted(sku="Arw="), sku=decimal),
    ]
    outcome = decode(records, preset="debezium")
    assert outcome.items == [["TEA"]] * len(positive) + [[], ["7"]]
    assert (list(outcome.skipped), outcome.rejected) == ([7, 8], {})


@pytest.mark.parametrize("quantity", ["AMg=", {"scale": 1, "value": "FA=="}])
def test_without_the_preset_a_numeric_names_the_setting(quantity):
    assert "decimal.handling.mode" in decode([inserted(quantity=quantity)], **RECIPES["debezium"]).rejected[0]


@pytest.mark.slow
@pytest.mark.parametrize(("line_field", "items"), [("id", ["POT"]), ("none", ["JAM", "POT", "TEA"])])
def test_a_debezium_change_replaces_only_a_backfilled_row_with_its_line(tmp_path, line_field, items):
    store, backfill, changes = tmp_path / "store.db", tmp_path / "backfill.jsonl", tmp_path / "changes.jsonl"
    tea, jam = order_line(1, 1001, "TEA"), order_line(2, 1001, "JAM")
    backfill.write_text(as_lines([tea, jam]))
    changes.write_text(as_lines([change("u", tea, tea | {"sku": "POT"}), change("d", jam, None)]))
    columns = {"id_field": ["shop_id", "order_id"], "items_field": "sku", "time_field": "created_at"}
    to_end(store, backfill, line_field=line_field, **columns)
    assert to_end(store, changes, preset="debezium").item_counts() == dict.fromkeys(items, 1)
