"""Fixtures that the whole suite shares: the public data sets, and real servers."""

import os
from pathlib import Path

import pytest

from tests.service import running
from tests.support.certificates import new_certificate
from tests.support.servers import KafkaBroker, RedisServer

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of the public data sets. Without it a test fails in CI, and is skipped elsewhere."""
    if not DATA.is_dir():
        reason = "the public data sets are not in ../shared/data"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return DATA


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return new_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with KafkaBroker(tmp_path_factory.mktemp("kafka"), settings={"log.cleaner.backoff.ms": 200}) as server:
        yield server


@pytest.fixture(params=["kafka-python", "confluent"])
def kafka_client(request):
    return request.param


@pytest.fixture
def with_each_client(kafka_client, monkeypatch):
    """Runs a test once for each Kafka client, which the workers in its own process then use."""
    monkeypatch.setitem(running.TEST_SETTINGS, "kafka_client", kafka_client)


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    """The address of an empty store of each kind."""
    if request.param == "redis":
        return request.getfixturevalue("redis_server").url
    return str(tmp_path / "store.db")
