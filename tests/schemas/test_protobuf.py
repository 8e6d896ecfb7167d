"""Protobuf from a schema file: its types, its defaults, and which message the records are."""

import pytest
from google.protobuf.json_format import ParseDict

from streamfim.core.errors import InputError
from tests.events.reading import decode
from tests.schemas.writing import PLAIN_PROTO, decoder, events_of, framed, proto_classes
from tests.support.vendors import HISTORIES, MORNING

pytestmark = pytest.mark.slow  # each schema starts the compiler

LINE = """syntax = "proto3"; package shop;
import "confluent/type/decimal.proto";
message Line { string sku = 1; int32 quantity = 2; confluent.type.Decimal weight = 3; repeated Line parts = 4; }
"""
ORDER = """syntax = "proto3"; package shop;
import "line.proto"; import "confluent/meta.proto"; import "google/type/date.proto";
import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
message Order {
  int64 id = 1 [(confluent.field_meta) = { doc: "the number" }];
  google.protobuf.Timestamp time = 2;
  repeated Line lines = 3;
  map<string, string> tags = 4;
  enum State { PLACED = 0; VOID = 1; }
  State state = 5;
  int64 sent_ms = 6;
  int64 cancelled_ms = 7;
  google.protobuf.Int64Value version = 8;
  google.type.Date day = 9;
  bool test = 10;
}
"""


@pytest.fixture
def read(tmp_path):
    order_class = proto_classes(tmp_path, line=LINE, order=ORDER)("shop.Order")

    def read_orders(orders, spoil=lambda payloads: payloads, schema="order.proto", **settings):
        payloads = [ParseDict(order, order_class()).SerializeToString() for order in orders]
        return decoder(schema=tmp_path / schema, items_field="lines[].sku", **settings)(spoil(payloads))

    return read_orders


@pytest.mark.parametrize("schema", ["order.proto", "all.desc"])
def test_well_known_types_maps_and_enums(read, schema):
    lines = [{"sku": "tea", "weight": {"value": "AMg=", "scale": 2}}, {"sku": "jam", "weight": {"value": "+w=="}}]
    orders = [
        {"id": 7, "time": MORNING, "lines": lines, "tags": {"shop": "UK"}, "version": 3},
        {"id": 7, "state": "VOID"},
    ]
    flags = {"segment_field": "tags.shop", "version_field": "version", "quantity_field": "lines[].weight"}
    outcome = read(orders, schema=schema, cancel_where="state=VOID", **flags)
    assert (outcome.ids, outcome.items, outcome.times) == (["7", "7"], [["tea"], []], [MORNING, None])
    assert (outcome.segments, outcome.versions, outcome.cancels) == (["UK", ""], [3, None], [False, True])


def test_an_unset_number_is_no_id_time_or_cancel_but_it_is_a_quantity_of_zero(read):
    lines = [{"sku": "tea", "quantity": 1}, {"sku": "jam"}]
    orders = [
        {"lines": lines},
        {"id": 2, "cancelled_ms": 5},
        {"lines": lines, "day": {"year": 2026, "month": 3, "day": 1}},
    ]
    flags = {"quantity_field": "lines[].quantity", "cancel_where": "cancelled_ms=*", "where": "test=false"}
    outcome = read(orders, time_field="sent_ms ?? day", **flags)
    assert (outcome.ids, outcome.items) == (["", "2", ""], [["tea"], [], ["tea"]])
    assert (outcome.cancels, outcome.times) == ([False, True, False], [None, None, "2026-03-01T00:00:00Z"])


def test_a_bad_record_never_costs_its_neighbours(read):
    def spoil(payloads):
        (good,) = payloads
        return [good, good[:-1], good, good.replace(b"tea", b"t\xffa"), framed(1, b"\x00" + good), good]

    outcome = read([{"id": 1, "lines": [{"sku": "tea"}]}], spoil)
    assert (outcome.offsets, outcome.items) == ([0, 2, 5], [["tea"]] * 3)
    assert outcome.rejected[1] == "not Protobuf of its schema"
    assert "give --schema-registry" in outcome.rejected[4]


def test_the_ga4_preset(tmp_path):
    source = """syntax = "proto3";
    message Item { string item_id = 1; optional int32 quantity = 2; }
    message Event { string event_name = 1; int64 event_timestamp = 2; Shop ecommerce = 3; repeated Item items = 4; }
    message Shop { string transaction_id = 1; }"""
    event_class = proto_classes(tmp_path, event=source)("Event")
    events = [event for event in HISTORIES["ga4"].records if "event_name" in event]
    payloads = [ParseDict(event, event_class()).SerializeToString() for event in events]
    outcome = decoder(schema=tmp_path / "event.proto", preset="ga4")(payloads)
    assert events_of(outcome) == events_of(decode(events, preset="ga4"))


def test_among_several_messages_none_is_guessed(tmp_path):
    classes = proto_classes(tmp_path, shop=PLAIN_PROTO + " message Refund { repeated string items = 1; }")
    with pytest.raises(InputError, match="--decoder-option message=Order"):
        decoder(schema=tmp_path / "shop.proto")
    with pytest.raises(InputError, match="no message Sale; there are Order, Refund"):
        decoder(schema=tmp_path / "shop.proto", decoder_option="message=Sale")
    read = decoder(schema=tmp_path / "shop.proto", decoder_option="message=shop.Refund")
    assert read([classes("shop.Refund")(items=["a"]).SerializeToString()]).items == [["a"]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.proto", "message {", r"a.proto:1:9: Expected message name"),
        ("a.proto", 'syntax = "proto3"; import "b.proto";', "b.proto: File not found"),
        ("a.desc", "text", "neither a .proto file nor a descriptor set"),
    ],
)
def test_a_schema_file_that_is_none(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        decoder(schema=tmp_path / name)
