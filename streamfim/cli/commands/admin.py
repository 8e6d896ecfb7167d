"""The commands for whoever looks after a stream: `status`, `plugins` and `reset`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click
import msgspec

from streamfim.cli.options import command
from streamfim.cli.output import say, write_listing
from streamfim.cli.published import describe_snapshot, open_client
from streamfim.config.options import RawSettings, build
from streamfim.config.settings import OutputSettings, PluginSettings, StoreSettings
from streamfim.core.errors import InputError
from streamfim.core.text import counted, printable
from streamfim.results.exports import json_text
from streamfim.results.listing import Listing, show
from streamfim.results.row import Row
from streamfim.results.row_types import PluginSummary

if TYPE_CHECKING:
    from streamfim.query.status import StreamStatus

_PARTITION_FIELDS = ["partition", "position", "lag", "accepted", "skipped", "rejected"]
_MOST_PARTITIONS = 250  # in the table; a folder of files can bring thousands


@command(StoreSettings, "output", help_texts={"output": "table, or jsonl for one JSON object."})
def status(raw: RawSettings) -> None:
    """Show a stream's workers, partitions, snapshot and warnings."""
    with open_client(raw) as client:
        stream_status = client.status()
    output_format = build(OutputSettings, raw).output
    if output_format == "table":
        _print_status(stream_status)
    elif output_format == "jsonl":
        print(json_text(msgspec.json.encode(stream_status)))
    else:
        raise InputError("--output: status is a table, or jsonl")


def _print_status(stream_status: "StreamStatus") -> None:
    """Print a summary of the stream, and then a table of its partitions."""
    from streamfim.cli.tables import print_listing, print_table

    rows = [[title, printable(text)] for title, text in _summary_rows(stream_status)]
    print_table(["", ""], rows, is_text=[True, True])
    print()
    partitions = stream_status["partitions"]
    left_out = len(partitions) - _MOST_PARTITIONS
    if left_out > 0:
        newest_first = partitions[::-1]
        by_urgency = sorted(newest_first, key=lambda partition: not (partition["lag"] or partition["rejected"]))
        partitions = by_urgency[:_MOST_PARTITIONS]
    print_listing(Listing.of_records(Row, _PARTITION_FIELDS, partitions))
    if left_out > 0:
        say(f"{counted(left_out, 'more partition')} left out; --output jsonl lists all.")


def _summary_rows(stream_status: "StreamStatus") -> Iterator[tuple[str, str]]:
    """The title and the text of each line of the summary."""
    yield "Stream", f"{stream_status['stream']} in {stream_status['store']}"
    yield "Events", ", ".join(f"{count:,} {outcome}" for outcome, count in stream_status["events"].items())
    yield "Lag", show(stream_status["lag"])
    yield "Keeps", stream_status["retention"] or "everything, until a miner has run"
    yield "Checked", stream_status["checked"] or "never"

    for worker in stream_status["workers"]:
        yield "Worker", f"{worker['worker']} on {worker['host']}: {', '.join(worker['roles'])}"
    if not stream_status["workers"]:
        yield "Worker", "none is running"

    if meta := stream_status["snapshot"]:
        yield "Snapshot", f"{counted(meta['rules'], 'rule')}, {counted(meta['itemsets'], 'itemset')}"
        for line in describe_snapshot(meta, with_incomplete=False):  # those reasons are among the warnings
            yield "", line
    else:
        yield "Snapshot", "none"

    for warning in stream_status["warnings"]:
        yield "Warning", warning


@command(PluginSettings, "output")
def plugins(raw: RawSettings) -> None:
    """List the algorithms, measures, decoders and publishers."""
    from streamfim.plugins.registry import load_registry

    registry = load_registry(build(PluginSettings, raw).plugin)
    rows = [
        PluginSummary(kind=offers.noun, plugin=name, summary=plugin.summary, origin=offers.origins[name])
        for offers in registry.all_offers
        for name, plugin in offers.objects.items()
    ]
    listing = Listing.of_rows(PluginSummary, rows)
    write_listing(listing, {**raw, "limit": len(rows)})  # without a limit, a table shows only its first rows


@command(StoreSettings)
@click.option("--yes", is_flag=True, help="Do not ask.")
def reset(raw: RawSettings, yes: bool) -> None:
    """Delete a stream's events and snapshots. Running workers start again from their sources."""
    from streamfim.store import open_store
    from streamfim.store.stream import Stream

    settings = build(StoreSettings, raw)
    store = open_store(settings.store)
    stream = Stream(store, settings.stream)
    description = f"the stream {stream.name!r} in {store.address}"
    exists = store.get_all(stream.keys.manifest) or store.get_all(stream.keys.views)
    if not exists:
        say(f"There is nothing to delete: {description} does not exist.")
        return
    if not yes:
        _confirm_deletion(description)
    stream.reset()
    store.close()
    say(f"Deleted {description}.")


def _confirm_deletion(description: str) -> None:
    """Ask the user, and raise InputError unless the answer on standard input is yes."""
    say(f"This deletes {description}. Events that its sources no longer have cannot be read again.")
    print("Delete it? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline().strip().lower()
    if answer not in ("y", "yes"):
        raise InputError("nothing was deleted; answer y, or give --yes")
