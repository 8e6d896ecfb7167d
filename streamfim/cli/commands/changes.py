"""The `changes` command: how the rules of a recent period differ from those of the period before."""

import click

from streamfim.cli.options import command, existing_files, refuse_flags_that_need_a_file
from streamfim.cli.output import say, write_listing
from streamfim.cli.published import incomplete_notes, open_client, query_keywords
from streamfim.config.fields import Fields
from streamfim.config.options import RawSettings
from streamfim.config.settings import (
    CHANGES_DEFAULTS,
    BasketSettings,
    Constraints,
    MiningSettings,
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
    defaults=CHANGES_DEFAULTS,
)
@click.argument("files", metavar="[FILE...]", nargs=-1, callback=existing_files)
@click.option("--against", metavar="NAME", help="Compare --segment with this segment, in the longest window.")
def changes(raw: RawSettings, files: tuple[str, ...], against: str | None) -> None:
    """List the rules that are new, stronger, weaker or gone.

    The shortest window is compared with the part of the longest window that lies before it. With FILE, both are
    mined from the file; without it, the worker's published comparison is read. The settings under Windows, Mining,
    Baskets and Input apply only to a file.
    """
    if files:
        from streamfim.cli import offline

        write_listing(offline.changes_of(files, raw, against), raw)
    else:
        write_listing(_published_changes(raw, against), raw)


def _published_changes(raw: RawSettings, against: str | None) -> Listing:
    """Read the changes from the store, and say what they compare."""
    refuse_flags_that_need_a_file(WindowSettings, MiningSettings, BasketSettings, Fields)
    with open_client(raw) as client:
        listing = client.changes(against=against, **query_keywords(raw))
    recent = listing.meta["compared"]["recent"]
    before = listing.meta["compared"]["before"]
    if against:
        say(f"{counted(recent['baskets'], 'basket')} of {raw['segment']}, against {before['baskets']:,} of {against}.")
    else:
        say(f"{counted(recent['baskets'], 'basket')} since {recent['start']}, against {before['baskets']:,} before.")
    say(*incomplete_notes(listing.meta))
    return listing
