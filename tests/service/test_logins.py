"""A Kafka login goes only to the cluster that it is for."""

from unittest.mock import patch

import pytest

from streamfim.core.errors import InputError
from streamfim.kafka.topic import Topic
from tests.service.running import new_worker

ORDERS = "kafka://127.0.0.1:1,127.0.0.1:2/orders"
SAME_CLUSTER = "kafka://127.0.0.1:2/rules"
OTHER_CLUSTER = "kafka://127.0.0.1:3/rules"
PLUGIN = """
from streamfim.plugins import Publisher, hookimpl

@hookimpl
def streamfim_publishers():
    return [Publisher("hook", "Never opened.", print)]
"""


@pytest.fixture
def options_by_address(tmp_path):
    """A function that builds a worker's components, connects to nothing, and returns what each address is given."""
    (tmp_path / "hook.py").write_text(PLUGIN)

    def build(sources, publish, *options):
        settings = {"publish": publish, "kafka_option": list(options), "plugin": tmp_path / "hook.py"}
        with (
            patch("streamfim.worker.components.Sink") as sink,
            patch("streamfim.ingest.kafka.ingester.KafkaIngester") as ingester,
        ):
            new_worker(tmp_path / "store.db", *sources, **settings)
        readers = {str(call.args[0]): call.args[0].client.options for call in ingester.call_args_list}
        return readers | {call.args[1]: call.args[2] for call in sink.call_args_list}

    return build


@pytest.mark.parametrize("sources, publish", [([ORDERS], [SAME_CLUSTER]), ([], [OTHER_CLUSTER])])
def test_a_plain_login_goes_to_the_only_cluster_and_to_no_other_publisher(options_by_address, sources, publish):
    given = options_by_address(sources, [*publish, "hook://127.0.0.1/x"], "sasl_plain_password=pw", "client_id=shop")
    assert given.pop("hook://127.0.0.1/x") == {"client_id": "shop"}
    assert given == {address: {"sasl_plain_password": "pw", "client_id": "shop"} for address in sources + publish}


@pytest.mark.parametrize(
    "login",
    ["sasl.plain.password=hunter2", "ssl_keyfile=hunter2", "ssl.key.pem=hunter2", "proxy_url=socks5://a:hunter2@b"],
)
@pytest.mark.parametrize("sources, publish", [([ORDERS], [OTHER_CLUSTER]), ([ORDERS, OTHER_CLUSTER], [])])
def test_a_plain_login_is_refused_among_several_clusters(options_by_address, sources, publish, login):
    with pytest.raises(InputError, match=r"several Kafka clusters.*HOST:PORT/") as refusal:
        options_by_address(sources, publish, login)
    assert "hunter2" not in str(refusal.value)


def test_an_option_that_names_a_broker_goes_to_its_cluster_alone(options_by_address):
    options = ["127.0.0.1:1/ssl_password=a", "127.0.0.1:3/ssl_password=b", "127.0.0.1:3/client.id=b", "client_id=all"]
    publish = [SAME_CLUSTER, OTHER_CLUSTER, "hook://127.0.0.1:4/x"]
    assert options_by_address([ORDERS], publish, *options, "127.0.0.1:4/token=c") == {
        ORDERS: {"ssl_password": "a", "client_id": "all"},
        SAME_CLUSTER: {"ssl_password": "a", "client_id": "all"},
        OTHER_CLUSTER: {"ssl_password": "b", "client.id": "b", "client_id": "all"},
        "hook://127.0.0.1:4/x": {"token": "c", "client_id": "all"},
    }


def test_a_single_topic_takes_its_own_options_from_those_of_several_clusters():
    options = {"Shop:9092/client.id": "own", "client_id": "all", "other:9092/ssl_password": "pw"}
    assert Topic.parse("kafka://shop/orders", options).client.options == {"client_id": "own"}
