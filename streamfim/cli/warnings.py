"""Warnings about what is legal in the baskets or the catalogue, but probably not what the user meant."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from streamfim.core.text import counted

if TYPE_CHECKING:
    from streamfim.window.item_mapper import ItemMapper


def warnings_about(items: Sequence[str], item_mapper: "ItemMapper") -> Iterator[str]:
    """Warn of items whose names look alike, and of a catalogue that names none of the items."""
    if look_alikes := _groups_that_look_alike(items):
        first, second, *_ = min(look_alikes)
        warning = f"{first!r} and {second!r} look alike but are counted apart"
        if len(look_alikes) > 1:
            warning += f", as are the spellings of {counted(len(look_alikes) - 1, 'more item')}"
        yield f"{warning}."

    settings = item_mapper.settings
    expects_names = settings.catalogue and not settings.level  # with --level, the items are categories and not SKUs
    if expects_names and items and item_mapper.labels.keys().isdisjoint(items):
        yield (
            f"{settings.catalogue} names none of the items, such as {min(items)!r}; "
            "it needs them in its SKU column, and a column headed name."
        )


def _groups_that_look_alike(items: Sequence[str]) -> list[list[str]]:
    """Groups of names that differ only in case, spacing, Unicode form or final dots. Each group is sorted."""
    groups: dict[str, list[str]] = {}
    for item in items:
        words = unicodedata.normalize("NFKC", item).casefold().split()
        simplified = " ".join(words).rstrip(".")
        groups.setdefault(simplified, []).append(item)
    return [sorted(group) for group in groups.values() if len(group) > 1]
