"""The miner's memory: a cache of the store, read chunk by chunk."""

from collections.abc import Callable, Iterator

from streamfim.analysis.config import MiningConfig
from streamfim.core.errors import DamageError
from streamfim.core.times import format_instant, now_ms
from streamfim.formats.chunk import decode_chunk
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.formats.state import ChunkName, Cursor
from streamfim.store.partition import Partition, PartitionState
from streamfim.store.stream import REPAIR_ADVICE
from streamfim.window.window_set import Timeline

_EVENTS_A_READ = 100_000
_CHUNKS_A_READ = 200


def read_chunks(partition: Partition, chunks: list[ChunkName]) -> Iterator[tuple[ChunkName, EncodedEvents | None]]:
    """None for a chunk that has been merged or dropped since the survey. Raises DamageError."""
    first = 0
    while first < len(chunks):
        last = first
        events = 0
        while last < min(len(chunks), first + _CHUNKS_A_READ) and events < _EVENTS_A_READ:
            events = events + chunks[last].events
            last = last + 1
        for name, stored in zip(chunks[first:last], partition.read(chunks[first:last]), strict=True):
            yield name, None if stored is None else _opened(partition, name, stored)
        first = last


def _opened(partition: Partition, name: ChunkName, stored: bytes) -> EncodedEvents:
    try:
        entries = decode_chunk(stored)
        if len(entries) != name.events or not name.start <= entries.offsets[0] <= entries.offsets[-1] < name.end:
            raise DamageError("it holds other events than its name says")
    except DamageError as error:
        where = f"{partition.origin.label}: the chunk of offsets {name.start} to {name.end}"
        advice = "" if "upgrade" in str(error) else f". {REPAIR_ADVICE}"
        raise DamageError(f"{where} cannot be read: {error}{advice}") from None
    return entries


def _has_backlog(partition: Partition, cursor: Cursor) -> bool:
    """A file that gave only rejected rows is mended or put aside, and either way nobody reads on in it."""
    return bool(cursor.lag and (partition.origin.topic or cursor.accepted or not cursor.rejected))


def _missing_before(cursor: Cursor) -> int | None:
    """Until an event follows a gap, all that is known of the lost ones is that they came before it was found."""
    return cursor.gaps[-1].time if cursor.after_loss and cursor.gaps else cursor.missing_before


class Replica:
    def __init__(self, config: MiningConfig) -> None:
        self.timeline = Timeline(config, compare=True)
        self.positions: dict[str, tuple[int, int]] = {}  # by partition: its revision, and the end of what was read
        self.states: dict[Partition, PartitionState] = {}
        self._unsettled: dict[str, str] = {}  # by partition whose last row may be half written: its file's digest

    def catch_up(self, partitions: list[Partition], check_stop: Callable[[], None]) -> bool:
        """False if the store has gone back, and so this replica is of no more use. `go_on` may raise to stop."""
        self.states = {partition: partition.state() for partition in partitions}
        if self.positions.keys() - {partition.name for partition in partitions}:
            return False
        for state in self.states.values():
            self.timeline.expect(state.chunks, now_ms())
        for partition in partitions:
            while (caught_up := self._read(partition, check_stop)) is None:
                self.states[partition] = partition.state()
            if not caught_up:
                return False
        self.timeline.advance(now_ms())
        return True

    def _read(self, partition: Partition, check_stop: Callable[[], None]) -> bool | None:
        """None if another miner has merged a chunk meanwhile."""
        cursor, keeping, chunks = self.states[partition]
        revision, position = self.positions.get(partition.name, (cursor.revision, keeping.floor))
        if revision != cursor.revision or position > cursor.covered:
            return False
        # After a fail-over the row can be replaced without the revision showing it.
        if self._unsettled.get(partition.name, cursor.digest) != cursor.digest:
            return False
        if cursor.settled and cursor.settled.covered < cursor.covered:
            self._unsettled[partition.name] = cursor.digest
        for name, entries in read_chunks(partition, [name for name in chunks if name.end > position and name.events]):
            if entries is None:
                return None
            self.timeline.add(entries.where(entries.offsets >= position), now_ms(), partition.origin.label)
            self.positions[partition.name] = revision, name.end
            check_stop()
        self.positions[partition.name] = revision, cursor.covered
        return True

    def incomplete(self, start: int) -> list[str]:
        """Why a window from `start` on lacks some of its events."""
        reasons = []
        states = {at: state for at, state in self.states.items() if not at.origin.replaced}
        if not self.states:
            reasons.append("No source has been read yet.")
        if any(_has_backlog(at, state.cursor) for at, state in states.items()):
            reasons.append("A backlog is still being read.")
        deleted = max((state.retention.deleted_before or start for state in self.states.values()), default=start)
        if deleted > start:
            reasons.append(
                f"The window reaches further back than the store, which starts at {format_instant(deleted)}."
            )
        missing = max((_missing_before(state.cursor) or start for state in states.values()), default=start)
        if missing > start:
            reasons.append(f"Kafka had dropped events from before {format_instant(missing)}.")
        return reasons
