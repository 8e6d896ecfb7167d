"""Versions of orders as 64-bit integers that keep their order. A version is a number, or a time in Unix milliseconds.

Numbers below 2^43, which include every time, keep 19 binary places of their fraction: a time keeps its microseconds.
Larger ones, such as positions in a database's log or times in nanoseconds, are kept as whole numbers.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from fractions import Fraction
from math import isfinite
from numbers import Integral, Real

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.rows import Array

NO_VERSION = 0  # older than any version
_FRACTION_BITS = 19
_FIRST_WHOLE = 2**43
_WHOLE_SHIFT = (_FIRST_WHOLE << _FRACTION_BITS) - _FIRST_WHOLE + 1  # puts the whole numbers above all the others
_LIMIT = 2**62  # encoded, it is still below the largest int64
_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_version(value: object, zone: tzinfo = UTC) -> int:
    """Encode a number, a time, or text that holds either. A blank gives NO_VERSION. Raises InputError."""
    if isinstance(value, str):
        value = _parse(value.strip())
    if value is None or value != value:
        return NO_VERSION
    number = _as_number(value, zone)
    if not 0 <= number < _LIMIT:
        raise InputError("the version is negative, or too large")
    if number < _FIRST_WHOLE:
        return int(number * 2**_FRACTION_BITS) + 1
    return int(number) + _WHOLE_SHIFT


def whole_versions(numbers: Array) -> Array:
    """Encode int64 numbers or times all at once. Raises InputError if any is out of range."""
    if ((numbers < 0) | (numbers >= _LIMIT)).any():
        raise InputError("the version is negative, or too large")
    return np.where(numbers < _FIRST_WHOLE, (numbers << _FRACTION_BITS) + 1, numbers + _WHOLE_SHIFT)


def time_versions(microseconds: Array) -> Array:
    """Encode Unix times in microseconds all at once. Raises InputError if any is out of range."""
    milliseconds, rest = np.divmod(microseconds, 1000)
    fractions = np.where(milliseconds < _FIRST_WHOLE, (rest << _FRACTION_BITS) // 1000, 0)
    versions: Array = whole_versions(milliseconds) + fractions
    return versions


def version_number(version: int) -> int | str:
    """Give back a value that `to_version` encodes as this version: a whole number, or else a decimal as text."""
    if version >= _FIRST_WHOLE + _WHOLE_SHIFT:
        return version - _WHOLE_SHIFT
    whole, fraction = divmod(version - 1, 1 << _FRACTION_BITS)
    if not fraction:
        return whole
    return f"{whole}.{fraction * 5**_FRACTION_BITS:0{_FRACTION_BITS}d}".rstrip("0")


def _parse(text: str) -> Fraction | datetime | None:
    if not text:
        return None
    if _NUMBER.fullmatch(text):
        return Fraction(text)
    with suppress(ValueError):
        return datetime.fromisoformat(text.removesuffix(" UTC") + "Z" if text.endswith(" UTC") else text)
    raise InputError("the version is neither a number nor a time")


def _as_number(value: object, zone: tzinfo) -> Fraction | float:
    if isinstance(value, np.datetime64):
        return Fraction(int(value.astype("datetime64[us]").astype(np.int64)), 1000)
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=zone)
        return Fraction((moment - _EPOCH) // timedelta(microseconds=1), 1000)
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        raise InputError("the version is neither a number nor a time")
    if isinstance(value, Integral):
        return Fraction(int(value))
    if isinstance(value, Fraction | Decimal) and isfinite(value):
        return Fraction(value)
    return float(value)
