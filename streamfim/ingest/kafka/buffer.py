"""The records that have been polled and not yet committed."""

from streamfim.core.events import Records
from streamfim.kafka.consumer import Polled
from streamfim.kafka.protocol import Position

_MAX_RECORDS = 100_000
_MAX_BYTES = 16 * 2**20


class PollBuffer:
    """Gathers the records of several polls by partition number, so that they share a chunk."""

    def __init__(self) -> None:
        self.positions: dict[int, Position] = {}  # the consumer's, just past the records
        self.hole_ends: dict[int, int] = {}  # the offset after the last record that compaction had removed
        self._parts: dict[int, list[Records]] = {}
        self._count = 0
        self._bytes = 0

    def add(self, polled: Polled) -> None:
        """Take in the outcome of one poll."""
        self.positions = polled.positions
        self.hole_ends |= polled.hole_ends
        for number, records in polled.records.items():
            self._parts.setdefault(number, []).append(records)
            self._count += len(records.payloads)
            self._bytes += sum(map(len, filter(None, records.payloads)))

    def is_full(self) -> bool:
        """Tell whether the buffer must be committed before the next poll."""
        return self._count >= _MAX_RECORDS or self._bytes >= _MAX_BYTES

    def records(self, number: int) -> Records:
        """Return a partition's records. They end at its position, and there may be none."""
        return Records.join(self._parts.get(number, []), self.positions[number].offset)

    def drop(self, number: int) -> None:
        """Forget one partition's records and position."""
        self._parts.pop(number, None)
        self.positions.pop(number, None)
        self.hole_ends.pop(number, None)

    def clear(self) -> None:
        """Forget all records and positions."""
        self.positions = {}
        self.hole_ends = {}
        self._parts = {}
        self._count = 0
        self._bytes = 0
