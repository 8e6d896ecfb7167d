"""The settings that say how the records of a file or a topic are read."""

from dataclasses import dataclass
from typing import ClassVar
from zoneinfo import ZoneInfo

from streamfim.config import parsers
from streamfim.config.options import SettingsGroup, choice_setting, setting, switch
from streamfim.core.times import parse_zone

NONE = "none"  # as the name of a field: there is no such field, so do not look for one


@dataclass(frozen=True)
class Fields(SettingsGroup):
    """How a record becomes an event: the input's format, and which field holds the id, the items and the time.

    A setting that is None or empty was not given, and the reader then uses its default or works it out from the input.
    """

    title: ClassVar[str] = "Input"

    preset: str | None = choice_setting(
        "shopify|segment|ga4|debezium", "The fields of this source. Any other flag overrides its part."
    )
    id_field: tuple[str, ...] = setting("FIELD", "The field that identifies a basket.", repeated=True)
    trust_ids: bool = switch("Take the ids as they are, even if one has many orders' events or lines lose theirs.")
    items_field: str | None = setting("FIELD", "The field that holds the item or items.")
    time_field: tuple[str, ...] = setting("FIELD", "The field that holds the time.", repeated=True)
    segment_field: str | None = setting("FIELD", "The field whose values each get their own rules.")
    customer_field: str | None = setting("FIELD", "The field that says whose order it is. It is stored only hashed.")
    quantity_field: str | None = setting("FIELD", "A line is a purchase only if this field is above zero.")
    version_field: str | None = setting("FIELD", "A number or time. An order's or line's highest replaces the others.")
    line_field: str | None = setting("FIELD", "The field that says which line of its order a record is.")
    unversioned_start: bool = switch("The source may begin with a backfill that lacks the version or line field.")
    cancel_where: tuple[tuple[str, str], ...] = setting(
        "FIELD=VALUE", "Such a record cancels its order; * is any value.", parsers.assignment, repeated=True
    )
    where: tuple[tuple[str, str], ...] = setting(
        "FIELD=VALUE", "Read only the records with this value.", parsers.assignment, repeated=True
    )
    ignore_column: tuple[str, ...] = setting("COLUMN", "A column of a table that holds no items.", repeated=True)
    fill_down: bool = switch("A line of a table without an id or a time has those of the line above.")
    layout: str | None = choice_setting("baskets|lines|onehot|table", "What a row of the file is.")
    format: str | None = choice_setting("csv|fimi|basket|jsonl|json|parquet|xlsx|arff", "The kind of file.")
    delimiter: str | None = setting("CHAR", "What separates the cells of a row.", parsers.separator)
    item_separator: str | None = setting(
        "CHAR", "What separates the items in one cell.", parsers.word_or(NONE, parsers.separator)
    )
    header: str | None = setting("yes|no", "Whether the first row names the columns.", parsers.yes_or_no)
    skip_rows: int | None = setting("N", "The number of rows above the table.", parsers.whole_number(0))
    sheet: str | None = setting("NAME", "The sheet of a workbook to read.")
    date_order: str | None = choice_setting("dmy|mdy|ymd", "The order of day, month and year in 03/04/26.")
    decimal_mark: str | None = choice_setting("point|comma", "Which mark begins the fraction in a version like 1.200.")
    encoding: str | None = setting("NAME", "The file's text encoding, where it is not UTF-8.", parsers.encoding)
    timezone: ZoneInfo = setting("ZONE", "The zone of times without an offset.", parse_zone, default="UTC")
    decoder: str = setting("NAME", "The plugin that turns records into events.", default="json")
    decoder_option: tuple[tuple[str, str], ...] = setting(
        "NAME=VALUE", "An option for the decoder.", parsers.assignment, repeated=True
    )
    # Not a setting. A file's later content sets it, so that an order which it holds without any purchase is emptied.
    emits_deletes: bool = False
