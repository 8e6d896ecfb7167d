"""The `recommend` command: the published recommendations for a cart, with notes on what may be a typing error."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import click
import msgspec

from streamfim.cli.options import command
from streamfim.cli.output import write_listing
from streamfim.cli.published import WINDOW_HELP, chosen_window, open_client
from streamfim.config.options import RawSettings, build
from streamfim.config.settings import OutputSettings, StoreSettings
from streamfim.core.text import counted, to_names
from streamfim.results.listing import Listing, labelled
from streamfim.results.row_types import NamedRecommendation, Recommendation

if TYPE_CHECKING:
    from streamfim.query.client import Client


@command(StoreSettings, "window", "segment", "limit", "output", defaults={"limit": "10"}, help_texts=WINDOW_HELP)
@click.argument("items", metavar="ITEM...", nargs=-1, required=True)
@click.option("--exclude", metavar="ITEM", multiple=True, help="Never recommend this item.")
def recommend(raw: RawSettings, items: tuple[str, ...], exclude: tuple[str, ...]) -> None:
    """Say what goes with an item or a cart."""
    output = build(OutputSettings, raw)
    window = chosen_window(raw)
    with open_client(raw) as client:
        recommendations = client.recommend(items, output.limit or 0, exclude, window, output.segment)
        notes = list(_notes_on_cart(client, to_names(items), window, output.segment))
        catalogue_names = client.names()
    write_listing(_as_listing(recommendations, catalogue_names, notes), raw)


def _as_listing(
    recommendations: Sequence[Recommendation], catalogue_names: Mapping[str, str], notes: Sequence[str]
) -> Listing:
    """Make rows of the recommendations, with columns for the catalogue's names if there are any."""
    rows = msgspec.to_builtins(recommendations)
    for row in rows:
        if "because" in row:
            row["because_names"] = [catalogue_names.get(item, item) for item in row["because"]]
    fields = ["item", "name", "score", "because", "because_names"] if catalogue_names else ["item", "score", "because"]
    return Listing.of_records(NamedRecommendation, fields, rows, notes=notes)


def _notes_on_cart(client: "Client", cart: list[str], window: str | None, segment: str | None) -> Iterator[str]:
    """Point out an unknown segment, and each item of the cart that has no partners.

    The client answers any cart without complaint, as a shop's pages need. A person at a keyboard wants to be told.
    """
    if segment and segment not in {row.segment for row in client.segments(window)}:
        yield f"There is no segment {segment!r}, so this is for all segments together."
    for item in cart:
        best = client.recommend([item], limit=1, window=window, segment=segment)
        has_partners = any(recommendation.because for recommendation in best)
        if not has_partners:
            yield _why_no_partners(client, item, window)


def _why_no_partners(client: "Client", item: str, window: str | None) -> str:
    matches = client.items(item, limit=1, window=window)
    if not matches:
        return f"No basket holds {item!r}."
    closest = matches[0]
    if closest.item == item:
        return f"{item!r} has no partners: it is in {counted(closest.count, 'basket')}."
    return f"No basket holds {item!r}; did you mean {labelled(closest.item, closest.name)}?"
