"""The baskets that are measured: public files, and a generated stream."""

import csv
import gzip
from pathlib import Path

import numpy as np

DATA = Path(__file__).parents[2] / "shared" / "data"
SLIDE = 10_000  # baskets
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
# No algorithm is tuned on these.
UNTUNED_MIN_COUNTS = {"Groceries": 10, "other stream": 60}
DENSE = ("mushroom", "chess")

_PATTERNS = 1_000
_PATTERNS_REPLACED = 10  # with each slide
_LONGEST_PATTERN = 5
_NO_ITEM = -1  # pads a shorter pattern


class BasketGenerator:
    """A seeded stream of baskets of ten items on average, whose popularity is Zipf-like.

    Six baskets in ten hold most of a planted pattern. There are 1,000 patterns of two to five items, and ten of them
    are replaced with each slide.
    """

    def __init__(self, items: int = 20_000, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)
        self.names = np.array([f"sku{number}" for number in self._rng.permutation(items)], object)
        popularity = 1 / (np.arange(items) + 10)
        self._cumulative_popularity = np.cumsum(popularity / popularity.sum())
        self._patterns = self._new_patterns(_PATTERNS)
        self._pattern_weights = self._rng.exponential(size=_PATTERNS)

    def numbered_slide(self) -> tuple[np.ndarray, np.ndarray]:
        """Make the next slide, as the length of each basket and the item numbers of all baskets in a row."""
        self._replace_patterns()
        planted_baskets, planted_items = self._planted_items()
        random_baskets, random_items = self._random_items()
        baskets = np.concatenate([planted_baskets, random_baskets])
        items = np.concatenate([planted_items, random_items])

        # One number stands for a basket and an item, so that `unique` drops an item's repeats within a basket.
        catalogue_size = len(self.names)
        pairs = np.unique(baskets * catalogue_size + items)
        # Each basket is shuffled, so that no miner gets its items sorted by frequency for free.
        shuffled = np.argsort(pairs // catalogue_size + self._rng.random(len(pairs)) / 2)
        pairs = pairs[shuffled]
        return np.bincount(pairs // catalogue_size), pairs % catalogue_size

    def slide(self) -> list[list[str]]:
        """Make the next slide, as a list of item names for each basket."""
        lengths, items = self.numbered_slide()
        names = self.names[items].tolist()
        ends = np.cumsum(lengths).tolist()
        starts = [0, *ends[:-1]]
        return [names[start:end] for start, end in zip(starts, ends, strict=True)]

    def baskets(self, count: int) -> list[list[str]]:
        """Make the next `count` baskets, which must be a whole number of slides."""
        return [basket for _ in range(count // SLIDE) for basket in self.slide()]

    def _draw_items(self, shape: int | tuple[int, int]) -> np.ndarray:
        """Draw item numbers by their popularity."""
        return np.searchsorted(self._cumulative_popularity[:-1], self._rng.random(shape))

    def _new_patterns(self, count: int) -> np.ndarray:
        patterns = self._draw_items((count, _LONGEST_PATTERN))
        lengths = self._rng.integers(2, _LONGEST_PATTERN + 1, (count, 1))
        patterns[np.arange(_LONGEST_PATTERN) >= lengths] = _NO_ITEM
        return patterns

    def _replace_patterns(self) -> None:
        replaced = self._rng.choice(_PATTERNS, _PATTERNS_REPLACED, replace=False)
        self._patterns[replaced] = self._new_patterns(_PATTERNS_REPLACED)
        self._pattern_weights[replaced] = self._rng.exponential(size=_PATTERNS_REPLACED)

    def _planted_items(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the basket and the number of each item that a slide gets from the patterns."""
        chances = self._pattern_weights / self._pattern_weights.sum()
        patterns = self._patterns[self._rng.choice(_PATTERNS, SLIDE, p=chances)]
        basket_has_pattern = self._rng.random((SLIDE, 1)) < 0.6
        item_is_bought = self._rng.random(patterns.shape) < 0.9
        planted = (patterns != _NO_ITEM) & basket_has_pattern & item_is_bought
        return np.nonzero(planted)[0], patterns[planted]

    def _random_items(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the basket and the number of each item that a slide gets by popularity alone."""
        sizes = 1 + self._rng.negative_binomial(6, 6 / 13.25, SLIDE)
        return np.repeat(np.arange(SLIDE), sizes), self._draw_items(sizes.sum())


def untuned_generator() -> BasketGenerator:
    """Return a stream with a seed and a catalogue that no other part uses."""
    return BasketGenerator(items=4_000, seed=41)


def load(workload: str) -> list[list[str]]:
    """Return a workload's baskets as Python lists of text, which is what every miner is given."""
    if workload == "million":
        return BasketGenerator().baskets(1_000_000)
    if workload == "other stream":
        return untuned_generator().baskets(200_000)
    if workload == "Groceries":
        lines = (DATA / "groceries.csv").read_text().splitlines()
        return [[item.strip() for item in line.split(",")] for line in lines]
    if workload == "Online Retail":
        return _load_online_retail()
    lines = (DATA / f"{workload}.dat").read_text().splitlines()
    return [line.split() for line in lines if line.strip()]


def _load_online_retail() -> list[list[str]]:
    orders: dict[str, dict[str, None]] = {}  # each order's items, without repeats and in the file's order
    with gzip.open(DATA / "online_retail.csv.gz", "rt") as file:
        for line in csv.DictReader(file):
            if int(line["Quantity"]) > 0:
                items = orders.setdefault(line["InvoiceNo"], {})
                items[line["StockCode"]] = None
    return [list(items) for items in orders.values()]
