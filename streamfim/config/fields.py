"""The settings that say how records are read."""

import codecs
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from streamfim.config.options import assignment, choice, setting, whole_number
from streamfim.core.times import parse_zone

NONE = "none"  # as the name of a field: there is no such field, so do not look for one
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _separator(raw: object) -> str:
    character = SEPARATOR_NAMES.get(str(raw), str(raw))
    if len(character) != 1 or character in '"\r\n':
        raise ValueError(f"{raw!r} is not a separator; write one character, tab or space")
    return character


def _item_separator(raw: object) -> str:
    return NONE if raw == NONE else _separator(raw)


def _header(raw: object) -> str:
    # A settings file or a keyword gives a boolean.
    return ("yes" if raw else "no") if isinstance(raw, bool) else str(choice("yes", "no")(raw))


def _encoding(raw: object) -> str:
    try:
        "a".encode(str(raw))  # unlike the look-up, this refuses codecs that are not for text
        return codecs.lookup(str(raw)).name
    except LookupError:
        raise ValueError(f"{raw!r} is not an encoding; write one such as windows-1252 or gb18030") from None


def _one_of(choices: str, help: str) -> Any:
    return setting(choices, help, choice(*choices.split("|")))


@dataclass(frozen=True)
class Fields:
    """Fields"""

    id_field: tuple[str, ...] = setting("FIELD", "The field that identifies a basket.", repeated=True)
    items_field: str | None = setting("FIELD", "The field that holds the item or items.")
    time_field: tuple[str, ...] = setting("FIELD", "The field that holds the time.", repeated=True)
    segment_field: str | None = setting("FIELD", "The field whose values each get their own rules.")
    quantity_field: str | None = setting("FIELD", "A line is a purchase only if this field is above zero.")
    where: tuple[tuple[str, str], ...] = setting(
        "FIELD=VALUE", "Read only the records with this value.", assignment, repeated=True
    )
    ignore_column: tuple[str, ...] = setting("COLUMN", "A column of a table that holds no items.", repeated=True)
    layout: str | None = _one_of("baskets|lines|onehot|table", "What a row of the file is.")
    format: str | None = _one_of("csv|fimi|basket|jsonl|json|parquet|xlsx", "The kind of file.")
    delimiter: str | None = setting("CHAR", "What separates the cells of a row.", _separator)
    item_separator: str | None = setting("CHAR", "What separates the items in one cell.", _item_separator)
    header: str | None = setting("yes|no", "Whether the first row names the columns.", _header)
    skip_rows: int | None = setting("N", "The number of rows above the table.", whole_number(0))
    sheet: str | None = setting("NAME", "The sheet of a workbook to read.")
    date_order: str | None = _one_of("dmy|mdy|ymd", "The order of day, month and year in 03/04/26.")
    encoding: str | None = setting("NAME", "The file's text encoding, where it is not UTF-8.", _encoding)
    timezone: ZoneInfo = setting("ZONE", "The zone of times without an offset.", parse_zone, "UTC")
    decoder: str = setting("NAME", "The plugin that turns records into events.", default="json")
