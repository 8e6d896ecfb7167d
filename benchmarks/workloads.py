"""The baskets that are measured: public files, and a generated stream."""

import csv
import gzip
from pathlib import Path

import numpy as np

DATA = Path(__file__).parents[2] / "shared" / "data"
SLIDE = 10_000
STREAM_SUPPORT = 0.0005
MIN_COUNTS = {
    "retail": 20,
    "T10I4D100K": 50,
    "BMS-WebView-1": 36,
    "Online Retail": 150,
    "mushroom": 813,
    "chess": 1918,
    "million": 500,
}
DENSE = ("mushroom", "chess")


class Stream:
    """Baskets of ten items on average, of Zipf-like popularity. Six in ten hold most of a planted pattern.

    There are 1,000 patterns of two to five items, and ten of them are replaced with each slide.
    """

    def __init__(self, items=20_000, seed=0):
        self._chance = np.random.default_rng(seed)
        self.names = np.array([f"sku{number}" for number in self._chance.permutation(items)], object)
        weights = 1 / (np.arange(items) + 10)
        self._popularity = np.cumsum(weights / weights.sum())
        self._patterns, self._weights = self._new_patterns(1_000)

    def _draw(self, shape):
        return np.searchsorted(self._popularity[:-1], self._chance.random(shape))

    def _new_patterns(self, count):
        patterns = self._draw((count, 5))
        patterns[np.arange(5) >= self._chance.integers(2, 6, (count, 1))] = -1
        return patterns, self._chance.exponential(size=count)

    def numbers(self):
        """The next slide, as the length of each basket and the item numbers of all."""
        chance = self._chance
        changed = chance.choice(len(self._patterns), 10, replace=False)
        self._patterns[changed], self._weights[changed] = self._new_patterns(10)
        planted = self._patterns[chance.choice(len(self._weights), SLIDE, p=self._weights / self._weights.sum())]
        kept = (planted >= 0) & (chance.random((SLIDE, 1)) < 0.6) & (chance.random(planted.shape) < 0.9)
        sizes = 1 + chance.negative_binomial(6, 6 / 13.25, SLIDE)
        owners = np.concatenate([np.nonzero(kept)[0], np.repeat(np.arange(SLIDE), sizes)])
        pairs = np.unique(owners * len(self.names) + np.concatenate([planted[kept], self._draw(sizes.sum())]))
        # Shuffled, so that no miner gets its baskets sorted by frequency for free.
        pairs = pairs[np.argsort(pairs // len(self.names) + chance.random(len(pairs)) / 2)]
        return np.bincount(pairs // len(self.names)), pairs % len(self.names)

    def slide(self):
        lengths, items = self.numbers()
        names = self.names[items].tolist()
        ends = np.cumsum(lengths).tolist()
        return [names[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def baskets(self, count):
        return [basket for _ in range(count // SLIDE) for basket in self.slide()]


def load(name):
    """Python lists of text, the same for every miner."""
    if name == "million":
        return Stream().baskets(1_000_000)
    if name == "Online Retail":
        orders = {}
        with gzip.open(DATA / "online_retail.csv.gz", "rt") as file:
            for line in csv.DictReader(file):
                if int(line["Quantity"]) > 0:
                    orders.setdefault(line["InvoiceNo"], {})[line["StockCode"]] = None
        return list(map(list, orders.values()))
    return [line.split() for line in (DATA / f"{name}.dat").read_text().splitlines() if line.strip()]
