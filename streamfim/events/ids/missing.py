"""Finding the order lines that have lost their ids.

An event with one item and no id may be a small order, or a line whose order is unknown. Its neighbours tell: a
running score rises with each line that joins an earlier one's order, and falls with each whole order.
"""

from typing import NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.events.ids.fingerprints import LINE, TABLE_SLOTS, WHOLE_ORDER, EventFingerprints, table_of
from streamfim.mining.jit import kernel

_SCORE_OF_LINES = 20  # from this score on, the events are taken for order lines
_HIGHEST_SCORE = 200
_LOWEST_SCORE = -200
_WHOLE_ORDER_PENALTY = 5  # so that a bundle now and then does not hide a stream of lines
_LOOK_AHEAD = 20  # events without ids

_SLOT = np.dtype([("key", "<i4"), ("content", "<i4")])  # the last line whose key has this slot


class LineSearch(NamedTuple):
    """The outcome of a search for lines without ids."""

    is_orphan: Array  # bool, by event: it is an order line without an id
    table: bytes
    score: int


def find_orphan_lines(events: EventFingerprints, stored_table: bytes, score: int) -> LineSearch:
    """Search the events that follow a table and a score, which are empty and 0 at the start of a source."""
    table = table_of(stored_table, _SLOT)
    is_orphan = np.zeros(len(events.keys), bool)
    score = _mark_orphans(events, table, score, is_orphan)
    if is_orphan.any():
        _spare_small_orders(events, is_orphan)
    return LineSearch(is_orphan, table.tobytes() if table["key"].any() else b"", score)


@kernel
def _mark_orphans(events: EventFingerprints, table: Array, score: int, is_orphan: Array) -> int:
    for index in range(len(events.keys)):
        shape = events.shapes[index]
        if shape == WHOLE_ORDER:
            score = max(score - _WHOLE_ORDER_PENALTY, _LOWEST_SCORE) if events.has_id[index] else _LOWEST_SCORE
        elif shape == LINE and not events.has_id[index]:
            is_orphan[index] = score >= _SCORE_OF_LINES
        elif shape == LINE:
            slot = table[events.keys[index] % TABLE_SLOTS]
            if slot.key == events.keys[index] and slot.content != events.contents[index]:
                score = min(score + 1, _HIGHEST_SCORE)
            slot.key = events.keys[index]
            slot.content = events.contents[index]
    return score


def _spare_small_orders(events: EventFingerprints, is_orphan: Array) -> None:
    """Unmark the events just before a whole order without an id: with them, a producer of such orders began."""
    without_id = np.flatnonzero(~events.has_id)
    for whole_order in np.flatnonzero(events.shapes[without_id] == WHOLE_ORDER).tolist():
        is_orphan[without_id[max(0, whole_order - _LOOK_AHEAD) : whole_order]] = False
