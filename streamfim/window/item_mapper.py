"""What an item is mined as: itself, nothing, or its categories in the catalogue."""

from streamfim.config.fields import Fields
from streamfim.config.options import refuse_unknown
from streamfim.config.settings import BasketSettings
from streamfim.core.text import name_matcher
from streamfim.events.tables.headers import folded

_LABEL_HEADERS = ("name", "productname", "itemname", "title", "producttitle", "description", "label")


class ItemMapper:
    def __init__(self, settings: BasketSettings, fields: Fields) -> None:
        self.settings = settings
        self.changes_items = bool(settings.ignore_item or settings.level)
        self.labels: dict[str, str] = {}
        self.ancestors: dict[str, set[str]] = {}  # the items of other levels that an item always comes with
        self.level_items: set[str] = set()
        self._names: dict[str, str] = {}  # by SKU
        self._categories = set[str]()
        self._key = ""
        self._levels: dict[str, list[tuple[str, str]]] = {}  # by SKU: each value, and its name as an item
        self._is_ignored = name_matcher(settings.ignore_item)
        if settings.catalogue:
            from streamfim.events.files import read_catalogue  # the file readers are slow to import

            self._learn(read_catalogue(settings.catalogue, fields))

    def _learn(self, columns: dict[str, list[str]]) -> None:
        key, *others = columns
        by_folded = {folded(header): header for header in reversed(others)}
        label = next((by_folded[header] for header in _LABEL_HEADERS if header in by_folded), None)
        for sku, name in zip(columns[key], columns[label or key], strict=True):
            if name and name != sku:
                self._names.setdefault(sku, name)
        by_folded[folded(key)] = key
        levels = list(dict.fromkeys(by_folded.get(folded(level), level) for level in self.settings.level))
        refuse_unknown(levels, columns, "column of the catalogue")
        for level in levels:
            prefix = f"{level}=" if len(levels) > 1 and level != key else ""
            for sku, value in zip(columns[key], columns[level], strict=True):
                if value:
                    self._levels.setdefault(sku, []).append((value, prefix + value))
        for pairs in self._levels.values() if len(levels) > 1 else ():
            items = {item for _, item in pairs}
            for item in items:
                self.ancestors[item] = self.ancestors.get(item, items) & items - {item}
        self.level_items = {item for pairs in self._levels.values() for _, item in pairs}
        # A category such as aisle 2 has nothing to do with the SKU 2.
        self._categories = self.level_items if key not in levels else set()
        self._key = key
        self.labels = {sku: name for sku, name in self._names.items() if sku not in self._categories}

    def meanings(self, name: str) -> list[str]:
        """An item that the catalogue does not place stays as it is, unless a category has its name."""
        if self._is_ignored(name) or self._is_ignored(self._names.get(name, name)):
            return []
        pairs = self._levels.get(name) or [(name, f"{self._key}={name}" if name in self._categories else name)]
        return [item for value, item in pairs if not self._is_ignored(value) and not self._is_ignored(item)]

    def label(self, name: str) -> str:
        return self.labels.get(name, name)
