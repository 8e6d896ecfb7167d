"""The user's table of SKUs, and what it says of each item: its name, price and categories."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from streamfim.core.text import folded


class CatalogueRoles(NamedTuple):
    """The columns that have a meaning, by their headers."""

    name: str | None = None
    categories: tuple[str, ...] = ()  # from narrow to wide
    levels: tuple[str, ...] = ()  # those that are mined


class LevelItem(NamedTuple):
    """What a SKU is in one of the levels."""

    value: str  # as the catalogue has it
    item: str  # as it is mined: with several levels, `column=value`


class Catalogue:
    """Columns of text, the SKUs first. A SKU may have several rows. With no columns it is false, and says nothing."""

    def __init__(
        self, columns: dict[str, list[str]], roles: CatalogueRoles, prices: dict[str, float] | None = None
    ) -> None:
        self.columns = columns
        self.roles = roles
        self.prices = prices or {}  # by SKU
        self.sku_column = next(iter(columns), "")
        self.skus = columns.get(self.sku_column, [])

    def __bool__(self) -> bool:
        return bool(self.columns)

    def column_named(self, name: str) -> str | None:
        """The header that a user means, whatever its letter case and punctuation."""
        return name if name in self.columns else self._headers.get(folded(name))

    def values(self, sku: str, column: str) -> list[str]:
        """A SKU's cells in a column. An unknown SKU has none."""
        cells = self.columns[column]
        return [cells[row] for row in self._rows.get(sku, ())]

    def value(self, item: str, column: str) -> str:
        """An item's cell in a column, or "". A category has one if all its SKUs agree."""
        if item in self.members:
            values = {value for sku in self.members[item] for value in self.values(sku, column)}
            return values.pop() if len(values) == 1 else ""
        return next(filter(None, self.values(item, column)), "")

    def categories_of(self, item: str) -> list[str]:
        """For each column of categories, from narrow to wide: the item's as `column=value`, or ""."""
        return [f"{column}={value}" if (value := self.value(item, column)) else "" for column in self.roles.categories]

    def items_for(self, given: str) -> list[str]:
        """The mined items that stand for what a caller names: an item, a SKU, or a SKU's name."""
        if not self or given in self.members:
            return [given]
        skus = [given] if given in self._rows else self._skus_by_name.get(given, [given])
        placed = (self.placed.get(sku, [LevelItem(sku, sku)]) for sku in skus)
        return list(dict.fromkeys(item for level_items in placed for _, item in level_items))

    @cached_property
    def names(self) -> dict[str, str]:
        """By SKU: its name, if it has one."""
        pairs = zip(reversed(self.skus), reversed(self.columns.get(self.roles.name or "", self.skus)), strict=True)
        return {sku: name for sku, name in pairs if name and name != sku}

    @cached_property
    def labels(self) -> dict[str, str]:
        """By mined item: its name, if it has one. A category such as aisle 2 has nothing to do with the SKU 2."""
        return {sku: name for sku, name in self.names.items() if sku not in self.members}

    @cached_property
    def placed(self) -> dict[str, list[LevelItem]]:
        """By SKU: what it is in each level in which it has a value."""
        levels = self.roles.levels
        placed: dict[str, list[LevelItem]] = {}
        for level in levels:
            prefix = f"{level}=" if len(levels) > 1 and level != self.sku_column else ""
            for sku, value in zip(self.skus, self.columns[level], strict=True):
                if value:
                    placed.setdefault(sku, []).append(LevelItem(value, prefix + value))
        return placed

    @cached_property
    def members(self) -> dict[str, Sequence[str]]:
        """By each category that is mined: its SKUs."""
        members: dict[str, list[str]] = {}
        mines_skus = self.sku_column in self.roles.levels
        for sku, level_items in self.placed.items():
            for _, item in level_items:
                if item != sku or not mines_skus:
                    members.setdefault(item, []).append(sku)
        return dict(members)

    @cached_property
    def _rows(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, sku in enumerate(self.skus):
            rows.setdefault(sku, []).append(row)
        return rows

    @cached_property
    def _skus_by_name(self) -> dict[str, list[str]]:
        skus: dict[str, list[str]] = {}
        for sku in sorted(self.names):
            skus.setdefault(self.names[sku], []).append(sku)
        return skus

    @cached_property
    def _headers(self) -> dict[str, str]:
        return {folded(header): header for header in reversed(self.columns)}


NO_CATALOGUE = Catalogue({}, CatalogueRoles())
