"""What is legal in the baskets or the catalogue, but probably not what the user meant."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from streamfim.core.text import counted

if TYPE_CHECKING:
    from streamfim.window.item_mapper import ItemMapper


def warnings_about(items: Sequence[str], item_mapper: "ItemMapper") -> Iterator[str]:
    spellings: dict[str, list[str]] = {}
    for item in items:
        plain = " ".join(unicodedata.normalize("NFKC", item).casefold().split()).rstrip(".")
        spellings.setdefault(plain, []).append(item)
    if alike := [sorted(same) for same in spellings.values() if len(same) > 1]:
        first, second, *_ = min(alike)
        others = f", as are the spellings of {counted(len(alike) - 1, 'more item')}" if len(alike) > 1 else ""
        yield f"{first!r} and {second!r} look alike but are counted apart{others}."
    catalogue = item_mapper.settings.catalogue
    if catalogue and items and not item_mapper.settings.level and item_mapper.labels.keys().isdisjoint(items):
        yield (
            f"{catalogue} names none of the items, such as {min(items)!r}; "
            "it needs them in its SKU column, and a column headed name."
        )
