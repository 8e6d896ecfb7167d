"""The read step: bringing the events that the store has gained into the miner's windows."""

from collections.abc import Callable
from contextlib import suppress

from streamfim.miner.chunks import ChunkGoneError, read_chunks
from streamfim.runtime.clock import Clock
from streamfim.store.partition import Partition, PartitionState
from streamfim.window.sources import EventSource
from streamfim.window.window_set import WindowSet


class StoreRewoundError(Exception):
    """The store no longer holds events that were read from it, so the windows must be built again."""


class Loader:
    """Remembers how far each partition has been read. The windows are only a cache of the store."""

    def __init__(self, windows: WindowSet, clock: Clock) -> None:
        self.positions: dict[str, tuple[int, int]] = {}  # by partition: its revision, and the end of what was read
        self.states: dict[Partition, PartitionState] = {}  # as of the last read
        self.is_caught_up = False  # whether the last read reached the end of every partition
        self._windows = windows
        self._clock = clock
        self._open_files: dict[str, str] = {}  # by partition whose last row may be half written: its file's digest

    def read(self, partitions: list[Partition], check_stop: Callable[[], None]) -> None:
        """Add every event that has not been read yet. Raises StoreRewoundError, and whatever `check_stop` raises."""
        self.is_caught_up = False
        self.states = {partition: partition.state() for partition in partitions}
        if self.positions.keys() - {partition.name for partition in partitions}:
            raise StoreRewoundError
        for partition in partitions:
            self._read_partition(partition, check_stop)
        self.is_caught_up = True

    def _read_partition(self, partition: Partition, check_stop: Callable[[], None]) -> None:
        while True:
            with suppress(ChunkGoneError):  # another miner has merged it meanwhile
                self._read_new_chunks(partition, check_stop)
                return
            self.states[partition] = partition.state()

    def _read_new_chunks(self, partition: Partition, check_stop: Callable[[], None]) -> None:
        state = self.states[partition]
        cursor = state.cursor
        revision, position = self.positions.get(partition.name, (cursor.revision, state.retention.floor))
        # After a fail-over, a file's last row can be replaced without the revision showing it.
        is_row_replaced = self._open_files.get(partition.name, cursor.digest) != cursor.digest
        if revision != cursor.revision or position > cursor.covered or is_row_replaced:
            raise StoreRewoundError
        if cursor.settled and cursor.settled.covered < cursor.covered:
            self._open_files[partition.name] = cursor.digest

        unread = [name for name in state.chunks if name.end > position and name.events]
        for name, events in read_chunks(partition, unread):
            new_events = events.where(events.offsets >= position)  # a merged chunk may begin with old ones
            self._windows.add(new_events, self._clock.now_ms(), EventSource(partition.origin.label))
            self.positions[partition.name] = (revision, name.end)
            check_stop()
        self.positions[partition.name] = (revision, cursor.covered)
