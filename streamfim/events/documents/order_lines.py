"""Reading the items of a batch of documents, without the lines that --where or the quantity rules out."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.rows import Array, Rows, numbered
from streamfim.events.columns import Column
from streamfim.events.documents.column_types import ASK_DECIMAL_MODE, may_be_encoded_decimal
from streamfim.events.documents.conditions import FieldFilter
from streamfim.events.documents.field_paths import FieldPaths
from streamfim.events.documents.json_lists import UnreadableValue
from streamfim.events.documents.nodes import Nodes, ObjectNodes, flatten, follow, sums_by_list
from streamfim.events.documents.paths import EACH, NOT_SET, FieldPath, list_prefix
from streamfim.events.documents.presets import Preset
from streamfim.events.documents.rewriting import WRONG_TYPE
from streamfim.events.rejections import NOT_A_PURCHASE, NOT_WANTED, Rejections, items_missing
from streamfim.events.values import cell_items, cell_name, is_negative, is_positive
from streamfim.mining.encoding import are_names


class OrderLines:
    """The lines of all the documents in a batch, in columns, so that no step loops over documents.

    A line is an element of the list that the items path goes through: an object for `lines[].sku`, and the item
    itself for `items`. The items of a document in `has_no_lines` are passed over. Documents that are malformed, or that
    a filter leaves without lines, are noted in `rejections`. But one in `may_delete` is kept without lines, and so is a
    delete. A return is taken out of `may_delete`.
    """

    def __init__(
        self,
        documents: Nodes,
        paths: FieldPaths,
        has_no_lines: Array,
        may_delete: Array,
        preset: Preset,
        rejections: Rejections,
    ) -> None:
        self._documents = documents
        self.may_delete = may_delete
        self._preset = preset
        self._rejections = rejections
        self._lines_path = list_prefix(paths.items)

        first_each = paths.items.index(EACH) if self._lines_path else len(paths.items)
        lists = follow(documents, paths.items[:first_each])
        if not preset.items_are_optional:
            rejections.reject(lists.is_null() & ~has_no_lines, items_missing(preset.fields.items_field))
        if paths.separator and not self._lines_path:
            lists = self._split(lists, paths.separator)
        self._lines, self._lines_per_document = flatten(lists, self._lines_path[first_each + 1 :])
        self._kept_lines: Array | slice = slice(None)
        self._items = follow(self._lines, paths.items[len(self._lines_path) :] if self._lines_path else ()).column
        if has_no_lines.any():
            self._drop_lines(np.repeat(~has_no_lines, self._lines_per_document))
        if preset.items_are_optional:
            self.may_delete = may_delete & (self._lines_per_document > 0)

    def without_items(self) -> Array:
        """Return a mask of the documents in which the items path leads to no value. Ask before any line is dropped."""
        item_counts = self._lines_per_document
        if self._lines_path and None in self._items.values:
            item_counts = self._count_by_document(self._of_kept_lines(self._items).where(lambda item: item is not None))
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
        self._keep(self._by_line(field_filter.path), field_filter.accepts, NOT_WANTED)

    def keep_purchases(self, quantity_path: FieldPath) -> None:
        """Drop the lines whose quantity is zero or negative."""
        quantities = self._by_line(quantity_path)
        if (default := self._preset.default_quantity) is not None:
            quantities = quantities._replace(values=[default if each is None else each for each in quantities.values])
        with suppress(InputError):  # a quantity is missing, or is no number
            if all(map(is_positive, quantities.values)):
                return
        if self.may_delete.any():
            has_negative_line = self._count_by_document(quantities.where(is_negative)) > 0
            self.may_delete = self.may_delete & ~has_negative_line  # a return undoes no purchase
        self._keep(quantities, _is_purchase, NOT_A_PURCHASE)

    def encoded(self) -> tuple[list[str], Rows]:
        """Return the distinct item names, and each document's items as indexes into them."""
        items = self._of_kept_lines(self._items)
        if items is not self._items:
            items = items.without_unused_values()
        rows = Rows.from_lengths(self._lines_per_document, items.codes)
        is_plain_event = self._preset.fields.items_field is None  # which may hold any item
        if are_names(items.values) and (is_plain_event or NOT_SET not in items.values):
            return items.values, rows

        names = self._rejections.read_distinct(items, self._item_name, "", self._document_of_line())
        numbers = {"": 0}  # so that a blank ends up below 0
        new_items = numbered(names if is_plain_event else (name if name != NOT_SET else "" for name in names), numbers)
        return list(numbers)[1:], rows.mapped(new_items - 1)

    def _item_name(self, item: object) -> str:
        if isinstance(item, UnreadableValue):
            raise InputError(item.reason)
        if isinstance(item, bool | tuple | list | dict):
            items_field = self._preset.fields.items_field or "items"
            raise InputError(f"{WRONG_TYPE}: an item of {items_field} is neither text nor a number; see --items-field")
        return cell_name(item)

    def _split(self, lists: Nodes, separator: str) -> Nodes:
        """Make a list of each text that holds several items."""

        def split(items: object) -> object:
            return cell_items(items, separator) if isinstance(items, str) else items

        return ObjectNodes(self._rejections.read_each(lists.values(), split, []))

    def _by_line(self, path: FieldPath) -> Column:
        """Return a value for each kept line: its own if the path has `[]`, and else its document's."""
        if list_prefix(path):
            return self._of_kept_lines(follow(self._lines, path[len(self._lines_path) :]).column)
        column = follow(self._documents, path).column
        return Column(column.values, column.codes[self._document_of_line()])

    def _of_kept_lines(self, column: Column) -> Column:
        if isinstance(self._kept_lines, slice):
            return column
        return Column(column.values, column.codes[self._kept_lines])

    def _keep(self, column: Column, test: Callable[[Any], bool], reason: str) -> None:
        """Drop the lines whose value fails the test, and skip for `reason` each document that loses them all.

        If the test raises, the line's document is rejected.
        """
        had_lines = self._lines_per_document > 0
        passes = self._rejections.read_distinct(column, test, False, self._document_of_line())
        self._drop_lines(column.cells(passes, bool))
        self._rejections.skip(had_lines & (self._lines_per_document == 0) & ~self.may_delete, reason)

    def _drop_lines(self, is_kept: Array) -> None:
        self._kept_lines = np.arange(len(self._items.codes))[self._kept_lines][is_kept]
        self._lines_per_document = self._count_by_document(is_kept)

    def _count_by_document(self, is_counted: Array) -> Array:
        return sums_by_list(is_counted, self._lines_per_document)

    def _document_of_line(self) -> Array:
        return np.repeat(np.arange(len(self._documents)), self._lines_per_document)


def _is_purchase(quantity: object) -> bool:
    try:
        return is_positive(quantity)
    except InputError:
        if may_be_encoded_decimal(quantity):
            raise InputError(ASK_DECIMAL_MODE) from None
        raise
