"""Reads the cells that say which order, line and version a row is, where exports have many words for a blank."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import tzinfo
from decimal import Decimal

from streamfim.core.errors import InputError
from streamfim.core.events import NO_TIME
from streamfim.core.text import NO_VALUE_WORDS
from streamfim.core.versions import NO_VERSION, to_version
from streamfim.events.dates import TimeReader
from streamfim.events.values import cell_name, cell_text, joined_id

_ANY_VALUE = "*"  # as the value of --cancel-where

# Besides the usual words: R's blank, the blank times of pandas and MySQL, and an empty list or object.
_BLANK_CELLS = NO_VALUE_WORDS | {"", "NA", "NaT", "0000-00-00", "0000-00-00 00:00:00", "[]", "{}"}

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?([eE][-+]?\d\d?)?")
# How spreadsheets show numbers: 1 200, 1.400.000,5 or 2,25. In 1,200 and 1.200 the mark may be either kind.
_FORMATTED_NUMBER = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[.,'’ \xa0\u202f])\d{3}(?:(?P=mark)\d{3})*|\d+)"
    r"(?:(?!(?P=mark))[.,](?P<fraction>\d+))?"
)
_UNCLEAR_NUMBER = re.compile(r"([1-9]\d{0,2})([.,])(\d{3})")
_MARKS = {".": "point", ",": "comma"}


def has_value(cell: object) -> bool:
    """Tell whether a cell is neither blank nor a word for no value. Never raises."""
    return cell_text(cell) not in _BLANK_CELLS


def is_blank_text(text: str) -> bool:
    """Tell whether a cell's text is blank or a word for no value. Here `NA` is a value, since it may be a region."""
    return not text or text in NO_VALUE_WORDS


def is_among(accepted: set[str], cell: object) -> bool:
    """Tell whether a cell holds one of a condition's values.

    True and false fit in any letter case, and a decimal fits with or without its final zeros.
    """
    text = cell_text(cell)
    if text.lower() in ("true", "false"):
        return text.lower() in map(str.lower, accepted)
    return text in accepted or (isinstance(cell, Decimal) and f"{cell:f}" in accepted)


def is_cancel_mark(accepted: set[str], cell: object) -> bool:
    """Tell whether a cell meets --cancel-where, given the values that the flag has for the cell's column.

    A value in small letters fits in any letter case.
    """
    is_named = is_among(accepted, cell) or cell_text(cell).casefold() in accepted
    return is_named or (_ANY_VALUE in accepted and has_value(cell))


def cell_key(cell: object) -> str:
    """Return the id or the line that a cell stands for, or "" if it has no value. Raises InputError."""
    name = cell_name(cell)
    return "" if name in _BLANK_CELLS else name


def joined_key(cells: tuple[object, ...]) -> str:
    """Join several cells into one id, as `joined_id` does. A word for no value is a blank part."""
    return joined_id(["" if is_blank_text(name) else name for name in map(cell_name, cells)])


def cell_time(time_reader: TimeReader, cells: tuple[object, ...]) -> int:
    """Read an instant, or a date and a time of day, as Unix milliseconds. Returns NO_TIME if there is no value."""
    if isinstance(cells[0], str) and cells[0].strip() in _BLANK_CELLS:
        return NO_TIME
    return time_reader.read(*cells)


def refuse_unclear_versions(cells: Iterable[object]) -> None:
    """Raise InputError if a version cannot be read without --decimal-mark. A wrong guess would keep an older one."""
    for cell in cells:
        if isinstance(cell, str | bytes) and _UNCLEAR_NUMBER.fullmatch(text := cell_text(cell)):
            raise InputError(
                f"the version {text} may have a mark for thousands or for decimals; "
                "give --decimal-mark point if the file writes a half as 0.5, or --decimal-mark comma if as 0,5"
            )


def cell_version(time_reader: TimeReader, zone: tzinfo, decimal_mark: str | None, cell: object) -> int:
    """Encode a number, or a time in any spelling that a table may have, as `to_version` does. Raises InputError.

    A number always stands for itself, even one that a time column would take for a date.
    """
    if isinstance(cell, str | bytes):
        return _text_version(cell_text(cell), time_reader, zone, decimal_mark)
    return to_version(cell, zone)


def _text_version(text: str, time_reader: TimeReader, zone: tzinfo, decimal_mark: str | None) -> int:
    if text in _BLANK_CELLS:
        return NO_VERSION
    if match := _UNCLEAR_NUMBER.fullmatch(text):
        before, mark, after = match.groups()
        text = f"{before}.{after}" if _MARKS[mark] == decimal_mark else before + after
    if _NUMBER.fullmatch(text):
        return to_version(Decimal(text))
    if match := _FORMATTED_NUMBER.fullmatch(text):
        digits = re.sub(r"\D", "", match["whole"])
        return to_version(Decimal(f"{digits}.{match['fraction'] or 0}"))
    with suppress(InputError):
        return to_version(text, zone)  # ISO 8601, which keeps its microseconds here
    with suppress(InputError):
        return to_version(time_reader.read(text))
    raise InputError("the version is neither a number nor a time")
