"""What a slide did to a window: the baskets that it added and removed."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from streamfim.core.rows import Array, Rows

_NO_ROWS = slice(0)


class SegmentedRows(NamedTuple):
    """Baskets in the order of their segments. They have their own copy of their items, and so stay valid."""

    rows: Rows
    spans: Mapping[str, slice]  # the rows of each segment that has some
    customers: Array

    def of(self, segment: str | None) -> Rows:
        """The rows of one segment, or with None all of them."""
        return self.rows if segment is None else self.rows.take(self.spans.get(segment, _NO_ROWS))

    def customers_of(self, segment: str | None) -> Array:
        """The customers of those rows."""
        return self.customers if segment is None else self.customers[self.spans.get(segment, _NO_ROWS)]


class BasketDelta(NamedTuple):
    """Baskets that came and went in one step. An amended basket is in both."""

    added: SegmentedRows
    removed: SegmentedRows


class Slide:
    """All that has happened to one window since its last slide was handed on.

    `deltas` holds the steps in order. It is None if they cannot be followed: there are more changes than the
    window had baskets, or the items have new numbers. Whoever counts must then start again from the baskets.
    """

    def __init__(self, baskets_before: int) -> None:
        self.deltas: list[BasketDelta] | None = []
        self.changes: Counter[str | None] = Counter()  # the baskets that came and went, by segment; None for all
        self._room = baskets_before

    def record(self, delta: BasketDelta) -> None:
        """Add a step."""
        size = delta.added.rows.size + delta.removed.rows.size
        if not size:
            return
        self.changes[None] += size
        for segment, span in (*delta.added.spans.items(), *delta.removed.spans.items()):
            self.changes[segment] += span.stop - span.start
        self._room -= size
        if self._room < 0:
            self.drop_deltas()
        if self.deltas is not None:
            self.deltas.append(delta)

    def drop_deltas(self) -> None:
        """Give up the steps, and keep only how many changes there were."""
        self.deltas = None
