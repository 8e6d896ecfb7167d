"""Answering a request for recommendations from the fields of a snapshot of partners, wherever those are kept."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple, Self

import msgspec

from streamfim.config.options import refuse_unknown
from streamfim.core.catalogue import NO_CATALOGUE, Catalogue
from streamfim.core.errors import InputError
from streamfim.core.patterns import ItemPatterns
from streamfim.core.text import one_or_many, to_name, to_names
from streamfim.results.recommendations import BestSeller, CartItem, Partner, first_allowed, ranked
from streamfim.results.row_types import Recommendation

MAX_CART_ITEMS = 1_000
BEST_SELLERS_FIELD = "best_sellers"
_HISTORY_ITEMS = 200  # the most often bought ones count
_HISTORY_SHRINKAGE = 2  # one purchase is no habit yet
_decode_partners = msgspec.json.Decoder(list[Partner]).decode
_decode_best_sellers = msgspec.json.Decoder(list[BestSeller]).decode

GetField = Callable[[str], bytes | None]  # of one snapshot


def item_field(item: str) -> str:
    """Name the field that holds an item's rules or partners."""
    return f"item:{item}"


def category_field(category: str) -> str:
    """Name the field that holds the partners of a category, which is written `column=value`."""
    return f"category:{category}"


def sold_field(item: str) -> str:
    """Name the field that is there if an item has sold in the window, and may be recommended."""
    return f"sold:{item}"


class Past(NamedTuple):
    """An item of a shopper's history."""

    item: str


Wanted = str | Past  # what must be looked up: an item of the cart, or one of the history


class Request(NamedTuple):
    """What a caller asks for."""

    cart: list[str]
    limit: int
    exclude: list[str]  # patterns
    history: dict[Past, int]  # how often each was bought
    variety: str | None

    @classmethod
    def of(
        cls,
        items: Iterable[Any],
        limit: int = 10,
        exclude: Iterable[Any] = (),
        history: Iterable[Any] = (),
        variety: str | None = None,
    ) -> Self:
        """Turn a caller's values into names. Raises InputError for too large a cart, or a negative limit."""
        cart = to_names(items)
        if len(cart) > MAX_CART_ITEMS or limit < 0:
            raise InputError(f"a cart holds at most {MAX_CART_ITEMS:,} items, and the limit is not negative")
        bought = Counter(map(to_name, one_or_many(history)))
        habits = sorted(bought, key=lambda item: (-bought[item], item))[:_HISTORY_ITEMS]
        return cls(cart, limit, to_names(exclude), {Past(item): bought[item] for item in habits}, variety)

    def wanted(self) -> list[Wanted]:
        """All that must be looked up."""
        return [*self.cart, *self.history]


class Entry(NamedTuple):
    """What a snapshot has for something that is wanted."""

    items: list[str]  # the mined items that stand for it; of a history, those that may be recommended
    lists: Sequence[bytes] = ()  # their partners, as JSON
    is_of_category: bool = False
    is_overall: bool = False

    def partners(self) -> list[Partner]:
        """Decode the lists."""
        return list(chain.from_iterable(map(_decode_partners, self.lists)))


@dataclass
class Shelf:
    """What has been read of some snapshots: a segment's, if one is asked for, and the whole shop's."""

    catalogue: Catalogue = NO_CATALOGUE
    history_weight: float = 0.0
    variety: str | None = None
    unavailable: Collection[str] = ()
    version: tuple[bytes | None, ...] = ()  # equal for two reads of the same snapshots
    best_sellers: Sequence[bytes | None] = ()  # by snapshot
    entries: dict[Wanted, Entry] = field(default_factory=dict)

    def fields_for(self, wanted: Iterable[Wanted]) -> list[str]:
        """The fields that `stocked` may ask a snapshot for."""
        catalogue = self.catalogue
        fields = [BEST_SELLERS_FIELD]
        for one in wanted:
            if isinstance(one, Past):
                fields += map(sold_field, catalogue.items_for(one.item))
            else:
                fields += chain.from_iterable(self._choices(catalogue.items_for(one)))
        return fields

    def stocked(self, snapshots: Sequence[GetField], wanted: Iterable[Wanted]) -> Self:
        """A shelf with the best sellers, and with an entry for all that is wanted."""
        entries = {one: self._entry(snapshots, one) for one in wanted}
        return replace(self, best_sellers=[get(BEST_SELLERS_FIELD) for get in snapshots], entries=entries)

    def recommend(self, request: Request) -> list[Recommendation]:
        """Rank what goes with a cart, the best first. Best sellers fill what is left, with a score of 0.

        All that the request wants must have an entry. Raises InputError for a variety that the catalogue lacks.
        """
        cart = []
        in_cart = set(request.cart)
        for given in request.cart:
            entry = self.entries[given]
            cart.append(CartItem(given, entry.partners(), entry.is_of_category, entry.is_overall))
            in_cart.update(entry.items)
        is_excluded = ItemPatterns(request.exclude, self.catalogue)
        kind_of = self._kinds(request.variety or self.variety)

        def is_unwanted(item: str) -> bool:
            return item in in_cart or item in self.unavailable or is_excluded(item)

        candidates = chain(ranked(cart, self._bonuses(request.history)), self._fillers())
        chosen = first_allowed(candidates, request.limit, is_unwanted, kind_of, set(map(kind_of, in_cart)))
        for found in chosen if request.history else ():
            found.name = found.name or self.catalogue.labels.get(found.item)
        return chosen

    def _choices(self, items: list[str]) -> Iterator[list[str]]:
        """The fields that may stand for some items, the best first: their own, and then their ever wider categories."""
        yield list(map(item_field, items))
        if self.catalogue.roles.categories:
            yield from ([category_field(name)] for name in self.catalogue.categories_of(items[0]) if name)

    def _entry(self, snapshots: Sequence[GetField], wanted: Wanted) -> Entry:
        if isinstance(wanted, Past):
            return Entry([item for item in self.catalogue.items_for(wanted.item) if snapshots[-1](sold_field(item))])
        items = self.catalogue.items_for(wanted)
        for choice, fields in enumerate(self._choices(items)):
            for place, get in enumerate(snapshots):
                if lists := list(filter(None, map(get, fields))):
                    return Entry(items, lists, is_of_category=choice > 0, is_overall=place > 0)
        return Entry(items)

    def _bonuses(self, history: dict[Past, int]) -> dict[str, float]:
        """By item: the weight of the history, times how often it was bought beside the shopper's favourite."""
        bought: dict[str, int] = {}
        for past, times in history.items():
            for item in self.entries[past].items:
                bought[item] = bought.get(item, 0) + times
        each = self.history_weight / (max(bought.values(), default=0) + _HISTORY_SHRINKAGE)
        return {item: each * times for item, times in bought.items()}

    def _fillers(self) -> Iterator[Recommendation]:
        for place, stored in enumerate(self.best_sellers):
            for seller in _decode_best_sellers(stored or b"[]"):
                yield Recommendation(
                    item=seller.item, score=0.0, name=seller.name, scope="all segments" if place else None
                )

    def _kinds(self, variety: str | None) -> Callable[[str], str]:
        if not variety:
            return lambda item: ""
        if not self.catalogue:
            raise InputError("variety names a column of the catalogue, and the worker has no --catalogue")
        column = self.catalogue.column_named(variety) or variety
        refuse_unknown([column], self.catalogue.columns, "column of the catalogue")
        return lambda item: self.catalogue.value(item, column)
