"""The commands that list what a worker has stored: `rules`, `itemsets`, `segments` and `rejected`."""

from streamfim.cli.options import command
from streamfim.cli.output import say, write_listing
from streamfim.cli.published import WINDOW_HELP, chosen_window, describe_snapshot, open_client, query_keywords
from streamfim.config.options import RawSettings, build
from streamfim.config.settings import Constraints, OutputSettings, StoreSettings
from streamfim.results.listing import Listing


@command(StoreSettings, "window", "segment", "sort", "limit", "output", Constraints, help_texts=WINDOW_HELP)
def rules(raw: RawSettings) -> None:
    """Read the current rules."""
    with open_client(raw) as client:
        listing = client.rules(window=chosen_window(raw), **query_keywords(raw))
        _write_with_description(listing, raw)


@command(
    StoreSettings,
    "window",
    "find",
    "segment",
    "sort",
    "limit",
    "output",
    "item",
    help_texts=WINDOW_HELP | {"find": "frequent, closed or maximal."},
)
def itemsets(raw: RawSettings) -> None:
    """Read the current itemsets."""
    with open_client(raw) as client:
        listing = client.itemsets(raw.get("find"), window=chosen_window(raw), **query_keywords(raw))
        _write_with_description(listing, raw)


def _write_with_description(listing: Listing, raw: RawSettings) -> None:
    """Describe the snapshot that the rows come from, and then write them."""
    say(*describe_snapshot(listing.meta))
    # The worker's notes are marked as such, because they may name flags that this command does not have.
    worker_notes = listing.meta["notes"][f"{listing.noun}s"]
    listing.notes = [f"From the worker: {note}" if note in worker_notes else note for note in listing.notes]
    write_listing(listing, raw)


@command(StoreSettings, "window", "limit", "output", help_texts=WINDOW_HELP)
def segments(raw: RawSettings) -> None:
    """List the segments that have rules of their own."""
    limit = build(OutputSettings, raw).limit
    with open_client(raw) as client:
        listing = client.segments(chosen_window(raw))
        write_listing(listing[:limit], raw)


@command(StoreSettings, "limit", "output")
def rejected(raw: RawSettings) -> None:
    """List the last rejected events, by position and reason."""
    limit = build(OutputSettings, raw).limit
    with open_client(raw) as client:
        listing = client.rejected()
        write_listing(listing[:limit], raw)
