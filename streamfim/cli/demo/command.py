"""The demo: a generated shop through the whole service, from winter into summer."""

import logging
import tempfile
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from streamfim.cli.commands.query import client_of
from streamfim.cli.commands.run import on_stop_signal
from streamfim.cli.demo.shop import Shop
from streamfim.cli.options import command
from streamfim.cli.output import say
from streamfim.cli.settings import Raw
from streamfim.config.options import build
from streamfim.config.settings import HttpSettings, KafkaSettings, StoreSettings
from streamfim.core.errors import InputError
from streamfim.core.times import now_ms
from streamfim.results.listing import Record, show

if TYPE_CHECKING:
    from streamfim.query.client import Client
    from streamfim.worker.lifecycle import Worker

_DAY_MS = 86_400_000
_BASKETS_A_DAY = 1_500
_HISTORY_DAYS = 14
_DAYS = 6
_FIRST_SUMMER_DAY = 3
_FILE_NAME = "streamfim-demo.jsonl"
_SETTINGS = {"window": ["3d", "14d"], "every": "250ms", "partners_every": "3s", "measures": "all", "min_count": 10}
_LIVE_RATE = 20
_SEASON_MS = 600_000  # for --send: baskets a second, and how often the season turns


class _Stopped(Exception):
    pass


def _seconds(text: str) -> float:
    if not 0 <= float(text) < threading.TIMEOUT_MAX:
        raise ValueError("give a number of seconds from 0")
    return float(text)


@command(
    HttpSettings,
    StoreSettings,
    KafkaSettings,
    helps={"store": "Keep the demo's stream here. Default: a temporary file."},
)
@click.option(
    "--seconds", metavar="N", type=_seconds, help="How long it runs. Default: 30, or with --send until stopped."
)
@click.option("--stay", is_flag=True, help="Go on serving the dashboard afterwards, until stopped.")
@click.option("--send", metavar="kafka://…", help="Only send the shop's orders to this topic, as they happen.")
def demo(raw: Raw, seconds: float | None, stay: bool, send: str | None) -> None:
    """Stream a generated, drifting shop through the whole service."""
    if send:
        _send(send, raw, float("inf") if seconds is None else seconds)
        return
    from streamfim.worker.lifecycle import Worker

    logging.getLogger("streamfim.service").setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory(prefix="streamfim-") as folder, ThreadPoolExecutor(1) as pool:
        orders = Path(folder, _FILE_NAME)
        orders.touch()
        raw = {"store": str(Path(folder, "demo.db"))} | raw | _SETTINGS | {"source": str(orders)}
        worker = Worker(raw)
        _clear_earlier_demo(worker, build(StoreSettings, raw))
        on_stop_signal(worker.stop)
        running = pool.submit(worker.run)
        try:
            with client_of(raw) as client:
                _Play(worker, running, client, orders).run(30 if seconds is None else seconds)
            if stay:
                say(f"The dashboard stays at {worker.url}. Ctrl-C ends it.")
                running.result()
        except _Stopped:
            pass
        finally:
            worker.stop()
        running.result()


def _clear_earlier_demo(worker: "Worker", place: StoreSettings) -> None:
    stream = worker.context.stream
    if manifest := stream.manifest():
        if any(Path(origin.label).name != _FILE_NAME for origin in manifest.partitions.values()):
            raise InputError(f"the stream {place.stream!r} holds real events; give the demo its own --stream")
        stream.reset()


class _Play:
    def __init__(self, worker: "Worker", running: "Future[None]", client: "Client", orders: Path) -> None:
        self._worker = worker
        self._running = running
        self._client = client
        self._orders = orders
        self._shop = Shop()
        self._rows = 0
        self._day = now_ms() // _DAY_MS - _HISTORY_DAYS - _DAYS

    def run(self, seconds: float) -> None:
        from streamfim.cli.tables import print_listing

        say(f"Loading {_HISTORY_DAYS} winter days of a generated grocer.")
        self._trade(_HISTORY_DAYS, summer=False)
        print(f"Dashboard: {self._worker.url}\n\nThe strongest rules:\n")
        print_listing(self._client.rules(limit=8), ["antecedent", "consequent", "count", "confidence", "lift"])
        print(flush=True)
        started = time.monotonic()
        told = set()
        for day in range(1, _DAYS + 1):
            self._pause(started + seconds * (day - 0.5) / _DAYS - time.monotonic())
            meta = self._trade(1, summer=day >= _FIRST_SUMMER_DAY)
            news = "  Summer begins." if day == _FIRST_SUMMER_DAY else ""
            print(f"Day {day}: {meta['baskets']:,} baskets in the window, {meta['rules']} rules.{news}")
            for change in self._client.changes():
                if (rule := f"{show(change.antecedent)} → {show(change.consequent)}") not in told:
                    told.add(rule)
                    print(f"  {change.change:9}{rule}: {change.before_confidence:.0%} → {change.confidence:.0%}")
            print(end="", flush=True)
        self._pause(started + seconds - time.monotonic())
        cart = ["pasta", "strawberries"]
        found = ", ".join(one.item for one in self._client.recommend(cart, limit=3))
        print(f"\nFor a cart of {' and '.join(cart)}, the shop would suggest: {found}.", flush=True)

    def _trade(self, days: int, summer: bool) -> Record:
        """Append the days' orders, and wait until a snapshot covers them."""
        events = self._shop.events(days * _BASKETS_A_DAY, self._day * _DAY_MS, (self._day + days) * _DAY_MS, summer)
        with self._orders.open("ab") as file:
            file.write(msgspec.json.Encoder().encode_lines(events))
        self._day = self._day + days
        self._rows = self._rows + len(events)
        while True:
            self._pause(0.05)
            try:
                meta = self._client.meta()
                if sum(meta["positions"].values()) > self._rows and self._client.recommend([], limit=1):
                    return dict(meta)
            except LookupError:
                pass

    def _pause(self, seconds: float) -> None:
        if self._worker.context.stopping.wait(max(0, seconds)) or self._running.done():
            raise _Stopped


def _send(address: str, raw: Raw, seconds: float) -> None:
    """An hour of history, and then orders as they happen."""
    from streamfim.kafka.topic import KafkaWriter, Topic

    topic = Topic.parse(address, dict(build(KafkaSettings, raw).kafka_option))
    stopping = threading.Event()
    on_stop_signal(stopping.set)
    begun = now_ms() // 1000 * 1000
    with closing(KafkaWriter(topic)) as writer:
        say(f"Sending {_LIVE_RATE} orders a second to {topic}. The season turns every {_SEASON_MS // 60_000} minutes.")
        second = begun - 3_600_000
        while second < begun + 1000 * seconds and not stopping.wait(max(0, (second + 1000 - now_ms()) / 1000)):
            # The time alone decides an order, so a restart sends the same ones again, and they count once.
            for event in Shop(second).events(_LIVE_RATE, second, second + 1000, second // _SEASON_MS % 2 == 0):
                writer.send(event["id"].encode(), msgspec.json.encode(event))
            second += 1000
            if second >= begun:
                writer.flush()
        writer.flush()
