"""What the commands that read a store share: opening a client, asking it for rows, and describing its snapshot."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from streamfim.cli.output import settings_as_flags
from streamfim.cli.settings import OPTIONS
from streamfim.config.options import RawSettings, build, options_of
from streamfim.config.settings import Constraints, StoreSettings
from streamfim.core.text import counted
from streamfim.core.times import format_duration

if TYPE_CHECKING:
    from streamfim.query.client import Client

WINDOW_HELP = {"window": "The window to read. Default: the longest."}
# The settings that filter, order and limit rows that have already been mined.
ROW_SELECTION = ("sort", "limit", *(option.name for option in options_of(Constraints)))


def open_client(raw: RawSettings) -> "Client":
    """Open a client of the stream that `--store` and `--stream` name. Use it in a `with` block, which closes it."""
    from streamfim.query.client import Client

    settings = build(StoreSettings, raw)
    return Client(settings.store, settings.stream)


def chosen_window(raw: RawSettings) -> str | None:
    """The window to read, or None if none was given.

    A settings file that is shared with the worker may list several, and then the longest is read.
    """
    if not raw.get("window"):
        return None
    sizes = OPTIONS["window"].value(raw["window"])
    return format_duration(max(sizes))


def query_keywords(raw: RawSettings) -> RawSettings:
    """The segment and the row selection that were given, as keywords for a client's listings."""
    return {name: raw[name] for name in ("segment", *ROW_SELECTION) if name in raw}


def describe_snapshot(meta: Mapping[str, Any], with_incomplete: bool = True) -> list[str]:
    """Say in a few lines what a snapshot covers and how it was mined. `with_incomplete` adds `incomplete_notes`."""
    coverage = counted(meta["baskets"], "basket")
    if meta["segment"]:
        coverage += f" of {meta['segment']}"
    if meta["start"]:
        coverage += f" from {meta['start']}"
    if meta["end"]:
        coverage += f" up to {meta['end']}"
    lines = [
        f"Window {meta['window']}: {coverage}, published {meta['published']}.",
        f"Settings: {settings_as_flags(meta['settings'], meta['min_count'])}",
    ]
    if meta["raised_from"]:
        lines.append(
            f"The threshold was raised from {meta['raised_from']} to {meta['min_count']} to stay within the budget."
        )
    if with_incomplete:
        lines += incomplete_notes(meta)
    return [*lines, *meta["notes"]["baskets"]]


def incomplete_notes(meta: Mapping[str, Any]) -> list[str]:
    """One line for each reason why a snapshot's window may lack baskets."""
    return [f"Incomplete: {reason}" for reason in meta["incomplete"]]
