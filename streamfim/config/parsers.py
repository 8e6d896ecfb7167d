"""The parsers of setting values. Those of durations, windows and time zones are in `core/times.py`.

A parser takes one value as the user wrote it: text from a flag or a variable, or any value from the settings file or a
Python keyword. It returns the value that the code works with, or raises ValueError with a reason that a user can act
on. The functions that return a `Parser` make one from their arguments.
"""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from math import isnan
from os import PathLike
from pathlib import Path
from typing import Any

from streamfim.core.budget import ANY_LENGTH
from streamfim.core.times import parse_instant

Parser = Callable[[Any], Any]

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SHARE = re.compile(r"(\d*\.?\d+(e-?\d{1,3})?|\d+/0*[1-9]\d*) ?%?", re.IGNORECASE)  # 0.01, 1e-2, 1/100 or 1%
_MAX_PORT = 65535


def boolean(raw: object) -> bool:
    """Accept only True and False."""
    if not isinstance(raw, bool):
        raise ValueError(f"{raw!r} is neither true nor false")
    return raw


def choice(*choices: str) -> Callable[[object], str]:
    """Make a parser that accepts one of these lower-case words, written in any case."""

    def parse(raw: object) -> str:
        word = str(raw).strip().lower()
        if word not in choices:
            raise ValueError(f"{raw!r} is not one of {', '.join(choices)}")
        return word

    return parse


def yes_or_no(raw: object) -> str:
    """Parse "yes" or "no". A boolean, as the settings file or a keyword gives it, becomes one of those words."""
    if isinstance(raw, bool):
        return "yes" if raw else "no"
    return choice("yes", "no")(raw)


def word_or(word: str, parse: Parser) -> Parser:
    """Make a parser that returns `word` as it is, and gives every other value to `parse`."""
    return lambda raw: word if raw == word else parse(raw)


def comma_separated(parse: Parser = str) -> Parser:
    """Make a parser that splits text at its commas, and returns a list of what `parse` makes of each part."""

    def parse_each(raw: object) -> list[Any]:
        if not isinstance(raw, str):
            return [parse(raw)]
        parts = [part.strip() for part in raw.split(",")]
        return [parse(part) for part in parts if part]

    return parse_each


def assignment(raw: object) -> tuple[str, str]:
    """Split NAME=VALUE into its name and its value."""
    name, equals, value = str(raw).partition("=")
    if not equals or not name.strip():
        raise ValueError("write it as NAME=VALUE")
    return name.strip(), value.strip()


def whole_number(minimum: int) -> Callable[[object], int]:
    """Make a parser of whole numbers from `minimum` up. Underscores may group the digits."""

    def parse(raw: object) -> int:
        digits = str(raw).strip().replace("_", "")
        if not digits.isdecimal() or not minimum <= int(digits) < 2**62:
            raise ValueError(f"{raw!r} is not a whole number of at least {minimum}")
        return int(digits)

    return parse


def length(raw: object) -> int:
    """Parse a limit on the number of items. "any" gives ANY_LENGTH."""
    if raw == "any":
        return ANY_LENGTH
    return min(whole_number(1)(raw), ANY_LENGTH)


def share(raw: object, advice_above_one: str = "") -> Fraction:
    """Parse a share from 0 to 1 into an exact fraction. `advice_above_one` ends the message for a larger value."""
    text = str(raw).strip()
    if not _SHARE.fullmatch(text):
        raise ValueError(f"{raw!r} is not a share; write it as 0.01 or 1%")
    fraction = Fraction(text.rstrip("% "))
    if text.endswith("%"):
        fraction /= 100
    if isinstance(raw, float):
        simplest = fraction.limit_denominator(10**8)
        if float(simplest) == raw:
            fraction = simplest  # 5 / 7 means five sevenths, not the float just above
    if fraction > 1:
        raise ValueError(f"{raw} is more than 100%; write a share as 0.01 or 1%{advice_above_one}")
    return fraction


def support(raw: object) -> Fraction | None:
    """Parse a minimum support. "auto" gives None."""
    if raw == "auto":
        return None
    return share(raw, advice_above_one=", and a count as --min-count")


def measure_minimum(raw: object) -> tuple[str, float]:
    """Split `lift=2`, or `lift>=2`, into the name of a measure and its lowest allowed value."""
    name, value = assignment(raw)
    with suppress(ValueError):
        minimum = float(value)
        if not isnan(minimum):
            return name.rstrip("> "), minimum
    raise ValueError(f"{value!r} is not a number")


def measures(raw: object) -> object:
    """Split text into the names of measures. Anything else, such as a function, is checked when mining starts."""
    return comma_separated()(raw) if isinstance(raw, str) else raw


def instant(raw: object) -> object:
    """Check that the value is a time, but return it as written: its meaning depends on the time zone setting."""
    parse_instant(raw)
    return raw


def path(raw: object) -> Path:
    """Parse a path and expand its `~`, since no shell has seen a value from the settings file."""
    return Path(str(raw)).expanduser()


class GivenFrame:
    """A data frame in place of a file. Unlike the frame, this can be compared and shown."""

    def __init__(self, frame: object) -> None:
        self.frame = frame

    def __str__(self) -> str:
        return "the catalogue's frame"


def path_or_frame(raw: object) -> Path | GivenFrame:
    """Parse a path, and take anything else for a data frame."""
    return path(raw) if isinstance(raw, str | PathLike) else GivenFrame(raw)


def stream_name(raw: object) -> str:
    """Accept a name that is safe as a part of the store's keys."""
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,100}", str(raw)):
        raise ValueError(f"{raw!r} is not 1 to 100 letters, digits, dots, dashes and underscores")
    return str(raw)


def address(default_host: str) -> Parser:
    """Make a parser that splits HOST:PORT into its host and its port. The host may be left out."""

    def parse(raw: object) -> tuple[str, int]:
        host, _, port = str(raw).rpartition(":")
        if not port.isdecimal() or int(port) > _MAX_PORT:
            raise ValueError(f"{raw!r} is not HOST:PORT")
        host = host.strip("[]")  # an IPv6 address stands in brackets
        return host or default_host, int(port)

    return parse


def scheduler(raw: object) -> str:
    """Parse the address of a Dask scheduler. Without a scheme it is left to Dask's settings to choose TLS."""
    text = str(raw).strip()
    if not re.fullmatch(r"((tcp|tls)://)?[^/@\s]+:\d{1,5}", text):
        raise ValueError("write the address of a Dask scheduler as tcp://HOST:PORT or tls://HOST:PORT")
    return text


def separator(raw: object) -> str:
    """Parse one character, or a name for one such as "tab"."""
    character = _SEPARATOR_NAMES.get(str(raw), str(raw))
    if len(character) != 1 or character in '"\r\n':
        raise ValueError(f"{raw!r} is not a separator; write one character, tab or space")
    return character


def encoding(raw: object) -> str:
    """Parse the name of a text encoding into Python's own name for it."""
    try:
        "a".encode(str(raw))  # unlike the look-up, this refuses codecs that are not for text
        return codecs.lookup(str(raw)).name
    except LookupError:
        raise ValueError(f"{raw!r} is not an encoding; write one such as windows-1252 or gb18030") from None
