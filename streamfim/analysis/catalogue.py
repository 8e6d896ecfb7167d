"""Loading the catalogue, and finding which of its columns hold the names, the prices and the categories."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from streamfim.config.fields import NONE, Fields
from streamfim.config.options import refuse_unknown
from streamfim.config.settings import BasketSettings
from streamfim.core.catalogue import NO_CATALOGUE, Catalogue, CatalogueRoles
from streamfim.core.errors import InputError
from streamfim.core.text import folded

# As `folded` gives them.
_NAME_HEADERS = ("name", "productname", "itemname", "title", "producttitle", "description", "label")
_PRICE_HEADERS = ("price", "unitprice", "saleprice", "retailprice", "listprice", "variantprice", "regularprice")
_CATEGORY_HEADER = re.compile(
    r"(product|item)?(sub)?(category|type|class|group|family|commodity|aisle|department)(name|desc|id)?"
)
_AMOUNT = re.compile(r"[^\d.,-]*(\d[\d.,'\s]*|[.,]\d+)\D*")
_HAS_DECIMAL_COMMA = re.compile(r",(\d\d?|\d{4,})$|\..*,|^0,")


def load_catalogue(settings: BasketSettings, fields: Fields) -> Catalogue:
    """Read the catalogue that the settings name, if any. Raises InputError, also for a column that it lacks."""
    if settings.catalogue is None:
        return NO_CATALOGUE
    from streamfim.events.files.catalogue import catalogue_columns, read_catalogue  # slow to import
    from streamfim.events.frames import frame_table

    if isinstance(settings.catalogue, Path):
        columns = read_catalogue(settings.catalogue, fields)
    else:
        columns = catalogue_columns(*frame_table(settings.catalogue.frame))
    table = Catalogue(columns, CatalogueRoles())
    roles = CatalogueRoles(
        name=_chosen_column(table, settings.name_column, _NAME_HEADERS),
        categories=columns_named(table, settings.category_column) if settings.category_column else _categories(table),
        levels=columns_named(table, settings.level),
    )
    price_column = _chosen_column(table, settings.price_column, _PRICE_HEADERS)
    prices = _prices(table.skus, columns[price_column]) if price_column else {}
    if price_column and settings.price_column and not prices:
        raise InputError(f"--price-column: the column {price_column!r} of the catalogue holds no number")
    return Catalogue(columns, roles, prices)


def columns_named(catalogue: Catalogue, names: Iterable[str]) -> tuple[str, ...]:
    """The headers that some flags mean. Raises InputError for a column that the catalogue lacks."""
    headers = tuple(dict.fromkeys(catalogue.column_named(name) or name for name in names))
    headers = tuple(header for header in headers if header != NONE or header in catalogue.columns)
    refuse_unknown(headers, catalogue.columns, "column of the catalogue")
    return headers


def _chosen_column(table: Catalogue, given: str | None, known_headers: Sequence[str]) -> str | None:
    found = columns_named(table, [given]) if given else map(table.column_named, known_headers)
    return next((column for column in found if column and column != table.sku_column), None)


def _categories(table: Catalogue) -> tuple[str, ...]:
    """The columns with a usual name for a category. The more values one has, the narrower it is."""
    headers = [header for header in list(table.columns)[1:] if _CATEGORY_HEADER.fullmatch(folded(header))]
    return tuple(sorted(headers, key=lambda header: -len(set(table.columns[header]))))


def _prices(skus: list[str], cells: list[str]) -> dict[str, float]:
    """By SKU, of the cells that hold an amount, such as `£1,200.50` or `2,55 €`. The column has one decimal mark."""
    amounts = {cell: match[1].strip() for cell in set(cells) if (match := _AMOUNT.fullmatch(cell))}
    mark = "," if any(map(_HAS_DECIMAL_COMMA.search, amounts.values())) else "."
    numbers = {}
    for cell, amount in amounts.items():
        own_mark = "." if re.search(r"\.\d\d?$", amount) else mark  # as in a workbook's cell of a number
        with suppress(ValueError):
            numbers[cell] = float(re.sub(rf"[^\d{own_mark}]", "", amount).replace(",", "."))
    return {sku: numbers[cell] for sku, cell in zip(reversed(skus), reversed(cells), strict=True) if cell in numbers}
