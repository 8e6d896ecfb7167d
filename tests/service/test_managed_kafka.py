"""What managed Kafka services ask for: OAUTHBEARER against a real broker, no compression, and AWS's login."""

import time
from collections import deque
from types import SimpleNamespace

import pytest
from kafka import errors

from streamfim.core.errors import InputError, KafkaUnavailableError
from streamfim.kafka.clusters import options_for
from streamfim.kafka.kafka_python.errors import translate_bootstrap_errors, translate_errors
from streamfim.kafka.kafka_python.options import parse_options
from streamfim.kafka.options import CheckedOptions
from streamfim.kafka.protocol import TopicAddress
from tests.service.running import running, sales, to_end, topic_at, written
from tests.support.identity_provider import CLIENT_ID, CLIENT_SECRET, IdentityProvider
from tests.support.processes import run
from tests.support.servers import HOST, KafkaBroker, free_port


@pytest.fixture(scope="module")
def kafka(tmp_path_factory, certificate):
    """A broker that wants tokens with the scope `orders`, and hangs up on a connection whose token has expired."""
    port = free_port()
    module = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
    claims = 'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="orders"'
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificate.both,
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": f"{module} required {claims};",
        "connections.max.reauth.ms": 3_600_000,
    }
    with KafkaBroker(tmp_path_factory.mktemp("kafka"), {"SASL_SSL": port}, settings) as broker:
        broker.secure_servers = f"{HOST}:{port}"
        yield broker


@pytest.fixture
def provider(certificate, monkeypatch):
    monkeypatch.setenv("no_proxy", HOST)
    with IdentityProvider(certificate) as started:
        yield started


@pytest.fixture
def login(provider, certificate):
    return {
        "security_protocol": "SASL_SSL",
        "ssl_cafile": str(certificate.public),
        "sasl_mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.token.endpoint.url": provider.url,
        "sasl_oauthbearer_client_id": CLIENT_ID,
        "sasl_oauthbearer_client_secret": CLIENT_SECRET,
        "sasl_oauthbearer_scope": "orders",
        "sasl_oauthbearer_extensions": "logicalCluster=lkc-1, identityPoolId=pool-1",
        "https_ca_location": str(certificate.public),
    }


def as_settings(options):
    return [f"{name}={value}" for name, value in options.items()]


@pytest.mark.slow
def test_send_and_a_worker_log_in_and_share_each_token(kafka, provider, login, kafka_client, tmp_path):
    topic = f"kafka://{kafka.secure_servers}/{kafka.create_topic()}"
    flags = [f"--kafka-option={option}" for option in as_settings(login | {"compression_type": "none"})]
    run("send", written(tmp_path / "orders.jsonl", sales("tea", 3)), topic, *flags, "--kafka-client", kafka_client)
    client = to_end(tmp_path / "store.db", topic, kafka_option=as_settings(login), kafka_client=kafka_client)
    assert client.item_counts() == {"tea": 3}
    assert provider.granted == 2


@pytest.mark.slow
def test_a_worker_outlives_its_tokens_and_an_outage_of_their_provider(kafka, provider, login, kafka_client, tmp_path):
    name = kafka.create_topic()
    provider.life_s = 10  # librdkafka renews only during a poll, in the last fifth, which a busy machine must not miss
    settings = {"kafka_option": as_settings(login), "kafka_client": kafka_client}
    with running(tmp_path / "store.db", f"kafka://{kafka.secure_servers}/{name}", **settings) as worker:
        failures = worker.worker.context.health.failures
        worker.until(lambda: provider.granted >= 3)
        kafka.send(name, sales("tea"))
        worker.until_counts({"tea": 1})
        assert worker.worker.context.metrics("errors_total", "kafka")._value.get() == 0

        provider.reply = (503, {})
        worker.until(lambda: any("identity provider" in failure.message for failure in failures()))
        kafka.send(name, sales("tea"))
        provider.reply = None
        worker.until_counts({"tea": 2})


@pytest.mark.slow
def test_a_token_that_the_broker_refuses_is_no_outage(kafka, login, kafka_client):
    topic = topic_at(
        f"kafka://{kafka.secure_servers}/orders", kafka_client, login | {"sasl_oauthbearer_scope": "payroll"}
    )
    with pytest.raises(InputError, match=r"denies access: .*insufficient_scope.*sasl_oauthbearer_scope"):
        topic.client.open_admin()


def token_of(options):
    return parse_options(options)[0].credentials.token


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"sasl_oauthbearer_client_secret": "hunter2-wrong"}, "denies access: invalid_client. Check"),
        ({"sasl_oauthbearer_client_secret": ""}, "OAUTHBEARER needs sasl_oauthbearer_client_secret"),
        ({"https_ca_location": None}, "is not trusted; name its authority with https_ca_location"),
        ({"https_ca_location": "absent.pem"}, "absent.pem is no file of certificates"),
        ({"sasl.oauthbearer.token.endpoint.url": "http://login.invalid/token"}, "must be an https:// address"),
        ({"sasl.oauthbearer.token.endpoint.url": "login.invalid"}, "must be an https:// address"),
        ({"sasl_oauthbearer_extensions": "pool=1\x01auth=other"}, "write NAME=VALUE,NAME=VALUE"),
        ({"sasl_mechanism": None}, "needs sasl_mechanism=OAUTHBEARER"),
        ({"sasl_oauth_token_provider": "mine"}, "there is no Kafka option named"),
    ],
)
def test_a_mistake_in_the_login_is_named_without_the_secret(login, mistake, message):
    with pytest.raises(InputError, match=message) as refusal:
        token_of({name: value for name, value in (login | mistake).items() if value is not None})()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        ((503, {}), KafkaUnavailableError, "is unavailable: HTTP status 503"),
        ((429, {}), KafkaUnavailableError, "is unavailable: HTTP status 429"),
        ((404, {}), InputError, "denies access: HTTP status 404"),
        ((307, {}), InputError, "denies access: HTTP status 307"),
        ((200, {"page": "welcome"}), InputError, "has sent no token"),
    ],
)
def test_only_a_reply_that_may_pass_is_an_outage(provider, login, reply, error, message):
    provider.reply = reply
    with pytest.raises(error, match=message):
        token_of(login)()


def test_a_token_serves_on_while_it_cannot_be_renewed(provider, login, monkeypatch):
    token = token_of(login)
    first = token()
    provider.reply = (503, {})
    now = time.monotonic() + 0.9 * provider.life_s
    # Only this module's clock: the servers of other tests, in this process, sleep by the real one.
    monkeypatch.setattr("streamfim.kafka.oauth.time", SimpleNamespace(monotonic=lambda: now))
    assert token() == first
    now += 0.1 * provider.life_s
    with pytest.raises(KafkaUnavailableError):
        token()


def test_an_oauth_login_must_name_its_cluster_among_several():
    with pytest.raises(InputError, match="sasl_oauthbearer_client_id is part of a login"):
        options_for("kafka://a:9092/orders", {"sasl_oauthbearer_client_id": "shop"}, ["kafka://b:9092/rules"])


def test_the_login_of_aws_names_its_extra(monkeypatch):
    assert parse_options({"sasl_mechanism": "AWS_MSK_IAM"})[1] == {"sasl_mechanism": "AWS_MSK_IAM"}
    monkeypatch.setattr("streamfim.core.extras.find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"pip install 'streamfim\[msk\]'"):
        parse_options({"sasl_mechanism": "AWS_MSK_IAM"})


def test_a_setting_that_a_mechanism_misses_is_no_outage():
    failures = deque([errors.KafkaConfigurationError("Is AWS_DEFAULT_REGION set?")])
    with (
        pytest.raises(InputError, match="AWS_DEFAULT_REGION"),
        translate_errors(TopicAddress("a", "orders"), CheckedOptions({}, None)),
        translate_bootstrap_errors(TopicAddress("a", "orders"), CheckedOptions({}, None), failures),
    ):
        raise errors.KafkaTimeoutError
