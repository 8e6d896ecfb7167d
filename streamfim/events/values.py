"""Reads one cell of a table, or one field of a record, as a name, a list of items, a quantity or a boolean.

A function that cannot read its value raises InputError. The message becomes the reason for rejecting the record,
so it never quotes the value.
"""

import ast
import csv
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import NamedTuple
from uuid import UUID

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.text import to_name


class BooleanStyle(NamedTuple):
    """One way to write true and false in a one-hot table, in lower case. A table keeps to one style."""

    true_words: set[str]
    false_words: set[str]

    @property
    def words(self) -> set[str]:
        """The words for true and for false together."""
        return self.true_words | self.false_words


BOOLEAN_STYLES = [
    BooleanStyle({"1", "1.0"}, {"0", "0.0"}),
    BooleanStyle({"true", "wahr", "vrai", "verdadero"}, {"false", "falsch", "faux", "falso"}),
    BooleanStyle({"yes"}, {"no"}),
    BooleanStyle({"y"}, {"n"}),
    BooleanStyle({"t"}, {"f", "?"}),
    BooleanStyle({"x", "✓"}, {"-"}),
]
_BOOLEANS = {word: word in style.true_words for style in BOOLEAN_STYLES for word in style.words}

LIST_BRACKETS = ("[]", "{}")
# As WooCommerce lists an order: "2× Tea, 1× Mug, blue".
COUNT_BEFORE_ITEM = re.compile(r"(?:^|[,;|]\s*)(-?\d+) ?[×xX]\s+")

# Only the sign matters, so it makes no difference which mark is the decimal one.
_QUANTITY = re.compile(
    r"(?P<prefix>[-(+]?) ?"  # a sign, or the bracket that accountants put around a negative number
    r"(?P<digits>[.,]?\d[\d.,' ]*)"
    r"(?:e[-+]?\d+)?"
    r"(?P<suffix>[-)]?) ?"
    r"[^\W\d]*\.?",  # a unit, such as "pcs."
    re.IGNORECASE,
)


def cell_name(value: object) -> str:
    """Return the item, id or segment that a cell stands for, or "" for a blank.

    This is `to_name`, extended to the booleans, dates, UUIDs and bytes that a typed table can hold.
    """
    if isinstance(value, str):
        return to_name(value)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, date | time | timedelta | UUID):
        return str(value)
    if isinstance(value, bytes):
        return to_name(value.decode(errors="surrogateescape"))
    return to_name(value)


def cell_text(value: object) -> str:
    """Return any cell as text, for comparisons and for judging a table's layout. Unlike `cell_name`, never raises."""
    if isinstance(value, tuple):
        return str(list(value))
    try:
        return cell_name(value)
    except InputError:
        return str(value)


def cell_items(value: object, separator: str | None) -> list[str]:
    """Return the items in a cell, without blanks. It may hold one item, a tuple of them, or text with a separator."""
    parts: Iterable[object] = [value]
    if isinstance(value, tuple):
        parts = value
    elif separator and isinstance(value, str):
        parts = _split_items(value.strip(), separator)
    return [name for name in map(cell_name, parts) if name]


def counted_items(value: object) -> list[str]:
    """Return the items of a cell in which each follows its quantity. One of zero or less is left out."""
    uncounted, *parts = COUNT_BEFORE_ITEM.split(cell_text(value))
    bought = [name for quantity, name in zip(parts[::2], parts[1::2], strict=True) if int(quantity) > 0]
    return [name for name in map(to_name, [uncounted, *bought]) if name]


def _split_items(text: str, separator: str) -> Iterable[object]:
    if text[:1] + text[-1:] in LIST_BRACKETS:  # how a frame's list column is saved, or an array of PostgreSQL
        try:
            return list(ast.literal_eval(f"[{text[1:-1]}]"))
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            text = text[1:-1]
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise InputError("the items in a cell cannot be split") from None


def is_positive(quantity: object) -> bool:
    """Tell whether a quantity is above zero. Text such as `1.234,5`, `(2)` or `3 pcs` is understood.

    Raises InputError if the quantity is blank or is not a number.
    """
    return _sign(quantity) > 0


def is_negative(quantity: object) -> bool:
    """Tell whether a quantity is below zero, as that of a return is. What is not a number is not, so nothing raises."""
    try:
        return _sign(quantity) < 0
    except InputError:
        return False


def _sign(quantity: object) -> int:
    if isinstance(quantity, str):
        text = unicodedata.normalize("NFKC", quantity).strip().replace("−", "-")
        if match := _QUANTITY.fullmatch(text):
            if not any(digit.isdecimal() and int(digit) for digit in match["digits"]):
                return 0
            return -1 if match["prefix"] in ("-", "(") or match["suffix"] == "-" else 1
    elif isinstance(quantity, Real | Decimal) and not isinstance(quantity, bool):
        if quantity == 0:
            return 0
        is_nan = quantity != quantity
        if not is_nan:
            return -1 if quantity < 0 else 1
    raise InputError("the quantity is not a number; see --quantity-field")


def is_item_present(cell: object) -> bool:
    """Tell whether a cell of a one-hot table puts its column's item in the basket: it is true, or a count above zero.

    A blank is false. Raises InputError for a cell that is neither a boolean nor a number.
    """
    word = cell_text(cell).casefold()
    if word in _BOOLEANS:
        return _BOOLEANS[word]
    if not word:
        return False
    try:
        return is_positive(word)
    except InputError:
        raise InputError("a cell is neither true, false nor a count") from None


def joined_id(parts: Sequence[str]) -> str:
    """Join the values of several id fields into one id, such that (1, 23) and (12, 3) differ.

    Returns "" if all the parts are blank. Raises InputError if only some are.
    """
    if not any(parts):
        return ""
    if not all(parts):
        raise InputError("a part of the id is missing")
    escaped = (part.replace("\\", "\\\\").replace("|", "\\|") for part in parts)
    return to_name("|".join(escaped))


def accepted_values(where: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    """Group the values of `--where` by field. A record matches if each field holds one of that field's values."""
    accepted: dict[str, set[str]] = {}
    for field, value in where:
        accepted.setdefault(field, set()).add(to_name(value))
    return accepted
