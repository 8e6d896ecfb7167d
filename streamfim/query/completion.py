"""Finding items by a part of their name, as someone types it."""

from collections.abc import Mapping

from streamfim.core.text import to_name
from streamfim.results.listing import Record


class ItemIndex:
    def __init__(self, counts: Mapping[str, int], labels: Mapping[str, str]) -> None:
        self._counts = counts
        self._labels = labels
        ranked = sorted(counts, key=lambda item: (-counts[item], item))
        # Each spelling has a line of its own, so that "\n" marks where one begins and ends.
        self._texts = {item: f"\n{item}\n{labels.get(item, item)}\n".casefold() for item in ranked}

    def find(self, typed: str) -> list[str]:
        """The items that hold every word: an equal name, then names that begin so, then others, best sellers first."""
        typed = to_name(typed).casefold()
        found = list(self._texts)
        for word in typed.split():
            found = [item for item in found if word in self._texts[item]]
        equal = f"\n{typed}\n"
        begun = f"\n{typed}"
        return sorted(found, key=lambda item: (equal not in self._texts[item], begun not in self._texts[item]))

    def record(self, item: str) -> Record:
        return {"item": item, "name": self._labels.get(item), "count": self._counts[item]}
