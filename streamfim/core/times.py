"""Durations and instants, as users write them. Inside, both are whole milliseconds."""

import re
import time
from datetime import UTC, date, datetime, timedelta, tzinfo
from fractions import Fraction
from numbers import Real
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

FOREVER = 2**61  # the window "all"; small enough to subtract from any time
_UNITS_MS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1_000, "ms": 1, "w": 604_800_000}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
SECONDS_BELOW = 10**11  # as seconds this is the year 5138, and as milliseconds 1973
LATEST_MS = 253_402_300_799_999  # the end of the year 9999


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def parse_duration(raw: object) -> int:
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
    return FOREVER if raw == "all" else parse_duration(raw)


def format_duration(milliseconds: int) -> str:
    if milliseconds >= FOREVER:
        return "all"
    return next(f"{milliseconds // size}{unit}" for unit, size in _UNITS_MS.items() if milliseconds % size == 0)


def parse_zone(raw: object) -> ZoneInfo:
    try:
        return ZoneInfo(str(raw))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{raw!r} is not a time zone; write one such as UTC or Europe/London") from None


def parse_instant(raw: object, zone: tzinfo = UTC) -> int:
    """Unix milliseconds from ISO 8601, a date, a datetime, or Unix seconds or milliseconds."""
    if isinstance(raw, str):
        try:
            raw = datetime.fromisoformat(raw.strip()) if not re.fullmatch(r"[\d.]{9,}", raw) else float(raw)
        except ValueError:
            raise ValueError(f"{raw!r} is not a time; write it as 2026-03-01 or 2026-03-01T08:26:00Z") from None
    if isinstance(raw, date):
        moment = raw if isinstance(raw, datetime) else datetime(raw.year, raw.month, raw.day)
        return ((moment if moment.tzinfo else moment.replace(tzinfo=zone)) - _EPOCH) // _MILLISECOND
    if isinstance(raw, Real) and not isinstance(raw, bool) and -SECONDS_BELOW / 2 < float(raw) <= LATEST_MS:
        return round(float(raw) * (1000 if float(raw) < SECONDS_BELOW else 1))
    raise ValueError(f"{raw!r} is not a time")


def format_instant(milliseconds: int) -> str:
    moment = _EPOCH + max(-62_135_596_800_000, min(milliseconds, LATEST_MS)) * _MILLISECOND
    return moment.isoformat(timespec="milliseconds" if milliseconds % 1000 else "seconds")[:-6] + "Z"
