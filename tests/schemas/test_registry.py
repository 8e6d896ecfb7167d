"""Framing, logins and outages, against a stand-in for a registry."""

import json
from uuid import UUID

import pytest

from streamfim.core.errors import InputError
from streamfim.core.outages import DecoderUnavailableError
from tests.events.reading import decode
from tests.schemas.writing import PLAIN_AVRO, PLAIN_PROTO, avro, decoder, framed, proto_classes
from tests.support.schema_registry import StandInRegistry
from tests.support.servers import HOST, free_port

GUID = UUID("3f2b8c1e-9d4a-4b6e-8f00-1234567890ab")
ORDER = avro(PLAIN_AVRO, {"id": "1", "items": ["tea"]})
AVRO_REPLY = {"schema": json.dumps(PLAIN_AVRO)}


@pytest.fixture(autouse=True)
def quick_and_direct(monkeypatch):
    monkeypatch.setenv("no_proxy", HOST)
    monkeypatch.setattr("streamfim.ingest.schemas.decoding._SECOND_ASKING_S", 0)


@pytest.fixture
def registry():
    with StandInRegistry() as started:
        started.schemas["/schemas/ids/1"] = AVRO_REPLY
        yield started


def test_a_frame_in_a_header_wins_over_what_the_value_begins_with(registry):
    registry.schemas[f"/schemas/guids/{GUID}"] = AVRO_REPLY
    like_a_frame = avro(PLAIN_AVRO, {"id": "", "items": ["mug", "jam"]})
    by_guid = [("trace", b"7"), ("__value_schema_id", b"\x01" + GUID.bytes)]
    payloads = [like_a_frame, framed(1, ORDER), ORDER, None, b'{"items": ["json"]}']
    headers = [by_guid, None, [("__value_schema_id", framed(1, b""))], by_guid, []]
    outcome = decoder(schema_registry=registry.url)(payloads, headers)
    assert (outcome.items, outcome.skipped) == ([["jam", "mug"], ["tea"], ["tea"], ["json"]], {3: "a tombstone"})
    assert "give --schema-registry" in decoder()([ORDER], [by_guid]).rejected[0]


@pytest.mark.slow
def test_message_indexes_in_a_prefix_and_in_a_header(registry, tmp_path):
    nested = "message Outer { map<string, string> tags = 1; message Sale { repeated string items = 5; } }"
    classes = proto_classes(tmp_path, shop=PLAIN_PROTO + nested)
    reply = {"schemaType": "PROTOBUF", "schema": PLAIN_PROTO + nested}
    registry.schemas |= {"/schemas/ids/2": reply, f"/schemas/guids/{GUID}": reply}
    order = classes("shop.Order")(items=["tea"]).SerializeToString()
    sale = classes("shop.Outer.Sale")(items=["mug"]).SerializeToString()
    bodies = [
        b"\x00" + order,
        b"\x02\x00" + order,
        b"\x04\x02\x00" + sale,
        b"\x04\x02\x02" + sale,
        b"\x02\x0e",
        b"\x01",
        b"",
    ]
    payloads = [sale, *(framed(2, body) for body in bodies)]
    headers = [[("__value_schema_id", b"\x01" + GUID.bytes + b"\x04\x02\x00")], *[None] * len(bodies)]
    outcome = decoder(schema_registry=registry.url)(payloads, headers)
    assert outcome.items == [["mug"], ["tea"], ["tea"], ["mug"], ["mug"]]
    assert outcome.rejected == {
        5: "schema 2: it has no message at the indexes that the record gives",
        6: "it names no Protobuf message",
        7: "it names no Protobuf message",
    }


def test_a_schema_that_is_unknown_or_unusable_costs_only_its_records_and_is_not_asked_for_each_time(registry):
    escaping = {"name": "../../escaped.proto", "subject": "a/b", "version": 1}
    registry.schemas |= {
        "/schemas/ids/2": {"schema": "{"},
        "/schemas/ids/3": {"schemaType": "XML", "schema": ""},
        "/schemas/ids/4": {"schemaType": "PROTOBUF", "schema": PLAIN_PROTO, "references": [escaping]},
        "/subjects/a%2Fb/versions/1": {"schema": "message A {}", "references": [escaping]},
    }
    read = decoder(schema_registry=registry.url, decoder="avro")
    payloads = [*(framed(number, b"\x00") for number in (9, 2, 3, 4)), framed(1, ORDER), ORDER]
    for _ in range(2):
        outcome = read(payloads)
        assert outcome.offsets == [4]
    expected = [
        "has no schema 9",
        "schema 2: it is no Avro",
        "no decoder named 'xml'",
        "no relative path",
        "not framed",
    ]
    assert all(words in reason for words, reason in zip(expected, outcome.rejected.values(), strict=True))
    assert (registry.asked.count("/schemas/ids/9"), registry.asked.count("/schemas/ids/1")) == (2, 1)


def test_a_schema_that_a_replica_learns_late_loses_nothing(registry):
    answer = registry.answer
    registry.answer = lambda *request: answer(*request) if registry.asked else answer("/absent", None)
    assert decoder(schema_registry=registry.url)([framed(1, ORDER)]).items == [["tea"]]


@pytest.mark.parametrize(
    "reply", [(503, {}), (429, {}), (404, "no such page"), (404, {"error_code": 404}), (200, "hi")]
)
def test_any_reply_but_a_schema_or_its_absence_is_an_outage(registry, reply):
    read = decoder(schema_registry=registry.url)
    registry.reply = reply
    with pytest.raises(DecoderUnavailableError, match=f"is unavailable: HTTP status {reply[0]}"):
        read([framed(1, ORDER)])
    registry.reply = None
    assert read([framed(1, ORDER)]).items == [["tea"]]


def test_a_registry_out_of_reach_is_an_outage_that_shows_no_password():
    with pytest.raises(DecoderUnavailableError, match="is unavailable: ConnectError") as outage:
        decoder(schema_registry=f"http://shop:hunter2@{HOST}:{free_port()}")([framed(1, ORDER)])
    assert "hunter2" not in str(outage.value)


def test_a_login_over_tls_with_a_certificate_on_each_side(certificate):
    files = {"ssl_cafile": certificate.public, "ssl_certfile": certificate.public, "ssl_keyfile": certificate.key}
    with StandInRegistry(certificate, wants_certificate=True) as registry:
        registry.schemas["/schemas/ids/1"] = AVRO_REPLY
        registry.login = "shop:hunter2/@"

        def read(url=registry.url, **options):
            return decoder(schema_registry=url, schema_registry_option=options)([framed(1, ORDER)]).items

        assert read(**files, username="shop", password="hunter2/@") == [["tea"]]
        assert read(registry.url.replace("//", "//shop:hunter2%2F%40@"), **files) == [["tea"]]
        with pytest.raises(InputError, match="denies access: HTTP status 401"):
            read(**files, username="shop", password="wrong")
        with pytest.raises(InputError, match=r"not trusted.*ssl_cafile"):
            read()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"schema_registry": "localhost:8081"}, "write an address such as"),
        ({"schema_registry_option": "user=shop"}, "did you mean 'username'"),
        ({"schema_registry_option": "ssl_cafile=absent.pem"}, "absent.pem holds no certificate"),
        ({"decoder": "avro", "items_field": "a..b"}, "is not a field path"),
    ],
)
def test_a_wrong_flag_is_refused_before_any_record(settings, message):
    with pytest.raises(InputError, match=message):
        decoder(**{"schema_registry": f"http://{HOST}:1"} | settings)


def test_a_missing_extra_stops_the_worker_and_rejects_nothing(registry, monkeypatch):
    monkeypatch.setattr("streamfim.core.extras.find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"pip install 'streamfim\[avro\]'"):
        decoder(schema_registry=registry.url)([framed(1, ORDER)])


def test_json_that_was_encoded_twice_is_named_with_the_flag_that_reads_it():
    once = b'{"items": ["t\xc3\xa9"]}'
    twice = json.dumps(once.decode()).encode()
    reason = decode([twice]).rejected[0]
    assert "encoded twice" in reason
    assert decode([twice, once], decoder_option=reason.partition("--decoder-option ")[2]).items == [["té"], ["té"]]
