"""A generated grocer for the demo. Most habits are steady; a few change with the season."""

import random
from itertools import accumulate
from typing import Any

from streamfim.core.times import format_instant

# The most popular first.
PRODUCTS = (
    "milk", "bananas", "bread", "eggs", "apples", "coffee", "tomatoes", "cheddar", "yoghurt", "chicken", "pasta",
    "potatoes", "onions", "orange juice", "rice", "cereal", "crisps", "tea", "red wine", "beer", "chocolate",
    "butter", "lettuce", "carrots", "tortilla chips", "salmon", "strawberries", "burgers", "gin", "ice cream",
    "avocados", "pasta sauce", "biscuits", "lemons", "soup", "nappies", "jam", "olive oil", "flour", "sugar",
    "limes", "salsa", "tonic water", "parmesan", "cream", "burger buns", "baby wipes", "basil", "mozzarella",
    "croutons", "honey", "ketchup", "marshmallows", "hot chocolate", "charcoal", "wafer cones", "cinnamon", "dill",
)  # fmt: skip
# What is in the basket, what it brings with it, and how often: in winter, and in summer.
HABITS = (
    (("bread",), "butter", 0.35, 0.35),
    (("bread", "butter"), "jam", 0.4, 0.4),
    (("pasta",), "pasta sauce", 0.6, 0.6),
    (("pasta", "pasta sauce"), "parmesan", 0.45, 0.45),
    (("cereal",), "milk", 0.7, 0.7),
    (("tortilla chips",), "salsa", 0.65, 0.65),
    (("avocados",), "limes", 0.4, 0.4),
    (("gin",), "tonic water", 0.75, 0.75),
    (("nappies",), "baby wipes", 0.7, 0.7),
    (("salmon",), "dill", 0.3, 0.3),
    (("flour",), "sugar", 0.5, 0.5),
    (("burgers",), "burger buns", 0.7, 0.7),
    (("tomatoes", "mozzarella"), "basil", 0.6, 0.6),
    (("tea",), "biscuits", 0.65, 0.25),
    (("soup",), "croutons", 0.55, 0.0),
    (("hot chocolate",), "marshmallows", 0.7, 0.0),
    (("strawberries",), "cream", 0.25, 0.75),
    (("burgers",), "charcoal", 0.0, 0.5),
    (("ice cream",), "wafer cones", 0.0, 0.6),
)
STORES = {"High Street": 5, "Harbour": 3, "Station": 2}
_WEIGHTS = list(accumulate(1 / (rank + 8) for rank in range(len(PRODUCTS))))


class Shop:
    def __init__(self, seed: int = 0) -> None:
        self._chance = random.Random(seed)

    def events(self, count: int, start: int, end: int, summer: bool) -> list[dict[str, Any]]:
        """Orders spread evenly from `start` up to `end`. Their times serve as their ids."""
        times = (start + (end - start) * number // count for number in range(count))
        return [
            {"id": f"{time:x}", "time": format_instant(time), "items": self._basket(summer), "segment": self._store()}
            for time in times
        ]

    def _basket(self, summer: bool) -> list[str]:
        chance = self._chance
        basket = set(chance.choices(PRODUCTS, cum_weights=_WEIGHTS, k=chance.randint(1, 7)))
        for causes, effect, *shares in HABITS:
            if basket.issuperset(causes) and chance.random() < shares[summer]:
                basket.add(effect)
        return sorted(basket)

    def _store(self) -> str:
        return self._chance.choices(list(STORES), list(STORES.values()))[0]
