"""Partners and best sellers by name, as they are published and as `evaluate` tries them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from streamfim.analysis.config import MiningConfig
from streamfim.analysis.item_names import excess_of
from streamfim.core.catalogue import Catalogue
from streamfim.core.patterns import ItemPatterns
from streamfim.core.rows import Array, numbered
from streamfim.mining.partners import DAMPING, BestPartners, ItemTraits, find_partners
from streamfim.mining.shards.baskets import ShardedBaskets
from streamfim.results.recommendations import BEST_SELLERS, BestSeller, Partner
from streamfim.results.row_types import Recommendation
from streamfim.results.shelf import (
    BEST_SELLERS_FIELD,
    Request,
    Shelf,
    category_field,
    item_field,
    sold_field,
)

_HUB_DAMPING = 0.1  # an item that stands high in many lists gives way a little in each
_HISTORY_WEIGHT = 0.25  # the confidence that it is worth, of a partner that is in one basket of _HISTORY_RARITY
_HISTORY_RARITY = 1_000
_encode = msgspec.json.encode


class Offer(NamedTuple):
    """What may be recommended, and what the catalogue says of it. It stays as it is when the catalogue changes."""

    catalogue: Catalogue
    never: ItemPatterns
    only: ItemPatterns | None
    variety: str | None

    @classmethod
    def of(cls, config: MiningConfig) -> Self:
        """Take the settings, with the catalogue that is now in force."""
        catalogue = config.catalogue
        constraints = config.constraints
        never = ItemPatterns([*config.lists.never_recommend, *constraints.not_consequent], catalogue)
        only = ItemPatterns(constraints.consequent, catalogue) if constraints.consequent else None
        return cls(catalogue, never, only, config.variety)

    def allows(self, item: str) -> bool:
        """Tell whether an item may be recommended."""
        return not self.never(item) and (self.only is None or self.only(item))

    def best_sellers(self, baskets: ShardedBaskets) -> list[BestSeller]:
        """The allowed items that the most baskets hold. Names break ties."""
        counts: dict[str, int] = {}
        last_count = 0
        for item in baskets.frequent_items(1):
            count = int(baskets.item_counts[item])
            if len(counts) >= BEST_SELLERS and count < last_count:
                break
            if self.allows(baskets.names[item]):
                counts[baskets.names[item]] = last_count = count
        ranked = sorted(counts, key=lambda name: (-counts[name], name))
        return [BestSeller(name, counts[name], self.catalogue.labels.get(name)) for name in ranked[:BEST_SELLERS]]


class PartnerLists:
    """The partners of each item and category. `check_stop` is called now and then, and may raise to give up.

    The pairs are counted in `lookback`, which holds the baskets of `window` and may go further back. Only an item of
    the window is offered. Baskets of over MAX_PARTNER_BASKET_ITEMS items count only for the best sellers, and
    `baskets_left_out` is their number. Long names may add `name_budget` bytes to the lists. `partners_left_out` is how
    many entries had to go for that.
    """

    def __init__(
        self,
        window: ShardedBaskets,
        lookback: ShardedBaskets,
        offer: Offer,
        name_budget: int,
        check_stop: Callable[[], None] = lambda: None,
    ) -> None:
        self.offer = offer
        traits, categories = _traits_of(window, lookback, offer)
        paired, weight, items, item_counts, found = find_partners(lookback, traits, check_stop)
        self.baskets_left_out = len(lookback) - paired
        self.history_weight = round(_HISTORY_WEIGHT * (max(1, weight) / _HISTORY_RARITY) ** -DAMPING, 8)
        self.best_sellers = offer.best_sellers(window)
        self._offered = {window.names[item] for item in np.flatnonzero(traits.is_offered).tolist()}

        catalogue_size = len(traits.is_offered)
        self._names = [lookback.names[item] for item in items[items < catalogue_size].tolist()]
        fields = list(map(item_field, self._names))
        fields += [category_field(categories[item - catalogue_size]) for item in items[len(fields) :].tolist()]
        found = _with_hubs_damped(found, len(self._names))
        excess = np.append(excess_of(self._names, offer.catalogue.labels), 0)[found.partners]
        is_left_out = _over_budget(found.counts, excess, name_budget)
        self.partners_left_out = int(np.count_nonzero(is_left_out))
        counts = np.where(is_left_out, 0, found.counts)
        with_partners = np.flatnonzero(counts.any(axis=1))
        is_sold = window.item_counts[items[with_partners[with_partners < len(self._names)]]] > 0
        self.items_with_partners = int(np.count_nonzero(is_sold))
        self._rows = {fields[rank]: row for row, rank in enumerate(with_partners.tolist())}
        self._partners = found.partners[with_partners]
        self._counts = counts[with_partners]
        lifts = self._counts * (paired / (item_counts[with_partners, None] * item_counts[self._partners]))
        # Rounded, so that a published figure is short.
        self._scores = found.scores[with_partners].round(8)
        self._lifts = lifts.round(3)

    def partners(self, field: str) -> list[Partner]:
        """The partners in an item's or a category's field, the best first."""
        row = self._rows.get(field)
        if row is None:
            return []
        labels = self.offer.catalogue.labels
        columns = [column[row].tolist() for column in (self._partners, self._scores, self._counts, self._lifts)]
        return [
            Partner(self._names[other], score, count, lift, labels.get(self._names[other]))
            for other, score, count, lift in zip(*columns, strict=True)
            if count
        ]

    def fields(self, with_sold: bool = True) -> Iterator[tuple[str, bytes]]:
        """All that a snapshot holds, besides its `meta`."""
        yield BEST_SELLERS_FIELD, _encode(self.best_sellers)
        for field in self._rows:
            yield field, _encode(self.partners(field))
        for item in sorted(self._offered) if with_sold else ():
            yield sold_field(item), b"1"


class ListsInMemory:
    """Recommends as a reader of the store would, if these were a snapshot's fields."""

    def __init__(self, lists: PartnerLists, fields: Iterable[tuple[str, bytes]]) -> None:
        self._get = dict(fields).get
        self._shelf = Shelf(lists.offer.catalogue, lists.history_weight, lists.offer.variety)

    def recommend(self, *arguments: Any, **keywords: Any) -> list[Recommendation]:
        """Take the arguments of `Request.of`."""
        request = Request.of(*arguments, **keywords)
        return self._shelf.stocked([self._get], request.wanted()).recommend(request)


def _traits_of(window: ShardedBaskets, lookback: ShardedBaskets, offer: Offer) -> tuple[ItemTraits, list[str]]:
    """The traits of the items, and the names of the categories by their numbers."""
    catalogue = offer.catalogue
    plain = ItemTraits.plain(len(lookback.item_counts))
    items = np.flatnonzero(lookback.item_counts)
    names = [lookback.names[item] for item in items.tolist()]
    is_offered = window.item_counts > 0
    is_offered[items] &= np.fromiter(map(offer.allows, names), bool, len(names))
    if offer.variety:
        plain.kinds[items] = numbered([catalogue.value(name, offer.variety) for name in names], {"": 0}) - 1

    numbers = {"": 0}
    categories = np.full((len(is_offered), len(catalogue.roles.categories)), -1, np.int32)
    if categories.size:
        listed = [category for name in names for category in catalogue.categories_of(name)]
        categories[items] = (numbered(listed, numbers) - 1).reshape(len(items), categories.shape[1])
    return ItemTraits(is_offered, plain.kinds, categories), list(numbers)[1:]


def _with_hubs_damped(found: BestPartners, items: int) -> BestPartners:
    """Lower each partner's scores by its prominence in the lists of the first `items`, and sort the lists again."""
    prominence = np.bincount(found.partners[:items].ravel(), found.scores[:items].ravel() ** 2, max(1, items))
    if not prominence.any():
        return found
    scores = found.scores * ((1 + prominence / np.median(prominence[prominence > 0])) ** -_HUB_DAMPING)[found.partners]
    order = np.lexsort([found.partners, -scores.round(12)])
    return BestPartners(*(np.take_along_axis(column, order, 1) for column in found._replace(scores=scores)))


def _over_budget(counts: Array, excess: Array, budget: int) -> Array:
    """Mark the entries with long names that must go, the rarest pairs first. Pairs with one count share their fate."""
    is_long = (excess > 0) & (counts > 0)
    long_counts, places = np.unique(counts[is_long], return_inverse=True)
    excess_from_count = np.cumsum(np.bincount(places, excess[is_long])[::-1])[::-1]
    is_over: Array = is_long & (counts <= long_counts[excess_from_count > budget].max(initial=0))
    return is_over
