"""The one way to name items in a flag or a parameter: a SKU, a name, or `COLUMN=VALUE`, each with wildcards."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain

from streamfim.core.catalogue import Catalogue
from streamfim.core.text import name_matcher


class ItemPatterns:
    """A test of whether an item fits any of some patterns."""

    def __init__(self, patterns: Collection[str], catalogue: Catalogue) -> None:
        self.fits = name_matcher(patterns)  # takes a name as it stands
        self._patterns = patterns
        self._catalogue = catalogue
        wanted: dict[str, list[str]] = {}
        for pattern in patterns if catalogue else ():
            header, equals, value = pattern.partition("=")
            if equals and (column := catalogue.column_named(header.strip())):
                wanted.setdefault(column, []).append(value.strip())
        self.columns = {column: name_matcher(values) for column, values in wanted.items()}

    def __call__(self, item: str) -> bool:
        """Judge an item as it is mined. A category fits `COLUMN=VALUE` if all its SKUs do."""
        if not self._catalogue or not self._patterns:
            return self.fits(item)
        skus = self._catalogue.members.get(item)
        if skus is None:
            return self.takes_sku(item)
        return self._names_category(item) or item in self._named_by_sku or all(map(self._has_value, skus))

    def takes_sku(self, sku: str) -> bool:
        """Judge an item as it is bought."""
        return self.fits(sku) or self.fits(self._catalogue.names.get(sku, sku)) or self._has_value(sku)

    def _has_value(self, sku: str) -> bool:
        return any(any(map(fits, self._catalogue.values(sku, column))) for column, fits in self.columns.items())

    def _names_category(self, item: str) -> bool:
        has_prefix = len(self._catalogue.roles.levels) > 1
        return self.fits(item) or (has_prefix and self.fits(item.partition("=")[2]))

    @cached_property
    def _named_by_sku(self) -> set[str]:
        """Where only categories are mined, a pattern that names none of them means those of the SKUs that it names."""
        catalogue = self._catalogue
        if catalogue.sku_column in catalogue.roles.levels:
            return set()
        alone = {pattern: ItemPatterns([pattern], catalogue) for pattern in self._patterns}
        others = [pattern for pattern, test in alone.items() if not any(map(test._names_category, catalogue.members))]
        exact = {item for pattern in others for item in catalogue.items_for(pattern)}
        fits = name_matcher(others)
        skus = catalogue.placed if any("*" in pattern or "?" in pattern for pattern in others) else {}
        named = (sku for sku in skus if fits(sku) or fits(catalogue.names.get(sku, sku)))
        return exact | {item for sku in named for _, item in catalogue.placed[sku]}


class UnmatchedPatterns:
    """Finds the patterns that fit nothing in the catalogue, and no item that has been seen. They are by flag."""

    def __init__(self, patterns: Mapping[str, Iterable[str]], catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._unmatched: dict[str, Callable[[str], bool]] = {
            f"{flag} {pattern!r}": ItemPatterns([pattern], catalogue) for flag in patterns for pattern in patterns[flag]
        }
        self._items: Sequence[str] | None = None
        self._seen = 0

    def notes(self, items: Sequence[str]) -> list[str]:
        """A sentence for each. A list of items that has only grown since the last call is not searched again."""
        if self._unmatched:
            listed = () if self._items is not None else (*self._catalogue.members, *self._catalogue.skus)
            new = items[self._seen :] if items is self._items else items
            self._unmatched = {
                name: fits for name, fits in self._unmatched.items() if not any(map(fits, chain(new, listed)))
            }
            self._items = items
            self._seen = len(items)
        return [f"{name} matches no item." for name in self._unmatched]
