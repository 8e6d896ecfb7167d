"""The `inspect` command: how a file or a topic would be read, with nothing stored."""

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import click

from streamfim.cli.options import command
from streamfim.cli.output import say
from streamfim.config.fields import Fields
from streamfim.config.options import RawSettings, build
from streamfim.config.settings import KafkaSettings, PluginSettings, SchemaSettings
from streamfim.core.errors import InputError
from streamfim.core.text import counted, printable

if TYPE_CHECKING:
    from streamfim.core.events import Batch
    from streamfim.plugins.registry import Registry

_SHOWN_BASKETS = 5
_SHOWN_ITEMS = 12
_GROUP = "streamfim-inspect"  # which is never joined
_SESSION_MS = 10_000


@command(Fields, KafkaSettings, SchemaSettings, PluginSettings)
@click.argument("source", metavar="FILE|kafka://HOST:PORT/TOPIC")
def inspect(raw: RawSettings, source: str) -> None:
    """Show how a file or a topic would be read: the flags, the first baskets, and what is left out."""
    from streamfim.analysis.config import MiningConfig
    from streamfim.analysis.shards.windows import local_windows
    from streamfim.core.events import RowTally
    from streamfim.core.times import now_ms
    from streamfim.events.ids.review import IdGuard

    config = MiningConfig({**raw, "min_customers": 1})
    is_topic = "://" in source
    batches = _topic_batches(source, raw, config.registry) if is_topic else _file_batches(source, raw, config.registry)
    windows = local_windows(config.shard_settings())
    guard = IdGuard(config.fields.trust_ids)
    tally = RowTally()
    first_baskets = _FirstBaskets()
    cancels = 0
    for batch in batches:
        first_baskets.add(batch)
        timed = batch.with_times(now_ms())
        tally.add(timed)
        cancels += int(timed.events.cancels.sum())
        windows.add(guard.admit(timed), config.present_for_file(now_ms()))
    windows.slide(config.present_for_file(now_ms()))

    baskets = windows.baskets(config.windows.sizes[0])
    items = int((baskets.item_counts > 0).sum())
    summary = f"{counted(len(baskets), 'basket')} of {counted(items, 'item')}"
    if len(baskets):
        summary += f", with {baskets.item_counts.sum() / len(baskets):.1f} in a basket"
    first_baskets.show()
    notes = [f"{counted(cancels, 'row')} cancel an order."] if cancels else []
    notes += [*tally.notes(), *guard.notes()] or ["No row is left out."]
    _write(f"{summary}.", *notes, *(warning.text for warning in windows.warnings()))
    tally.refuse_if_nothing_read()
    config.check_ids(windows.longest)


def _write(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", flush=True)


class _FirstBaskets:
    """The first orders, as their events add up. Versions and cancels are not applied."""

    def __init__(self) -> None:
        self._headings: dict[object, list[str]] = {}
        self._items: dict[object, dict[str, None]] = {}

    def add(self, batch: "Batch") -> None:
        from streamfim.cli.plain_events import to_plain_events

        for event in to_plain_events(batch.events) if len(self._items) < _SHOWN_BASKETS else ():
            key = (event.id, event.segment) if event.id else object()
            if event.items and (key in self._items or len(self._items) < _SHOWN_BASKETS):
                self._headings.setdefault(
                    key, [text or "" for text in (event.id, event.time, event.segment, event.customer)]
                )
                self._items.setdefault(key, {}).update(dict.fromkeys(event.items))

    def show(self) -> None:
        from streamfim.cli.tables import print_table
        from streamfim.results.listing import show

        rows = []
        for key, items in self._items.items():
            more = f" and {len(items) - _SHOWN_ITEMS:,} more" if len(items) > _SHOWN_ITEMS else ""
            rows.append([*map(printable, self._headings[key]), show(list(items)[:_SHOWN_ITEMS]) + more])
        columns = [
            column
            for column in zip(["id", "time", "segment", "customer", "items"], *rows, strict=True)
            if any(column[1:])
        ]
        if columns:
            headings, *cells = zip(*columns, strict=True)
            print_table(headings, cells, [True] * len(headings))


def _file_batches(file: str, raw: RawSettings, registry: "Registry") -> Iterator["Batch"]:
    import sys
    from pathlib import Path

    from streamfim.events.files import open_input

    with open_input(sys.stdin.buffer if file == "-" else Path(file), *registry.for_files(build(Fields, raw))) as opened:
        _write(opened.description)
        yield from opened.batches()
        if opened.advice:
            say(f"The flags lead to no items; {opened.advice}.")


def _topic_batches(address: str, raw: RawSettings, registry: "Registry") -> Iterator["Batch"]:
    """The oldest records of each partition. A topic's flags are never inferred, so those that fit are only named."""
    from streamfim.events.files.json_layout import json_layout, sample_of
    from streamfim.events.tables.roles import as_command_line
    from streamfim.ingest.schemas.decoding import topic_decoder
    from streamfim.kafka.consumer import TopicConsumer
    from streamfim.kafka.topic import Topic

    fields = build(Fields, raw)
    topic = Topic.parse(address, build(KafkaSettings, raw).options())
    decode = topic_decoder(fields, build(SchemaSettings, raw), registry.decoders)
    with topic.client.translating_errors(), closing(TopicConsumer(topic, _GROUP, _SESSION_MS)) as consumer:
        metadata = consumer.describe()
        if metadata is None:
            raise InputError(f"there is no topic {topic}")
        fetched = [consumer.oldest_records(number)[1] for number in metadata.partitions]
    records = sum(len(part.offsets) for part in fetched)
    _write(f"{topic}: the oldest {counted(records, 'record')} of {counted(len(fetched), 'partition')}.")
    if fields.decoder == "json":
        layout = json_layout(sample_of(payload for part in fetched for payload in part.payloads), fields)
        if layout.flags or layout.advice:
            _write(f"They seem to need more flags; {layout.advice or 'give ' + as_command_line(layout.flags)}.")
    yield from (decode(part) for part in fetched if len(part.offsets))
