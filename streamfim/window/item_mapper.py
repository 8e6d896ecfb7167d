"""What each item is mined as: itself, nothing, or its categories in the catalogue."""

from typing import NamedTuple

from streamfim.config.fields import Fields
from streamfim.config.options import refuse_unknown
from streamfim.config.settings import BasketSettings
from streamfim.core.text import folded, name_matcher

_NAME_HEADERS = ("name", "productname", "itemname", "title", "producttitle", "description", "label")


class _Category(NamedTuple):
    value: str  # as the catalogue has it
    item: str  # as it is mined: with several levels, `column=value`


class ItemMapper:
    """Applies --ignore-item, --catalogue and --level to item names."""

    def __init__(self, settings: BasketSettings, fields: Fields) -> None:
        self.settings = settings
        self.changes_items = bool(settings.ignore_item or settings.level)
        self.labels: dict[str, str] = {}  # the catalogue's name for each item that has one
        self.ancestors: dict[str, set[str]] = {}  # the items of other levels that an item always comes with
        self.level_items: set[str] = set()  # every item that --level can give
        self._sku_column = ""
        self._names: dict[str, str] = {}  # by SKU
        self._categories: dict[str, list[_Category]] = {}  # by SKU
        self._category_items: set[str] = set()  # the level items that are no SKUs
        self._is_ignored = name_matcher(settings.ignore_item)
        if settings.catalogue:
            from streamfim.events.files import read_catalogue  # the file readers are slow to import

            self._use_catalogue(read_catalogue(settings.catalogue, fields))

    def mined_as(self, name: str) -> list[str]:
        """The items that stand for this one in a basket. One that the catalogue does not place stays as it is."""
        if self._is_ignored(name) or self._is_ignored(self._names.get(name, name)):
            return []
        categories = self._categories.get(name)
        if not categories:
            # A category such as aisle 2 has nothing to do with the SKU 2.
            item = f"{self._sku_column}={name}" if name in self._category_items else name
            categories = [_Category(name, item)]
        return [item for value, item in categories if not self._is_ignored(value) and not self._is_ignored(item)]

    def label(self, name: str) -> str:
        """The catalogue's name for an item, or else the item itself."""
        return self.labels.get(name, name)

    def _use_catalogue(self, columns: dict[str, list[str]]) -> None:
        self._sku_column, *others = columns
        headers = {folded(header): header for header in reversed(others)}
        name_column = next((headers[header] for header in _NAME_HEADERS if header in headers), self._sku_column)
        for sku, name in zip(columns[self._sku_column], columns[name_column], strict=True):
            if name and name != sku:
                self._names.setdefault(sku, name)

        headers[folded(self._sku_column)] = self._sku_column
        levels = list(dict.fromkeys(headers.get(folded(level), level) for level in self.settings.level))
        refuse_unknown(levels, columns, "column of the catalogue")
        self._place_skus(columns, levels)
        if len(levels) > 1:
            self._find_ancestors()
        if self._sku_column not in levels:
            self._category_items = self.level_items
        self.labels = {sku: name for sku, name in self._names.items() if sku not in self._category_items}

    def _place_skus(self, columns: dict[str, list[str]], levels: list[str]) -> None:
        for level in levels:
            prefix = f"{level}=" if len(levels) > 1 and level != self._sku_column else ""
            for sku, value in zip(columns[self._sku_column], columns[level], strict=True):
                if value:
                    self._categories.setdefault(sku, []).append(_Category(value, prefix + value))
                    self.level_items.add(prefix + value)

    def _find_ancestors(self) -> None:
        for categories in self._categories.values():
            items = {category.item for category in categories}
            for item in items:
                self.ancestors[item] = (self.ancestors.get(item, items) & items) - {item}
