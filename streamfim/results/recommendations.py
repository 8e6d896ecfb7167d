"""From the partners of a cart's items to one ranked list."""

from collections.abc import Callable, Collection, Iterable, Sequence
from math import sqrt

import msgspec

BEST_SELLERS = 100


class Partner(msgspec.Struct, omit_defaults=True, gc=False):
    item: str
    score: float
    count: int
    lift: float
    name: str | None = None


class BestSeller(msgspec.Struct, omit_defaults=True, gc=False):
    item: str
    count: int
    name: str | None = None


class Recommendation(msgspec.Struct, omit_defaults=True):
    item: str
    score: float
    because: list[str] | None = None  # the cart's items that it goes with; None for a best seller
    name: str | None = None


def recommend(
    cart: Sequence[str],
    partners: Sequence[Sequence[Partner]],
    best_sellers: Callable[[], Iterable[BestSeller]],
    limit: int,
    exclude: Collection[str] = (),
) -> list[Recommendation]:
    """An item's score is the root of the sum of its squared scores as a partner of the cart's items; ties go by name.

    Best sellers fill what is left, with a score of 0 and no `because`.
    """
    scores: dict[str, float] = {}
    for its_partners in partners:
        for partner in its_partners:
            scores[partner.item] = scores.get(partner.item, 0.0) + partner.score * partner.score
    unwanted = {*cart, *exclude}
    ranked = sorted(sorted(scores.keys() - unwanted), key=scores.__getitem__, reverse=True)[:limit]
    chosen = {item: Recommendation(item, sqrt(scores[item])) for item in ranked}
    for reason, its_partners in zip(cart, partners, strict=True):
        for partner in its_partners:
            if partner.item in chosen:
                found = chosen[partner.item]
                found.because = [*(found.because or ()), reason]
                found.name = partner.name
    for seller in best_sellers() if len(chosen) < limit else ():
        if len(chosen) < limit and seller.item not in chosen and seller.item not in unwanted:
            chosen[seller.item] = Recommendation(seller.item, 0.0, None, seller.name)
    return list(chosen.values())
