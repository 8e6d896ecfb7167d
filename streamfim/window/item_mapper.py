"""What each item is mined as: itself, nothing, or its categories in the catalogue."""

from functools import cached_property

from streamfim.config.settings import BasketSettings
from streamfim.core.catalogue import Catalogue, LevelItem
from streamfim.core.patterns import ItemPatterns


class ItemMapper:
    """Applies --ignore-item and --level to item names."""

    def __init__(self, settings: BasketSettings, catalogue: Catalogue) -> None:
        self.settings = settings
        self.catalogue = catalogue
        self.changes_items = bool(settings.ignore_item or settings.level)
        self.labels = catalogue.labels
        self.level_items = {item for level_items in catalogue.placed.values() for _, item in level_items}
        self._ignored = ItemPatterns(settings.ignore_item, catalogue)

    def mined_as(self, name: str) -> list[str]:
        """The items that stand for this one in a basket. One that the catalogue does not place stays as it is."""
        if self._ignored.takes_sku(name):
            return []
        catalogue = self.catalogue
        unplaced = f"{catalogue.sku_column}={name}" if name in catalogue.members else name  # aisle 2 is not SKU 2
        level_items = catalogue.placed.get(name) or [LevelItem(name, unplaced)]
        return [item for value, item in level_items if not self._ignored.fits(value) and not self._ignored.fits(item)]

    def maps_like(self, other: "ItemMapper") -> bool:
        """Tell whether a mapper with another catalogue makes the same baskets."""
        if not self.changes_items:
            return True
        listed = {*self.catalogue.skus, *other.catalogue.skus, *self.level_items, *other.level_items}
        return all(self.mined_as(name) == other.mined_as(name) for name in listed)

    def label(self, name: str) -> str:
        """The catalogue's name for an item, or else the item itself."""
        return self.labels.get(name, name)

    @cached_property
    def ancestors(self) -> dict[str, set[str]]:
        """By item: those of other levels that it always comes with."""
        ancestors: dict[str, set[str]] = {}
        for level_items in self.catalogue.placed.values() if len(self.catalogue.roles.levels) > 1 else ():
            items = {item for _, item in level_items}
            for item in items:
                ancestors[item] = (ancestors.get(item, items) & items) - {item}
        return ancestors
