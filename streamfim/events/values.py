"""What one value means: a name, a quantity, a tick. Each raises InputError with a reason fit for a Note."""

import ast
import csv
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from uuid import UUID

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.text import to_name

# The ways to write "present" and "absent" in a one-hot table. A table keeps to one of them.
TICK_STYLES = [
    ({"1", "1.0"}, {"0", "0.0"}),
    ({"true", "wahr", "vrai", "verdadero"}, {"false", "falsch", "faux", "falso"}),
    ({"yes"}, {"no"}),
    ({"y"}, {"n"}),
    ({"t"}, {"f", "?"}),
    ({"x", "✓"}, {"-"}),
]
TICKS = {word: word in present for present, absent in TICK_STYLES for word in present | absent}

# Only the sign matters, so it makes no difference which mark is the decimal one.
_QUANTITY = re.compile(
    r"(?P<sign>[-(+]?) ?(?P<digits>[.,]?\d[\d.,' ]*)(?:e[-+]?\d+)?(?P<after>[-)]?) ?[^\W\d]*\.?", re.I
)


def cell_name(value: object) -> str:
    """`to_name`, for the further types that a typed table holds."""
    if isinstance(value, str):
        return to_name(value)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, date | time | timedelta | Decimal | UUID):
        return str(value)
    if isinstance(value, bytes):
        return to_name(value.decode(errors="surrogateescape"))
    return to_name(value)


def cell_text(value: object) -> str:
    """A cell as text to judge a table by. Unlike a name, any value has one."""
    if isinstance(value, tuple):
        return str(list(value))
    try:
        return cell_name(value)
    except InputError:
        return str(value)


def cell_items(value: object, separator: str | None) -> list[str]:
    """The names in a cell that holds one item, a list of them, or several with a separator."""
    parts: Iterable[object] = [value]
    if isinstance(value, tuple):
        parts = value
    elif separator and isinstance(value, str):
        parts = _split(value.strip(), separator)
    return [name for name in map(cell_name, parts) if name]


def _split(text: str, separator: str) -> Iterable[object]:
    try:
        if text.startswith("[") and text.endswith("]"):  # how a frame's list column is saved
            return list(ast.literal_eval(text))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        text = text[1:-1]
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise InputError("the items in a cell cannot be split") from None


def is_positive(quantity: object) -> bool:
    if isinstance(quantity, str):
        text = unicodedata.normalize("NFKC", quantity).strip().replace("−", "-")
        if match := _QUANTITY.fullmatch(text):
            negative = match["sign"] in ("-", "(") or match["after"] == "-"
            return not negative and any(digit.isdecimal() and int(digit) for digit in match["digits"])
    elif isinstance(quantity, Real | Decimal) and not isinstance(quantity, bool) and quantity == quantity:
        return not quantity <= 0
    raise InputError("the quantity is not a number; see --quantity-field")


def is_ticked(cell: object) -> bool:
    """Whether a cell of a one-hot table says that its item is present. A count above zero does."""
    word = cell_text(cell).casefold()
    try:
        return TICKS[word] if word in TICKS else bool(word) and is_positive(word)
    except InputError:
        raise InputError("a cell is neither true, false nor a count") from None


def joined_id(parts: Sequence[str]) -> str:
    """One id from those of several fields, such that (1, 23) and (12, 3) differ."""
    if not any(parts):
        return ""
    if not all(parts):
        raise InputError("a part of the id is missing")
    return to_name("|".join(part.replace("\\", "\\\\").replace("|", "\\|") for part in parts))


def accepted_values(where: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    """For each field of `--where`, the values of which a record needs one."""
    accepted: dict[str, set[str]] = {}
    for field, value in where:
        accepted.setdefault(field, set()).add(to_name(value))
    return accepted
