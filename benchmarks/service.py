"""The running service, on a real broker and a real Redis: freshness and size."""

import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.feeding import Backfill, json_events
from benchmarks.tables import table
from benchmarks.workloads import SLIDE, BasketGenerator
from streamfim.query.client import Client
from tests.support.processes import WorkerProcess, run
from tests.support.servers import KafkaBroker, RedisServer

PRODUCER_BATCH_BYTES = 256 * 1024
LIVE_WINDOW_BASKETS = 10**7
LIVE_EVENTS_PER_SECOND = 5_000
LIVE_EVENTS_PER_BURST = 100
LIVE_SECONDS = 100

Row = list[str]  # what was measured, the figure, and its target


def report() -> dict[str, str]:
    """Measure each property of the service on servers of its own."""
    run("demo", "--seconds", "0")  # compiles the kernels
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with KafkaBroker(folder / "kafka") as broker:
            rows = _measure_live_stream(broker, folder)
        rows += _measure_large_window(folder)
    return {"service": table(["What", "Measured", "Target"], rows)}


# From an event to its rule


def _measure_live_stream(broker: KafkaBroker, folder: Path) -> list[Row]:
    """Send events at a steady rate into a full window, and measure how soon each is in a snapshot.

    The settings are the service's defaults, except for a refresh each second, and partners that are due in the run.
    """
    generator = BasketGenerator()
    topic = broker.create_topic()
    with RedisServer(folder / "live") as redis, Client(redis.url) as client:
        Backfill(redis.url, generator).add(LIVE_WINDOW_BASKETS)
        events = json_events(generator, LIVE_WINDOW_BASKETS, LIVE_EVENTS_PER_SECOND * LIVE_SECONDS)
        flags = ["--source", broker.url(topic), "--store", redis.url, "--window", "1000h"]
        with WorkerProcess(folder, *flags, "--every", "1s", "--partners-every", "1m") as worker:
            worker.until(lambda: client.recommend(["sku1"]) and worker.get("/readyz")[0] == 200, 600)
            delays = _time_until_published(broker, topic, events, worker, client)
            _check_item_counts(client, len(events))
            partner_rounds = worker.metric("partners_duration_seconds_count") - 1
            _check_nothing_more_is_published(client)
        event_bytes, all_bytes = _redis_bytes(redis)

    delay_row = [
        f"Event to rule, ten million baskets, `--every 1s`, with the partners computed {partner_rounds:.0f} times",
        f"median {np.median(delays):.1f} s; 99th percentile **{np.percentile(delays, 99):.1f} s**",
        "2 s",
    ]
    size_row = [
        "Redis, bytes a basket",
        f"**{event_bytes / LIVE_WINDOW_BASKETS:.0f}** for the stored events; "
        f"{all_bytes / LIVE_WINDOW_BASKETS:.0f} with the snapshots",
        "48",
    ]
    return [delay_row, size_row]


def _time_until_published(
    broker: KafkaBroker, topic: str, events: list[bytes], worker: WorkerProcess, client: Client
) -> np.ndarray:
    """Send the events, and return for each the seconds from when it was due until a snapshot covered it."""
    due = np.zeros(len(events))
    published = np.zeros(len(events))
    producer = threading.Thread(target=_send_steadily, args=(broker, topic, events, due))
    producer.start()
    covered = 0
    while covered < len(events):
        assert worker.is_running, worker.log
        position = client.meta()["positions"].get(f"{topic}[0]", 0)
        published[covered:position] = time.monotonic()
        covered = position
        time.sleep(0.05)
    producer.join()
    return published - due


def _send_steadily(broker: KafkaBroker, topic: str, events: list[bytes], due: np.ndarray) -> None:
    """Send the events on a fixed schedule, and fill in when each was due, so that falling behind counts as delay."""
    with broker.producer(batch_size=PRODUCER_BATCH_BYTES) as producer:
        started = time.monotonic()
        for first in range(0, len(events), LIVE_EVENTS_PER_BURST):
            burst = slice(first, first + LIVE_EVENTS_PER_BURST)
            burst_due = started + first / LIVE_EVENTS_PER_SECOND
            time.sleep(max(0, burst_due - time.monotonic()))
            due[burst] = burst_due
            for event in events[burst]:
                producer.send(topic, event)
        producer.flush()


def _check_item_counts(client: Client, events_sent: int) -> None:
    """Generate the same baskets again, and stop the benchmark unless the published counts are those of the last."""
    generator = BasketGenerator()
    counts = np.zeros(len(generator.names), np.int64)
    for first in range(0, LIVE_WINDOW_BASKETS + events_sent, SLIDE):
        _, items = generator.numbered_slide()
        if first >= events_sent:
            counts += np.bincount(items, minlength=len(counts))
    if client.item_counts() != {name: count for name, count in zip(generator.names, counts, strict=True) if count}:
        sys.exit("the published item counts are not those of the last window")


def _check_nothing_more_is_published(client: Client) -> None:
    snapshot_id = client.meta()["id"]
    time.sleep(5)
    if client.meta()["id"] != snapshot_id:
        sys.exit("a snapshot was published although nothing had changed")


def _redis_bytes(redis: RedisServer) -> tuple[int, int]:
    """Return what Redis has allocated for the partitions, and for all keys."""
    sizes = {key: redis.client.memory_usage(key, samples=0) for key in redis.client.scan_iter()}
    partitions = sum(size for key, size in sizes.items() if key.startswith(b"streamfim:{default:"))
    return partitions, sum(sizes.values())


# A large window


def _measure_large_window(folder: Path) -> list[Row]:
    """Start a miner on ten million stored baskets, slide its window, and measure its start and its peak memory."""
    baskets = 10**7
    with RedisServer(folder / "large") as redis, Client(redis.url) as client:
        backfill = Backfill(redis.url, BasketGenerator())
        backfill.add(baskets)
        flags = ["--role", "mine", "--store", redis.url, "--window", "1000h", "--every", "1s"]
        started = time.monotonic()
        with WorkerProcess(folder, *flags) as worker:
            worker.until(lambda: client.meta()["baskets"] == baskets, 600)
            start_seconds = time.monotonic() - started
            worker.until(backfill.is_published, 600)
            steady_seconds = time.monotonic() - started
            for _ in range(30):
                backfill.add(10**5)
                worker.until(backfill.is_published, 600)
            peak_bytes = worker.peak_resident_bytes()
    return [
        [
            "Ten million baskets: from start to published rules",
            f"**{start_seconds:.0f} s**; {steady_seconds:.0f} s until the next refresh can begin",
            "30 s",
        ],
        [
            "Ten million baskets, sliding by 30%: the miner's peak memory",
            f"**{peak_bytes / baskets:.0f}** bytes a basket",
            "300",
        ],
    ]
