"""Finding items by a part of their name, as someone types it."""

from collections.abc import Mapping

from streamfim.core.text import to_name
from streamfim.results.row_types import CountedItem


class ItemIndex:
    """The items of one snapshot, to be searched by their own names and the catalogue's, in any case."""

    def __init__(self, counts: Mapping[str, int], labels: Mapping[str, str]) -> None:
        self._counts = counts
        self._labels = labels
        best_sellers_first = sorted(counts, key=lambda item: (-counts[item], item))
        self.items = best_sellers_first
        # Each of an item's two names has a line of its own, so that "\n" marks where one begins and ends.
        self._texts = {item: f"\n{item}\n{labels.get(item, item)}\n".casefold() for item in best_sellers_first}

    def find(self, typed: str) -> list[str]:
        """Find the items whose names hold every word that was typed.

        An equal name comes first, then the names that begin with the text, then the others. Within each group, best
        sellers come first.
        """
        typed = to_name(typed).casefold()
        matches = list(self._texts)
        for word in typed.split():
            matches = [item for item in matches if word in self._texts[item]]
        whole_name = f"\n{typed}\n"
        start_of_name = f"\n{typed}"

        def rank(item: str) -> tuple[bool, bool]:
            text = self._texts[item]
            return whole_name not in text, start_of_name not in text

        return sorted(matches, key=rank)

    def row(self, item: str) -> CountedItem:
        """Give an item that `find` found, with its catalogue name and its count."""
        return CountedItem(item=item, name=self._labels.get(item), count=self._counts[item])
