"""Reads dates and times, in the many ways that records and spreadsheets write them, as Unix milliseconds.

Nothing is guessed. A date such as 03/04/2026 is read only once it is known whether the day or the month comes first.
"""

import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import NamedTuple

from streamfim.core.errors import InputError
from streamfim.core.events import NO_TIME
from streamfim.core.times import LATEST_MS, parse_instant

ASK_DATE_ORDER = "give --date-order dmy or --date-order mdy"

# Such as 14/03/2026 or 3-14-26, with an optional time of day.
_NUMERIC_DATE = re.compile(
    r"(?P<first>\d\d?)[/.-](?P<second>\d\d?)[/.-](?P<third>\d{4}|\d\d)(?:[ ,T]+(?P<time>.+))?",
)
_COMPACT_DATE = re.compile(r"(?P<date>(?:19|20)\d{6})(?P<time>\d{6})?")  # 20260314 or 20260314093000
_NUMBER = re.compile(r"\d+(\.\d+)?([eE]\+?\d\d?)?")

# Spreadsheets count days from this date. The range is 1954 to 2119; as Unix seconds it would be one day of 1970.
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_MIN_SPREADSHEET_DAY = 20_000
_MAX_SPREADSHEET_DAY = 80_000

_SECONDS_PER_DAY = 86_400
_MAX_TEXT_LENGTH = 100


class DateOrderEvidence(NamedTuple):
    """What some dates show about whether the day or the month comes first."""

    order_matters: bool  # some date, such as 03/04/2026, has a day that differs from its month
    proven_orders: set[str]  # "dmy" if there is a date such as 31/01/2026, and "mdy" if one such as 01/31/2026


def date_order_evidence(cells: Iterable[object]) -> DateOrderEvidence:
    """Look through the cells for dates that show the order of day and month. Other cells are passed over."""
    order_matters = False
    proven_orders = set()
    for cell in cells:
        match = _NUMERIC_DATE.fullmatch(cell.strip()) if isinstance(cell, str) else None
        if not match:
            continue
        first = int(match["first"])
        second = int(match["second"])
        if first != second:
            order_matters = True
        if second <= 12 < first:
            proven_orders.add("dmy")
        elif first <= 12 < second:
            proven_orders.add("mdy")
    return DateOrderEvidence(order_matters, proven_orders)


class TimeReader:
    """Reads the values of the time fields as Unix milliseconds.

    A time without an offset is in `zone`. `date_order` is "dmy", "mdy", "ymd" or None, and the caller may set it
    later, once the data has shown it. With `in_table`, a number may also be a spreadsheet's day number, or a date
    such as 20260314. Otherwise a number is always a Unix time.
    """

    def __init__(self, zone: tzinfo, date_order: str | None, *, in_table: bool) -> None:
        self.date_order = date_order
        self._zone = zone
        self._in_table = in_table

    def read(self, instant: object, time_of_day: object = None) -> int:
        """Read an instant, or a date and a time of day from two fields.

        Returns NO_TIME for a blank instant. Raises InputError if the values cannot be read.
        """
        is_nan = instant != instant
        if instant is None or is_nan or (isinstance(instant, str) and not instant.strip()):
            return NO_TIME
        try:
            moment = self._read_value(instant)
            if time_of_day not in (None, ""):
                day = moment if isinstance(moment, date) else self._local_date(moment)
                moment = datetime.combine(day, _read_time_of_day(time_of_day))
            return parse_instant(moment, self._zone)
        except InputError:  # a ValueError too, but with a better reason
            raise
        except (ValueError, TypeError, ArithmeticError):
            raise InputError("the time is not readable; see --time-field") from None

    def _local_date(self, unix_time: float) -> date:
        seconds = parse_instant(unix_time) / 1000
        return datetime.fromtimestamp(seconds, self._zone).date()

    def _read_value(self, value: object) -> date | float:
        """Return a date, a datetime, or a Unix time in seconds or milliseconds: what `parse_instant` takes."""
        if isinstance(value, str):
            return self._read_text(value.strip())
        if isinstance(value, date):
            return value
        if isinstance(value, Real | Decimal) and not isinstance(value, bool):
            return self._read_number(float(value))
        raise TypeError

    def _read_number(self, number: float) -> date | float:
        if self._in_table:
            if _MIN_SPREADSHEET_DAY < number < _MAX_SPREADSHEET_DAY:
                return _SPREADSHEET_EPOCH + _days_to_the_second(number)
            if match := _COMPACT_DATE.fullmatch(f"{number:.0f}"):
                return datetime.fromisoformat(f"{match['date']}T{match['time'] or '00'}")
        if number > LATEST_MS:  # microseconds, or finer
            number //= 1000
        if number > LATEST_MS:  # it was in nanoseconds
            number //= 1000
        return number

    def _read_text(self, text: str) -> date | float:
        if _NUMBER.fullmatch(text):
            if len(text) == 8 and text.isdecimal():  # 20260314
                return date.fromisoformat(text)
            return self._read_number(float(text))
        if match := _NUMERIC_DATE.fullmatch(text):
            day = self._date_in_order(int(match["first"]), int(match["second"]), int(match["third"]))
            if match["time"]:
                return datetime.combine(day, _read_time_of_day(match["time"]))
            return day
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return _read_free_form_date(text)

    def _date_in_order(self, first: int, second: int, third: int) -> date:
        """Make a date of three numbers, in the order of `date_order`. A date such as 03/03/2026 needs no order."""
        if self.date_order is None and first != second:
            raise InputError(f"the order of day and month is unknown; {ASK_DATE_ORDER}")
        parts = dict(zip(self.date_order or "dmy", (first, second, third), strict=True))
        return date(_four_digit_year(parts["y"]), parts["m"], parts["d"])


def _four_digit_year(year: int) -> int:
    """Place a year of two digits between 1969 and 2068, as POSIX does."""
    if year > 99:
        return year
    return 2000 + year if year < 69 else 1900 + year


def _days_to_the_second(days: float) -> timedelta:
    return timedelta(seconds=round(days * _SECONDS_PER_DAY))


def _read_free_form_date(text: str) -> datetime:
    """Read a whole date whose order of day and month is clear, because the year is first or the month has a name."""
    starts_with_year = re.match(r"\d{4}\D", text)
    has_month_name = re.search(r"[^\W\d]{3}", re.sub("UTC|GMT", "", text))
    if not starts_with_year and not has_month_name:
        raise ValueError("neither the year first nor the month by name")
    # dateutil fills a missing part from the default, so two defaults then give two results.
    moment = _parse_with_dateutil(text, default=datetime(2000, 1, 1))
    if moment != _parse_with_dateutil(text, default=datetime(2004, 3, 3)):
        raise ValueError("the year, month or day is missing")
    return moment


@lru_cache(maxsize=100_000)
def _read_time_of_day(value: object) -> time:
    if isinstance(value, datetime):
        return value.timetz()
    if isinstance(value, time):
        return value
    if isinstance(value, timedelta):
        return (datetime.min + value).time()
    text = str(value).strip()
    if re.fullmatch(r"0(\.\d+)?", text):  # a spreadsheet's fraction of a day
        return (datetime.min + _days_to_the_second(float(text))).time()
    if not re.search(r"\d:\d|\d ?[ap]m", text, re.IGNORECASE):
        raise ValueError("not a time of day")
    try:
        return time.fromisoformat(text)
    except ValueError:
        return _parse_with_dateutil(text, default=datetime(2000, 1, 1)).timetz()


def _parse_with_dateutil(text: str, default: datetime) -> datetime:
    from dateutil import parser

    if len(text) > _MAX_TEXT_LENGTH:
        raise ValueError("too long for a time")
    # dateutil reads GMT+1 as POSIX does, an hour behind; people mean an hour ahead.
    text = re.sub(r"(?:GMT|UTC)(?=[-+]\d)", "", text)
    text = re.sub("[年月]", "/", text).replace("日", " ")  # the Chinese and Japanese for year, month and day
    return parser.parse(text, default=default, tzinfos=_zone_from_offset)


def _zone_from_offset(name: str | None, offset_s: int | None) -> tzinfo | None:
    """Give dateutil the zone for the name and offset that it found. A name without an offset is refused."""
    if offset_s is not None:
        return timezone(timedelta(seconds=offset_s))
    if name:
        raise ValueError("an abbreviation such as CST names several zones")
    return None
