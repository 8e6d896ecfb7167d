"""The running service, on a real broker and a real Redis: ingest, freshness, size and segments."""

import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.cases import isolated, table
from benchmarks.feeding import Backfill, payloads, state_bytes
from benchmarks.workloads import Stream
from streamfim.query.client import Client
from tests.support.processes import WorkerProcess, run
from tests.support.servers import KafkaBroker, RedisServer

EVENTS = 600_000
RATE = 5_000
EVERY = 10
LIVE_SECONDS = 100


def poll_loop(servers, topic, events):
    from kafka import KafkaConsumer

    from streamfim.kafka.topic import CONSUMER_TUNING

    started = time.process_time()
    seen = 0
    options = CONSUMER_TUNING | {"auto_offset_reset": "earliest", "metrics_enabled": False}
    consumer = KafkaConsumer(topic, bootstrap_servers=servers, group_id=f"bare-{time.time()}", **options)
    while seen < events:
        seen += sum(map(len, consumer.poll(1000).values()))
    consumer.close()
    return seen / (time.process_time() - started)


def ingest(warm_up, source, store, stream):
    """Redis's own CPU time is counted too."""
    import redis

    from streamfim.worker.lifecycle import Worker

    def spent():
        info = redis.Redis.from_url(store).info("cpu")
        return time.process_time() + info["used_cpu_sys"] + info["used_cpu_user"]

    settings = {"store": store, "role": "ingest", "until_end": True}
    Worker(settings | {"source": warm_up, "stream": f"{stream}-warm"}).run()
    started = spent()
    worker = Worker(settings | {"source": source, "stream": stream})
    worker.run()
    assert worker.context.outcomes["accepted"] == EVENTS
    return EVENTS / (spent() - started)


def _ingest_row(broker, folder):
    topic = broker.create_topic(3)
    small = broker.create_topic()
    events = payloads(Stream(), 0, EVENTS)
    broker.send(topic, events, batch_size=256 * 1024)
    broker.send(small, events[:100])
    with RedisServer(folder / "ingest") as server:
        pairs = [
            (
                isolated(ingest, broker.url(small), broker.url(topic), server.url, f"run{n}"),
                isolated(poll_loop, broker.servers, topic, EVENTS),
            )
            for n in range(3)
        ]
    own, bare = map(max, zip(*pairs, strict=True))
    return ["Ingest, events a CPU-second", f"{own:,.0f}, **{own / bare:.2f}×** a bare poll loop's {bare:,.0f}", "0.7×"]


def _produce(broker, topic, events, sent):
    with broker.producer(batch_size=256 * 1024) as producer:
        started = time.monotonic()
        for first in range(0, len(events), 100):
            time.sleep(max(0, started + first / RATE - time.monotonic()))
            sent[first : first + 100] = started + first / RATE  # when it was due, so that falling behind counts
            for event in events[first : first + 100]:
                producer.send(topic, event)
        producer.flush()


def _live_rows(broker, folder):
    """A shop's default settings, but with the partners computed as often as the rules."""
    source = Stream()
    topic = broker.create_topic()
    with RedisServer(folder / "live") as server, Client(server.url) as client:
        Backfill(server.url, source).add(10**6)
        events = payloads(source, 10**6, RATE * LIVE_SECONDS)
        sent = np.zeros(len(events))
        shown = np.zeros(len(events))
        covered = 0
        flags = ["--source", broker.url(topic), "--store", server.url, "--window", "100h"]
        with WorkerProcess(folder, *flags, "--every", f"{EVERY}s", "--partners-every", "1s") as worker:
            worker.until(lambda: client.recommend(["sku1"]) and worker.get("/readyz")[0] == 200, 300)
            producer = threading.Thread(target=_produce, args=(broker, topic, events, sent))
            producer.start()
            while covered < len(events):
                assert worker.is_running, worker.log
                position = client.meta()["positions"].get(f"{topic}[0]", 0)
                shown[covered:position] = time.monotonic()
                covered = position
                time.sleep(0.05)
            producer.join()
            again = Stream()
            window = Counter(item for basket in again.baskets(10**6 + len(events))[-(10**6) :] for item in basket)
            if client.item_counts() != window:
                sys.exit("the published item counts are not those of the last million baskets")
            partners = worker.metric("partners_duration_seconds_count")
            quiet = client.meta()["id"]
            time.sleep(2 * EVERY)
            if client.meta()["id"] != quiet:
                sys.exit("a snapshot was published although nothing had changed")
        state, everything = state_bytes(server)
    delay = np.percentile(shown - sent, 99)
    return [
        [
            f"Event to rule, 99th percentile, with {partners:.0f} rounds of partners",
            f"`--every` + **{delay - EVERY:.1f} s**",
            "+ 2 s",
        ],
        [
            "Redis, bytes a basket",
            f"**{state / 10**6:.0f}** of state; {everything / 10**6:.0f} with the snapshots",
            "48",
        ],
    ]


def _large_rows(folder):
    with RedisServer(folder / "large") as server, Client(server.url) as client:
        (backfill := Backfill(server.url, Stream())).add(10**7)
        started = time.monotonic()
        with WorkerProcess(
            folder, "--role", "mine", "--store", server.url, "--window", "1000h", "--every", "1s"
        ) as worker:
            worker.until(lambda: client.meta()["baskets"] == 10**7, 600)
            restored = time.monotonic() - started
            for added in range(1, 4):  # far enough for the memory to be compacted
                backfill.add(10**6)
                worker.until(lambda: client.meta()["positions"]["backfill"] == 10**7 + 10**6 * added, 600)  # noqa: B023
            status = Path(f"/proc/{worker.process.pid}/status").read_text()
    peak = int(status.split("VmHWM:")[1].split()[0]) * 1024
    return [
        ["Ten million baskets: from start to published rules", f"**{restored:.0f} s**", "30 s"],
        ["Ten million baskets, sliding by 30%: the miner's peak", f"**{peak / 10**7:.0f}** bytes a basket", "250"],
    ]


def _segments_row(folder, baskets):
    with RedisServer(folder / f"segments{baskets}") as server, Client(server.url) as client:
        (backfill := Backfill(server.url, Stream(), segments=500)).add(baskets)
        with WorkerProcess(
            folder, "--role", "mine", "--store", server.url, "--window", f"{baskets // 10**4}h"
        ) as worker:
            spent = []
            for refreshes in range(1, 5):
                worker.until(lambda: worker.metric("refresh_duration_seconds_count") >= refreshes, 600)  # noqa: B023
                spent.append(worker.metric("refresh_duration_seconds_sum"))
                backfill.add(10_000)
            assert len(client.segments()) == 500
    return [f"A refresh of 500 segments, {baskets:,} baskets in all", f"**{(spent[-1] - spent[0]) / 3:.1f} s**", "10 s"]


def report():
    run("demo", "--seconds", "0")  # compiles the kernels
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with KafkaBroker(folder / "kafka") as broker:
            rows = [_ingest_row(broker, folder), *_live_rows(broker, folder)]
        rows += [*_large_rows(folder), _segments_row(folder, 100_000), _segments_row(folder, 10**6)]
    return {"service": table(["What", "Measured", "Target"], rows)}
