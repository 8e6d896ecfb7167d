"""Users' text: how a value becomes a name, and how a name is shown without being obeyed."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from fnmatch import translate
from numbers import Integral, Real
from typing import Any

from streamfim.core.errors import InputError
from streamfim.core.limits import MAX_NAME_LENGTH

# Control characters, line separators, and the marks that reorder text on screen.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def to_name(value: object) -> str:
    """The item, id or segment that a value stands for; "" for a blank. `7`, `7.0` and `" 7"` are one name."""
    if isinstance(value, str):
        name = str(value).strip()
        if not name.isascii():
            if _SURROGATE.search(name):
                raise InputError("a name is not valid Unicode")
            name = unicodedata.normalize("NFC", name)
    elif value is None or type(value).__name__ == "NAType":  # pandas' blank
        name = ""
    elif isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"a name must be text or a number, not {type(value).__name__}")
    elif isinstance(value, Integral) or float(value).is_integer():
        name = str(int(value))  # type: ignore[call-overload]
    else:
        name = str(value) if value == value else ""  # NaN pads ragged frames
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"a name is longer than {MAX_NAME_LENGTH:,} characters")
    return name


def one_or_many(value: object) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def to_names(values: object) -> list[str]:
    """The distinct names of several values, or of one."""
    return list(dict.fromkeys(map(to_name, one_or_many(values))))


def printable(text: str) -> str:
    """The text with everything that a terminal would obey spelt out as an escape."""
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def name_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Whether a name equals one of the patterns, or fits it with `*` and `?` as wildcards."""
    regex = re.compile("|".join(translate(pattern.replace("[", "[[]")) for pattern in patterns) or "(?!)")
    return lambda name: regex.match(name) is not None


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
