"""The `send` command, which replays files to a Kafka topic."""

import secrets
from contextlib import closing

import click
import msgspec

from streamfim.cli.options import command, existing_files
from streamfim.cli.output import say
from streamfim.config.fields import Fields
from streamfim.config.options import RawSettings, build
from streamfim.config.settings import KafkaSettings, PluginSettings
from streamfim.core.text import counted


@command(Fields, KafkaSettings, PluginSettings)
@click.argument("files", metavar="FILE...", nargs=-1, required=True, callback=existing_files)
@click.argument("address", metavar="kafka://HOST:PORT/TOPIC")
def send(raw: RawSettings, files: tuple[str, ...], address: str) -> None:
    """Replay files to a Kafka topic as plain events, keyed by id."""
    from streamfim.cli.inputs import read_batches
    from streamfim.cli.plain_events import flags_to_read, to_plain_events
    from streamfim.kafka.topic import KafkaWriter, Topic, partition_of
    from streamfim.plugins.registry import load_registry

    topic = Topic.parse(address, build(KafkaSettings, raw).options())
    registry = load_registry(build(PluginSettings, raw).plugin)
    fields, decoder = registry.for_files(build(Fields, raw))
    sent = 0
    reader_flags: set[str] = set()
    with closing(KafkaWriter(topic)) as writer:
        partitions = writer.partitions()
        needs_own_keys = topic.may_be_compacted()
        for batch in read_batches(files, fields, decoder):
            reader_flags.update(flags_to_read(batch.events))
            for event in to_plain_events(batch.events):
                key = event.id.encode() if event.id else None
                partition = None
                if needs_own_keys:  # compaction keeps one record of each key, and an order may have many
                    partition = partition_of(key, partitions) if key else None
                    key = f"{event.id or ''}#{secrets.token_hex(16)}".encode()
                writer.send(key, msgspec.json.encode(event), partition)
                sent += 1
        writer.flush()
    say(f"Sent {counted(sent, 'event')} to {topic}.")
    if reader_flags:
        say(f"Read the topic with {' '.join(sorted(reader_flags))}, and with no other field flags.")
    elif fields.preset:
        say("They are plain events, so read the topic without --preset.")
