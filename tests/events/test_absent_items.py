"""Rejecting a record in which the items path does not exist, and reading it again with a mended flag."""

import pytest

from streamfim.core.errors import InputError
from tests.cli.calling import as_lines
from tests.events.reading import decode
from tests.service.running import to_end
from tests.support.vendors import change, ga4_event, order_line, segment_event, shopify_line, shopify_order


@pytest.mark.parametrize("version_field", ["none", "version"])
@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("order.sku", {"order": {}}),
        ("order.lines[].sku", {}),
        ("lines[].sku", {"lines": [{"name": "TEA"}, {}, None]}),
        ("lines[].product.sku", {"lines": [{"product": {}}, {}]}),
        ("lines[].codes[0].sku", {"lines": [{"codes": [{}, {"sku": "TEA"}]}]}),
        ("lines[].sku ?? lines[].ean", {"lines": [{"name": "TEA"}]}),
        ("boxes[].lines[].sku", {"boxes": [{"name": "TEA"}]}),
        ("boxes[].lines[].sku", {"boxes": [{"lines": []}, {"lines": [{}]}]}),
    ],
)
def test_an_absent_key_rejects_the_record(path, content, version_field):
    record = {"id": 1, "version": 2, **content}
    outcome = decode([b"{", record | {"cancel": True}, record], items_field=path, version_field=version_field)
    assert (outcome.offsets, outcome.cancels, outcome.skipped) == ([1], [True], {})
    assert outcome.rejected[2] == f"the items field is missing: {path}"


@pytest.mark.parametrize("lines", [[], [None], [{"sku": None}], [{"sku": " "}], [{}, {"sku": None}]])
def test_a_blank_item_or_an_empty_list_is_a_delete_or_is_skipped(lines):
    records = [{"id": 1, "version": 2, "lines": lines}, {"id": 2, "lines": lines}]
    outcome = decode(records, items_field="lines[].sku", version_field="version")
    assert (outcome.ids, outcome.items, outcome.skipped, outcome.rejected) == (["1"], [[]], {1: "no item"}, {})


def test_one_line_with_the_key_is_enough_and_where_comes_first():
    records = [{"kind": "sale", "lines": [{}, {"sku": "TEA"}]}, {"kind": "view", "lines": [{}]}]
    outcome = decode(records, items_field="lines[].sku", where="kind=sale")
    assert (outcome.items, list(outcome.skipped), outcome.rejected) == ([["TEA"]], [1], {})


def test_shopify_deletes_for_a_null_sku_but_not_for_a_misspelt_one():
    orders = [shopify_order(1, 0, shopify_line(None)), shopify_order(2, 0, shopify_line("TEA", 0))]
    assert decode(orders, preset="shopify").items == [[], []]
    outcome = decode(orders, preset="shopify", items_field="line_items[].skuu")
    assert (outcome.ids, list(outcome.rejected)) == ([], [0, 1])


def test_only_segments_update_may_lack_the_list():
    def event(name, **properties):
        return segment_event(name, "a", 0) | {"properties": {"order_id": "a", **properties}}

    records = [
        event("Order Updated"),
        event("Order Completed", products=[]),
        event("Order Completed"),
        event("Order Updated", products=[{"name": "TEA"}]),
        event("Order Cancelled"),
    ]
    outcome = decode(records, preset="segment")
    assert (list(outcome.skipped), list(outcome.rejected), outcome.offsets) == ([0, 1], [2, 3], [4])


def test_a_ga4_purchase_needs_the_list():
    purchase = ga4_event("purchase", "T-1", "TEA")
    without_key = {key: value for key, value in purchase.items() if key != "items"}
    outcome = decode([purchase | {"items": None}, without_key], preset="ga4")
    assert (list(outcome.skipped), list(outcome.rejected)) == ([0], [1])


def test_debezium_deletes_need_no_items_path():
    row = order_line(1, 1001, "TEA", parts=[{"name": "TEA"}])
    records = [change("u", row, row | {"order_id": 1002}), change("c", None, row), change("d", row, None)]
    outcome = decode(records, preset="debezium", items_field="after.parts[].sku")
    assert (outcome.ids, outcome.items, list(outcome.rejected)) == (["3|1001"] * 2, [[], []], [0, 1])


@pytest.mark.slow
def test_a_misspelt_key_stops_the_worker_and_the_mended_flag_recovers_every_update(tmp_path):
    store, orders, updates = tmp_path / "store.db", tmp_path / "orders.jsonl", tmp_path / "updates.jsonl"
    orders.write_text(as_lines([shopify_order(id, 0, "TEA") for id in range(1, 3_001)]))
    updates.write_text(as_lines([shopify_order(id, 1, "JAM") for id in range(1, 3_001)]))
    to_end(store, orders, preset="shopify")
    with pytest.raises(InputError, match=r"line_items\[\]\.skuu.*--retry-rejected"):
        to_end(store, updates, preset="shopify", items_field="line_items[].skuu")
    assert to_end(store, orders, preset="shopify").item_counts() == {"TEA": 3_000}
    assert to_end(store, updates, preset="shopify", retry_rejected=True).item_counts() == {"JAM": 3_000}


@pytest.mark.slow
def test_segment_orders_with_an_unknown_item_key_stop_the_worker_and_are_recovered(tmp_path):
    store, path = tmp_path / "store.db", tmp_path / "orders.jsonl"
    order = segment_event("Order Completed", "", 0)
    properties = [{"order_id": id, "products": [{"name": "TEA"}]} for id in range(3_000)]
    path.write_text(as_lines([order | {"properties": each} for each in properties]))
    with pytest.raises(InputError, match=r"properties\.products\[\]\.sku"):
        to_end(store, path, preset="segment")
    client = to_end(store, path, preset="segment", items_field="properties.products[].name", retry_rejected=True)
    assert client.item_counts() == {"TEA": 3_000}
