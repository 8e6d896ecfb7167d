"""Answering "bought together": from Python, and over HTTP while snapshots are being swapped."""

import asyncio
import random
import tempfile
import threading
import time
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

import numpy as np

from benchmarks.cases import isolated, table
from benchmarks.feeding import Backfill
from benchmarks.workloads import Stream
from streamfim.query.client import Client
from tests.support.processes import WorkerProcess
from tests.support.servers import HOST, RedisServer

RATE = 1_000
SECONDS = 30
CONNECTIONS = 32


def _carts():
    chance = random.Random(0)
    return [chance.sample(basket, 5) for basket in Stream(seed=0).slide() if len(basket) >= 5][:3_000]


def against_hmget(store):
    import redis

    client = Client(store)
    bare = redis.Redis.from_url(store)
    own = []
    raw = []
    for cart in _carts():
        fields = [f"item:{item}" for item in cart]
        started = time.perf_counter()
        bare.hmget("streamfim:{default}:partners", fields)
        between = time.perf_counter()
        found = client.recommend(cart)
        own.append(time.perf_counter() - between)
        raw.append(between - started)
        assert len(found) == 10
    return median(own), median(raw)


def load(port):
    """Requests leave on a fixed schedule, and each is timed from when it was due."""
    queries = [urlencode([("item", item) for item in cart]) for cart in _carts()]
    requests = [f"GET /api/v1/recommend?{query} HTTP/1.1\r\nHost: {HOST}:{port}\r\n\r\n".encode() for query in queries]

    async def ask(first, started):
        reader, writer = await asyncio.open_connection(HOST, port)
        delays = []
        for number in range(first, RATE * SECONDS, CONNECTIONS):
            due = started + number / RATE
            await asyncio.sleep(due - time.monotonic())
            writer.write(requests[number % len(requests)])
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.lower().split(b"content-length:")[1].split()[0]))
            delays.append(time.monotonic() - due)
            assert head.startswith(b"HTTP/1.1 200") and body.count(b'"score"') == 10, head + body
        return delays

    async def ask_all():
        started = time.monotonic() + 0.5
        delays = await asyncio.gather(*(ask(first, started) for first in range(CONNECTIONS)))
        return [RATE * SECONDS / (time.monotonic() - started), *np.percentile(np.concatenate(delays), [50, 99])]

    return asyncio.run(ask_all())


def _http_row(title, server, miner, backfill):
    done = threading.Event()
    swaps = miner.metric("refresh_duration_seconds_count")

    def feed():
        while not done.wait(4):
            backfill.add(10_000)

    feeder = threading.Thread(target=feed)
    feeder.start()
    rate, middle, slow = isolated(load, server.port)
    done.set()
    feeder.join()
    swaps = miner.metric("refresh_duration_seconds_count") - swaps
    measured = f"{rate:,.0f} a second; median {1000 * middle:.1f} ms, 99th percentile **{1000 * slow:.1f} ms**"
    return [f"HTTP, {title}, {swaps:.0f} swaps", measured, "20 ms"]


def report():
    with tempfile.TemporaryDirectory() as name, RedisServer(Path(name)) as redis, Client(redis.url) as client:
        (backfill := Backfill(redis.url, Stream())).add(200_000)
        schedule = ["--window", "20h", "--every", "1s", "--partners-every", "10s"]
        with (
            WorkerProcess(name, "--role", "mine,serve", "--store", redis.url, *schedule) as miner,
            WorkerProcess(name, "--role", "serve", "--store", redis.url) as replica,
        ):
            miner.until(lambda: client.recommend(["sku1"]), 300)
            own, bare = isolated(against_hmget, redis.url)
            measured = f"{1e6 * own:.0f} µs, **{own / bare:.1f}×** a bare `HMGET`'s {1e6 * bare:.0f} µs"
            rows = [
                ["`Client.recommend`, five items", measured, "5×"],
                _http_row("`--role serve` beside the miner", replica, miner, backfill),
                _http_row("from the miner's own process", miner, miner, backfill),
            ]
    return {"serving": table(["What", "Measured", "Target"], rows)}
