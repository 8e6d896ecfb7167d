"""Ranking the partners of a cart's items into one list of recommendations."""

from collections.abc import Callable, Collection, Iterable, Sequence
from math import sqrt

import msgspec

from streamfim.results.row_types import Recommendation

BEST_SELLERS = 100  # how many a snapshot of partners holds


class Partner(msgspec.Struct, omit_defaults=True, gc=False):
    """An item that goes with another, as it is stored. `count` baskets hold the two together."""

    item: str
    score: float
    count: int
    lift: float
    name: str | None = None  # in the catalogue


class BestSeller(msgspec.Struct, omit_defaults=True, gc=False):
    """One of the items that the most baskets hold, as it is stored."""

    item: str
    count: int
    name: str | None = None  # in the catalogue


def recommend(
    cart: Sequence[str],
    partners: Sequence[Sequence[Partner]],
    best_sellers: Callable[[], Iterable[BestSeller]],
    limit: int,
    exclude: Collection[str] = (),
) -> list[Recommendation]:
    """Rank at most `limit` items that go with a cart, the best first. `partners` has a list for each item of the cart.

    An item's score is the root of the sum of its squared scores as a partner of the cart's items; ties go by name.
    Best sellers fill what is left, with a score of 0 and no `because`. They are fetched only if they are needed.
    """
    unwanted = {*cart, *exclude}
    chosen = _best_partners(partners, unwanted, limit)
    _add_reasons(chosen, cart, partners)
    if len(chosen) < limit:
        for seller in best_sellers():
            if seller.item not in chosen and seller.item not in unwanted:
                chosen[seller.item] = Recommendation(item=seller.item, score=0.0, name=seller.name)
            if len(chosen) == limit:
                break
    return list(chosen.values())


def _best_partners(partners: Sequence[Sequence[Partner]], unwanted: set[str], limit: int) -> dict[str, Recommendation]:
    """By item, the best first."""
    squares: dict[str, float] = {}
    for item_partners in partners:
        for partner in item_partners:
            squares[partner.item] = squares.get(partner.item, 0.0) + partner.score * partner.score
    by_name = sorted(squares.keys() - unwanted)
    ranked = sorted(by_name, key=squares.__getitem__, reverse=True)
    return {item: Recommendation(item=item, score=sqrt(squares[item])) for item in ranked[:limit]}


def _add_reasons(chosen: dict[str, Recommendation], cart: Sequence[str], partners: Sequence[Sequence[Partner]]) -> None:
    """Give each recommendation the cart's items that it is a partner of, and its name in the catalogue."""
    for cart_item, item_partners in zip(cart, partners, strict=True):
        for partner in item_partners:
            if partner.item in chosen:
                recommendation = chosen[partner.item]
                recommendation.because = [*(recommendation.because or ()), cart_item]
                recommendation.name = partner.name
