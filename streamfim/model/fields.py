"""The settings that say how records are read."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from streamfim.model.options import assignment, choice, setting
from streamfim.model.times import parse_zone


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
    layout: str | None = setting(
        "baskets|lines|onehot|table",
        "What a row of the file is.",
        choice("baskets", "lines", "onehot", "table"),
    )
    encoding: str | None = setting("NAME", "The file's text encoding, where it is not UTF-8.")
    timezone: ZoneInfo = setting("ZONE", "The zone of times that name no offset.", parse_zone, "UTC")
    decoder: str = setting("NAME", "The plugin that turns records into events.", default="json")
