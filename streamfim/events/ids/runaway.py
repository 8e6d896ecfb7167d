"""Finding an id that gathers the events of many orders, in constant space.

A small table follows the busiest ids, each within one segment. They win their slots by a weighted majority vote, as
in Boyer and Moore's algorithm. Each further event adds to its id's score: little if it may well belong to the same
order, and much if it looks like another. The events are taken one by one, so batches make no difference.
"""

from typing import Any, NamedTuple

import numpy as np

from streamfim.core.rows import Array
from streamfim.core.versions import NO_VERSION, to_version
from streamfim.events.ids.fingerprints import RETRACTION, TABLE_SLOTS, WHOLE_ORDER, EventFingerprints, table_of
from streamfim.mining.jit import helper, kernel

# What an event adds to its id's score.
_SAME_ORDER = 1  # a retry or an edit
_EDIT_AT_NEW_TIME = 10  # an edit that also moves the order's time
_LINE = 10  # whatever its item: a receipt may repeat its items, and the orders of a large shop may not
_LINE_AFTER_PAUSE = 50
_ANOTHER_ORDER = 240  # a whole order that differs from the one before, or the id's first item bought again later
_MAX_LINES = 2_400
_LIMIT = _MAX_LINES * _LINE
_PAUSE_MS = 60_000

# Receipt numbers that start again each day gather events too, but only one order's a day. That much is forgiven.
_HOUR_MS = 3_600_000
_NIGHT_MS = 12 * _HOUR_MS
_FORGIVEN_AFTER_WHOLE_ORDER = 3 * _ANOTHER_ORDER
_FORGIVEN_AFTER_LINE = 59 * _LINE
_FORGIVEN_AFTER_LINE_WITH_DATE_ONLY = 19 * _LINE  # less, because no pause can show that the day had several orders

# An id's lines cannot all be kept, so its first few stand for them: the witness. If they come again in the same
# sequence, the order is being sent again.
_TRAIL_LENGTH = 32  # each event shifts the trail by one of its 32 bits
_FEWEST_UNDATED_LINES_SENT_AGAIN = 100  # fewer may as well be the next customer's

_VOTES_PER_EVENT = 32  # each event of another id takes one away, so an id needs about 0.2% of the events
_MAX_VOTES = 256
_LARGEST_EDIT_COUNT = to_version(1_000_000)  # a larger version is a time or a position, which any order has

_SLOT = np.dtype(
    [
        ("time", "<i8"),  # this and the next two are those of the id's last event
        ("version", "<i8"),
        ("content", "<i4"),
        ("key", "<i4"),
        ("score", "<i2"),
        ("first_content", "<i2"),  # half of it, which is enough
        ("trail", "<i4"),  # a hash of the id's latest events, in their sequence
        ("witness", "<i4"),  # the trail after its first lines
        ("since_witness", "<i2"),  # lines since the witness last came; below 0 until there is one
        ("votes", "<i2"),
    ]
)
_Slot = Any  # one record of the table


class Scoring(NamedTuple):
    """The outcome of scoring some events."""

    table: bytes  # after the events, or after the one at `runaway`
    runaway: int | None  # the index of the first event that takes its id to the limit


def score_ids(events: EventFingerprints, stored_table: bytes) -> Scoring:
    """Add the events to the scores in a table, which is empty at the start of a source."""
    table = table_of(stored_table, _SLOT)
    index = _score_until_limit(events, table)
    return Scoring(table.tobytes(), None if index < 0 else index)


@kernel
def _score_until_limit(events: EventFingerprints, table: Array) -> int:
    for index in range(len(events.keys)):
        if not events.has_id[index] or events.shapes[index] == RETRACTION:
            continue
        slot = table[events.keys[index] % TABLE_SLOTS]
        if slot.key == events.keys[index]:
            slot.score = max(0, slot.score + _points(slot, events, index))
        elif slot.votes:
            slot.votes -= 1
            continue
        else:
            slot.key = events.keys[index]
            slot.score = 0
            slot.first_content = np.int16(events.contents[index])
            slot.trail = 0
            slot.since_witness = -_TRAIL_LENGTH
        slot.votes = min(slot.votes + _VOTES_PER_EVENT, _MAX_VOTES)
        slot.time = events.times[index]
        slot.version = events.versions[index]
        slot.content = events.contents[index]
        slot.trail = _trail_after(slot, events, index)
        if slot.score >= _LIMIT:
            slot.score = 0
            return index
    return -1


@helper
def _points(slot: _Slot, events: EventFingerprints, index: int) -> int:
    """What an event adds to the score of its id, which holds the slot."""
    is_whole_order = events.shapes[index] == WHOLE_ORDER
    version = events.versions[index]
    elapsed_ms = abs(events.times[index] - slot.time)
    has_new_time = elapsed_ms > 0 and not events.undated[index]
    if elapsed_ms > _NIGHT_MS:
        return -_forgiven(is_whole_order, elapsed_ms)
    if not is_whole_order and version == NO_VERSION:
        return _points_of_line(slot, events, index, elapsed_ms)
    if events.contents[index] == slot.content and not has_new_time:
        return _SAME_ORDER
    if is_whole_order and version == slot.version:
        return _ANOTHER_ORDER
    return _EDIT_AT_NEW_TIME if has_new_time and version > _LARGEST_EDIT_COUNT else _SAME_ORDER


@helper
def _forgiven(is_whole_order: bool, elapsed_ms: int) -> int:
    """What the first event of a day takes from the score. Dates lie whole hours apart, even as the clocks change."""
    if is_whole_order:
        return _FORGIVEN_AFTER_WHOLE_ORDER
    return _FORGIVEN_AFTER_LINE if elapsed_ms % _HOUR_MS else _FORGIVEN_AFTER_LINE_WITH_DATE_ONLY


@helper
def _points_of_line(slot: _Slot, events: EventFingerprints, index: int, elapsed_ms: int) -> int:
    """What a line without a version adds, less what is given back if it shows that its order is sent again."""
    trail = _trail_after(slot, events, index)
    if trail == slot.trail:  # one line, over and over
        return _SAME_ORDER
    lines_sent_again = _follow_witness(slot, trail)
    if events.undated[index] and lines_sent_again < _FEWEST_UNDATED_LINES_SENT_AGAIN:
        lines_sent_again = 0
    given_back = lines_sent_again * (_LINE - _SAME_ORDER)
    content = events.contents[index]
    is_later = events.times[index] > slot.time and not events.undated[index]
    if is_later and np.int16(content) == slot.first_content and content != slot.content:
        return _ANOTHER_ORDER - given_back
    is_retry = events.undated[index] and content == slot.content
    return (_LINE_AFTER_PAUSE if elapsed_ms >= _PAUSE_MS and not is_retry else _LINE) - given_back


@helper
def _follow_witness(slot: _Slot, trail: np.int32) -> int:
    """Take one more line. If the witness has come again with it, return the number of lines since it last came."""
    lines: int = min(slot.since_witness + 1, _MAX_LINES)
    slot.since_witness = lines
    if lines == 0:
        slot.witness = trail
    if lines <= 0 or trail != slot.witness:
        return 0
    slot.since_witness = 0
    return lines


@helper
def _trail_after(slot: _Slot, events: EventFingerprints, index: int) -> np.int32:
    time = 0 if events.undated[index] else events.times[index]
    return np.int32(2 * np.int64(slot.trail) + (events.contents[index] ^ time))
