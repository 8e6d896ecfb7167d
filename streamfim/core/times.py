"""Durations and instants, as users write them. Inside, both are whole milliseconds."""

import re
import time
from datetime import UTC, date, datetime, timedelta, tzinfo
from fractions import Fraction
from numbers import Real
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

FOREVER = 2**61  # the window "all"; small enough to subtract from any time
# `format_duration` takes the first unit that fits, so weeks are read but never written.
DAY_MS = 86_400_000
_UNITS_MS = {"d": DAY_MS, "h": 3_600_000, "m": 60_000, "s": 1_000, "ms": 1, "w": 604_800_000}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# A Unix time below this is read as seconds, and any other as milliseconds.
SECONDS_BELOW = 10**11  # as seconds this is the year 5138, and as milliseconds 1973
_EARLIEST_MS = -62_135_596_800_000  # the start of the year 1
LATEST_MS = 253_402_300_799_999  # the end of the year 9999


def now_ms() -> int:
    """The present time in Unix milliseconds."""
    return time.time_ns() // 1_000_000


def parse_duration(raw: object) -> int:
    """Parse text such as "30d", or a timedelta, into milliseconds. Raises ValueError unless it is positive."""
    if isinstance(raw, timedelta):
        milliseconds = raw // _MILLISECOND
    elif match := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?(ms|[smhdw])", str(raw).strip()):
        milliseconds = int(Fraction(match[1]) * _UNITS_MS[match[2]])
    else:
        raise ValueError(f"{raw!r} is not a duration; write a number and a unit, as in 500ms, 10s, 5m, 1h or 30d")
    if not 0 < milliseconds < LATEST_MS:
        raise ValueError(f"{raw!r} is not between a millisecond and 8,000 years")
    return milliseconds


def parse_window(raw: object) -> int:
    """Parse the length of a window: a duration, or "all", which gives FOREVER. Raises ValueError."""
    return FOREVER if raw == "all" else parse_duration(raw)


def format_duration(milliseconds: int) -> str:
    """Write a duration in the largest unit, up to days, that divides it. FOREVER gives "all"."""
    if milliseconds >= FOREVER:
        return "all"
    return next(f"{milliseconds // size}{unit}" for unit, size in _UNITS_MS.items() if milliseconds % size == 0)


def parse_zone(raw: object) -> ZoneInfo:
    """Look up a time zone by its IANA name. Raises ValueError for an unknown one."""
    try:
        return ZoneInfo(str(raw))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{raw!r} is not a time zone; write one such as UTC or Europe/London") from None


def parse_instant(raw: object, zone: tzinfo = UTC) -> int:
    """Parse ISO 8601 text, a date, a datetime, or Unix seconds or milliseconds into Unix milliseconds.

    A time without an offset is read in `zone`. Raises ValueError for anything else.
    """
    if isinstance(raw, str):
        raw = _parse_time_text(raw)
    if isinstance(raw, date):
        moment = raw if isinstance(raw, datetime) else datetime(raw.year, raw.month, raw.day)
        if not moment.tzinfo:
            moment = moment.replace(tzinfo=zone)
        return (moment - _EPOCH) // _MILLISECOND
    if isinstance(raw, Real) and not isinstance(raw, bool) and -SECONDS_BELOW / 2 < float(raw) <= LATEST_MS:
        number = float(raw)
        return round(number * 1000 if number < SECONDS_BELOW else number)
    raise ValueError(f"{raw!r} is not a time")


def _parse_time_text(text: str) -> datetime | float:
    """Read nine digits or more as a Unix time, and other text, such as 20260301, as ISO 8601."""
    try:
        if re.fullmatch(r"[\d.]{9,}", text):
            return float(text)
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(f"{text!r} is not a time; write it as 2026-03-01 or 2026-03-01T08:26:00Z") from None


def format_instant(milliseconds: int) -> str:
    """Write Unix milliseconds as ISO 8601 in UTC. A time outside the years 1 to 9999 gives the nearest inside."""
    moment = _EPOCH + max(_EARLIEST_MS, min(milliseconds, LATEST_MS)) * _MILLISECOND
    precision = "milliseconds" if milliseconds % 1000 else "seconds"
    return moment.isoformat(timespec=precision).removesuffix("+00:00") + "Z"
