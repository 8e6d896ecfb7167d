"""The commands for whoever looks after a stream: `plugins`, `retire`, `forget` and `reset`."""

import sys
from contextlib import closing

import click

from streamfim.cli.options import command
from streamfim.cli.output import say, write_listing
from streamfim.config.options import RawSettings, build
from streamfim.config.settings import PluginSettings, StoreSettings
from streamfim.core.errors import InputError
from streamfim.core.text import counted, to_names
from streamfim.results.listing import Listing
from streamfim.results.row_types import PluginSummary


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
@click.argument("retired", metavar="SOURCE")
def retire(raw: RawSettings, retired: str) -> None:
    """Stop expecting a reader for a topic, file or folder. Its stored events stay."""
    from streamfim.store import open_store
    from streamfim.store.stream import Stream
    from streamfim.worker.retirement import retire_source

    settings = build(StoreSettings, raw)
    with closing(open_store(settings.store)) as store:
        source = retire_source(Stream(store, settings.stream), retired)
    say(f"Retired {source}. Its events stay until the window has passed them.")


@command(StoreSettings)
@click.option("--customer", "customers", metavar="ID", multiple=True, help="A customer. May be repeated.")
@click.option("--id", "ids", metavar="ID", multiple=True, help="An order, in every segment. May be repeated.")
def forget(raw: RawSettings, customers: tuple[str, ...], ids: tuple[str, ...]) -> None:
    """Take a customer's or an order's events out of the store, and keep them out."""
    if not customers and not ids:
        raise InputError("give --customer ID or --id ID")
    from streamfim.ingest import forgetting
    from streamfim.store import open_store
    from streamfim.store.stream import Stream

    settings = build(StoreSettings, raw)
    with closing(open_store(settings.store)) as store:
        events = forgetting.forget(Stream(store, settings.stream), to_names(customers), to_names(ids))
    say(f"Removed {counted(events, 'stored event')}. Any that are read from now on are skipped.")
    if events:
        say("The rules and partners follow at the miner's next refresh.")
    elif customers:
        say("Events that were stored without their customer can be found only by --id.")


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
