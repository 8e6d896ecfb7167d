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
_SAME_ORDER = 1  # a new line, a retry or an edit
_EDIT_AT_NEW_TIME = 10  # an edit that also moves the order's time
_LINE_OF_ANOTHER_ORDER = 40  # a line that comes after a pause, or among items that the id already has
_ANOTHER_ORDER = 60  # a whole order that differs from the one before
_LIMIT = 400 * _ANOTHER_ORDER

# Receipt numbers that start again each day gather events too, but only one order's a day. That much is forgiven.
_NIGHT_MS = 12 * 3_600_000
_FORGIVEN_AFTER_WHOLE_ORDER = 3 * _ANOTHER_ORDER
_FORGIVEN_AFTER_LINE = 10 * _ANOTHER_ORDER
_PAUSE_MS = 60_000

# An id's items cannot all be kept, so one stands for them: the witness. If it comes again, so have the lines since.
_MAX_LINES_WITNESSED = 100
_WITNESS_LIFE = 256  # lines, after which one that has not come again is replaced

_VOTES_PER_EVENT = 32  # each event of another id takes one away, so an id needs about 0.2% of the events
_MAX_VOTES = 256
_LARGEST_EDIT_COUNT = to_version(1_000_000)  # a larger version is a time or a position, which any order has

_SLOT = np.dtype(
    [
        ("time", "<i8"),  # this and the next two are those of the id's last event
        ("version", "<i8"),
        ("content", "<i4"),
        ("key", "<i4"),
        ("score", "<i4"),
        ("witness", "<i4"),  # the content of one of the id's lines
        ("witness_context", "<i4"),  # a hash of that line's time and of the event before it
        ("since_witness", "<i2"),  # lines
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
            _choose_witness(slot, events, index)
        slot.votes = min(slot.votes + _VOTES_PER_EVENT, _MAX_VOTES)
        slot.time = events.times[index]
        slot.version = events.versions[index]
        slot.content = events.contents[index]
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
        _choose_witness(slot, events, index)
        return -_FORGIVEN_AFTER_WHOLE_ORDER if is_whole_order else -_FORGIVEN_AFTER_LINE
    if events.contents[index] == slot.content and not has_new_time:
        return _SAME_ORDER
    if is_whole_order and version == slot.version:
        return _ANOTHER_ORDER
    if is_whole_order or version != NO_VERSION:
        return _EDIT_AT_NEW_TIME if has_new_time and version > _LARGEST_EDIT_COUNT else _SAME_ORDER
    repeated_lines = _repeated_lines(slot, events, index)
    lines_of_other_orders = max(repeated_lines, int(elapsed_ms >= _PAUSE_MS))
    return _SAME_ORDER + lines_of_other_orders * _LINE_OF_ANOTHER_ORDER


@helper
def _repeated_lines(slot: _Slot, events: EventFingerprints, index: int) -> int:
    """Follow the witness, and return how many lines this one shows to repeat items that their id already had."""
    slot.since_witness += 1
    if events.contents[index] != slot.witness:
        if slot.since_witness >= _WITNESS_LIFE:
            _choose_witness(slot, events, index)
        return 0
    lines: int = min(slot.since_witness, _MAX_LINES_WITNESSED)
    is_sent_again = slot.witness_context == _context(slot, events, index) and not events.undated[index]
    _choose_witness(slot, events, index)
    return 0 if is_sent_again else lines


@helper
def _choose_witness(slot: _Slot, events: EventFingerprints, index: int) -> None:
    slot.witness = events.contents[index]
    slot.witness_context = _context(slot, events, index)
    slot.since_witness = 0


@helper
def _context(slot: _Slot, events: EventFingerprints, index: int) -> np.int32:
    """An order that is sent again has the same times, and its lines in the same sequence."""
    return np.int32(events.times[index] ^ slot.content)
