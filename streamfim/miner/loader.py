"""The read step: bringing the events that the store has gained into the miner's windows."""

from collections.abc import Callable
from contextlib import closing, suppress
from itertools import count, islice
from typing import NamedTuple

from streamfim.chunks import ChunkGoneError, read_ahead
from streamfim.formats.state import ChunkName, Cursor
from streamfim.miner.positions import keyed_positions
from streamfim.runtime.clock import Clock
from streamfim.store.partition import Partition, PartitionState, changed_partitions
from streamfim.store.stream import Manifest, Stream
from streamfim.window.sources import EventSource
from streamfim.window.window_set import WindowSet

_CHECKED_IN_TURN = 64  # of the partitions that seem unchanged, each read looks this many over for damage


class StoreRewoundError(Exception):
    """The store no longer holds events that were read from it, so the windows must be built again."""


class _OpenRow(NamedTuple):
    """A file's last row, which is in the windows although it may be half written."""

    source: EventSource
    start: int  # of its chunk
    digest: str  # of the file as it was then


class Loader:
    """Remembers how far each partition has been read. The windows are only a cache of the store."""

    def __init__(self, windows: WindowSet, stream: Stream, clock: Clock) -> None:
        self.positions: dict[str, tuple[int, int]] = {}  # by partition: its revision, and the end of what was read
        self.states: dict[Partition, PartitionState] = {}  # as of the last read, the longest unchecked first
        self.source_positions: dict[str, int] = {}  # by label: the source's offset up to which it has been read
        self.is_caught_up = False  # whether the last read reached the end of every partition
        self._windows = windows
        self._stream = stream
        self._clock = clock
        self._partitions: dict[str, Partition] = {}
        self._stale: set[Partition] = set()
        self._rewinds: dict[str, int] = {}  # by partition: its revisions that took back more than a last row
        self._open_rows: dict[str, _OpenRow] = {}  # by partition
        self._part_numbers = count(1)

    def read(self, manifest: Manifest, check_stop: Callable[[], None]) -> None:
        """Add every event that has not been read yet. Raises StoreRewoundError, and whatever `check_stop` raises."""
        self.is_caught_up = False
        self._follow(manifest)
        partitions = list(self._partitions.values())
        self._stale.update(changed_partitions(partitions), islice(self.states, _CHECKED_IN_TURN))
        due = [partition for partition in partitions if partition in self._stale]
        for partition in due:  # all first, so that the snapshot is of nearly one moment
            self.states.pop(partition, None)
            self.states[partition] = partition.state()
        for partition in due:
            self._read_partition(partition, check_stop)
            self._stale.remove(partition)
        offsets = {partition: self.states[partition].cursor.position for partition in partitions}
        self.source_positions = keyed_positions(offsets)
        self.is_caught_up = True

    def mark_stale(self, partition: Partition) -> None:
        """Have the next read fetch a partition's state, whose chunks may have changed without its cursor."""
        self._stale.add(partition)

    def _follow(self, manifest: Manifest) -> None:
        """Take up the manifest's partitions. Raises StoreRewoundError if one has gone, or is not the same file."""
        if self._partitions.keys() - manifest.partitions.keys():
            raise StoreRewoundError
        for name, origin in manifest.partitions.items():
            known = self._partitions.get(name)
            if known is None:
                self._partitions[name] = Partition(self._stream, manifest.generation, name, origin)
            elif known.origin != origin:
                if known.file:
                    raise StoreRewoundError
                known.origin = origin

    def _read_partition(self, partition: Partition, check_stop: Callable[[], None]) -> None:
        while True:
            with suppress(ChunkGoneError):  # it has been merged or taken back meanwhile
                self._read_new_chunks(partition, check_stop)
                return
            self.states[partition] = partition.state()

    def _read_new_chunks(self, partition: Partition, check_stop: Callable[[], None]) -> None:
        state = self.states[partition]
        cursor = state.cursor
        self._retract_changed_row(partition.name, cursor)
        revision, position = self.positions.get(partition.name, (cursor.revision, state.retention.floor))
        rewinds = cursor.revision - cursor.reopened
        is_rewound = self._rewinds.setdefault(partition.name, rewinds) != rewinds
        if is_rewound or cursor.revision < revision or cursor.covered < position:
            raise StoreRewoundError

        unread = [name for name in state.chunks if name.end > position and name.events]
        with closing(read_ahead(partition, unread)) as chunks:
            for name, events in chunks:
                new_events = events.where(events.offsets >= position)  # a merged chunk may begin with old ones
                self._windows.add(new_events, self._clock.now_ms(), self._source_of(partition, cursor, name))
                self.positions[partition.name] = (cursor.revision, name.end)
                check_stop()
        self.positions[partition.name] = (cursor.revision, cursor.covered)

    def _source_of(self, partition: Partition, cursor: Cursor, chunk: ChunkName) -> EventSource:
        """Return the source to add a chunk under. A row that may be half written gets one of its own."""
        source = EventSource(partition.origin.label, partition.file, partition.origin.content)
        if not cursor.settled or chunk.start < cursor.settled.covered:
            return source
        open_row = _OpenRow(source._replace(part=next(self._part_numbers)), chunk.start, cursor.digest)
        return self._open_rows.setdefault(partition.name, open_row).source

    def _retract_changed_row(self, name: str, cursor: Cursor) -> None:
        """Take a last row out of the windows if its file has changed, so that it is read again as it now is.

        The digest tells, since after a fail-over the row can be replaced without the revision showing it.
        """
        open_row = self._open_rows.get(name)
        if open_row and open_row.digest != cursor.digest:
            self._windows.retract(open_row.source)
            revision, _ = self.positions[name]
            self.positions[name] = (revision, open_row.start)
            del self._open_rows[name]
