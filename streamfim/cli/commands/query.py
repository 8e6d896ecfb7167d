"""The commands that read what a worker has published."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from streamfim.cli.options import command, existing_files, refuse_without_file
from streamfim.cli.output import say, spelt_settings, write
from streamfim.cli.settings import OPTIONS, Raw
from streamfim.config.fields import Fields
from streamfim.config.options import build, options_of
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
from streamfim.core.text import counted, to_names
from streamfim.core.times import format_duration
from streamfim.results.listing import Listing, labelled

if TYPE_CHECKING:
    from streamfim.query.client import Client

READER_HELPS = {"window": "The window to read. Default: the longest."}
_LISTING = ("segment", "sort", "limit", "output")


@contextmanager
def client_of(raw: Raw) -> Iterator["Client"]:
    from streamfim.query.client import Client

    place = build(StoreSettings, raw)
    with Client(place.store, place.stream) as client:
        yield client


def window_of(raw: Raw) -> str | None:
    """A settings file shared with the worker may list several."""
    return format_duration(max(OPTIONS["window"].value(raw["window"]))) if raw.get("window") else None


def _choice(raw: Raw) -> Raw:
    names = ("segment", "sort", "limit", *(option.name for option in options_of(Constraints)))
    return {name: raw[name] for name in names if name in raw}


def _write_published(listing: Listing, raw: Raw) -> None:
    say(*described(listing.meta))
    # These may name flags that only the worker has.
    workers = listing.meta["notes"][f"{listing.noun}s"]
    listing.notes = [f"From the worker: {note}" if note in workers else note for note in listing.notes]
    write(listing, raw)


def described(meta: Mapping[str, Any]) -> list[str]:
    period = "".join(f" {word} {meta[bound]}" for word, bound in (("from", "start"), ("up to", "end")) if meta[bound])
    baskets = counted(meta["baskets"], "basket") + (f" of {meta['segment']}" if meta["segment"] else "")
    raised = f"The threshold was raised from {meta['raised_from']} to {meta['min_count']} to stay within the budget."
    return [
        f"Window {meta['window']}: {baskets}{period}, published {meta['published']}.",
        f"Settings: {spelt_settings(meta['settings'], meta['min_count'])}",
        *([raised] if meta["raised_from"] else ()),
        *(f"Incomplete: {reason}" for reason in meta["incomplete"]),
        *meta["notes"]["baskets"],
    ]


@command(StoreSettings, "window", *_LISTING, Constraints, helps=READER_HELPS)
def rules(raw: Raw) -> None:
    """Read the current rules."""
    with client_of(raw) as client:
        _write_published(client.rules(window=window_of(raw), **_choice(raw)), raw)


@command(
    StoreSettings, "window", "find", *_LISTING, "item", helps=READER_HELPS | {"find": "frequent, closed or maximal."}
)
def itemsets(raw: Raw) -> None:
    """Read the current itemsets."""
    with client_of(raw) as client:
        _write_published(client.itemsets(raw.get("find"), window=window_of(raw), **_choice(raw)), raw)


@command(
    StoreSettings,
    *_LISTING,
    Constraints,
    WindowSettings,
    MiningSettings,
    BasketSettings,
    Fields,
    PluginSettings,
    defaults=SERVICE_DEFAULTS | {"window": "7d,30d"},
)
@click.argument("files", metavar="[FILE...]", nargs=-1, callback=existing_files)
def changes(raw: Raw, files: tuple[str, ...]) -> None:
    """List the rules that are new, stronger, weaker or gone.

    The shortest window is compared with the part of the longest before it: as the worker published it, or in
    FILE. The settings of time, mining, baskets and fields apply only to a file.
    """
    if files:
        from streamfim.analysis.config import MiningConfig
        from streamfim.cli import offline

        config = MiningConfig(
            {name: value for name, value in raw.items() if name not in _choice(raw) or name == "segment"}
        )
        table = offline.changes_of(files, config)
        reading = build(OutputSettings, raw)
        write(table.where(build(Constraints, raw)).sorted_by(reading.sort).listing()[: reading.limit], raw)
        return
    refuse_without_file(WindowSettings, MiningSettings, BasketSettings, Fields)
    with client_of(raw) as client:
        listing = client.changes(**_choice(raw))
    recent = listing.meta["compared"]["recent"]
    before = listing.meta["compared"]["before"]
    say(f"{counted(recent['baskets'], 'basket')} since {recent['start']}, against {before['baskets']:,} before.")
    say(*(f"Incomplete: {reason}" for reason in listing.meta["incomplete"]))
    write(listing, raw)


@command(StoreSettings, "window", "segment", "limit", "output", defaults={"limit": "10"}, helps=READER_HELPS)
@click.argument("items", metavar="ITEM...", nargs=-1, required=True)
@click.option("--exclude", metavar="ITEM", multiple=True, help="Never recommend this item.")
def recommend(raw: Raw, items: tuple[str, ...], exclude: tuple[str, ...]) -> None:
    """Say what goes with an item or a cart."""
    import msgspec

    reading = build(OutputSettings, raw)
    window = window_of(raw)
    with client_of(raw) as client:
        found = client.recommend(items, reading.limit or 0, exclude, window, reading.segment)
        notes = list(_doubts_about_cart(client, to_names(items), window, reading.segment))
        names = client.names()
        rows = msgspec.to_builtins(found)
    for row in (row for row in rows if "because" in row):
        row["because_names"] = [names.get(item, item) for item in row["because"]]
    fields = ["item", "name", "score", "because", "because_names"] if names else ["item", "score", "because"]
    write(Listing.of_records("recommendation", fields, rows, notes=notes), raw)


def _doubts_about_cart(client: "Client", cart: list[str], window: str | None, segment: str | None) -> Iterator[str]:
    """The client answers whatever it is asked, as a shop needs. At a keyboard, a slip should show."""
    if segment and segment not in {one.segment for one in client.segments(window)}:
        yield f"There is no segment {segment!r}, so this is for all segments together."
    for item in cart:
        if not any(one.because for one in client.recommend([item], 1, (), window, segment)):
            likeliest = next(iter(client.items(item, 1, window)), None)
            if likeliest and likeliest.item == item:
                yield f"{item!r} has no partners: it is in {counted(likeliest.count, 'basket')}."
            else:
                hint = f"; did you mean {labelled(likeliest.item, likeliest.name)}?" if likeliest else "."
                yield f"No basket holds {item!r}{hint}"


@command(StoreSettings, "window", "limit", "output", helps=READER_HELPS)
def segments(raw: Raw) -> None:
    """List the segments that have rules of their own."""
    with client_of(raw) as client:
        write(client.segments(window_of(raw))[: build(OutputSettings, raw).limit], raw)


@command(StoreSettings, "limit", "output")
def rejected(raw: Raw) -> None:
    """List the last rejected events, by position and reason."""
    with client_of(raw) as client:
        write(client.rejected()[: build(OutputSettings, raw).limit], raw)
