"""Answering "bought together": from Python, and over HTTP from a worker that is ingesting and mining."""

import json
import random
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import TypedDict
from urllib.parse import urlencode

import numpy as np

from benchmarks.cases import run_isolated
from benchmarks.feeding import json_events
from benchmarks.http_load import send_on_schedule
from benchmarks.tables import table
from benchmarks.workloads import SLIDE, BasketGenerator
from streamfim.query.client import Client
from tests.support.processes import WorkerProcess
from tests.support.servers import RedisServer

REQUESTS_PER_SECOND = 1_000
LOAD_SECONDS = 30
CARTS = 3_000
CART_SIZE = 5
RECOMMENDATIONS = 10
WINDOW_BASKETS = 200_000
ORDERS_PER_SECOND = 2_500
SCHEDULE = ["--window", "20h", "--every", "1s", "--partners-every", "10s"]
# As web/static/ has them: how often the dashboard polls, and what its first page fetches of each new snapshot.
POLL_SECONDS = 1.5
DASHBOARD_ROUTES = ["segments", "rules?limit=25", "rules?limit=60", "overview"]


class ClientTimes(TypedDict):
    """The median times of `Client.recommend`, and of a bare read of the same items."""

    recommend_seconds: float
    hmget_seconds: float


class HttpTimes(TypedDict):
    """The rate of requests that the server kept up, how long they took, and how late the generator sent them."""

    requests_per_second: float
    median_seconds: float
    p99_seconds: float
    p99_late_seconds: float


class _OrdersFile:
    """A file of JSON lines that starts with a whole window of generated orders, and grows."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._generator = BasketGenerator()
        self._size = 0
        self._append(self._next_events(WINDOW_BASKETS))

    def next_seconds(self, seconds: int) -> list[list[bytes]]:
        """Make the orders of each of the next seconds, ahead of time, since that takes CPU from the worker."""
        slides = -(-seconds * ORDERS_PER_SECOND // SLIDE)
        events = self._next_events(slides * SLIDE)
        return [events[start : start + ORDERS_PER_SECOND] for start in range(0, len(events), ORDERS_PER_SECOND)]

    def grow(self, seconds: list[list[bytes]], done: threading.Event) -> None:
        """Append one second's orders each second."""
        for events in seconds:
            self._append(events)
            done.wait(1)

    def _next_events(self, number: int) -> list[bytes]:
        events = json_events(self._generator, self._size, number)
        self._size += number
        return events

    def _append(self, events: list[bytes]) -> None:
        with self.path.open("ab") as file:
            file.write(b"\n".join(events) + b"\n")


def report() -> dict[str, str]:
    """Measure a worker with every role on each kind of store, a worker that only serves, and the Python client."""
    with tempfile.TemporaryDirectory() as folder:
        with RedisServer(Path(folder, "redis")) as redis:
            orders = _OrdersFile(Path(folder, "redis.jsonl"))
            with _working(orders, redis.url) as worker:
                client_row = _measure_client(redis.url)
                redis_row = _measure_http("`streamfim run` on Redis", worker, worker, orders)
                with WorkerProcess(folder, "--role", "serve", "--store", redis.url) as server:
                    serve_row = _measure_http("`--role serve` beside that worker", server, worker, orders)
        orders = _OrdersFile(Path(folder, "sqlite.jsonl"))
        with _working(orders, str(Path(folder, "store.db"))) as worker:
            sqlite_row = _measure_http("`streamfim run` on SQLite", worker, worker, orders)
    return {"serving": table(["What", "Measured", "Target"], [redis_row, sqlite_row, serve_row, client_row])}


def time_client(store: str) -> ClientTimes:
    """Time a bare HMGET and `Client.recommend` in turn, for each cart."""
    import redis

    client = Client(store)
    bare = redis.Redis.from_url(store)
    recommend_times = []
    hmget_times = []
    for cart in _carts():
        fields = [f"item:{item}" for item in cart]
        started = time.perf_counter()
        bare.hmget("streamfim:{default}:partners", fields)
        between = time.perf_counter()
        recommendations = client.recommend(cart)
        recommend_times.append(time.perf_counter() - between)
        hmget_times.append(between - started)
        assert len(recommendations) == RECOMMENDATIONS
    return ClientTimes(recommend_seconds=median(recommend_times), hmget_seconds=median(hmget_times))


def time_http(port: int) -> HttpTimes:
    """Send requests on a fixed schedule, and time each from when it was due, so that falling behind counts."""

    def is_right(reply: bytes) -> bool:
        return reply.startswith(b"HTTP/1.1 200") and reply.count(b'"score"') == RECOMMENDATIONS

    paths = [f"/api/v1/recommend?{urlencode({'item': cart}, doseq=True)}" for cart in _carts()]
    due, sent, answered = np.transpose(send_on_schedule(port, paths, REQUESTS_PER_SECOND, LOAD_SECONDS, is_right))
    return HttpTimes(
        requests_per_second=len(due) / (answered.max() - due.min()),
        median_seconds=np.median(answered - due),
        p99_seconds=np.percentile(answered - due, 99),
        p99_late_seconds=np.percentile(sent - due, 99),
    )


def _carts() -> list[list[str]]:
    """Take five items from each of the generator's first baskets that have so many."""
    rng = random.Random(0)
    baskets = [basket for basket in BasketGenerator(seed=0).slide() if len(basket) >= CART_SIZE]
    return [rng.sample(basket, CART_SIZE) for basket in baskets[:CARTS]]


def _measure_client(store: str) -> list[str]:
    times = run_isolated(time_client, store)
    own_us = 1e6 * times["recommend_seconds"]
    bare_us = 1e6 * times["hmget_seconds"]
    measured = f"{own_us:.0f} µs, **{own_us / bare_us:.1f}×** a bare `HMGET`'s {bare_us:.0f} µs"
    return ["`Client.recommend`, five items", measured, "5×"]


@contextmanager
def _working(orders: _OrdersFile, store: str) -> Iterator[WorkerProcess]:
    """Run a worker with every role, and yield it once it has published the rules and partners of a whole window."""
    flags = ["--source", orders.path, "--store", store, *SCHEDULE]
    with WorkerProcess(orders.path.parent, *flags) as worker, Client(store) as client:
        worker.until(lambda: client.meta()["baskets"] == WINDOW_BASKETS and client.recommend(["sku1"]), 300)
        yield worker


def _watch_dashboard(server: WorkerProcess, done: threading.Event) -> None:
    """Ask what an open dashboard asks, until done."""

    def ask(route: str) -> str:
        status, text = server.get(f"/api/v1/{route}")
        assert status == 200, text
        return text

    shown_id = None
    with ThreadPoolExecutor(len(DASHBOARD_ROUTES)) as browser:
        while not done.wait(POLL_SECONDS):
            _, snapshot = browser.map(ask, ["status", "snapshot"])
            snapshot_id = json.loads(snapshot)["id"]
            if snapshot_id != shown_id:
                list(browser.map(ask, DASHBOARD_ROUTES))
                shown_id = snapshot_id


def _measure_http(title: str, server: WorkerProcess, miner: WorkerProcess, orders: _OrdersFile) -> list[str]:
    """Load a server while orders arrive, the miner keeps replacing its snapshots, and a dashboard follows them."""
    server.until(lambda: server.get("/api/v1/snapshot")[0] == 200)  # the dashboard is open before the load begins
    arriving = orders.next_seconds(LOAD_SECONDS + 2)
    done = threading.Event()
    refreshes_before = miner.metric("refresh_duration_seconds_count")
    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(orders.grow, arriving, done), pool.submit(_watch_dashboard, server, done)]
        try:
            times = run_isolated(time_http, server.port)
        finally:
            done.set()
    for job in jobs:
        job.result()
    refreshes = miner.metric("refresh_duration_seconds_count") - refreshes_before
    measured = (
        f"{times['requests_per_second']:,.0f} a second; median {1000 * times['median_seconds']:.1f} ms, "
        f"99th percentile **{1000 * times['p99_seconds']:.1f} ms** "
        f"(of the delay in sending, {1000 * times['p99_late_seconds']:.1f} ms)"
    )
    return [f"HTTP, {title}, during {refreshes:.0f} refreshes", measured, "10 ms"]
