"""Many turnovers of the window, with a catalogue and segments that never come back."""

import json
import random
import subprocess
from typing import NamedTuple

import psutil

import streamfim
from tests.support.processes import WorkerProcess
from tests.support.servers import RedisServer

_HOUR = 3_600


class Sample(NamedTuple):
    worker_bytes: int
    redis_bytes: int
    keys: int
    chunks: int


def _events(turnover, count, rng):
    """Yield one turnover's events. Most names are long and sold once, so that whatever keeps a name shows."""
    for number in range(count):
        popular = [f"hit-{turnover}-{rng.randrange(30)}" for _ in range(2)]
        yield {
            "id": f"{turnover}-{number}",
            "time": 1_600_000_000 // _HOUR * _HOUR + _HOUR * (turnover + number / count),
            "items": [*popular, rng.randbytes(200).hex()],
            "segment": f"shop-{turnover}-{number % 3}",
        }


def soak(folder, turnovers, events_each, broker=None, algorithm="auto"):
    """Return a Sample after each turnover. The events go through Kafka if there is a broker, and else a pipe."""
    topic = broker.create_topic(2) if broker else None
    rng = random.Random(0)
    samples = []
    flags = ["--source", broker.url(topic) if broker else "-", "--window", "1h", "--slide", "5m", "--every", "100ms"]
    flags += ["--algorithm", algorithm, "--min-count", "5"]
    with (
        RedisServer(folder / "redis") as redis,
        WorkerProcess(folder, *flags, "--store", redis.url, stdin=subprocess.PIPE) as worker,
        streamfim.Client(redis.url) as client,
    ):
        for turnover in range(turnovers):
            events = list(_events(turnover, events_each, rng))
            if broker:
                broker.send(topic, events)
            else:
                worker.process.stdin.write("".join(json.dumps(event) + "\n" for event in events).encode())
                worker.process.stdin.flush()
            newest = {f"shop-{turnover}-{number}" for number in range(3)}
            worker.until(lambda newest=newest: _is_published(client, newest, events_each))
            checked = client.status()["checked"]
            worker.until(lambda checked=checked: client.status()["checked"] != checked)  # compaction has run
            samples.append(_sample(worker, redis.client))
    return samples


def _is_published(client, segments, baskets):
    return {row.segment for row in client.segments()} == segments and client.meta()["baskets"] == baskets


def _sample(worker, redis):
    keys = [key for key in redis.scan_iter() if b":staging:" not in key]
    chunks = sum(redis.hlen(key) - 2 for key in keys if key.endswith(b"}"))
    # Not used_memory: that counts the buffers of clients, which come and go.
    stored = sum(redis.memory_usage(key, samples=0) or 0 for key in keys)
    return Sample(psutil.Process(worker.process.pid).memory_info().rss, stored, len(keys), chunks)


def peaks(samples):
    """Return the peaks of the second and the last third. In the first, kernels are compiled and the store fills."""
    third = len(samples) // 3
    return _peak(samples[third : 2 * third]), _peak(samples[-third:])


def _peak(samples):
    return Sample(*(max(values) for values in zip(*samples, strict=True)))


def check_flat(samples):
    earlier, later = peaks(samples)
    assert later.worker_bytes < 1.08 * earlier.worker_bytes, samples
    assert later.redis_bytes < 1.25 * earlier.redis_bytes, samples  # without expiry it would be 1.5
    assert later.keys <= earlier.keys, samples
    assert later.chunks <= earlier.chunks + 16, samples  # each partition merges once it saves 8
