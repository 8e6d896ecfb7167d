"""The worker, and the command that feeds its topic."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain, groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import click
import msgspec

from streamfim.cli.options import command, existing_files
from streamfim.cli.output import progress_bar, say
from streamfim.cli.settings import Raw
from streamfim.config.fields import Fields
from streamfim.config.options import build
from streamfim.config.settings import (
    SERVICE_DEFAULTS,
    BasketSettings,
    Constraints,
    HttpSettings,
    KafkaSettings,
    MiningSettings,
    PluginSettings,
    ServiceSettings,
    StoreSettings,
    WindowSettings,
)
from streamfim.core.text import counted
from streamfim.core.times import format_instant

if TYPE_CHECKING:
    from streamfim.core.events import Events
    from streamfim.runtime.context import Context


def on_stop_signal(stop: Callable[[], None]) -> None:
    """The first signal stops gracefully. The second exits at once, which loses nothing either."""

    def first(*_: object) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: os._exit(1))
        threading.Thread(target=stop).start()  # the interrupted code may hold the lock that `stop` takes

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, first)


@command(
    ServiceSettings,
    StoreSettings,
    WindowSettings,
    MiningSettings,
    Constraints,
    BasketSettings,
    Fields,
    HttpSettings,
    KafkaSettings,
    PluginSettings,
    defaults=SERVICE_DEFAULTS,
)
def run(raw: Raw) -> None:
    """Run the service: read a source, and publish its rules."""
    on_stop_signal(lambda: os._exit(0))  # nothing has been written yet
    from streamfim.worker.lifecycle import Worker

    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    for handler in logging.getLogger().handlers:
        handler.setFormatter(formatter)
    worker = Worker(raw)
    on_stop_signal(worker.stop)
    progress = threading.Thread(target=_show_progress, args=[worker.context])
    progress.start()
    try:
        worker.run()
    finally:
        worker.stop()
        progress.join()


def _show_progress(context: "Context") -> None:
    while sys.stderr.isatty() and not context.stopping.wait(0.2):
        for name in context.progress.copy():
            with progress_bar(name) as show_share:
                while name in context.progress and not context.stopping.wait(0.1):
                    show_share(context.progress.get(name, 1))


@command(Fields, KafkaSettings, PluginSettings)
@click.argument("files", metavar="FILE...", nargs=-1, required=True, callback=existing_files)
@click.argument("address", metavar="kafka://HOST:PORT/TOPIC")
def send(raw: Raw, files: tuple[str, ...], address: str) -> None:
    """Replay files to a Kafka topic as plain events, keyed by id."""
    from streamfim.cli.inputs import read_batches
    from streamfim.kafka.topic import KafkaWriter, Topic
    from streamfim.plugins.registry import load_registry

    topic = Topic.parse(address, dict(build(KafkaSettings, raw).kafka_option))
    fields = build(Fields, raw)
    decoder = load_registry(build(PluginSettings, raw).plugin).decoders[fields.decoder]
    sent = 0
    with closing(KafkaWriter(topic)) as writer:
        for batch in read_batches(files, fields, decoder.build):
            for event in _plain_events(batch.events):
                writer.send(event["id"].encode() if "id" in event else None, msgspec.json.encode(event))
                sent += 1
        writer.flush()
    say(f"Sent {counted(sent, 'event')} to {topic}.")


def _plain_events(events: "Events") -> Iterator[dict[str, Any]]:
    """Neighbouring lines of one order and time become one event, which gives the same baskets."""
    import numpy as np

    keys = zip(events.ids, events.segments, events.times.tolist(), events.cancels.tolist(), strict=True)
    lines = zip(keys, events.rows.lists(np.array(events.names, object)), strict=True)
    for (basket_id, segment, moment, cancel), group in groupby(lines, itemgetter(0)):
        baskets = [items for _, items in group]
        for items in [list(chain.from_iterable(baskets))] if basket_id else baskets:
            event = {"id": basket_id, "time": format_instant(moment), "items": list(dict.fromkeys(items))}
            yield {name: value for name, value in (event | {"segment": segment, "cancel": cancel}).items() if value}
