"""Partners and best sellers by name, as they are published and as `evaluate` tries them."""

from collections.abc import Callable, Iterator

import numpy as np

from streamfim.mining.baskets import Baskets
from streamfim.mining.partners import find_partners
from streamfim.results.recommendations import BEST_SELLERS, BestSeller, Partner
from streamfim.window.item_mapper import ItemMapper


class PartnerLists:
    def __init__(
        self, baskets: Baskets, item_mapper: ItemMapper, check_stop: Callable[[], None] = lambda: None
    ) -> None:
        found = find_partners(baskets, check_stop)
        self._labels = item_mapper.labels
        self._names = [baskets.names[item] for item in found.items.tolist()]
        places = np.flatnonzero(found.counts[:, 0])
        item_counts = baskets.item_counts[found.items]
        self._places = {self._names[place]: row for row, place in enumerate(places.tolist())}
        partners = found.partners[places]
        counts = found.counts[places]
        lifts = counts * (len(baskets) / (item_counts[places, None] * item_counts[partners]))
        # Rounded, so that a published figure is short.
        self._columns = partners, found.scores[places].round(8), counts, lifts.round(3)
        least = max(1, np.sort(baskets.item_counts)[-BEST_SELLERS:].min(initial=len(baskets)))
        top = [(-int(baskets.item_counts[item]), baskets.names[item]) for item in baskets.frequent_items(least)]
        self.best_sellers = [
            BestSeller(name, -count, self._labels.get(name)) for count, name in sorted(top)[:BEST_SELLERS]
        ]

    def __len__(self) -> int:
        """The number of items that have a partner."""
        return len(self._places)

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def partners(self, item: str) -> list[Partner]:
        if (place := self._places.get(item)) is None:
            return []
        return [
            Partner(self._names[other], score, count, lift, self._labels.get(self._names[other]))
            for other, score, count, lift in zip(*(column[place].tolist() for column in self._columns), strict=True)
            if count
        ]
