"""All that the store says of one item, apart from its rules."""

from typing import Annotated, TypedDict

import msgspec

from streamfim.core.patterns import ItemPatterns
from streamfim.formats.meta import Meta
from streamfim.results.recommendations import Partner
from streamfim.results.shelf import Shelf


class PartnerFacts(TypedDict):
    """An item that is bought with the product, in `count` baskets."""

    item: str
    name: str | None
    count: int
    lift: float
    unavailable: bool


class Product(TypedDict):
    """One item in one window and segment."""

    item: str
    name: str | None
    count: Annotated[int, msgspec.Meta(description="The baskets that hold it.")]
    baskets: int
    catalogue: Annotated[dict[str, str], msgspec.Meta(description="Its values in the columns of categories.")]
    price: float | None
    banned: Annotated[bool, msgspec.Meta(description="Whether the worker's settings keep it out of every list.")]
    unavailable: bool
    partners: list[PartnerFacts]
    partners_of_category: Annotated[bool, msgspec.Meta(description="It has none, so these are its category's.")]
    partners_of_all_segments: bool


def describe_product(given: str, count: int, meta: Meta, shelf: Shelf) -> Product:
    """Put the facts together. The shelf must have an entry for the item as it was given."""
    catalogue = shelf.catalogue
    entry = shelf.entries[given]
    item = entry.items[0]
    settings = meta["settings"]
    is_banned = ItemPatterns([*settings.get("never_recommend", ()), *settings.get("not_consequent", ())], catalogue)
    is_allowed = ItemPatterns(settings.get("consequent", ["*"]), catalogue)

    def facts_of(partner: Partner) -> PartnerFacts:
        is_unavailable = partner.item in shelf.unavailable
        return PartnerFacts(
            item=partner.item, name=partner.name, count=partner.count, lift=partner.lift, unavailable=is_unavailable
        )

    return Product(
        item=item,
        name=catalogue.labels.get(item),
        count=count,
        baskets=meta["baskets"],
        catalogue={column: value for column in catalogue.roles.categories if (value := catalogue.value(item, column))},
        price=None if item in catalogue.members else catalogue.prices.get(item),
        banned=is_banned(item) or not is_allowed(item),
        unavailable=item in shelf.unavailable,
        partners=list(map(facts_of, entry.partners())),
        partners_of_category=entry.is_of_category,
        partners_of_all_segments=entry.is_overall,
    )
