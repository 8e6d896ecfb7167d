"""The first request for `/api/v1/rules` after a new snapshot, which has to read it from the store."""

import json
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.cases import Timing
from benchmarks.feeding import Backfill
from benchmarks.tables import milliseconds, table
from benchmarks.workloads import untuned_generator
from tests.support.processes import WorkerProcess
from tests.support.servers import RedisServer

WINDOWS = (10_000, 500_000)  # baskets
SNAPSHOTS = 5
NEW_BASKETS = 1_000


def report() -> str:
    """Measure a small window and a large one."""
    return table(["Baskets", "Rules", "First request", "Second request"], map(_measure, WINDOWS))


def _measure(baskets: int) -> list[str]:
    first_times = []
    second_times = []
    with tempfile.TemporaryDirectory() as folder, RedisServer(Path(folder)) as redis:
        backfill = Backfill(redis.url, untuned_generator())
        backfill.add(baskets)
        with (
            WorkerProcess(folder, "--role", "mine", "--store", redis.url, "--every", "1s") as miner,
            WorkerProcess(folder, "--role", "serve", "--store", redis.url) as server,
        ):
            miner.until(backfill.is_published, 300)
            server.until(lambda: server.get("/api/v1/rules")[0] == 200)
            for _ in range(SNAPSHOTS):
                backfill.add(NEW_BASKETS)
                miner.until(backfill.is_published)
                seconds, page = _request(server)
                assert page["snapshot"]["baskets"] == backfill.position
                first_times.append(seconds)
                second_times.append(_request(server)[0])
    medians = [milliseconds(Timing(seconds=median(times))) for times in (first_times, second_times)]
    return [f"{baskets:,}", f"{page['total']:,}", *medians]


def _request(server: WorkerProcess) -> tuple[float, Any]:
    started = time.perf_counter()
    status, body = server.get("/api/v1/rules")
    seconds = time.perf_counter() - started
    assert status == 200, body
    return seconds, json.loads(body)
