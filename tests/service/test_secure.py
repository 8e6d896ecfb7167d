"""Kafka with TLS and SASL, Redis with TLS and the ACL that the manual gives, and no password anywhere."""

import re
import time
from pathlib import Path
from unittest.mock import patch
from urllib.parse import quote

import pytest
from kafka.net.transport import KafkaSSLTransport

import streamfim
from streamfim.core.errors import InputError, StreamfimError
from streamfim.kafka.kafka_python.client import PythonClient
from streamfim.kafka.topic import Topic
from tests.service.running import sales, stream_of, to_end, written
from tests.support.processes import WorkerProcess, run
from tests.support.servers import HOST, KafkaBroker, RedisServer, free_port, wait_until
from tests.support.topologies import Cluster

pytestmark = pytest.mark.slow

KAFKA_PASSWORD = "hunter2-kafka"
REDIS_PASSWORD = "hunter2/@redis"
MANUAL = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()


def allow(server, *extra_rules):
    """Create the manual's two Redis users, with the rules that it gives them."""
    for user in ("streamfim", "shop"):
        rules = re.search(rf"user {user} on >PASSWORD (.*)", MANUAL)[1].split()
        server.client.execute_command("ACL", "SETUSER", user, "on", f">{REDIS_PASSWORD}", *rules, *extra_rules)


@pytest.fixture(scope="module")
def kafka(tmp_path_factory, certificate):
    port = free_port()
    login = "org.apache.kafka.common.security.plain.PlainLoginModule"
    scram_login = "org.apache.kafka.common.security.scram.ScramLoginModule"
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificate.both,
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{scram_login} required;",
        "connection.failed.authentication.delay.ms": 0,
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{login} required user_shop="{KAFKA_PASSWORD}";',
    }
    with KafkaBroker(tmp_path_factory.mktemp("kafka"), {"SASL_SSL": port}, settings) as broker:
        topic = broker.create_topic()
        broker.send(topic, [{"items": ["a", "b"]}] * 3 + sales("c"))
        yield f"kafka://{HOST}:{port}/{topic}"


@pytest.fixture
def redis(tmp_path, certificate):
    files = {"tls_cert_file": certificate.public, "tls_key_file": certificate.key}
    port = free_port()
    with RedisServer(tmp_path / "redis", tls_port=port, tls_auth_clients="no", **files) as server:
        allow(server)
        login = f"streamfim:{quote(REDIS_PASSWORD, safe='')}"
        server.secure_url = f"rediss://{login}@{HOST}:{port}?ssl_ca_certs={certificate.public}"
        yield server


def kafka_options(certificate, **changes):
    options = {"security_protocol": "SASL_SSL", "ssl_cafile": certificate.public, "sasl_mechanism": "PLAIN"}
    options |= {"sasl_plain_username": "shop", "sasl_plain_password": KAFKA_PASSWORD} | changes
    return [f"{name}={value}" for name, value in options.items() if value]


def test_a_secure_worker_shows_no_password_even_in_an_outage(kafka, redis, certificate, kafka_client, tmp_path):
    flags = ["--source", kafka, "--store", redis.secure_url, "--min-count", "1", "--every", "200ms"]
    flags += ["--kafka-client", kafka_client]
    flags += [f"--kafka-option={option}" for option in kafka_options(certificate)]
    reader = streamfim.Client(redis.secure_url.replace("streamfim:", "shop:", 1))
    with WorkerProcess(tmp_path, *flags) as worker:
        worker.until(lambda: reader.item_counts() == {"a": 3, "b": 3, "c": 1})
        worker.until(lambda: [row.item for row in reader.recommend(["a"], limit=1)] == ["b"])
        assert len(reader.itemsets()) == 4 and reader.status()["events"]["accepted"] == 4
        shown = [run("status", "--store", redis.secure_url).stdout]
        shown += [repr(redis.client.hgetall(key)) for key in redis.client.scan_iter(_type="hash")]
        paths = ["/metrics", "/readyz", "/healthz", "/api/v1/status", "/api/v1/rules", "/"]
        shown += [worker.get(path)[1] for path in paths]
        redis.stop()
        worker.until(lambda: worker.get("/readyz")[0] == 503)
        shown += [worker.get(path)[1] for path in paths]
        shown += [run("status", "--store", redis.secure_url, status=1).stderr, worker.log]
    assert not [text for text in shown if "hunter2" in text]


def test_the_manuals_acl_is_enough_for_a_cluster_and_for_reset(tmp_path):
    with Cluster(tmp_path, replicas=False) as cluster:
        for node in cluster.nodes:
            allow(node, *re.search(r"In a cluster, add `(.*?)`", MANUAL)[1].split())
        url = cluster.url.replace("//", f"//streamfim:{quote(REDIS_PASSWORD, safe='')}@")
        path = written(tmp_path / "orders.jsonl", sales("a", segment="UK"))
        assert to_end(url, path).item_counts() == {"a": 1}
        stream_of(url).reset()
        assert [node.client.dbsize() for node in cluster.nodes] == [0, 0, 0]


@pytest.mark.parametrize(
    "mistake, message",
    [(("%40redis", "wrong"), "denies access"), (("?ssl_ca_certs", "?client_name"), "not trusted.*ssl_ca_certs")],
)
def test_redis_refuses(redis, mistake, message):
    with pytest.raises(InputError, match=message) as refusal:
        to_end(redis.secure_url.replace(*mistake))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "mistake, message",
    [
        ({"sasl_plain_password": "hunter2-wrong"}, "denies access.*Invalid username or password"),
        ({"sasl_mechanism": "SCRAM-SHA-512"}, "denies access.*invalid credentials"),
        ({"sasl_mechanism": "SCRAM-SHA-256"}, "denies access.*[Mm]echanism"),
        ({"security_protocol": "SSL"}, "unavailable: it hangs up.*security_protocol"),
        ({"ssl_cafile": None}, "not trusted.*ssl_cafile"),
        ({"ssl_cafile": "absent.pem"}, "ssl_cafile: there is no file"),
        ({"sasl_plain_username": None}, "needs sasl_plain_username"),
    ],
)
def test_a_mistake_in_kafkas_login_is_named(kafka, certificate, kafka_client, mistake, message):
    more = {"kafka_client": kafka_client} if kafka_client == "confluent" else {"bootstrap_timeout_ms": "1500"}

    def attempt():
        options = dict(option.split("=") for option in kafka_options(certificate, **mistake))
        with pytest.raises(StreamfimError) as refusal:
            Topic.parse(kafka, options | more).client.open_admin()
        assert "hunter2" not in str(refusal.value)
        return re.search(message, str(refusal.value))

    assert wait_until(attempt)  # a busy broker may not answer in time


@pytest.mark.parametrize("api_version", [None, "3.9"])
@pytest.mark.parametrize("client", [PythonClient.open_admin, PythonClient.open_producer])
@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512", "SCRAM-SHA-256"])
def test_a_refusal_that_is_read_with_the_connections_end_is_seen(kafka, certificate, mechanism, client, api_version):
    mistake = {"sasl_mechanism": mechanism, "sasl_plain_password": "wrong", "api_version": api_version}
    options = dict(option.split("=") for option in kafka_options(certificate, **mistake, bootstrap_timeout_ms=30_000))
    receive = KafkaSSLTransport._sock_recv

    def receive_late(transport):
        time.sleep(0.03)
        return receive(transport)

    with patch.object(KafkaSSLTransport, "_sock_recv", receive_late), pytest.raises(InputError, match="denies access"):
        client(Topic.parse(kafka, options).client)


def test_a_password_in_a_topics_address_is_refused_unquoted(tmp_path):
    with pytest.raises(InputError, match="--kafka-option") as refusal:
        to_end(tmp_path / "store.db", f"kafka://shop:hunter2@{HOST}:{free_port()}/orders")
    assert "hunter2" not in str(refusal.value)
