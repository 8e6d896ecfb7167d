"""Times as records and spreadsheets spell them."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache
from numbers import Real

from streamfim.core.errors import InputError
from streamfim.core.events import NO_TIME
from streamfim.core.times import LATEST_MS, parse_instant

ASK_DATE_ORDER = "give --date-order dmy or --date-order mdy"
_DAY_AND_MONTH = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)(?:[ ,T]+(.+))?")
_NUMBER = re.compile(r"\d+(\.\d+)?([eE]\+?\d\d?)?")
_DIGITS_ONLY_DATE = re.compile(r"((?:19|20)\d{6})(\d{6})?")
_SERIAL_EPOCH = datetime(1899, 12, 30)
_SERIAL_DAYS = (20_000, 80_000)  # 1954 to 2119; as Unix seconds these would all be one day of 1970
_LONGEST_SPELLING = 100


def date_orders(cells: Iterable[object]) -> set[str] | None:
    """The orders that dates such as 31/01/2026 prove. None where no date depends on the order."""
    matches = (_DAY_AND_MONTH.fullmatch(cell.strip()) for cell in cells if isinstance(cell, str))
    pairs = {(int(match[1]), int(match[2])) for match in matches if match and int(match[1]) != int(match[2])}
    if not pairs:
        return None
    return {"dmy" if first > 12 else "mdy" for first, second in pairs if min(first, second) <= 12 < max(first, second)}


class TimeReader:
    """Unix milliseconds from the values of the time fields: an instant, or a date and a time of day."""

    def __init__(self, zone: tzinfo, date_order: str | None, *, in_table: bool) -> None:
        self.date_order = date_order
        self._zone = zone
        self._in_table = in_table  # where a small number is a spreadsheet's day, not Unix seconds

    def read(self, instant: object, time_of_day: object = None) -> int:
        if instant is None or instant != instant or (isinstance(instant, str) and not instant.strip()):
            return NO_TIME
        try:
            moment = self._moment(instant)
            if time_of_day not in (None, ""):
                day = moment if isinstance(moment, date) else self._day_of(moment)
                moment = datetime.combine(day, _time_of_day(time_of_day))
            return parse_instant(moment, self._zone)
        except InputError:
            raise
        except (ValueError, TypeError, ArithmeticError):
            raise InputError("the time is not readable; see --time-field") from None

    def _day_of(self, unix_time: float) -> date:
        return datetime.fromtimestamp(parse_instant(unix_time) / 1000, self._zone).date()

    def _moment(self, value: object) -> date | float:
        if isinstance(value, str):
            return self._spelt(value.strip())
        if isinstance(value, date):
            return value
        if isinstance(value, Real | Decimal) and not isinstance(value, bool):
            return self._numbered(float(value))
        raise TypeError

    def _numbered(self, number: float) -> date | float:
        if self._in_table and _SERIAL_DAYS[0] < number < _SERIAL_DAYS[1]:
            return _SERIAL_EPOCH + timedelta(seconds=round(number * 86_400))
        if self._in_table and (match := _DIGITS_ONLY_DATE.fullmatch(f"{number:.0f}")):
            return datetime.fromisoformat(f"{match[1]}T{match[2] or '00'}")
        for _unit in ("microseconds", "nanoseconds"):
            number = number // 1000 if number > LATEST_MS else number
        return number

    def _spelt(self, text: str) -> date | float:
        if _NUMBER.fullmatch(text):
            return date.fromisoformat(text) if len(text) == 8 and text.isdecimal() else self._numbered(float(text))
        if match := _DAY_AND_MONTH.fullmatch(text):
            day = self._ordered(match[1], match[2], match[3])
            return datetime.combine(day, _time_of_day(match[4])) if match[4] else day
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return _written_out(text)

    def _ordered(self, *numbers: str) -> date:
        if self.date_order is None and int(numbers[0]) != int(numbers[1]):
            raise InputError(f"the order of day and month is unknown; {ASK_DATE_ORDER}")
        part = dict(zip(self.date_order or "dmy", map(int, numbers), strict=True))
        century = 0 if part["y"] > 99 else 2000 if part["y"] < 69 else 1900
        return date(century + part["y"], part["m"], part["d"])


def _zone_of(name: str | None, offset: int | None) -> tzinfo | None:
    if name and offset is None:
        raise ValueError("an abbreviation such as CST names several zones")
    return None if offset is None else timezone(timedelta(seconds=offset))


def _parsed(text: str, default: datetime) -> datetime:
    from dateutil import parser

    if len(text) > _LONGEST_SPELLING:
        raise ValueError("too long for a time")
    # dateutil reads GMT+1 as POSIX does, an hour behind; people mean an hour ahead.
    text = re.sub(r"(?:GMT|UTC)(?=[-+]\d)", "", text)
    return parser.parse(re.sub("[年月]", "/", text).replace("日", " "), default=default, tzinfos=_zone_of)


def _written_out(text: str) -> datetime:
    """A spelling that leaves no doubt about the order: the year first, or the month by name."""
    if not re.match(r"\d{4}\D", text) and not re.search(r"[^\W\d]{3}", re.sub("UTC|GMT", "", text)):
        raise ValueError("neither the year first nor the month by name")
    moment = _parsed(text, datetime(2000, 1, 1))
    if moment != _parsed(text, datetime(2004, 3, 3)):
        raise ValueError("the year, month or day is missing")
    return moment


@lru_cache(maxsize=100_000)
def _time_of_day(value: object) -> time:
    if isinstance(value, datetime):
        return value.timetz()
    if isinstance(value, time):
        return value
    if isinstance(value, timedelta):
        return (datetime.min + value).time()
    text = str(value).strip()
    if re.fullmatch(r"0(\.\d+)?", text):  # a spreadsheet's fraction of a day
        return (datetime.min + timedelta(seconds=round(float(text) * 86_400))).time()
    if not re.search(r"\d:\d|\d ?[ap]m", text, re.I):
        raise ValueError("not a time of day")
    try:
        return time.fromisoformat(text)
    except ValueError:
        return _parsed(text, datetime(2000, 1, 1)).timetz()
