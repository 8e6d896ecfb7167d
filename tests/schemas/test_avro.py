"""Avro gives what the same records give in JSON, whether it is read by columns or record by record."""

import random
from base64 import b64encode
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pytest

from streamfim.core.errors import InputError
from streamfim_plugins.avro.columns import ColumnParser, NoColumnsError
from tests.events.reading import decode
from tests.schemas.writing import (
    PLAIN_AVRO,
    STRINGS,
    array,
    avro,
    avro_decoder,
    decoder,
    events_of,
    framed,
    logical,
    optional,
    record,
)
from tests.support.vendors import HISTORIES, MORNING, MORNING_US, change, order_line

ORDER_ID = "3f2b8c1e-9d4a-4b6e-8f00-1234567890ab"
FIXED = {"type": "fixed", "name": "Hash", "size": 2}


@pytest.fixture(params=["by columns", "record by record"])
def read(request, tmp_path):
    """A field of a fixed size makes the decoder go record by record."""

    def read_values(schema, values, spoil=lambda payloads: payloads, **settings):
        if request.param == "by columns":
            ColumnParser(schema)
        else:
            schema = schema | {"fields": [*schema["fields"], {"name": "hash", "type": FIXED}]}
            values = [value | {"hash": b"\xff\x00"} for value in values]
            with pytest.raises(NoColumnsError):
                ColumnParser(schema)
        return avro_decoder(tmp_path, schema, **settings)(spoil([avro(schema, value) for value in values]))

    return read_values


@pytest.mark.parametrize(
    ("type", "value", "expected"),
    [
        (logical("long", "timestamp-millis"), datetime(2026, 3, 1, 8, 26, tzinfo=UTC), MORNING),
        (optional(logical("long", "timestamp-micros")), datetime(2026, 3, 1, 8, 26, tzinfo=UTC), MORNING),
        (logical("long", "timestamp-millis"), 86_400_000, "1970-01-02T00:00:00Z"),  # its size would say seconds
        (logical("long", "timestamp-nanos"), MORNING_US * 1000, MORNING),
        (logical("long", "local-timestamp-micros"), MORNING_US, "2026-03-01T07:26:00Z"),
        (logical("int", "date"), date(2026, 3, 1), "2026-02-28T23:00:00Z"),
        ("long", MORNING_US // 1000, MORNING),
        ("string", "2026-03-01 09:26", MORNING),
        (optional(logical("long", "timestamp-millis")), None, None),
    ],
)
def test_times(read, type, value, expected):
    outcome = read(
        record("Order", time=type, items=STRINGS), [{"time": value, "items": ["a"]}], timezone="Europe/Paris"
    )
    assert outcome.times == [expected]


def test_a_date_with_a_time_of_day(read):
    schema = record("Order", day=logical("int", "date"), clock=logical("int", "time-millis"), items=STRINGS)
    values = [{"day": date(2026, 3, 1), "clock": time(8, 26), "items": ["a"]}]
    assert read(schema, values, time_field=["day", "clock"]).times == [MORNING]


def test_decimals_uuids_enums_maps_and_nulls(read):
    decimal = logical("bytes", "decimal", precision=9, scale=2)
    line = record("Line", sku=optional(decimal), quantity=decimal, note=["bytes", "null"])
    state = {"type": "enum", "name": "State", "symbols": ["PAID", "VOID"]}
    tags = {"type": "map", "values": "string"}
    schema = record(
        "Order", id=logical("string", "uuid"), state=state, tags=tags, lines=optional(array(optional(line)))
    )
    lines = [
        {"sku": sku and Decimal(sku), "quantity": Decimal(quantity), "note": b"\xff"}
        for sku, quantity in [("7.00", "0.50"), ("8.25", "2.00"), ("9.00", "-1.00"), ("10.00", "0.00"), (None, "1.00")]
    ]
    values = [
        {"id": UUID(ORDER_ID), "state": "PAID", "tags": {"shop": "UK", "till": "3"}, "lines": lines},
        {"id": UUID(int=2), "state": "VOID", "tags": {}, "lines": None},
        {"id": UUID(int=3), "state": "PAID", "tags": {}, "lines": None},
    ]
    flags = {"items_field": "lines[].sku", "quantity_field": "lines[].quantity", "segment_field": "tags.shop"}
    outcome = read(schema, values, cancel_where="state=VOID", **flags)
    assert (outcome.ids, outcome.items, outcome.segments) == (
        [ORDER_ID, str(UUID(int=2))],
        [["7", "8.25"], []],
        ["UK", ""],
    )
    assert (outcome.cancels, outcome.rejected) == ([False, True], {2: "the items field is missing: lines[].sku"})


def test_a_path_that_the_schema_lacks_deletes_nothing(read):
    schema = record("Order", id="long", v="int", lines=array(record("Line", sku="string")))
    values = [{"id": 1, "v": 2, "lines": [{"sku": "a"}]}]
    assert read(schema, values, version_field="v", items_field="lines[].code").rejected == {
        0: "the items field is missing: lines[].code"
    }


def test_a_bad_record_never_costs_its_neighbours(read):
    def spoil(payloads):
        good = payloads[0]
        bad = [good[:-2], good + b"\x00", b"", good.replace(b"tea", b"t\xffa"), b"\x02a\xfe" + b"\xff" * 8 + b"\x01"]
        return [good, *(payload for each in bad for payload in (each, good)), None]

    outcome = read(PLAIN_AVRO, [{"id": "1", "items": ["tea", "mug"]}], spoil)
    assert (outcome.offsets, outcome.items) == ([0, 2, 4, 6, 8, 10], [["mug", "tea"]] * 6)
    assert (list(outcome.rejected), outcome.skipped) == ([1, 3, 5, 7, 9], {11: "a tombstone"})


def test_a_damaged_record_gives_the_same_among_others_as_alone(tmp_path):
    line = record("Line", sku="string", price=logical("bytes", "decimal", precision=9, scale=2))
    schema = record("Order", id=optional("string"), time=logical("long", "timestamp-millis"), lines=array(line))
    good = avro(schema, {"id": "1", "time": MORNING_US // 1000, "lines": [{"sku": "tea", "price": Decimal(2)}] * 2})
    rng = random.Random(0)
    payloads = [bytes(rng.randrange(256) if rng.random() < 0.04 else byte for byte in good) for _ in range(300)]
    read = avro_decoder(tmp_path, schema, items_field="lines[].sku", quantity_field="lines[].price")
    together = read(payloads)
    alone = [read([payload]) for payload in payloads]
    assert together.items == [items for outcome in alone for items in outcome.items]
    assert together.milliseconds == [time for outcome in alone for time in outcome.milliseconds]
    assert 30 < len(together.rejected) < 270


def test_a_date_beyond_the_calendar_costs_no_other_record(tmp_path):
    schema = record("Order", id=logical("int", "date"), items=STRINGS)
    payloads = [avro(schema, {"id": day, "items": ["a"]}) for day in (2**31 - 1, 1)]
    assert avro_decoder(tmp_path, schema)(payloads).ids[1] == "1970-01-02"


def test_unions_of_several_types_and_a_schema_that_holds_itself(tmp_path):
    placed = record("Placed", id=["long", "string"], lines=array(record("Line", sku="string", parts=array("Line"))))
    schema = [placed, record("Cancelled", id="string", cancel="boolean")]
    values = [
        ("Placed", {"id": 7, "lines": [{"sku": "set", "parts": [{"sku": "tea", "parts": []}]}]}),
        ("Cancelled", {"id": "7", "cancel": True}),
    ]
    outcome = avro_decoder(tmp_path, schema, items_field="lines[].parts[].sku")([avro(schema, each) for each in values])
    assert (outcome.ids, outcome.items, outcome.cancels) == (["7", "7"], [["tea"], []], [False, True])


def test_a_few_bytes_cannot_stand_for_a_billion_nulls(tmp_path):
    schema = record("Order", items=STRINGS, gaps=array("null"))
    good = avro(schema, {"items": ["a"], "gaps": []})
    outcome = avro_decoder(tmp_path, schema)([good, good[:-1] + avro("long", 2**60) + b"\x00"])
    assert (outcome.offsets, list(outcome.rejected)) == ([0], [1])


def test_the_shopify_preset(read):
    text = optional("string")
    line = record("Line", id=text, sku=text, quantity="int", current_quantity=optional("int"))
    refunded = record("Refunded", line_item_id="string", restock_type="string")
    refund = record("Refund", refund_line_items=array(refunded), transactions=array(record("Payment", kind="string")))
    times = dict.fromkeys(["created_at", "updated_at", "cancelled_at"], text)
    schema = record("Order", id="long", test="boolean", line_items=array(line), refunds=array(refund), **times)
    orders = [order for order in HISTORIES["shopify"].records if "line_items" in order]
    assert events_of(read(schema, orders, preset="shopify")) == events_of(decode(orders, preset="shopify"))


def connect(type, name, **more):
    return {"type": type, "connect.name": name, **more}


def debezium_schema(**columns):
    row = record("Value", id="int", shop_id="int", order_id="int", sku=optional("string"), **columns)
    source = record("Source", connector="string", ts_ms="long", txId=optional("long"), lsn=optional("long"))
    return record("Envelope", before=optional(row), after=optional("Value"), source=source, op="string", ts_ms="long")


def test_a_history_of_debezium_changes(tmp_path):
    schema = debezium_schema(quantity="int", created_at=connect("long", "io.debezium.time.MicroTimestamp"))
    changes = [each for each in HISTORIES["debezium"].records if each and "op" in each]
    outcome = avro_decoder(tmp_path, schema, preset="debezium")([avro(schema, each) for each in changes])
    assert events_of(outcome) == events_of(decode(changes, preset="debezium"))
    assert len(outcome.offsets) == 20


@pytest.mark.parametrize(
    ("time_type", "created_at"),
    [
        (connect("long", "io.debezium.time.Timestamp"), MORNING_US // 1000),
        (
            connect("long", "org.apache.kafka.connect.data.Timestamp", logicalType="timestamp-millis"),
            MORNING_US // 1000,
        ),
        (connect("int", "io.debezium.time.Date"), 20_513),
        (connect("int", "org.apache.kafka.connect.data.Date", logicalType="date"), 20_513),
        (connect("string", "io.debezium.time.ZonedTimestamp"), MORNING),
        ({"type": "long"}, MORNING_US // 1000),
    ],
)
@pytest.mark.parametrize("has_variable_scale", [False, True])
def test_debeziums_column_types_give_what_they_give_in_json(tmp_path, time_type, created_at, has_variable_scale):
    decimal = connect("bytes", "org.apache.kafka.connect.data.Decimal", logicalType="decimal", precision=9, scale=2)
    variable = record("VariableScaleDecimal", scale="int", value="bytes")
    schema = debezium_schema(quantity=variable if has_variable_scale else decimal, created_at=time_type)
    columns = [
        {"field": "quantity", "name": decimal["connect.name"], "parameters": {"scale": "2"}},
        {"field": "created_at"} | ({"name": time_type["connect.name"]} if "connect.name" in time_type else {}),
    ]
    payloads = []
    in_json = []
    for line, unscaled in enumerate([b"\x00\xc8", b"\x00", b"\xfb"]):
        text = b64encode(unscaled).decode()
        quantities = [{"scale": 2, "value": each} if has_variable_scale else each for each in (unscaled, text)]
        as_avro, as_json = (
            change("c", None, order_line(line, 1, "TEA", each, created_at=created_at)) for each in quantities
        )
        payloads.append(avro(schema, as_avro))
        in_json.append({"schema": {"fields": [{"field": "after", "fields": columns}]}, "payload": as_json})
    flags = {"preset": "debezium", "timezone": "Asia/Tokyo"}
    outcome = avro_decoder(tmp_path, schema, **flags)(payloads)
    assert events_of(outcome) == events_of(decode(in_json, **flags))
    assert outcome.items == [["TEA"], []]


def test_framed_records_without_a_registry_are_never_misread(read):
    outcome = read(PLAIN_AVRO, [{"id": "1", "items": ["a"]}], lambda payloads: [framed(1, payloads[0])])
    assert "give --schema-registry" in outcome.rejected[0]


@pytest.mark.parametrize(
    ("text", "message"), [("{", "it is no Avro schema"), ('["null", "shop.Line"]', "it lacks the type shop.Line")]
)
def test_a_schema_file_that_is_none(tmp_path, text, message):
    (tmp_path / "order.avsc").write_text(text)
    with pytest.raises(InputError, match=f"--schema .*order.avsc: .*{message}"):
        decoder(schema=tmp_path / "order.avsc")


def test_the_decoder_needs_a_schema_and_its_extra(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="--decoder avro needs --schema-registry URL or --schema FILE"):
        decoder(decoder="avro")
    monkeypatch.setattr("streamfim.core.extras.find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"pip install 'streamfim\[avro\]'"):
        avro_decoder(tmp_path, PLAIN_AVRO)
