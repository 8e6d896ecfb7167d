"""The `changes` command: how the rules of a recent period differ from those of the period before."""

from collections.abc import Sequence

import click

from streamfim.cli.options import command, existing_files, refuse_flags_that_need_a_file
from streamfim.cli.output import say, write_listing
from streamfim.cli.published import ROW_SELECTION, incomplete_notes, open_client, query_keywords
from streamfim.config.fields import Fields
from streamfim.config.options import RawSettings, build
from streamfim.config.settings import (
    SERVICE_DEFAULTS,
    BasketSettings,
    Constraints,
    MiningSettings,
    OutputSettings,
    PluginSettings,
    StoreSettings,
    WindowSettings,
)
from streamfim.core.text import counted
from streamfim.results.listing import Listing


@command(
    StoreSettings,
    "segment",
    "sort",
    "limit",
    "output",
    Constraints,
    WindowSettings,
    MiningSettings,
    BasketSettings,
    Fields,
    PluginSettings,
    defaults=SERVICE_DEFAULTS | {"window": "7d,30d"},
)
@click.argument("files", metavar="[FILE...]", nargs=-1, callback=existing_files)
def changes(raw: RawSettings, files: tuple[str, ...]) -> None:
    """List the rules that are new, stronger, weaker or gone.

    The shortest window is compared with the part of the longest window that lies before it. With FILE, both are
    mined from the file; without it, the worker's published comparison is read. The settings under Windows, Mining,
    Baskets and Input apply only to a file.
    """
    listing = _changes_in_files(files, raw) if files else _published_changes(raw)
    write_listing(listing, raw)


def _changes_in_files(files: Sequence[str], raw: RawSettings) -> Listing:
    """Find all the changes first and select among them afterwards, as happens with published changes."""
    from streamfim.analysis.config import MiningConfig
    from streamfim.cli import offline

    config = MiningConfig({name: value for name, value in raw.items() if name not in ROW_SELECTION})
    all_changes = offline.changes_of(files, config)
    output = build(OutputSettings, raw)
    selected = all_changes.where(build(Constraints, raw)).sorted_by(output.sort)
    return selected.listing()[: output.limit]


def _published_changes(raw: RawSettings) -> Listing:
    """Read the changes from the store, and say which periods they compare."""
    refuse_flags_that_need_a_file(WindowSettings, MiningSettings, BasketSettings, Fields)
    with open_client(raw) as client:
        listing = client.changes(**query_keywords(raw))
    recent = listing.meta["compared"]["recent"]
    before = listing.meta["compared"]["before"]
    say(f"{counted(recent['baskets'], 'basket')} since {recent['start']}, against {before['baskets']:,} before.")
    say(*incomplete_notes(listing.meta))
    return listing
