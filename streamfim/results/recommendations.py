"""Ranking the partners of a cart's items into one list of recommendations."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import sqrt
from typing import NamedTuple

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


class CartItem(NamedTuple):
    """What a caller has put into the cart, and its partners."""

    given: str
    partners: Sequence[Partner]
    is_of_category: bool = False  # the partners are, since it has none of its own
    is_overall: bool = False  # they are the whole shop's, although a segment was asked for


def ranked(cart: Sequence[CartItem], bonuses: Mapping[str, float]) -> Iterator[Recommendation]:
    """Yield the items that go with a cart, the best first; ties go by name.

    An item's score is the root of the sum of its squared scores as a partner of the cart's items, plus its bonus.
    """
    squares = dict.fromkeys(bonuses, 0.0)
    partners_of = [{partner.item: partner for partner in entry.partners} for entry in cart]
    for entry in cart:
        for partner in entry.partners:
            squares[partner.item] = squares.get(partner.item, 0.0) + partner.score * partner.score
    scores = dict(zip(squares, map(sqrt, squares.values()), strict=True))
    for item, bonus in bonuses.items():
        scores[item] += bonus

    for item in sorted(sorted(scores), key=scores.__getitem__, reverse=True):
        found = Recommendation(item=item, score=scores[item])
        places = [place for place, partners in enumerate(partners_of) if item in partners]
        if places:
            found.because = [cart[place].given for place in places]
            found.name = partners_of[places[0]][item].name
            if all(cart[place].is_of_category for place in places):
                found.basis = "category"
            if all(cart[place].is_overall for place in places):
                found.scope = "all segments"
        if item in bonuses:
            found.basis = "history"
        yield found


def first_allowed(
    candidates: Iterable[Recommendation],
    limit: int,
    is_unwanted: Callable[[str], bool],
    kind_of: Callable[[str], str],
    taken_kinds: set[str],
) -> list[Recommendation]:
    """Choose up to `limit` different items, each of a kind that is not yet taken. The kind "" is never taken."""
    chosen: dict[str, Recommendation] = {}
    for candidate in candidates if limit else ():
        item = candidate.item
        kind = kind_of(item)
        if item not in chosen and not (kind and kind in taken_kinds) and not is_unwanted(item):
            chosen[item] = candidate
            taken_kinds.add(kind)
            if len(chosen) == limit:
                break
    return list(chosen.values())
