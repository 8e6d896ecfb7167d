"""Reading a topic into Redis, for each client and format, against two readers that store nothing."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks import payloads
from benchmarks.cases import run_isolated
from benchmarks.tables import table
from benchmarks.workloads import BasketGenerator, untuned_generator
from tests.support.processes import run
from tests.support.schema_registry import StandInRegistry
from tests.support.servers import HOST, KafkaBroker, RedisServer

PRODUCER_BATCH_BYTES = 256 * 1024
QUIX_STREAMS = "quixstreams==3.28.1"
_ROUNDS = 3


class Workload(NamedTuple):
    """One topic, and the target for each client that reads it."""

    name: str
    write: payloads.Write
    events: int
    targets: dict[str, str]
    format: str = "json"
    preset: str | None = None
    is_untuned: bool = False


WORKLOADS = [
    Workload("JSON", payloads.in_json, 600_000, {"confluent": "3×", "kafka-python": "0.8×"}),
    Workload("Avro", payloads.in_avro, 600_000, {"confluent": "3×"}, "avro"),
    Workload("Protobuf", payloads.in_protobuf, 600_000, {"confluent": "3×"}, "protobuf"),
    Workload("Shopify", payloads.as_shopify, 100_000, {"confluent": "1.5×"}, preset="shopify"),
    Workload("GA4", payloads.as_ga4, 200_000, {"confluent": "1.5×"}, preset="ga4"),
    Workload(
        "JSON with ISO times and segments",
        payloads.in_json_with_iso_times,
        200_000,
        {"confluent": "", "kafka-python": ""},
        is_untuned=True,
    ),
]


def report() -> dict[str, str]:
    """Measure each workload on servers of its own."""
    run("demo", "--seconds", "0")  # compiles the kernels
    os.environ["no_proxy"] = HOST
    rows = []
    with (
        tempfile.TemporaryDirectory() as name,
        StandInRegistry() as registry,
        KafkaBroker(Path(name, "kafka")) as broker,
    ):
        registry.schemas = payloads.REGISTERED
        for workload in WORKLOADS:
            with RedisServer(Path(name, "redis")) as redis:
                rows += _measure(workload, broker, redis.url, registry.url, Path(name))
    headings = ["Records", "Bytes", "Client", "streamfim", "Poll loop", "Ratio", "Target", "Quix Streams", "Ratio"]
    return {"ingest": table(headings, rows)}


def poll_loop_rate(servers: str, topic: str, events: int) -> float:
    """Return the events that kafka-python reads in a CPU-second when nothing is done with them."""
    from kafka import KafkaConsumer

    from streamfim.kafka.kafka_python.client import CONSUMER_TUNING

    started = time.process_time()
    seen = 0
    options = CONSUMER_TUNING | {"auto_offset_reset": "earliest", "metrics_enabled": False}
    consumer = KafkaConsumer(topic, bootstrap_servers=servers, group_id=f"bare-{time.time()}", **options)
    while seen < events:
        seen += sum(map(len, consumer.poll(1000).values()))
    consumer.close()
    return seen / (time.process_time() - started)


def ingest_rate(settings: dict, warm_up_source: str, events: int) -> float:
    """Return the events that a worker stores in a CPU-second, with Redis's own CPU time counted."""
    import redis

    from streamfim.worker.lifecycle import Worker

    def cpu_seconds() -> float:
        info = redis.Redis.from_url(settings["store"]).info("cpu")
        return time.process_time() + info["used_cpu_sys"] + info["used_cpu_user"]

    settings = settings | {"role": "ingest", "until_end": True, "stream": f"run{os.getpid()}"}
    Worker(settings | {"source": warm_up_source, "stream": f"warm{os.getpid()}"}).run()
    started = cpu_seconds()
    worker = Worker(settings)
    worker.run()
    assert worker.context.outcomes["accepted"] == events
    return events / (cpu_seconds() - started)


def _quix_rate(workload: Workload, servers: str, topic: str, registry: str, folder: Path) -> float:
    uv = [
        Path(sys.executable).with_name("uv"),
        "run",
        "--quiet",
        "--no-project",
        "--isolated",
        "--python",
        sys.executable,
    ]
    command = [*uv, "--with", QUIX_STREAMS, "--with", "grpcio-tools", Path(__file__).with_name("quix_script.py")]
    arguments = [servers, topic, str(workload.events), workload.format, registry, folder]
    return float(subprocess.run([*command, *arguments], stdout=subprocess.PIPE, check=True, timeout=600).stdout)


def _measure(workload: Workload, broker: KafkaBroker, store: str, registry: str, folder: Path) -> list[list[str]]:
    """Read one topic several times with each reader in turn, and take the best of each."""
    generator = untuned_generator() if workload.is_untuned else BasketGenerator()
    records = list(workload.write(generator.baskets(workload.events), folder))
    topic = broker.create_topic(3)
    warm_up_topic = broker.create_topic()
    broker.send(topic, records, batch_size=PRODUCER_BATCH_BYTES)
    broker.send(warm_up_topic, records[:1_000])
    settings = {"source": broker.url(topic), "store": store, "preset": workload.preset}
    settings["schema_registry"] = None if workload.format == "json" else registry

    own = dict.fromkeys(workload.targets, 0.0)
    bare = 0.0
    quix = 0.0
    for _ in range(_ROUNDS):
        for client in own:
            arguments = (settings | {"kafka_client": client}, broker.url(warm_up_topic), workload.events)
            own[client] = max(own[client], run_isolated(ingest_rate, *arguments))
        bare = max(bare, run_isolated(poll_loop_rate, broker.servers, topic, workload.events))
        quix = max(quix, _quix_rate(workload, broker.servers, topic, registry, folder))
    size = f"{sum(map(len, records)) / len(records):,.0f}"
    return [
        [
            *(workload.name, size, client, f"{rate:,.0f}"),
            *(f"{bare:,.0f}", f"**{rate / bare:.2f}×**", workload.targets[client]),
            *(f"{quix:,.0f}", f"{rate / quix:.1f}×"),
        ]
        for client, rate in own.items()
    ]
