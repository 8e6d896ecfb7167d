"""Finding items by a part of their name, as someone types it."""

from collections.abc import Mapping
from itertools import chain

from streamfim.core.text import to_name
from streamfim.results.row_types import CountedItem
from streamfim.results.search import terms_of


class ItemIndex:
    """The items of one snapshot, to be searched by their own names and the catalogue's, in any case."""

    def __init__(self, counts: Mapping[str, int], labels: Mapping[str, str]) -> None:
        self._counts = counts
        self._labels = labels
        best_sellers_first = sorted(counts, key=lambda item: (-counts[item], item))
        self.items = best_sellers_first
        # Each of an item's two names has a line of its own, so that "\n" marks where one begins and ends.
        self._texts = {
            item: f"\n{item}\n{' '.join(labels.get(item, item).split())}\n".casefold() for item in best_sellers_first
        }

    def find(self, typed: str) -> list[str]:
        """Find the items whose names hold every word that was typed.

        An equal name comes first, then those with a word that begins with the text, then the others. Within each
        group, best sellers come first.
        """
        typed = to_name(typed).casefold()
        matches = list(self._texts)
        for word in chain.from_iterable(terms_of(typed)):
            matches = [item for item in matches if word in self._texts[item]]
        whole_name = f"\n{typed}\n"

        def rank(item: str) -> tuple[bool, bool]:
            text = self._texts[item]
            return whole_name not in text, f"\n{typed}" not in text and f" {typed}" not in text

        return sorted(matches, key=rank)

    def row(self, item: str) -> CountedItem:
        """Give an item that `find` found, with its catalogue name and its count."""
        return CountedItem(item=item, name=self._labels.get(item), count=self._counts[item])
