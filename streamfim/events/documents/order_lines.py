"""Reading the items of a batch of documents, without the lines that --where or the quantity rules out."""

from collections.abc import Callable
from contextlib import suppress
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.rows import Array, Rows
from streamfim.core.text import to_name
from streamfim.events.columns import Column
from streamfim.events.documents.paths import EACH, FieldPath, flatten, list_prefix, pluck
from streamfim.events.rejections import NOT_A_PURCHASE, NOT_WANTED, Rejections
from streamfim.events.values import cell_items, cell_text, is_positive
from streamfim.mining.encoding import encode


class FieldFilter(NamedTuple):
    """What --where asks of one field: that its value is among the accepted ones."""

    path: FieldPath
    accepted: set[str]

    def accepts(self, value: object) -> bool:
        """Tell whether a value of the field passes. A list or an object never does."""
        return not isinstance(value, tuple | dict) and cell_text(value) in self.accepted


class OrderLines:
    """The lines of all the documents in a batch, in one flat list, so that no step loops over documents.

    A line is an element of the list that the items path goes through: an object for `lines[].sku`, and the item
    itself for `items`. A cancel has no lines. Documents that are malformed, or that a filter leaves without
    lines, are noted in `rejections`.
    """

    def __init__(
        self,
        documents: list[Any],
        items_path: FieldPath,
        cancels: Array,
        separator: str | None,
        rejections: Rejections,
    ) -> None:
        self._documents = documents
        self._separator = separator
        self._rejections = rejections
        self._lines_path = list_prefix(items_path)

        first_each = items_path.index(EACH) if self._lines_path else len(items_path)
        outer_lists = self._lists_at(items_path[:first_each], cancels)
        self._lines, self._lines_per_document = flatten(outer_lists, self._lines_path[first_each + 1 :])
        self._items = self._line_values(items_path) if self._lines_path else self._lines

    def keep_matching(self, field_filter: FieldFilter) -> None:
        """Drop the lines that a --where condition does not accept."""
        self._keep(field_filter.path, self._values(field_filter.path), field_filter.accepts, NOT_WANTED)

    def keep_purchases(self, quantity_path: FieldPath) -> None:
        """Drop the lines whose quantity is zero or negative."""
        quantities = self._values(quantity_path)
        with suppress(TypeError, InputError):  # a quantity is missing, or is no number
            if all(map(is_positive, set(quantities))):
                return
        self._keep(quantity_path, quantities, is_positive, NOT_A_PURCHASE)

    def encoded(self) -> tuple[list[str], Rows]:
        """Return the distinct item names, and each document's items as indexes into them."""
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

    def _lists_at(self, path: FieldPath, cancels: Array) -> list[list[Any]]:
        """Return the list that each document has at the path, and an empty one for a cancel."""
        lists = pluck(self._documents, path)
        for position in np.flatnonzero(cancels).tolist():
            lists[position] = []
        if set(map(type, lists)) == {list}:
            return lists
        return self._rejections.read_each(lists, self._as_list, [])

    def _as_list(self, items: Any) -> list[Any]:
        if items is None:
            raise InputError("the items field is missing")
        if isinstance(items, list):
            return items
        if self._separator:
            return cell_items(items, self._separator)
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
        lengths_before = self._lines_per_document
        document_of_line = np.repeat(np.arange(len(lengths_before)), lengths_before)
        column = Column.of(values)
        if not list_prefix(path):  # the document's value holds for each of its lines
            column = Column(column.values, column.codes[document_of_line])
        passes = self._rejections.read_distinct(column, test, False, document_of_line)
        is_kept = column.cells(passes, bool)

        lengths = np.bincount(document_of_line[is_kept], minlength=len(lengths_before))
        self._rejections.skip((lengths == 0) & (lengths_before > 0), reason)
        selectors = is_kept.tobytes()  # far quicker to iterate over than the array
        self._lines = list(compress(self._lines, selectors))
        self._items = list(compress(self._items, selectors))
        self._lines_per_document = lengths


def _item_names(basket: list[Any]) -> list[str]:
    return list(map(to_name, basket))
