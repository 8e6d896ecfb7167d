"""The way in which Debezium writes the dates, timestamps and decimals of a database row."""

import re
from base64 import b64decode
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from streamfim.core.times import LATEST_MS, SECONDS_BELOW
from streamfim.events.documents.paths import FieldPath, alternatives

ASK_DECIMAL_MODE = "the quantity is not a number; if it is base64, set Debezium's decimal.handling.mode to string"

_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4}){0,24}[A-Za-z0-9+/]{2}(?:[A-Za-z0-9+/]{2}|[A-Za-z0-9+/]=|==)")
_ROW_KEYS = ("after", "before")
_LOCAL_EPOCH = datetime(1970, 1, 1)
_DAYS_BELOW = 100_000  # as days this is the year 2243, and as seconds the second day of 1970
_MAX_SCALE = 1_000


def row_columns(path: FieldPath) -> list[str]:
    """Return the names of the columns that a path such as `after.sku` or `payload.after.sku` goes through."""
    names = []
    for alternative in alternatives(path):
        steps = alternative[1:] if alternative[0] == "payload" else alternative
        if len(steps) > 1 and steps[0] in _ROW_KEYS:
            names.append(str(steps[1]))
    return names


def column_time(value: object) -> object:
    """Turn a DATE, or a timestamp without a zone, into a datetime without a zone. Any other value stays as it is.

    The first is a number of days since 1970. The second is the milliseconds, microseconds or nanoseconds at which a
    clock in UTC would have shown that time. A number of the size of Unix seconds is neither.
    """
    if type(value) is not int or value < 0:
        return value
    if value == 0:  # stands for a column that was not logged
        return None
    if value < _DAYS_BELOW:
        return _LOCAL_EPOCH + timedelta(days=value)
    milliseconds = in_milliseconds(value)
    if not SECONDS_BELOW <= milliseconds <= LATEST_MS:
        return value
    return _LOCAL_EPOCH + timedelta(milliseconds=milliseconds)


def in_milliseconds(timestamp: int) -> int:
    """Scale down a timestamp whose size shows it to be in microseconds or nanoseconds."""
    if timestamp > LATEST_MS * 1000:
        return timestamp // 1_000_000
    return timestamp // 1000 if timestamp > LATEST_MS else timestamp


def may_be_encoded_decimal(value: object) -> bool:
    """Tell whether a value has the form of a NUMERIC column: base64, alone or in an object beside its scale."""
    if isinstance(value, dict):
        return isinstance(value.get("scale"), int) and may_be_encoded_decimal(value.get("value"))
    return isinstance(value, str) and _BASE64.fullmatch(value) is not None


def scaled_decimal(fields: dict[str, Any]) -> Decimal | None:
    """Read an object with a decimal's bytes beside its scale, as Avro and Protobuf have it, or else return None."""
    if isinstance(fields.get("value"), bytes) and isinstance(fields.get("scale"), int):
        return Decimal(_written_out(fields["value"], fields["scale"]))
    return None


def decimal_text(encoded: str, scale: int) -> str:
    """Write out a NUMERIC, whose bytes are the number times 10^scale in two's complement.

    >>> decimal_text("AMg=", 2), decimal_text("+w==", 1)
    ('2', '-0.5')
    """
    return _written_out(b64decode(encoded), scale)


def _written_out(twos_complement: bytes, scale: int) -> str:
    if len(twos_complement) > _MAX_SCALE:  # Python refuses to write so many digits
        return "NaN"
    unscaled = int.from_bytes(twos_complement, signed=True)
    if scale <= 0:
        return str(unscaled * 10 ** min(-scale, _MAX_SCALE))
    scale = min(scale, _MAX_SCALE)
    whole, fraction = divmod(abs(unscaled), 10**scale)
    sign = "-" if unscaled < 0 else ""
    return f"{sign}{whole}.{fraction:0{scale}d}".rstrip("0").rstrip(".")
