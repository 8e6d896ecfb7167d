"""Telling a mended export from a new one, by the events that the two have in common.

Two days of one shop share many baskets, such as a lone bottle of milk. But they hardly share a basket that is unique
in each, nor a long run of baskets, nor more baskets in the same rows than chance gives. A mended export does. The
fewer kinds of basket a shop sells, the more chance gives, and the longer a run must be to show anything.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import xxhash

from streamfim.chunks import ChunkGoneError, read_chunks
from streamfim.core.events import NO_TIME
from streamfim.core.rows import Array
from streamfim.events.files import Input
from streamfim.formats.encoded_events import CANCEL, DELETE, EncodedEvents
from streamfim.ingest.customers import CustomerRecord
from streamfim.store.partition import Partition
from streamfim.store.stream import FencedError

_SHORTEST_RUN = 5
_SHARE_OF_RUNS_BY_CHANCE = 0.01  # runs are made long enough for this
_SHARE_OF_RUNS = 0.25  # of the older content's
_SHARE_IN_PLACE = 0.1  # of the older content's events that chance does not account for
_DEVIATIONS_IN_PLACE = 5  # standard deviations above chance
_SHARE_OF_UNIQUE = 0.5  # of the smaller content's events
_FEWEST_SHARED = 2
_FEWEST_IN_A_PART = 20  # in a file under half the older's size, since a few baskets may be shared by chance
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Fingerprints(NamedTuple):
    """The events of one content in their order, each reduced to what it is compared by."""

    baskets: Array  # uint64: a hash of the items, the segment and the kind
    ids: Array  # uint64: a hash of the id, or zero for none
    times: Array  # int64, or NO_TIME in a file that has none
    offsets: Array  # int64

    @classmethod
    def of(cls, parts: Iterable[EncodedEvents]) -> Self:
        """Reduce events, a part at a time."""
        no_hashes = np.zeros(0, np.uint64)
        no_numbers = np.zeros(0, np.int64)
        columns = [(no_hashes, no_hashes, no_numbers, no_numbers)]
        for part in parts:
            columns.append((_basket_hashes(part), part.metadata.ids[:, 0], part.metadata.times, part.offsets))
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    @property
    def size(self) -> int:
        """The number of events."""
        return len(self.offsets)

    @property
    def is_dated(self) -> bool:
        """Whether the times can be compared. The store gives an event without one the time at which it was read."""
        return bool((self.times != NO_TIME).all())

    def take(self, which: Array | slice) -> "Fingerprints":
        """Choose some of the events."""
        return Fingerprints(*(column[which] for column in self))

    def hashes(self, with_times: bool, with_ids: bool) -> Array:
        """Return one number for each event."""
        hashes = _combined(self.baskets, self.times.view(np.uint64)) if with_times else self.baskets
        return _combined(hashes, self.ids) if with_ids else hashes


class Survey(NamedTuple):
    """What a reading of a whole file has shown, before any of it is stored."""

    events: Fingerprints
    rejected: int
    last_whole_row: int

    @classmethod
    def of(cls, opened: Input, customers: CustomerRecord) -> Self:
        """Read a file to its end. What has been forgotten is left out, as it is in the store."""
        rejected = 0
        last_row = 0

        def encoded_batches() -> Iterator[EncodedEvents]:
            nonlocal rejected, last_row
            for batch in opened.batches():
                rejected += len(batch.rejected)
                last_row = batch.end - 1
                yield EncodedEvents.of_events(customers.without_forgotten(batch).events)

        events = Fingerprints.of(encoded_batches())
        return cls(events, rejected, last_row - 1 if opened.last_row_open else last_row)


class StoredEvents(NamedTuple):
    """What the store still has of a content."""

    events: Fingerprints
    deleted_before: int | None

    @classmethod
    def of(cls, partition: Partition) -> Self:
        """Read all of a partition's chunks. Raises FencedError if the miner merges some meanwhile."""
        state = partition.state()
        chunks = read_chunks(partition, [name for name in state.chunks if name.events])
        try:
            return cls(Fingerprints.of(events for _, events in chunks), state.retention.deleted_before)
        except ChunkGoneError:
            raise FencedError from None


def shares_much(new: Fingerprints, old: Fingerprints, by_runs: bool = True) -> bool:
    """Tell whether the new events repeat much of the old. A log, which may well repeat itself, gives no `by_runs`."""
    with_ids = bool(new.ids.any())
    new_hashes = new.hashes(new.is_dated, with_ids)
    old_hashes = old.hashes(new.is_dated, with_ids)
    shared_unique = len(np.intersect1d(_unique(new_hashes), _unique(old_hashes), assume_unique=True))
    fewest = _FEWEST_IN_A_PART if 2 * new.size < old.size else _FEWEST_SHARED
    if shared_unique >= fewest and shared_unique > _SHARE_OF_UNIQUE * min(new.size, old.size):
        return True
    if not by_runs or not new.size or not old.size:
        return False
    new_counts, old_counts = _counts_of_shared(new_hashes, old_hashes)
    chance = float(np.dot(new_counts, old_counts)) / (new.size * old.size)  # that an event of each are alike
    return _shares_places(new_hashes, old_hashes, chance) or _shares_runs(new_hashes, old_hashes, chance)


def is_beginning(survey: Survey, stored: StoredEvents) -> bool:
    """Tell whether a file's whole rows give just the events that the same rows of a stored content gave."""
    new = survey.events
    old = stored.events
    if not old.size:
        return False
    if stored.deleted_before is not None and new.is_dated:
        new = new.take(new.times >= stored.deleted_before)
        old = old.take(old.times >= stored.deleted_before)
    elif stored.deleted_before is not None:
        new = new.take(new.offsets >= old.offsets[0])
    if new.size > old.size:
        return False
    with_times = survey.events.is_dated
    new = new.take(new.offsets <= survey.last_whole_row)
    old = old.take(old.offsets <= survey.last_whole_row)
    return np.array_equal(new.hashes(with_times, with_ids=True), old.hashes(with_times, with_ids=True))


def is_same(survey: Survey, stored: StoredEvents) -> bool:
    """Tell whether a file gives just the events of a stored content, as one does that was only saved again."""
    if not survey.events.size or not stored.events.size:
        return False
    last_row = max(survey.events.offsets[-1], stored.events.offsets[-1])
    return is_beginning(survey._replace(last_whole_row=last_row), stored)


def goes_on_with_last_order(new: Fingerprints, old: Fingerprints) -> bool:
    """Tell whether the new events begin in the middle of the order with which the old ones end."""
    return bool(new.size and old.size and new.ids[0] and new.ids[0] == old.ids[-1] != old.ids[0])


def _basket_hashes(events: EncodedEvents) -> Array:
    """Hash each event's items in a way that ignores their order and repeats, as a chunk does."""
    item_count = max(1, len(events.names))
    event_numbers = np.repeat(np.arange(len(events)), events.rows.lengths)
    pairs = np.unique(event_numbers * item_count + events.rows.flat())
    kinds = events.metadata.kinds & (CANCEL | DELETE)
    hashes = _combined(_text_hashes(events.segment_names)[events.metadata.segments], kinds)
    np.add.at(hashes, pairs // item_count, _text_hashes(events.names)[pairs % item_count])
    return hashes


def _text_hashes(texts: Sequence[str]) -> Array:
    return np.array([xxhash.xxh3_64_intdigest(text.encode()) for text in texts], np.uint64)


def _combined(hashes: Array, values: Array) -> Array:
    mixed = hashes * _MULTIPLIER
    combined: Array = (mixed ^ (mixed >> np.uint64(32))) + values
    return combined


def _unique(hashes: Array) -> Array:
    values, counts = np.unique(hashes, return_counts=True)
    unique: Array = values[counts == 1]
    return unique


def _shares_places(new: Array, old: Array, chance: float) -> bool:
    """Tell whether far more events are in their old places than by chance, as when a common item is renamed."""
    places = min(len(new), len(old))
    excess = int(np.count_nonzero(new[:places] == old[:places])) - places * chance
    deviation = math.sqrt(places * chance * (1 - chance))
    return excess > max(_FEWEST_SHARED, _DEVIATIONS_IN_PLACE * deviation, _SHARE_IN_PLACE * len(old) * (1 - chance))


def _shares_runs(new: Array, old: Array, chance: float) -> bool:
    """Tell whether many runs occur again. Events too alike for any length of run to tell count as repeated."""
    if not chance:
        return False
    telling_length = math.log(_SHARE_OF_RUNS_BY_CHANCE / len(new), chance) if chance < 1 else math.inf
    length = max(_SHORTEST_RUN, math.ceil(min(telling_length, len(old) / 2)))
    shared_runs = int(np.minimum(*_counts_of_shared(_runs(new, length), _runs(old, length))).sum())
    return shared_runs >= max(_FEWEST_SHARED, _SHARE_OF_RUNS * len(old))


def _runs(hashes: Array, length: int) -> Array:
    """Hash each event together with those before it, up to `length` in all, by joining ever longer runs."""
    runs = hashes.copy()
    covered = 1
    while covered < length:
        distance = min(covered, length - covered)
        runs[distance:] = _combined(runs[distance:], runs[:-distance])
        covered += distance
    return runs


def _counts_of_shared(first: Array, second: Array) -> tuple[Array, Array]:
    """Return how often the values that two arrays have in common occur in the first, and in the second."""
    first_values, first_counts = np.unique(first, return_counts=True)
    second_values, second_counts = np.unique(second, return_counts=True)
    _, in_first, in_second = np.intersect1d(first_values, second_values, assume_unique=True, return_indices=True)
    return first_counts[in_first], second_counts[in_second]
