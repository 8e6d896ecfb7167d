"""Partners and best sellers by name, as they are published and as `evaluate` tries them."""

from collections.abc import Iterator

import numpy as np

from streamfim.engine.shaping import Shaper
from streamfim.mining.baskets import Baskets
from streamfim.mining.partners import find_partners
from streamfim.model.recommend import BEST_SELLERS, BestSeller, Partner


class Suggestions:
    def __init__(self, baskets: Baskets, shaper: Shaper) -> None:
        self._found = found = find_partners(baskets)
        self._labels = shaper.labels
        self._names = [baskets.names[item] for item in found.items.tolist()]
        self._places = {name: place for place, name in enumerate(self._names) if found.counts[place, 0]}
        counts = baskets.item_counts[found.items]
        self._lifts = (found.counts * (len(baskets) / (counts[:, None] * counts[found.partners]))).round(3)
        # Rounded, so that a published score is short and every reader adds the same numbers.
        self._scores = found.scores.round(8)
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
        columns = (self._found.partners, self._scores, self._found.counts, self._lifts)
        return [
            Partner(self._names[other], score, count, lift, self._labels.get(self._names[other]))
            for other, score, count, lift in zip(*(column[place].tolist() for column in columns), strict=True)
            if count
        ]
