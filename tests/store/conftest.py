import secrets
from contextlib import closing

import pytest

from streamfim.store import open_store
from streamfim.store.stream import Stream
from tests.support.servers import RedisServer
from tests.support.topologies import Cluster


@pytest.fixture(scope="module", params=["sqlite", "redis", "cluster"])
def address(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "sqlite":
        yield str(folder / "store.db")
    else:
        server = RedisServer(folder) if request.param == "redis" else Cluster(folder, replicas=False)
        with server:
            yield server.url


@pytest.fixture
def stream(address):
    """A stream of its own in each kind of store."""
    with closing(open_store(address, create=True)) as store:
        yield Stream(store, secrets.token_hex(4))
