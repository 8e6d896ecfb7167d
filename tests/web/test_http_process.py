"""A worker that ingests or mines serves the API from a child process."""

import os
import re
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import psutil
import pytest

from streamfim.core.errors import StreamfimError
from streamfim.web import probes
from streamfim.web.probes import Vitals
from tests.service.running import SkippingClock, running, written
from tests.support.processes import WorkerProcess
from tests.support.servers import HOST, wait_until
from tests.web.shop import TOKEN, http, serving_here

pytestmark = pytest.mark.slow
UNANSWERED = {"ok": False, "reasons": ["the worker does not answer"]}


def http_processes(parent_pid):
    children = psutil.Process(parent_pid).children()
    return [child for child in children if child.status() != "zombie" and "http_child" in " ".join(child.cmdline())]


def http_process(parent_pid, other_than=None):
    def others():
        return [child for child in http_processes(parent_pid) if child != other_than]

    [child] = wait_until(others, ignoring=(psutil.NoSuchProcess,))
    return child


def is_gone(process):
    try:
        return process.status() == "zombie"
    except psutil.NoSuchProcess:
        return True


def standby(folder, *flags, **options):
    """A worker that mines an empty store, which is the quickest to start."""
    return WorkerProcess(folder, "--role", "mine,serve", "--store", folder / "store.db", *flags, **options)


def test_the_child_serves_the_api_and_the_workers_metrics_and_health(store, tmp_path):
    orders = written(tmp_path / "orders.jsonl", [{"items": ["gin", "tonic"]}] * 20 + [{"items": ["tea"]}] * 20)
    clock = SkippingClock()
    with running(store, orders, role="ingest,mine,serve", token=TOKEN, time_source=clock) as worker:
        with http(worker.until(lambda: worker.worker.url)) as site:
            assert site.get("/api/v1/rules").status_code == 401
            assert site.post("/", data={"token": TOKEN}).status_code == 303
            recommended = worker.until(lambda: site.get("/api/v1/recommend?item=gin").json()["recommendations"])
            assert recommended[0]["item"] == "tonic"
            worker.until(lambda: site.get("/readyz").status_code == 200)

            metrics = site.get("/metrics").text
            assert 'streamfim_events_total{outcome="accepted",stream="default"} 40.0' in metrics
            assert "\nstreamfim_process_resident_memory_bytes " in metrics
            assert "\nstreamfim_http_process_resident_memory_bytes " in metrics
            assert site.get("/metrics", headers={"accept": "application/openmetrics-text"}).text.endswith("# EOF\n")

            worker.worker.context.health.pulse("test's component")
            clock.skip(1_000)
            assert "the test's component has stalled" in site.get("/healthz").json()["reasons"]

        child = http_process(os.getpid())
        assert not any(secret in " ".join(child.cmdline()) for secret in (TOKEN, store))
        assert not any("numba" in mapped.path for mapped in child.memory_maps())
    assert worker.failure() is None
    assert is_gone(child)


def test_a_child_that_dies_is_replaced_and_one_that_keeps_dying_stops_the_worker(tmp_path, caplog):
    with running(tmp_path / "store.db", role="mine,serve") as worker:
        first = http_process(os.getpid())
        first.kill()
        second = http_process(os.getpid(), other_than=first)
        with http(worker.worker.url) as site:
            assert site.get("/healthz").status_code == 200
        assert "The process that serves HTTP was killed by signal 9. Starting it again." in caplog.messages

        second.kill()
        http_process(os.getpid(), other_than=second).kill()
        failure = worker.failure()
    assert isinstance(failure, StreamfimError)
    assert "has died 3 times within a minute, and last was killed by signal 9" in str(failure)
    assert http_processes(os.getpid()) == []


def test_a_frozen_worker_is_not_healthy_and_a_killed_one_frees_its_port(tmp_path):
    with standby(tmp_path) as worker, http(worker.url) as site:
        worker.until(lambda: worker.get("/readyz")[0] == 200)
        child = http_process(worker.process.pid)

        worker.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, worker.process.pid, os.WSTOPPED)
        with ThreadPoolExecutor(3) as pool:
            replies = pool.map(site.get, ["/metrics", "/healthz", "/readyz"])
            assert site.get("/").status_code == 200
            assert [(reply.status_code, reply.json()) for reply in replies] == [(503, UNANSWERED)] * 3
        worker.process.send_signal(signal.SIGCONT)
        assert site.get("/healthz").json() == {"ok": True, "reasons": []}  # and not the late answer to another probe

        worker.kill()
        wait_until(lambda: is_gone(child))
        wait_until(lambda: socket.create_server((HOST, worker.port)), ignoring=(OSError,)).close()


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_only_the_worker_acts_on_a_signal_to_the_whole_group(stop_signal, tmp_path):
    with standby(tmp_path, process_group=0) as worker:
        child = http_process(worker.process.pid)
        child.send_signal(stop_signal)  # while it starts
        worker.until(lambda: worker.get("/readyz")[0] == 200)
        assert not is_gone(child)

        os.killpg(worker.process.pid, stop_signal)
        assert worker.wait() == 0
        assert is_gone(child)
    assert "WARNING" not in worker.log


def test_a_request_in_hand_is_finished_and_the_childs_log_is_the_workers(tmp_path):
    with standby(tmp_path, "--token", "secret", env={"PYTHONWARNINGS": "nonsense"}) as worker:
        worker.until(lambda: worker.get("/readyz")[0] == 200)
        with closing(HTTPConnection(HOST, worker.port, timeout=60)) as signing_in:
            signing_in.request("POST", "/", b"token=sec", {"content-length": "12"})
            assert worker.get("/healthz")[0] == 200  # by when the first half has been read
            worker.process.terminate()
            wait_until(lambda: is_refused(worker.port))
            signing_in.send(b"ret")
            assert signing_in.getresponse().status == 303
        assert worker.wait() == 0
    assert re.search(r"^\S+Z WARNING The process that serves HTTP says: Invalid -W option", worker.log, re.MULTILINE)


def is_refused(port):
    with socket.socket() as client:
        return client.connect_ex((HOST, port)) != 0


def test_probes_that_gave_up_are_not_asked_again_later(monkeypatch):
    monkeypatch.setattr(probes, "PATIENCE_S", 0.2)
    thawed = threading.Event()
    calls = []

    def not_alive():
        calls.append("healthz")
        thawed.wait()
        return []

    with serving_here(None, vitals=Vitals(None, not_alive, list)) as url, http(url) as site:
        assert [site.get("/healthz").json() for _ in range(3)] == [UNANSWERED] * 3
        thawed.set()
        wait_until(lambda: site.get("/readyz").status_code == 200)
    assert calls == ["healthz"]
