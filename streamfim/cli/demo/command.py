"""The `demo` command: it runs a real worker on a temporary file, and plays the story of a generated shop into it."""

import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamfim.cli.demo.live_orders import send_live_orders
from streamfim.cli.demo.story import Story, StoryInterrupted
from streamfim.cli.logs import log_only_worker_warnings
from streamfim.cli.options import command
from streamfim.cli.output import say
from streamfim.cli.published import open_client
from streamfim.cli.signals import on_stop_signal
from streamfim.config.options import RawSettings, build
from streamfim.config.settings import HttpSettings, KafkaSettings, StoreSettings
from streamfim.core.errors import InputError

if TYPE_CHECKING:
    from streamfim.store.stream import Stream

_DEFAULT_SECONDS = 30
_ORDERS_FILE_NAME = "streamfim-demo.jsonl"
_WORKER_SETTINGS = {
    "window": ["3d", "14d"],
    "every": "250ms",
    "partners_every": "3s",
    "measures": "all",
    "min_count": 10,
}


def _parse_seconds(text: str) -> float:
    seconds = float(text)
    if not 0 <= seconds < threading.TIMEOUT_MAX:
        raise ValueError("give a number of seconds from 0")
    return seconds


@command(
    HttpSettings,
    StoreSettings,
    KafkaSettings,
    help_texts={"store": "Keep the demo's stream here. Default: a temporary file."},
)
@click.option(
    "--seconds", metavar="N", type=_parse_seconds, help="How long it runs. Default: 30, or with --send until stopped."
)
@click.option("--stay", is_flag=True, help="Go on serving the dashboard afterwards, until stopped.")
@click.option("--send", metavar="kafka://…", help="Only send the shop's orders to this topic, as they happen.")
def demo(raw: RawSettings, seconds: float | None, stay: bool, send: str | None) -> None:
    """Stream a generated, drifting shop through the whole service."""
    if send:
        send_live_orders(send, build(KafkaSettings, raw), inf if seconds is None else seconds)
        return
    with tempfile.TemporaryDirectory(prefix="streamfim-") as folder:
        _run_in_folder(Path(folder), raw, _DEFAULT_SECONDS if seconds is None else seconds, stay)


def _run_in_folder(folder: Path, raw: RawSettings, seconds: float, stay: bool) -> None:
    """Run a worker on a thread while the story plays. Returns once the worker has stopped, and raises its failure."""
    from streamfim.worker.lifecycle import Worker

    log_only_worker_warnings()
    orders_file = folder / _ORDERS_FILE_NAME
    orders_file.touch()
    raw = {"store": str(folder / "demo.db"), **raw, **_WORKER_SETTINGS, "source": str(orders_file)}
    worker = Worker(raw)
    _clear_earlier_demo(worker.context.stream)
    on_stop_signal(worker.stop)
    with ThreadPoolExecutor(1) as pool:
        worker_run = pool.submit(worker.run)
        try:
            with open_client(raw) as client:
                Story(worker, worker_run, client, orders_file).play(seconds)
            if stay:
                say(f"The dashboard stays at {worker.url}. Ctrl-C ends it.")
                worker_run.result()
        except StoryInterrupted:
            pass
        finally:
            worker.stop()
        worker_run.result()


def _clear_earlier_demo(stream: "Stream") -> None:
    """Delete what an earlier demo left in the stream. Raises InputError if the stream has any other source."""
    manifest = stream.manifest()
    if not manifest:
        return
    if any(Path(origin.label).name != _ORDERS_FILE_NAME for origin in manifest.partitions.values()):
        raise InputError(f"the stream {stream.name!r} holds real events; give the demo its own --stream")
    stream.reset()
