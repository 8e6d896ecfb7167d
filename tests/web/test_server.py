import socket
from contextlib import ExitStack, suppress
from importlib.resources import files

import pytest
from prometheus_client import CollectorRegistry, Counter

from streamfim.config.settings import DEFAULT_ADDRESS
from streamfim.core.errors import InputError
from streamfim.web.probes import Vitals
from tests.support.processes import WorkerProcess
from tests.support.servers import HOST
from tests.web.shop import http, serving_here


def bare(listen, registry=None, not_alive=list, not_ready=list):
    return serving_here(None, listen=listen, vitals=Vitals(registry or CollectorRegistry(), not_alive, not_ready))


def test_without_a_client_there_are_only_metrics_and_health():
    registry = CollectorRegistry()
    stalled = []
    starting = ["the miner is starting"]
    Counter("streamfim_things", "Things.", registry=registry).inc(3)
    with bare((HOST, 0), registry, stalled.copy, starting.copy) as url, http(url) as site:
        assert "streamfim_things_total 3.0" in site.get("/metrics").text
        assert (site.get("/healthz").status_code, site.get("/readyz").status_code) == (200, 503)
        assert site.get("/readyz").json() == {"ok": False, "reasons": ["the miner is starting"]}
        stalled.append(starting.pop())
        assert (site.get("/healthz").status_code, site.get("/readyz").status_code) == (503, 200)
        assert [site.get(path).json()["error"] for path in ("/", "/api/v1/rules")] == ["not_found"] * 2
        assert site.post("/metrics").status_code == 405


def test_the_default_port_gives_way_when_it_is_taken():
    with ExitStack() as stack:
        with suppress(OSError):  # then something else has taken it, which does as well
            stack.enter_context(socket.create_server(DEFAULT_ADDRESS))
        url = stack.enter_context(bare(None))
        assert url.startswith(f"http://{HOST}:") and not url.endswith(f":{DEFAULT_ADDRESS[1]}")
        assert stack.enter_context(http(url)).get("/healthz").status_code == 200


def test_a_chosen_port_is_refused_while_taken_and_free_again_afterwards():
    with bare((HOST, 0)) as url, http(url) as site:
        address = (HOST, int(url.rpartition(":")[2]))
        site.get("/healthz")
        with pytest.raises(InputError, match=f"--listen: {HOST}:{address[1]} is taken"), bare(address):
            pass
    with bare(address) as again:
        assert again == url


def test_plotly_comes_from_its_package(url):
    with http(url) as site:
        reply = site.get("/static/plotly.min.js")
        assert reply.content == files("plotly").joinpath("package_data/plotly.min.js").read_bytes()
        assert reply.headers["content-encoding"] == "gzip"
        assert site.get("/static/plotly.min.js", headers={"if-none-match": reply.headers["etag"]}).status_code == 304


def test_a_worker_that_only_serves_loads_no_numba_and_logs_no_token(shop_store, tmp_path):
    token = "a-token-to-look-for"
    env = {"PYTHONPROFILEIMPORTTIME": "1", "STREAMFIM_TOKEN": token}  # the first logs every import
    with WorkerProcess(tmp_path, "--role", "serve", "--store", shop_store, env=env) as worker, http(worker.url) as site:
        worker.until(lambda: worker.get("/readyz")[0] == 200)
        assert "fastapi" not in worker.log
        assert site.get("/api/v1/rules", params={"token": token}).status_code == 401
        assert site.post("/", data={"token": token}).status_code == 303
        paths = ["/", "/api/v1/rules", "/api/v1/recommend?item=gin", "/api/v1/rule?antecedent=gin&consequent=milk"]
        assert {site.get(path).status_code for path in paths} == {200}
        assert worker.stop() == 0
    assert "fastapi" in worker.log
    assert "numba" not in worker.log and token not in worker.log
