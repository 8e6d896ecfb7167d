"""The field flags of one source, parsed into the paths at which its documents hold each value."""

from collections.abc import Sequence

from streamfim.config.fields import NONE
from streamfim.core.errors import InputError
from streamfim.events.documents.conditions import ANY_VALUE, Conditions, FieldFilter
from streamfim.events.documents.paths import FieldPath, alternatives, list_prefix, parse_path
from streamfim.events.documents.presets import Preset
from streamfim.events.values import accepted_values

CANCEL_PATH: FieldPath = ("cancel",)
_PLAIN_ID_PATH: FieldPath = ("id",)


class FieldPaths:
    """Where each part of an event is. A path is None, or a list of them empty, if the part is not read.

    Raises InputError for flags that no document could satisfy.
    """

    def __init__(self, preset: Preset) -> None:
        fields = preset.fields
        if len(fields.time_field) > 2:
            raise InputError("--time-field: give one field, or a date and then a time of day")
        self.items = parse_path("--items-field", fields.items_field or "items")
        self.ids = _single_value_paths("--id-field", fields.id_field or ["id"])
        self.times = _single_value_paths("--time-field", fields.time_field or ["time"])
        self.segment = _optional_path("--segment-field", fields.segment_field or "segment")
        self.customer = _optional_path("--customer-field", fields.customer_field or "customer")
        self.version = _optional_path("--version-field", fields.version_field)
        self.line = _optional_path("--line-field", fields.line_field)
        self.delete = _optional_path("--preset", preset.delete_field)
        self.quantity: FieldPath | None = None
        if fields.quantity_field is not None and fields.quantity_field != NONE:
            self.quantity = self._line_or_document_path("--quantity-field", fields.quantity_field)

        filters = [
            FieldFilter(self._line_or_document_path("--where", text), accepted)
            for text, accepted in accepted_values(fields.where).items()
        ]
        self.line_filters = [field_filter for field_filter in filters if list_prefix(field_filter.path)]
        document_filters = [field_filter for field_filter in filters if not list_prefix(field_filter.path)]
        cancel_filters = [
            FieldFilter(path, accepted, ANY_VALUE in accepted)
            for text, accepted in accepted_values(fields.cancel_where).items()
            for path in _single_value_paths("--cancel-where", [text])
        ]
        self.conditions = Conditions(document_filters, cancel_filters)

        # A plain cancel names its order by `id`, even among records of another shape.
        first_keys = {
            alternative[0] for path in (self.items, *self._value_paths()) for alternative in alternatives(path)
        }
        self.plain_id = _PLAIN_ID_PATH if self.ids and _PLAIN_ID_PATH[0] not in first_keys else None
        self.separator = None if fields.item_separator == NONE else fields.item_separator
        self._preset_paths = preset.rewriter_looks_at

    def all(self) -> list[FieldPath]:
        """Return every path that is read."""
        return [self.items, *filter(None, [*self._value_paths(), self.plain_id]), *self._preset_paths]

    def plain_list(self) -> FieldPath | None:
        """Return the items' path if it is only keys, and nothing but the list's elements is read from it."""
        is_only_keys = all(isinstance(step, str) for step in self.items)
        readers = sum(self.items in alternatives(path) for path in self.all())
        return self.items if is_only_keys and readers == 1 and not self.separator else None

    def _value_paths(self) -> list[FieldPath]:
        """Return the paths that the flags give, other than that of the items."""
        optional_paths = filter(
            None, [self.segment, self.customer, self.version, self.line, self.delete, self.quantity]
        )
        filtered_paths = [field_filter.path for field_filter in self.line_filters]
        return [*self.ids, *self.times, *optional_paths, *filtered_paths, *self.conditions.paths, CANCEL_PATH]

    def _line_or_document_path(self, flag: str, text: str) -> FieldPath:
        """Parse a path that leads to one value for each order line, or to one for the whole document."""
        path = parse_path(flag, text)
        if list_prefix(path) and list_prefix(path) != list_prefix(self.items):
            raise InputError(f"{flag}: a path with [] must go through the same list as --items-field")
        return path


def _optional_path(flag: str, text: str | None) -> FieldPath | None:
    return next(iter(_single_value_paths(flag, [text or NONE])), None)


def _single_value_paths(flag: str, texts: Sequence[str]) -> list[FieldPath]:
    """Parse the paths of a flag that takes no `[]`. The word `none` gives no path."""
    paths = [parse_path(flag, text) for text in texts if text != NONE]
    if any(map(list_prefix, paths)):
        raise InputError(f"{flag}: the path must lead to one value; write [0] in place of []")
    return paths
