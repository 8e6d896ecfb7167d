"""The items of a batch of documents, less the lines that `--where` or the quantity rules out."""

from collections.abc import Callable
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from streamfim.core.errors import InputError
from streamfim.core.rows import Array, Rows
from streamfim.core.text import to_name
from streamfim.events.documents.paths import EACH, FieldPath, flatten, list_of, pluck
from streamfim.events.rejections import NOT_A_PURCHASE, NOT_WANTED, Rejections
from streamfim.events.tables.columns import Column
from streamfim.events.values import cell_items, cell_text, is_positive
from streamfim.mining.encoding import encode


def is_among(accepted: set[str]) -> Callable[[Any], bool]:
    return lambda value: not isinstance(value, tuple | dict) and cell_text(value) in accepted


class OrderLines:
    """The lines of all the documents, one after the other, so that no step loops over documents."""

    def __init__(
        self, documents: list[Any], items: FieldPath, cancels: Array, separator: str | None, rejections: Rejections
    ) -> None:
        self._documents = documents
        self._separator = separator
        self._verdicts = rejections
        self._list = list_of(items)
        first = items.index(EACH) if self._list else len(items)
        lists = pluck(documents, items[:first])
        for position in np.flatnonzero(cancels).tolist():
            lists[position] = []
        if set(map(type, lists)) != {list}:
            lists = rejections.read_each(lists, self._as_list, [])
        self._lines, self._lengths = flatten(lists, self._list[first + 1 :])
        self._items = pluck(self._lines, items[len(self._list) :]) if self._list else self._lines

    def _as_list(self, items: Any) -> list[Any]:
        if items is None:
            raise InputError("the items field is missing")
        if isinstance(items, list):
            return items
        return cell_items(items, self._separator) if self._separator else [items]

    def keep_matching(self, path: FieldPath, accepted: set[str]) -> None:
        self._keep(path, self._values(path), is_among(accepted), NOT_WANTED)

    def keep_purchases(self, quantity: FieldPath) -> None:
        quantities = self._values(quantity)
        with suppress(TypeError, InputError):  # some are missing, or are no numbers
            if all(map(is_positive, set(quantities))):
                return
        self._keep(quantity, quantities, is_positive, NOT_A_PURCHASE)

    def _values(self, path: FieldPath) -> list[Any]:
        return pluck(self._lines, path[len(self._list) :]) if list_of(path) else pluck(self._documents, path)

    def _keep(self, path: FieldPath, values: list[Any], test: Callable[[Any], bool], reason: str) -> None:
        owners = np.repeat(np.arange(len(self._lengths)), self._lengths)
        column = Column.of(values)
        if not list_of(path):  # the document's value holds for each of its lines
            column = Column(column.values, column.codes[owners])
        kept = column.cells(self._verdicts.read_distinct(column, test, False, owners), bool)
        lengths = np.bincount(owners[kept], minlength=len(self._lengths))
        self._verdicts.skip((lengths == 0) & (self._lengths > 0), reason)
        chosen = kept.tobytes()
        self._lines, self._items = list(compress(self._lines, chosen)), list(compress(self._items, chosen))
        self._lengths = lengths

    def encoded(self) -> tuple[list[str], Rows]:
        with suppress(InputError):
            names, rows = encode([self._items])
            if rows.lengths[0] == len(self._items):
                return names, Rows.from_lengths(self._lengths, rows.flat())
        # Some item is blank or is no name, so it matters which basket each is in.
        ends = np.cumsum(self._lengths).tolist()
        baskets = [self._items[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        try:
            return encode(baskets)
        except InputError:
            return encode(self._verdicts.read_each(baskets, lambda basket: list(map(to_name, basket)), []))
