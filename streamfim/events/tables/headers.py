"""The column names that are understood without flags, and finding a column that a flag names."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from streamfim.core.errors import InputError


def _combined(nouns: str, endings: str) -> str:
    return " ".join(noun + ending.strip("-") for noun in nouns.split() for ending in endings.split()) + " "


# Each runs from the surest name to the least sure, and is spelt as `folded` gives it. "-" is no ending.
_NUMBERED = "id no number num nr -"
_NAMES = {
    "order": _combined("order invoice transaction basket receipt bill ticket cart trans txn", _NUMBERED)
    + _combined("sale session visit", "id no number")
    + "tid bestellnummer rechnungsnummer commande pedido 订单号 订单编号 id",
    "item": "sku stockcode lineitemsku productsku "
    + _combined("product item article", "id code no number name description -")
    + "items products itemlist productlist itemspurchased itemsbought skus lineitemname "
    + "barcode ean upc gtin asin artikel produkt produit producto produto 商品 商品名称 description",
    "quantity": "quantity qty lineitemquantity quantityordered orderquantity quantitysold units unitssold "
    + "menge anzahl quantite cantidad quantidade 数量",
    "date": _combined("order invoice transaction purchase sale event", "datetime timestamp date")
    + "datetime timestamp date createdat orderedat purchasedat datum fecha 日期",
    "time": _combined("order invoice transaction purchase event", "time") + "time uhrzeit heure hora 时间",
    "customer": _combined("customer member user client", _NUMBERED),
}
RECOGNISED = {role: names.split() for role, names in _NAMES.items()}
_ROW_NUMBERS = {"unnamed0", "index", "row", "rownumber", "no", "sno", "srno", "slno", "indexlevel0"}


def folded(name: str) -> str:
    """The name without letter case, accents, spaces or punctuation: `Order ID` is `order_id`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold())


def recognise(header: Sequence[str], taken: Iterable[int] = ()) -> dict[str, int]:
    """The best column for each role that the header has one for."""
    free = set(range(len(header))).difference(taken)
    columns = {folded(header[index]): index for index in sorted(free, reverse=True)}
    found = {role: [columns[name] for name in names if name in columns] for role, names in RECOGNISED.items()}
    return {role: indexes[0] for role, indexes in found.items() if indexes}


def is_row_number(name: str) -> bool:
    return name in ("", "#") or folded(name) in _ROW_NUMBERS


def is_numbered(names: Sequence[str]) -> bool:
    """Whether the names only count columns, as `Item 1, Item 2` and a frame's `0, 1, 2` do."""
    stem = r"item|items|product|article|column|col|field|v|"
    matches = [re.fullmatch(rf"({stem})(\d{{1,6}})", folded(name)) for name in names]
    numbers = [int(match[2]) for match in matches if match]
    if not names or len(numbers) < len(names):
        return False
    return sorted(numbers) in (list(range(len(names))), list(range(1, len(names) + 1)))


def matching_columns(name: str, header: Sequence[str]) -> list[int]:
    exact = [index for index, title in enumerate(header) if title == name]
    return exact or [index for index, title in enumerate(header) if folded(title) == folded(name) != ""]


def find_column(flag: str, name: str, header: Sequence[str]) -> int:
    """The column with this name, in any letter case, or else with this number, counted from 1."""
    found = matching_columns(name, header)
    if len(found) > 1:
        raise InputError(f"{flag}: {len(found)} columns are named {name!r}; give the number of one")
    if found:
        return found[0]
    if re.fullmatch(r"[1-9]\d{0,5}", name) and (not header or int(name) <= len(header)):
        return int(name) - 1
    if not header:
        raise InputError(f"{flag}: there is no header with {name!r}; give the column's number, from 1")
    close = difflib.get_close_matches(name, header, 1)
    hint = f"did you mean {close[0]!r}?" if close else f"the columns are {listed(header)}"
    raise InputError(f"{flag}: there is no column named {name!r}; {hint}")


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12]) + (", …" if len(names) > 12 else "")
