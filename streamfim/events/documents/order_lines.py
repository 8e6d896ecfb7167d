"""Reading the items of a batch of documents, without the lines that --where or the quantity rules out."""

from collections.abc import Callable
from contextlib import suppress
from itertools import compress, pairwise
from typing import Any

import numpy as np

from streamfim.config.fields import NONE
from streamfim.core.errors import InputError
from streamfim.core.rows import Array, Rows
from streamfim.core.text import to_name
from streamfim.events.columns import Column
from streamfim.events.documents.column_types import ASK_DECIMAL_MODE, may_be_encoded_decimal
from streamfim.events.documents.conditions import FieldFilter
from streamfim.events.documents.paths import EACH, NOT_SET, FieldPath, flatten, list_prefix, pluck
from streamfim.events.documents.presets import Preset
from streamfim.events.rejections import NOT_A_PURCHASE, NOT_WANTED, Rejections, items_missing
from streamfim.events.values import cell_items, is_negative, is_positive
from streamfim.mining.encoding import encode


class OrderLines:
    """The lines of all the documents in a batch, in one flat list, so that no step loops over documents.

    A line is an element of the list that the items path goes through: an object for `lines[].sku`, and the item
    itself for `items`. The items of a document in `has_no_lines` are passed over. Documents that are malformed, or that
    a filter leaves without lines, are noted in `rejections`. But one in `may_delete` is kept without lines, and so is a
    delete. A return is taken out of `may_delete`.
    """

    def __init__(
        self,
        documents: list[Any],
        items_path: FieldPath,
        has_no_lines: Array,
        may_delete: Array,
        preset: Preset,
        rejections: Rejections,
    ) -> None:
        self._documents = documents
        self.may_delete = may_delete
        self._preset = preset
        self._rejections = rejections
        self._lines_path = list_prefix(items_path)

        first_each = items_path.index(EACH) if self._lines_path else len(items_path)
        outer_lists = self._lists_at(items_path[:first_each], has_no_lines)
        self._lines, self._lines_per_document = flatten(outer_lists, self._lines_path[first_each + 1 :])
        self._items = self._line_values(items_path) if self._lines_path else self._lines
        if preset.items_are_optional:
            self.may_delete = may_delete & (self._lines_per_document > 0)

    def without_items(self) -> Array:
        """Return a mask of the documents in which the items path leads to no value. Ask before any line is dropped."""
        item_counts = self._lines_per_document
        if self._lines_path and not all(self._items):
            item_counts = self._count_by_document(np.array([item is not None for item in self._items]))
        has_no_items: Array = item_counts == 0
        return has_no_items

    def may_lack_items(self) -> Array:
        """Return a mask of the documents that have no lines, and are of a kind that the preset lets do without."""
        if self._preset.partial_updates is None:
            return np.zeros(len(self._documents), bool)
        may_lack: Array = self._preset.partial_updates.matches(self._documents) & (self._lines_per_document == 0)
        return may_lack

    def keep_matching(self, field_filter: FieldFilter) -> None:
        """Drop the lines that a --where condition does not accept."""
        self._keep(field_filter.path, self._values(field_filter.path), field_filter.accepts, NOT_WANTED)

    def keep_purchases(self, quantity_path: FieldPath) -> None:
        """Drop the lines whose quantity is zero or negative."""
        quantities = self._values(quantity_path)
        if (default := self._preset.default_quantity) is not None:
            quantities = [default if quantity is None else quantity for quantity in quantities]
        with suppress(TypeError, InputError):  # a quantity is missing, or is no number
            if all(map(is_positive, set(quantities))):
                return
        if self.may_delete.any():
            has_negative_line = self._count_by_document(self._test(quantity_path, quantities, is_negative)) > 0
            self.may_delete = self.may_delete & ~has_negative_line  # a return undoes no purchase
        self._keep(quantity_path, quantities, _is_purchase, NOT_A_PURCHASE)

    def encoded(self) -> tuple[list[str], Rows]:
        """Return the distinct item names, and each document's items as indexes into them."""
        names, rows = self._encode_items()
        is_plain_event = self._preset.fields.items_field is None  # which may hold any item
        if NOT_SET in names and not is_plain_event:
            return _without_item(names, rows, NOT_SET)
        return names, rows

    def _encode_items(self) -> tuple[list[str], Rows]:
        # As a rule every item is a name, and all can be encoded as one long row.
        with suppress(InputError):
            names, one_row = encode([self._items])
            if one_row.lengths[0] == len(self._items):
                return names, Rows.from_lengths(self._lines_per_document, one_row.flat())

        # An item is blank or is no name, so it matters which document each is in.
        bounds = [0, *np.cumsum(self._lines_per_document).tolist()]
        baskets = [self._items[start:end] for start, end in pairwise(bounds)]
        try:
            return encode(baskets)
        except InputError:
            return encode(self._rejections.read_each(baskets, _item_names, []))

    def _lists_at(self, path: FieldPath, has_no_lines: Array) -> list[list[Any]]:
        """Return the list that each document has at the path, and an empty one for those in `has_no_lines`."""
        lists = pluck(self._documents, path)
        for position in np.flatnonzero(has_no_lines).tolist():
            lists[position] = []
        if set(map(type, lists)) == {list}:
            return lists
        return self._rejections.read_each(lists, self._as_list, [])

    def _as_list(self, items: Any) -> list[Any]:
        if items is None:
            if self._preset.items_are_optional:
                return []
            raise InputError(items_missing(self._preset.fields.items_field))
        if isinstance(items, list):
            return items
        separator = self._preset.fields.item_separator
        if separator and separator != NONE:
            return cell_items(items, separator)
        return [items]

    def _values(self, path: FieldPath) -> list[Any]:
        """Return a value for each line if the path has `[]`, and else a value for each document."""
        if list_prefix(path):
            return self._line_values(path)
        return pluck(self._documents, path)

    def _line_values(self, path: FieldPath) -> list[Any]:
        return pluck(self._lines, path[len(self._lines_path) :])

    def _keep(self, path: FieldPath, values: list[Any], test: Callable[[Any], bool], reason: str) -> None:
        """Drop the lines whose value fails the test, and skip for `reason` each document that loses them all."""
        is_kept = self._test(path, values, test)
        lengths = self._count_by_document(is_kept)
        is_emptied = (lengths == 0) & (self._lines_per_document > 0)
        self._rejections.skip(is_emptied & ~self.may_delete, reason)
        selectors = is_kept.tobytes()  # far quicker to iterate over than the array
        self._lines = list(compress(self._lines, selectors))
        self._items = list(compress(self._items, selectors))
        self._lines_per_document = lengths

    def _test(self, path: FieldPath, values: list[Any], test: Callable[[Any], bool]) -> Array:
        """Return a mask of the lines whose value passes the test. If it raises, the line's document is rejected."""
        document_of_line = self._document_of_line()
        column = Column.of(values)
        if not list_prefix(path):  # the document's value holds for each of its lines
            column = Column(column.values, column.codes[document_of_line])
        passes = self._rejections.read_distinct(column, test, False, document_of_line)
        return column.cells(passes, bool)

    def _count_by_document(self, is_counted: Array) -> Array:
        return np.bincount(self._document_of_line()[is_counted], minlength=len(self._documents))

    def _document_of_line(self) -> Array:
        return np.repeat(np.arange(len(self._documents)), self._lines_per_document)


def _is_purchase(quantity: object) -> bool:
    try:
        return is_positive(quantity)
    except InputError:
        if may_be_encoded_decimal(quantity):
            raise InputError(ASK_DECIMAL_MODE) from None
        raise


def _without_item(names: list[str], rows: Rows, item: str) -> tuple[list[str], Rows]:
    position = names.index(item)
    new_numbers = np.insert(np.arange(len(names) - 1, dtype=np.int32), position, -1)
    return [name for name in names if name != item], rows.mapped(new_numbers)


def _item_names(basket: list[Any]) -> list[str]:
    return list(map(to_name, basket))
