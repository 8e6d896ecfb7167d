"""Users' text: how a value becomes a name, how names are matched, and how they are shown safely."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from fnmatch import translate
from numbers import Integral, Real
from typing import Any

from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_NAME_LENGTH

# Control characters, line separators, and the marks that reorder text on screen.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# What programs write where they have no value. As an id, it is none.
NO_VALUE_WORDS = frozenset(
    spelling
    for word in ("null", "none", "nil", "undefined", "NaN", "n/a", "#N/A", "<NA>", "(not set)", "(null)", "\\N")
    for spelling in (word, word.lower(), word.upper(), word.capitalize())
)
# As a customer, these stand for many people.
NO_CUSTOMER_WORDS = NO_VALUE_WORDS | {
    spelling
    for word in ("", "NA", "guest", "anonymous", "unknown", "walk-in", "walk in")
    for spelling in (word, word.upper(), word.capitalize(), word.title())
}
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_TOO_LONG = f"a name is longer than {MAX_NAME_LENGTH:,} characters"


def to_name(value: object) -> str:
    """Turn a value into the name of an item, an id or a segment. A blank gives "".

    `7`, `7.0`, `Decimal("7.00")` and `" 7"` give the same name, and so do the Unicode forms of one text. Raises
    InputError for a value that is neither text nor a number, and for a name that is too long or is not valid Unicode.
    """
    if isinstance(value, str):
        name = str(value).strip()
        if not name.isascii():
            if _SURROGATE.search(name):
                raise InputError("a name is not valid Unicode")
            name = unicodedata.normalize("NFC", name)
    elif value is None or type(value).__name__ == "NAType":  # pandas' blank
        name = ""
    elif isinstance(value, Decimal):
        name = _decimal_name(value)
    elif isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"a name must be text or a number, not {type(value).__name__}")
    elif isinstance(value, Integral) or float(value).is_integer():
        name = str(int(value))  # type: ignore[call-overload]
    else:
        name = str(value) if value == value else ""  # NaN, which differs from itself, pads ragged frames
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(_TOO_LONG)
    return name


def _decimal_name(number: Decimal) -> str:
    """Name a decimal as the same number in JSON is named, but keep every digit that a float would lose."""
    if number.is_nan():
        return ""
    if number and abs(number.adjusted()) > MAX_NAME_LENGTH:  # before its digits are written out
        raise InputError(_TOO_LONG)
    if number.is_finite() and number == number.to_integral_value():
        return str(int(number))
    as_float = str(float(number))
    return as_float if Decimal(as_float) == number else f"{number:f}".rstrip("0")


def one_or_many(value: object) -> list[Any]:
    """Make a list of an argument that may be one value or several. A string is one value."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def to_names(values: object) -> list[str]:
    """Turn one value or several into their distinct names, in order."""
    return list(dict.fromkeys(map(to_name, one_or_many(values))))


def printable(text: str) -> str:
    """Make text safe to show, by writing each character that a terminal would obey as an escape sequence."""
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def name_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Make a test of whether a name fits one of the patterns, in which `*` and `?` are the only wildcards."""
    names = set(patterns)
    with_wildcards = [pattern for pattern in names if "*" in pattern or "?" in pattern]
    if not with_wildcards:
        return names.__contains__
    alternatives = [translate(pattern.replace("[", "[[]")) for pattern in with_wildcards]  # a bracket is itself
    regex = re.compile("|".join(alternatives))
    return lambda name: name in names or regex.match(name) is not None


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, as in "1 rule" or "1,200 rules"."""
    plural = "" if number == 1 else "s"
    return f"{number:,} {noun}{plural}"


def folded(name: str) -> str:
    """Strip a name of letter case, accents, spaces and punctuation, so that `Order ID` equals `order_id`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold())
