"""A generated grocer for the demo. Most habits are steady; a few change with the season."""

import random
from itertools import accumulate
from typing import NamedTuple, TypedDict

from streamfim.core.times import format_instant


class Habit(NamedTuple):
    """A planted rule: a basket that holds the antecedent also gets the consequent, with the season's probability."""

    antecedent: tuple[str, ...]
    consequent: str
    in_winter: float
    in_summer: float


class ShopOrder(TypedDict):
    """One generated order, as a plain JSON event."""

    id: str
    time: str
    items: list[str]
    segment: str


# The most popular first.
PRODUCTS = (
    "milk", "bananas", "bread", "eggs", "apples", "coffee", "tomatoes", "cheddar", "yoghurt", "chicken", "pasta",
    "potatoes", "onions", "orange juice", "rice", "cereal", "crisps", "tea", "red wine", "beer", "chocolate",
    "butter", "lettuce", "carrots", "tortilla chips", "salmon", "strawberries", "burgers", "gin", "ice cream",
    "avocados", "pasta sauce", "biscuits", "lemons", "soup", "nappies", "jam", "olive oil", "flour", "sugar",
    "limes", "salsa", "tonic water", "parmesan", "cream", "burger buns", "baby wipes", "basil", "mozzarella",
    "croutons", "honey", "ketchup", "marshmallows", "hot chocolate", "charcoal", "wafer cones", "cinnamon", "dill",
)  # fmt: skip
HABITS = (
    Habit(("bread",), "butter", in_winter=0.35, in_summer=0.35),
    Habit(("bread", "butter"), "jam", in_winter=0.4, in_summer=0.4),
    Habit(("pasta",), "pasta sauce", in_winter=0.6, in_summer=0.6),
    Habit(("pasta", "pasta sauce"), "parmesan", in_winter=0.45, in_summer=0.45),
    Habit(("cereal",), "milk", in_winter=0.7, in_summer=0.7),
    Habit(("tortilla chips",), "salsa", in_winter=0.65, in_summer=0.65),
    Habit(("avocados",), "limes", in_winter=0.4, in_summer=0.4),
    Habit(("gin",), "tonic water", in_winter=0.75, in_summer=0.75),
    Habit(("nappies",), "baby wipes", in_winter=0.7, in_summer=0.7),
    Habit(("salmon",), "dill", in_winter=0.3, in_summer=0.3),
    Habit(("flour",), "sugar", in_winter=0.5, in_summer=0.5),
    Habit(("burgers",), "burger buns", in_winter=0.7, in_summer=0.7),
    Habit(("tomatoes", "mozzarella"), "basil", in_winter=0.6, in_summer=0.6),
    Habit(("tea",), "biscuits", in_winter=0.65, in_summer=0.25),
    Habit(("soup",), "croutons", in_winter=0.55, in_summer=0.0),
    Habit(("hot chocolate",), "marshmallows", in_winter=0.7, in_summer=0.0),
    Habit(("strawberries",), "cream", in_winter=0.25, in_summer=0.75),
    Habit(("burgers",), "charcoal", in_winter=0.0, in_summer=0.5),
    Habit(("ice cream",), "wafer cones", in_winter=0.0, in_summer=0.6),
)
_BRANCH_WEIGHTS = {"High Street": 5, "Harbour": 3, "Station": 2}  # each branch is a segment
_CUMULATIVE_POPULARITY = list(accumulate(1 / (rank + 8) for rank in range(len(PRODUCTS))))


class Shop:
    """A generator of orders that follow `HABITS`. The same seed and the same calls give the same orders."""

    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)

    def events(self, count: int, start: int, end: int, summer: bool) -> list[ShopOrder]:
        """Generate orders spread evenly from `start` up to `end`, in Unix milliseconds. An order's time is its id."""
        times = (start + (end - start) * number // count for number in range(count))
        return [
            ShopOrder(id=f"{time:x}", time=format_instant(time), items=self._basket(summer), segment=self._branch())
            for time in times
        ]

    def _basket(self, summer: bool) -> list[str]:
        """Draw a few products by popularity, and then apply each habit in turn."""
        draws = self._random.randint(1, 7)
        basket = set(self._random.choices(PRODUCTS, cum_weights=_CUMULATIVE_POPULARITY, k=draws))
        for habit in HABITS:
            if basket.issuperset(habit.antecedent):
                probability = habit.in_summer if summer else habit.in_winter
                if self._random.random() < probability:
                    basket.add(habit.consequent)
        return sorted(basket)

    def _branch(self) -> str:
        return self._random.choices(list(_BRANCH_WEIGHTS), list(_BRANCH_WEIGHTS.values()))[0]
