"""Reading a partition's chunks from the store, a few at a time, and checking each against its name."""

from collections.abc import Iterator

from streamfim.core.errors import DamageError, NewerFormatError
from streamfim.formats.chunk import decode_chunk
from streamfim.formats.encoded_events import EncodedEvents
from streamfim.formats.state import ChunkName
from streamfim.store.partition import Partition
from streamfim.store.stream import REPAIR_ADVICE

_EVENTS_AT_ONCE = 100_000
_CHUNKS_AT_ONCE = 200


class ChunkGoneError(Exception):
    """A chunk has been merged or dropped since its name was read, so the partition's state must be read again."""


def read_chunks(partition: Partition, names: list[ChunkName]) -> Iterator[tuple[ChunkName, EncodedEvents]]:
    """The events of each chunk. Raises ChunkGoneError and DamageError."""
    for batch in _batches(names):
        for name, stored in zip(batch, partition.read(batch), strict=True):
            if stored is None:
                raise ChunkGoneError
            yield name, _events_of(partition, name, stored)


def _batches(names: list[ChunkName]) -> Iterator[list[ChunkName]]:
    batch: list[ChunkName] = []
    events = 0
    for name in names:
        batch.append(name)
        events += name.events
        if len(batch) == _CHUNKS_AT_ONCE or events >= _EVENTS_AT_ONCE:
            yield batch
            batch = []
            events = 0
    if batch:
        yield batch


def _events_of(partition: Partition, name: ChunkName, stored: bytes) -> EncodedEvents:
    subject = f"{partition.origin.label}: the chunk of offsets {name.start} to {name.end}"
    try:
        events = decode_chunk(stored)
        if len(events) != name.events or not name.start <= events.offsets[0] <= events.offsets[-1] < name.end:
            raise DamageError("it holds other events than its name says")
    except NewerFormatError as error:
        raise NewerFormatError(subject, error.version) from None
    except DamageError as error:
        raise DamageError(f"{subject} cannot be read: {error}. {REPAIR_ADVICE}") from None
    return events
