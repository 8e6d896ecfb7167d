"""Finds a table's columns by their names: those that are recognised without flags, and those that a flag names."""

import difflib
import re
from collections.abc import Collection, Sequence
from typing import Literal

from streamfim.core.errors import InputError
from streamfim.core.text import folded

Role = Literal["order", "item", "quantity", "date", "time", "customer", "status", "cancelled"]
RecognisedColumns = dict[Role, int]  # the index of the column, for each role that has one


def _compounds(nouns: Sequence[str], suffixes: Sequence[str]) -> list[str]:
    return [noun + suffix for noun in nouns for suffix in suffixes]


_ORDER_NOUNS = ["order", "invoice", "transaction", "basket", "receipt", "bill", "ticket", "cart", "trans", "txn", "trx"]
_CUSTOMER_NOUNS = ["customer", "member", "user", "client", "household", "shopper", "buyer", "cust"]
_ID_SUFFIXES = ["id", "no", "number", "num", "nr", ""]

# Each list runs from the surest name to the least sure. The names are written as `folded` gives them, and are
# grouped by kind or by language.
_KNOWN_NAMES: dict[Role, list[str]] = {
    "order": [
        *_compounds(_ORDER_NOUNS, _ID_SUFFIXES),
        "amazonorderid",
        *_compounds(["sale", "session", "visit"], ["id", "no", "number"]),
        "tid",
        *["bestellnummer", "rechnungsnummer", "commande", "pedido", "订单号", "订单编号"],
        "id",
    ],
    "item": [
        *["sku", "stockcode", "lineitemsku", "productsku"],
        *_compounds(["product", "item", "article"], ["id", "code", "no", "number", "name", "description", ""]),
        *["items", "products", "itemlist", "productlist", "itemspurchased", "itemsbought", "skus", "lineitemname"],
        *["itemtitle", "producttitle"],
        *["barcode", "ean", "upc", "gtin", "asin"],
        *["artikel", "produkt", "produit", "producto", "produto", "商品", "商品名称"],
        "description",
    ],
    "quantity": [
        *["quantity", "qty", "lineitemquantity", "quantityordered", "orderquantity", "quantitysold"],
        *["units", "unitssold", "quantitypurchased", "itemquantity"],
        *["menge", "anzahl", "quantite", "cantidad", "quantidade", "数量"],
    ],
    "date": [
        *_compounds(
            ["order", "invoice", "transaction", "purchase", "sale", "event"], ["datetime", "timestamp", "date", "dt"]
        ),
        *["datetime", "timestamp", "date", "createdat", "orderedat", "purchasedat"],
        *["datum", "fecha", "日期"],
    ],
    "time": [
        *_compounds(["order", "invoice", "transaction", "purchase", "event"], ["time"]),
        *["time", "uhrzeit", "heure", "hora", "时间"],
    ],
    "customer": [
        *_compounds(_CUSTOMER_NOUNS, ["id", "key", "no", "number", "num", "nr", "code", "email"]),
        *["kundennummer", "kundennr", "idcliente", "idclient", "客户编号", "会员号", "email"],
        *_compounds(_CUSTOMER_NOUNS, ["", "name"]),
    ],
}
# These alone do not show a row to be a header.
_NAMES_OF_CANCELS: dict[Role, list[str]] = {
    "status": ["orderstatus", "status", "financialstatus"],
    "cancelled": _compounds(["cancelled", "canceled"], ["at", "on", "date"]),
}
_ROW_NUMBER_NAMES = {"unnamed0", "index", "row", "rownumber", "no", "sno", "srno", "slno", "indexlevel0"}
_POSITION_NAMES = set(_compounds(["item"], _ID_SUFFIXES))
_NUMBERED_NAME = re.compile(r"(?:item|items|product|article|column|col|field|v|)(?P<number>\d{1,6})")
_COLUMN_NUMBER = re.compile(r"[1-9]\d{0,5}")

_MAX_QUOTED_NAMES = 12
_MAX_QUOTED_LENGTH = 40


def recognise_columns(header: Sequence[str]) -> RecognisedColumns:
    """Find the column with the surest name for each role. A role for which no column has a known name is left out."""
    index_by_name = _index_by_name(header, ())
    found = {
        role: [index_by_name[name] for name in names if name in index_by_name] for role, names in _KNOWN_NAMES.items()
    }
    return {role: indexes[0] for role, indexes in found.items() if indexes}


def candidate_columns(header: Sequence[str], role: Role, excluded: Collection[int] = ()) -> list[int]:
    """List the columns with a known name for a role, the surest first. Of two with one name, the first is taken."""
    index_by_name = _index_by_name(header, excluded)
    names = (_KNOWN_NAMES | _NAMES_OF_CANCELS)[role]
    if role == "order" and "lineitemname" in index_by_name:  # Shopify's export calls an order's number its name
        names = ["name", *names]
    return [index_by_name[name] for name in names if name in index_by_name]


def _index_by_name(header: Sequence[str], excluded: Collection[int]) -> dict[str, int]:
    return {folded(header[index]): index for index in reversed(range(len(header))) if index not in excluded}


def is_row_number_name(name: str) -> bool:
    """Tell whether this is a usual name for a column that numbers the rows. A blank name is one."""
    return name in ("", "#") or folded(name) in _ROW_NUMBER_NAMES


def may_name_a_kind_of_customer(name: str) -> bool:
    """Tell whether a known name for a customer may as well head values such as "Member" and "Normal"."""
    return folded(name) in _CUSTOMER_NOUNS


def may_number_lines(name: str) -> bool:
    """Tell whether a known name for an item, such as `Item No`, may as well mean the place of a line in its order."""
    return folded(name) in _POSITION_NAMES


def are_numbered_names(names: Sequence[str]) -> bool:
    """Tell whether the names only count the columns, as `Item 1, Item 2` and a frame's `0, 1, 2` do."""
    matches = [_NUMBERED_NAME.fullmatch(folded(name)) for name in names]
    numbers = sorted(int(match["number"]) for match in matches if match)
    if not names or len(numbers) < len(names):
        return False
    from_zero = list(range(len(names)))
    from_one = list(range(1, len(names) + 1))
    return numbers in (from_zero, from_one)


def matching_columns(name: str, header: Sequence[str]) -> list[int]:
    """Find the columns with exactly this name, or failing that, those whose folded name is the same."""
    exact = [index for index, column_name in enumerate(header) if column_name == name]
    folded_name = folded(name)
    if exact or not folded_name:
        return exact
    return [index for index, column_name in enumerate(header) if folded(column_name) == folded_name]


def find_column(flag: str, name: str, header: Sequence[str]) -> int:
    """Find the index of the column that a flag means by its name, or else by its number counted from 1.

    Raises InputError, which starts with the flag, if there is no such column or there are several.
    """
    matches = matching_columns(name, header)
    if len(matches) > 1:
        raise InputError(f"{flag}: {len(matches)} columns are named {name!r}; give the number of one")
    if matches:
        return matches[0]
    if _COLUMN_NUMBER.fullmatch(name) and (not header or int(name) <= len(header)):
        return int(name) - 1
    if not header:
        raise InputError(f"{flag}: there is no header with {name!r}; give the column's number, from 1")
    similar = difflib.get_close_matches(name, header, 1)
    hint = f"did you mean {similar[0]!r}?" if similar else f"the columns are {quote_names(header)}"
    raise InputError(f"{flag}: there is no column named {name!r}; {hint}")


def quote_names(names: Sequence[str]) -> str:
    """List names for a message, in quotes. A long name and a long list are cut short."""
    quoted = [repr(name[:_MAX_QUOTED_LENGTH]) for name in names[:_MAX_QUOTED_NAMES]]
    if len(names) > _MAX_QUOTED_NAMES:
        quoted.append("…")
    return ", ".join(quoted)
