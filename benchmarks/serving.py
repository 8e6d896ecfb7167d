"""Answering "bought together": from Python, and over HTTP while snapshots are being replaced."""

import asyncio
import random
import tempfile
import threading
import time
from pathlib import Path
from statistics import median
from typing import TypedDict
from urllib.parse import urlencode

import numpy as np

from benchmarks.cases import run_isolated
from benchmarks.feeding import Backfill
from benchmarks.tables import table
from benchmarks.workloads import SLIDE, BasketGenerator
from streamfim.query.client import Client
from tests.support.processes import WorkerProcess
from tests.support.servers import HOST, RedisServer

REQUESTS_PER_SECOND = 1_000
LOAD_SECONDS = 30
CONNECTIONS = 32
CARTS = 3_000
CART_SIZE = 5
RECOMMENDATIONS = 10
SLIDE_EVERY_SECONDS = 4


class ClientTimes(TypedDict):
    """The median times of `Client.recommend`, and of a bare read of the same items."""

    recommend_seconds: float
    hmget_seconds: float


class HttpTimes(TypedDict):
    """The rate of requests that the server kept up, and how long they took."""

    requests_per_second: float
    median_seconds: float
    p99_seconds: float


def report() -> dict[str, str]:
    """Measure the Python client, a worker that only serves, and one that also mines."""
    with tempfile.TemporaryDirectory() as folder, RedisServer(Path(folder)) as redis, Client(redis.url) as client:
        backfill = Backfill(redis.url, BasketGenerator())
        backfill.add(200_000)
        schedule = ["--window", "20h", "--every", "1s", "--partners-every", "10s"]
        with (
            WorkerProcess(folder, "--role", "mine,serve", "--store", redis.url, *schedule) as miner,
            WorkerProcess(folder, "--role", "serve", "--store", redis.url) as server,
        ):
            miner.until(lambda: client.recommend(["sku1"]), 300)
            rows = [
                _measure_client(redis.url),
                _measure_http("`--role serve` beside the miner", server, miner, backfill),
                _measure_http("from the miner's own process", miner, miner, backfill),
            ]
    return {"serving": table(["What", "Measured", "Target"], rows)}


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
    queries = [urlencode([("item", item) for item in cart]) for cart in _carts()]
    requests = [f"GET /api/v1/recommend?{query} HTTP/1.1\r\nHost: {HOST}:{port}\r\n\r\n".encode() for query in queries]
    total = REQUESTS_PER_SECOND * LOAD_SECONDS

    async def send_share(connection: int, started: float) -> list[float]:
        """Send one connection's share of the requests, and return their delays."""
        reader, writer = await asyncio.open_connection(HOST, port)
        delays = []
        for number in range(connection, total, CONNECTIONS):
            due = started + number / REQUESTS_PER_SECOND
            await asyncio.sleep(due - time.monotonic())
            writer.write(requests[number % len(requests)])
            head = await reader.readuntil(b"\r\n\r\n")
            content_length = head.lower().split(b"content-length:")[1].split()[0]
            body = await reader.readexactly(int(content_length))
            delays.append(time.monotonic() - due)
            assert head.startswith(b"HTTP/1.1 200") and body.count(b'"score"') == RECOMMENDATIONS, head + body
        return delays

    async def send_all() -> HttpTimes:
        started = time.monotonic() + 0.5  # leaves time to connect
        delays = await asyncio.gather(*(send_share(connection, started) for connection in range(CONNECTIONS)))
        rate = total / (time.monotonic() - started)
        median_seconds, p99_seconds = np.percentile(np.concatenate(delays), [50, 99])
        return HttpTimes(requests_per_second=rate, median_seconds=median_seconds, p99_seconds=p99_seconds)

    return asyncio.run(send_all())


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


def _measure_http(title: str, server: WorkerProcess, miner: WorkerProcess, backfill: Backfill) -> list[str]:
    """Load a server while the window slides, so that the miner keeps replacing its snapshots."""
    done = threading.Event()
    refreshes_before = miner.metric("refresh_duration_seconds_count")

    def feed() -> None:
        while not done.wait(SLIDE_EVERY_SECONDS):
            backfill.add(SLIDE)

    feeder = threading.Thread(target=feed)
    feeder.start()
    times = run_isolated(time_http, server.port)
    done.set()
    feeder.join()
    refreshes = miner.metric("refresh_duration_seconds_count") - refreshes_before
    measured = (
        f"{times['requests_per_second']:,.0f} a second; median {1000 * times['median_seconds']:.1f} ms, "
        f"99th percentile **{1000 * times['p99_seconds']:.1f} ms**"
    )
    return [f"HTTP, {title}, during {refreshes:.0f} refreshes", measured, "20 ms"]
