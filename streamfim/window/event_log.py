"""The events in memory, in columns. Adding, finding and forgetting events costs what those events cost, and no more.

An event is known by its position, which `blocks.py` gives out and uses again. Its items are numbers, and lie in the
arena of `arena.py`.
"""

from collections.abc import Iterator

import numpy as np

from streamfim.core.rows import Array
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.mining.baskets import add_counts
from streamfim.window.arena import Arena, RowColumn, as_one_row
from streamfim.window.blocks import RETRACTED, Blocks
from streamfim.window.bounds import TimeRange
from streamfim.window.buckets import buckets_of
from streamfim.window.columns import ColumnSet, padded
from streamfim.window.grouping import distinct_rows
from streamfim.window.id_index import IdIndex, SameIds
from streamfim.window.item_mapper import ItemMapper
from streamfim.window.numbering import Numbering
from streamfim.window.sources import EventSource, SourceTable
from streamfim.window.vocabulary import Vocabulary

EVENTS_AT_ONCE = 1 << 16  # bounds temporary arrays
_SPARE_NAMES = 1_000  # unused items that are not worth renumbering for
_EVENTS_A_SPARE_NAME = 100  # renumbering costs the whole window, so a large one puts up with more


class EventLog:
    """Holds the events that all the windows of one miner share. A window may add columns of its own to `columns`."""

    def __init__(self, item_mapper: ItemMapper) -> None:
        self.item_mapper = item_mapper
        self.vocabulary = Vocabulary(item_mapper)
        self.segment_numbering = Numbering("")
        self.has_versions = False  # whether any event has ever had one
        self.columns = ColumnSet()
        self.arena = Arena()
        self._blocks = Blocks(self.columns)
        self._id_index = IdIndex(self.columns)
        self._row_columns: list[RowColumn] = []
        self._idless_buckets = self.columns.add(np.uint16)  # an id tells its bucket, but the offset is not kept
        self._item_events = np.zeros(0, np.int64)  # by item: the events that hold it

        self.times = self._blocks.times
        self.kinds = self._blocks.kinds
        self.segments = self.columns.add(np.int32)
        self.versions = self.columns.add(np.int64)
        self.lines = self.columns.add(np.uint64)
        self.customers = self.columns.add(np.uint64)
        self.sources = SourceTable(self.columns)
        self.rows = self.add_row_column()

    @property
    def size(self) -> int:
        """The number of events. Until one is forgotten, they have the first positions in the order of their arrival."""
        return self._blocks.size

    def add_row_column(self) -> RowColumn:
        """Make a column of rows in the arena, with one for each position."""
        self._row_columns.append(RowColumn(self.arena, self.columns))
        return self._row_columns[-1]

    def append(self, events: EncodedEvents, source: EventSource) -> Array:
        """Add at least one event, and return the positions."""
        metadata = events.metadata
        positions = self._blocks.add(metadata.times, metadata.kinds)
        self._id_index.add(positions, metadata.ids)
        has_id = metadata.ids[:, 0] > 0
        self._idless_buckets[positions] = 0 if has_id.all() else buckets_of(metadata.ids[:, 0], events.offsets)
        self.segments[positions] = self.segment_numbering.hold(events.segment_names, metadata.segments)
        self.versions[positions] = metadata.versions
        self.lines[positions] = metadata.lines
        self.customers[positions] = metadata.customers
        self.sources.add(positions, source)
        self.has_versions |= bool(metadata.versions.any())

        rows = distinct_rows(events.rows, self.vocabulary.numbers_of(events.names))
        self.rows.put(positions, rows)
        self._item_events = padded(self._item_events, len(self.vocabulary.names))
        add_counts(as_one_row(rows), self._item_events, 1)
        return positions

    def retract(self, part: EventSource) -> Array:
        """Make the events of a source that has a `part` count for nothing, and return them."""
        events = self.sources.events_of(part)
        self.kinds[events] = RETRACTED
        return events

    def retract_buckets(self, is_gone: Array) -> Array:
        """Make the events of these buckets count for nothing, and return them."""
        events = self.older_than(np.iinfo(np.int64).max)
        id_hashes = self.id_hashes(events)
        buckets = np.where(id_hashes, buckets_of(id_hashes, events), self._idless_buckets[events])
        gone: Array = events[is_gone[buckets]]
        self.kinds[gone] = RETRACTED
        return gone

    def forget(self, events: Array) -> None:
        """Free the positions of events that count in no window. Each is given once."""
        for first in range(0, len(events), EVENTS_AT_ONCE):
            batch = events[first : first + EVENTS_AT_ONCE]
            add_counts(self.rows[batch], self._item_events, -1)
            self.rows.drop(batch)
            self.segment_numbering.release(self.segments[batch])
            self.sources.remove(batch)
            self._id_index.remove(batch)
            self._blocks.remove(batch)

    def sweep(self) -> None:
        """Take the next step in freeing the arena's pages that only a few rows hold."""
        self.arena.sweep(self._row_columns)

    def forget_unused_items(self) -> Array | None:
        """Replace `vocabulary` if most of its items are unused, and then return each item's new number, or -1."""
        old = self.vocabulary
        needed = np.count_nonzero(self._item_events) + len(self.item_mapper.level_items)
        if len(old.names) <= 2 * needed + _SPARE_NAMES + self.size // _EVENTS_A_SPARE_NAME:
            return None
        self.vocabulary = Vocabulary(self.item_mapper)
        self.vocabulary.numbers_of([old.names[item] for item in np.flatnonzero(self._item_events).tolist()])
        new_items = self.vocabulary.renumbering(old)
        self.arena.renumber(new_items)
        self._item_events = renumbered(self._item_events, new_items, len(self.vocabulary.names))
        return new_items

    def id_hashes(self, events: Array) -> Array:
        """The first word of each of these events' hashed id, which is 0 for none."""
        return self._id_index.ids[events, 0]

    def with_same_ids(self, events: Array) -> SameIds:
        """These events, each of which is given once, and all that share an id with one of them."""
        return self._id_index.with_same_ids(events)

    def by_arrival(self) -> Iterator[Array]:
        """All positions, free ones too, a batch at a time. Their events come roughly in the order of their arrival."""
        return self._blocks.by_arrival(EVENTS_AT_ONCE)

    def within(self, times: TimeRange) -> Array:
        """The events whose time is in the range. Undated ones may be missed."""
        return self._blocks.within(times)

    def older_than(self, time: int) -> Array:
        """All the events from before a time."""
        return self._blocks.older_than(time)


def renumbered(item_counts: Array, new_items: Array, catalogue_size: int) -> Array:
    """Counts by item, under the items' new numbers. An item without one must have the count 0."""
    held = np.flatnonzero(item_counts)
    counts = np.zeros(catalogue_size, np.int64)
    counts[new_items[held]] = item_counts[held]
    return counts


def distinct_events(*parts: Array) -> Array:
    """The events of all the parts, each once, by rising position."""
    events = np.concatenate([[-1], *parts])
    events.sort(kind="stable")  # which merges the rising runs
    distinct: Array = events[1:][events[1:] > events[:-1]]
    return distinct
