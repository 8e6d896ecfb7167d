"""The commands for whoever looks after a stream."""

import sys

import click
import msgspec

from streamfim.cli.commands.query import client_of, described
from streamfim.cli.options import command
from streamfim.cli.output import say, write
from streamfim.cli.settings import Raw
from streamfim.config.options import build
from streamfim.config.settings import OutputSettings, PluginSettings, StoreSettings
from streamfim.core.errors import InputError
from streamfim.core.text import counted, printable
from streamfim.results.exports import json_text
from streamfim.results.listing import Listing, show


@command(StoreSettings, "output", helps={"output": "table, or jsonl for one JSON object."})
def status(raw: Raw) -> None:
    """Show a stream's workers, partitions, snapshot and warnings."""
    from streamfim.cli.tables import print_listing, print_table

    with client_of(raw) as client:
        facts = client.status()
    if (output := build(OutputSettings, raw).output) != "table":
        if output != "jsonl":
            raise InputError("--output: status is a table, or jsonl")
        print(json_text(msgspec.json.encode(facts)))
        return
    meta = facts["snapshot"]
    workers = facts["workers"]
    rows = [
        ("Stream", f"{facts['stream']} in {facts['store']}"),
        ("Events", ", ".join(f"{count:,} {outcome}" for outcome, count in facts["events"].items())),
        ("Lag", show(facts["lag"])),
        ("Keeps", facts["retention"] or "everything, until a miner has run"),
        ("Checked", facts["checked"] or "never"),
        *(("Worker", f"{one['worker']} on {one['host']}: {', '.join(one['roles'])}") for one in workers),
        *([] if workers else [("Worker", "none is running")]),
        ("Snapshot", f"{counted(meta['rules'], 'rule')}, {counted(meta['itemsets'], 'itemset')}" if meta else "none"),
        *(("", line) for line in (described(meta | {"incomplete": []}) if meta else ())),
        *(("Warning", warning) for warning in facts["warnings"]),
    ]
    print_table(["", ""], [[title, printable(text)] for title, text in rows], [True, True])
    print()
    fields = ["partition", "position", "lag", "accepted", "skipped", "rejected"]
    print_listing(Listing.of_records("partition", fields, facts["partitions"]))


@command(PluginSettings, "output")
def plugins(raw: Raw) -> None:
    """List the algorithms, measures, decoders and publishers."""
    from streamfim.plugins.registry import load_registry

    rows = [
        {"kind": shelf.noun, "plugin": name, "summary": offered.summary, "origin": shelf.origins[name]}
        for shelf in load_registry(build(PluginSettings, raw).plugin).shelves
        for name, offered in shelf.objects.items()
    ]
    write(Listing.of_records("plugin", ["kind", "plugin", "summary", "origin"], rows), raw | {"limit": len(rows)})


@command(StoreSettings)
@click.option("--yes", is_flag=True, help="Do not ask.")
def reset(raw: Raw, yes: bool) -> None:
    """Delete a stream's events and snapshots. Running workers start again from their sources."""
    from streamfim.store import open_store
    from streamfim.store.stream import Stream

    place = build(StoreSettings, raw)
    stream = Stream(open_store(place.store), place.stream)
    what = f"the stream {stream.name!r} in {stream.store.address}"
    if not stream.store.get_all(stream.keys.manifest) and not stream.store.get_all(stream.keys.views):
        say(f"There is nothing to delete: {what} does not exist.")
        return
    if not yes:
        say(f"This deletes {what}. Events that its sources no longer have cannot be read again.")
        print("Delete it? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("nothing was deleted; answer y, or give --yes")
    stream.reset()
    stream.store.close()
    say(f"Deleted {what}.")
