"""The commands of a shop: `recommend`, with notes on what may be a typing error, and `unavailable`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import click
import msgspec

from streamfim.cli.options import command
from streamfim.cli.output import write_listing
from streamfim.cli.published import WINDOW_HELP, chosen_window, open_client
from streamfim.config.options import RawSettings, build
from streamfim.config.settings import OutputSettings, StoreSettings
from streamfim.core.patterns import UnmatchedPatterns
from streamfim.core.text import counted
from streamfim.results.listing import Listing, labelled
from streamfim.results.row_types import NamedRecommendation, Recommendation, UnavailableItem
from streamfim.results.shelf import Request, Shelf

if TYPE_CHECKING:
    from streamfim.query.client import Client


@command(
    StoreSettings,
    "window",
    "segment",
    "limit",
    "variety",
    "output",
    defaults={"limit": "10"},
    help_texts=WINDOW_HELP,
)
@click.argument("items", metavar="ITEM...", nargs=-1, required=True)
@click.option("--exclude", metavar="PATTERN", multiple=True, help="Leave these items out.")
@click.option(
    "--history", metavar="ITEM", multiple=True, help="What the shopper has bought before, once for each order."
)
def recommend(raw: RawSettings, items: tuple[str, ...], exclude: tuple[str, ...], history: tuple[str, ...]) -> None:
    """Say what goes with an item or a cart."""
    output = build(OutputSettings, raw)
    window = chosen_window(raw)
    request = Request.of(items, output.limit or 0, exclude, history, raw.get("variety"))
    with open_client(raw) as client:
        shelf = client.shelf(request.wanted(), window, output.segment)
        recommendations = shelf.recommend(request)
        notes = list(_notes_on_request(client, request, shelf, window, output.segment))
        catalogue_names = shelf.catalogue.labels or client.names()
    write_listing(_as_listing(recommendations, catalogue_names, notes), raw)


@command(
    StoreSettings, "segment", "output", help_texts={"segment": "That segment's own list, which adds to the shop's."}
)
@click.option("--add", metavar="ITEM", multiple=True, help="Stop recommending this item, or those that fit a pattern.")
@click.option("--remove", metavar="ITEM", multiple=True, help="Recommend it again.")
def unavailable(raw: RawSettings, add: tuple[str, ...], remove: tuple[str, ...]) -> None:
    """List or change the items that are out of stock, which no answer then holds."""
    with open_client(raw) as client:
        items = client.unavailable(raw.get("segment"), add, remove)
        names = client.names()
    rows = [{"item": item, "name": names.get(item)} for item in items]
    listing = Listing.of_records(UnavailableItem, ["item", "name"] if names else ["item"], rows)
    write_listing(listing, {**raw, "limit": len(rows)})


def _as_listing(
    recommendations: Sequence[Recommendation], catalogue_names: Mapping[str, str], notes: Sequence[str]
) -> Listing:
    """Make rows of the recommendations, with columns for the catalogue's names and the marks if there are any."""
    rows = msgspec.to_builtins(recommendations)
    for row in rows:
        if "because" in row:
            row["because_names"] = [catalogue_names.get(item, item) for item in row["because"]]
    fields = ["item", "name", "score", "because", "because_names"] if catalogue_names else ["item", "score", "because"]
    fields += [mark for mark in ("basis", "scope") if any(mark in row for row in rows)]
    return Listing.of_records(NamedRecommendation, fields, rows, notes=notes)


def _notes_on_request(
    client: "Client", request: Request, shelf: Shelf, window: str | None, segment: str | None
) -> Iterator[str]:
    """Point out an unknown segment, each item of the cart that has no partners, and a pattern that matches nothing.

    The client answers any cart without complaint, as a shop's pages need. A person at a keyboard wants to be told.
    """
    if segment and segment not in {row.segment for row in client.segments(window)}:
        yield f"There is no segment {segment!r}, so this is for all segments together."
    for item in request.cart:
        entry = shelf.entries[item]
        if entry.is_of_category:
            yield f"{item!r} has no partners of its own, so its category's stand in."
        elif not entry.lists:
            yield _why_no_partners(client, entry.items[0], window)
    if request.exclude:
        yield from UnmatchedPatterns({"--exclude": request.exclude}, shelf.catalogue).notes(list(client.item_counts()))


def _why_no_partners(client: "Client", item: str, window: str | None) -> str:
    matches = client.items(item, limit=1, window=window)
    if not matches:
        return f"No basket holds {item!r}."
    closest = matches[0]
    if closest.item == item:
        return f"{item!r} has no partners: it is in {counted(closest.count, 'basket')}."
    return f"No basket holds {item!r}; did you mean {labelled(closest.item, closest.name)}?"
