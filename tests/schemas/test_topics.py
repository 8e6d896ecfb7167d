"""Records from Confluent's own serializers, through a real broker and a real registry."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from streamfim.core.errors import InputError
from tests.schemas.writing import PLAIN_AVRO, array, avro, framed, optional, proto_classes, record
from tests.service.running import running, sales, to_end, written
from tests.support.processes import WorkerProcess
from tests.support.schema_registry import ApicurioRegistry, StandInRegistry
from tests.support.servers import HOST

pytestmark = pytest.mark.slow

LINE_PROTO = 'syntax = "proto3"; package shop; message Line { string sku = 1; }'
ORDER_PROTO = """syntax = "proto3"; package shop; import "line.proto"; import "google/protobuf/timestamp.proto";
message Unused { int32 other = 1; }
message Shop { message Order { string id = 1; repeated Line lines = 2; google.protobuf.Timestamp time = 3; } }
"""
JSON_SCHEMA = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Order", "type": "object"}
FLAGS = {"items_field": "lines[].sku ?? lines[].code"}
PLUGIN = """
from streamfim.plugins import Decoder, hookimpl, message_decoder

def parse(message):
    items = [message.value.decode(), dict(message.headers)["gift"].decode(), message.options["with"], message.topic]
    return {"id": message.key.decode(), "items": items}

@hookimpl
def streamfim_decoders():
    return [Decoder("keyed", "", message_decoder(parse))]
"""


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, ApicurioRegistry(tmp_path_factory.mktemp("registry")) as started:
        patch.setenv("no_proxy", HOST)
        yield started


@pytest.fixture(scope="module")
def mixed_topic(broker, registry, tmp_path_factory):
    """One partition with two versions of an Avro schema, Protobuf, JSON Schema, plain JSON, and bad records between."""
    client = registry.client()

    def subject(name):
        return SerializationContext(name, MessageField.VALUE)

    line = record("shop.Line", sku="string")
    client.register_schema("line", Schema(json.dumps(line), "AVRO"))
    first = json.dumps(record("Order", id="string", lines=array("shop.Line")))
    old = AvroSerializer(client, Schema(first, "AVRO", [SchemaReference("shop.Line", "line", 1)]))
    evolved = record("Order", note=optional("string"), lines=array(record("Line", code="long")), id="string")
    new = AvroSerializer(client, json.dumps(evolved))
    order_class = proto_classes(tmp_path_factory.mktemp("proto"), line=LINE_PROTO, order=ORDER_PROTO)("shop.Shop.Order")
    protobuf = ProtobufSerializer(order_class, client, {"use.deprecated.format": False})
    json_schema = JSONSerializer(json.dumps(JSON_SCHEMA), client)

    def order(id, *skus):
        return {"id": id, "lines": [{"sku": sku} for sku in skus]}

    good = [
        old(order("1", "tea", "mug"), subject("avro")),
        new({"id": "1", "note": None, "lines": [{"code": 7}]}, subject("avro")),
        protobuf(order_class(**order("2", "tea", "jam")), subject("protobuf")),
        old(order("3", "tea"), subject("avro")),
        json_schema(order("4", "mug"), subject("json")),
        json.dumps(order("5", "jam")).encode(),
    ]
    topic = broker.create_topic()
    broker.send(topic, [payload for each in good for payload in (each, each[:-1])])
    return broker.url(topic)


def test_each_records_framing_picks_its_schema(mixed_topic, registry, kafka_client, tmp_path):
    client = to_end(
        tmp_path / "store.db", mixed_topic, schema_registry=registry.url, kafka_client=kafka_client, **FLAGS
    )
    assert client.item_counts() == {"tea": 3, "mug": 2, "jam": 2, "7": 1}
    assert (client.meta()["baskets"], client.status()["events"]) == (5, {"accepted": 6, "skipped": 0, "rejected": 6})


def test_a_forgotten_registry_is_named_and_the_records_are_read_once_it_is_given(broker, registry, tmp_path):
    topic = broker.create_topic()
    serialize = AvroSerializer(registry.client(), json.dumps(PLAIN_AVRO))
    broker.send(topic, [serialize({"id": "1", "items": ["tea"]}, SerializationContext(topic, MessageField.VALUE))])
    with pytest.raises(InputError, match=r"framed for a schema registry.*give --schema-registry"):
        to_end(tmp_path / "store.db", broker.url(topic))
    backfill = written(tmp_path / "backfill.jsonl", sales("mug"))
    client = to_end(tmp_path / "store.db", broker.url(topic), backfill, schema_registry=registry.url, decoder="avro")
    assert client.item_counts() == {"tea": 1, "mug": 1}


def test_an_outage_of_the_registry_loses_nothing_and_shows_no_password(broker, redis_server, tmp_path):
    topic = broker.create_topic()
    broker.send(topic, [framed(1, avro(PLAIN_AVRO, {"id": "", "items": ["tea"]}))] * 3)
    with StandInRegistry() as registry:
        registry.schemas["/schemas/ids/1"] = {"schema": json.dumps(PLAIN_AVRO)}
        registry.login = "shop:hunter2"
        registry.reply = (503, {})
        flags = ["--source", broker.url(topic), "--store", redis_server.url, "--decoder-option", "secret=hunter2"]
        flags += ["--schema-registry", registry.url.replace("//", "//shop:hunter2@"), "--every", "200ms"]
        with WorkerProcess(tmp_path, *flags) as worker:
            worker.until(lambda: "the schema registry at" in worker.get("/api/v1/status")[1])
            assert worker.get("/readyz")[0] == 503
            stored = [redis_server.client.hgetall(key) for key in redis_server.client.scan_iter(_type="hash")]
            assert "hunter2" not in repr(stored) + worker.log
            registry.reply = None
            worker.until(lambda: worker.metric("baskets", window="30d") == 3)
            assert worker.metric("events_total", outcome="rejected") == 0


def test_a_decoder_sees_its_options_and_a_records_key_headers_and_topic(broker, kafka_client, tmp_path):
    (tmp_path / "keyed.py").write_text(PLUGIN)
    topic = broker.create_topic()
    with broker.producer() as producer:
        for value, headers in ((b"tea", [("gift", b"card")]), (b"no headers", []), (b"mug", [("gift", b"card")])):
            producer.send(topic, value, b"1001", headers).get(30)
    settings = {"plugin": tmp_path / "keyed.py", "decoder": "keyed", "decoder_option": "with=bag"}
    with running(tmp_path / "store.db", broker.url(topic), kafka_client=kafka_client, **settings) as worker:
        worker.until_counts({"tea": 1, "mug": 1, "card": 1, "bag": 1, topic: 1})
