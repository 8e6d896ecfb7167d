"""The `status` command, which says whether a stream's rules are fresh, and if not, why."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click
import msgspec

from streamfim.cli.options import command
from streamfim.cli.output import say
from streamfim.cli.published import describe_snapshot, open_client
from streamfim.config.options import RawSettings, build
from streamfim.config.settings import OutputSettings, StoreSettings
from streamfim.core.errors import InputError, StreamfimError
from streamfim.core.text import counted, printable
from streamfim.results.exports import json_text
from streamfim.results.listing import Listing, show
from streamfim.results.row import Row

if TYPE_CHECKING:
    from streamfim.query.status import StreamStatus, WorkerStatus

_ENDINGS = {"finished": "finished", "signal": "was told to stop", "error": "failed", "silent": "fell silent"}
_PARTITION_FIELDS = ["partition", "position", "lag", "accepted", "skipped", "rejected"]
_MOST_PARTITIONS = 250  # in the table; a folder of files can bring thousands


@command(StoreSettings, "output", help_texts={"output": "table, or jsonl for one JSON object."})
@click.option("--check", is_flag=True, help="Exit with status 1 unless the stream is fresh.")
def status(raw: RawSettings, check: bool) -> None:
    """Say whether the rules are fresh, stale or stopped, why, and what to do."""
    with open_client(raw) as client:
        stream_status = client.status()
    output_format = build(OutputSettings, raw).output
    if output_format == "table":
        _print_status(stream_status)
    elif output_format == "jsonl":
        print(json_text(msgspec.json.encode(stream_status)))
    else:
        raise InputError("--output: status is a table, or jsonl")
    if check and stream_status["state"] != "fresh":
        raise StreamfimError(f"the stream is {stream_status['state']}")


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
    records = [one if one["lag_is_current"] else {**one, "lag": f"{one['lag']:,}?"} for one in partitions]
    print_listing(Listing.of_records(Row, _PARTITION_FIELDS, records))
    if left_out > 0:
        say(f"{counted(left_out, 'more partition')} left out; --output jsonl lists all.")


def _summary_rows(stream_status: "StreamStatus") -> Iterator[tuple[str, str]]:
    """The title and the text of each line of the summary."""
    yield "State", stream_status["state"]
    for reason in stream_status["reasons"]:
        yield "Why", f"{reason['why']} [{reason['code']}]"
        if reason["since"]:
            yield "Since", reason["since"]
        yield "To do", reason["advice"]

    yield "Stream", f"{stream_status['stream']} in {stream_status['store']}"
    yield "Events", ", ".join(f"{count:,} {outcome}" for outcome, count in stream_status["events"].items())
    if skipped := [f"{count:,} {name}" for name, count in stream_status["skipped_by"].items() if count]:
        yield "Skipped", ", ".join(skipped)
    if stream_status["too_old"]:
        yield "Too old", f"{stream_status['too_old']:,} of the accepted events came too late for every window"
    lag = show(stream_status["lag"])
    yield "Lag", lag if stream_status["lag_is_current"] else f"unknown; it was {lag} when last measured"
    yield "Keeps", stream_status["retention"] or "everything, until a miner has run"
    yield "Checked", stream_status["checked"] or "never"

    for worker in stream_status["workers"]:
        yield "Worker", _describe_worker(worker)
    if not stream_status["workers"]:
        yield "Worker", "none is running"
    for gone in stream_status["stopped_workers"]:
        ending = f"{_ENDINGS[gone['how']]} at {gone['stopped']}"
        yield "Stopped", f"{_describe_worker(gone)}; {ending}" + (f": {gone['error']}" if gone["error"] else "")

    if meta := stream_status["snapshot"]:
        yield "Snapshot", f"{counted(meta['rules'], 'rule')}, {counted(meta['itemsets'], 'itemset')}"
        for line in describe_snapshot(meta, with_incomplete=False):  # those reasons are among the warnings
            yield "", line
    else:
        yield "Snapshot", "none"

    for warning in stream_status["warnings"]:
        yield "Warning", warning


def _describe_worker(worker: "WorkerStatus") -> str:
    description = f"{worker['worker']} on {worker['host']}: {', '.join(worker['roles'])}"
    return f"{description}; source {', '.join(worker['reads'])}" if worker["reads"] else description
